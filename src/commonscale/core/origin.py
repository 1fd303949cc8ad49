"""Remembers the ratings in the order of their source, which the shards forget."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats, Ints
from commonscale.core.contexts import Contexts
from commonscale.core.packing import Rows


@dataclass(frozen=True)
class Origin:
    """The rows that were packed, before any was merged or left out by a threshold.

    These are the narrow arrays that reading made anyway, so keeping them takes no time and a few bytes a row.
    """

    chunks: list[Rows]
    row_numbers: list[range | Ints]
    """For each chunk, the number that each of its ratings' rows has in the source."""
    item_ids: pl.Series
    contexts: Contexts | None
    """What the chunks' codes of items stand for. With contexts, they are the codes of outputs."""
    merging: str | None
    """How a rater's repeats were merged, or None if each counts."""

    @classmethod
    def of(
        cls,
        chunks: list[Rows],
        row_numbers: list[range | Ints],
        item_ids: pl.Series,
        contexts: Contexts | None,
        merging: str | None,
    ) -> Self:
        """Keep what is needed of the rows. Ratings that lie in the caller's own frame could change, and are copied."""
        own = [rows._replace(rating=np.require(rows.rating, requirements="O")) for rows in chunks]
        return cls(own, list(map(compact, row_numbers)), item_ids, contexts, merging)

    def weights(self, row_numbers: Ints) -> Floats | None:
        """Give what the ratings in these rows of the source count for, or None if all count alike."""
        weights = [rows.weight for rows in self.chunks if rows.weight is not None]
        if not weights:
            return None
        own = expanded(self.row_numbers)
        order = np.argsort(own)
        return np.concatenate(weights).take(order[np.searchsorted(own, row_numbers, sorter=order)])


def compact(numbers: range | Ints) -> range | Ints:
    """Give the numbers of some rows in the narrowest type."""
    return numbers if isinstance(numbers, range) else numbers.astype(np.min_scalar_type(numbers.max(initial=0)))


def expanded(pieces: list[range | Ints]) -> Ints:
    """Join pieces of row numbers into one array."""
    arrays = [np.arange(each.start, each.stop) if isinstance(each, range) else each for each in pieces]
    return np.concatenate(arrays, dtype=np.int64, casting="unsafe")
