import numpy as np
import pytest
import torch

from bornbench.generators.dcgan import SIZES, DcganTraining
from bornbench.generators.dcgan_fit import Contest
from bornbench.generators.dcgan_gradients import Autograd, Batch, WrittenOut
from bornbench.generators.dcgan_networks import LATENT, DiscriminatorNetwork, GeneratorNetwork


def networks_of(shape, size="small"):
    widths = SIZES[size]
    generator = GeneratorNetwork(shape, widths.generator)
    return generator, DiscriminatorNetwork(shape, widths.discriminator)


@pytest.mark.parametrize(
    ("shape", "size", "count"),
    [
        ((64, 64), "small", 5),
        ((16, 32), "medium", 3),
        ((8, 8), "large", 8),
        ((2, 2), "small", 4),
        ((2, 16), "small", 2),
        ((128, 4), "small", 3),
        ((8, 256), "small", 3),
    ],
)
def test_written_out_gradients_are_those_of_autograd(shape, size, count):
    rng = np.random.default_rng(0)
    networks, reach = networks_of(shape, size), [side // 2 for side in shape]
    # The noise wakes the biases and heads, which start at 0.
    weights = [
        torch.tensor(each.start(rng) + rng.normal(0, 0.03, each.size)).float() for each in networks
    ]
    ours = WrittenOut(networks, weights, (-2, 3), reach)
    exact = Autograd(networks, [each.double() for each in weights], (-2, 3), reach)
    for r1 in 0, 4, 0.5:
        seen = rng.random((count, 1, *shape)) < 0.9
        fields = torch.tensor(rng.normal(size=seen.shape) * seen).float()
        latents = torch.tensor(rng.normal(size=(count, LATENT))).float()
        cuts = [torch.arange(side) + rng.integers(side + 1) for side in shape]
        picks = torch.tensor(rng.permutation(count))
        batch = Batch(fields, torch.tensor(seen).float(), picks, latents, *cuts)
        doubled = Batch(*(each.double() if each.is_floating_point() else each for each in batch))
        (losses, gradients), (true_losses, true_gradients) = ours(batch, r1), exact(doubled, r1)
        np.testing.assert_allclose(losses, true_losses, rtol=1e-5)
        for network, found, true in zip(networks, gradients, true_gradients, strict=True):
            for part, true_part in zip(network.parts(found), network.parts(true), strict=True):
                assert (part - true_part).norm() < 1e-4 * true_part.norm() + 1e-6 * true.norm()


def test_the_cpu_trains_as_the_code_for_a_gpu_does(monkeypatch):
    def trained():
        rng, train = np.random.default_rng(0), DcganTraining(lr_ratio=3)
        fields = rng.normal(size=(3, 8, 16))
        fields[0, 2:4] = np.nan
        contest = Contest(*networks_of((8, 16)), fields, (-4, 5), train, device="cpu", rng=rng)
        before = [tensor.clone() for tensor in contest.state]
        for number in 1, 2, 40, 41:  # with and without the penalty, and late enough to average
            contest.step(number, 100, 1e-4)
        return [after - start for after, start in zip(contest.state, before, strict=True)]

    changes = trained()
    monkeypatch.setattr("bornbench.generators.dcgan_fit.WrittenOut", Autograd)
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
