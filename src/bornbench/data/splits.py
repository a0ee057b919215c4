"""Dealing a source's shots into training, validation and test parts."""

from bornbench.data.bits import Bits, BitSource, load_bits
from bornbench.data.serial import independent_shots
from bornbench.errors import InputError
from bornbench.streams import stream

MIN_SHOTS = 10


def split_shots(
    source: BitSource,
    shares: tuple[float, float],
    seed: int,
    test_seed: int | None,
    thin: int | None,
    notes: list[str],
) -> tuple[Bits, Bits, Bits]:
    """Split the independent shots. A part that the source publishes is taken as it is.

    Args:
        source: It may have `load_validation` and `load_test`.
        shares: Of validation and test, for those that the source does not give.
        seed: Fixes the split.
        test_seed: Fixes the test part instead, if given.
        thin: As in `independent_shots`.
        notes: Receives a sentence for each part that was thinned.

    Returns:
        The training, validation and test shots, with equal rows merged.
    """
    bits = _thinned(load_bits(source), "shots", thin, notes).distinct()
    parts, wanted = {}, {}
    for name, share in zip(("validation", "test"), shares, strict=True):
        if (given := getattr(source, f"load_{name}", lambda: None)()) is None:
            wanted[name] = share
            continue
        parts[name] = given = _thinned(given, f"{name} shots", thin, notes).distinct()
        if given.n != bits.n or given.total < MIN_SHOTS:
            reason = (
                f"The {name} set has {given.total:,} shots of {given.n} bits. "
                f"Give at least {MIN_SHOTS} of {bits.n} bits, as in the training data."
            )
            raise InputError(" ".join([reason, *notes]))
    wanted = {"train": 1 - sum(wanted.values())} | wanted
    if bits.total * (least := min(wanted.values())) < MIN_SHOTS - 1e-9:
        reason = (
            f"{bits.total:,} shots are too few: training, validation and test need {MIN_SHOTS} "
            f"each. Give at least {MIN_SHOTS / least:,.0f}, or even out "
            "experiment.validation_share and experiment.test_share."
        )
        raise InputError(" ".join([reason, *notes]))
    if "test" in wanted and test_seed is not None:
        share = wanted.pop("test")
        bits, parts["test"] = bits.split([1 - share, share], stream(test_seed, "test split"))
        wanted = {name: rest / (1 - share) for name, rest in wanted.items()}
    parts |= zip(wanted, bits.split(list(wanted.values()), stream(seed, "split")), strict=True)
    return parts["train"], parts["validation"], parts["test"]


def _thinned(bits: Bits, name: str, thin: int | None, notes: list[str]) -> Bits:
    """A shot's near copy in the training part would reward a model for memorising it."""
    thinned = independent_shots(bits, thin)
    if thinned.reason:
        notes.append(
            f"Only {thinned.bits.total:,} of the {bits.total:,} {name} are used: "
            f"{thinned.reason}. Set experiment.thin=1 if they are independent."
        )
    return thinned.bits
