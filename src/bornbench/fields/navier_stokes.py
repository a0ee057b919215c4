"""Two-dimensional Navier-Stokes on the periodic square [0, 2 pi)^2, pseudo-spectral."""

import numpy as np
from numpy import fft
from numpy.typing import NDArray

Spectrum = NDArray[np.complex128]


class Flow:
    """d(omega)/dt + u . grad(omega) = viscosity laplace(omega) - drag omega + forcing.

    Arrays are indexed [y, x]. Steps are fourth-order Runge-Kutta with the linear terms exact. Only
    wavenumbers -m..m with 3m < grid are kept, which leaves products free of aliasing.
    """

    def __init__(
        self, vorticity: np.ndarray, forcing: np.ndarray, viscosity: float, drag: float, dt: float
    ) -> None:
        self._grid = grid = len(vorticity)
        self._cut = cut = (grid - 1) // 3
        self._waves = waves = np.arange(-cut, cut + 1)
        k = waves + 1j * waves[:, None]
        squares = waves**2 + waves[:, None] ** 2
        self._to_velocity = k / np.maximum(squares, 1)
        self._to_half_step = -0.25j * k.conj() ** 2 * dt / 2 / grid**2
        self._decay = np.exp(-(viscosity * squares + drag) * dt / 2).astype(complex)
        self._push = self._spectrum(forcing) * dt / 2
        self._state = self._spectrum(vorticity)
        # Rows of a power of two in length would share cache lines.
        self._padded = np.zeros((grid, grid + 4), complex)
        self._work = self._padded[:, :grid]

    def step(self) -> None:
        decay = self._decay
        halfway = decay * self._state
        first = decay * self._half_step(self._state)
        second = self._half_step(halfway + first)
        third = self._half_step(halfway + second)
        third += third
        fourth = self._half_step(decay * (halfway + third))
        for part in second, second, third:
            first += part
        self._state = decay * (halfway + first * (1 / 3)) + fourth * (1 / 3)

    def is_finite(self) -> bool:
        return bool(np.isfinite(self._state.sum()))

    def speed(self) -> NDArray[np.float64]:
        return np.abs(self._shifted_velocity(self._state))

    def vorticity(self) -> NDArray[np.float64]:
        full = np.zeros((self._grid, self._grid), complex)
        full[np.ix_(self._waves, self._waves)] = self._state
        return np.asarray(fft.ifft2(full, norm="forward").real)

    def _spectrum(self, field: np.ndarray) -> Spectrum:
        return np.asarray(fft.fft2(field, norm="forward")[np.ix_(self._waves, self._waves)])

    def _shifted_velocity(self, state: Spectrum) -> Spectrum:
        """(u + iv) exp(im(x + y)), as wavenumber -m comes first. The next call reuses it."""
        work, kept = self._work, len(state)
        self._padded.fill(0)
        np.multiply(state, self._to_velocity, out=work[:kept, :kept])
        fft.ifft(work[:, :kept], axis=0, norm="forward", out=work[:, :kept])
        return fft.ifft(work, norm="forward", out=work)

    def _half_step(self, state: Spectrum) -> Spectrum:
        """dt / 2 times the advection and the forcing.

        Advection is a second derivative of u^2 - v^2 and uv (Basdevant, 1983), and (u + iv)^2 holds
        both, so one complex transform each way does the work of five real ones.
        """
        velocity, kept = self._shifted_velocity(state), slice(self._cut, 3 * self._cut + 1)
        self._padded *= self._padded  # whole, since NumPy is four times as quick without gaps
        columns = fft.fft(velocity, out=velocity)[:, kept]
        change = fft.fft(columns, axis=0, out=columns)[kept] * self._to_half_step
        change += change[::-1, ::-1].conj()
        change += self._push
        return change
