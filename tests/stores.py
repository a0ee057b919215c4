"""A store filled with made-up runs, far faster than real ones."""

import itertools
import json

from bornbench.digests import digest
from bornbench.harness.execution.shared_store import SharedStore
from bornbench.tracking import tags

HOSTILE = "=1+1 <img src=x onerror=alert(1)> $\\frac{$ &%#_ 模型"


class MadeUpStore:
    """In the current folder, unless MLFLOW_TRACKING_URI says otherwise."""

    def __init__(self, folder):
        self.store = SharedStore()
        self.tracking, self._folder = self.store.tracking, folder
        self._clock = itertools.count(1_800_000_000_000, 1000)

    def sweep(self, name, planned, skipped=(), code="a", **views):
        plan = json.dumps({"version": 1, "runs": planned, **views})
        own = {tags.PLAN_TAG: plan, **tags.skipped_tags(skipped)}
        return self.parent(name, name, own, code)

    def parent(self, sweep, name, own, code="a"):
        own = {tags.SWEEP_IDENTITY_TAG: str(next(self._clock)), **own}
        return self._create(sweep, name, own, code), sweep, code

    def job(self, parent, params, metrics, status="FINISHED", own=None, code="a"):
        """`parent` is what `sweep` gave, or a name for a single run. Returns the identity."""
        head, sweep, code = (None, parent, code) if isinstance(parent, str) else parent
        params = {"experiment": "ess"} | {key: str(value) for key, value in params.items()}
        own = {tags.OWN_CODE_TAG: "{}", **(own or {})}
        decisive = tags.OWN_CODE_TAG, tags.INPUTS_TAG, tags.VERSIONS_TAG
        identity = digest([params, code, [own.get(key) for key in decisive]])
        own |= {tags.IDENTITY_TAG: identity} | ({tags.PARENT_TAG: head.id} if head else {})
        run = self._create(sweep, " ".join(params.values()), own, code)
        points = [(key, 0, float(value)) for key, value in metrics.items()]
        self.tracking.log(run, next(self._clock), points, {}, status, params)
        return identity

    def hostile_sweep(self):
        """Three samplers on a file, with a failure, a kill and a chain that is stuck."""
        parent = self.sweep("my ../sweep <b>", 10)
        inputs = {tags.INPUTS_TAG: json.dumps({f"{HOSTILE}.uai": "hash"})}
        for sampler, seed in itertools.product(["gibbs", "_mine", HOSTILE], range(3)):
            params = {"graph": "file", "graph.path": f"{HOSTILE}.uai", "sampler": sampler}
            metrics = {"ess": 10.0 * len(sampler) + seed, "converged": seed + len(sampler) != 5}
            status = ["FINISHED", "FAILED", "KILLED"][seed if sampler == "_mine" else 0]
            texts = {tags.NOTES_TAG: HOSTILE, tags.ERROR_TAG: HOSTILE * (status == "FAILED")}
            self.job(parent, params | {"seed": seed}, metrics, status, inputs | texts)

    def contest(self, name="mine", samplers=("gibbs", "parallel_tempering", "quantum_mcmc")):
        """A sweep in which each sampler is ten times slower than the one before it."""
        parent = self.sweep(name, 3 * len(samplers))
        for (place, sampler), seed in itertools.product(enumerate(samplers), range(3)):
            params = {"graph": "dense_glass", "n": 10, "seed": seed, "sampler": sampler}
            seconds = 10**place * (1 + 0.1 * seed * (1 + place))
            metrics = {"converged": 1, "verified": 1, "ess_worst": 1000, "ess": 1100 + 9 * seed}
            metrics |= {"tau": 3 + place + seed / 9, "rhat": 1 + seed / 1000, "updates": 1e5}
            metrics |= {"sampling_seconds": seconds, "setup_seconds": 0, "n_variables": 10}
            metrics |= {"ess_per_s": 1000 / seconds}
            if "quantum" in sampler:
                params |= {"qpu": "ideal", "backend": "native"}
                metrics |= {"simulated": 1, "device_seconds": seconds, "two_qubit_gates": 600}
            self.job(parent, params, metrics)

    def _create(self, sweep, name, own, code):
        root = (self._folder / "mlruns" / "artifacts" / digest(sweep)).as_uri()
        experiment = self.tracking.experiment(sweep, None if self.store.is_server else root)
        common = {tags.SWEEP_TAG: sweep, tags.CODE_TAG: code, tags.VERSIONS_TAG: '{"numpy": "2"}'}
        return self.tracking.create(experiment, name, next(self._clock), common | own)
