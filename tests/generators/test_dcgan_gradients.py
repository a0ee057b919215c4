import numpy as np
import pytest
import torch

from bornbench.generators.dcgan import SIZES, DcganTraining
from bornbench.generators.dcgan.fit import Contest
from bornbench.generators.dcgan.networks import LATENT, DiscriminatorNetwork, GeneratorNetwork
from bornbench.generators.dcgan_gradients import Autograd, Batch, WrittenOut


def networks_of(shape, size="small"):
    widths = SIZES[size]
    generator = GeneratorNetwork(shape, widths.generator)
    return generator, DiscriminatorNetwork(shape, widths.discriminator)


@pytest.mark.parametrize(
    ("shape", "size", "count"),
    [
        ((64, 64), "small", 5),
        ((16, 32), "medium", 5),
        ((128, 128), "small", 9),
        ((8, 8), "large", 8),
        ((2, 2), "small", 4),
        ((2, 16), "small", 2),
        ((128, 4), "small", 3),
        ((8, 256), "small", 3),
    ],
)
def test_written_out_gradients_are_those_of_autograd(shape, size, count):
    """In float64, as rounding to float32 can put a ReLU on the other side of its kink."""
    rng = np.random.default_rng(0)
    networks, reach = networks_of(shape, size), [side // 2 for side in shape]
    # The noise wakes the biases and heads, which start at 0.
    weights = [torch.tensor(each.start(rng) + rng.normal(0, 0.03, each.size)) for each in networks]
    ours, exact = (method(networks, weights, (-2, 3), reach) for method in (WrittenOut, Autograd))
    for r1 in 0, 4, 0.5:
        seen = 1.0 * (rng.random((count, 1, *shape)) < 0.9)
        fields, latents = rng.normal(size=seen.shape) * seen, rng.normal(size=(count, LATENT))
        cuts = [np.arange(side) + rng.integers(side + 1) for side in shape]
        batch = Batch(*map(torch.tensor, (fields, seen, rng.permutation(count), latents, *cuts)))
        torch.testing.assert_close(ours(batch, r1), exact(batch, r1), rtol=1e-9, atol=1e-11)


def test_the_cpu_trains_as_the_code_for_a_gpu_does(monkeypatch):
    def trained():
        rng, train = np.random.default_rng(0), DcganTraining(lr_ratio=3)
        fields = rng.normal(size=(3, 16, 16))
        fields[0, 2:4] = np.nan
        contest = Contest(*networks_of((16, 16)), fields, (-4, 5), train, device="cpu", rng=rng)
        before = [tensor.clone() for tensor in contest.state]
        for number in 1, 2, 40, 41:  # with and without the penalty, and late enough to average
            contest.step(number, 100, 1e-4)
        return [after - start for after, start in zip(contest.state, before, strict=True)]

    changes = trained()
    monkeypatch.setattr("bornbench.generators.dcgan.fit.WrittenOut", Autograd)
    monkeypatch.setattr(Contest, "_descend_on_cpu", Contest._descend)
    for found, true in zip(changes, trained(), strict=True):
        assert (found - true).norm() < 0.01 * true.norm()


def test_the_step_for_a_gpu_reads_no_value_on_the_host():
    """A CUDA graph could not record that. Tensors on the meta device have no values to read."""
    fields, rng = np.zeros((3, 8, 8)), np.random.default_rng(0)
    contest = Contest(
        *networks_of((8, 8)), fields, (-1, 1), DcganTraining(), device="meta", rng=rng
    )
    for number in 1, 2:
        contest.step(number, 2, 1e-3)
    assert all(tensor.is_meta for tensor in contest.state)
