"""The trainer that every model uses to report progress, keep its best point, and resume."""

import json
import math
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol, Self

import numpy as np

from bornbench import progress
from bornbench.checkpoint import Checkpoint, add_earlier_seconds
from bornbench.optimizers import Descent, Objective, Watch, minimize

Report = tuple[int, dict[str, float]]  # a step, and values by curve name
# From the arrays that releases 0.1 and 0.2 saved, to the reports and the stages.
Upgrade = Callable[[Mapping[str, np.ndarray]], tuple[list[Report], list[dict[str, Any]]]]


class Learner(Protocol):
    """Training that takes its own steps. Its state is numbers and arrays, in lists and dicts."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


class Trainer:
    """One training, as a context manager. It is some calls of `descend`, or one loop over `steps`.

    Inside `bornbench.checkpoint.checkpoints_in` it saves itself between steps. To resume, run the
    same code again: the earlier reports are repeated, and a descent that had ended returns at once.
    The result is that of an unbroken run if the steps depend on no other state than that saved.

    Args:
        name: Of its checkpoint.
        total: The last step that it will report.
        rng: The generator that the steps draw from. Its state is saved too.
        upgrade: Reads this training's checkpoints of releases 0.1 and 0.2.

    Attributes:
        reports: Every call of `report` so far.
        best: The lowest `loss` given to `keep`, and the values that came with it.
    """

    def __init__(
        self,
        name: str,
        total: int,
        rng: np.random.Generator | None = None,
        upgrade: Upgrade | None = None,
    ) -> None:
        self.total, self._rng, self._checkpoint = total, rng, Checkpoint(name)
        self.reports: list[Report] = []
        self.best: dict[str, Any] = {"loss": math.inf}
        self._stages: list[dict[str, Any]] = []
        self._entered = self._points = self._gradients = 0
        self._descent, seconds = Descent(np.empty(0)), 0.0
        if (saved := self._checkpoint.load()) and "tree" in saved:
            self.reports, self._stages, self.best, seconds = _unpacked(saved)
        elif saved and upgrade:
            self.reports, self._stages = upgrade(saved)
        add_earlier_seconds(seconds)
        self._began = time.perf_counter() - seconds
        for step, values in self.reports:
            progress.report(step, total, **values)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None or issubclass(kind, Exception):  # and not merely interrupted
            self._checkpoint.close()

    @property
    def points(self) -> int:
        """How many losses the descents have recorded so far."""
        return self._points + len(self._descent.losses)

    @property
    def gradients(self) -> int:
        """How many times the descents have called their objectives so far."""
        return self._gradients + self._descent.gradients

    @property
    def curves(self) -> dict[str, list[float]]:
        """The reported values, by name."""
        curves: dict[str, list[float]] = {}
        for _, values in self.reports:
            for name, value in values.items():
                curves.setdefault(name, []).append(value)
        return curves

    def report(self, step: int, **values: float) -> None:
        """Add a point to each named curve, and pass it to `bornbench.progress`."""
        self.reports.append((step, {name: float(value) for name, value in values.items()}))
        progress.report(step, self.total, **self.reports[-1][1])

    def keep(self, loss: float, **values: Any) -> bool:
        """Make these the `best` if the loss is the lowest yet, and say whether it is."""
        if lowest := bool(loss < self.best["loss"]):
            self.best = {"loss": float(loss), **values}
        return lowest

    def descend(
        self,
        objective: Objective,
        start: np.ndarray,
        *,
        watch: Watch | None = None,
        after: Callable[[Descent], None] | None = None,
        **settings: Any,
    ) -> Descent:
        """Run `bornbench.optimizers.minimize` as the next stage.

        Args:
            objective: Gives the loss and its gradient.
            start: The first parameters.
            watch: Sees each step once, however often training is resumed. By default the loss is
                reported, with the points of all stages counted from 1.
            after: Sees the finished descent, likewise once.
            **settings: For `minimize`.

        Returns:
            The finished descent.
        """
        stage = self._next_stage(descent={"parameters": np.array(start, dtype=np.float64)})
        self._points, self._gradients = self.points, self.gradients
        descent = self._descent = Descent(**stage["descent"])
        descent.parameters = descent.parameters.reshape(np.shape(start))
        stage["descent"] = vars(descent)

        def each(step: int, parameters: np.ndarray, loss: float) -> None:
            if watch:
                watch(step, parameters, loss)
            else:
                self.report(self.points, loss=loss)
            if self._checkpoint.due():
                self._save()

        if self._entered == len(self._stages):  # or else a later stage had begun
            minimize(objective, descent, watch=each, **settings)
            if after:
                after(descent)
            self._note_rng()
        return descent

    def steps(self, steps: int, learner: Learner) -> Iterator[int]:
        """The numbers from 0 to `steps` - 1 that are still to do. The loop's body takes the step,
        and keeps in `learner` whatever it carries over to the next."""
        stage = self._next_stage(done=0)
        if "learner" in stage:
            learner.load_state_dict(stage["learner"])
        for step in range(stage["done"], steps):
            yield step
            if self._checkpoint.due():
                stage.update(done=step + 1, learner=learner.state_dict())
                self._save()

    def _next_stage(self, **fresh: Any) -> dict[str, Any]:
        if self._entered == len(self._stages):
            self._stages.append(fresh)
        stage = self._stages[self._entered]
        self._entered += 1
        if self._rng is not None and stage.get("rng"):
            self._rng.bit_generator.state = stage["rng"]
        return stage

    def _note_rng(self) -> None:
        self._stages[-1]["rng"] = self._rng and self._rng.bit_generator.state

    def _save(self) -> None:
        self._note_rng()
        seconds = time.perf_counter() - self._began
        self._checkpoint.save(**_packed([self.reports, self._stages, self.best, seconds]))


def _packed(tree: Any) -> dict[str, np.ndarray]:
    """The arrays in a tree, and the rest of it as JSON, so that nothing is pickled."""
    arrays: dict[str, np.ndarray] = {}

    def reference(array: np.ndarray) -> dict[str, str]:
        arrays[name := f"array_{len(arrays)}"] = array
        return {"$array": name}

    text = json.dumps(tree, default=reference)
    return arrays | {"tree": np.array(text.encode())}


def _unpacked(saved: Mapping[str, np.ndarray]) -> Any:
    return json.loads(
        saved["tree"].item(),
        object_hook=lambda node: saved[node["$array"]] if "$array" in node else node,
    )
