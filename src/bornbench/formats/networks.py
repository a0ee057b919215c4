"""Bayesian and Markov networks, through pgmpy."""

import math
import re
from collections.abc import Hashable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from bornbench.errors import InputError
from bornbench.formats.extras import optional_module


class FactorTables(NamedTuple):
    """The names of each variable's states, by label, and (positions, weights) for each factor."""

    states: dict[Hashable, list[Hashable]]
    factors: list[tuple[list[int], np.ndarray]]


def from_pgmpy(network: Any) -> FactorTables:
    """From a discrete Bayesian or Markov network. The variables keep the order of its nodes."""
    try:
        network.check_model()
    except ValueError as error:
        raise InputError(f"The network is incomplete or inconsistent: {error}") from None
    tables = network.get_cpds() if hasattr(network, "get_cpds") else network.get_factors()
    known = {label: names for table in tables for label, names in table.state_names.items()}
    states = {label: list(known[label]) for label in network.nodes if label in known}
    places = {label: place for place, label in enumerate(states)}
    factors = []
    for table in tables:
        for label in table.variables:
            if set(table.state_names[label]) != set(states[label]):
                raise InputError(f"Two factors name the states of {label} differently.")
        axes = [list(map(table.state_names[v].index, states[v])) for v in table.variables]
        weights = np.asarray(table.values, float)[np.ix_(*axes)]
        factors.append(([places[label] for label in table.variables], weights))
    return FactorTables(states, factors)


def read_network(text: str, xml: bool) -> FactorTables:
    """From BIF or XMLBIF. pgmpy parses both without evaluating anything."""
    return _parsed(optional_module("pgmpy.readwrite", "bif", "BIF and XMLBIF files"), text, xml)


@lru_cache(maxsize=4)  # a command reads a file to check it, and again in each job
def _parsed(readers: Any, text: str, xml: bool) -> FactorTables:
    if xml:
        if "<!ENTITY" in text:
            raise InputError("XML entities are not read. Write them out.")
        return from_pgmpy(readers.XMLBIFReader(string=text).get_model())
    # pgmpy would take a `default` row for the whole table, and allocates a table before its rows.
    if re.search(r"[{;]\s*default\s+[\d.]", text):
        raise InputError("`default` rows are not read. Write out every row of each table.")
    declared = re.findall(r"variable\s+([^{}]+)\{[^{}]*\{([^{}]*)\}", text)
    sizes = {name.strip('" \t\n'): len(re.findall(r"[^\s,]+", each)) for name, each in declared}
    sizes = {name.lower(): size for name, size in sizes.items()}
    for scope in re.findall(r"probability\s*\(([^()]*)\)", text):
        if math.prod(sizes.get(n, 2) for n in re.findall(r'[^\s,|"]+', scope.lower())) > 2**26:
            raise InputError(f"the table of ({scope[:60]}) would have over {2**26:,} entries.")
    blocks = re.sub(r"\}(?!\s*;)", "}\n", text)  # it skips a block that does not end its line
    return from_pgmpy(readers.BIFReader(string=blocks).get_model())
