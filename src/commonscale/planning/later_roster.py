"""The roster of a later round: what the review workbooks remember, completed by the ratings themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import ceil, floor

import numpy as np
import polars as pl

from commonscale.core.errors import OptionError
from commonscale.core.ids import keys_of
from commonscale.core.messages import Ids
from commonscale.core.ratings import Ratings
from commonscale.core.roster import TRACK_SEPARATOR, Roster
from commonscale.core.rubric import Criterion, Rubric
from commonscale.core.shard import Shard
from commonscale.planning.eligibility import positions_in
from commonscale.reading.layout.named import excluded_keys
from commonscale.reading.options import ReadingOptions, column_names
from commonscale.reading.pipeline import Reading

_USUAL_SCALES = (0, 1), (1, 5), (0, 5), (1, 10), (0, 10), (0, 100)


def next_roster(reading: Reading, groups: list[Ratings], options: ReadingOptions) -> Roster:
    """Give the roster of the round after the ratings. All that were given count as done."""
    rated = _rated_pairs(groups, reading.group_ids)
    items = rated.select(pl.exclude("rater")).unique().sort("item")
    if len(repeated := items.filter(pl.col("item").is_duplicated())["item"].unique().sort()):
        raise OptionError(
            "items_in_several_groups",
            "A plan needs each item in one group of {--by}, and these are in several: {items}. "
            "Plan one group at a time, by choosing its rows with {--where}.",
            items=Ids.of("item", repeated, len(repeated)),
        )
    # Each group measures its raters on its own, so a rater stays in the groups where their scale is known.
    tracks = [pl.col("track").unique().sort().str.join(TRACK_SEPARATOR)] * ("track" in rated.columns)
    raters = rated.group_by("rater").agg(tracks).sort("rater")
    assigned = rated.select("rater", "item", done=True).unique(maintain_order=True)  # repeats may have been kept
    if (known := reading.roster) is None:
        _require_all_ratings(reading, groups)
        items = _with_unrated(items, reading.unrated_items)
        return Roster(_with_titles(items, reading), raters, assigned=assigned, round=2, rubric=_rubric(groups, options))

    # The workbooks' raters are the panel as it stands: one who rated and is no longer listed has dropped out.
    raters = _without(raters.select("rater"), "rater", known.assigned["rater"])
    gone = pl.Series(excluded_keys(options, "rater"), dtype=pl.String)
    return replace(
        known,
        items=_extended(known.items, items.select("item"), "item"),
        raters=_without(_extended(known.raters, raters, "rater"), "rater", gone),
        assigned=_extended(assigned, known.assigned, "rater", "item"),
        round=known.round + 1,
    )


def _require_all_ratings(reading: Reading, groups: list[Ratings]) -> None:
    """Raise an error if a threshold left out ratings, which only a workbook would remember."""
    notes = [*reading.notes, *(note for ratings in groups for note in ratings.notes)]
    if any(note.kind in ("too_few_ratings", "thin_groups") for note in notes):
        raise OptionError(
            "plan_needs_all_ratings",
            "A plan must know of every review so far. Leave out {--min-item-ratings} and {--min-rater-ratings}.",
        )


def _with_unrated(items: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Add the items that the source lists without a mark. Whole numbers stay numbers, if these are such too."""
    if not keys:
        return items
    dtype, extended = items["item"].dtype, _extended(items, pl.DataFrame({"item": sorted(keys)}), "item")
    numbers = extended["item"].cast(dtype if dtype.is_integer() else pl.String, strict=False)
    return extended.with_columns(numbers) if keys_of(numbers).equals(extended["item"]) else extended


def _rated_pairs(groups: list[Ratings], group_ids: pl.Series | None) -> pl.DataFrame:
    """Give the `rater` and `item` of every rating, and with `by=` its group as a `track`."""
    tables = [ratings.engine.table(_pairs_in, ratings.rater_ids, ratings.item_ids) for ratings in groups]
    if group_ids is not None:
        tables = [table.with_columns(track=pl.lit(key)) for table, key in zip(tables, keys_of(group_ids), strict=True)]
    pairs: pl.DataFrame = pl.concat(tables)
    return pairs


def _pairs_in(shard: Shard, rater_ids: pl.Series | None, item_ids: pl.Series) -> pl.DataFrame:
    rater = shard.rater_names(rater_ids).gather(np.repeat(np.arange(len(shard.n)), shard.n))
    return pl.DataFrame({"rater": rater, "item": item_ids.gather(shard.item)})


def _with_titles(items: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """Add the kept column of titles. Raters are shown all columns, and any other could name an author."""
    if not reading.details or not (titles := [name for name in reading.details[0].columns if name.lower() == "title"]):
        return items
    details = pl.concat(reading.details).select("item", title=titles[0])
    return items.with_columns(details["title"].gather(positions_in(details["item"], items["item"])))


def _rubric(groups: list[Ratings], options: ReadingOptions) -> Rubric:
    """Ask for marks like the earlier ones. A scale that was not stated is the shortest usual one that holds them."""
    ends = [end for ratings in groups for end in ratings.bounds.signed(ratings.sign)]
    low, high = min(ends), max(ends)
    holding = (scale for scale in _USUAL_SCALES if scale[0] <= low and high <= scale[1])
    scale = options.scale or next(holding, (floor(low), max(ceil(high), floor(low) + 1)))
    weights = options.rating if isinstance(options.rating, Mapping) else dict.fromkeys(column_names(options.rating), 1)
    criteria = tuple(Criterion(name, weight, *scale) for name, weight in weights.items())
    return Rubric.of(None, scale, groups[0].sign < 0, earlier=Rubric(criteria) if criteria else None)


def _extended(table: pl.DataFrame, more: pl.DataFrame, *ids: str) -> pl.DataFrame:
    """Add the rows whose ids a table lacks. All ids become their keys."""
    keyed = [part.with_columns(keys_of(part[name]) for name in ids) for part in (table, more)]
    return pl.concat(keyed, how="diagonal").unique(ids, keep="first", maintain_order=True)


def _without(table: pl.DataFrame, column: str, ids: pl.Series) -> pl.DataFrame:
    return table.filter(~keys_of(table[column]).is_in(keys_of(ids).implode()))
