"""Any sampler with dimod's interface: an annealer in software, or the client of a real one."""

import inspect
import os
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np

from bornbench.credentials import secret_keys, without_secrets
from bornbench.errors import InputError, require_at_least, unknown
from bornbench.formats.extras import load_named, optional_module
from bornbench.formats.sample_sets import read_sample_set
from bornbench.formats.samples import require_size
from bornbench.mrf.model import MRF
from bornbench.samplers.base import Draw, Draws, Sampler

T = TypeVar("T")

DEFAULT_SWEEPS = 200
_LIBRARIES = "dwave.samplers", "dimod"
_OUR_KEYS = {"num_reads": "sampler.draws", "seed": "seed"}


@dataclass(frozen=True, kw_only=True)
class DimodSampler(Sampler):
    """Reads from a dimod sampler, which is given minus the log weight as its energy.

    So its own beta of 1 is the model's temperature. Each chain is one call for `draws` reads.

    Args:
        class_name: A class of `dwave.samplers` or `dimod`, or any `module.Class` or function that
            makes a sampler.
        arguments: For its constructor.
        environment: More of those, such as a token: for each, the environment variable to read.
        composites: Classes that wrap the sampler in turn, such as one that embeds the model.
        parameters: For its `sample` method.
    """

    chains: int = 1
    draws: int = 1000
    class_name: str = "SimulatedAnnealingSampler"
    arguments: dict[str, Any] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    composites: tuple[str, ...] = ()
    parameters: dict[str, Any] = field(default_factory=dict)

    independent: ClassVar[bool] = True
    is_external: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for dotted in secret_keys([self.arguments, self.parameters]):
            key = dotted.rpartition(".")[2]
            raise InputError(
                f"Settings are logged, so {key} cannot be one. Put it in an environment variable, "
                f"and name that: sampler.environment.{key}=VARIABLE."
            )
        for key in sorted(_OUR_KEYS.keys() & self.parameters.keys()):
            raise InputError(f"Set {_OUR_KEYS[key]} in place of sampler.parameters.{key}.")
        for key, variable in self.environment.items():
            if not os.environ.get(variable):  # not quoted, since it may be the secret itself
                raise InputError(
                    f"environment.{key} must name an environment variable that is set."
                )
        for name in self.class_name, *self.composites:
            _load(name)

    def input_files(self) -> list[Path]:
        """The source of each class of the user's, so that an edit makes a new run."""
        files = []
        for maker in map(_load, (self.class_name, *self.composites)):
            if not getattr(maker, "__module__", "").startswith(("dwave.", "dimod.")):
                with suppress(TypeError, OSError):
                    files.append(Path(inspect.getfile(maker)))
        return list(filter(Path.is_file, files))

    def warm_up(self) -> None:
        """Makes no call, since one might be paid for."""

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        free = model.free_variables
        try:
            bqm = model.restricted_to_free().to_bqm()
        except InputError:
            raise InputError(
                "dimod's samplers need free variables whose model is binary pairwise, with no "
                "zeros. Use sampler=adaptive_tempering."
            ) from None
        labels = [model.labels[k] for k in free] if model.labels else free.tolist()
        inner, client = self._guarded(lambda: self._connect(rng))
        taken = _parameter_names(client)
        parameters = self._parameters(inner, taken)

        def read(rng: np.random.Generator) -> tuple[np.ndarray, float]:
            seed = {"seed": int(rng.integers(2**31))} if "seed" in (taken or ()) else {}
            # A sample set may be a future, which only reading resolves.
            return self._guarded(
                lambda: _rows(client.sample(bqm, **parameters, **seed), labels, rng)
            )

        def draw(rng: np.random.Generator) -> Draws:
            batches, seconds = zip(*(read(rng) for _ in range(self.chains)), strict=True)
            rows = np.concatenate(batches)
            states = model.blank_states(len(rows))
            states[:, free] = rows
            chains = self.chains if len(set(map(len, batches))) == 1 else 1
            metrics = {"n_draws": len(rows)} | (
                {"device_seconds": sum(seconds)} if all(seconds) else {}
            )
            updates = rows.size * max(1, _sweeps(inner, parameters))
            return Draws(states.reshape(chains, -1, model.n), updates, metrics)

        if hasattr(client, "close"):
            weakref.finalize(draw, client.close)
        return draw

    def _connect(self, rng: np.random.Generator) -> tuple[Any, Any]:
        """The sampler, bare and inside its composites."""
        maker = _load(self.class_name)
        seed = {"seed": int(rng.integers(2**31))} if "seed" in _signature(maker) else {}
        secrets = {key: os.environ[variable] for key, variable in self.environment.items()}
        inner = client = maker(**(seed | self.arguments | secrets))
        for name in self.composites:
            client = _load(name)(client)
        if not callable(getattr(client, "sample", None)):
            raise InputError("It has no method sample(bqm). Check sampler.class_name.")
        return inner, client

    def _parameters(self, inner: Any, taken: set[str] | None) -> dict[str, Any]:
        # dimod only warns of a misspelt parameter, and samples without it.
        for key in self.parameters:
            if taken is not None and key not in taken:
                raise unknown(f"parameter of {self.class_name}", key, sorted(taken))
        reads = {"num_reads": self.draws} if taken is None or "num_reads" in taken else {}
        return _default_schedule(inner, self.parameters) | self.parameters | reads

    def _guarded(self, work: Callable[[], T]) -> T:
        """The work's value, or its error without any secret."""
        try:
            return work()
        except Exception as error:  # a client can raise anything
            text = f"{type(error).__name__}: {error}"
        text = without_secrets(text, ["DWAVE_API_TOKEN", *self.environment.values()])
        # Out here it has no chain of causes, in which a reply could quote a token.
        raise InputError(f"{self.class_name} failed. {text.removeprefix('InputError: ')}")


