"""Training curves on their way from a running job to the driver."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

MAX_CURVE_POINTS = 1000
_SECONDS_BETWEEN_UPDATES = 1.0


@dataclass(frozen=True)
class Update:
    """How far a running job has got."""

    step: int
    total: int
    points: list[tuple[str, int, float]]  # (curve, step, value), new since the last update


class Relay:
    """A listener for `bornbench.progress` that thins the points and sends them in batches."""

    def __init__(self, send: Callable[[Update], None]) -> None:
        self.latest: dict[str, float] = {}  # finite or not
        self.sent: list[tuple[str, int, float]] = []
        self._send = send
        self._kept_at: dict[str, int] = {}
        self._latest_at: dict[str, int] = {}
        self._pending = Update(0, 0, [])
        self._due = time.monotonic() + _SECONDS_BETWEEN_UPDATES

    def __call__(self, step: int, total: int, values: Mapping[str, float]) -> None:
        points = self._pending.points
        for name, value in values.items():
            gap = step - self._kept_at.get(name, -total)
            self._latest_at[name], self.latest[name] = step, float(value)
            if math.isfinite(value) and (gap * MAX_CURVE_POINTS >= total or step >= total):
                self._kept_at[name] = step
                points.append((name, int(step), float(value)))
        self._pending = Update(step, total, points)
        if time.monotonic() >= self._due:
            self._flush()

    def close(self) -> None:
        """A curve that stops early still ends on its last value."""
        for name, step in self._latest_at.items():
            if step != self._kept_at.get(name) and math.isfinite(self.latest[name]):
                self._pending.points.append((name, int(step), self.latest[name]))
        self._flush()

    def _flush(self) -> None:
        update, self._pending = self._pending, Update(0, 0, [])
        self._due = time.monotonic() + _SECONDS_BETWEEN_UPDATES
        if update.total or update.points:
            self.sent += update.points
            self._send(update)
