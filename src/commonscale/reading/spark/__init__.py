"""Reads a Spark table where it lies, with the same stages as on one machine.

The driver finds the layout from the schema. Executors parse and clean the rows, shuffle them by rater, and pack them.
The driver learns the items' ids and a few counts, and nothing else.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from commonscale.core.contexts import Contexts
from commonscale.core.errors import DataError, OptionError
from commonscale.core.messages import Message, Option
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.engines.spark import SCHEMA, Cluster
from commonscale.reading.clean.contexts import context_columns, context_note, context_setting
from commonscale.reading.clean.counts import no_ratings_error, row_notes
from commonscale.reading.clean.exclusions import all_excluded_error, unrated_items
from commonscale.reading.clean.ids import merge_spellings, near_duplicates
from commonscale.reading.clean.sentinels import Usage, check_histogram
from commonscale.reading.details import Details, kept_positions, without_kept
from commonscale.reading.layout.columns import find_layout
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pack.assembly import ratings_of
from commonscale.reading.pack.groups import without_thin_groups
from commonscale.reading.parse.raw import raw_columns
from commonscale.reading.pipeline import Reading
from commonscale.reading.sources.conditions import Condition
from commonscale.reading.sources.dispatch import SOURCE_OPTIONS
from commonscale.reading.sources.filtering import RowFilter
from commonscale.reading.sources.table import Table, empty_error, frame_reader
from commonscale.reading.spark.executors import NAME, Plan, UnorderedTable, group_names, partition, usages
from commonscale.reading.spark.measuring import completed
from commonscale.reading.spark.packing import ERROR, SURVEY, Codebook, group_key, pack_partition, recode
from commonscale.reading.spark.survey import Survey
from commonscale.writing.compound_ids import flattened
from commonscale.writing.spark_tables import to_spark

PARTITION_ROWS = 12_000_000  # starting a task takes as long as a pass over this many
# Spark hashes the shuffle keys to partitions, so with one key for each they would be uneven.
_KEYS_PER_PARTITION, _ENOUGH_KEYS = 8, 512


def read_cluster(source: Any, options: ReadingOptions, cached: ExitStack) -> Reading:
    """Read a Spark frame into shards on the cluster, which stay cached until `cached` is closed."""
    options.refuse("rows", "item_ids", "rater_ids", "comments", *SOURCE_OPTIONS, because="on Spark")
    # The columns are renamed, as Spark reads dots in a name as syntax and cannot tell equal names apart.
    headers, source = source.columns, source.toDF(*(f"c{at}" for at in range(len(source.columns))))
    table = UnorderedTable(NAME, headers, partial(_kind_of_cells, source), frame_reader(pl.DataFrame()))
    plan = _plan(table, options)
    details = Details(table, plan.layout, options)
    if not (n_rows := source.count()):
        raise empty_error(NAME)

    n_partitions = -(-n_rows // PARTITION_ROWS)
    pieces = Cluster[Any](_shuffled(source, plan, n_partitions), n_partitions)
    if plan.candidates or options.is_weighted:
        plan = completed(plan, cached.enter_context(pieces))
    packed = Cluster[Any](pieces.frame.mapInArrow(partial(pack_partition, plan), SCHEMA), n_partitions)
    cached.enter_context(packed)
    survey: Survey = packed.with_keys(SURVEY).total(lambda survey: survey)
    notes = _checked(survey, table, plan, partial(_usage, pieces, plan))
    ids = survey.coded.ids
    packers = (partial(_group, packed, survey, name, plan, cached) for name in group_names(ids))
    groups, group_ids, group_notes = without_thin_groups(packers, ids["group"].sort() if "group" in ids else None)
    _, export = flattened(ids["item"], partial(to_spark, source.sparkSession))
    kept, kept_notes = details.tables(ids["item"], [each.item_ids for each in groups], group_ids, survey.observed.kept)
    notes += group_notes + kept_notes
    return Reading("FILE", groups, group_ids, notes, export, kept, settings=context_setting(table, plan.contexts))


def _group(packed: Cluster[Any], survey: Survey, name: str, plan: Plan, cached: ExitStack) -> Ratings:
    """Check one group, and finish its ratings."""
    group, options, weighting = survey.groups[name], plan.options, plan.weightings.get(name)
    group.check(options, has_raters=survey.rater_ids is not None)
    item_ids, contexts, output_keys = Codebook.of(survey.coded.ids, group.outputs)
    rows = packed.with_keys(group_key(name), ERROR).frame
    sample = _sample(survey.rater_ids, len(item_ids), contexts)
    shards = Cluster[Shard](rows, packed.n_partitions, partial(recode, name, output_keys), sample)
    ratings = ratings_of(shards, item_ids, survey.rater_ids, group.repeats, options, contexts, weighting)
    if ratings.engine is not shards:
        cached.enter_context(ratings.engine)
    return ratings


def _plan(table: Table, options: ReadingOptions) -> Plan:
    """Decide from the schema what each column means, and which the executors need."""
    layout = find_layout(table, without_kept(options))
    if layout.across:
        raise DataError("wide_on_spark", "{source} needs a row for each rating. Reshape it with unpivot.", source=NAME)
    candidates = context_columns(table, layout, without_kept(options))
    raw = raw_columns(table, layout, options, candidates)
    if options.duplicates == "last" and len(raw.times) != 1:
        raise OptionError(
            "option_does_not_apply",
            "{option} needs {--time} on Spark, where rows have no order.",
            option=Option("duplicates", "last"),
        )
    if raw.times:  # the executors do not see all the columns, and so could not find it
        options = replace(options, time=table.headers[raw.times[0]])
    tested = [] if options.where is None else Condition.of(options.where, table, options.decimal).positions.values()
    positions = dict.fromkeys([*layout.columns, *raw.positions, *tested, *kept_positions(table, options)])
    return Plan(table.headers, list(positions), layout, options, candidates)


def _shuffled(source: Any, plan: Plan, n_partitions: int) -> Any:
    """Give a Spark frame of parsed and serialised pieces, with all of a rater's in one partition."""
    n_keys = max(n_partitions, min(_KEYS_PER_PARTITION * n_partitions, _ENOUGH_KEYS))
    rows = source.select(*(source.columns[at] for at in plan.positions))
    return rows.mapInArrow(partial(partition, plan, n_keys), SCHEMA).repartition(n_partitions, "key")


