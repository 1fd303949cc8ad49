"""The consensus scale, as users see it."""

from dataclasses import dataclass
from typing import overload

import numpy as np
from numpy.typing import ArrayLike

from commonscale.core.arrays import Floats
from commonscale.core.barycenter import QuantileFunction
from commonscale.core.errors import OptionError


@dataclass(frozen=True, repr=False)
class Consensus:
    """The average of the raters' personal scales, which is their Wasserstein barycenter. `Result.consensus` has it.

    Examples
    --------
    >>> import commonscale
    >>> ratings = {"rater": ["Ann", "Ann", "Bo", "Bo"], "item": ["A", "B", "A", "B"], "rating": [2, 4, 6, 10]}
    >>> commonscale.score(ratings).consensus
    <Consensus: worst 4, median 4, best 7>
    """

    _function: QuantileFunction
    _sign: int

    @overload
    def quantile(self, share: float) -> float: ...
    @overload
    def quantile(self, share: ArrayLike) -> Floats: ...
    def quantile(self, share: ArrayLike) -> float | Floats:
        """Give the mark at a share of the way from the raters' worst marks to their best.

        Parameters
        ----------
        share : float or array-like
            From 0 for the worst mark to 1 for the best.

        Returns
        -------
        float or numpy.ndarray
            One mark for each share.

        Examples
        --------
        >>> import commonscale
        >>> ratings = {"rater": ["Ann", "Ann", "Bo", "Bo"], "item": ["A", "B", "A", "B"], "rating": [2, 4, 6, 10]}
        >>> commonscale.score(ratings).consensus.quantile([0.25, 0.75])
        array([4., 7.])
        """
        shares = np.asarray(share, np.float64)
        if not ((shares >= 0) & (shares <= 1)).all():
            raise OptionError("bad_share", "A quantile is asked for with a share from 0 to 1.")
        marks = self._sign * self._function.quantile(shares.ravel()).reshape(shares.shape) + 0.0
        return marks if shares.ndim else float(marks)

    def __repr__(self) -> str:
        worst, median, best = self.quantile([0, 0.5, 1])
        return f"<Consensus: worst {worst:.3g}, median {median:.3g}, best {best:.3g}>"
