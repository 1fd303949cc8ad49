"""Finds a fixed point in few steps, by Anderson's acceleration."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from commonscale.core.arrays import Floats

T = TypeVar("T")

MEMORY = 12
MAX_STEPS = 1000
LONGEST_LEAP = 1.0


def settle(step: Callable[[Floats], tuple[Floats, T]], point: Floats, tolerance: float) -> tuple[T, bool]:
    """The by-product of `step` near its fixed point, and whether that was reached. Entries should be of order 1."""
    image_changes, residual_changes = np.zeros((2, MEMORY, len(point)))
    overlap = np.zeros((MEMORY, MEMORY))
    last: tuple[Floats, Floats] | None = None
    remembered, calm, smallest, stalled = 0, 0, np.inf, 0
    for _ in range(MAX_STEPS):
        image, product = step(point)
        residual = image - point
        size = float(np.sqrt(np.einsum("i,i", residual, residual)))
        smallest, stalled = (size, 0) if size < smallest else (smallest, stalled + 1)
        if stalled > MEMORY:  # the history misleads: start it anew
            remembered, smallest, last = 0, np.inf, None
        leap = np.zeros(len(point))
        if last is not None:
            slot, used = remembered % MEMORY, min(remembered + 1, MEMORY)
            image_changes[slot], residual_changes[slot] = image - last[0], residual - last[1]
            overlap[slot, :used] = overlap[:used, slot] = _dots(residual_changes[:used], residual_changes[slot])
            blend = _least_squares(overlap[:used, :used], _dots(residual_changes[:used], residual))
            leap = -np.einsum("k,ki->i", blend, image_changes[:used])
            leap /= max(1.0, abs(leap).max() / LONGEST_LEAP)
            remembered += 1
        last = image, residual
        # The leap estimates the distance that is left, which a slow mode makes far larger than the residual.
        calm = calm + 1 if max(abs(residual).max(), abs(residual + leap).max()) < tolerance else 0
        if calm == 2:
            return product, True
        point = image + leap
    return product, False


def _dots(rows: Floats, vector: Floats) -> Floats:
    dots: Floats = np.einsum("ki,i->k", rows, vector)  # not BLAS, whose idle threads would spin on the cores
    return dots


def _least_squares(overlap: Floats, target: Floats) -> Floats:
    """Damped, so that rounding in nearly equal steps is not blown up."""
    return np.asarray(np.linalg.solve(overlap + np.diag(1e-6 * overlap.diagonal() + 1e-24), target))
