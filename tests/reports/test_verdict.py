import json
import math
from dataclasses import asdict, replace
from itertools import product

import numpy as np
import pytest

from bornbench.backends.qpu import CalibratedQpu, IdealQpu
from bornbench.errors import InputError
from bornbench.reports.runs import timed_on_one_machine
from bornbench.reports.verdict import decide, has_both_sides, side_of, split_problems
from bornbench.reports.verdict.devices import USUAL_CALIBRATED, USUAL_IDEAL
from bornbench.reports.verdict.flows import FlowContest
from bornbench.reports.verdict.generators import GeneratorContest
from bornbench.reports.verdict.problems import contenders_by_size
from bornbench.reports.verdict.samplers import SamplerContest

from .synthetic import EXACT, FAILED, errored, flow, generator, over_sizes, sampler


def verdict_on(*runs, **options):
    """With its JSON and its words checked."""
    verdict = decide(runs, **options)
    content = json.loads(verdict.to_json(), parse_constant=pytest.fail)
    assert (content["version"], content["winner"]) == (1, verdict.winner)
    assert "quantum" in verdict.sentence
    assert "classical" in verdict.sentence
    return verdict


def told(verdict):
    return " ".join([verdict.sentence, *verdict.details])


def noisy_samplers(rng, seconds, seeds, spread):
    """With the noise of a run, of the machine and of the instance."""
    runs = []
    for name, typical in seconds.items():
        clock = 0 if name.startswith("q") else 1
        machine = clock * rng.normal(0, 0.15)
        for seed in range(seeds):
            luck = rng.normal(0, math.hypot(0.2 * clock, 0.14, spread))
            runs.append(sampler(name, typical * math.exp(machine + luck), seed))
    return runs


def at_most_5_percent(count, trials):
    return count <= 0.05 * trials + 2 * math.sqrt(0.05 * 0.95 * trials)


@pytest.mark.parametrize("seeds", [1, 3, 10])
@pytest.mark.parametrize(("factor", "winner"), [(100, "classical"), (0.01, "quantum")])
def test_a_planted_sampler_is_found(factor, winner, seeds):
    seconds = {"a": 1, "b": 9, "c": 30, "q1": 9 * factor, "q2": factor}
    runs = noisy_samplers(np.random.default_rng(seeds), seconds, seeds, 0.1 * (seeds > 1))
    verdict = verdict_on(*runs)
    assert (verdict.winner, verdict.best_classical, verdict.best_quantum) == (winner, "a", "q2")
    ratio = verdict.evidence["comparison"]
    assert ratio["low"] < factor < ratio["high"]
    assert verdict.evidence["verified"]


@pytest.mark.system
@pytest.mark.parametrize(("classical", "quantum"), [(1, 1), (1, 6), (6, 1), (4, 4)])
@pytest.mark.parametrize(("seeds", "spread"), [(1, 0), (2, 1), (10, 1)])
def test_equal_samplers_seldom_have_a_winner(classical, quantum, seeds, spread):
    rng, trials = np.random.default_rng(0), 150
    names = [f"c{k}" for k in range(classical)] + [f"q{k}" for k in range(quantum)]
    winners = 0
    for _ in range(trials):
        runs = noisy_samplers(rng, dict.fromkeys(names, 1), seeds, spread)
        winners += SamplerContest(contenders_by_size(runs, None)["10"]).winner != "undecided"
    assert at_most_5_percent(winners, trials)


@pytest.mark.system
@pytest.mark.parametrize("likelihood", [True, False])
@pytest.mark.parametrize(("names", "seeds"), [("c q", 1), ("c q1 q2 q3", 1), ("a b q1 q2", 3)])
def test_equal_generators_seldom_have_a_winner(names, seeds, likelihood):
    rng, trials, winners = np.random.default_rng(0), 150, 0
    for _ in range(trials):
        runs = [
            generator(name, rng, rng.normal(0, 0.03 * (seeds > 1)), seed, likelihood or name < "q")
            for name in names.split()
            for seed in range(seeds)
        ]
        winners += GeneratorContest(contenders_by_size(runs, None)[""]).winner != "undecided"
    assert at_most_5_percent(winners, trials)


