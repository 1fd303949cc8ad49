"""What is known about the items besides their ratings. An item can have several values in a column, such as genres."""

from collections.abc import Collection, Iterable
from functools import reduce
from typing import Any

import polars as pl

from commonscale.core.errors import DataError, OptionError
from commonscale.core.forks import require_polars_threads
from commonscale.core.formatting import quoted
from commonscale.core.options import require
from commonscale.reading.sources.conditions import Condition
from commonscale.reading.sources.table import Table, frame_reader

_UNDESCRIBED = ""  # the key of a row of blanks, which stands for all items without any value
_MOST_LISTS = 64  # whose members are remembered

Members = dict[str, tuple[Any, ...]]
"""The keys of the items that meet a condition, each with the first of its values in each column that do."""


class ItemDetails:
    """The values of the columns that `keep=` names, by the item's key."""

    def __init__(self, names: Iterable[str]) -> None:
        self.values: dict[str, dict[str, tuple[Any, ...]]] = {name: {} for name in names}
        self.dtypes: dict[str, pl.DataType] = {}
        self._lists: dict[str, Members] = {}

    def checked(self, name: str, values: pl.Series | list[Any]) -> pl.Series:
        """Give values in the type of a column, or raise an error if one does not fit it."""
        if name not in self.values:
            raise OptionError(
                "not_kept", "{name} is not among the columns that {--keep} names for this Live.", name=quoted(name)
            )
        given = pl.Series(values, strict=False)
        given = pl.Series(list(map(str, values))) if given.dtype == pl.Object or given.dtype.is_nested() else given
        dtype = self.dtypes.get(name, given.dtype)
        if dtype.is_integer() and given.dtype.is_float():
            return given
        typed = given.cast(dtype, strict=False)
        if typed.null_count():
            raise DataError(
                "unfit_detail",
                "{value} does not fit the column {name}, which holds values of the type {dtype}.",
                value=quoted(values[typed.to_list().index(None)]),
                name=quoted(name),
                dtype=str(dtype),
            )
        return typed

    def put(self, name: str, keys: Iterable[str], values: pl.Series, cleared: Iterable[str] = ()) -> None:
        """Replace all the values of some items in one column. Those that are `cleared` may end with none."""
        found: dict[str, dict[Any, None]] = {key: {} for key in cleared}
        for key, value in zip(keys, values.to_list(), strict=True):
            found.setdefault(key, {})[value] = None
        column = self.values[name]
        if len(values):
            self.dtypes[name] = values.dtype
        for key, distinct in found.items():
            if column.pop(key, ()) != tuple(distinct):
                self._lists.clear()
            if distinct:
                column[key] = tuple(distinct)

    def table(self, name: str) -> tuple[pl.Series, pl.Series]:
        """Give a key and a value for each value of each item in a column."""
        column = self.values[name]
        keys = pl.Series("key", [key for key, values in column.items() for _ in values], pl.String)
        return keys, self._series(name, [value for values in column.values() for value in values])

    def members(self, where: str) -> Members:
        """Find the items of which some values meet a SQL condition."""
        require("where", where, isinstance(where, str), "a SQL condition")
        if not self.values:
            raise OptionError(
                "nothing_kept", "{--where} tests columns about the items. Name them with {--keep} when you make Live."
            )
        if where not in self._lists:
            require_polars_threads("A new condition for top")
            if len(self._lists) >= _MOST_LISTS:
                del self._lists[next(iter(self._lists))]
            self._lists[where] = self._meeting(where)
        return self._lists[where]

    def keys_among(self, members: Members, keys: Collection[str]) -> Collection[str]:
        """Give those of the keys that are `members`. An item without any value is one if a row of blanks is."""
        if _UNDESCRIBED not in members:
            return members.keys() & keys
        return set(keys).difference(*self.values.values()) | (members.keys() & keys)

    def columns(self, keys: Iterable[str], members: Members | None = None) -> list[pl.Series]:
        """Give each column for some items: the first value, or the one by which the item is among the `members`."""
        rows = [members[key] if members and key in members else self._first(key) for key in keys]
        return [self._series(name, [row[at] for row in rows]) for at, name in enumerate(self.values)]

    def _first(self, key: str) -> tuple[Any, ...]:
        return tuple(column.get(key, (None,))[0] for column in self.values.values())

    def _series(self, name: str, values: list[Any]) -> pl.Series:
        return pl.Series(name, values, self.dtypes.get(name, pl.String), strict=False)

    def _meeting(self, where: str) -> Members:
        # Columns go by their positions here, as one of them could be called "key".
        tables = [
            pl.DataFrame(dict(zip(("key", str(at)), self.table(name), strict=True)))
            for at, name in enumerate(self.values)
        ]
        rows = reduce(lambda a, b: a.join(b, on="key", how="full", coalesce=True, maintain_order="left_right"), tables)
        rows = pl.concat([rows, pl.DataFrame({"key": [_UNDESCRIBED]})], how="diagonal")
        cells = rows.drop("key")
        table = Table("This Live", list(self.values), cells.to_series, frame_reader(cells))
        condition = Condition.of(where, table, None)
        tested = [cells.to_series(at) for at in condition.positions.values()]
        met = condition(tested, len(rows), lambda row, name: f"Item {quoted(rows['key'][row])}, column {quoted(name)}")
        return {row[0]: row[1:] for row in rows.filter(met).unique("key", keep="first").iter_rows()}
