"""Models from users' files."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from bornbench.errors import InputError, counted
from bornbench.mrf.edge_list import Vartype, parse_edge_list
from bornbench.mrf.model import MRF
from bornbench.mrf.text_file import read_text
from bornbench.mrf.uai import HEADER, parse_uai, read_evidence


@dataclass(frozen=True)
class ModelFile:
    """A UAI model or an Ising or QUBO edge list, raised to the power `beta`.

    `evidence` is a file, "none", or "auto" for X.uai.evid or X.evid beside the model. The last
    three settings are for edge lists; None leaves the choice to the file.
    """

    path: Path
    evidence: Literal["auto", "none"] | Path | None = "auto"
    beta: float = 1.0
    vartype: Vartype | None = None
    base: int | None = None
    sum_repeats: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", Path(self.path).expanduser())
        if not 0 <= self.beta < math.inf:
            raise InputError(f"beta must be finite and at least 0, not {self.beta}.")
        if self.vartype not in (None, "spin", "binary"):
            raise InputError(f"vartype must be spin or binary, not {self.vartype!r}.")
        if self.base not in (None, 0, 1):
            raise InputError(f"base must be 0 or 1, not {self.base!r}.")
        for key, path in zip(("path", "evidence"), self.input_files(), strict=False):
            if not path.is_file():
                raise InputError(f"There is no file {path.absolute()}. Check graph.{key}.")

    def input_files(self) -> list[Path]:
        """The model, then the evidence if there is any."""
        if self.evidence is None or str(self.evidence).lower() == "none":
            return [self.path]
        if str(self.evidence) != "auto":
            return [self.path, Path(self.evidence).expanduser()]
        names = dict.fromkeys([f"{self.path.name}.evid", f"{self.path.stem}.evid"])
        found = [path for name in names if (path := self.path.parent / name).is_file()]
        if len(found) == 2 and read_evidence(found[0]) != read_evidence(found[1]):
            raise InputError(f"{found[0]} and {found[1]} differ. Choose with graph.evidence=.")
        return [self.path, *found[:1]]

    def input_checks(self) -> list[Callable[[], object]]:
        """What the harness calls before any job runs. One reading serves every beta."""
        return [replace(self, beta=0.0).build]

    def build(self) -> MRF:
        text = read_text(self.path)
        if self.path.suffix.lower() == ".uai" or HEADER.search(text[:10_000]):
            if self.vartype or self.base == 1 or self.sum_repeats:
                raise InputError(f"{self.path} is UAI; vartype, base and sum_repeats do not apply.")
            model = parse_uai(self.path, text)
            model = model if self.beta == 1 else model.tempered(self.beta)
            reading = (
                f"a UAI model (numbered from 0) with {counted(model.n, 'variable')} and "
                f"{counted(model.n_factors, 'factor')}"
            )
        else:
            model, reading = parse_edge_list(
                self.path, text, self.vartype, self.base, self.sum_repeats, self.beta
            )
        observed = "no evidence"
        for path in self.input_files()[1:]:
            evidence = read_evidence(path)
            try:
                model = model.given(evidence)
            except InputError as error:
                raise InputError(f"{path}: {error}") from None
            observed = f"{len(evidence):,} observed, from {path.name}"
        logging.getLogger(__name__).info("Read %s as %s; %s.", self.path.name, reading, observed)
        return model


def read_mrf(path: str | Path, **settings: Any) -> MRF:
    """The model in a file. The settings are those of `ModelFile`."""
    return ModelFile(Path(path), **settings).build()