def _checked(survey: Survey, table: Table, plan: Plan, usage_of: Callable[[int, float], Usage]) -> list[Message]:
    """Finish the clean stage with what the executors found: raise its errors, and give its notes."""
    if survey.error:
        raise survey.error
    coded, observed, layout, options = survey.coded, survey.observed, plan.layout, plan.options
    row_filter = RowFilter(table, options)
    row_filter.counts += observed.filtered
    taken = [context_note(table, plan.contexts)] if plan.contexts else []
    notes = [*layout.notes, *row_filter.notes(), *taken, *observed.revisions.notes()]
    if not coded.ids and not observed.exclusions.n_ratings.total():
        raise no_ratings_error(NAME, coded.counts)
    notes += observed.exclusions.notes(options, NAME, is_whole=True)
    if not coded.ids:
        raise all_excluded_error(NAME)
    for criterion, histogram in enumerate(survey.histograms):
        place = table.locate(None, table.headers[layout.rating_columns[criterion]])
        check_histogram(histogram, options, partial(usage_of, criterion), lambda _mark, place=place: place)  # type: ignore[misc]
    observed.repeats.check(table, layout, without_kept(options))
    merge_spellings(coded, keep_first=True)  # each partition may have kept another spelling of an item
    return [*notes, *unrated_items(coded, options), *row_notes(coded.counts, [], layout.ids), *near_duplicates(coded)]


def _usage(pieces: Cluster[Any], plan: Plan, criterion: int, mark: float) -> Usage:
    """Read the source once more, which only a doubtful mark calls for."""
    usage: Usage = pieces.summed(partial(usages, plan, criterion, mark))
    return usage


def _kind_of_cells(source: Any, at: int) -> pl.Series:
    """Give a stand-in for a column's first cells, which are not fetched."""
    if source.dtypes[at][1].startswith(("array", "map")):
        return pl.Series([[0], [0]])
    is_number = source.dtypes[at][1].startswith(
        ("tinyint", "smallint", "int", "bigint", "float", "double", "decimal", "boolean")
    )
    return pl.Series([0, 0] if is_number else ["text", "text"])


def _sample(rater_ids: pl.Series | None, n_items: int, contexts: Contexts | None) -> Shard:
    """Make up a shard of one rating, from which the schema of a table of results can be found."""
    first, one = np.zeros(1, np.uint32), np.arange(2)
    shard = Shard(first if rater_ids is None else rater_ids.clear(1), one, np.zeros(1), one, first, n_items)
    return shard if contexts is None else replace(shard, output=first, n_outputs=len(contexts.item))