def test_the_interval_covers_the_ratio_of_the_true_bests():
    rng, trials, misses = np.random.default_rng(1), 150, 0
    for _ in range(trials):
        runs = noisy_samplers(rng, {"a": 1, "b": 1, "c": 1.2, "q1": 5, "q2": 6}, 5, 0.5)
        lead = SamplerContest(contenders_by_size(runs, None)["10"]).lead
        misses += not lead.low < math.log(5) < lead.high
    assert at_most_5_percent(misses, trials)


@pytest.mark.parametrize(
    ("changes", "params", "seconds"),
    [
        ({"ess_worst": 250}, {}, 4),
        ({"setup_seconds": 2}, {}, 3),
        ({"setup_seconds": 2, "device_setup_seconds": 5}, {}, 6),  # simulated pilots
        ({"setup_seconds": 2, "device_setup_seconds": 5}, {"train.steps": "9"}, 3),
        ({"setup_seconds": 9, "device_setup_seconds": 5}, {"train.steps": "9"}, 6),
    ],
)
def test_a_quantum_sampler_pays_for_set_up_and_not_for_its_simulator(changes, params, seconds):
    verdict = verdict_on(sampler("a", 0.01), sampler("q", 1, params=params, **changes))
    assert verdict.evidence["comparison"]["value"] == pytest.approx(seconds / 0.01)


def test_the_device_must_make_up_for_its_classical_set_up():
    assert "200 times faster" in told(
        verdict_on(sampler("a", 1), sampler("q", 100, setup_seconds=0.5))
    )
    assert "No faster device" in told(
        verdict_on(sampler("a", 1), sampler("q", 100, setup_seconds=2))
    )


def test_steps_are_compared_among_chains():
    runs = sampler("exact", 1, updates=1e4, **EXACT), sampler("a", 5, updates=8e5), sampler("q", 99)
    verdict = verdict_on(*runs)
    assert verdict.best_classical == "exact"
    assert verdict.evidence["per_step"]["value"] == pytest.approx(1 / 8)


def test_independent_draws_count_as_steps_on_both_sides_or_on_neither():
    runs = [sampler(name, 1, updates=1e4, **EXACT) for name in ("exact", "q_exact")]
    runs.append(sampler("a", 5, updates=8e5))
    assert verdict_on(*runs).evidence["per_step"]["value"] == pytest.approx(1)
    with_a_chain = verdict_on(*runs, sampler("q", 99))
    assert with_a_chain.evidence["per_step"]["value"] == pytest.approx(1 / 8)


def test_thin_evidence_says_how_many_seeds_would_settle_it():
    def runs(seeds):
        return [
            sampler(name, seconds * math.exp(sign * (-1) ** seed), seed)
            for name, seconds, sign in (("a", 2, 0), ("q", 1, 0.7))
            for seed in range(seeds)
        ]

    verdict = verdict_on(*runs(4))
    assert verdict.winner == "undecided"
    needed = int(verdict.details[0].partition("range(")[2].partition(")")[0])
    assert verdict_on(*runs(needed + needed % 2)).winner == "quantum"


def test_a_method_that_fails_the_hard_instances_cannot_win_on_the_easy_ones():
    hard = [sampler("a", 1, seed) for seed in range(6)]
    easy = [sampler("q", 0.001, seed) for seed in range(5)]
    for last in sampler("q", 0.001, 5, **FAILED), errored(sampler("q", 1, 5)):
        assert verdict_on(*hard, *easy, last).winner == "undecided"
    assert verdict_on(*hard, *easy, sampler("q", 0.001, 5, **FAILED, **EXACT)).winner == "classical"


def test_a_rival_that_was_lost_on_one_seed_must_still_be_beaten():
    runs = [sampler(name, t, s) for name, t in (("slow", 100), ("q", 1)) for s in range(6)]
    fast = [sampler("fast", 0.01, seed) for seed in range(5)]
    assert verdict_on(*runs).winner == "quantum"
    assert verdict_on(*runs, *fast, errored(sampler("fast", 1, 5))).winner == "undecided"


