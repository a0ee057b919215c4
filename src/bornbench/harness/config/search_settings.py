"""The keys under `search`."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

from bornbench.errors import InputError, require_at_least, unknown
from bornbench.harness.config.parts import Resolver

MAX_TRIALS = 10_000
MAX_OBJECTIVES = 4  # past this, nearly every trial is on the front


@dataclass(frozen=True)
class Settings:
    """How a search is run. docs/searches.md describes each key."""

    trials: int = 40
    minimize: tuple[str, ...] = ()
    maximize: tuple[str, ...] = ()
    sampler: Literal["tpe", "random"] = "tpe"
    seed: int = 0
    parallel: int = 4
    startup: int = 10
    prune_on: str | None = None
    prune_direction: Literal["minimize", "maximize"] | None = None
    prune_after: float = 0.2

    def __post_init__(self) -> None:
        require_at_least(1, trials=self.trials, parallel=self.parallel, startup=self.startup)
        require_at_least(0, seed=self.seed)
        names = [*self.minimize, *self.maximize]
        if not names:
            raise InputError("name an objective: search.minimize=... or search.maximize=...")
        if len(set(names)) < len(names) or len(names) > MAX_OBJECTIVES:
            raise InputError(f"name at most {MAX_OBJECTIVES} objectives, and each one once.")
        if self.trials > MAX_TRIALS:
            raise InputError(f"trials must be at most {MAX_TRIALS:,}, not {self.trials:,}.")
        if not 0 <= self.prune_after <= 0.9:
            raise InputError(f"prune_after is a share from 0 to 0.9, not {self.prune_after}.")

    @property
    def objectives(self) -> dict[str, str]:
        """The direction of each."""
        return dict.fromkeys(self.minimize, "minimize") | dict.fromkeys(self.maximize, "maximize")

    @property
    def curve(self) -> str | None:
        """What is pruned on. One curve cannot say whether a trial will reach a Pareto front."""
        return self.prune_on if len(self.objectives) == 1 else None

    @property
    def curve_sign(self) -> int:
        """Makes the curve one in which lower is better."""
        direction = self.prune_direction or self.objectives.get(self.prune_on or "")
        return -1 if direction == "maximize" else 1


DEFAULT_SETTINGS = {each.name: each.default for each in fields(Settings)}


def read_settings(node: Mapping[str, Any]) -> Settings:
    """The checked settings of the node `search`."""
    valid = [f"search.{name}" for name in DEFAULT_SETTINGS]
    for key in node:
        if f"search.{key}" not in valid:
            raise unknown("key", f"search.{key}", [*valid, "search.space", "search.test"])
    lists = {key: [] for key in ("minimize", "maximize") if node.get(key) is None}  # type: ignore[var-annotated]
    return Resolver({}).part("search", {**node, **lists}, f"{__name__}.Settings").build()
