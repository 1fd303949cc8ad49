"""Reads a Spark table where it lies, with the same stages as on one machine.

The driver finds the layout from the schema. Executors parse and clean the rows, shuffle them by rater, and pack them.
The driver learns the items' ids and a few counts, and nothing else.
"""

from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from commonscale.core.errors import DataError, OptionError
from commonscale.core.messages import Option
from commonscale.core.shard import Shard
from commonscale.engines.spark import SCHEMA, Cluster, as_arrow, reserialised, spark_schema
from commonscale.reading.clean.counts import no_ratings_error, row_notes
from commonscale.reading.clean.ids import comparable, merge_spellings, near_duplicates
from commonscale.reading.layout.columns import find_layout
from commonscale.reading.layout.roles import Layout
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pack.assembly import ratings_of
from commonscale.reading.pipeline import Reading
from commonscale.reading.sources.dispatch import SOURCE_OPTIONS
from commonscale.reading.sources.table import empty_error
from commonscale.reading.spark.executors import NAME, Packed, pack_partition, partition, recode, table_of
from commonscale.reading.spark.survey import Survey
from commonscale.writing.compound_ids import flattened

PARTITION_ROWS = 12_000_000  # starting a task takes as long as a pass over this many
# Spark hashes the shuffle keys to partitions, so with one key for each they would be uneven.
_KEYS_PER_PARTITION, _ENOUGH_KEYS = 8, 512


def read_cluster(source: Any, options: ReadingOptions, cached: ExitStack) -> Reading:
    """Read a Spark frame into shards on the cluster, which stay cached until `cached` is closed."""
    options.refuse("by", "rows", "item_ids", "rater_ids", "time", "keep", *SOURCE_OPTIONS, because="on Spark")
    options.refuse("where", "exclude_raters", "exclude_items", because="on Spark. Use the frame's own filter() first")
    if options.duplicates == "last":
        raise OptionError(
            "option_does_not_apply",
            "{option} does not apply on Spark, where rows have no order.",
            option=Option("duplicates", "last"),
        )
    # The columns are renamed, as Spark reads dots in a name as syntax and cannot tell equal names apart.
    headers, source = source.columns, source.toDF(*(f"c{at}" for at in range(len(source.columns))))
    layout = find_layout(table_of(headers, partial(_kind_of_cells, source), pl.DataFrame()), options)
    if layout.across:
        raise DataError("wide_on_spark", "{source} needs a row for each rating. Reshape it with unpivot.", source=NAME)
    if not (n_rows := source.count()):
        raise empty_error(NAME)

    n_partitions = -(-n_rows // PARTITION_ROWS)
    packed = _packed(source, headers, layout, options, n_partitions)
    survey = cached.enter_context(Cluster[Packed](packed, n_partitions)).total(Survey.of)
    survey.check(options)
    coded = survey.coded
    if not coded.ids:
        raise no_ratings_error(NAME, coded.counts)
    merge_spellings(coded, keep_first=True)  # each partition may have kept another spelling of an item

    item_ids, export = flattened(coded.ids["item"], partial(_to_spark, source.sparkSession))
    unpack = partial(recode, comparable(coded.ids["item"]))
    shards = Cluster[Shard](packed, n_partitions, unpack, _sample(survey.rater_ids, len(item_ids)))
    ratings = ratings_of(shards, item_ids, survey.rater_ids, survey.repeats, options)
    if isinstance(ratings.engine, Cluster) and ratings.engine is not shards:
        cached.enter_context(ratings.engine)
    notes = [*layout.notes, *row_notes(coded.counts, [], layout.ids), *near_duplicates(coded)]
    return Reading("FILE", [ratings], None, notes, export)


def _packed(source: Any, headers: list[str], layout: Layout, options: ReadingOptions, n_partitions: int) -> Any:
    """Plan the executors' work, which gives a Spark frame with one serialised `Packed` in each partition."""
    n_keys = max(n_partitions, min(_KEYS_PER_PARTITION * n_partitions, _ENOUGH_KEYS))
    rows = source.select(*(source.columns[at] for at in layout.columns))
    pieces = rows.mapInArrow(partial(partition, headers, layout, options, n_keys), SCHEMA)
    pack = partial(reserialised, partial(pack_partition, layout, options))
    return pieces.repartition(n_partitions, "key").mapInArrow(pack, SCHEMA)


def _kind_of_cells(source: Any, at: int) -> pl.Series:
    """Give a stand-in for a column's first cells, which are not fetched."""
    is_number = source.dtypes[at][1].startswith(
        ("tinyint", "smallint", "int", "bigint", "float", "double", "decimal", "boolean")
    )
    return pl.Series([0, 0] if is_number else ["text", "text"])


def _sample(rater_ids: pl.Series | None, n_items: int) -> Shard:
    """Make up a shard of one rating, from which the schema of a table of results can be found."""
    rater, one = np.zeros(1, np.uint32) if rater_ids is None else rater_ids.clear(1), np.arange(2)
    return Shard(rater, one, np.zeros(1), one, np.zeros(1, np.uint32), n_items)


def _to_spark(session: Any, table: Any) -> Any:
    if not isinstance(table, pl.DataFrame):
        return table
    rows = as_arrow(table)
    return session.createDataFrame(rows, spark_schema(rows.schema))
