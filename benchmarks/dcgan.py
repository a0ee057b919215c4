"""One training step of the DCGAN, beside the same networks written the usual way in torch.

The peer has modules, a fused Adam for each network, and a pass for each network's update. It is
timed in both memory layouts, and the faster counts. Both take the R1 penalty at every fourth step.
Ours also shifts and masks the fields, judges patches and variety, and averages its weights.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from bornbench.generators.dcgan import SIZES, DcganTraining, Size
from common import best_times, pin_to_one_core, print_table, ratio

STEPS = 8
FIELDS = np.random.default_rng(0).normal(size=(11, 64, 64))
TRAIN = DcganTraining()


def ours(size: Size) -> Callable[[], None]:
    from bornbench.generators.dcgan.fit import Contest
    from bornbench.generators.dcgan.networks import DiscriminatorNetwork, GeneratorNetwork

    contest = Contest(
        GeneratorNetwork(FIELDS.shape[1:], size.generator),
        DiscriminatorNetwork(FIELDS.shape[1:], size.discriminator),
        FIELDS,
        (-4, 4),
        TRAIN,
        device="cpu",
        rng=np.random.default_rng(0),
    )

    def run() -> None:
        for step in range(STEPS):
            contest.step(step + 1, 1000, 1e-4)

    return run


def peer(size: Size, channels_last: bool) -> Callable[[], None]:
    import torch
    from torch import nn
    from torch.nn.functional import softplus

    coarsest = size.generator[-1]
    maker = nn.Sequential(nn.Linear(128, 16 * coarsest), nn.Unflatten(1, (coarsest, 4, 4)))
    for wide, narrow in pairwise([*size.generator[::-1], 1]):
        maker.extend([nn.BatchNorm2d(wide), nn.LeakyReLU(0.2, inplace=True)])
        maker.append(nn.ConvTranspose2d(wide, narrow, 4, 2, 1, bias=narrow == 1))
    maker.append(nn.Tanh())
    judge = nn.Sequential()
    for narrow, wide in pairwise([1, *size.discriminator]):
        judge.extend([nn.Conv2d(narrow, wide, 4, 2, 1), nn.LeakyReLU(0.2, inplace=True)])
    judge.extend([nn.Flatten(), nn.Linear(16 * size.discriminator[-1], 1)])
    if channels_last:
        maker, judge = (each.to(memory_format=torch.channels_last) for each in (maker, judge))
    own, rival = (
        torch.optim.Adam(each.parameters(), 1e-4, (0.0, 0.99), fused=True)
        for each in (maker, judge)
    )
    fields = torch.tensor(FIELDS, dtype=torch.float32)[:, None]

    def run() -> None:
        for step in range(STEPS):
            penalised = step % 4 == 0
            real = fields[torch.randint(len(fields), [TRAIN.batch])].requires_grad_(penalised)
            fake, scores = maker(torch.randn(TRAIN.batch, 128)), judge(real)
            loss = softplus(judge(fake.detach()) - scores).mean()
            if penalised:
                (slopes,) = torch.autograd.grad(scores.sum(), real, create_graph=True)
                loss = loss + 2 * slopes.square().sum() / len(real)
            rival.zero_grad()
            loss.backward(inputs=list(judge.parameters()))
            rival.step()
            own.zero_grad()
            softplus(scores.detach() - judge(fake)).mean().backward(inputs=list(maker.parameters()))
            own.step()

    return run


def compare(name: str, size: Size) -> list[object]:
    times = best_times({"ours": ours(size), "first": peer(size, False), "last": peer(size, True)})
    millis = [1e3 * seconds / STEPS for seconds in times.values()]
    return [name, *millis, ratio(min(millis[1:]) / millis[0], 2)]


if __name__ == "__main__":
    pin_to_one_core()
    print_table(
        "One DCGAN training step on 64 x 64 cells, in milliseconds",
        ["size", "bornbench", "torch", "torch, channels last", "speed-up"],
        [compare(*each) for each in SIZES.items()],
    )
