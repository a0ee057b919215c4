"""Models from users' files."""

import json
import logging
import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from bornbench.errors import InputError, counted, existing_file, require_one_of
from bornbench.formats import containers, networks, quadratic
from bornbench.formats.couplings import CouplingsReader
from bornbench.formats.quadratic import Quadratic, Vartype
from bornbench.mrf import uai
from bornbench.mrf.conversions import from_quadratic, from_tables
from bornbench.mrf.evidence import by_position, parse_named
from bornbench.mrf.model import MRF

Format = Literal[
    "uai", "bif", "xmlbif", "dimod", "bqpjson",
    "edge_list", "gset", "biq_mac", "full_matrix", "half_matrix",
]  # fmt: skip

_BY_SUFFIX = {".uai": "uai", ".bif": "bif", ".xmlbif": "xmlbif", ".bifxml": "xmlbif"}
_UNKNOWN = (
    "it is no kind of model that is read. Those are UAI, BIF, XMLBIF, dimod's JSON and .bqm, "
    "bqpjson, edge lists (Gset, COO, qbsolv, Biq Mac) and square matrices as text or .npy, each "
    "plain or gzipped. Text must be UTF-8."
)
# What the libraries raise for a damaged file. XML's ParseError is a SyntaxError.
_DAMAGED = ValueError, TypeError, LookupError, AttributeError, OverflowError, SyntaxError


@dataclass(frozen=True)
class ModelFile:
    """A model in a file. Where the file does not say what it means, a setting must.

    Args:
        path: UAI, BIF, XMLBIF, dimod, bqpjson, an edge list or a matrix, perhaps gzipped.
        evidence: States by label, a file, "none", or "auto" for X.uai.evid or X.evid beside X.uai.
        beta: The power to which the model is raised.
        vartype: Whether a table's variables are spins or bits.
        base: The number of the first variable under a header `n m`.
        sum_repeats: Whether an edge list's rows that name one pair add up.
        format: What the file is, if that does not show.
    """

    path: Path
    evidence: Literal["auto", "none"] | Path | Mapping[str, bool | int | str] | None = "auto"
    beta: float = 1.0
    vartype: Vartype | None = None
    base: int | None = None
    sum_repeats: bool = False
    format: Format | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", Path(self.path).expanduser())
        if not 0 <= self.beta < math.inf:
            raise InputError(f"beta must be finite and at least 0, not {self.beta}.")
        for choices, value in (Vartype, self.vartype), (Format, self.format):
            if value is not None:
                require_one_of(choices, value)
        if self.base not in (None, 0, 1):
            raise InputError(f"base must be 0 or 1, not {self.base!r}.")
        for key, path in zip(("path", "evidence"), self.input_files(), strict=False):
            existing_file(path, f"graph.{key}")

    def input_files(self) -> list[Path]:
        """The model, then the evidence if that is a file."""
        if not isinstance(self.evidence, str | Path) or str(self.evidence).lower() == "none":
            return [self.path]
        if str(self.evidence) != "auto":
            return [self.path, Path(self.evidence).expanduser()]
        names = dict.fromkeys(
            f"{n}.evid" for n in (self.path.name, self._plain.name, self._plain.stem)
        )
        found = [path for name in names if (path := self.path.parent / name).is_file()]
        for other in found[1:]:
            if _read_evidence(found[0]) != _read_evidence(other):
                raise InputError(f"{found[0]} and {other} differ. Choose with graph.evidence=.")
        return [self.path, *found[:1]]

    def input_checks(self) -> list[Callable[[], object]]:
        """What the harness calls before any job runs. One reading serves every beta."""
        return [replace(self, beta=0.0).build]

    def build(self) -> MRF:
        """Read the model, and log how it was read."""
        with _reading(self.path):
            model, reading = self._read(containers.read_bytes(self.path))
        source, evidence, is_named = "graph.evidence", self.evidence, True
        for path in self.input_files()[1:]:
            source, (evidence, is_named) = path.name, _read_evidence(path)
        observed = "no evidence"
        if isinstance(evidence, Mapping) and evidence:
            with _reading(source):
                positions = by_position(model, evidence) if is_named else _counted(model, evidence)
                model = model.given(positions)
            observed = f"{len(positions):,} observed, from {source}"
        logging.getLogger(__name__).info("Read %s as %s; %s.", self.path.name, reading, observed)
        return model

    @property
    def _plain(self) -> Path:
        return self.path.with_suffix("") if containers.is_compressed(self.path) else self.path

    def _read(self, content: bytes) -> tuple[MRF, str]:
        content = content.removeprefix(b"\xef\xbb\xbf")
        start, kind = content[: 2**16].decode(errors="replace"), self.format
        tables = CouplingsReader(kind, self.vartype, self.base, self.sum_repeats)
        if content.startswith(containers.NPY):
            matrix = containers.read_array(content)
            head = [str(row.ravel()[:8]) for row in matrix[:3]] if matrix.ndim else []
            return self._quadratic(tables.read_matrix(matrix, None, head, self.vartype))
        if content.startswith(b"DIMODBQM") and kind in (None, "dimod"):
            return self._quadratic(quadratic.read_dimod(content))
        if "\0" in start or "\ufffd" in start[:-1]:
            raise InputError(_UNKNOWN)
        if kind in ("dimod", "bqpjson") or (not kind and re.match(r'\s*(\{|\[\s*[\[{"\d])', start)):
            document = json.loads(content)
            if isinstance(document, dict) and document.get("type") == "BinaryQuadraticModel":
                return self._quadratic(quadratic.read_dimod(document))
            if isinstance(document, dict) and "variable_domain" in document:
                return self._quadratic(quadratic.read_bqpjson(document))
            raise InputError(_UNKNOWN)
        found = kind or _kind_of_text(start) or _BY_SUFFIX.get(self._plain.suffix.lower())
        if found not in _BY_SUFFIX.values():
            return self._quadratic(tables.read_text(content))
        if self.vartype or self.base == 1 or self.sum_repeats:
            raise InputError("vartype, base and sum_repeats are for edge lists. Remove them.")
        text = _text(content)
        if found == "uai":
            model, name = uai.parse_uai(text), "a UAI model (numbered from 0)"
        else:
            model = from_tables(networks.read_network(text, xml=found == "xmlbif"))
            name = "a Bayesian network"
        sizes = f"{counted(model.n, 'variable')} and {counted(model.n_factors, 'factor')}"
        return model if self.beta == 1 else model.tempered(self.beta), f"{name} with {sizes}"

    def _quadratic(self, energy: Quadratic) -> tuple[MRF, str]:
        if self.vartype not in (None, energy.vartype):
            raise InputError(
                f"it says it is {energy.vartype}. Remove graph.vartype={self.vartype}."
            )
        model = from_quadratic(energy, self.beta)
        fields = ((energy.ends[:, 0] == energy.ends[:, 1]) & (energy.weights != 0)).sum()
        return model, (
            f"{'an Ising model (spins)' if energy.vartype == 'spin' else 'a QUBO (bits)'} with "
            f"{counted(model.n, 'variable')} ({model.name(0)} to {model.name(model.n - 1)}), "
            f"{counted(len(model.edges), 'coupling')} and {counted(int(fields), 'field')}"
            + (f", offset {energy.offset:g}" if energy.offset else "")
        )


