"""Tells a search from a sweep, and sorts its keys into fixed, averaged and searched."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hydra.core.override_parser.types import Override

from bornbench.errors import InputError
from bornbench.harness.config.overrides import as_overrides, key_of, parse, values_of, written

SEARCH = "search"
# These decide which shots or frames are the test data.
SPLIT_KEYS = re.compile(r"experiment\.((test|validation)_.*|thin|anchors|held_out_end)")
_INSTANCE = re.compile(rf"n|(.*[._])?seed|(graph|data)(\..*)?|{SPLIT_KEYS.pattern}")
_ONLY_IN_A_SEARCH = re.compile(r"=.*\b(interval|choice|tag)\(")


@dataclass(frozen=True)
class SearchRequest:
    """What a command and its file say about a search."""

    settings: dict[str, Any]  # the node `search`, less its space and its test
    space: Mapping[str, Override]
    test: Sequence[str]  # overrides


def is_instance_key(key: str) -> bool:
    """Does it say which problem is solved, and not how? Tuning one would pick the easiest."""
    return bool(_INSTANCE.fullmatch(key))


def take_search(
    node: Any, declared: list[str], typed: list[str], groups: Mapping[str, Iterable[str]]
) -> tuple[SearchRequest | None, list[str], list[str]]:
    """The search, if there is one, and what it leaves of the declared and the typed overrides."""
    own = [text for text in typed if key_of(text).startswith(f"{SEARCH}.")]
    if node is None and not own:
        return None, declared, typed
    if not isinstance(node, dict | None):
        raise InputError(f"search holds lines of the form 'key: value', not {node}.")
    settings = dict(node or {})
    space = _by_key(as_overrides("search.space", settings.pop("space", None)))
    test = _by_key(as_overrides("search.test", settings.pop("test", None)))
    if any(key_of(text) in ("search.minimize", "search.maximize") for text in own):
        settings |= {"minimize": None, "maximize": None}

    for key, text in _by_key(declared).items():
        if _ONLY_IN_A_SEARCH.search(text) and not is_instance_key(key):
            space.setdefault(key, text)
    averaged = {key_of(text) for text in declared if "," in text or "range(" in text} - set(space)
    declared = [t for t in declared if key_of(t) not in space or not _ONLY_IN_A_SEARCH.search(t)]
    fixed = []
    for key, text in _by_key(typed).items():
        name = key.removeprefix(f"{SEARCH}.")
        if text not in own:
            space.pop(key, None)
            if _is_searched(key, text, averaged):
                space[key] = text
            else:
                fixed.append(text)
        elif name.startswith(("space.", "test.")):
            part, _, rest = text.partition(".")[2].partition(".")
            (space if part == "space" else test)[key_of(rest)] = rest
        elif name == "test" and parse(text).value() is None:
            test.clear()
        else:
            override = parse(text)
            settings[name] = values_of(override) if override.is_choice_sweep() else override.value()
    for key in space:
        if is_instance_key(key) or key == "experiment":
            raise InputError(
                f"{key} says which problem is solved, so a search would only find the easiest. "
                f"To average over it, write {key}=a,b outside search.space."
            )
    parsed = {key: parse(text) for key, text in space.items()}
    for key in parsed.keys() & groups.keys():  # spells out a glob()
        choices = values_of(parsed[key], list(groups[key]))
        if "glob(" in space[key]:
            parsed[key] = parse(f"{key}={','.join(map(written, choices))}")
    return SearchRequest(settings, parsed, list(test.values())), declared, fixed


def _is_searched(key: str, text: str, averaged: set[str]) -> bool:
    if is_instance_key(key) or key.endswith("path"):
        return "interval(" in text
    explicit = bool(_ONLY_IN_A_SEARCH.search(text))
    return (explicit or key not in averaged) and parse(text).is_sweep_override()


def _by_key(overrides: Sequence[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in overrides:
        if (key := key_of(text)) in found:
            raise InputError(f"{key} is given twice. Give it once.")
        found[key] = text
    return found
