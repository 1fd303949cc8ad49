"""Plans a later round, from the scores so far."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from commonscale.core.arrays import Ints, Mask
from commonscale.core.errors import OptionError
from commonscale.core.ids import keys_of
from commonscale.core.options import require_count
from commonscale.core.roster import Roster
from commonscale.methods import Fitted
from commonscale.planning.eligibility import positions_in
from commonscale.planning.later_budget import Budget, reviews_by_item
from commonscale.planning.later_notes import notes_on
from commonscale.planning.later_roster import next_roster
from commonscale.planning.later_value import Prospects
from commonscale.planning.plan import Plan
from commonscale.planning.rosters import updated
from commonscale.reading.layout.named import excluded_keys
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pipeline import Reading
from commonscale.writing.frames import Export, plain_exporter

_PURPOSE = "Planning a round"
_NO_GROUP = -1


def plan_later_round(
    reading: Reading,
    fits: Sequence[Fitted],
    options: ReadingOptions,
    *,
    cut: int,
    reviews: int,
    seed: int,
    **changes: Any,
) -> Plan:
    """Do what `Result.plan` describes. There is a fit for each group, and `changes` are those to the roster."""
    require_count("cut", cut)
    require_count("reviews", reviews)
    require_count("seed", seed, least=0)
    for fitted in fits:
        fitted.ratings.require_local(_PURPOSE)
        fitted.ratings.require_raters(_PURPOSE)
        if fitted.ratings.contexts is not None:
            raise OptionError(
                "plan_in_contexts",
                "A plan gives raters whole items, and cannot choose the contexts that these were rated on. If the "
                "contexts are criteria, give each a column of its own. Otherwise {--cut} shows the borderline items.",
            )
    roster, notes = updated(next_roster(reading, [fitted.ratings for fitted in fits], options), **changes)

    ids = roster.items["item"]
    rated = [positions_in(ids, fitted.ratings.item_ids).to_numpy() for fitted in fits]
    is_rated = np.isin(np.arange(len(ids)), np.concatenate(rated))
    group = _groups(roster, rated, options.by)
    is_ranked = is_rated | ~_is_left_out(roster, options)
    if options.by is not None and reading.group_ids is None:  # this is one group's own result
        is_ranked &= group != _NO_GROUP
    prospects = Prospects(np.full(len(ids), np.inf), np.ones(len(ids)), np.ones(len(ids)))
    for at, (fitted, items) in enumerate(zip(fits, rated, strict=True)):
        unrated = np.flatnonzero((group == at) & is_ranked & ~is_rated)
        for whole, part in zip(prospects, Prospects.of(fitted, cut, len(unrated)), strict=True):
            whole[np.r_[items, unrated]] = part

    pending = reviews_by_item(roster, roster.assigned.filter(~pl.col("done")))
    budget = Budget(roster, prospects, group, is_rated, is_ranked, pending, reviews, seed)
    pairs, anchors = budget.spend()
    notes = [*notes, *notes_on(budget, pairs, anchors, fits[0].method, cut)]

    export = reading.export
    if reading.roster is not None or changes["raters"] is not None:  # the source's types may not hold the new ids
        export = plain_exporter(export(pl.DataFrame({"n": [0]})))
    if reading.group_ids is not None:
        names = reading.group_ids.gather(pl.Series(group).replace(_NO_GROUP, None))
        export = partial(_with_groups, export, ids, names)
    return Plan(roster, pairs, notes, seed=seed, export=export)


def _groups(roster: Roster, rated: list[Ints], by: str | None) -> Ints:
    """Give the number of each item's group. One without a rating goes with the rated items that share its cell."""
    group = np.full(len(roster.items), 0 if by is None else _NO_GROUP)
    columns = [column for column in roster.items if by is not None and column.name.casefold() == by.casefold()]
    for at, items in enumerate(rated):
        for column in columns:
            group[keys_of(column).is_in(keys_of(column.gather(items)).implode()).to_numpy()] = at
    for at, items in enumerate(rated):
        group[items] = at
    return group


def _is_left_out(roster: Roster, options: ReadingOptions) -> Mask:
    """Say of each item, if it has no score, whether that is because the user wants it out of the ranking."""
    is_out: Mask = keys_of(roster.items["item"]).is_in(excluded_keys(options, "item")).to_numpy(writable=True)
    if options.where is not None:
        is_out |= reviews_by_item(roster, roster.assigned.filter("done")) > 0
    return is_out


def _with_groups(export: Export, items: pl.Series, groups: pl.Series, pairs: pl.DataFrame) -> Any:
    return export(pairs.select(groups.gather(positions_in(items, pairs["item"])).alias("group"), pl.all()))
