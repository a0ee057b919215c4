"""Ising and QUBO models from dimod, bqpjson and NetworkX, in one form."""

import io
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import numpy as np

from bornbench.errors import InputError
from bornbench.formats.extras import optional_module

Vartype = Literal["spin", "binary"]


class Quadratic(NamedTuple):
    """E = offset + the sum of weights[k] v_i v_j, where (i, j) = ends[k], or of v_i if i = j."""

    labels: Sequence[Hashable]
    ends: np.ndarray  # positions in `labels`
    weights: np.ndarray
    vartype: Vartype
    offset: float = 0.0

    def scaled(self, scale: float) -> "Quadratic":
        """With the energy multiplied."""
        with np.errstate(over="ignore", invalid="ignore"):
            return self._replace(weights=scale * self.weights, offset=scale * self.offset)


def in_order(labels: Iterable[Any]) -> list[Hashable]:
    """Sorted where they can be, as dimod's sample sets are, so that no form of a model differs."""
    listed = list(labels)
    with suppress(TypeError):
        return sorted(listed)
    return listed


def from_terms(
    labels: Iterable[Any], terms: Sequence[tuple[Any, Any, Any]], vartype: Vartype
) -> Quadratic:
    """From (label, label, weight) triples."""
    ordered = in_order(labels)
    places = {label: place for place, label in enumerate(ordered)}
    for label in (end for term in terms for end in term[:2] if end not in places):
        raise InputError(f"a term names the variable {label!r}, which is not declared. Declare it.")
    ends = np.array([(places[i], places[j]) for i, j, _ in terms], np.int64).reshape(-1, 2)
    return Quadratic(ordered, ends, np.array([term[2] for term in terms], float), vartype)


def from_bqm(bqm: Any) -> Quadratic:
    """From a dimod BinaryQuadraticModel."""
    labels = in_order(bqm.variables)
    fields, (heads, tails, couplings), offset = bqm.to_numpy_vectors(labels)
    ends = np.column_stack([np.r_[: len(labels), heads], np.r_[: len(labels), tails]])
    weights = np.concatenate([fields, couplings]).astype(float)
    return Quadratic(labels, ends, weights, bqm.vartype.name.lower(), float(offset))


def read_dimod(saved: bytes | dict[str, Any]) -> Quadratic:
    """From what `to_file` or `to_serializable` gave."""
    dimod = optional_module("dimod", "dimod", "dimod's models")
    if isinstance(saved, bytes):
        _require_known_neighbours(saved)
        return from_bqm(dimod.BinaryQuadraticModel.from_file(saved))
    labels = list(dimod.variables.iter_deserialize_variables(saved["variable_labels"]))
    # dimod's compiled code trusts these.
    ends = np.array([saved["quadratic_head"], saved["quadratic_tail"]])
    if len(saved["linear_biases"]) != len(labels) or not np.isin(ends, range(len(labels))).all():
        raise InputError("its terms do not fit its variables. Save it again.")
    return from_bqm(dimod.BQM.from_serializable(saved | {"variable_labels": labels}))


def _require_known_neighbours(content: bytes) -> None:
    """A damaged index would crash dimod's compiled code. The layout is in `to_file`'s docs."""
    from dimod.serialization.fileview import read_header

    header = read_header(stream := io.BytesIO(content), b"DIMODBQM").data
    (n, couplings), bias = header["shape"], np.dtype(header["dtype"])
    start = stream.tell() + bias.itemsize + n * (np.dtype(header["ntype"]).itemsize + bias.itemsize)
    entry = np.dtype([("variable", header["itype"]), ("bias", bias)])
    neighbours = np.frombuffer(content, entry, 2 * couplings, start)["variable"]
    if ((neighbours < 0) | (neighbours >= n)).any():
        raise InputError("its terms do not fit its variables. Save it again.")


def read_bqpjson(document: dict[str, Any]) -> Quadratic:
    """The energy is scale * (offset + the terms)."""
    terms = [(term["id"], term["id"], term["coeff"]) for term in document["linear_terms"]]
    for term in document["quadratic_terms"]:
        if term["id_head"] == term["id_tail"]:
            raise InputError(f"a quadratic term names {term['id_head']} twice. Remove it.")
        terms.append((term["id_head"], term["id_tail"], term["coeff"]))
    domains: dict[str, Vartype] = {"spin": "spin", "boolean": "binary"}
    model = from_terms(document["variable_ids"], terms, domains[document["variable_domain"]])
    return model._replace(offset=float(document["offset"])).scaled(float(document["scale"]))


def from_networkx(graph: Any, vartype: Vartype, weight: str, field: str | None) -> Quadratic:
    """From the edges' attribute `weight` and the nodes' attribute `field`."""
    if graph.is_directed() or graph.is_multigraph():
        raise InputError("The graph could hold a pair twice. Give an undirected networkx.Graph.")
    terms = list(graph.edges(data=weight))
    for i, j, _ in (term for term in terms if term[2] is None):
        raise InputError(f"The edge ({i!r}, {j!r}) has no {weight!r}. Set it, or pass weight=.")
    fields = [(i, i, h) for i, h in graph.nodes(data=field) if h is not None] if field else []
    if field and not fields:
        raise InputError(f"No node has a {field!r}. Correct or leave out field=.")
    return from_terms(graph.nodes, terms + fields, vartype)
