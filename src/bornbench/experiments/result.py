"""What an experiment's `run()` hands back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from matplotlib.figure import Figure

# Text and bytes are written as they are, named arrays as .npz, a figure as its name's suffix says.
Artifact: TypeAlias = "str | bytes | Mapping[str, np.ndarray] | Figure"


@dataclass(frozen=True)
class Result:
    """`curves` hold a value per step, `artifacts` are keyed by file name, and `notes` are short
    sentences for the user, such as why a chain is not converged."""

    metrics: Mapping[str, float]
    curves: Mapping[str, Sequence[float]] = field(default_factory=dict)
    artifacts: Mapping[str, Artifact] = field(default_factory=dict)
    notes: Sequence[str] = ()
