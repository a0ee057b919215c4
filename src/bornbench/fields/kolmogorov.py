"""The built-in turbulent flow."""

import hashlib
import math
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bornbench.errors import InputError, require_at_least
from bornbench.fields.cache import cached
from bornbench.fields.series import FieldSeries, require_size

MAX_GRID = 2048
MAX_CELL_STEPS = 10**11
_SOURCES = "kolmogorov.py", "navier_stokes.py"
_START_WAVENUMBER = 8


@dataclass(frozen=True)
class Kolmogorov:
    """The speed of a periodic flow whose vorticity is forced by -k cos(ky), k = `wavenumber`.

    It is solved on `grid`^2 points and averaged over blocks to `size`^2. `spin_up` is in steps.
    `flow_seed` picks the start, and not the run's `seed`, so that all runs share one flow.
    """

    flow_seed: int = 0
    frames: int = 1000
    steps_per_frame: int = 1
    spin_up: int = 4000
    dt: float = 0.005
    grid: int = 128
    size: int = 64
    viscosity: float = 1e-3
    drag: float = 0.1
    wavenumber: int = 4
    cache_dir: Path = field(default=Path("outputs/cache"), metadata={"identity": False})

    def __post_init__(self) -> None:
        require_at_least(0, flow_seed=self.flow_seed, spin_up=self.spin_up)
        require_at_least(0, viscosity=self.viscosity, drag=self.drag)
        require_at_least(1, frames=self.frames, steps_per_frame=self.steps_per_frame)
        require_at_least(1, size=self.size, wavenumber=self.wavenumber)
        if not 0 < self.dt < math.inf:
            raise InputError(f"dt must be positive, not {self.dt}.")
        if not 3 * self.wavenumber < self.grid <= MAX_GRID:
            raise InputError(
                f"grid must be over 3 x wavenumber and at most {MAX_GRID}, not {self.grid}."
            )
        if self.grid % self.size:
            raise InputError(f"size must divide grid, but they are {self.size} and {self.grid}.")
        require_size(self.frames, self.size, self.size)
        if (self.spin_up + self.frames * self.steps_per_frame) * self.grid**2 > MAX_CELL_STEPS:
            raise InputError(
                f"Steps x grid^2 is over the limit of {MAX_CELL_STEPS:.0e}. Lower grid, spin_up, "
                "frames or steps_per_frame."
            )

    def input_files(self) -> list[Path]:
        return []

    def load(self) -> FieldSeries:
        digest = hashlib.sha256(repr(replace(self, cache_dir=Path())).encode())
        for name in _SOURCES:
            digest.update(Path(__file__).with_name(name).read_bytes())
        path = Path(self.cache_dir).expanduser() / f"kolmogorov-{digest.hexdigest()[:16]}.npz"
        return FieldSeries(cached(path, self.solve))

    def solve(self) -> NDArray[np.float32]:
        """The frames, computed afresh."""
        from bornbench.fields.navier_stokes import Flow

        y = np.linspace(0, 2 * np.pi, self.grid, endpoint=False)
        forcing = np.outer(-self.wavenumber * np.cos(self.wavenumber * y), np.ones(self.grid))
        flow = Flow(self._start(y), forcing, self.viscosity, self.drag, self.dt)

        def advance(steps: int) -> None:
            for _ in range(steps):
                flow.step()
                if not flow.is_finite():
                    raise InputError(self._blow_up())

        frames = np.empty((self.frames, self.size, self.size), np.float32)
        block = self.grid // self.size
        with np.errstate(over="ignore", invalid="ignore"):
            advance(self.spin_up)
            for frame in frames:
                advance(self.steps_per_frame)
                rows = flow.speed().reshape(self.size, block, self.grid).sum(axis=1)
                frame[:] = sum(rows[:, i::block] for i in range(block)) / block**2
            advance(20)  # a blow-up spoils some frames before it overflows
        return frames

    def _start(self, y: np.ndarray) -> np.ndarray:
        """Random large eddies of unit vorticity, the same on every grid that resolves them."""
        waves = np.arange(-_START_WAVENUMBER, _START_WAVENUMBER + 1)
        real, imaginary = np.random.default_rng(self.flow_seed).normal(size=(2, *2 * waves.shape))
        modes = np.exp(1j * np.outer(y, waves))
        vorticity = (modes @ (real + 1j * imaginary) @ modes.T).real
        return np.asarray((vorticity - vorticity.mean()) / vorticity.std())

    def _blow_up(self) -> str:
        return (
            f"The flow blew up, as its time step is too long. Set data.dt={self.dt / 2:g} "
            f"data.spin_up={2 * self.spin_up} data.steps_per_frame={2 * self.steps_per_frame}."
        )
