"""What the Pfaffian of a planar graph needs of the graph alone: signs, and an order of merges.

Edge e has the half-edges 2e and 2e + 1, one at each end.
"""

import heapq
from collections import Counter
from itertools import count
from typing import NamedTuple

import numpy as np

from bornbench.mrf.elimination import TooWideError

MAX_EDGES = 600_000
_MAX_WORK = 10**11
_MAX_DEGREE = 8
_NOT_PLANAR = "It has no field, but its graph is neither planar nor a uniform torus."


class Merge(NamedTuple):
    """Two clusters become one, and the `edges` between them are summed out.

    `places` says where the open half-edges of the one and then the other stand: first those that
    stay open, then the two of each of those edges.
    """

    one: int
    other: int
    places: np.ndarray
    edges: np.ndarray


class Dissection(NamedTuple):
    """Cluster v is the vertex with the half-edges `rotations[v]`. Each merge makes the next one.

    `signs` is a Kasteleyn orientation of the edges, and then of the links within split vertices.
    """

    rotations: list[list[int]]
    signs: np.ndarray
    merges: list[Merge]


def dissect(edges: np.ndarray) -> Dissection:
    """Raises `TooWideError` if the graph is not planar, or too large."""
    if len(edges) > max(3, 3 * len(np.unique(edges)) - 6):
        raise TooWideError(_NOT_PLANAR)
    if len(edges) > MAX_EDGES:
        raise TooWideError(
            f"It has no field, but a planar model may have {MAX_EDGES:,} edges, not {len(edges):,}."
        )
    rotations = _embedding(edges)
    # A hub becomes a chain of rigidly linked spins, since its block grows as its degree squared.
    links = count(2 * len(edges), 2)
    for rotation in rotations:
        while len(rotation) > _MAX_DEGREE:
            link = next(links)
            rotations.append([link + 1, *rotation[1 - _MAX_DEGREE :]])
            rotation[1 - _MAX_DEGREE :] = [link]
    return Dissection(rotations, _kasteleyn_signs(rotations), _merges(rotations))


def _embedding(edges: np.ndarray) -> list[list[int]]:
    """Each vertex's half-edges in clockwise order, in some drawing without crossings."""
    import networkx as nx

    pairs = list(map(tuple, edges.tolist()))
    is_planar, embedding = nx.check_planarity(nx.Graph(pairs))
    if not is_planar:
        raise TooWideError(_NOT_PLANAR)
    numbers = {pair: 2 * edge for edge, pair in enumerate(pairs)}
    return [
        [numbers[v, w] if v < w else numbers[w, v] + 1 for w in embedding.neighbors_cw_order(v)]
        for v in sorted(embedding)
    ]


def _kasteleyn_signs(rotations: list[list[int]]) -> np.ndarray:
    """Directs the edges so that an odd number of each face's sides and corners run with it.

    A corner runs from a vertex's earlier half-edge to its later one.
    """
    following = {r[k - 1]: half for r in rotations for k, half in enumerate(r)}
    lasts = {rotation[-1] for rotation in rotations}
    seen, faces = [False] * len(following), []
    for root in range(len(following)):
        entries = [root]
        for half in entries:
            face = []
            while not seen[half]:
                seen[half] = True
                face.append(half)
                entries.append(half ^ 1)
                half = following[half ^ 1]
            if face:
                faces.append(face)
    # Each face was entered from an earlier one, and sets its parity by the edge between them.
    forward = [True, False] * (len(following) // 2)
    for face in reversed(faces):
        if sum(forward[half] + (half ^ 1 not in lasts) for half in face) % 2 == 0:
            forward[face[0]] ^= True
            forward[face[0] ^ 1] ^= True
    return np.where(forward[::2], 1.0, -1.0)


def _merges(rotations: list[list[int]]) -> list[Merge]:
    """Always merges the neighbours whose union has the fewest open half-edges."""
    owner = {half: vertex for vertex, rotation in enumerate(rotations) for half in rotation}
    clusters = dict(enumerate(rotations))
    queue: list[tuple[int, int, int]] = []

    def offer(new: int) -> None:
        for old, shared in Counter(owner[half ^ 1] for half in clusters[new]).items():
            if old < new:
                size = len(clusters[new]) + len(clusters[old]) - 2 * shared
                heapq.heappush(queue, (size, new, old))

    for vertex in clusters:
        offer(vertex)
    merges: list[Merge] = []
    work = 0
    while queue:
        _, one, other = heapq.heappop(queue)
        if one not in clusters or other not in clusters:
            continue
        edges = [half // 2 for half in clusters[one] if owner[half ^ 1] == other]
        halves = clusters.pop(one) + clusters.pop(other)
        if (work := work + len(edges) * len(halves) ** 2) > _MAX_WORK:
            raise TooWideError(f"It is planar, but its Pfaffian needs over {_MAX_WORK:.0e} steps.")
        kept = [half for half in halves if owner[half ^ 1] not in (one, other)]
        order = kept + [half for edge in edges for half in (2 * edge + 1, 2 * edge)]
        place = {half: index for index, half in enumerate(order)}
        new = len(rotations) + len(merges)
        merges.append(Merge(one, other, np.array([place[h] for h in halves]), np.array(edges)))
        clusters[new] = kept
        owner.update(dict.fromkeys(kept, new))
        offer(new)
    return merges
