"""The contracts of the models of bitstrings and of flows."""

from collections.abc import Mapping

import numpy as np
from numpy.random import default_rng

from bornbench.categorical import bits_of
from bornbench.data.bits import Bits
from bornbench.fields.codec import Codec
from bornbench.generators.base import Generator, Trained
from bornbench.generators.field_base import Anchors, FieldModel, TrainedFlow
from bornbench.testing.assertions import require, require_bits, require_sample
from bornbench.walsh import walsh_hadamard

_MEANS = np.array([0.1, 0.25, 0.9, 0.5, 0.7])
_DRAWS, _REPEATS = 5000, 64


def check_generator(generator: Generator) -> None:
    """Fit a model of bitstrings to five biased bits, twice, and hold its answers to each other.

    Args:
        generator: The model, with enough training to learn each bit's mean to 0.1.

    Raises:
        AssertionError: With the rule that was broken.
    """
    rng, n = default_rng(0), len(_MEANS)
    train, validation = (Bits.of(rng.random((rows, n)) < _MEANS) for rows in (2000, 500))
    rows = train.rows.copy()
    trained, again = (generator.fit(train, validation, default_rng(1)) for _ in range(2))
    require(np.array_equal(rows, train.rows), "fit must leave its data unchanged.")
    require(isinstance(trained, Trained), "fit must return a Trained.")
    _check_description(trained)

    states = bits_of(np.arange(2**n), n)
    answers, repeated = (_answers(each, states) for each in (trained, again))
    require(
        all(map(np.array_equal, answers, repeated)),
        "All randomness must come from the generator passed in.",
    )
    table, parities, draws, logs = answers
    estimates = []
    if table is not None:
        is_table = table.shape == (2**n,) and table.min() >= 0 and abs(table.sum() - 1) < 1e-5
        require(is_table, "distribution must give 2^n probabilities that sum to 1.")
        estimates.append(table @ states)
    if logs is not None:
        agrees = table is None or np.allclose(np.exp(logs), table, atol=1e-5)
        require(
            agrees and abs(np.exp(logs).sum() - 1) < 1e-4,
            "log_probability must be normalised, in nats, and agree with distribution.",
        )
        table = np.exp(logs)
    if draws is not None:
        require_bits(draws, (_DRAWS, n), "draw")
        estimates.append(draws.mean(axis=0))
        if table is not None:
            require_sample(draws, table, "The draws")
    if parities is not None:
        require(parities.shape == (_REPEATS, 2**n), "parities must give (repeats, len(masks)).")
        means, errors = parities.mean(axis=0), parities.std(axis=0) / np.sqrt(_REPEATS)
        estimates.append((1 - means[1 << np.arange(n)]) / 2)
        require(
            table is None or (np.abs(means - walsh_hadamard(table)) <= 7 * errors + 1e-4).all(),
            "parities must be unbiased for those of the distribution.",
        )
    require(estimates, "A Trained must answer one of distribution, parities and draw.")
    for means in estimates:
        require(
            np.abs(means - _MEANS).max() < 0.1,
            f"The bits' means are {means.round(2)}, and the data's {_MEANS}. Column i is bit i.",
        )


def check_field_model(model: FieldModel) -> None:
    """Fit a model of flows to four snapshots of a wave on a 64 x 64 grid, twice.

    Args:
        model: The model. How well it fits is not checked, so a few steps of training will do.

    Raises:
        AssertionError: With the rule that was broken.
    """
    times, angles = np.arange(0, 40, 10), np.linspace(0, 2 * np.pi, 64)
    fields = 10 + np.sin(angles + times[:, None, None] / 20) * np.cos(angles)[:, None]
    anchors = Anchors(times, fields.copy(), Codec.fit(fields))
    trained, again = (model.fit_fields(anchors, default_rng(1)) for _ in range(2))
    require(np.array_equal(fields, anchors.fields), "fit_fields must leave its anchors unchanged.")
    require(isinstance(trained, TrainedFlow), "fit_fields must return a TrainedFlow.")
    _check_description(trained)
    asked = np.array([0, 12.5, 35])
    made, repeated = (each.generate(asked, default_rng(2)) for each in (trained, again))
    require(np.shape(made) == (3, 64, 64), "generate must give (len(times), ny, nx), at any times.")
    require(abs(np.nanmean(made) - 10) < 2, "generate must give fields in the data's units.")
    require(
        np.array_equal(made, repeated, equal_nan=True),
        "All randomness must come from the generator passed in.",
    )


def _answers(trained: Trained, states: np.ndarray) -> list:
    rng = default_rng(2)
    return [
        trained.distribution(),
        trained.parities(states, _REPEATS, rng),
        trained.draw(_DRAWS, rng),
        trained.log_probability(states),
    ]


def _check_description(trained: Trained | TrainedFlow) -> None:
    require(trained.n_params >= 0, "n_params must count the numbers that were fitted.")
    for name, content in trained.artifacts().items():
        arrays = content.values() if isinstance(content, Mapping) else [content]
        require(
            not any(np.asarray(each).dtype.hasobject for each in arrays),
            f"{name} must be text or named arrays of numbers: nothing is pickled.",
        )
