"""Greedy elimination of a graph's variables, and the layout of the tree that results."""

import heapq
import math

import numpy as np

from bornbench.kernels.jit import kernel

_TIE_BITS = 24  # enough for any variable's number
_GONE = -1


@kernel()
def eliminate(
    edges: np.ndarray,
    bits: np.ndarray,
    ties: np.ndarray,
    handicaps: np.ndarray,
    size_weight: float,
    max_width: int,
    max_entries: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Always eliminate the variable of least handicap * (fill + size_weight * its clique's bits).

    Variable `ties[0]` wins every tie, so zero handicaps make `ties` the order. Returns the order,
    each step's separator (offsets and variables) and the entries of all cliques, which is
    infinite if a limit ended the attempt.
    """
    n = len(bits)
    order, offsets = np.zeros(n, np.int64), np.zeros(n + 1, np.int64)
    degree, triangles = np.zeros(n, np.int64), np.zeros(n, np.int64)
    key, place, noted = np.zeros(n, np.int64), np.zeros(n, np.int64), np.zeros(n, np.int64)
    head, changed = np.zeros(n, np.int64), np.zeros(n, np.int64)
    clique_bits = np.empty(n)
    for index in range(n):
        place[ties[index]] = changed[index] = index
        clique_bits[index] = bits[index]
        noted[index] = 1
    # Neighbours are linked lists, ended by link 0. Eliminated ones are skipped, not unlinked.
    target, following, separators, heap = [0], [0], [0], [0]
    separators.pop()
    heap.pop()
    joined = {-1}
    pending = [edges[index, 0] * n + edges[index, 1] for index in range(len(edges))]
    entries, n_changed = 0.0, n
    for step in range(n):
        while pending:
            pair = pending.pop()
            joined.add(pair)
            one, other = pair // n, pair % n
            if degree[one] > degree[other]:
                one, other = other, one
            link = head[one]
            while link:
                third, link = target[link], following[link]
                if key[third] != _GONE and min(third, other) * n + max(third, other) in joined:
                    for corner in one, other, third:
                        triangles[corner] += 1
                    if not noted[third]:
                        noted[third], changed[n_changed] = 1, third
                        n_changed += 1
            for source, sink in (one, other), (other, one):
                target.append(sink)
                following.append(head[source])
                head[source] = len(target) - 1
                degree[source] += 1
                clique_bits[source] += bits[sink]
        for variable in changed[:n_changed]:
            fill = degree[variable] * (degree[variable] - 1) // 2 - triangles[variable]
            score = 64 * handicaps[variable] * (fill + size_weight * clique_bits[variable])
            new_key = int(min(max(score, 0.0), 2.0**38)) << _TIE_BITS | place[variable]
            if step == 0 or new_key != key[variable]:
                key[variable] = new_key
                heapq.heappush(heap, new_key)
            noted[variable] = 0
        while True:
            least = heapq.heappop(heap)
            chosen = ties[least & (1 << _TIE_BITS) - 1]
            if key[chosen] == least:
                break
        entries += math.exp2(min(clique_bits[chosen], 1023.0))
        if degree[chosen] > max_width or entries > max_entries:
            entries = np.inf
            break
        order[step], n_changed, link = chosen, 0, head[chosen]
        key[chosen] = _GONE
        while link:
            neighbour, link = target[link], following[link]
            if key[neighbour] == _GONE:
                continue
            degree[neighbour] -= 1
            clique_bits[neighbour] -= bits[chosen]
            for earlier in changed[:n_changed]:
                pair = min(earlier, neighbour) * n + max(earlier, neighbour)
                if pair in joined:
                    triangles[earlier] -= 1
                    triangles[neighbour] -= 1
                else:
                    pending.append(pair)
            noted[neighbour], changed[n_changed] = 1, neighbour
            n_changed += 1
            separators.append(neighbour)
        offsets[step + 1] = len(separators)
    flat = np.zeros(len(separators), np.int64)
    for index in range(len(separators)):
        flat[index] = separators[index]
    return order, offsets, flat, entries


@kernel()
def lay_out(
    order: np.ndarray,
    rank: np.ndarray,
    offsets: np.ndarray,
    separators: np.ndarray,
    cardinalities: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Each step's clique, parent, message size, and place on a stack of messages; and a schedule.

    A clique lists its variables in the order of their elimination. The schedule is depth first,
    so that a step's message takes the place of its children's.
    """
    n = len(order)
    cliques = np.zeros(len(separators) + n, np.int64)
    parents, sizes, below = np.zeros(n, np.int64), np.zeros(n, np.int64), np.zeros(n + 1, np.int64)
    for step in range(n):
        clique = cliques[offsets[step] + step :]
        clique[0], sizes[step] = order[step], 1
        for place, variable in enumerate(separators[offsets[step] : offsets[step + 1]]):
            sizes[step] *= cardinalities[variable]
            while rank[clique[place]] > rank[variable]:
                clique[place + 1] = clique[place]
                place -= 1
            clique[place + 1] = variable
        parents[step] = rank[clique[1]] if offsets[step + 1] > offsets[step] else n
        below[parents[step]] += below[step] + 1
    starts, schedule = np.zeros(n, np.int64), np.zeros(n, np.int64)
    next_start, next_turn = np.zeros(n + 1, np.int64), np.zeros(n + 1, np.int64)
    for step in range(n - 1, -1, -1):
        parent = parents[step]
        starts[step] = next_start[step] = next_start[parent]
        next_turn[step] = next_turn[parent]
        schedule[next_turn[step] + below[step]] = step
        next_start[parent] += sizes[step]
        next_turn[parent] += below[step] + 1
    return cliques, parents, sizes, starts, schedule
