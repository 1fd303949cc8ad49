"""From any source to ratings that are ready to score."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import polars as pl

from commonscale.core.errors import DataError, NoRatings
from commonscale.core.formatting import count, listing
from commonscale.core.progress import track
from commonscale.core.ratings import Ratings
from commonscale.reading.clean import ids as tidy
from commonscale.reading.layout.columns import Layout, find_layout
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pack.assembly import ratings_of
from commonscale.reading.parse.coded import Coded
from commonscale.reading.parse.entries import read_entries
from commonscale.reading.sources.dispatch import label_of, open_table
from commonscale.reading.sources.id_lists import named_by_list
from commonscale.reading.sources.table import Table
from commonscale.writing.frames import Export, exporter, joined_ids, with_id_parts


@dataclass(frozen=True)
class Reading:
    label: str
    """A file's name without its folder, a database's URL without its secrets, or a stand-in."""
    groups: list[Ratings]
    group_ids: pl.Series | None
    """With `by=`: the name of each group. Otherwise there is one group."""
    notes: list[str]
    export: Export


def read(source: Any, options: ReadingOptions, *, is_whole: bool = True) -> Reading:
    """Among only some of the ratings, a row of totals cannot be told from a rater of that name."""
    with ExitStack() as resources:
        table, options = open_table(source, options, resources)
        layout = find_layout(table, options)
        coded = Coded.of(track(read_entries(table, layout, options), "Reading"))
    notes = [*table.notes, *layout.notes, *_clean(coded, table, layout, options, is_whole)]
    export = exporter(source, table, layout)
    if (item_ids := coded.ids["item"]).dtype == pl.Struct:
        coded.ids["item"] = joined_ids(item_ids)
        export = with_id_parts(export, coded.ids["item"], item_ids)
    parts = coded.groups() if "group" in coded.ids else [coded]
    groups = [ratings_of(part, table, layout, options) for part in parts]
    group_ids = coded.ids["group"].sort() if "group" in coded.ids else None
    return Reading(label_of(source), groups, group_ids, notes, export)


def _clean(coded: Coded, table: Table, layout: Layout, options: ReadingOptions, is_whole: bool) -> Iterator[str]:
    if not table.is_typed:
        tidy.join_spellings(coded)
    tidy.drop_nameless(coded)
    if is_whole and not layout.across:
        yield from tidy.drop_summaries(coded)
    require_ratings(coded, table.name, bool(coded.parts))
    nameless, roles = coded.dropped["nameless"], " or ".join(coded.ids)
    if not table.is_typed and nameless > max(2, coded.n_rows / 4):
        raise DataError(
            f"{table.name}: {count(nameless, 'row')} have a mark but no {roles}. If a name stands once for several "
            "rows, as in merged cells, fill it down. Otherwise delete those rows."
        )
    for role, ids in coded.ids.items():
        columns = layout.ids.get(role, [])
        coded.ids[role] = table.final_ids(columns[0], ids) if len(columns) == 1 else ids
        if (id_list := getattr(options, f"{role}_ids", None)) is not None:
            coded.ids[role] = named_by_list(coded.ids[role], id_list, role, table, layout, coded.dropped["read"])
    yield from dropped_notes(coded, roles)
    yield from tidy.near_duplicates(coded)


def require_ratings(coded: Coded, name: str, has_ratings: bool) -> None:
    if not has_ratings:
        cause = ": every row lacks a mark or an id" if coded.dropped["unrated"] + coded.dropped["nameless"] else ""
        raise NoRatings(f"{name} holds no ratings{cause}.")


def dropped_notes(coded: Coded, roles: str) -> Iterator[str]:
    causes = {
        "unrated": "with a blank or missing rating",
        "nameless": f"with a blank {roles}",
        "header": "with the header again",
        "empty": "with nothing in it",
    }
    for cause, phrase in causes.items():
        if rows := coded.dropped[cause]:
            yield f"Left out {count(rows, 'row')} {phrase if rows == 1 else phrase.replace(' it', ' them')}."
    if coded.summaries:
        rows = coded.dropped["summary"]
        extent = count(rows, "row") if rows else count(len(coded.summaries), "row or column", "rows or columns")
        yield f"Left out {extent} of totals or averages: {listing(coded.summaries)}."
    if rows := coded.dropped["partial"]:
        yield f"In {count(rows, 'row')} some criteria are blank, so the rest were averaged."
