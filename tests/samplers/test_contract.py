"""What every sampler in conf/sampler must do. A new YAML there is tested without further ado."""

from functools import cache
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest
import yaml

from bornbench.backends import Native
from bornbench.errors import InputError
from bornbench.mrf import MRF, random_mrf
from bornbench.mrf.pairwise import as_pairwise
from bornbench.samplers import MarkovChain
from oracles import all_states, brute_force, random_model

CONFIGS = {
    path.stem: yaml.safe_load(path.read_text())
    for path in sorted((Path(__file__).parents[2] / "conf" / "sampler").glob("*.yaml"))
    if not path.stem.endswith("_as_published")  # faulty by design; tested as such elsewhere
    and path.stem not in ("file", "circuit")  # a file's draws; see their own tests
}
CLASSES = {name: resolve_name(config["_target_"]) for name, config in CONFIGS.items()}
CHAINS = [name for name in CLASSES if issubclass(CLASSES[name], MarkovChain)]
BINARY_ONLY = {"amplitude", "hybrid", "mps", "qcgm", "vqc"}
# Samplers of a narrow class of models, and how they refuse one that is not binary and pairwise.
PAIRWISE_ONLY = {
    "swendsen_wang": "Ising or Potts",
    "quantum_mcmc": "binary pairwise",
    "dimod": "binary pairwise",
}
# What a chain needs on a model too large to list.
WIDE = {"hybrid": {"proposal": "mps"}}


def frustrated():
    rng = np.random.default_rng(0)
    edges = [(1, 0), (1, 2), (3, 2), (0, 3), (0, 2), (4, 3)]
    return MRF.from_pairwise(rng.normal(0, 0.4, 5), edges, rng.normal(0, 0.5, 6), spins=True)


MODELS = {
    "pairwise": frustrated(),
    "pairwise_evidence": frustrated().given({2: 1, 4: 0}),
    "higher_order": random_model(1, [2] * 5, max_order=4),
    "binary_zeros": random_model(2, [2] * 5, zeros=0.7),
    "non_binary": random_model(3, [3, 2, 4, 2]),
    "non_binary_zeros": random_model(4, [3, 2, 1, 4, 2], zeros=0.4),
    "evidence": random_model(5, [2, 3, 3, 2, 2], zeros=0.2).given({1: 2, 3: 0}),
    "no_factors": MRF.from_factors([2, 2], []),
    "all_observed": frustrated().given(dict(enumerate([1, 0, 0, 1, 1]))),
}


def make(name, **settings):
    keys = {key: value for key, value in CONFIGS[name].items() if key != "_target_"}
    return CLASSES[name](**keys | settings)


def is_pairwise_for(name, model):
    if name == "dimod" and not len(model.free_variables):
        return False
    if name != "quantum_mcmc":
        return as_pairwise(model) is not None
    free = model.restricted_to_free()  # it takes zeros, and looks at the free variables alone
    return free.cardinalities.max() <= 2 and np.diff(free.scope_offsets).max(initial=0) <= 2


def sample(name, model, seed=0, **settings):
    if name in PAIRWISE_ONLY and not is_pairwise_for(name, model):
        with pytest.raises(InputError, match=PAIRWISE_ONLY[name]):
            make(name).sample(model, np.random.default_rng(seed))
        pytest.skip("the model is refused, as it should be")
    length = {"target_ess": None} if name in CHAINS else {}
    return make(name, **length | settings).sample(model, np.random.default_rng(seed))


@cache
def truth(label):
    return brute_force(MODELS[label])[0]


def promised(name, model, exact):
    """What the draws must follow: the truth, or for `vqc` a circuit that is only close to it."""
    if name != "vqc":
        return exact
    trained = make(name).fit(model, np.random.default_rng(0))
    output = Native().probabilities(trained.circuit)
    assert np.sqrt(output * exact).sum() ** 2 > 0.95
    return output


def assert_follows(states, model, exact):
    """Compare every state's and every marginal's frequency with the truth, within 5 errors.

    The errors come from the scatter between chains, so correlation within one does no harm.
    """
    indices = states @ np.cumprod([1, *model.cardinalities[:-1]])
    assert exact[indices].all(), "an impossible state was drawn"
    shares = np.array([np.bincount(row, minlength=len(exact)) for row in indices]) / len(indices[0])
    grid = all_states(model)
    events = np.column_stack([np.eye(len(exact)), grid == 0, grid == 1])
    observed, expected = shares @ events, np.minimum(exact @ events, 1)
    # An event that is seldom seen shows too little scatter, so the error has a floor.
    independent = np.sqrt(expected * (1 - expected) / indices.size)
    error = np.maximum(observed.std(axis=0, ddof=1) / np.sqrt(len(states)), independent)
    excess, tolerance = observed.mean(axis=0) - expected, 5 * error + 5 / indices.size
    assert (excess <= tolerance).all()
    # A rare state that is slow to leave may go unvisited, and then no scatter shows the error.
    assert (excess >= -tolerance)[expected > 0.005].all()
    assert error.max() < 0.01, "the draws are too few, or too correlated, to show a bias"


def test_the_samplers_are_found():
    assert len(CLASSES) >= 8
    assert len(CHAINS) >= 5


