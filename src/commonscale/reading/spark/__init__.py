"""Reads a Spark table where it lies. The driver learns the items' ids and a few counts, and nothing else."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from commonscale.core.errors import DataError, NoRatings, OptionError
from commonscale.core.formatting import flag
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.engines.spark import SCHEMA, Cluster, as_arrow, reserialised
from commonscale.reading.clean.ids import near_duplicates
from commonscale.reading.layout.columns import find_layout
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pack.assembly import repeats_note
from commonscale.reading.pack.thresholds import at_least
from commonscale.reading.pipeline import Reading, dropped_notes, require_ratings
from commonscale.reading.sources.dispatch import SOURCE_OPTIONS
from commonscale.reading.spark.executors import NAME, Packed, deal, gather, recode, table_of
from commonscale.reading.spark.survey import Survey
from commonscale.writing.frames import Export, joined_ids, with_id_parts

PARTITION_ROWS = 12_000_000  # starting a task takes as long as a pass over this many


def read_cluster(source: Any, options: ReadingOptions, cached: ExitStack) -> Reading:
    """The shards stay cached until `cached` is closed."""
    options.refuse("by", "rows", "item_ids", "rater_ids", *SOURCE_OPTIONS, because="on Spark")
    if options.duplicates == "last":
        raise OptionError(f"{flag('duplicates', 'last')} does not apply on Spark, where rows have no order.")
    headers, source = source.columns, source.toDF(*(f"c{at}" for at in range(len(source.columns))))
    layout = find_layout(table_of(headers, partial(_kind_of_cells, source), pl.DataFrame()), options)
    if layout.across:
        raise DataError(f"{NAME} needs a row for each rating. Reshape it with unpivot.")
    wanted = [at for columns in layout.ids.values() for at in columns] + layout.marks

    if not (n_rows := source.count()):
        raise NoRatings(f"{NAME} holds no ratings: it is empty.")
    n_partitions = -(-n_rows // PARTITION_ROWS)
    n_keys = max(n_partitions, min(8 * n_partitions, 512))  # Spark hashes the keys, which would leave few uneven
    pieces = source.select(*(f"c{at}" for at in wanted)).mapInArrow(
        partial(deal, headers, layout, options, n_keys), SCHEMA
    )
    packed = pieces.repartition(n_partitions, "key").mapInArrow(
        partial(reserialised, partial(gather, layout, options)), SCHEMA
    )
    survey = cached.enter_context(Cluster[Packed](packed, n_partitions)).total(Survey.of)
    survey.check(options)
    require_ratings(survey.coded, NAME, bool(survey.coded.ids))

    item_ids, rater_ids = survey.coded.ids["item"], survey.rater_ids
    shards = Cluster[Shard](packed, n_partitions, partial(recode, item_ids), _sample(rater_ids, len(item_ids)))
    export: Export = partial(_to_spark, source.sparkSession)
    if item_ids.dtype == pl.Struct:
        export, item_ids = with_id_parts(export, joined := joined_ids(item_ids), item_ids), joined
    notes = (repeats_note(survey.n_repeats, survey.repeated, options),) if survey.n_repeats else ()
    ratings = Ratings(shards, item_ids, rater_ids, notes, options.sign, options.scale)
    ratings = at_least(ratings, options.min_item_ratings, options.min_rater_ratings)
    if ratings.engine is not shards:
        cached.enter_context(ratings.engine)
    said = [*layout.notes, *dropped_notes(survey.coded, " or ".join(layout.ids)), *near_duplicates(survey.coded)]
    return Reading("FILE", [ratings], None, said, export)


def _kind_of_cells(source: Any, at: int) -> pl.Series:
    """A stand-in for a column's first cells, which are not fetched."""
    is_number = source.dtypes[at][1].startswith(
        ("tinyint", "smallint", "int", "bigint", "float", "double", "decimal", "boolean")
    )
    return pl.Series([0, 0] if is_number else ["text", "text"])


def _sample(rater_ids: pl.Series | None, n_items: int) -> Shard:
    rater, one = np.zeros(1, np.uint32) if rater_ids is None else rater_ids.clear(1), np.arange(2)
    return Shard(rater, one, np.zeros(1), one, np.zeros(1, np.uint32), n_items)


def _to_spark(session: Any, table: Any) -> Any:
    if not isinstance(table, pl.DataFrame):
        return table
    from pyspark.sql.pandas.types import from_arrow_schema

    rows = as_arrow(table)
    return session.createDataFrame(rows, from_arrow_schema(rows.schema))