@pytest.mark.parametrize(
    ("classical", "quantum", "winner"),
    [
        ([sampler("a", 0.01)], sampler("q", 1, **FAILED), "classical"),
        ([sampler("a", 99)], sampler("q", 1, **FAILED, **EXACT), "classical"),
        ([sampler("a", 99)], sampler("circuit", 1, params={"qpu": "ideal"}, **FAILED), "classical"),
        ([sampler("a", 99)], sampler("q", 1, **FAILED), "undecided"),  # its simulator was slow
        ([replace(sampler("a", 1), disputed=True)], sampler("q", 99, **FAILED), "undecided"),
        ([sampler("a", 9), errored(sampler("b", 1))], sampler("q", 1), "undecided"),
        ([sampler("a", 9), errored(sampler("b", 1))], sampler("q", 1e-3), "quantum"),
        ([sampler("a", 9)], sampler("file", 1e-9, ess_worst=20, verified=0), "undecided"),
        ([sampler("a", 99)], errored(sampler("q", 1)), "undecided"),
        ([sampler("a", 99)], sampler("q", 1, **FAILED, misread=1), "undecided"),
        ([sampler("a", 1, **FAILED)], sampler("q", 1, **FAILED), "undecided"),
        ([sampler("a", 0.1, **FAILED, **EXACT)], sampler("q", 1), "quantum"),
        ([sampler("a", 99, **FAILED)], sampler("q", 1), "quantum"),
        ([sampler("a", 99, **FAILED)], sampler("q", 1, verified=0), "undecided"),
        ([sampler("a", 0.1, **FAILED)], sampler("q", 1), "undecided"),
        ([sampler("a", 99), sampler("b", 0.1, **FAILED)], sampler("q", 1), "undecided"),
        ([errored(sampler("a", 1))], sampler("q", 1), "undecided"),
        ([sampler("a", 99, **FAILED), errored(sampler("b", 1))], sampler("q", 1), "undecided"),
        ([sampler("a", 99)], replace(sampler("q", 1), disputed=True), "undecided"),
    ],
)
def test_failures(classical, quantum, winner):
    assert verdict_on(*classical, quantum).winner == winner


def test_a_file_is_a_device_and_one_sample_under_every_seed():
    def runs(seeds, **changes):
        model = {"graph": "file", "graph.path": "a/model.bqm"}
        for seed in range(seeds):
            yield sampler("gibbs", 3, seed, params=model)
            yield sampler("file", 1, seed, params=model | {"sampler.path": "r.json"}, **changes)

    assert verdict_on(*runs(2)).winner == "quantum"
    few = verdict_on(*runs(20, ess_worst=50, sampling_seconds=0.05))
    assert few.winner == "undecided"
    assert "times as many draws" in few.details[0]
    untimed = verdict_on(*runs(1, sampling_seconds=0))
    assert (untimed.winner, untimed.best_quantum) == ("undecided", "file")
    assert "sampler.seconds" in untimed.details[0]


def test_sides_and_a_named_rival():
    runs = sampler("fast", 0.01), sampler("slow", 100), sampler("mine", 1)
    assert not has_both_sides(runs)
    options = {"sides": {"mine": "quantum"}, "left_out": {"big": "Too wide."}}
    assert verdict_on(*runs, **options).winner == "classical"
    named = verdict_on(*runs, rival="slow", **options)
    assert (named.winner, named.best_classical) == ("quantum", "slow")
    assert "rival that you named" in named.sentence
    assert "the classical side wins" in told(named)
    assert "big (Too wide)" in told(named)
    with pytest.raises(InputError, match="side"):
        side_of(runs[2], {"mine": "both"})


