"""A number that carries its name and its confidence interval."""

from math import isnan, nan
from typing import Self

UPPER_QUANTILE = 0.975  # of a two-sided 95% interval


class Estimate(float):
    """A coefficient of `Agreement`. It is a plain number that also has a name and a 95% confidence interval.

    Parameters
    ----------
    name : str
        What a paper would call it.
    value, low, high : float
        The coefficient and the ends of its interval. Each is NaN where the ratings do not define it.

    Examples
    --------
    >>> import commonscale
    >>> icc = commonscale.score(commonscale.simulate("panel").ratings).agreement().icc
    >>> icc.name, icc.low < icc < icc.high
    ('ICC(2,1)', True)
    """

    name: str
    """What a paper would call it, such as ``"ICC(2,1)"``."""
    low: float
    """The lower end of the interval."""
    high: float
    """The upper end of the interval."""

    def __new__(cls, name: str, value: float = nan, low: float = nan, high: float = nan) -> Self:
        estimate = super().__new__(cls, value)
        estimate.name, estimate.low, estimate.high = name, float(low), float(high)
        return estimate

    def __reduce__(self) -> tuple[object, ...]:
        return Estimate, (self.name, float(self), self.low, self.high)


def in_full(estimate: Estimate) -> str:
    """Give a coefficient with its interval, as in `0.41 (95% CI 0.30 to 0.52)`."""
    has_interval = not (isnan(estimate.low) or isnan(estimate.high))
    return f"{estimate:z.2f}" + has_interval * f" (95% CI {estimate.low:z.2f} to {estimate.high:z.2f})"
