"""Packs each partition into shards, and gives them the codes that all partitions share."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
import polars as pl
import pyarrow as pa

from commonscale.core.contexts import Contexts
from commonscale.core.errors import DataError
from commonscale.core.factorise import Factoriser, Hashed
from commonscale.core.shard import Shard
from commonscale.engines.spark import deserialised, serialised
from commonscale.reading.clean.ids import comparable
from commonscale.reading.clean.repeats import RepeatCounts
from commonscale.reading.clean.sentinels import Histogram
from commonscale.reading.pack.assembly import shards_of
from commonscale.reading.pack.outputs import as_outputs
from commonscale.reading.pack.repeats import Repeats
from commonscale.reading.pack.weighting import read_times
from commonscale.reading.parse.coded import CodedChunk, CodedRatings
from commonscale.reading.spark.executors import NAME, Plan, cleaned, groups_of
from commonscale.reading.spark.survey import GroupSurvey, Survey
from commonscale.reading.vocabulary.headers import IdRole
from commonscale.writing.compound_ids import flattened

SURVEY, ERROR = -1, -2
"""The keys of the rows that hold no ratings. Those that do have their `group_key`."""


class Packed(NamedTuple):
    """One group's ratings in one partition."""

    group: str
    outputs: pl.DataFrame
    """What the shards' codes of items stand for: the ids of an `item` and, if there are any, of a `context`."""
    shards: list[Shard]
    """They hold the raters' ids in place of codes."""


def group_key(group: str) -> int:
    """Give a number by which Spark can pick out a group's rows. Other groups may share it."""
    return crc32(group.encode()) >> 1


def pack_partition(plan: Plan, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Clean and pack the pieces that the shuffle brought. Give a row for each group, and one for their survey."""
    coded, observed, error = cleaned(plan, deserialised(batches))
    coded.unrated_ids.pop("rater", None)
    survey = Survey(CodedRatings([], {}, coded.counts, unrated_ids=coded.unrated_ids), observed, error)
    if error:
        yield serialised([(ERROR, error)])
    elif coded.chunks:
        survey.histograms = [Histogram.of(coded, criterion) for criterion in range(len(plan.layout.rating_columns))]
        survey.coded.ids = {role: ids for role, ids in coded.ids.items() if role != "rater"}
        survey.rater_ids = coded.ids["rater"].clear() if "rater" in coded.ids else None
        if plan.options.duplicates is None:
            survey.observed = observed._replace(repeats=RepeatCounts.of(coded))
        for name, group in groups_of(coded):
            packed, repeats = _packed(name, group, plan)
            survey.groups[name] = GroupSurvey.of(packed.outputs, packed.shards, repeats)
            yield serialised([(group_key(name), packed)])
    yield serialised([(SURVEY, survey)])


def _packed(name: str, coded: CodedRatings, plan: Plan) -> tuple[Packed, Repeats | None]:
    if plan.options.is_weighted:
        read_times(coded, plan.options)
        if name in plan.weightings:  # a group that is new since the scoring is never asked for
            plan.weightings[name].apply(coded)
    outputs, _ = _outputs(coded)
    engine, pairs = shards_of(coded, plan.layout, plan.options)
    rater_ids = coded.ids.get("rater")
    narrow = np.min_scalar_type(len(outputs))  # every pass moves the shards from Java to Python
    shards = [
        replace(
            shard,
            rater=shard.rater if rater_ids is None else rater_ids.gather(shard.rater),
            item=shard.item.astype(narrow),
        )
        for shard in engine.shards
    ]
    return Packed(name, outputs, shards), Repeats.of(pairs, coded.ids)


def _outputs(coded: CodedRatings) -> tuple[pl.DataFrame, Contexts | None]:
    """Apply `as_outputs`, and list the outputs' ids as they were read."""
    context_ids, contexts = coded.ids.get("context"), as_outputs(coded)
    outputs = pl.DataFrame({"item": coded.ids["item"]})
    if contexts is None or context_ids is None:
        return outputs, None
    return outputs.with_columns(context=context_ids.gather(contexts.context)), contexts


class Codebook(NamedTuple):
    """The codes that all partitions share for one group."""

    item_ids: pl.Series
    contexts: Contexts | None
    output_keys: pl.Series
    """The outputs' comparable ids, by code."""

    @classmethod
    def of(cls, ids: dict[IdRole, pl.Series], outputs: pl.DataFrame) -> "Codebook":
        """Code a group's outputs, which may be listed in several spellings. `ids` are those of all groups."""
        ids = {role: ids[role] for role in ids if role in outputs.columns}
        codes = {role: _coder(comparable(ids[role])).code(Hashed.of(comparable(outputs[role]))) for role in ids}
        item_ids, _ = flattened(ids["item"], lambda frame: frame)
        item_ids = item_ids.gather(np.unique(codes["item"]))
        coded = CodedRatings([], ids)
        coded.replace_rows([CodedChunk(codes, [], range(len(outputs)))])
        distinct, contexts = _outputs(coded)
        return cls(item_ids, contexts, _keys(distinct))


def recode(group: str, output_keys: pl.Series, rows: Iterator[Any]) -> Iterator[Shard]:
    """Give a group's shards with the codes of its `Codebook`."""
    coder, n_outputs = _coder(output_keys), len(output_keys)
    for packed in rows:
        if isinstance(packed, Exception):
            raise packed
        if packed.group == group:
            code = coder.code(Hashed.of(_keys(packed.outputs)))
            if len(coder.ids) > n_outputs:
                raise DataError(
                    "source_changed", "{source} has changed since it was scored. Score it again.", source=NAME
                )
            yield from (replace(shard, item=code.take(shard.item), n_items=n_outputs) for shard in packed.shards)


def _keys(outputs: pl.DataFrame) -> pl.Series:
    return comparable(outputs.to_struct() if outputs.width > 1 else outputs.to_series())


def _coder(keys: pl.Series) -> Factoriser:
    """Make a factoriser that gives each of these keys its position as its code."""
    factoriser = Factoriser()
    factoriser.code(Hashed.of(keys))
    return factoriser
