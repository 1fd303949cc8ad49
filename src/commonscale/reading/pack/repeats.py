"""Reports the ratings of an item that the same rater had rated before."""

from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from commonscale.core.arrays import Codes
from commonscale.core.errors import DataError
from commonscale.core.formatting import count
from commonscale.core.ids import key_of
from commonscale.core.messages import Ids, Message, Option
from commonscale.reading.clean.outliers import Locator
from commonscale.reading.parse.coded import CodedChunk
from commonscale.reading.sources.table import Table
from commonscale.reading.vocabulary.headers import (
    IdRole,
)


class Repeats(NamedTuple):
    """How many ratings repeated a pair of a rater and an item, and the ids of one such pair."""

    n_ratings: int
    rater: Any
    item: Any

    @classmethod
    def of(cls, pairs: Codes, ids: dict[IdRole, pl.Series]) -> Self | None:
        """Summarise the codes of the rater and the item of each repeat. Give None if there are none."""
        if not len(pairs):
            return None
        rater, item = pairs[0].tolist()
        item_id = ids["item"][item]
        return cls(len(pairs), ids["rater"][rater], key_of(item_id) if isinstance(item_id, dict) else item_id)

    @property
    def example(self) -> Message:
        return Message(
            "repeat", "{rater} rated {item}", rater=Ids.of("rater", [self.rater]), item=Ids.of("item", [self.item])
        )

    def note(self, duplicates: str | None) -> Message:
        return Message(
            "merged_repeats",
            "Merged {ratings} {how}: for one, {example} more than once.",
            ratings=count(self.n_ratings, "repeated rating"),
            how="so that the last counts" if duplicates == "last" else "into the mean of the pair's ratings",
            example=self.example,
        )


def repeat_error(repeats: Repeats, pair: Codes, rows: CodedChunk, locate: Locator, table: Table) -> DataError:
    """Make the error that names the first two rows of a repeated pair of codes."""
    rater, item = pair.tolist()
    first, again = np.flatnonzero((rows.codes["rater"] == rater) & (rows.codes["item"] == item))[:2]
    return DataError(
        "repeated_rating",
        "{place}: {example} before, in {earlier}. Remove the duplicate, or give {mean} or {last}.",
        place=locate(rows, again, 0),
        example=repeats.example,
        earlier=table.locate(rows.row_numbers[first]).removeprefix(f"{table.name}, "),
        mean=Option("duplicates", "mean"),
        last=Option("duplicates", "last"),
    )
