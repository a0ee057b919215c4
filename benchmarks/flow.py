"""A step of the flow solver, against the same scheme as it is usually written with SciPy."""

import numpy as np
from scipy import fft

from bornbench.fields.navier_stokes import Flow
from common import best_times, pin_to_one_core, print_table, ratio

VISCOSITY, DRAG, DT = 1e-3, 0.1, 0.001


class PlainFlow:
    """Runge-Kutta with an integrating factor, the 2/3 rule, and five real transforms a stage."""

    def __init__(self, vorticity, forcing):
        grid = len(vorticity)
        ky, kx = fft.fftfreq(grid, 1 / grid)[:, None], fft.rfftfreq(grid, 1 / grid)
        squares = kx**2 + ky**2
        kept = np.maximum(kx, abs(ky)) < grid / 3
        inverse = 1 / np.maximum(squares, 1)
        self.factors = [1j * ky * inverse, -1j * kx * inverse, 1j * kx, 1j * ky]
        self.decay = np.exp(-(VISCOSITY * squares + DRAG) * DT / 2)
        self.state, self.push = fft.rfft2(vorticity) * kept, fft.rfft2(forcing) * kept * DT
        self.scale = -DT * kept

    def change(self, state):
        u, v, along_x, along_y = (fft.irfft2(state * each) for each in self.factors)
        return fft.rfft2(u * along_x + v * along_y) * self.scale + self.push

    def step(self):
        decay, halfway = self.decay, self.decay * self.state
        first = decay * self.change(self.state)
        second = self.change(halfway + first / 2)
        third = self.change(halfway + second / 2)
        fourth = self.change(decay * (halfway + third))
        self.state = decay * (halfway + (first + 2 * (second + third)) / 6) + fourth / 6


def main():
    pin_to_one_core()
    rows = []
    for grid in 64, 128, 400, 512:
        y, x = np.mgrid[:grid, :grid] * 2 * np.pi / grid
        start, forcing = np.sin(x + 2 * y) + 3 * np.cos(5 * x) * np.sin(y), -4 * np.cos(4 * y)
        ours, plain = Flow(start, forcing, VISCOSITY, DRAG, DT), PlainFlow(start, forcing)
        mine, theirs = best_times({"ours": ours.step, "plain": plain.step}, 10).values()
        np.testing.assert_allclose(ours.vorticity(), fft.irfft2(plain.state), atol=1e-10)
        rows.append([grid, 1e3 * mine, 1e3 * theirs, ratio(theirs / mine, 2)])
    print_table("Milliseconds a step", ["Grid", "bornbench", "SciPy", "Ratio"], rows)


if __name__ == "__main__":
    main()
