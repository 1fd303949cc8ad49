"""Reads what a chair says about pairs of a rater and an item: conflicts, bids and finished reviews."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.ids import key_of
from commonscale.core.messages import Ids, Option, Quoted
from commonscale.core.options import is_finite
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
_NO_CONFLICT = {"", "0", "no", "n", "false", "none", "-", "n/a"}

Pair = tuple[str, str]
"""The keys of a rater and an item."""


class PairReader:
    """Reads pairs. A name that is on neither list is an error, as a slip in it would lose a conflict."""

    def __init__(self, raters: Directory, items: Directory) -> None:
        self._directories: dict[Role, Directory] = {"rater": raters, "item": items}

    def conflicts(self, source: Any) -> set[Pair]:
        """Read pairs, a dict of each rater's items, or a grid in which a conflict is any sign but a blank or a no."""
        cells = self._cells(source, "conflicts", "conflict")
        return self.pairs(((rater, item) for rater, item, sign in cells if _is_yes(sign)), "conflicts")

    def bids(self, source: Any) -> dict[Pair, float]:
        """Read triples, pairs that each stand for a bid of 1, a dict, or a grid. Of two bids, the lower counts."""
        bids: dict[Pair, float] = {}
        cells = [cell for cell in self._cells(source, "bids", "bid") if key_of(cell[2])]
        raters, items = (
            self._keys({cell[at] for cell in cells}, role, "bids") for at, role in enumerate(self._directories)
        )
        numbers = {cell: _bid(cell) for cell in {cell[2] for cell in cells}}
        for rater, item, cell in cells:
            for pair in product(raters[rater], items[item]):
                bids[pair] = min(numbers[cell], bids.get(pair, numbers[cell]))
        return bids

    def reviews(self, source: Any) -> set[Pair]:
        """Read the pairs that a list of finished reviews names."""
        return self.pairs(((rater, item) for rater, item, _ in self._cells(source, "done", None)), "done")

    def pairs(self, named: Iterable[tuple[Any, Any]], option: str) -> set[Pair]:
        """Give the pairs that some cells stand for. A cell may list several raters or items, or none."""
        named = list(named)
        raters = self._keys({rater for rater, _ in named}, "rater", option)
        items = self._keys({item for _, item in named}, "item", option)
        return {pair for rater, item in named for pair in product(raters[rater], items[item])}

    def _keys(self, cells: set[Any], role: Role, option: str) -> dict[Any, set[str]]:
        found = {cell: self._directories[role].find_all(cell) for cell in cells}
        if unknown := sorted(key_of(cell) for cell, (_, names) in found.items() if names and _is_yes(cell)):
            raise DataError(
                "unknown_id_in_pairs",
                "{option} names {ids}, which is not among the {role}s. Correct or remove it.",
                option=Option(option),
                ids=Ids.of(role, unknown),
                role=role,
            )
        return {cell: keys for cell, (keys, _) in found.items()}

    def _cells(self, source: Any, option: str, topic: str | None) -> Iterable[tuple[Any, Any, Any]]:
        """Give a rater, an item and a value for each thing said. Where pairs are only listed, the value is 1."""
        if isinstance(source, Mapping) and not (
            len(source) > 1 and all(is_known(str(key)) for key in list(source)[:2])
        ):
            source = list(_flattened(source))
        rows, has_header = load(source, option)
        if rows.is_empty():
            return []
        if not has_header and rows.width in (2, 3) and not self._across(rows.row(0)[1:]):
            return ((rater, item, *value, 1)[:3] for rater, item, *value in rows.iter_rows())
        headers, body = (rows.columns, rows) if has_header else (list(rows.row(0)), rows[1:])
        if across := self._across(headers[1:]):
            cells = (
                (row[0], header, cell)
                for row in body.iter_rows()
                for header, cell in zip(headers[1:], row[1:], strict=True)
            )
            return cells if across == "item" else ((rater, item, cell) for item, rater, cell in cells)
        raters = id_columns(rows.columns, "rater")
        raters = [name for name in raters if role_of(name) == "rater"] or raters
        others = [name for name in rows.columns if name not in raters[:1]]
        values = columns_about(others, topic) if topic else []
        items = [name for name in id_columns(others, "item") if name not in raters] or values[:1]
        if not raters or not items:
            raise DataError(
                "pairs_without_columns", "{option} needs two columns, headed 'rater' and 'item'.", option=Option(option)
            )
        values = [name for name in values if name != items[0]]
        if topic == "bid" and not values:
            values = [name for name in others if name != items[0]][-1:]
        return zip(rows[raters[0]], rows[items[0]], rows[values[0]] if values else [1] * len(rows), strict=True)

    def _across(self, headers: Sequence[Any]) -> Role | None:
        """Say whose names head the columns, if those of several raters or items do."""
        for role in ("item", "rater"):
            if len(headers) > 2 and 2 * sum(bool(self._directories[role].find(header)) for header in headers) > len(
                headers
            ):
                return role
        return None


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


def _is_yes(cell: Any) -> bool:
    return key_of(cell).casefold() not in _NO_CONFLICT


def _bid(cell: Any) -> float:
    text = key_of(cell).casefold()
    if text in _BIDS_IN_WORDS:
        return _BIDS_IN_WORDS[text]
    number = (
        pl.Series([text.replace(",", ".")]).cast(pl.Float64, strict=False).item() if isinstance(cell, str) else cell
    )
    if not is_finite(number):
        raise DataError(
            "bad_bid", "A bid is a number, 'yes', 'maybe', 'no' or 'conflict', not {bid}.", bid=Quoted(cell)
        )
    return float(number)