def test_what_is_assumed_of_the_device():
    def assumed(**params):
        return verdict_on(
            sampler("a", 1), sampler("q", 99, params=params, error_free_chance=1 / 32)
        )

    assert "ideal, noise-free" in assumed().sentence
    assert "(fez) without its noise" in assumed(qpu="fez").sentence
    assert "(fez) with its noise" in assumed(qpu="fez", backend="qpu").sentence
    assert "5 times lower" in told(assumed(qpu="fez"))


def test_problems_are_kept_apart_and_sizes_together():
    runs = [
        sampler(name, 1, seed, n, {"graph.beta": beta, "sampler.max_updates": str(n)})
        for name in "aq"
        for seed in range(2)
        for n in (4, 6)
        for beta in ("1.0", "2.0")
    ]
    problems = split_problems([*runs, flow("q", 1)])
    assert list(map(len, problems.values())) == [8, 8, 1]
    assert len(decide(problems["dense_glass beta=1.0"]).evidence["ranking"]) == 2
    with pytest.raises(InputError, match="one problem"):
        decide(runs)
    assert verdict_on().winner == "undecided"


@pytest.mark.parametrize("likelihood", [True, False])
@pytest.mark.parametrize(("loss", "winner"), [(0.1, "classical"), (-0.1, "quantum")])
def test_a_planted_generator_is_found(loss, winner, likelihood):
    rng = np.random.default_rng(0)
    runs = [generator("a", rng), generator("b", rng, 0.2), generator("q", rng, loss, 0, likelihood)]
    runs += [generator("replay", rng, -5), generator("thief", rng, -5, copied=1)]
    verdict = verdict_on(*runs)
    assert (verdict.winner, verdict.best_classical) == (winner, "a")
    gap = verdict.evidence["comparison"]
    assert gap["low"] < loss < gap["high"]
    assert (gap["by"] == "log_likelihood_test") == likelihood


def test_close_generators_need_more_test_rows():
    runs = [generator(name, np.random.default_rng(k)) for k, name in enumerate("aq")]
    assert "times as many test rows" in verdict_on(*runs).details[0]


def test_a_generator_that_rules_out_a_test_row_loses():
    rng = np.random.default_rng(0)
    blind = replace(generator("q", rng, -1, 0, False), notes=["log_likelihood_test is -inf."])
    assert verdict_on(generator("a", rng), blind).winner == "classical"


def test_a_flow_model_must_beat_the_control_of_its_size():
    assert verdict_on(flow("a", 0.01), flow("q", 0.1)).winner == "classical"
    assert verdict_on(flow("a", 0.1), flow("q", 0.01)).winner == "quantum"
    control = {"pdf_js_best_control": 0.005, "pdf_js_best_control_dct_size": 4000}
    verdict = verdict_on(flow("a", 0.1), flow("q", 0.01, **control))
    assert verdict.winner == "undecided"
    assert "0.005 for dct" in told(verdict)
    assert "4,500 by q" in told(verdict)


def test_a_crossover_is_extrapolated_past_overheads_and_exact_methods():
    lines = {
        "chain": lambda n: 1e-3 + 2 ** (0.5 * n - 13),
        "junction_tree": lambda n: 1e-4,
        "q": lambda n: 2 ** (0.25 * n - 3),
    }
    verdict = verdict_on(*over_sizes(np.random.default_rng(0), lines, range(2, 21, 2)))
    crossover, growth = verdict.evidence["crossover"], verdict.evidence["growth"]
    assert (verdict.winner, verdict.best_classical) == ("classical", "junction_tree")
    assert crossover["extrapolated"]
    assert crossover["low"] <= 41 <= crossover["high"]
    assert growth["chain"]["sizes"][0] > 2
    assert growth["q"]["low"] < 0.25 < growth["q"]["high"]
    assert "extrapolation" in told(verdict)


