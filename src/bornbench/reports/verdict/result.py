"""What a verdict holds."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bornbench.reports.blocks import Block

JSON_VERSION = 1


@dataclass(frozen=True)
class Verdict:
    """Whether the best quantum method beats the best classical one on one problem.

    Args:
        winner: classical, quantum or undecided.
        best_classical: Its choice, such as gibbs, or None if no classical method passed.
        best_quantum: Likewise.
        sentence: The answer, in plain text that stands alone.
        details: Further sentences: the checks, the assumptions, the growth, what would settle it.
        problem: The model or data.
        evidence: The figures behind the sentences, as JSON values.
        blocks: The ranking and a figure, by the stem of their files, as in `Section.blocks`.
    """

    winner: str
    best_classical: str | None
    best_quantum: str | None
    sentence: str
    details: Sequence[str] = ()
    problem: str = ""
    evidence: Mapping[str, Any] = field(default_factory=dict)
    blocks: Mapping[str, Block] = field(default_factory=dict, compare=False)

    def to_json(self) -> str:
        """The text of verdict.json."""
        keys = "winner", "best_classical", "best_quantum", "sentence", "details", "problem"
        content = {"version": JSON_VERSION, **{key: getattr(self, key) for key in keys}}
        return json.dumps(content | dict(self.evidence), indent=2, allow_nan=False) + "\n"
