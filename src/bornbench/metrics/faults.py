"""What a check says of draws that fail it, and how often it may say so of sound ones."""

import math
from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

# The nominal chance that one rule refuses a sound run.
FALSE_ALARM = 1e-6
# Draws of a chain this many autocorrelation times apart are taken as independent.
FAR_APART = 20


class Remedy(Enum):
    """What would mend a fault, as advice for a sampler of ours."""

    MORE_CHAINS = "raise sampler.chains"
    MORE_DRAWS = "raise sampler.draws"
    MORE_STEPS = "raise sampler.draws or sampler.thin"


class Fault(NamedTuple):
    """Why the draws are not converged, and the most ESS that they can be given."""

    reason: str
    ess_limit: float
    remedy: Remedy | None = None

    def advised(self, advice: Mapping[Remedy, str]) -> str:
        """The reason with its remedy, in the words of `advice` if it has any."""
        if self.remedy is None:
            return self.reason
        return f"{self.reason.removesuffix('.')}: {advice.get(self.remedy, self.remedy.value)}."


def surprise(tests: int) -> float:
    """The log odds past which the most extreme of several two-sided tests is no accident."""
    return math.log(2 * tests / FALSE_ALARM)
