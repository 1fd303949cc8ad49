"""Runs the steps of the clean stage that concern a source as a whole."""

from typing import Any

import polars as pl

from commonscale.core.errors import OptionError
from commonscale.core.messages import Message, Option
from commonscale.reading.clean.contexts import guess_contexts
from commonscale.reading.clean.counts import check_blank_ids, no_ratings_error, row_notes
from commonscale.reading.clean.exclusions import all_excluded_error, exclude, unrated_items
from commonscale.reading.clean.ids import merge_spellings, near_duplicates
from commonscale.reading.clean.latest import resolve_latest
from commonscale.reading.clean.outliers import cell_locator
from commonscale.reading.clean.self_ratings import self_ratings
from commonscale.reading.clean.sentinels import check_sentinels
from commonscale.reading.clean.totals import drop_totals
from commonscale.reading.layout.roles import Layout
from commonscale.reading.options import ReadingOptions
from commonscale.reading.parse.coded import CodedRatings
from commonscale.reading.sources.id_lists import load_ids
from commonscale.reading.sources.table import Table
from commonscale.reading.vocabulary.headers import IdRole


def clean(
    coded: CodedRatings, table: Table, layout: Layout, options: ReadingOptions, *, is_whole: bool
) -> list[Message]:
    """Clean the ratings in place, and give the notes. Totals are looked for only if these are all of the ratings."""
    merge_spellings(coded, keep_first=table.is_typed)
    required = list(coded.ids)  # a context that is guessed may be blank
    notes = [*coded.notes, *guess_contexts(coded, table), *resolve_latest(coded, table, options).notes()]
    notes += drop_totals(coded, table.roster) if is_whole and not layout.across and coded.chunks else []
    if not coded.chunks:
        raise no_ratings_error(table.name, coded.counts)
    if not table.is_typed:
        check_blank_ids(table.name, coded.counts, coded.n_rows, required)
    for role, ids in coded.ids.items():
        if len(columns := layout.ids.get(role, [])) == 1:
            coded.ids[role] = table.final_ids(columns[0], ids)
        if (id_list := getattr(options, f"{role}_ids", None)) is not None:
            coded.ids[role] = _listed_ids(coded, role, id_list, table, layout)
            coded.unrated_ids.pop(role, None)  # these are positions, and no ids
    exclusions = exclude(coded, options)
    notes += exclusions.notes(options, table.name, is_whole=is_whole)
    if not coded.chunks:
        raise all_excluded_error(table.name)
    if is_whole:
        check_sentinels(coded, options, cell_locator(table, layout, coded.ids))
    notes += unrated_items(coded, options)
    notes += self_ratings(coded)
    if table.roster:  # the reviews that are still to come have a note of their own
        coded.counts.unrated = max(0, coded.counts.unrated - len(table.roster.assigned.filter(done=False)))
    return [*notes, *row_notes(coded.counts, coded.total_labels, required), *near_duplicates(coded)]


def _listed_ids(coded: CodedRatings, role: IdRole, id_list: Any, table: Table, layout: Layout) -> pl.Series:
    """Give the ids from a list to a wide table's rows or columns, which so far are known by their positions."""
    if role in layout.ids or (role == layout.across and table.has_header):
        raise OptionError(
            "option_does_not_apply",
            "{option} does not apply, as {source} names its {role}s.",
            option=Option(f"{role}_ids"),
            source=table.name,
            role=role,
        )
    positions = coded.ids[role]
    if role == layout.across:
        return load_ids(id_list, role, len(layout.rating_columns)).gather(positions - layout.rating_columns[0])
    last_rated = int(positions.to_numpy().max())  # empty lines may follow
    return load_ids(id_list, role, coded.counts.wide_rows, last_rated + 1).gather(positions)
