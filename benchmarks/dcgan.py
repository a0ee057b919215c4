"""One training step of the DCGAN, beside the same networks written the usual way in torch.

The peer has modules, a fused Adam for each network, and a pass for each network's update. It is
timed in both memory layouts, and the faster counts. Both take the R1 penalty at every fourth step.
Ours also shifts and masks the fields, scores patches and variety, and averages its weights.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from bornbench.generators.dcgan import SIZES, Dcgan, DcganTraining, Size
from common import best_times, pin_to_one_core, print_table, ratio

STEPS = 8
FIELDS = np.random.default_rng(0).normal(size=(11, 64, 64))
TRAIN = DcganTraining()


def ours(name: str) -> Callable[[], None]:
    from bornbench.generators.dcgan.fit import GanLearner

    model, shape, rng = Dcgan(size=name), FIELDS.shape[1:], np.random.default_rng(0)
    networks = model.generator(shape, rng), model.discriminator(shape, rng)
    learner = GanLearner(*networks, FIELDS, (-4, 4), TRAIN, device="cpu", rng=rng)

    def run() -> None:
        for _ in range(STEPS):
            learner.step(1e-4)

    return run


def peer(size: Size, channels_last: bool) -> Callable[[], None]:
    import torch
    from torch import nn
    from torch.nn.functional import softplus

    coarsest = size.generator[-1]
    generator = nn.Sequential(nn.Linear(128, 16 * coarsest), nn.Unflatten(1, (coarsest, 4, 4)))
    for wide, narrow in pairwise([*size.generator[::-1], 1]):
        generator.extend([nn.BatchNorm2d(wide), nn.LeakyReLU(0.2, inplace=True)])
        generator.append(nn.ConvTranspose2d(wide, narrow, 4, 2, 1, bias=narrow == 1))
    generator.append(nn.Tanh())
    discriminator = nn.Sequential()
    for narrow, wide in pairwise([1, *size.discriminator]):
        discriminator.extend([nn.Conv2d(narrow, wide, 4, 2, 1), nn.LeakyReLU(0.2, inplace=True)])
    discriminator.extend([nn.Flatten(), nn.Linear(16 * size.discriminator[-1], 1)])
    if channels_last:
        generator, discriminator = (
            each.to(memory_format=torch.channels_last) for each in (generator, discriminator)
        )
    for_generator, for_discriminator = (
        torch.optim.Adam(each.parameters(), 1e-4, (0.0, 0.99), fused=True)
        for each in (generator, discriminator)
    )
    fields = torch.tensor(FIELDS, dtype=torch.float32)[:, None]

    def run() -> None:
        for step in range(STEPS):
            penalised = step % 4 == 0
            real = fields[torch.randint(len(fields), [TRAIN.batch])].requires_grad_(penalised)
            fake, scores = generator(torch.randn(TRAIN.batch, 128)), discriminator(real)
            loss = softplus(discriminator(fake.detach()) - scores).mean()
            if penalised:
                (gradient,) = torch.autograd.grad(scores.sum(), real, create_graph=True)
                loss = loss + 2 * gradient.square().sum() / len(real)
            for_discriminator.zero_grad()
            loss.backward(inputs=list(discriminator.parameters()))
            for_discriminator.step()
            for_generator.zero_grad()
            softplus(scores.detach() - discriminator(fake)).mean().backward(
                inputs=list(generator.parameters())
            )
            for_generator.step()

    return run


def compare(name: str, size: Size) -> list[object]:
    times = best_times({"ours": ours(name), "first": peer(size, False), "last": peer(size, True)})
    millis = [1e3 * seconds / STEPS for seconds in times.values()]
    return [name, *millis, ratio(min(millis[1:]) / millis[0], 2)]


if __name__ == "__main__":
    pin_to_one_core()
    print_table(
        "One DCGAN training step on 64 x 64 cells, in milliseconds",
        ["size", "bornbench", "torch", "torch, channels last", "speed-up"],
        [compare(*each) for each in SIZES.items()],
    )
