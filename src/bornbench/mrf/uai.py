"""The model and evidence formats of the UAI inference competitions."""

import re
from itertools import islice

import numpy as np

from bornbench.errors import InputError
from bornbench.mrf.model import MAX_TABLE_ENTRIES, MAX_VARIABLES, MRF, offsets_of

HEADER = re.compile(r"^[^\S\n]*(MARKOV|BAYES)(?=\s*(?:\d|\Z))", re.IGNORECASE | re.MULTILINE)
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)", re.I | re.ASCII)
_PIECE = re.compile(r".{1,1000000}\S*", re.DOTALL)
_UNDERFLOW = re.compile(r"-(?<=[eE]-)0*(32[4-9]|3[3-9]\d|[4-9]\d\d|[1-9]\d{3,})")


def without_comments(text: str) -> str:
    """Comments begin with #, % or //, or with a c that stands alone at the start of a line."""
    return re.sub(r"(?:[#%]|//|\n[ \t]*[cC](?!\S)).*", _line_break, "\n" + text)[1:]


def _line_break(comment: re.Match[str]) -> str:
    return "\n" if comment[0].startswith("\n") else ""


class _Numbers:
    """All the numbers in a text. A number's line is worked out only to report an error."""

    def __init__(self, text: str) -> None:
        self.text = text
        pieces = (" ".join(match[0].split()) for match in _PIECE.finditer(text))
        try:
            parts = [np.loadtxt([piece], ndmin=1) for piece in pieces if piece]
        except ValueError:
            words = enumerate(match[0] for match in re.finditer(r"\S+", text))
            position, word = next((k, word) for k, word in words if not _NUMBER.fullmatch(word))
            advice = "Write decimals with a point." if "," in word else "Correct or remove it."
            raise self.error(position, f"{word[:40]!r} is not a number. {advice}") from None
        self.values = np.concatenate([np.empty(0), *parts])

    def error(self, position: int, cause: str) -> InputError:
        word = next(islice(re.finditer(r"\S+", self.text), int(position), None), None)
        return self.error_at(word.start() if word else len(self.text.rstrip()), cause)

    def error_at(self, character: int, cause: str) -> InputError:
        line = 1 + self.text.count("\n", 0, character)
        return InputError(f"line {line}: {cause}")

    def require(self, count: int, what: str) -> None:
        if count > len(self.values):
            raise self.error(count, f"the file ends before {what}. It may be cut short.")

    def integers(self, positions: np.ndarray, low: int, high: int, what: str) -> np.ndarray:
        self.require(int(positions.max(initial=-1)) + 1, what)
        values = self.values[positions]
        if (wrong := ~((low <= values) & (values <= high) & (values == np.floor(values)))).any():
            raise self.error(
                positions[wrong][0],
                f"{what} must be an integer from {low} to {high:,}, not {values[wrong][0]:.15g}.",
            )
        return values.astype(np.int64)

    def integer(self, position: int, low: int, high: int, what: str) -> int:
        return int(self.integers(np.array([position]), low, high, what)[0])


def parse_uai(text: str) -> MRF:
    """A MARKOV or a BAYES file: either is the product of its tables."""
    if not (header := HEADER.search(text := without_comments(text))):
        raise InputError("line 1: a UAI model must begin with MARKOV or BAYES.")
    numbers = _Numbers("\n" * text.count("\n", 0, header.end()) + text[header.end() :])
    n = numbers.integer(0, 1, MAX_VARIABLES, "the number of variables")
    numbers.require(n + 1, f"all {n:,} cardinalities")
    cardinalities = numbers.integers(np.arange(1, n + 1), 1, MAX_TABLE_ENTRIES, "a cardinality")
    scope_offsets, scopes, position = _read_scopes(numbers, n)
    sizes = np.multiply.reduceat(np.append(cardinalities[scopes], 1.0), scope_offsets[:-1])
    sizes[np.diff(scope_offsets) == 0] = 1
    if sizes.sum() > MAX_TABLE_ENTRIES:
        cause = (
            f"the scopes call for {sizes.sum():.3g} entries; the limit is {MAX_TABLE_ENTRIES:,}."
        )
        raise numbers.error(position - 1, cause)
    table_offsets = offsets_of(sizes)
    log_tables = _read_tables(numbers, position, table_offsets)
    return MRF(cardinalities, scope_offsets, scopes, table_offsets, log_tables)


