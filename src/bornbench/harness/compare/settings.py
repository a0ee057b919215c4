"""The `compare.*` keys of a command."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from bornbench.errors import InputError, require_positive, unknown
from bornbench.harness.config.overrides import key_of, parse, values_of
from bornbench.harness.config.parts import Resolver
from bornbench.reports.verdict.problems import CLASSICAL, QUANTUM

COMPARE = "compare"


@dataclass(frozen=True)
class CompareSettings:
    """What `bornbench compare` takes beside the keys of a run.

    Args:
        budget: CPU seconds for all the runs, half to each side.
        classical: Choices to add to that side.
        quantum: Likewise.
    """

    budget: float = 400
    classical: tuple[str, ...] = ()
    quantum: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require_positive(budget=self.budget)
        for name in set(self.classical) & set(self.quantum):
            raise InputError(f"{name} is named for both sides. Choose one.")

    @property
    def sides(self) -> dict[str, str]:
        """Of the choices that the user has placed."""
        return dict.fromkeys(self.classical, CLASSICAL) | dict.fromkeys(self.quantum, QUANTUM)


def take_settings(overrides: Sequence[str]) -> tuple[CompareSettings, list[str]]:
    """The settings, and the other overrides."""
    ours = [text for text in overrides if key_of(text).partition(".")[0] == COMPARE]
    valid = [f"{COMPARE}.{each.name}" for each in fields(CompareSettings)]
    node: dict[str, Any] = {}
    for text in ours:
        if (key := key_of(text)) not in valid:
            raise unknown("key", key, valid)
        values = values_of(parse(text))
        node[key.partition(".")[2]] = values if len(values) > 1 else values[0]
    settings = Resolver({}).part(COMPARE, node, f"{__name__}.CompareSettings").build()
    return settings, [text for text in overrides if text not in ours]