def test_parallel_lines_have_no_crossover_and_a_measured_one_is_called_so():
    rng = np.random.default_rng(0)
    parallel = verdict_on(*over_sizes(rng, {"a": lambda n: 2**n, "q": lambda n: 50 * 2**n}))
    assert parallel.evidence["crossover"] is None
    assert "No crossover is in sight" in told(parallel)
    crossing = verdict_on(*over_sizes(rng, {"a": lambda n: 2**n, "q": lambda n: 2**9}))
    assert crossing.winner == "quantum"
    assert crossing.evidence["crossover"] == {
        "size": 10,
        "low": 8,
        "high": 10,
        "extrapolated": False,
    }


def test_a_curve_that_is_no_exponential_fails_the_check():
    lines = {"a": lambda n: 2 ** (n * n / 4 - 60), "q": lambda n: 2**n}
    verdict = verdict_on(*over_sizes(np.random.default_rng(0), lines))
    assert verdict.evidence["growth"]["a"]["straight"] is False
    assert "fails its check" in told(verdict)


def test_users_text_stays_text():
    name = "_<b>$\\x{0}\x1b[2J"
    verdict = verdict_on(sampler(name, 1), sampler("q", 99), left_out={name: "a\nb"})
    assert verdict.best_classical == name
    assert "\x1b" not in told(verdict)
    assert verdict.blocks["figures/verdict"].draw().axes[0].get_yticklabels()


@pytest.mark.system
def test_intervals_cover_the_growth_and_the_crossover_under_a_fixed_set_up():
    rng, trials, misses = np.random.default_rng(0), 100, np.zeros(2)
    for _ in range(trials):
        runs = over_sizes(rng, {"a": lambda n: 2 ** (n - 30.5), "q": lambda n: 1}, seeds=4)
        runs = [replace(run, metrics={**run.metrics, "setup_seconds": 0.01}) for run in runs]
        evidence = decide(runs).evidence
        for k, (found, truth) in enumerate(
            [(evidence["growth"]["a"], 1), (evidence["crossover"], 31)]
        ):
            misses[k] += not found["low"] <= truth <= found["high"]
    assert at_most_5_percent(misses.max(), trials)


def test_one_instance_of_many_wins_nothing():
    runs = [sampler(name, t, seed) for name, t in (("a", 1), ("q", 99)) for seed in range(5)]
    assert verdict_on(*runs, sampler("q_once", 0.01)).winner == "undecided"


def test_any_mix_of_runs_has_a_verdict_that_agrees_with_its_figures():
    rng = np.random.default_rng(0)
    faults = [FAILED, FAILED | EXACT, {"sampling_seconds": 0, "device_seconds": 0}, {"copied": 1}]
    makers = [
        lambda name, seed, n, **more: sampler(
            name, rng.lognormal(0, 1) * scale[name], seed, n, **more
        ),
        lambda name, seed, n, **more: generator(
            name, rng, np.log(scale[name]), seed, n > 5, **more
        ),
        lambda name, seed, n, **more: flow(name, scale[name] / 1e3, seed, **more),
    ]
    for trial in range(150):
        names = rng.choice(["a", "b", "file", "q1", "q2", "replay"], rng.integers(1, 5), False)
        scale, runs = dict(zip(names, rng.lognormal(0, 3, 6), strict=False)), []
        sizes = [4, 6, 8][: rng.integers(1, 4)] if trial % 3 == 0 else [rng.choice([4, 6])]
        for name, seed, n in product(map(str, names), range(rng.integers(1, 4)), sizes):
            luck = rng.integers(16)
            fault = (
                faults[luck] if luck < (4 if trial % 3 == 0 else 0) else {"copied": int(luck == 0)}
            )
            run = makers[trial % 3](
                name, seed, n, **(fault | {"verified": 1} if trial % 3 == 0 else fault)
            )
            runs += [] if luck == 4 else [errored(run) if luck == 5 else run]
        verdict = verdict_on(*runs, rival="b" if trial % 5 == 0 else None)
        if verdict.winner != "undecided":
            best = getattr(verdict, f"best_{verdict.winner}")
            assert any(run.name == best != "replay" and run.is_ranked for run in runs)
            if found := verdict.evidence["comparison"]:
                level = 1 if found["kind"] == "ratio" else 0
                assert (
                    found["low"] > level if verdict.winner == "classical" else found["high"] < level
                )


