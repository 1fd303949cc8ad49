"""Chooses the columns whose cells travel beside the coded rows as the source has them, to be read only if needed."""

from typing import NamedTuple

from commonscale.reading.layout.named import weight_column
from commonscale.reading.layout.roles import Layout
from commonscale.reading.layout.times import time_columns
from commonscale.reading.options import ReadingOptions
from commonscale.reading.sources.table import Table


class RawColumns(NamedTuple):
    """The positions of the columns that say more about a rating than its ids and its marks."""

    times: tuple[int, ...] = ()
    """The column of times, and then any others that could as well be meant."""
    weight: int | None = None
    contexts: tuple[int, ...] = ()
    """The columns that are named like contexts, which the options did not ask for."""

    @property
    def positions(self) -> list[int]:
        """The columns whose cells are kept."""
        return list(dict.fromkeys([*self.times[:1], *([] if self.weight is None else [self.weight]), *self.contexts]))


def raw_columns(table: Table, layout: Layout, options: ReadingOptions, contexts: tuple[int, ...] = ()) -> RawColumns:
    return RawColumns(tuple(time_columns(table, layout, options)), weight_column(table, options), contexts)
