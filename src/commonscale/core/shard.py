"""A block of whole raters: the unit that every method works on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from commonscale.core.arrays import Codes, Floats, Ints
from commonscale.core.kernel import kernel

T = TypeVar("T", bound=np.generic)


@dataclass(frozen=True)
class Shard:
    """Ratings ordered by rater, and within a rater by value.

    A *mark* is one value that one rater used, with all the items that they gave it to. Most of the maths is the
    same for every rating of a mark, and on a scale of stars there are far fewer marks than ratings.
    """

    rater: Any
    """Each rater's code, or a series of the ids themselves where no one process could list all raters."""
    first_mark: Ints
    """Where each rater's marks start, followed by where the last one's end."""
    mark: Floats
    """Each mark's value."""
    first_row: Ints
    """Where each mark's ratings start, followed by where the last one's end."""
    item: Codes
    """The code of each rating's item."""
    n_items: int
    """The length of a vector over items."""
    weight: Floats | None = None
    """What each rating counts for in its item's score, or None if all count alike."""
    output: Codes | None = None
    """Where items were rated in several contexts, the code of each rating's pair of an item and a context."""
    n_outputs: int = 0

    @property
    def by_output(self) -> "Shard":
        """The same ratings, with each output as an item of its own. Without contexts, each item is one output."""
        if self.output is None:
            return self
        return replace(self, item=self.output, n_items=self.n_outputs, output=None, n_outputs=0)

    @property
    def rater_rows(self) -> Ints:
        """Where each rater's ratings start, followed by where the last one's end."""
        return self.first_row[self.first_mark]

    @cached_property
    def n(self) -> Ints:
        """Each rater's number of ratings."""
        return np.diff(self.rater_rows)

    @property
    def uses(self) -> Ints:
        """Each mark's number of ratings."""
        return np.diff(self.first_row)

    @property
    def varies(self) -> NDArray[np.bool_]:
        """Whether each rater used more than one mark."""
        return np.diff(self.first_mark) > 1

    def rater_names(self, rater_ids: pl.Series | None) -> pl.Series:
        """Give each rater's id, or null where the data names none."""
        if rater_ids is None:
            return pl.Series(dtype=pl.String).extend_constant(None, len(self.rater))
        return self.rater if isinstance(self.rater, pl.Series) else rater_ids.gather(self.rater)

    def per_mark(self, per_rater: NDArray[T]) -> NDArray[T]:
        """Repeat each rater's value for each of their marks."""
        return np.repeat(per_rater, np.diff(self.first_mark))

    def per_row(self, per_mark: NDArray[T]) -> NDArray[T]:
        """Repeat each mark's value for each of its ratings."""
        return np.repeat(per_mark, self.uses)

    def places(self) -> tuple[Ints, Ints, Ints]:
        """For each mark, count its rater's ratings that are lower, those that are not higher, and all of them."""
        origin = self.per_mark(self.rater_rows[:-1])
        return self.first_row[:-1] - origin, self.first_row[1:] - origin, self.per_mark(self.n)

    def rater_mean(self, per_mark: Floats | Ints) -> Floats:
        """Average a value of the marks over each rater's ratings."""
        mean = np.empty(len(self.first_mark) - 1)
        _average(per_mark, self.first_mark, self.first_row, mean)
        return mean

    def centred(self, per_mark: Floats) -> Floats:
        """Subtract from a value of the marks its rater's mean of it."""
        return per_mark - self.per_mark(self.rater_mean(per_mark))

    def spread(self, per_mark: Floats | None = None) -> Floats:
        """Give each rater's population standard deviation of a value, or of their ratings. A constant rater has 0."""
        if per_mark is None:
            return self._own_spread
        return np.sqrt(self.rater_mean(self.centred(per_mark) ** 2)) * self.varies

    @cached_property
    def _own_spread(self) -> Floats:
        return self.spread(self.mark)


@kernel
def _average(per_mark: Floats | Ints, first_mark: Ints, first_row: Ints, mean: Floats) -> None:
    for rater in range(len(mean)):
        first, end, total = first_mark[rater], first_mark[rater + 1], 0.0
        for mark in range(first, end):
            total += per_mark[mark] * (first_row[mark + 1] - first_row[mark])
        mean[rater] = total / (first_row[end] - first_row[first])
