"""Averages a row's criteria, such that a blank one neither helps nor harms the item."""

from typing import NamedTuple, Self

import numpy as np

from commonscale.core.arrays import Floats
from commonscale.reading.parse.coded import CodedChunk

_ENOUGH_ROWS = 3
# Criteria have different maxima if one's highest mark is so many times another's. Few marks need a larger ratio.
_RATIO, _RATIO_OF_FEW = 1.2, 2


class CriterionScales(NamedTuple):
    """Each criterion's lowest, mean and highest mark, as columns."""

    low: Floats
    mean: Floats
    high: Floats

    @classmethod
    def of(cls, chunks: list[CodedChunk]) -> Self | None:
        """Measure the criteria. Give None if no mark is blank, or if all criteria are on one scale."""
        if len(chunks[0].ratings) == 1 or not any(np.isnan(each).any() for chunk in chunks for each in chunk.ratings):
            return None
        grid = np.concatenate([np.array(chunk.ratings, np.float64) for chunk in chunks], axis=1)
        is_given = ~np.isnan(grid)
        n = is_given.sum(axis=1)
        low, high = np.fmin.reduce(grid, axis=1), np.fmax.reduce(grid, axis=1)
        ratio = _RATIO if n[n > 0].min() >= _ENOUGH_ROWS else _RATIO_OF_FEW
        if np.nanmax(high) <= ratio * np.nanmin(high):
            return None
        # Rows that have every criterion compare like with like.
        is_complete = is_given[n > 0].all(axis=0)
        rows = grid[:, is_complete] if is_complete.sum() >= _ENOUGH_ROWS else grid
        mean = np.nansum(rows, axis=1) / np.maximum((~np.isnan(rows)).sum(axis=1), 1)
        return cls(low[:, None], np.where(n > 0, mean, np.nan)[:, None], high[:, None])

    def filled(self, grid: Floats, weight: Floats) -> Floats:
        """Put each blank as far above or below its criterion's mean, in proportion, as the rest of its row is."""
        origin, is_blank = np.fmin(self.low, 0), np.isnan(grid)
        given = np.nansum(weight * (grid - origin), axis=0)
        usual = np.nansum(weight * (self.mean - origin) * ~is_blank, axis=0)
        share = np.divide(given, usual, out=np.ones_like(given), where=usual > 0)
        return np.where(is_blank, np.minimum(origin + share * (self.mean - origin), self.high), grid)


def weighted_mean(ratings: list[Floats], weights: list[float], scales: CriterionScales | None) -> Floats:
    """Average each row's criteria. Blank ones are imputed where the `scales` differ, and otherwise left out."""
    if len(ratings) == 1:
        return ratings[0]
    grid, weight = np.array(ratings, np.float64), np.array(weights)[:, None]
    if scales is not None:
        grid = scales.filled(grid, weight)
    mean: Floats = np.nansum(grid * weight, axis=0) / (weight * ~np.isnan(grid)).sum(axis=0)
    return mean