def _load(name: str) -> Callable[..., Any]:
    if name.isidentifier():
        modules = [optional_module(each, "dimod", "dimod's samplers") for each in _LIBRARIES]
        known = {
            key: value
            for module in reversed(modules)
            for key, value in vars(module).items()
            if isinstance(value, type) and hasattr(value, "sample")
        }
        if name not in known:
            near = "".join(f" Did you mean {each}?" for each in get_close_matches(name, known, 1))
            raise InputError(
                f"dwave.samplers and dimod have no sampler {name}.{near} Name any other class as "
                "module.Class."
            )
        return known[name]
    return load_named(
        name, "Correct the name, install its package, or name its folder with --config-dir."
    )


def _signature(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    with suppress(TypeError, ValueError):
        return inspect.signature(function).parameters
    return {}


def _parameter_names(client: Any) -> set[str] | None:
    """What its `sample` takes; None if it takes anything and does not say."""
    declared, names, is_open = getattr(client, "parameters", None), set(), False
    for name, parameter in list(_signature(client.sample).items())[1:]:
        is_open |= parameter.kind == parameter.VAR_KEYWORD
        names |= set() if parameter.kind == parameter.VAR_KEYWORD else {name}
    if hasattr(client, "child"):  # a composite passes the rest on
        names |= _parameter_names(client.child) or set()
    if is_open and declared is None and not names:
        return None
    return names | set(declared or ())


def _is_dwave_annealer(sampler: Any) -> bool:
    homes = (each.__module__ for each in type(sampler).__mro__)
    return any(home.startswith(("dwave.samplers.sa", "dwave.samplers.sqa")) for home in homes)


def _default_schedule(sampler: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """D-Wave's annealers seek ground states. This takes them to the model's temperature instead.

    The first half of the sweeps cool, and turn any transverse field off. The rest stay there.
    """
    if not _is_dwave_annealer(sampler) or {"beta_schedule", "Hp_field"} & given.keys():
        return {}
    if {"beta_range", "beta_schedule_type"} & given.keys():
        return {"num_sweeps": DEFAULT_SWEEPS}
    sweeps, each = given.get("num_sweeps", DEFAULT_SWEEPS), given.get("num_sweeps_per_beta", 1)
    if not (isinstance(sweeps, int) and isinstance(each, int)):
        raise InputError("num_sweeps and num_sweeps_per_beta must be whole numbers.")
    require_at_least(1, num_sweeps_per_beta=each)
    require_at_least(each, num_sweeps=sweeps)
    ramp = np.linspace(0, 2, sweeps // each + 1)[1:].clip(max=1)
    common = {"num_sweeps": sweeps, "beta_schedule_type": "custom"}
    if "Hp_field" in _signature(sampler.sample):
        return common | {"Hp_field": ramp, "Hd_field": 1 - ramp}
    # Metropolis sweeps in a fixed order are periodic where a flip costs nothing.
    return common | {"beta_schedule": ramp, "proposal_acceptance_criteria": "Gibbs"}


def _sweeps(sampler: Any, parameters: Mapping[str, Any]) -> int:
    """Of one read, as far as they are known."""
    if sweeps := parameters.get("num_sweeps"):
        return int(sweeps)
    schedule = parameters.get("beta_schedule", parameters.get("Hp_field", ()))
    return len(schedule) * parameters.get("num_sweeps_per_beta", 1)


def _rows(sample_set: Any, labels: list[Any], rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """A row of bits for each read, with columns in the order of `labels`, and a QPU's seconds."""
    if not hasattr(sample_set, "record"):
        raise InputError(f"It gave a {type(sample_set).__name__}, not a dimod.SampleSet.")
    table, record = read_sample_set(sample_set), sample_set.record
    if missing := [label for label in labels if label not in sample_set.variables]:
        raise InputError(f"Its reads lack the variable {missing[0]!r}.")
    values = record.sample[:, list(map(sample_set.variables.index, labels))]
    if not (np.isin(values, (-1, 1)).all() or np.isin(values, (0, 1)).all()):
        raise InputError("Its reads are neither spins nor bits.")
    require_size(int(record.num_occurrences.sum()), len(labels))
    rows = np.repeat(values > 0, record.num_occurrences, axis=0)
    # Counted or sorted reads have lost their order. Others keep it, so that any memory shows.
    if (record.num_occurrences > 1).any() or (np.diff(record.energy) >= 0).all():
        rows = rng.permutation(rows)
    if table.seconds and "qpu_sampling_time" in sample_set.info["timing"]:
        return rows, table.seconds
    return rows, 0.0
