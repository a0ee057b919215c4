"""What training needs of its data."""

from typing import Protocol

import numpy as np


class Dataset(Protocol):
    """Rows of `n` bits, each seen `counts` times. `bornbench.data.Bits` is one."""

    @property
    def rows(self) -> np.ndarray: ...
    @property
    def counts(self) -> np.ndarray: ...
    @property
    def n(self) -> int: ...
    @property
    def total(self) -> int: ...
    @property
    def means(self) -> np.ndarray: ...
    def histogram(self) -> np.ndarray: ...
