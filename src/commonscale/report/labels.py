"""What a reader knows each item and rater by."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from commonscale.core.formatting import printable
from commonscale.core.ids import key_of, keys_of
from commonscale.reading.reviews import is_title

LEAST_DISTINCT = 0.8  # A track or a year is shared by many items, and a title is not.
LONGEST_TITLE = 150  # characters on average, past which a column is more like an abstract
_LETTER = r"\p{L}"


def label(value: Any, noun: str) -> str:
    """Give an id as it reads in a sentence. A bare number would read as a count, so it gets its noun: "Item 7"."""
    text = printable(value)
    return f"{noun} {text}" if text.lstrip("-").replace(".", "", 1).isdecimal() else text


@dataclass(frozen=True)
class ItemLabels:
    """Calls items by their titles, where a kept column holds them, and otherwise by their ids."""

    details: pl.DataFrame | None = None
    """The columns that `keep=` names, after a column `item`."""

    def of(self, ids: pl.Series) -> list[str]:
        """Give each item's title or id. Items that share a title get their ids after it."""
        titles = [None] * len(ids) if self._title_column is None else self._kept(ids)[self._title_column]
        return [
            printable(f"{title} ({item})" if title in self._shared_titles else title) if title else label(item, "Item")
            for item, title in zip(ids, titles, strict=True)
        ]

    def about(self, ids: pl.Series) -> list[str]:
        """Give what else is known of each item: its id if a title stands for it, and the other kept columns."""
        if self.details is None or self.details.width == 1:
            return [""] * len(ids)
        kept = self._kept(ids)
        if (title := self._title_column) is not None:
            is_id_unseen = (pl.col(title) != "") & ~pl.col(title).is_in(list(self._shared_titles))
            kept = kept.with_columns(pl.when(is_id_unseen).then(pl.lit(ids)).alias(title))
        return [printable(" · ".join(str(cell) for cell in row if key_of(cell))) for row in kept.iter_rows()]

    def _kept(self, ids: pl.Series) -> pl.DataFrame:
        assert self.details is not None
        return keys_of(ids).to_frame("item").join(self._by_key, on="item", how="left", maintain_order="left")[:, 1:]

    @cached_property
    def _by_key(self) -> pl.DataFrame:
        assert self.details is not None
        return self.details.with_columns(item=keys_of(self.details["item"]))

    @cached_property
    def _title_column(self) -> str | None:
        """The column that is headed as a title or, where the ids are codes, the first that reads like one."""
        if self.details is None:
            return None
        texts = [column.drop_nulls() for column in self.details.drop("item") if column.dtype == pl.String]
        headed = [column for column in texts if is_title(column.name)]
        are_codes = keys_of(self.details["item"]).str.contains(r"\d").all()
        titles = sorted(headed, key=lambda column: "title" not in column.name.lower())
        titles += [column for column in texts if are_codes and _reads_like_titles(column)]
        return titles[0].name if titles else None

    @cached_property
    def _shared_titles(self) -> set[str]:
        titles = self._by_key[self._title_column or "item"].drop_nulls()
        return set(titles.filter(titles.is_duplicated()))


def _reads_like_titles(column: pl.Series) -> bool:
    is_distinct = column.filter(column.str.contains(_LETTER)).n_unique() > LEAST_DISTINCT * len(column)
    return is_distinct and column.str.len_chars().sum() <= LONGEST_TITLE * len(column)
