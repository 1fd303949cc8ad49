"""Runs the stages of reading, from any source to ratings that are ready to score."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from commonscale.core.forks import require_polars_threads
from commonscale.core.messages import Message
from commonscale.core.ratings import Ratings
from commonscale.core.roster import Roster
from commonscale.reading.clean.contexts import context_columns, context_setting
from commonscale.reading.clean.exclusions import unrated_item_keys
from commonscale.reading.clean.repeats import RepeatCounts
from commonscale.reading.clean.rubric import check_criteria
from commonscale.reading.clean.stage import clean
from commonscale.reading.details import Details, kept_positions, without_kept
from commonscale.reading.layout.columns import find_layout
from commonscale.reading.layout.review import Review
from commonscale.reading.layout.roles import Layout
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pack.groups import pack_groups
from commonscale.reading.parse.coded import CodedRatings
from commonscale.reading.parse.raw import RawColumns
from commonscale.reading.parse.stage import parse
from commonscale.reading.reviews import ReviewCollector, Reviews, without_comments
from commonscale.reading.sources.dispatch import label_of, open_table
from commonscale.reading.sources.filtering import RowFilter
from commonscale.reading.sources.row_log import RowLog
from commonscale.reading.sources.several import files_notes, files_of, open_files, require_named_items
from commonscale.reading.sources.table import Table
from commonscale.writing.compound_ids import flattened
from commonscale.writing.frames import Export, exporter, index_of

_REMEMBERED = ("scale", "lower_is_better")


@dataclass(frozen=True)
class Reading:
    """All that was learnt from a source."""

    label: str | list[str]
    """A file's name without its folder, a database's URL without its secrets, or a stand-in; or several."""
    groups: list[Ratings]
    group_ids: pl.Series | None
    """With `by=`: the name of each group. Otherwise there is one group."""
    notes: list[Message]
    """The notes on the source as a whole. Each group has its own as well."""
    export: Export
    """Turns a table of results into a frame of the source's library."""
    details: list[pl.DataFrame] | None = None
    """With `keep=`: for each group, a column `item` and the kept ones."""
    roster: Roster | None = None
    """What review workbooks remember: the items, the raters, and each pair that was assigned, done or not."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The scale and the direction, where review workbooks state them, and a context that was taken unasked."""
    reviews: Reviews = field(default_factory=Reviews, kw_only=True)
    """Each rating's marks by criterion and its comments, where the source has such."""
    unrated_items: Sequence[str] = field(default=(), kw_only=True)
    """The keys of the items that the source lists without any mark."""
    row_log: RowLog | None = field(default=None, kw_only=True)
    """The source's rows, where they have an order."""


Watcher = Callable[[Table, Layout | None, list[int], RawColumns], None]
"""Is shown the open table, its layout, and its kept and raw columns, each time that more is known about those."""
Packer = Callable[[CodedRatings, Table, Layout, ReadingOptions], tuple[list[Ratings], pl.Series | None, list[Message]]]
"""Does the last stage, as `pack_groups` does."""


def read(
    source: Any,
    options: ReadingOptions,
    *,
    is_whole: bool = True,
    may_reverse: bool = True,
    explains_repeats: bool = True,
    watch: Watcher = lambda *_: None,
    prepare: Callable[[Table, ReadingOptions], ReadingOptions] = lambda _table, options: options,
    row_filter: Callable[[Table, ReadingOptions], RowFilter] = RowFilter,
    parser: Callable[..., CodedRatings] = parse,
    packer: Packer = pack_groups,
) -> Reading:
    """Read a source on this machine.

    Give `is_whole=False` for only some of the ratings, among which a row of totals cannot be told from a rater.
    Give `may_reverse=False` where it is settled which end is best, so that a column of ranks gets a question.
    Give `explains_repeats=False` where a repeat is a revision, so that it leads to no context and no question.
    `prepare` adapts the options to the open table. `row_filter`, `parser` and `packer` stand in for those stages.
    """
    require_polars_threads("Reading ratings")
    files, explains_repeats = files_of(source), explains_repeats and is_whole
    with ExitStack() as resources:
        table, options = open_files(files, options, resources) if files else open_table(source, options, resources)
        options = prepare(table, options)
        watch(table, None, kept_positions(table, options), RawColumns())
        row_log = RowLog(index_of(source))
        rows = row_filter(row_log.watching(table), options)
        table = rows.table
        options = without_comments(options)
        layout = find_layout(table, without_kept(options), may_reverse=may_reverse)
        options = replace(options, lower_is_better=True) if layout.is_ranking else options
        require_named_items(files, is_named="item" in layout.ids or layout.across == "item")
        review = Review(table, layout, without_kept(options))
        details = Details(review.table, layout, options)
        watch(table, layout, details.positions, RawColumns())
        contexts = context_columns(table, layout, without_kept(options)) if explains_repeats else ()
        collector = ReviewCollector(details.table, layout, without_kept(options), source)
        coded = parser(collector.table, layout, options, is_whole=is_whole, contexts=contexts)
    notes = [*table.notes, *layout.notes, *rows.notes(), *(review.notes() if is_whole else ())]
    notes += files_notes(files, has_raters="rater" in coded.ids)
    notes += clean(coded, table, layout, options, is_whole=is_whole)
    watch(table, layout, details.positions, coded.raw)
    if explains_repeats and options.duplicates is None:
        RepeatCounts.of(coded).check(table, layout, without_kept(options))
    check_criteria(coded, table, layout, options)
    unrated = unrated_item_keys(coded, options).to_list()
    read_ids = coded.ids["item"]
    coded.ids["item"], export = flattened(coded.ids["item"], _exporter(source, layout))
    reviews = collector.reviews(coded, options)
    groups, group_ids, group_notes = packer(coded, table, layout, options)
    kept, kept_notes = details.tables(read_ids, [group.item_ids for group in groups], group_ids)
    label = list(map(label_of, files)) or label_of(source)
    notes += group_notes + kept_notes
    settings = {name: value for name, value in options.given().items() if table.roster and name in _REMEMBERED}
    settings |= context_setting(table, coded.raw.contexts)
    return Reading(
        label,
        groups,
        group_ids,
        notes,
        export,
        kept,
        roster=table.roster,
        settings=settings,
        reviews=reviews,
        unrated_items=unrated,
        row_log=row_log,
    )


def read_roster(source: Any) -> Roster | None:
    """Give what review workbooks remember, even if they hold no marks yet. Any other source has no roster."""
    require_polars_threads("Reading workbooks")
    files, options = files_of(source), ReadingOptions()
    with ExitStack() as resources:
        table, _ = open_files(files, options, resources) if files else open_table(source, options, resources)
    return table.roster


def _exporter(source: Any, layout: Layout) -> Export:
    return exporter(source, {role: columns[0] for role, columns in layout.ids.items() if len(columns) == 1})
