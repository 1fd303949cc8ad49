"""Names for the array types, and operations on arrays that are cut into consecutive runs."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Codes = NDArray[np.uint32]
Mask = NDArray[np.bool_]


def starts_of(lengths: Ints) -> Ints:
    """Give where each run starts, followed by where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def starts_of_equals(values: NDArray[np.generic]) -> Ints:
    """Give the starts of the runs of equal values, followed by the end."""
    changes = np.ones(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=changes[1:-1])
    return np.flatnonzero(changes)


def ranges(first: Ints, lengths: Ints) -> Ints:
    """Give the positions in several runs, one run after another."""
    starts = starts_of(lengths)
    return np.repeat(first - starts[:-1], lengths) + np.arange(starts[-1])


def ratio(above: Floats | Ints | Mask, below: Floats | Ints, otherwise: float = 0.0) -> Floats:
    """Divide, with `otherwise` where the divisor is not positive."""
    result: Floats = np.divide(above, below, out=np.full(len(above), otherwise), where=below > 0)
    return result