def _read_scopes(numbers: _Numbers, n: int) -> tuple[np.ndarray, np.ndarray, int]:
    count = numbers.integer(n + 1, 0, MAX_TABLE_ENTRIES, "the number of factors")
    values, position, starts = numbers.values.data, n + 2, []
    for _ in range(count):
        starts.append(position)
        if position >= len(values) or not 0 <= values[position] <= n:
            break
        position += int(values[position]) + 1
    heads = np.array(starts, dtype=np.int64)
    orders = numbers.integers(heads, 0, n, "the size of a factor's scope")
    places = np.delete(np.arange(n + 2, position), heads - (n + 2))
    return offsets_of(orders), numbers.integers(places, 0, n - 1, "a scope's variable"), position


def _read_tables(numbers: _Numbers, position: int, offsets: np.ndarray) -> np.ndarray:
    values, sizes = numbers.values[position:], np.diff(offsets)
    heads = offsets[:-1] + np.arange(len(sizes))
    present = heads[heads < len(values)]
    if (wrong := np.flatnonzero(values[present] != sizes[: len(present)])).size:
        factor = wrong[0]
        raise numbers.error(
            position + heads[factor],
            f"factor {factor} needs {sizes[factor]} entries, but the count here is "
            f"{values[heads[factor]]:.15g}. Check this table, the one before, and the scopes.",
        )
    end = offsets[-1] + len(sizes)
    numbers.require(position + end, "the last table is complete")
    if len(values) > end:
        raise numbers.error(
            position + end, "numbers follow the last table. Check the factor count."
        )
    if (wrong := np.flatnonzero(~((values >= 0) & (values < np.inf)))).size:
        cause = f"an entry is {values[wrong[0]]}. Tables hold finite weights from 0 up, not logs."
        raise numbers.error(position + wrong[0], cause)
    if not values.all() and (tiny := _UNDERFLOW.search(numbers.text)):
        cause = "an entry is too small for float64. Rescale its table."
        raise numbers.error_at(tiny.start(), cause)
    with np.errstate(divide="ignore"):
        return np.log(np.delete(values, heads))


def parse_evidence(text: str) -> dict[int, int]:
    """`k` and then k pairs of variable and state, perhaps after a count of 1 for the sets."""
    numbers = _Numbers(without_comments(text))
    values = numbers.integers(np.arange(len(numbers.values)), 0, 2**31, "each number").tolist()
    if not values:
        raise InputError("it is empty. For no evidence, write 0 or set graph.evidence=none.")
    # Some published files that observe nothing have one stray pair after the 0.
    if values[0] == 0 and len(values) in (1, 3):
        return {}
    first, *rest = filter(None, map(str.split, numbers.text.split("\n")))
    are_sets = len(first) == 1 and all(len(row) == 1 + 2 * float(row[0]) for row in rest)
    if are_sets and len(rest) == values[0] > 1:
        raise numbers.error(0, f"there are {values[0]} sets of evidence. Keep one to a file.")
    start = int(values[0] == 1 and len(values) % 2 == 0 and (len(values) > 2 or are_sets))
    pairs = values[start + 1 :]
    if len(pairs) != 2 * values[start]:
        cause = f"a count of {values[start]} needs {2 * values[start]} numbers, not {len(pairs)}."
        raise numbers.error(start, f"{cause} Write the count, then each variable and its state.")
    evidence: dict[int, int] = {}
    for index, (variable, state) in enumerate(zip(pairs[::2], pairs[1::2], strict=True)):
        if evidence.setdefault(variable, state) != state:
            cause = f"variable {variable} is observed in two states. Keep one."
            raise numbers.error(start + 1 + 2 * index, cause)
    return evidence
