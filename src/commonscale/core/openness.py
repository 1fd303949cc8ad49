"""Tells a site, where anyone may rate what they like, from a panel, where a chair hands the items out."""

import numpy as np

from commonscale.core.arrays import Floats

# Each sign counts for nothing up to the first value, and in full from the second.
UNEVEN_COUNTS = 0.8, 1.3  # the coefficient of variation of the items' numbers of ratings
CROWD = 50, 150  # raters


def openness(n: Floats, n_raters: int) -> float:
    """Give 0 for a panel and 1 for a site, where many raters flock to some items. `n` counts each item's ratings."""
    return float(np.interp(n.std() / n.mean(), UNEVEN_COUNTS, (0, 1))) * crowd(n_raters)


def crowd(n_raters: int) -> float:
    """Give 0 where the raters are few enough to be known by name, and 1 where they are many."""
    return float(np.interp(n_raters, CROWD, (0, 1)))
