"""Tempering by sites, blocks and clusters against enumeration, and the choice between them."""

import numpy as np
import pytest
from numpy.random import default_rng

from bornbench.metrics.scoring import score_draws
from bornbench.mrf import MRF, random_mrf
from bornbench.mrf.pairwise_sweeps import SweepCounts
from bornbench.mrf.potts import potts_of
from bornbench.samplers import AdaptiveTempering
from bornbench.samplers.replicas.ladder import Replicas
from bornbench.samplers.replicas.race import quickest_engine
from bornbench.samplers.replicas.scalar import BlockEngine, ClusterEngine, SiteEngine
from oracles import all_states, random_model

BETAS = np.array([1, 0.6, 0.25, 0])


def on_grid(n, q, table):
    return MRF.from_factors([q] * n, [(edge, table()) for edge in random_mrf("grid", n).edges])


def potts(seed, least_coupling, field):
    rng = default_rng(seed)
    pairs = on_grid(4, 3, lambda: rng.uniform(least_coupling, 1.5) * np.eye(3) + 2).factors()
    fields = [([v], field * rng.normal(size=3) - 1) for v in range(4)]
    return MRF.from_factors([3] * 4, [*pairs, *fields])


def steep():
    """Terms that cancel, but underflow as plain weights on the cold rungs."""
    model, cliff = random_model(1, [2] * 5, max_order=4), np.array([[0, 900.0], [-2000, 400]])
    return MRF.from_factors([2] * 5, [*model.factors(), ((0, 3), cliff), ((3, 0), -cliff.T)])


GENERAL = {
    "higher_order": random_model(1, [2] * 5, max_order=4),
    "zeros": random_model(4, [3, 2, 1, 4, 2], zeros=0.4),
    "evidence": random_model(5, [2, 3, 3, 2, 2], zeros=0.2).given({1: 2, 3: 0}),
    "steep": steep(),
}
POTTS = {
    "plain": potts(0, 0.2, 0),
    "mixed": potts(1, -1.5, 0.5),
    "evidence": potts(2, 0.2, 0.5).given({1: 2}),
}
ENGINES = {
    **{f"sites-{name}": SiteEngine(model) for name, model in GENERAL.items()},
    **{f"blocks{t}-{k}": BlockEngine(model, t) for k, model in GENERAL.items() for t in (6, 256)},
    **{f"clusters-{name}": ClusterEngine(model, potts_of(model)) for name, model in POTTS.items()},
}


@pytest.mark.parametrize("name", ENGINES)
def test_every_rung_follows_its_tempered_model(name):
    engine, rng = ENGINES[name], default_rng(0)
    model = engine.model
    segment = Replicas.scattered(engine, BETAS, 32, rng).advance(SweepCounts(50, 500, 2), rng)
    assert score_draws(model, segment.states).status == "verified"
    assert np.allclose(segment.log_weights[..., 0], model.log_weight(segment.states))

    weights = model.log_weight(all_states(model))
    weights = weights[np.isfinite(weights)]
    chances = np.exp(np.outer(BETAS, weights - weights.max()))
    means = segment.log_weights.mean(axis=1)
    misses = means.mean(axis=0) - chances @ weights / chances.sum(axis=1)
    assert (np.abs(misses) < 4.5 * means.std(axis=0, ddof=1) / np.sqrt(len(means))).all()


@pytest.mark.parametrize(
    ("n", "q", "table", "kind"),
    [
        (400, 3, lambda rng: rng.normal(0, 0.2, (3, 3)), SiteEngine),
        (400, 3, lambda rng: np.log1p(3**0.5) * np.eye(3), ClusterEngine),
        (144, 5, lambda rng: np.where(np.eye(5), -np.inf, 0), BlockEngine),
    ],
    ids=["weak", "critical", "zeros"],
)
def test_the_race_picks_the_move_that_pays(n, q, table, kind):
    rng = default_rng(0)
    engine, spent = quickest_engine(on_grid(n, q, lambda: table(rng)), np.inf, rng)
    assert type(engine) is kind
    assert spent > 0


def test_the_race_keeps_to_its_budget():
    model = on_grid(400, 3, lambda: 2 * np.eye(3))
    assert 0 < quickest_engine(model, 1e6, default_rng(0))[1] <= 1e6


def test_variables_that_zeros_tie_together_move_as_one():
    same = np.where(np.eye(3), 0, -np.inf)
    ties = [((v, v + 1), same) for v in range(99)]
    model = MRF.from_factors([3] * 100, [*ties, ([0], [0, 1, 2])])
    draws = AdaptiveTempering().sample(model, default_rng(0))
    assert score_draws(model, draws.states).status == "verified"
    assert draws.metrics["move_blocks"] == draws.metrics["rungs"] == 1


def test_groups_that_no_block_joins_fail_the_checks():
    same = np.where(np.eye(2), 0, -np.inf)
    model = MRF.from_factors([2] * 40, [((a, b), same) for a in range(40) for b in range(a)])
    draws = AdaptiveTempering(max_updates=2e5).sample(model, default_rng(0))
    assert score_draws(model, draws.states).status == "failed"
