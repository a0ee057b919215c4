"""An experiment with a known optimum, for tests of searches."""

BOWL = """
import math, os, signal, time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bornbench.errors import InputError
from bornbench.experiments.result import Result
from bornbench.progress import report


@dataclass(frozen=True)
class Bowl:
    seed: int
    x: float = 0.0
    y: float = 1.0
    steps: int = 20
    mode: str = "ok"
    path: Path | None = None
    score_test: bool = True
    test_seed: int | None = None

    headline = ("loss_test",)

    def __post_init__(self):
        if self.mode == "refuse" or self.steps < 1:
            raise InputError("not this one.")

    def run(self):
        time.sleep(float(os.environ.get("BOWL_SECONDS", 0)))
        if self.x > float(os.environ.get("BOWL_DIES_ABOVE", "inf")):
            os.kill(os.getpid(), signal.SIGKILL)
        if self.mode == "raise":
            raise ZeroDivisionError("on purpose")
        if self.mode == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        centre = float(self.path.read_text()) if self.path else 0.7
        loss = (self.x - centre) ** 2 + math.log10(self.y / 0.01) ** 2 / 10 + self.seed / 100
        for step in range(1, self.steps + 1):
            value = math.nan if self.mode == "nan_curve" else loss + 1 - step / self.steps
            if self.mode == "inf_first" and step < 4:
                value = math.inf
            with suppress(*[Exception] * (self.mode == "careless")):
                report(step, self.steps, curve=value, rising=-value)
        if self.mode == "nan_end":
            report(self.steps + 1, self.steps, curve=math.nan)
        metrics = {"loss": math.nan if self.mode == "lost" else loss, "gain": -loss, "size": self.x}
        if self.mode == "stuck":
            return Result({"converged": 0})
        if self.mode == "copy":
            metrics |= {"copied": 1, "loss": 0}
        if self.mode == "overfit" and self.seed >= 10:
            metrics["loss"] += 9 * abs(self.x)
        if self.mode == "silent":
            del metrics["loss"]
        curves = {"history": [1, math.nan if self.mode == "nan_end" else loss]}
        return Result(metrics | ({"loss_test": 2 * loss} if self.score_test else {}), curves)
"""
SEARCH = """\
# @package _global_
# The bottom of a bowl.
search:
  trials: 24
  minimize: loss
  prune_on: curve
  test: {seed: "10,11,12"}
  space:
    experiment.x: interval(-2, 2)
    experiment.y: tag(log, interval(1e-4, 10))
    experiment.steps: range(10, 41, 10)
hydra:
  sweeper:
    params:
      experiment: bowl
      seed: 0,1
"""


def add_bowl(project):
    project.write("bowl.py", BOWL)
    project.write("experiment/bowl.yaml", "# A bowl.\n_target_: bowl.Bowl\n")
    project.write("sweeps/tune_bowl.yaml", SEARCH)
    return ["-m", "--config-dir", ".", "sweeps=tune_bowl"]
