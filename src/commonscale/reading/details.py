"""Collects the columns that `keep=` names, which say more about each item and are no part of its id."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate

import polars as pl

from commonscale.core.errors import OptionError
from commonscale.core.formatting import count
from commonscale.core.ids import key_of, keys_of
from commonscale.core.messages import Ids, Message, Quoted
from commonscale.core.options import does_not_apply
from commonscale.reading.layout.named import position
from commonscale.reading.layout.roles import Layout
from commonscale.reading.options import ReadingOptions, column_names
from commonscale.reading.sources.table import Chunk, Table, Task
from commonscale.writing.compound_ids import flattened
from commonscale.writing.details import beside

_SEPARATOR = "\x1f"


def kept_positions(table: Table, options: ReadingOptions) -> list[int]:
    return list(dict.fromkeys(position(table, name, "keep") for name in column_names(options.keep)))


def without_kept(options: ReadingOptions) -> ReadingOptions:
    """Give the options with the kept columns among the ignored ones, so that none is taken for ids or marks."""
    if options.keep is None:
        return options
    return replace(options, ignore=list(dict.fromkeys([*column_names(options.ignore), *column_names(options.keep)])))


@dataclass(frozen=True)
class KeptValues:
    """The first two values of each kept column for each item, which show whether its rows differ. They can be added."""

    columns: list[pl.DataFrame] = field(default_factory=list)
    """For each kept column, a table of `value`, the item's `key` and its `group`."""

    @classmethod
    def of(cls, chunks: Iterable[list[pl.DataFrame]]) -> "KeptValues":
        stacked = (pl.concat(column, how="vertical_relaxed") for column in zip(*filter(None, chunks), strict=True))
        is_early = pl.int_range(pl.len()).over("group", "key") < 2
        return cls([values.unique(maintain_order=True).filter(is_early) for values in stacked])

    def __add__(self, other: "KeptValues") -> "KeptValues":
        return KeptValues.of([self.columns, other.columns])


class Details:
    """Gives a `table` that notes down the kept cells of each item as it is read."""

    def __init__(self, source: Table, layout: Layout, options: ReadingOptions) -> None:
        self._source, self.table = source, source
        self.positions = kept_positions(source, options)
        self._items, self._groups = layout.ids.get("item", []), layout.ids.get("group", [])
        self._chunks: dict[int, list[pl.DataFrame]] = {}
        if not self.positions:
            return
        if not self._items:
            raise does_not_apply("keep", "to a table in which no column names the item")
        if len({source.headers[at] for at in self.positions}) < len(self.positions):
            raise OptionError("column_named_twice", "The columns that {--keep} names must have different headers.")
        self.table = replace(source, read=self._read)

    def values(self) -> KeptValues:
        """Give what was noted down, once the table has been read."""
        return KeptValues.of(chunk for _, chunk in sorted(self._chunks.items()))

    def tables(
        self,
        read_ids: pl.Series,
        ids_by_group: list[pl.Series],
        group_ids: pl.Series | None,
        values: KeptValues | None = None,
    ) -> tuple[list[pl.DataFrame] | None, list[Message]]:
        """Give each group's `item` column with the kept ones beside it, and notes on items that have several values.

        `read_ids` are all the items, as structs where several columns make up their ids. Give the `values` if
        the rows were read elsewhere.
        """
        if not self.positions:
            return None, []
        keys = _keys(read_ids.struct.unnest().get_columns() if read_ids.dtype == pl.Struct else [read_ids])
        item_ids, _ = flattened(read_ids, lambda frame: frame)
        groups = [""] if group_ids is None else [key_of(group) for group in group_ids]
        rows = pl.concat(
            pl.DataFrame({"item": ids}).with_columns(group=pl.lit(group))
            for group, ids in zip(groups, ids_by_group, strict=True)
        ).join(pl.DataFrame({"item": item_ids, "key": keys}), on="item", how="left", maintain_order="left")
        kept, notes = [], []
        for at, column in zip(self.positions, (values or self.values()).columns, strict=True):
            found = column.group_by("group", "key").agg(pl.col("value").first(), n=pl.len())
            found = rows.join(found, on=["group", "key"], how="left", maintain_order="left")
            kept.append(found["value"].alias(self._source.headers[at]))
            if len(varied := found.filter(pl.col("n") > 1)["item"].unique(maintain_order=True)):
                notes.append(
                    Message(
                        "kept_values_differ",
                        "The rows of {items} differ in {column}, and the first is shown: {ids}. "
                        "If they are different items, name that column with {--item} too.",
                        items=count(len(varied), "item"),
                        column=Quoted(self._source.headers[at]),
                        ids=Ids.of("item", varied, len(varied)),
                    )
                )
        whole = beside(rows.select("item"), kept)
        starts = accumulate(map(len, ids_by_group), initial=0)
        return [whole.slice(start, len(ids)) for start, ids in zip(starts, ids_by_group, strict=False)], notes

    def _read(self, wanted: Sequence[int], numeric: Collection[int]) -> Iterator[Task]:
        self._chunks.clear()
        positions = list(dict.fromkeys([*wanted, *self._items, *self._groups, *self.positions]))
        for number, task in enumerate(self._source.read(positions, numeric)):
            yield partial(self._load, number, task, positions, wanted)

    def _load(self, number: int, task: Task, positions: list[int], wanted: Sequence[int]) -> Chunk:
        columns, row_numbers = task()
        cells = dict(zip(positions, columns, strict=True))
        self._chunks[number] = [self._distinct(cells, at) for at in self.positions]
        return Chunk([cells[at] for at in wanted], row_numbers)

    def _distinct(self, cells: dict[int, pl.Series], kept: int) -> pl.DataFrame:
        """Give the distinct values of one kept column for each item of each group, without the blanks."""
        values = cells[kept]
        if values.dtype.is_nested() or values.dtype == pl.Object:  # which not every output could hold
            values = pl.Series([None if value is None else str(value) for value in values.to_list()], dtype=pl.String)
        if values.dtype in (pl.String, pl.Categorical, pl.Enum):
            values = values.cast(pl.String).str.strip_chars().replace("", None)
        ids = {str(at): cells[at] for at in (*self._items, *self._groups)}
        rows = pl.DataFrame(ids | {"value": values}).drop_nulls("value").unique(maintain_order=True)
        group = _keys([rows[str(at)] for at in self._groups]) if self._groups else pl.lit("")
        return rows.select("value", key=_keys([rows[str(at)] for at in self._items]), group=group)


def _keys(parts: list[pl.Series]) -> pl.Series:
    keys = pl.DataFrame({str(at): keys_of(part) for at, part in enumerate(parts)})
    return keys.select(pl.concat_str(pl.all(), separator=_SEPARATOR)).to_series()
