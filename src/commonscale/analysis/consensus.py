"""The consensus scale, as users see it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from commonscale.core.barycenter import QuantileFunction
from commonscale.core.errors import OptionError


@dataclass(frozen=True, repr=False)
class Consensus:
    """The average of the raters' personal scales: their Wasserstein barycenter."""

    _scale: QuantileFunction
    _sign: int

    def quantile(self, share: ArrayLike) -> Any:
        """The mark at a share of the way from the raters' worst marks (0) to their best (1), or at several shares."""
        shares = np.asarray(share, np.float64)
        if not ((shares >= 0) & (shares <= 1)).all():
            raise OptionError("A quantile is asked for with a share from 0 to 1.")
        marks = self._sign * self._scale.quantile(shares.ravel()).reshape(shares.shape) + 0.0
        return marks if shares.ndim else float(marks)

    def __repr__(self) -> str:
        worst, median, best = self.quantile([0, 0.5, 1])
        return f"<Consensus: worst {worst:.3g}, median {median:.3g}, best {best:.3g}>"
