"""The little that the driver must know of all partitions before it can score them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats
from commonscale.core.errors import DataError
from commonscale.core.formatting import flag
from commonscale.core.shard import Shard
from commonscale.reading.clean.outliers import check_marks
from commonscale.reading.options import ReadingOptions
from commonscale.reading.parse.coded import Coded, Part
from commonscale.reading.spark.executors import NAME, Packed

# Whether a mark is a slip shows in the ends of the boldest raters' records.
BOLDEST, ENDS = 24, 6


@dataclass
class Survey:
    coded: Coded
    """The items' ids, and the counts of dropped rows."""
    rater_ids: pl.Series | None
    """Empty: it only says of what type they are."""
    faults: list[str]
    n_repeats: int
    repeated: str
    bold: list[Floats]

    @classmethod
    def of(cls, packed: Packed) -> "Survey":
        ids = next((shard.rater.clear() for shard in packed.shards if isinstance(shard.rater, pl.Series)), None)
        bold = _boldest([marks for shard in packed.shards for marks in _bold_records(shard)])
        return cls(packed.coded, ids, packed.faults[:1], packed.n_repeats, packed.repeated, bold)

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            Coded.joined([self.coded, other.coded]),
            other.rater_ids if self.rater_ids is None else self.rater_ids,
            (self.faults + other.faults)[:1],
            self.n_repeats + other.n_repeats,
            self.repeated or other.repeated,
            _boldest(self.bold + other.bold),
        )

    def check(self, options: ReadingOptions) -> None:
        if self.faults:
            raise DataError(self.faults[0])
        if self.n_repeats and options.duplicates == "error":
            raise DataError(
                f"{NAME}: {self.repeated} twice. Remove the duplicates, or give {flag('duplicates', 'mean')}."
            )
        if self.bold and options.scale is None:
            marks = options.sign * np.concatenate(self.bold)
            raters = np.repeat(np.arange(len(self.bold), dtype=np.uint32), list(map(len, self.bold)))
            codes = {} if self.rater_ids is None else {"rater": raters}
            check_marks(Coded([Part(codes, [marks], range(len(marks)))], {}), None, lambda *_: NAME)


def _bold_records(shard: Shard) -> list[Floats]:
    starts, records = shard.rater_rows, []
    for rater in _extremes(shard.mark[shard.first_mark[:-1]], shard.mark[shard.first_mark[1:] - 1]):
        rows = range(starts[rater], starts[rater + 1])
        records.append(shard.mark[np.searchsorted(shard.first_row, sorted({*rows[:ENDS], *rows[-ENDS:]}), "right") - 1])
    return records


def _boldest(records: list[Floats]) -> list[Floats]:
    low, high = (np.array([marks[end] for marks in records]) for end in (0, -1))
    return [records[at] for at in _extremes(low, high)]


def _extremes(low: Floats, high: Floats) -> set[int]:
    return {*np.argsort(low)[:BOLDEST].tolist(), *np.argsort(high)[-BOLDEST:].tolist()}
