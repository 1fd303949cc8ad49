"""A block of whole raters: the unit that every method works on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from commonscale.core.arrays import Codes, Floats, Ints

T = TypeVar("T", bound=np.generic)


@dataclass(frozen=True)
class Shard:
    """Ratings ordered by rater, and within a rater by value.

    A *mark* is one value that one rater used, with all the items that they gave it to. Most of the maths is the
    same for every rating of a mark, and on a scale of stars there are far fewer marks than ratings.
    """

    rater: Any
    """Per rater: their code, or a series of the ids themselves where no one process could list all raters."""
    first_mark: Ints
    """Per rater, and one more: where their marks start."""
    mark: Floats
    """Per mark: its value."""
    first_row: Ints
    """Per mark, and one more: where its ratings start."""
    item: Codes
    """Per rating: the code of its item."""
    n_items: int
    """The length of a vector over items."""

    @property
    def rater_rows(self) -> Ints:
        """Per rater, and one more: where their ratings start."""
        return self.first_row[self.first_mark]

    @cached_property
    def n(self) -> Ints:
        """Per rater: the number of ratings."""
        return np.diff(self.rater_rows)

    @property
    def uses(self) -> Ints:
        """Per mark: the number of ratings."""
        return np.diff(self.first_row)

    @property
    def varies(self) -> NDArray[np.bool_]:
        """Per rater: whether they used more than one mark."""
        return np.diff(self.first_mark) > 1

    def rater_names(self, rater_ids: pl.Series | None) -> pl.Series:
        """Per rater: their id, or null where the data names none."""
        if rater_ids is None:
            return pl.Series(dtype=pl.String).extend_constant(None, len(self.rater))
        return self.rater if isinstance(self.rater, pl.Series) else rater_ids.gather(self.rater)

    def per_mark(self, per_rater: NDArray[T]) -> NDArray[T]:
        return np.repeat(per_rater, np.diff(self.first_mark))

    def per_row(self, per_mark: NDArray[T]) -> NDArray[T]:
        return np.repeat(per_mark, self.uses)

    def places(self) -> tuple[Ints, Ints, Ints]:
        """Per mark: how many of its rater's ratings are lower, how many are not higher, and how many there are."""
        origin = self.per_mark(self.rater_rows[:-1])
        return self.first_row[:-1] - origin, self.first_row[1:] - origin, self.per_mark(self.n)

    def rater_mean(self, per_mark: Floats) -> Floats:
        """Per rater: the mean of a value over their ratings."""
        mean: Floats = np.add.reduceat(per_mark * self.uses, self.first_mark[:-1]) / self.n
        return mean

    def centred(self, per_mark: Floats) -> Floats:
        """Per mark: how far a value is from its rater's mean of it."""
        return per_mark - self.per_mark(self.rater_mean(per_mark))

    def spread(self, per_mark: Floats | None = None) -> Floats:
        """Per rater: the population standard deviation of a value or their ratings, exactly 0 if they are constant."""
        return np.sqrt(self.rater_mean(self.centred(self.mark if per_mark is None else per_mark) ** 2)) * self.varies
