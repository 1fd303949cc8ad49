"""Draws a table for a person to read, within the terminal's width."""

import polars as pl
from rich.box import Box
from rich.cells import cell_len
from rich.console import Console
from rich.segment import SegmentLines
from rich.table import Table
from rich.text import Text

from commonscale.core.formatting import printable
from commonscale.writing.cells import holds_numbers, rounded

_RANKING_COLUMNS = {"group", "item", "rank", "score", "n", "mean", "low", "high", "primitive", "rank_low", "chance"}
_HEADERS = {"rank_low": "ranks"}
_GAP = 2
_CUT = "╌"
# A line below the header, and another between sections. The rows of a box are described in Rich's `Box`.
_BOX = Box(f"    \n    \n ── \n    \n{_CUT * 4}\n    \n    \n    \n")


def print_table(table: pl.DataFrame, cut: int | None) -> None:
    """Print a table. In a ranking, the rows that make the `cut` are bold and have a line below them."""
    console, cells = Console(), _as_text(table)
    numbers = {column.name for column in table if holds_numbers(column)}
    if "rank" in cells and "item" in cells and _width(cells) > console.width:
        cells = _with_details_in_item(cells)
    view = Table(box=_BOX, pad_edge=False, collapse_padding=True, show_edge=False)
    for name in cells:
        no_wrap = (name in numbers and " " not in name) or name == "method"
        header = Text(printable(_HEADERS.get(name, name)))
        view.add_column(header, justify="right" if name in numbers else "left", no_wrap=no_wrap, overflow="fold")
    is_in = (table["rank"] <= cut).to_list() if cut else [False] * len(table)
    for at, row in enumerate(zip(*cells.values(), strict=True)):
        is_last_in = is_in[at] and is_in[at + 1 : at + 2] == [False]
        view.add_row(*map(Text, row), style="bold" if is_in[at] else None, end_section=is_last_in)
    console.line()
    for line in console.render_lines(view, pad=False):
        if set(text := "".join(segment.text for segment in line)) == {_CUT}:
            console.print(Text(f" cut: top {cut:,} ".center(len(text), _CUT)))
        else:
            console.print(SegmentLines([line], new_lines=True))
    console.line()


def _as_text(table: pl.DataFrame) -> dict[str, list[str]]:
    """Give each column's cells. The two ends of a range of ranks share one."""
    if "rank_low" in table.columns:
        low, high = pl.col("rank_low"), pl.col("rank_high")
        ranks = pl.when(low == high).then(low.cast(pl.String)).otherwise(pl.format("{}-{}", low, high))
        table = table.with_columns(rank_low=ranks).drop("rank_high")
    return dict(zip(table.columns, rounded(table.get_columns()), strict=True))


def _width(cells: dict[str, list[str]]) -> int:
    return sum(max(map(cell_len, [_HEADERS.get(name, name), *column])) + _GAP for name, column in cells.items()) - _GAP


def _with_details_in_item(cells: dict[str, list[str]]) -> dict[str, list[str]]:
    """Make one column of the item and its kept columns, as several narrow ones would break every word."""
    merged = ["item", *(name for name in cells if name not in _RANKING_COLUMNS)]
    joined = [" · ".join(filter(None, row)) for row in zip(*(cells[name] for name in merged), strict=True)]
    return {
        " · ".join(merged) if name == "item" else name: joined if name == "item" else column
        for name, column in cells.items()
        if name in _RANKING_COLUMNS
    }
