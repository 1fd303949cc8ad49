"""The command that shows how a source would be read."""

from collections.abc import Iterator
from typing import Any, Literal

import click
import polars as pl

from commonscale.cli import flags
from commonscale.cli.show import print_notes, show_table
from commonscale.core.errors import DataError, OptionError
from commonscale.core.formatting import count, quoted
from commonscale.core.messages import Ids, Message
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.reading.layout.roles import Layout
from commonscale.reading.options import ReadingOptions
from commonscale.reading.parse.raw import RawColumns
from commonscale.reading.pipeline import read
from commonscale.reading.sources.table import Table
from commonscale.signatures import reading_options

EXAMPLES, MOST_NAMED, MOST_MARKS = 3, 12, 15


@click.command(short_help="Show how a file would be read, and rank nothing.")
@flags.source_argument
@flags.option_flags(ReadingOptions.names())
def inspect(source: flags.Files, **options: Any) -> None:
    """Show each column's role, the marks, raters and items that are found, and what is left out."""
    views: list[pl.DataFrame] = []
    try:
        reading = read(source, reading_options(flags.given(options)), watch=lambda *seen: views.append(_columns(*seen)))
    except (DataError, OptionError):
        if views:  # the columns help to answer the question
            show_table(views[-1], top=len(views[-1]))
        raise
    show_table(views[-1], top=len(views[-1]))
    print_notes(_found(reading.groups), "Found: ")
    print_notes(dict.fromkeys([*reading.notes, *(note for group in reading.groups for note in group.notes)]))


def _columns(table: Table, layout: Layout | None, kept: list[int], raw: RawColumns) -> pl.DataFrame:
    """Give a row for each column. Without a layout, no role is known yet."""
    roles = dict.fromkeys(kept, "kept") | dict.fromkeys(raw.times[:1], "time") | dict.fromkeys(raw.contexts, "context")
    if raw.weight is not None:
        roles[raw.weight] = "weight"
    if layout is not None:
        roles |= {at: str(role) for role, positions in layout.ids.items() for at in positions}
        roles |= dict.fromkeys(layout.rater_columns, "rater")
        marks = {None: "marks", "rater": "one rater's marks", "item": "marks for one item"}[layout.across]
        roles |= dict.fromkeys(layout.rating_columns, marks)
    rows = [
        (at + 1, header, roles.get(at, "undecided" if layout is None else "not scored"), _examples(table.peek(at)))
        for at, header in enumerate(table.headers)
    ]
    return pl.DataFrame(rows, ["place", "column", "role", "examples"], orient="row")


def _examples(cells: pl.Series) -> str:
    values = list(dict.fromkeys(str(cell) for cell in cells.drop_nulls().to_list()))
    return ", ".join(quoted(value) for value in values[:EXAMPLES])


def _found(groups: list[Ratings]) -> Iterator[Message]:
    marks = pl.concat(group.engine.table(_marks) for group in groups)
    marks = marks.group_by(pl.col("mark") * groups[0].sign + 0.0).sum().sort("mark")
    if len(marks) <= MOST_MARKS:
        given = ", ".join(f"{mark:g} ({count(n, 'time')})" for mark, n in marks.iter_rows())
    else:
        given = f"{len(marks):,} values from {marks['mark'][0]:g} to {marks['mark'][-1]:g}"
    yield Message(
        "marks_found",
        "{ratings}, of which the {best} is best: {given}.",
        ratings=count(marks["n"].sum(), "rating"),
        best="highest" if groups[0].sign > 0 else "lowest",
        given=given,
    )
    yield _named("item", [group.item_ids for group in groups])
    if raters := [group.rater_ids for group in groups if group.rater_ids is not None]:
        yield _named("rater", raters)
    if contexts := [group.contexts.ids for group in groups if group.contexts is not None]:
        yield _named("context", contexts)


def _marks(shard: Shard) -> pl.DataFrame:
    return pl.DataFrame({"mark": shard.mark, "n": shard.uses}).cast({"n": pl.Int64}).group_by("mark").sum()


def _named(role: Literal["rater", "item", "context"], parts: list[pl.Series]) -> Message:
    ids = pl.concat(parts).unique(maintain_order=True)
    named = Ids.of(role, ids, len(ids), most=MOST_NAMED)
    return Message(f"{role}s_found", "{how_many}: {ids}.", how_many=count(len(ids), role), ids=named)
