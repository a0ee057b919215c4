"""The Walsh-Hadamard transform: (W v)[s] is the sum over x of (-1)^popcount(s & x) v[x]."""

import numpy as np
from numpy.typing import ArrayLike

from bornbench.errors import InputError
from bornbench.kernels.vectors import aligned_zeros
from bornbench.kernels.walsh import transform


def walsh_hadamard(values: ArrayLike) -> np.ndarray:
    """A new vector: float32 for float32, otherwise float64. Twice over it multiplies by 2^n."""
    given = np.asarray(values)
    copy = aligned_zeros(given.size, np.float32 if given.dtype == np.float32 else np.float64)
    np.copyto(copy.reshape(given.shape), given)
    return walsh_hadamard_in_place(copy.reshape(given.shape))


def walsh_hadamard_in_place(values: np.ndarray) -> np.ndarray:
    """Overwrite `values` and return it. It is quickest on an array from `aligned_zeros`."""
    if values.ndim != 1 or values.size.bit_count() != 1:
        raise InputError(f"The transform needs a vector of 2^n values, not shape {values.shape}.")
    writable = values.flags.c_contiguous and values.flags.writeable
    if values.dtype not in (np.float32, np.float64) or not writable:
        raise InputError(
            "Only a contiguous, writable float32 or float64 vector is transformed in place. "
            "Use walsh_hadamard."
        )
    transform(values)
    return values
