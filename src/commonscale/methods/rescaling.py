"""What `rescale=True` does: it stretches the scores until they vary as much as the consensus scale."""

from dataclasses import dataclass, replace

import numpy as np

from commonscale.core.arrays import Floats
from commonscale.core.barycenter import QuantileFunction
from commonscale.core.summary import Range

GRID = (np.arange(2000) + 0.5) / 2000  # the quantiles at which the consensus scale's spread is measured
ROUNDS = 8
LARGEST_FACTOR = 10


@dataclass(frozen=True)
class Stretch:
    """Moves values away from a centre by a factor that fades towards the ends of the scale, which none passes.

    A value that is a share `u` of the way to an end moves to the share `k*u / (1 + (k - 1)*u)`. That is strictly
    increasing, so unlike a map of ranks it never crowds the top of a long list.
    """

    centre: float
    source: Range
    """The scale, widened to hold all estimates."""
    target: Range
    factor: float = 1.0

    @classmethod
    def fitted_to(cls, estimates: Floats, consensus: QuantileFunction, scale: Range) -> "Stretch":
        """Find the factor, 1 or more, that gives the estimates the standard deviation of the consensus scale."""
        centre = float(np.clip(estimates.mean(), scale.low, scale.high))
        stretch = cls(centre, scale + Range(estimates.min(), estimates.max()), scale)
        wanted = consensus.quantile(GRID).std()
        for _ in range(ROUNDS):
            if spread := stretch(estimates).std():
                stretch = replace(stretch, factor=float(np.clip(stretch.factor * wanted / spread, 1, LARGEST_FACTOR)))
        return stretch

    def __call__(self, values: Floats) -> Floats:
        source, target = (
            np.where(values > self.centre, ends.high, ends.low) - self.centre for ends in (self.source, self.target)
        )
        share = np.minimum(np.divide(values - self.centre, source, out=np.zeros(len(values)), where=source != 0), 1)
        moved: Floats = self.centre + target * self.factor * share / (1 + (self.factor - 1) * share)
        return moved
