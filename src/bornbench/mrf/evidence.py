"""Evidence by name: from the user's labels and states to their positions."""

import json
import re
from collections.abc import Mapping
from typing import Any

from bornbench.errors import InputError
from bornbench.mrf.model import MRF

_PAIR = re.compile(r"\s*(.+?)\s*=\s*(.+?)\s*")
_TRUTH = {"true": "yes", "false": "no"}  # YAML reads yes and no as true and false


def parse_named(text: str) -> Mapping[Any, Any] | None:
    """A JSON object, or lines of `variable=state`. None if the text is neither."""
    if text.lstrip().startswith("{"):
        pairs = json.loads(text, object_pairs_hook=list)
    else:
        lines = [line for each in text.splitlines() if (line := each.partition("#")[0]).strip()]
        if not any("=" in line for line in lines):
            return None
        for line in (line for line in lines if not _PAIR.fullmatch(line)):
            raise InputError(f"`{line[:60]}` is not `variable=state`.")
        pairs = [found.groups() for found in map(_PAIR.fullmatch, lines) if found]
    evidence = dict(pairs)
    for label in (label for label, state in pairs if evidence[label] != state):
        raise InputError(f"variable {label} is observed in two states. Keep one.")
    return evidence


def by_position(model: MRF, evidence: Mapping[Any, Any]) -> dict[int, int]:
    """Names match as text, and failing that whatever their case and spaces."""
    names = list(map(model.name, range(model.n)))
    positions: dict[int, int] = {}
    for label, value in evidence.items():
        variable = _find([str(label)], names, "variable")
        states = [model.state_name(variable, k) for k in range(model.cardinalities[variable])]
        spellings = [str(value), *([_TRUTH[str(value).lower()]] if isinstance(value, bool) else [])]
        state = _find(spellings, states, f"state of {names[variable]} called")
        if positions.setdefault(variable, state) != state:
            raise InputError(f"variable {label} is observed in two states. Keep one.")
    return positions


def _find(spellings: list[str], names: list[str], what: str) -> int:
    for plain in str, lambda text: text.casefold().replace(" ", "").removeprefix("+"):
        wanted = set(map(plain, spellings))
        if len(found := [k for k, name in enumerate(names) if plain(name) in wanted]) == 1:
            return found[0]
    known = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
    raise InputError(f"there is no {what} {spellings[0]!r}. There are: {known}.")
