"""Leaves out the items and raters that have too few ratings."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from commonscale.core.errors import DataError
from commonscale.core.formatting import count, flag
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.core.subsets import item_counts, keep_items, take_raters

T = TypeVar("T")


def at_least(whole: Ratings, per_item: int, per_rater: int) -> Ratings:
    """Without thin items, and then without thin raters, once."""
    ratings = whole
    if per_item > 1:
        enough = item_counts(whole.engine) >= per_item
        ratings = _thinned(whole, "item", per_item, int(enough.sum()), keep_items, enough)
    if per_rater > 1:
        whole.require_raters(flag("min_rater_ratings"))
        left = ratings.engine.total(_count_busy, per_rater)
        ratings = _thinned(ratings, "rater", per_rater, left, _keep_busy, per_rater)
    return ratings


def _thinned(
    whole: Ratings, kind: str, least: int, left: int, keep: Callable[[Shard, T], Shard | None], argument: T
) -> Ratings:
    dropped = (len(whole.item_ids) if kind == "item" else whole.summary.n_raters) - left
    if not left:
        raise DataError(f"No {kind} has {least} ratings or more. Lower {flag(f'min_{kind}_ratings')}.")
    if not dropped:
        return whole
    rest, _ = whole.subset(whole.engine.derive(keep, argument))
    lost = count(whole.summary.n_ratings - item_counts(rest.engine).sum(), "rating")
    if kind == "rater" and (unrated := len(whole.item_ids) - len(rest.item_ids)):
        lost += f" and {count(unrated, 'item')} that no one else rated"
    note = f"Left out {count(dropped, kind)} with fewer than {least} ratings, and so {lost}."
    return replace(rest, notes=(*whole.notes, note))


def _count_busy(shard: Shard, least: int) -> int:
    return int((shard.n >= least).sum())


def _keep_busy(shard: Shard, least: int) -> Shard | None:
    return take_raters(shard, np.flatnonzero(shard.n >= least))
