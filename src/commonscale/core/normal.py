"""The lower tail of the normal distribution. Importing SciPy's takes longer than scoring a panel."""

from math import erfc, log, pi, sqrt

import numpy as np

from commonscale.core.arrays import Floats
from commonscale.core.kernel import kernel

LOG_ROOT_TWO_PI = log(2 * pi) / 2
_CERTAIN, _UNDERFLOW = 8.5, -35.0  # beyond these the distribution function is 1, or too small for a float


def log_cdf(z: Floats) -> Floats:
    """Give `log Φ(z)`."""
    logs = np.zeros(len(z))
    _log_cdf(z, logs)
    return logs


def inverse_mills_ratio(z: Floats, log_cdf_of_z: Floats) -> Floats:
    """Give `φ(z) / Φ(z)`, which is the slope of `log Φ`."""
    return np.exp(-z * z / 2 - LOG_ROOT_TWO_PI - log_cdf_of_z)


@kernel
def _log_cdf(z: Floats, logs: Floats) -> None:
    for at in range(len(z)):
        value = z[at]
        if value < _UNDERFLOW:  # the asymptotic series
            small = 1 / (value * value)
            logs[at] = -value * value / 2 - LOG_ROOT_TWO_PI + log((1 - small + 3 * small * small) / -value)
        elif value < _CERTAIN:
            logs[at] = log(erfc(-value / sqrt(2)) / 2)


def t_quantile(share: float, freedom: float) -> float:
    """Give a quantile of Student's t distribution."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, share))
