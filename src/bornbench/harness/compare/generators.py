"""The models of bitstrings and of flows. The constants are rough seconds on one core."""

import math
from collections.abc import Callable
from typing import Any

from bornbench.data.bits import Bits
from bornbench.generators.dcgan import SIZES
from bornbench.harness.compare.contest import Arena, Estimate, Nominee, Work
from bornbench.iqp.engines import EXACT_UP_TO

_LEAST_SHARE = 0.1  # of a model's usual steps


def _steps(usual: int, each: float) -> Work:
    return Work(key="train.steps", each=each, least=_LEAST_SHARE * usual, usual=usual)


def _fixed(seconds: Callable[[Any], float] = lambda instance: 0.0) -> Estimate:
    return lambda model, instance: Work(seconds(instance))


def _gates(model: Any, train: Bits) -> Work:
    is_exact = train.n <= EXACT_UP_TO
    return _steps(model.train.steps, 2e-3 + (3e-7 * 2**train.n if is_exact else 5e-5 * train.n))


def _autoregressive(model: Any, train: Bits) -> Work:
    return _steps(model.usual_steps(train), 4e-3 + 9e-7 * train.n**2)


def _rbm(model: Any, train: Bits) -> Work:
    return _steps(model.train.steps_for(train), 2e-4 + 4e-6 * train.n)


BITS = Arena(
    experiment="generative",
    group="model",
    classical=(
        Nominee("chow_liu", _fixed(), essential=True),
        Nominee("autoregressive", _autoregressive, 4, essential=True),
        Nominee("mixture", _fixed(lambda train: 3e-6 * train.n * train.total)),
        Nominee("independent", _fixed()),
        Nominee("histogram", _fixed()),
        Nominee("rbm", _rbm),
        Nominee("bitflip", _gates),
        Nominee("mps", _fixed(lambda train: 3e-3 * train.n * math.sqrt(train.total))),
    ),
    quantum=(Nominee("iqp", _gates, essential=True),),
    plain="independent",
    instance=lambda experiment: experiment.split()[0],
    scoring=lambda train: 2 + 0.01 * train.n,
)


def _states(experiment: Any) -> float:
    """Of the codec, as a multiple of the default's."""
    return 2.0 ** (experiment.x_bits + experiment.y_bits + experiment.value_bits - 18)


def _iqp_flow(model: Any, experiment: Any) -> Work:
    return _steps(model.train.steps, 1e-3 * experiment.anchors * _states(experiment))


def _latent(seconds: float) -> Estimate:
    """Each anchor after the first takes a tenth of the steps again."""
    return lambda model, experiment: _steps(
        30_000, seconds * (1 + experiment.anchors / 10) * _states(experiment)
    )


def _dcgan(model: Any, experiment: Any) -> Work:
    return _steps(
        SIZES[model.size].steps, 0.02 * 2.0 ** (experiment.x_bits + experiment.y_bits - 12)
    )


FLOWS = Arena(
    experiment="turbulence",
    group="model",
    classical=(
        Nominee("anchor_spline", _fixed(), essential=True),
        Nominee("dct", _fixed(), essential=True),
        Nominee("anchor_interpolation", _fixed()),
        Nominee("pod", _fixed()),
        Nominee("dmd", _fixed()),
        Nominee("anchor_mean", _fixed()),
        Nominee("rbm", _latent(1e-3)),
        Nominee("dcgan", _dcgan),
    ),
    quantum=(
        Nominee("iqp", _iqp_flow, 8, essential=True),
        Nominee("iqp_published", _latent(2e-3)),
    ),
    plain="anchor_mean",
    instance=lambda experiment: experiment,
    scoring=lambda experiment: 0.015 * experiment.test_times * _states(experiment),
)
