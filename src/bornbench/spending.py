"""Money spent on paid back ends. A cap covers one back end, or all those that share a ledger."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bornbench.errors import InputError

# (dollars, cap) -> the total with these dollars, which are added only if it is within the cap
Charge = Callable[[float, float], float]

# Not a context variable, which a job's own threads would not see.
_shared: list[tuple[Charge, list["Budget"]]] = []


class OverBudgetError(InputError):
    """The work would cost more than is left."""


def within(total: float, cap: float) -> bool:
    """Whether a sum of prices is at most the cap, but for rounding."""
    return total <= cap + 1e-9


@dataclass
class Ledger:
    """A total in dollars. Calling it is a `Charge`."""

    total: float = 0.0

    def __call__(self, dollars: float, cap: float) -> float:
        total = self.total + dollars
        if within(total, cap):
            self.total = total
        return total


class Budget:
    """One back end's part of a ledger: what it has spent, and what it has reserved."""

    def __init__(self, cap: float) -> None:
        self.cap, self.spent, self._reserved = cap, 0.0, 0.0
        self._charge, budgets = _shared[-1] if _shared else (Ledger(), [])
        budgets.append(self)

    def reserve(self, upcoming: float) -> float:
        """Set aside so much beyond what is spent, if it fits. Returns the total that this makes."""
        more = max(0.0, self.spent + upcoming - self._reserved)
        total = self._charge(more, self.cap)
        if within(total, self.cap):
            self._reserved += more
        return total

    def spend(self, dollars: float) -> None:
        """A bill counts whether it fits or not."""
        self.spent += dollars
        if self.spent > self._reserved:
            self.settle()

    def settle(self) -> None:
        """Have the ledger hold just what is spent."""
        self._charge(self.spent - self._reserved, math.inf)
        self._reserved = self.spent


@contextmanager
def sharing(charge: Charge) -> Iterator[None]:
    """Budgets made inside draw on one ledger. What they do not spend is freed at a normal end."""
    budgets: list[Budget] = []
    _shared.append((charge, budgets))
    try:
        yield
    finally:
        _shared.pop()
    for budget in budgets:
        budget.settle()