def test_a_side_that_was_short_of_time_is_not_simply_beaten():
    late, wrong = errored(sampler("q_chain", 1)), sampler("q", 1, **FAILED, **EXACT)
    assert verdict_on(sampler("a", 1), wrong, late).winner == "undecided"
    verdict = verdict_on(sampler("a", 1), sampler("q", 99), late)
    assert verdict.winner == "classical"
    assert "though the quantum q_chain had too little time" in verdict.sentence

    rng = np.random.default_rng(0)
    runs, held_back = [generator("a", rng, 1), generator("q", rng)], {"rbm": "classical"}
    verdict = verdict_on(*runs, held_back=held_back)
    assert verdict.winner == "undecided"
    assert "compare.budget" in verdict.details[0]
    assert verdict_on(*runs, held_back=held_back, rival="a").winner == "quantum"


@pytest.mark.parametrize(
    ("choice", "changes", "seconds"),
    [
        ("circuit", {"setup_seconds": 50}, 1),
        ("hybrid", {"setup_seconds": 9, "device_setup_seconds": 5}, 10),
    ],
)
def test_a_simulator_is_paid_for_only_where_the_method_needs_one(choice, changes, seconds):
    run = sampler("q", 1, params={"sampler": choice, "train.steps": "9"}, **changes)
    ratio = verdict_on(sampler("a", 0.01), run).evidence["comparison"]["value"]
    assert ratio == pytest.approx(seconds / 0.01)


def test_set_up_that_another_machine_timed_is_not_taken_as_free():
    runs = [sampler("a", 9), sampler("b", 9), sampler("q", 0.01, setup_seconds=99)]
    verdict = verdict_on(*timed_on_one_machine(runs, ["here", "here", "there"]))
    assert verdict.winner == "undecided"
    assert "force=true" in verdict.details[0]


@pytest.mark.parametrize(
    ("params", "changes", "words"),
    [
        ({"qpu": "fez", "qpu.name": "fez", "qpu.time_scale": "1e-06"}, {}, "time_scale=1e-06"),
        ({"qpu.layer_time": "0.0", "qpu.reset_time": "1e-06"}, {}, "by qpu.layer_time=0.0,"),
        ({}, {"device_bound": 1}, "only a lower bound"),
    ],
)
def test_the_sentence_of_a_quantum_win_says_what_flatters_it(params, changes, words):
    verdict = verdict_on(sampler("a", 99), sampler("q", 1, params=params, **changes))
    assert (verdict.winner, words in verdict.sentence) == ("quantum", True)


def test_the_usual_device_is_the_default_one():
    assert asdict(IdealQpu()) == USUAL_IDEAL
    assert asdict(CalibratedQpu(name="fez")) == {"name": "fez", **USUAL_CALIBRATED}


def test_a_sampler_with_no_device_is_not_said_to_have_one():
    verdict = verdict_on(sampler("a", 99), sampler("mine", 1), sides={"mine": "quantum"})
    assert "mine by this machine's clock" in verdict.sentence


