"""Any Qiskit SamplerV2, and so any device that has one."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pkgutil import resolve_name
from typing import Any, ClassVar

import numpy as np

from bornbench.backends.base import MAX_MPS_QUBITS
from bornbench.backends.batch import CircuitBatch, Structure
from bornbench.backends.noisy import Mitigating
from bornbench.backends.routing import (
    OPTIMIZATION_LEVEL,
    Routed,
    pruned_batches,
    route_structure,
    unrouted,
    without_idle_controls,
)
from bornbench.circuits.circuit import Circuit
from bornbench.errors import InputError, require_at_least

_TARGET = "_target_"
_LOCAL = {_TARGET: "qiskit_aer.primitives.SamplerV2", "seed": 0}
_SECRET = re.compile("token|secret|password|api_?key", re.IGNORECASE)
_SHORTEST_SECRET = 8


@dataclass(frozen=True, kw_only=True)
class QiskitSampler(Mitigating):
    """Sends each batch to a SamplerV2 as one pub. The other arguments are `Mitigating`'s.

    `sampler` and `target` are objects, or dicts with a `_target_` and its arguments. A dict
    is built when the first circuit runs, so that planning a sweep contacts no service.

    Args:
        sampler: Anything with `run(pubs, shots=).result()`. By default Aer's, with no noise. If a
            dict has a `seed`, each circuit gets a new one, from the run's generator.
        target: A Qiskit `Target`, or a back end that has one, to route for. By default that of the
            sampler's back end, if it has one.
        simulator: True if the sampler is no device. Its speed is then not ranked.
        twirl_instances: How many random twirls share the shots of a circuit.
    """

    sampler: Any = field(default=None, repr=False, metadata={"deferred": True})
    target: Any = field(default=None, repr=False, metadata={"deferred": True})
    simulator: bool = False
    twirl_instances: int = 32

    max_qubits: ClassVar[int] = MAX_MPS_QUBITS
    can_reset: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, twirl_instances=self.twirl_instances)
        for name in "sampler", "target":
            node = getattr(self, name)
            if isinstance(node, str) or (isinstance(node, dict) and _TARGET not in node):
                raise InputError(f"Name the {name} as backend.{name}.{_TARGET}=module.name.")
            _refuse_secrets(f"backend.{name}", node)

    @property
    def is_simulator(self) -> bool:  # type: ignore[override]
        return self.simulator or self.sampler is None

    def run(self, batch: CircuitBatch, shots: int, rng: np.random.Generator) -> list[np.ndarray]:
        self.remark_on_readout()
        results = []
        for part in pruned_batches(batch, 1 if self._seeded else len(batch)):
            routed = self._route(Structure.of(part.circuits[0]))
            take = self._twirled_shots if self.twirls else self._plain_shots
            results += list(take(routed.program, routed.values(part), shots, rng))
        return results

    def calibrate(self, circuit: Circuit, rng: np.random.Generator) -> np.ndarray:
        routed = self._route(Structure.of(without_idle_controls(circuit))).program
        readout = routed.copy_empty_like()
        readout.global_phase = 0
        for step in routed.data:
            if step.name == "measure" and routed.find_bit(step.clbits[0]).index < circuit.n:
                readout.append(step)
        values = np.repeat([[False], [True]], circuit.n_bits, axis=1)
        pubs = [_with_flips(readout, flips) for flips in values]
        bits = self._submit(pubs, self.calibration_shots, rng)
        rates = (bits != values[:, None]).mean(axis=1).T[: circuit.n]
        return np.tile(rates.mean(axis=1, keepdims=True), 2) if self.twirls else rates

    def _plain_shots(
        self, program: Any, values: np.ndarray, shots: int, rng: np.random.Generator
    ) -> np.ndarray:
        return self._submit([(program, values)], shots, rng)[0]

    def _twirled_shots(
        self, program: Any, values: np.ndarray, shots: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Random Paulis surround each two-qubit gate, and random flips each measurement."""
        from qiskit.circuit import pauli_twirl_2q_gates

        count, seed = min(shots, self.twirl_instances), int(rng.integers(2**62))
        twirls = pauli_twirl_2q_gates(program, seed=seed, num_twirls=count, target=self._target)
        flips = rng.integers(2, size=(count, program.num_clbits), dtype=np.uint8)
        flips[1::2] = 1 - flips[:-1:2]  # so that each bit is flipped in just half of them
        pubs = [(_with_flips(each, row), values) for each, row in zip(twirls, flips, strict=True)]
        bits = self._submit(pubs, -(-shots // count), rng) ^ flips[:, None, None]
        return np.concatenate(bits, axis=1)[:, rng.permutation(count * bits.shape[2])[:shots]]

    def _submit(self, pubs: Sequence[Any], shots: int, rng: np.random.Generator) -> np.ndarray:
        """Run a job, and give its bits as `uint8[pub, ..., shot, bit]`."""
        if self._seeded and len(pubs) > 1:
            return np.concatenate([self._submit([pub], shots, rng) for pub in pubs])
        with _without_secrets():
            seed = {"seed": int(rng.integers(2**31))}
            sampler = _built(self._seeded | seed) if self._seeded else self._sampler
            job = sampler.run(pubs, shots=shots)
            try:
                results = job.result()
            except BaseException:
                with suppress(Exception):
                    job.cancel()
                raise
        joined = (result.join_data().to_bool_array(order="little") for result in results)
        return np.array(list(joined), np.uint8)

    @cached_property
    def _seeded(self) -> dict[str, Any]:
        """The sampler's dict, if it has a seed, which would give all circuits the same luck."""
        node = _LOCAL if self.sampler is None else self.sampler
        return dict(node) if isinstance(node, dict) and node.get("seed") is not None else {}

    @cached_property
    def _sampler(self) -> Any:
        sampler = _built(self._seeded or self.sampler)
        if not hasattr(sampler, "run"):
            raise InputError(f"backend.sampler gave a {type(sampler).__name__}, not a SamplerV2.")
        if not self._seeded and isinstance(getattr(sampler, "seed", None), int):
            raise InputError(
                "A sampler with a fixed seed gives every circuit the same luck, which biases "
                "chains and training. Leave the seed out, or give it as backend.sampler.seed."
            )
        return sampler

    @cached_property
    def _target(self) -> Any:
        from qiskit.transpiler import Target

        with _without_secrets():
            if (device := _built(self.target)) is None:
                device = getattr(self._sampler, "backend", None)
                device = device() if callable(device) else device
            target = getattr(device, "target", device)
        if not isinstance(target, Target | None):
            raise InputError(f"backend.target gave a {type(target).__name__}, not a Target.")
        return target

    @cached_property
    def _route(self) -> Any:
        from qiskit.transpiler import generate_preset_pass_manager

        if (target := self._target) is None:
            return cache(unrouted)
        passes = generate_preset_pass_manager(OPTIMIZATION_LEVEL, target=target, seed_transpiler=0)

        @cache
        def route(structure: Structure) -> Routed:
            if (n := structure.circuit.n) > (target.num_qubits or n):
                raise InputError(
                    f"The target has {target.num_qubits} qubits, and the circuit needs {n}. "
                    "Use a smaller model."
                )
            return route_structure(structure, passes)

        return route


def _with_flips(program: Any, flips: np.ndarray) -> Any:
    """With an X before the measurement of each of these bits."""
    flipped = program.copy_empty_like()
    for step in program.data:
        if step.name == "measure" and flips[program.find_bit(step.clbits[0]).index]:
            flipped.x(step.qubits)
        flipped.append(step, copy=False)
    return flipped


def _built(node: Any) -> Any:
    """Call each `_target_` in it, innermost first."""
    if isinstance(node, list):
        return list(map(_built, node))
    if not isinstance(node, dict):
        return node
    arguments = {key: _built(value) for key, value in node.items() if key != _TARGET}
    return resolve_name(node[_TARGET])(**arguments) if _TARGET in node else arguments


def _refuse_secrets(key: str, node: Any) -> None:
    inner = enumerate(node) if isinstance(node, list) else ()
    for name, value in node.items() if isinstance(node, dict) else inner:
        if _SECRET.search(str(name)):
            raise InputError(
                f"{key}.{name} would be stored with the run. Remove it, and let the client read "
                "its saved account or its environment variable."
            )
        _refuse_secrets(f"{key}.{name}", value)


@contextmanager
def _without_secrets() -> Iterator[None]:
    """A client's error may quote its token, and errors are stored."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        message = f"{type(error).__name__}: {error}"
        for name, value in os.environ.items():
            if _SECRET.search(name) and len(value.strip()) >= _SHORTEST_SECRET:
                message = message.replace(value.strip(), f"${name}")
        raise RuntimeError(f"The Qiskit sampler failed. {message}") from None
