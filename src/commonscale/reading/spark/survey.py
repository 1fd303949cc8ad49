"""The little that the driver must know of all partitions before it can score them."""

import operator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from commonscale.core.arrays import Codes, Floats
from commonscale.core.errors import DataError, OptionError
from commonscale.core.messages import Option
from commonscale.core.shard import Shard
from commonscale.reading.clean.outliers import check_ratings
from commonscale.reading.clean.sentinels import Histogram
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pack.repeats import Repeats
from commonscale.reading.parse.coded import CodedChunk, CodedRatings
from commonscale.reading.spark.executors import NAME, Observations
from commonscale.reading.vocabulary.headers import IdRole

# Whether a rating is an outlier shows in the lowest and highest ratings of the most extreme raters.
RATERS_KEPT, RATINGS_KEPT = 24, 6


@dataclass
class Survey:
    """A summary of one or more partitions. Surveys are added up on the way to the driver."""

    coded: CodedRatings
    """All ids but the raters', and the counts of dropped rows."""
    observed: Observations
    error: DataError | OptionError | None
    rater_ids: pl.Series | None = None
    """Empty: it only says of what type they are."""
    histograms: list[Histogram] = field(default_factory=list)
    """One for each criterion."""
    groups: dict[str, "GroupSurvey"] = field(default_factory=dict)
    """Each group's own, under the key of its id."""

    def __add__(self, other: "Survey") -> "Survey":
        shared = {name: self.groups[name] + other.groups[name] for name in self.groups.keys() & other.groups.keys()}
        return Survey(
            CodedRatings.concatenated([self.coded, other.coded]),
            self.observed.plus(other.observed),
            self.error or other.error,
            other.rater_ids if self.rater_ids is None else self.rater_ids,
            list(map(operator.add, self.histograms, other.histograms)) or self.histograms or other.histograms,
            self.groups | other.groups | shared,
        )


@dataclass
class GroupSurvey:
    """A summary of one group's ratings, in one or more partitions."""

    outputs: pl.DataFrame
    """The distinct ids of `item`, or the distinct pairs of it and `context`."""
    repeats: Repeats | None
    extreme_raters: list[Floats]
    """For each of the most extreme raters, their lowest and highest ratings in rising order."""

    @classmethod
    def of(cls, outputs: pl.DataFrame, shards: list[Shard], repeats: Repeats | None) -> "GroupSurvey":
        return cls(outputs, repeats, _most_extreme([ratings for shard in shards for ratings in _extreme_raters(shard)]))

    def __add__(self, other: "GroupSurvey") -> "GroupSurvey":
        repeats = self.repeats or other.repeats
        if self.repeats and other.repeats:
            repeats = self.repeats._replace(n_ratings=self.repeats.n_ratings + other.repeats.n_ratings)
        outputs = pl.concat([self.outputs, other.outputs], how="vertical_relaxed").unique(maintain_order=True)
        return GroupSurvey(outputs, repeats, _most_extreme(self.extreme_raters + other.extreme_raters))

    def check(self, options: ReadingOptions, *, has_raters: bool) -> None:
        """Refuse the repeats and the outliers, which show only across partitions."""
        if self.repeats and options.duplicates == "error":
            raise DataError(
                "repeated_rating",
                "{source}: {example} twice. Remove the duplicates, or give {option}.",
                source=NAME,
                example=self.repeats.example,
                option=Option("duplicates", "mean"),
            )
        if self.extreme_raters and options.scale is None:
            ratings = options.sign * np.concatenate(self.extreme_raters)
            raters = np.repeat(
                np.arange(len(self.extreme_raters), dtype=np.uint32), list(map(len, self.extreme_raters))
            )
            codes: dict[IdRole, Codes] = {"rater": raters} if has_raters else {}
            check_ratings(CodedRatings([CodedChunk(codes, [ratings], range(len(ratings)))], {}), None, lambda *_: NAME)


def _extreme_raters(shard: Shard) -> list[Floats]:
    starts, raters = shard.rater_rows, []
    for rater in _extremes(shard.mark[shard.first_mark[:-1]], shard.mark[shard.first_mark[1:] - 1]):
        rows = range(starts[rater], starts[rater + 1])
        ends = sorted({*rows[:RATINGS_KEPT], *rows[-RATINGS_KEPT:]})  # a rater's rows are in order of rating
        raters.append(shard.mark[np.searchsorted(shard.first_row, ends, "right") - 1])
    return raters


def _most_extreme(raters: list[Floats]) -> list[Floats]:
    low, high = (np.array([ratings[end] for ratings in raters]) for end in (0, -1))
    return [raters[at] for at in _extremes(low, high)]


def _extremes(low: Floats, high: Floats) -> set[int]:
    """Give the positions of the raters with the lowest ratings, and of those with the highest."""
    return {*np.argsort(low)[:RATERS_KEPT].tolist(), *np.argsort(high)[-RATERS_KEPT:].tolist()}
