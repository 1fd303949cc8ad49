"""From any source to ratings that are ready to score."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from commonscale.core.arrays import Codes, Floats
from commonscale.core.errors import DataError, NoRatings
from commonscale.core.options import Options
from commonscale.core.packing import Rows
from commonscale.core.progress import track
from commonscale.core.ratings import Ratings
from commonscale.core.words import count, flag, listing, quoted
from commonscale.engines.sharding import into_shards
from commonscale.engines.threads import drained
from commonscale.io import tidy
from commonscale.io.coded import Coded, Part
from commonscale.io.entries import read_entries
from commonscale.io.export import Export, exporter, joined_ids, with_id_parts
from commonscale.io.layout import Layout, find_layout
from commonscale.io.sources import label_of, open_table
from commonscale.io.sources.id_lists import named_by_list
from commonscale.io.strays import Place, check_marks
from commonscale.io.table import Table

_BLOCK = 4096  # rows that stand in for a rater where the data names none


@dataclass(frozen=True)
class Reading:
    label: str
    """A file's name without its folder, a database's URL without its secrets, or a stand-in."""
    groups: list[Ratings]
    group_ids: pl.Series | None
    """With `by=`: the name of each group. Otherwise there is one group."""
    notes: list[str]
    export: Export


def read(source: Any, options: Options, *, is_whole: bool = True) -> Reading:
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
    groups = [_ratings(part, table, layout, options) for part in parts]
    group_ids = coded.ids["group"].sort() if "group" in coded.ids else None
    return Reading(label_of(source), groups, group_ids, notes, export)


def _clean(coded: Coded, table: Table, layout: Layout, options: Options, is_whole: bool) -> Iterator[str]:
    if not table.is_typed:
        tidy.join_spellings(coded)
    tidy.drop_nameless(coded)
    if is_whole and not layout.across:
        yield from tidy.drop_summaries(coded)
    if not coded.parts:
        cause = ": every row lacks a mark or an id" if coded.dropped["unrated"] + coded.dropped["nameless"] else ""
        raise NoRatings(f"{table.name} holds no ratings{cause}.")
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
    yield from _dropped(coded, roles)
    yield from tidy.near_twins(coded)


def _dropped(coded: Coded, roles: str) -> Iterator[str]:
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


def _ratings(coded: Coded, table: Table, layout: Layout, options: Options) -> Ratings:
    place = partial(_place, table, layout, coded.ids)
    check_marks(coded, options.scale, place)
    has_raters = "rater" in coded.ids
    traceable = coded.whole() if has_raters and options.duplicates == "error" else None
    batches, n_raters = [], len(coded.ids.get("rater", ()))
    for part in drained(coded.parts):
        if not has_raters:
            part.lengths = np.diff(np.arange(0, len(part.numbers), _BLOCK), append=len(part.numbers))
            part.codes["rater"] = np.arange(n_raters, n_raters := n_raters + len(part.lengths), dtype=np.uint32)
        rating = _weighted_mean(part.marks, layout.weights)
        rating = np.negative(rating, dtype=np.result_type(rating, np.int16)) if options.lower_is_better else rating
        batches.append(Rows(part.codes["rater"], part.codes["item"], rating, part.lengths))
    engine, repeats = into_shards(batches, n_raters, len(coded.ids["item"]), options.duplicates if has_raters else None)
    notes = (_repeats(repeats, coded, traceable, place, table.unit, options),) if len(repeats) else ()
    ratings = Ratings(engine, coded.ids["item"], coded.ids.get("rater"), notes)
    return ratings.at_least(options.min_item_ratings, options.min_rater_ratings)


def _place(table: Table, layout: Layout, ids: dict[str, pl.Series], part: Part, row: int, criterion: int) -> str:
    column = (
        ids[layout.across][int(part.column(layout.across)[row])]
        if layout.across
        else table.headers[layout.marks[criterion]]
    )
    return table.place(part.numbers[row], column)


def _weighted_mean(marks: list[Floats], weights: list[float]) -> Floats:
    if len(marks) == 1:
        return marks[0]
    grid, weight = np.array(marks, np.float64), np.array(weights)[:, None]
    mean: Floats = np.nansum(grid * weight, axis=0) / (weight * ~np.isnan(grid)).sum(axis=0)
    return mean


def _repeats(repeats: Codes, coded: Coded, traceable: Part | None, place: Place, unit: str, options: Options) -> str:
    rater, item = repeats[0].tolist()
    pair = f"{quoted(coded.ids['rater'][rater])} rated {quoted(coded.ids['item'][item])}"
    if traceable is not None:
        first, again = np.flatnonzero((traceable.codes["rater"] == rater) & (traceable.codes["item"] == item))[:2]
        raise DataError(
            f"{place(traceable, again, 0)}: {pair} before, in {unit} {traceable.numbers[first]}. Remove the duplicate, "
            f"or give {flag('duplicates', 'mean')} or last."
        )
    merged = "into the mean of the pair's ratings" if options.duplicates == "mean" else "so that the last counts"
    return f"Merged {count(len(repeats), 'repeated rating')} {merged}: for one, {pair} more than once."