def test_the_check_catches_a_slightly_wrong_distribution():
    model = MODELS["non_binary"]
    states = sample("gibbs", model.tempered(0.9), chains=128, draws=1000).states
    with pytest.raises(AssertionError):
        assert_follows(states, model, truth("non_binary"))


@pytest.mark.parametrize("label", MODELS)
@pytest.mark.parametrize("name", CLASSES)
def test_draws_follow_the_model(name, label):
    model = MODELS[label]
    if name in BINARY_ONLY and not model.is_binary:
        with pytest.raises(InputError, match="binary"):
            sample(name, model)
        return
    settings = {"thin": 4} if name in CHAINS else {}
    states = sample(name, model, chains=128, draws=1000, **settings).states
    assert states.shape == (128, 1000, model.n)
    assert states.dtype == model.state_dtype
    assert_follows(states, model, promised(name, model, truth(label)))


@pytest.mark.parametrize("name", sorted(CLASSES.keys() - BINARY_ONLY))
def test_states_past_255_are_kept(name):
    model = MRF.from_factors([2, 300], [([1], np.where(np.arange(300) >= 250, 0, -np.inf))])
    states = sample(name, model, chains=1, draws=12_000).states
    assert states.dtype == np.uint16
    assert set(states[0, :, 0]) == {0, 1}
    assert set(states[0, :, 1]) == set(range(250, 300))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("name", CHAINS)
def test_chains_follow_random_models(name, seed):
    sizes = np.random.default_rng(seed).integers(1, 3 if name in BINARY_ONLY else 4, 6).tolist()
    model = random_model(seed, sizes, n_factors=7, zeros=0.15 * (seed % 3))
    states = sample(name, model, seed, chains=64, draws=1000, thin=10).states
    assert_follows(states, model, brute_force(model)[0])


@pytest.mark.parametrize("name", CLASSES)
def test_huge_weights_neither_overflow_nor_vanish(name):
    """The steep terms cancel, but only when taken together."""
    model = MODELS["higher_order"]
    steep = np.array([[0.0, 900.0], [-2000.0, 400.0]])
    extra = [((0, 3), steep), ((3, 0), -steep.T), ((1,), [5000.0, 5000.0])]
    steeper = MRF.from_factors(model.cardinalities, [*model.factors(), *extra])
    states = sample(name, steeper, chains=128, draws=3000).states
    assert_follows(states, model, promised(name, steeper, truth("higher_order")))


@pytest.mark.parametrize("label", ["pairwise", "binary_zeros"])
@pytest.mark.parametrize("name", CLASSES)
def test_the_seed_alone_decides_the_draws(name, label):
    first, again, other = (
        sample(name, MODELS[label], seed, chains=4, draws=50) for seed in (7, 7, 8)
    )
    assert np.array_equal(first.states, again.states)
    assert not np.array_equal(first.states, other.states)
    assert not np.array_equal(first.states[0], first.states[1])


@pytest.mark.parametrize("label", ["pairwise", "non_binary_zeros"])
@pytest.mark.parametrize("name", CHAINS)
def test_burn_in_and_thin_only_leave_steps_out(name, label):
    label = label.removeprefix("non_") if name in BINARY_ONLY else label
    every = sample(name, MODELS[label], chains=1, draws=67, burn_in=0)
    some = sample(name, MODELS[label], chains=1, draws=20, burn_in=7, thin=3)
    assert np.array_equal(some.states, every.states[:, 7:][:, 2::3])
    assert some.updates == every.updates > 0


@pytest.mark.parametrize("name", CHAINS)
def test_even_the_first_draw_is_possible(name):
    colours = 2 if name in BINARY_ONLY else 3
    differ = np.where(np.eye(colours), -np.inf, 0)
    colouring = MRF.from_factors(
        [colours] * 64, [(e, differ) for e in random_mrf("grid", 64).edges]
    )
    model = colouring.given({0: 1, 63: 1 if colours == 2 else 2})
    states = sample(name, model, chains=8, draws=20, burn_in=0, **WIDE.get(name, {})).states
    assert np.isfinite(model.log_weight(states)).all()


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=pytest.mark.system if name in WIDE else ()) for name in CHAINS],
)
def test_chains_run_on_a_hundred_thousand_variables(name):
    model = random_mrf("chain", 100_000)
    states = sample(name, model, chains=1, draws=2, burn_in=0, **WIDE.get(name, {})).states
    assert states.shape == (1, 2, 100_000)
    assert states.max() == 1


@pytest.mark.parametrize("name", CLASSES)
def test_a_contradiction_is_refused(name):
    same, differ = np.where(np.eye(2), 0, -np.inf), np.where(np.eye(2), -np.inf, 0)
    model = MRF.from_factors([2] * 3, [((0, 1), same), ((1, 2), same), ((0, 2), differ)])
    with pytest.raises(InputError, match="Z = 0"):
        sample(name, model)


@pytest.mark.parametrize("name", CLASSES)
def test_bad_settings_are_refused(name):
    bad = {"chains": 0, "draws": 0} | ({"burn_in": -1, "thin": 0} if name in CHAINS else {})
    for key, value in bad.items():
        with pytest.raises(InputError, match=key):
            make(name, **{key: value})
