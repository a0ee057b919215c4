from dataclasses import dataclass

from bornbench.experiments.result import Result
from bornbench.progress import report


@dataclass(frozen=True)
class Bowl:
    seed: int
    x: float = 0.5

    def run(self):
        for step in 1, 2, 3:
            report(step, 3, live=1 / step)
        metrics = {"value": 2 * self.seed, "validation_loss": self.x**2}
        return Result(metrics, {"loss": [3, 2, 1]}, {"note.txt": "hello"}, notes=["A note."])
