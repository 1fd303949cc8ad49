"""Leaves out the items and raters that have too few ratings."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from commonscale.core.errors import DataError
from commonscale.core.formatting import count
from commonscale.core.messages import Message, Option
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.core.subsets import item_counts, keep_items, take_raters

T = TypeVar("T")


class ThresholdTooHigh(DataError):
    """A threshold leaves no rating."""


def at_least(whole: Ratings, per_item: int, per_rater: int) -> Ratings:
    """Leave out the items with too few ratings, and then the raters. This is done once, and not repeated."""
    ratings = whole
    if per_item > 1:
        enough = item_counts(whole.engine) >= per_item
        ratings = _filtered(whole, "item", per_item, int(enough.sum()), keep_items, enough)
    if per_rater > 1:
        whole.require_raters(Option("min_rater_ratings"))
        left = ratings.engine.total(_count_raters_with, per_rater)
        ratings = _filtered(ratings, "rater", per_rater, left, _keep_raters_with, per_rater)
    return ratings


def _filtered(
    whole: Ratings, role: str, least: int, left: int, keep: Callable[[Shard, T], Shard | None], argument: T
) -> Ratings:
    """Apply `keep` to each shard, which leaves `left` raters or items, and add a note on what went."""
    dropped = (len(whole.item_ids) if role == "item" else whole.summary.n_raters) - left
    if not left:
        raise ThresholdTooHigh(
            "threshold_too_high",
            "No {role} has {least} ratings or more. Lower {option}.",
            role=role,
            least=least,
            option=Option(f"min_{role}_ratings"),
        )
    if not dropped:
        return whole
    rest, _ = whole.subset(whole.engine.derive(keep, argument))
    lost = count(whole.summary.n_ratings - item_counts(rest.engine).sum(), "rating")
    if role == "rater" and (unrated := len(whole.item_ids) - len(rest.item_ids)):
        lost += f" and {count(unrated, 'item')} that no one else rated"
    note = Message(
        "too_few_ratings",
        "Left out {dropped} with fewer than {least} ratings, and so {lost}.",
        dropped=count(dropped, role),
        least=least,
        lost=lost,
    )
    return replace(rest, notes=(*whole.notes, note))


def _count_raters_with(shard: Shard, least: int) -> int:
    return int((shard.n >= least).sum())


def _keep_raters_with(shard: Shard, least: int) -> Shard | None:
    return take_raters(shard, np.flatnonzero(shard.n >= least))
