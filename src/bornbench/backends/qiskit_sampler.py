"""Any Qiskit SamplerV2, and so any device that has one."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pkgutil import resolve_name
from typing import Any, ClassVar

import numpy as np

from bornbench.backends.base import MAX_MPS_QUBITS, Shoot
from bornbench.backends.batch import CircuitBatch, Structure
from bornbench.backends.calibration import default_delay
from bornbench.backends.mitigating import Mitigating
from bornbench.backends.qpu import Qpu, TargetQpu, is_timed
from bornbench.backends.routing import (
    Routed,
    Router,
    pruned_batches,
    unrouted,
    without_idle_controls,
)
from bornbench.circuits.circuit import Circuit
from bornbench.credentials import nested_items, secret_keys, without_secrets
from bornbench.errors import InputError, require_at_least

_TARGET = "_target_"
_LOCAL = {_TARGET: "qiskit_aer.primitives.SamplerV2", "seed": 0}
_SIMULATORS = re.compile(r"qiskit_aer\b|qiskit\w*\.(.+\.)?(fake_provider|StatevectorSampler)\b")
_SAME_LUCK = (
    "A sampler with a fixed seed gives every circuit the same luck, which biases chains and "
    "training. Leave the seed out, or give it as backend.sampler.seed."
)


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
        simulator: True if the sampler is no device. Its speed is then not ranked. Aer, a fake
            back end and `StatevectorSampler` are known to be none.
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
            for key in secret_keys(node):
                raise InputError(
                    f"backend.{name}.{key} would be stored with the run. Remove it, and let the "
                    "client read its saved account or its environment variable."
                )
        for key, value in nested_items(self.sampler):
            if key.endswith("seed_simulator") and value is not None:
                raise InputError(_SAME_LUCK)

    @property
    def is_simulator(self) -> bool:  # type: ignore[override]
        kind = type(self.sampler)
        names = [value for key, value in nested_items(self.sampler) if key.endswith(_TARGET)]
        names.append(f"{kind.__module__}.{kind.__name__}")
        return self.simulator or self.sampler is None or any(map(_SIMULATORS.match, names))

    @property
    def has_device_noise(self) -> bool:
        # A simulator has it if the target is that of the sampler's own back end.
        return not self.is_simulator or (self.target is None and self.own_qpu() is not None)

    def own_qpu(self) -> Qpu | None:
        if not (router := self._router) or not is_timed(router.target):
            return None
        return TargetQpu(
            target=router.target,
            route=router.as_run,
            require_width=router.require_width,
            shot_delay=default_delay(self._device),
        )

    def prepare(self, circuit: Circuit) -> Shoot:
        """Connecting and routing are set-up, and no part of the time of the shots."""
        self.require_circuit(circuit)
        self._route(Structure.of(without_idle_controls(circuit)))
        return super().prepare(circuit)

    def run(self, batch: CircuitBatch, shots: int, rng: np.random.Generator) -> list[np.ndarray]:
        self.require_budget(batch.circuits[0], {shots: len(batch)})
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
        target = self._router and self._router.target
        twirls = pauli_twirl_2q_gates(program, seed=seed, num_twirls=count, target=target)
        flips = rng.integers(2, size=(count, program.num_clbits), dtype=np.uint8)
        flips[1::2] = 1 - flips[:-1:2]  # so that each bit is flipped in just half of them
        pubs = [(_with_flips(each, row), values) for each, row in zip(twirls, flips, strict=True)]
        bits = self._submit(pubs, -(-shots // count), rng) ^ flips[:, None, None]
        return np.concatenate(bits, axis=1)[:, rng.permutation(count * bits.shape[2])[:shots]]

    def _submit(self, pubs: Sequence[Any], shots: int, rng: np.random.Generator) -> np.ndarray:
        """Run a job, and give its bits as `uint8[pub, ..., shot, bit]`."""
        if self._seeded and len(pubs) > 1:
            return np.concatenate([self._submit([pub], shots, rng) for pub in pubs])
        with _guarded():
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
            raise InputError(_SAME_LUCK)
        return sampler

    @cached_property
    def _device(self) -> Any:
        """A back end, a target, or None."""
        with _guarded():
            if (device := _built(self.target)) is not None:
                return device
            device = getattr(self._sampler, "backend", None)
            return device() if callable(device) else device

    @cached_property
    def _router(self) -> Router | None:
        from qiskit.transpiler import Target

        with _guarded():
            target = getattr(self._device, "target", self._device)
        if not isinstance(target, Target | None):
            raise InputError(f"backend.target gave a {type(target).__name__}, not a Target.")
        return None if target is None else Router(target, "The target")

    @cached_property
    def _route(self) -> Callable[[Structure], Routed]:
        return self._router.route_structure if self._router else cache(unrouted)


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


@contextmanager
def _guarded() -> Iterator[None]:
    """A client's error may quote its token, and errors are stored."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        message = without_secrets(f"{type(error).__name__}: {error}")
        raise RuntimeError(f"The Qiskit sampler failed. {message}") from None
