"""Reads what a chair says about pairs of a rater and an item: conflicts, bids and finished reviews."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.ids import key_of, keys_of
from commonscale.core.messages import Ids, Option, Quoted
from commonscale.planning.headers import Role, columns_about, id_columns, is_known
from commonscale.planning.lists import load
from commonscale.planning.names import Directory
from commonscale.reading.vocabulary.headers import role_of

CONFLICT = float("-inf")
"""The bid of a rater who declares a conflict."""

_BIDS_IN_WORDS = {
    **dict.fromkeys(("yes", "eager", "high"), 2.0),
    **dict.fromkeys(("maybe", "willing", "medium"), 1.0),
    "neutral": 0.0,
    "low": -1.0,
    **dict.fromkeys(("no", "not willing", "none"), -2.0),
    **dict.fromkeys(("conflict", "coi"), CONFLICT),
}
_NO_CONFLICT = ["", "0", "0.0", "no", "n", "false", "none", "-", "n/a"]

Pair = tuple[str, str]
"""The keys of a rater and an item."""


class PairReader:
    """Reads pairs. A name that is on neither list is an error, as a slip in it would lose a conflict."""

    def __init__(self, raters: Directory, items: Directory) -> None:
        self._directories: dict[Role, Directory] = {"rater": raters, "item": items}

    def conflicts(self, source: Any) -> set[Pair]:
        """Read pairs, a dict of each rater's items, or a grid in which a conflict is any sign but a blank or a no."""
        cells = self._cells(source, "conflicts", "conflict")
        return self.pairs(cells.filter(~pl.col("value").str.to_lowercase().is_in(_NO_CONFLICT)), "conflicts")

    def bids(self, source: Any) -> pl.DataFrame:
        """Read triples, pairs that each stand for a bid of 1, a dict, or a grid. Of two bids, the lower counts."""
        text = pl.col("value").str.to_lowercase()
        number = text.str.replace(",", ".").cast(pl.Float64, strict=False)
        bid = pl.when(number.is_finite()).then(number).otherwise(text.replace_strict(_BIDS_IN_WORDS, default=None))
        cells = self._cells(source, "bids", "bid").filter(pl.col("value") != "").with_columns(bid=bid)
        if len(unread := cells.filter(pl.col("bid").is_null())):
            template = "A bid is a number, 'yes', 'maybe', 'no' or 'conflict', not {bid}."
            raise DataError("bad_bid", template, bid=Quoted(unread["value"][0]))
        return self._resolved(cells.drop("value"), "bids").group_by("rater", "item").min()

    def reviews(self, source: Any) -> set[Pair]:
        """Read the pairs that a list of finished reviews names. A row with a blank rating is not one."""
        return self.pairs(self._cells(source, "done", "rating").filter(pl.col("value") != ""), "done")

    def pairs(self, cells: pl.DataFrame, option: str) -> set[Pair]:
        """Give the pairs that the text under `rater` and `item` stands for."""
        return set(self._resolved(cells.select("rater", "item"), option).rows())

    def _resolved(self, cells: pl.DataFrame, option: str) -> pl.DataFrame:
        """Put keys in the place of names. A cell may list several raters or items, or none."""
        for role in self._directories:
            found = self._keys(set(cells[role].unique()), role, option)
            rows = [(cell, key) for cell, keys in found.items() for key in keys]
            keys = pl.DataFrame(rows, {role: pl.String, "key": pl.String}, orient="row")
            cells = cells.join(keys, on=role).with_columns(pl.col("key").alias(role)).drop("key")
        return cells

    def _keys(self, cells: set[Any], role: Role, option: str) -> dict[Any, set[str]]:
        found = {cell: self._directories[role].find_all(cell) for cell in cells}
        if unknown := sorted(key_of(cell) for cell, (_, names) in found.items() if names and is_yes(cell)):
            raise DataError(
                "unknown_id_in_pairs",
                "{option} names {ids}, which is not among the {role}s. Correct or remove it.",
                option=Option(option),
                ids=Ids.of(role, unknown),
                role=role,
            )
        return {cell: keys for cell, (keys, _) in found.items()}

    def _cells(self, source: Any, option: str, topic: str) -> pl.DataFrame:
        """Give a `rater`, an `item` and a `value` for each thing said. Where pairs are only listed, the value is 1."""
        if isinstance(source, Mapping) and sum(is_known(str(key)) for key in source) < 2:
            source = list(_flattened(source))
        rows, has_header = load(source, option)
        if rows.is_empty():
            return cells_of(pl.Series([]), pl.Series([]))
        if not has_header and rows.width in (2, 3) and not self._across(rows.row(0)[1:]):
            return cells_of(*rows)
        headers, body = (rows.columns, rows) if has_header else (list(rows.row(0)), rows[1:])
        if across := self._across(headers[1:]):
            down, *columns = body
            cells = pl.concat(
                cells_of(down, pl.Series([key_of(header)] * len(down)), column)
                for header, column in zip(headers[1:], columns, strict=True)
            )
            return cells if across == "item" else cells.rename({"rater": "item", "item": "rater"})
        raters = id_columns(rows.columns, "rater")
        raters = [name for name in raters if role_of(name) == "rater"] or raters
        others = [name for name in rows.columns if name not in raters[:1]]
        values = columns_about(others, topic)
        items = [name for name in id_columns(others, "item") if name not in raters] or values[:1]
        if not raters or not items:
            raise DataError(
                "pairs_without_columns", "{option} needs two columns, headed 'rater' and 'item'.", option=Option(option)
            )
        values = [name for name in values if name != items[0]]
        if topic == "bid" and not values:
            values = [name for name in others if name != items[0]][-1:]
        return cells_of(*rows.select(raters[0], items[0], *values[:1]))

    def _across(self, headers: Sequence[Any]) -> Role | None:
        """Say whose names head the columns, if those of several raters or items do."""
        for role in ("item", "rater"):
            if len(headers) > 2 and 2 * sum(bool(self._directories[role].find(header)) for header in headers) > len(
                headers
            ):
                return role
        return None


def cells_of(raters: pl.Series, items: pl.Series, values: pl.Series | None = None) -> pl.DataFrame:
    """Put some columns together as text. Without values, each row has a 1."""
    values = pl.repeat("1", len(raters), eager=True) if values is None else values.cast(pl.String)
    return pl.DataFrame({"rater": keys_of(raters), "item": keys_of(items), "value": keys_of(values)})


def _flattened(source: Mapping[Any, Any]) -> Iterator[tuple[Any, Any, Any]]:
    """Unpack `{rater: item}`, `{rater: [item]}`, `{rater: {item: value}}` and `{(rater, item): value}`."""
    for key, value in source.items():
        if isinstance(key, tuple) and len(key) == 2:
            yield key[0], key[1], value
        elif isinstance(value, Mapping):
            yield from ((key, item, each) for item, each in value.items())
        else:
            items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
            yield from ((key, item, 1) for item in items)


def is_yes(cell: Any) -> bool:
    return key_of(cell).casefold() not in _NO_CONFLICT
