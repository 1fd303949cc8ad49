"""Finds a fixed point in few steps, by Anderson's acceleration."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from commonscale.core.arrays import Floats

T = TypeVar("T")

MEMORY = 12  # steps
MAX_STEPS = 1000
LONGEST_EXTRAPOLATION = 1.0
SURE = 0.02  # within this share of the tolerance, a step needs no second one to confirm it
# Extrapolation can circle a point that is nearly fixed, which plain steps creep past. So many follow these restarts.
PLAIN_STEPS = {4: 150, 6: 500}


def fixed_point(step: Callable[[Floats], tuple[Floats, T]], point: Floats, tolerance: float) -> tuple[T, bool]:
    """Iterate `step`, which gives the next point and a by-product, until the point no longer moves.

    Returns the last by-product, and whether the iteration converged. The point's entries should be of order 1.
    """
    image_changes, residual_changes = np.zeros((2, MEMORY, len(point)))
    overlap = np.zeros((MEMORY, MEMORY))
    last: tuple[Floats, Floats] | None = None
    remembered, converged_steps, smallest, stalled = 0, 0, np.inf, 0
    restarts = plain_steps = 0
    for _ in range(MAX_STEPS):
        image, product = step(point)
        residual = image - point
        size = float(np.sqrt(np.einsum("i,i", residual, residual)))
        smallest, stalled = (size, 0) if size < smallest else (smallest, stalled + 1)
        if stalled > MEMORY:  # the history misleads: start it anew
            remembered, smallest, last, restarts = 0, np.inf, None, restarts + 1
            plain_steps = PLAIN_STEPS.get(restarts, 0)
        if plain_steps and size > tolerance:
            plain_steps, smallest, point = plain_steps - 1, np.inf, image
            continue
        extrapolation = np.zeros(len(point))
        if last is not None:
            slot, used = remembered % MEMORY, min(remembered + 1, MEMORY)
            image_changes[slot], residual_changes[slot] = image - last[0], residual - last[1]
            overlap[slot, :used] = overlap[:used, slot] = _dots(residual_changes[:used], residual_changes[slot])
            blend = _least_squares(overlap[:used, :used], _dots(residual_changes[:used], residual))
            extrapolation = -np.einsum("k,ki->i", blend, image_changes[:used])
            extrapolation /= max(1.0, abs(extrapolation).max() / LONGEST_EXTRAPOLATION)
            remembered += 1
        last = image, residual
        # The extrapolation estimates the distance that is left, which a slow mode makes far larger than the residual.
        distance = max(abs(residual).max(), abs(residual + extrapolation).max())
        converged_steps = converged_steps + 1 if distance < tolerance else 0
        if converged_steps == 2 or (remembered and distance < SURE * tolerance):
            return product, True
        point = image + extrapolation
    return product, False


def _dots(rows: Floats, vector: Floats) -> Floats:
    dots: Floats = np.einsum("ki,i->k", rows, vector)  # not BLAS, whose idle threads would spin on the cores
    return dots


def _least_squares(overlap: Floats, target: Floats) -> Floats:
    """Solve the normal equations with damping, so that rounding in nearly equal steps is not blown up."""
    return np.asarray(np.linalg.solve(overlap + np.diag(1e-6 * overlap.diagonal() + 1e-24), target))
