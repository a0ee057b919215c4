"""The papers' own figures, set beside ours. Nothing here changes one of ours."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from bornbench.reports.blocks import PAPER, Cell, Published, Row
from bornbench.reports.estimates import Estimate
from bornbench.reports.formats.cells import number
from bornbench.reports.runs import Run, finished

TOLERANCE = 0.02  # of the published figure
_ROUNDING = 5e-4  # where the paper prints 0.000
_EXAMPLES = 3


def published(table: str) -> Mapping[str, Any]:
    return _everything().get(table, {})


def is_like_the_paper(run: Run, table: str) -> bool:
    """A key that the run lacks does not count against it."""
    for key, allowed in published(table).get("setting", {}).items():
        if key in run.params and run.params[key] not in _as_params(allowed):
            return False
    return True


def differs(ours: Estimate, value: float, margin: float = 0.0) -> bool:
    """By more than both intervals together, and by more than the tolerance."""
    least = TOLERANCE * abs(value) or _ROUNDING
    low, high = (ours.value if end is None else end for end in (ours.low, ours.high))
    return abs(ours.value - value) > least and not low - margin <= value <= high + margin


@dataclass
class Beside:
    """Adds one table's published figures to our rows, and then says where the two differ."""

    table: str
    _gaps: dict[tuple[str, bool, str], list[str]] = field(default_factory=dict)
    _partial: bool = False
    _used: bool = False

    def row(self, row: Row, key: str, label: str, runs: Sequence[Run]) -> dict[str, Cell]:
        """`key` names the row in published.yaml, and `label` in a sentence."""
        paper, filled = published(self.table), dict(row)
        if not all(is_like_the_paper(run, self.table) for run in runs):
            return filled
        for header, printed in paper.get("rows", {}).get(key, {}).items():
            if not isinstance(cell := row.get(header), Estimate | float | int):
                continue
            ours = cell if isinstance(cell, Estimate) else Estimate(cell)
            value, margin = printed if isinstance(printed, list) else (printed, 0.0)
            covered = ours.count if isinstance(cell, Estimate) else len(finished(runs))
            comparable = covered >= paper.get("instances", 1) and not ours.is_bound
            gap = differs(ours, value, margin) if comparable else None
            filled[header + PAPER] = Published(value, margin, gap)
            self._used, self._partial = True, self._partial or not comparable
            if gap:
                example = f"{number(ours.value)} against {number(value)} {label}".strip()
                kind = header, ours.value > value, _reason(paper, header, key)
                self._gaps.setdefault(kind, []).append(example)
        return filled

    def notes(self) -> list[str]:
        paper, notes, given = published(self.table), [], set()
        if self._used and "note" in paper:
            notes.append(paper["note"])
        if self._partial:
            notes.append(
                f"The paper averages {paper.get('instances', 1)} instances. Where ours covers "
                "fewer, the two are shown and not compared."
            )
        for (header, higher, reason), examples in self._gaps.items():
            listed = ", ".join(examples[:_EXAMPLES])
            listed += f", and {len(examples) - _EXAMPLES} more" * (len(examples) > _EXAMPLES)
            why = f"; {reason}" if reason and reason not in given else ""
            given.add(reason)
            side = "higher" if higher else "lower"
            notes.append(f"Our {header} is {side} than the paper's ({listed}){why}.")
        return notes


def _reason(paper: Mapping[str, Any], header: str, key: str) -> str:
    for reason in paper.get("reasons", ()):
        if header in reason.get("columns", [header]) and key in reason.get("rows", [key]):
            return reason["text"]
    return ""


def _as_params(allowed: Any) -> list[str]:
    values = allowed if isinstance(allowed, list) else [allowed]
    return ["null" if value is None else str(value) for value in values]


@cache
def _everything() -> dict[str, Any]:
    loader = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
    return yaml.load(Path(__file__).with_suffix(".yaml").read_bytes(), loader)