def test_devices_that_ran_on_other_seeds_are_not_pooled():
    runs = [sampler("a", 1, seed) for seed in range(4)]
    runs += [sampler("q", 1, s, params={"qpu.layer_time": str(s // 2)}) for s in range(4)]
    assert len(verdict_on(*runs).evidence["ranking"]) == 3


def test_no_crossover_is_named_on_lines_that_cannot_be_carried_on():
    def crossover(lines, params=None, kept=lambda run: True):
        runs = over_sizes(np.random.default_rng(0), lines, seeds=4, spread=0.1)
        runs = [replace(run, params={**run.params, **(params or {})}) for run in runs if kept(run)]
        sides = {"amplitude": "quantum"}
        return verdict_on(*runs, sides=sides).evidence["crossover"]

    lines = {"a": lambda n: 2 ** (n - 20), "q": lambda n: 1}
    assert crossover(lines)
    assert not crossover(lines | {"a": lambda n: 2 ** (n * n / 4 - 60)})
    assert not crossover({"a": lines["a"], "amplitude": lines["q"]})
    assert not crossover(lines | {"junction_tree": lambda n: 1e-6}, {"graph": "chain"})
    late = lines | {"b": lambda n: 1e-6}  # it was run at too few sizes for a line
    assert not crossover(late, kept=lambda run: run.name != "b" or run.params["n"] == "14")


@pytest.mark.system
@pytest.mark.parametrize(("names", "seeds"), [("c q", 1), ("c q1 q2", 1), ("a b c q", 3)])
def test_equal_flow_models_seldom_have_a_winner(names, seeds):
    rng, trials, winners = np.random.default_rng(0), 200, 0
    for _ in range(trials):
        runs = []
        for name in names.split():
            times = rng.normal(0, [[0.07], [0.1]], (2, 2))  # by test and validation, and criterion
            for seed in range(seeds):
                luck = rng.normal(0, 0.2 * (seeds > 1), 2)
                scores = {}
                for suffix, (error, lag) in zip(("", "_validation"), times + luck, strict=True):
                    own = flow(name, 0.1 * math.exp(error), correlation=1 - 0.1 * math.exp(lag))
                    scores |= {key + suffix: value for key, value in own.metrics.items()}
                runs.append(flow(name, 0.1, seed, **scores))
        winners += FlowContest(contenders_by_size(runs, None)[""]).winner != "undecided"
    assert at_most_5_percent(winners, trials)


@pytest.mark.parametrize("seeds", [2, 3])
def test_a_few_seeds_do_not_hide_a_vast_gap(seeds):
    runs = [sampler(f"c{k}", 1 + k, seed) for k in range(10) for seed in range(seeds)]
    runs += [sampler("q", 300 * 3**seed, seed) for seed in range(seeds)]
    assert verdict_on(*runs).winner == "classical"


def test_a_file_does_not_lose_for_being_short():
    short = "Not converged. The ESS is 26, and under 50 cannot be trusted: give longer chains."
    file = sampler("file", 1, n_draws=20, **FAILED)
    for notes, winner in (
        ([short], "undecided"),
        ([short, "The draws miss the truth."], "classical"),
    ):
        assert verdict_on(sampler("a", 9), replace(file, notes=notes)).winner == winner


@pytest.mark.parametrize("is_wrong", [True, False])
def test_the_sentence_says_whether_a_devices_draws_sampled_the_model(is_wrong):
    fault = "The draws miss the truth: variable 3" if is_wrong else "The chains disagree"
    file = replace(sampler("file", 1, **FAILED), notes=["The draws fit beta = 3, not 1.", fault])
    verdict = verdict_on(sampler("a", 9), file)
    assert ("do not follow the model" in verdict.sentence) == is_wrong
    assert "beta = 3" in told(verdict)
    assert ("variable 3" in told(verdict)) == is_wrong


def test_a_time_that_falls_with_size_is_not_carried_down_to_a_crossover():
    lines = {"a": lambda n: 1, "q": lambda n: 1000 * 2 ** (-0.2 * n)}
    verdict = verdict_on(*over_sizes(np.random.default_rng(0), lines, spread=0.01, seeds=20))
    assert "would overtake" not in told(verdict)
    assert "No crossover is in sight" in told(verdict)


def test_a_named_rival_is_not_called_the_one_of_fewest_steps():
    runs = sampler("a", 1, updates=1e4), sampler("b", 2), sampler("q", 99)
    assert "than a, which needs fewest" in told(verdict_on(*runs))
    assert "fewest" not in told(verdict_on(*runs, rival="b"))


@pytest.mark.parametrize(("beta", "words"), [("1.0", "variables:"), ("3.827", "at beta = 3.827:")])
def test_the_sentence_names_a_temperature_other_than_1(beta, words):
    runs = (sampler(name, t, params={"graph.beta": beta}) for name, t in (("a", 1), ("q", 99)))
    assert words in verdict_on(*runs).sentence
