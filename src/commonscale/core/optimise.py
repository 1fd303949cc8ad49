"""Maximises a smooth function of a few parameters by BFGS. Importing SciPy's takes longer than scoring a panel."""

from collections.abc import Callable

import numpy as np

from commonscale.core.arrays import Floats

MOST_EVALUATIONS = 500
LONGEST_STEP = 0.5
TOLERANCE = 1e-11  # the gain that a further step may still promise
ROUNDING = 1e-13  # as a share of the function's value


def maximise(objective: Callable[[Floats], tuple[float, Floats]], point: Floats, curvature: Floats) -> Floats:
    """Climb from `point` to a maximum. `objective` gives the value and the gradient.

    `curvature` is a first guess of the negative Hessian. The parameters should be of order 1.
    """
    value, gradient = objective(point)
    inverse, length = np.linalg.inv(curvature), 1.0
    for _ in range(MOST_EVALUATIONS):
        step = inverse @ gradient
        step *= length / max(1.0, abs(step).max() / LONGEST_STEP)
        if gradient @ step < TOLERANCE:
            break
        new_value, new_gradient = objective(point + step)
        if not new_value >= value - ROUNDING * abs(value):
            length /= 3
            continue
        if (bend := (change := gradient - new_gradient) @ step) > 0:
            projection = np.eye(len(point)) - np.outer(step, change) / bend
            inverse = projection @ inverse @ projection.T + np.outer(step, step) / bend
        point, value, gradient, length = point + step, new_value, new_gradient, 1.0
    return point