def read_mrf(path: str | Path, **settings: Any) -> MRF:
    """Read the model in a file.

    Args:
        path: The file.
        **settings: Those of `ModelFile`.

    Returns:
        The model, with the file's labels, given any evidence.
    """
    return ModelFile(Path(path), **settings).build()


def _kind_of_text(start: str) -> str | None:
    if re.match(r"\s*<[?!\w]", start):
        if not re.search(r"<BIF\b", start):
            raise InputError(_UNKNOWN)
        return "xmlbif"
    if re.search(r"^\s*(network|variable)\b[^{}\n]*\s*\{", start, re.MULTILINE):
        return "bif"
    return "uai" if uai.HEADER.search(uai.without_comments(start)) else None


def _read_evidence(path: Path) -> tuple[Mapping[Any, Any], bool]:
    """With whether it is by name."""
    with _reading(path):
        text = _text(containers.read_bytes(path))
        named = parse_named(text)
        return (uai.parse_evidence(text), False) if named is None else (named, True)


def _counted(model: MRF, evidence: Mapping[Any, Any]) -> dict[int, int]:
    """UAI's evidence counts from 0, which says nothing of labels with gaps or of names."""
    if model.labels not in (None, tuple(range(1, model.n + 1))):
        raise InputError("the model's variables have labels. Write lines of `variable=state`.")
    return dict(evidence)


def _text(content: bytes) -> str:
    return re.sub("\r\n?", "\n", content.decode("utf-8-sig"))


@contextmanager
def _reading(source: Path | str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except (*containers.UNREADABLE, *_DAMAGED) as error:
        cause = f"{type(error).__name__}: {str(error)[:200]}"
        raise InputError(f"{source} cannot be read ({cause}). Check that it is whole.") from None
