"""Spends a budget of reviews: on what is worth most, as far as the raters can give it, and on new raters' scales."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats, Ints, Mask
from commonscale.core.roster import Roster
from commonscale.planning.assignment import assign
from commonscale.planning.eligibility import Eligibility, positions_in
from commonscale.planning.flows import Cut, Network
from commonscale.planning.later_value import Prospects, by_value
from commonscale.planning.mixing import rater_components

MOST_ANCHORS = 4
_SETTLED = 0.1  # the chance of belonging on the other side of the line
_MOST_COSTS = 10_000_000


@dataclass(frozen=True)
class Budget:
    """Some reviews to hand out. Each array has a value for each of the roster's items."""

    roster: Roster
    prospects: Prospects
    group: Ints
    """The number of the item's group. Each group has its own cut line."""
    is_rated: Mask
    is_ranked: Mask
    """Whether the item competes at all. One that the user's options leave out does not."""
    pending: Ints
    reviews: int
    seed: int

    @property
    def is_unseen(self) -> Mask:
        """Whether the item competes, but has no review either done or to come."""
        is_unseen: Mask = self.is_ranked & ~self.is_rated & (self.pending == 0)
        return is_unseen

    def spend(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Give all the new pairs of `rater` and `item`, and those of them that are anchors for new raters."""
        pairs = self._most_valuable()
        if (anchors := self._anchors(pairs)).is_empty():
            return pairs, anchors
        assigned = pl.concat([self.roster.assigned, anchors.with_columns(done=False)], how="vertical_relaxed")
        rest = replace(self, roster=replace(self.roster, assigned=assigned), reviews=self.reviews - len(anchors))
        return pl.concat([rest._most_valuable(), anchors]).sort("rater", "item"), anchors

    def _most_valuable(self) -> pl.DataFrame:
        eligibility, rng = Eligibility.of(self.roster), np.random.default_rng(self.seed)
        eligible = _eligible_raters(eligibility)
        limits = np.where(np.isfinite(self.prospects.lead), eligible, np.minimum(eligible, self.is_unseen))
        # An item that nobody has seen cannot be ranked at all, so its first review comes before any other.
        first = self.is_unseen & (limits > 0)
        queue = by_value(self.prospects, self.pending + first, limits - first, self.reviews, rng)
        queue = np.r_[rng.permutation(np.flatnonzero(first)), queue]
        wanted = _feasible(eligibility, queue, min(self.reviews, eligibility.room.sum()), rng)
        return assign(self.roster, wanted, seed=self.seed, costs=_linking_costs(eligibility, wanted))

    def _anchors(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Choose settled items for about a third of each new rater's reviews.

        A rater who saw only close calls would spread their marks over those, and their scale could not be learned.
        """
        eligibility, (raters, items) = Eligibility.of(self.roster), (self.roster.raters, self.roster.items)
        loads = np.bincount(positions_in(raters["rater"], pairs["rater"]), minlength=len(raters))
        candidates = np.flatnonzero(self.is_rated)
        misplaced = self.prospects.misplaced[candidates]
        candidates = candidates[misplaced <= max(_SETTLED, np.quantile(misplaced, 1 / 3))]
        chosen: list[tuple[int, int]] = []
        for rater in np.flatnonzero((eligibility.work == 0) & (loads > 1)).tolist():
            settled = candidates[eligibility.allows(candidates, np.full(len(candidates), rater))]
            number = min((loads[rater] + 1) // 3, MOST_ANCHORS)
            chosen += [(rater, item) for item in _across_the_scale(self.prospects, settled, number)]
        spare = max(self.reviews - self.is_unseen.sum(), 0)
        rater, item = np.array(chosen[:spare], int).reshape(-1, 2).T
        return pl.DataFrame([raters["rater"].gather(rater), items["item"].gather(item)])


def reviews_by_item(roster: Roster, pairs: pl.DataFrame) -> Ints:
    """Count the pairs that name each of the roster's items."""
    return np.bincount(positions_in(roster.items["item"], pairs["item"]).drop_nulls(), minlength=len(roster.items))


def _across_the_scale(prospects: Prospects, items: Ints, number: int) -> list[int]:
    """Cut the range of some items' scores into equal parts, and take the surest item of each.

    An empty part gives the item that lies nearest to it.
    """
    lead, chosen = np.nan_to_num(prospects.lead[items], posinf=0), []
    number = min(number, len(items))
    edges = np.linspace(lead.min(), lead.max(), number + 1) if number else np.zeros(1)
    for low, high in pairwise(edges):
        order = items[np.lexsort([prospects.variance[items], abs(lead - lead.clip(low, high))])]
        chosen.append(next(item for item in order.tolist() if item not in chosen))
    return chosen


def _eligible_raters(eligibility: Eligibility) -> Ints:
    """Count the raters who could still review each item."""
    has_room, match = eligibility.room > 0, eligibility.tracks_match
    in_track = match @ np.bincount(eligibility.rater_tracks[has_room], minlength=match.shape[1])
    item, rater = eligibility.barred.nonzero()
    is_lost = has_room[rater] & match[eligibility.item_tracks[item], eligibility.rater_tracks[rater]]
    n: Ints = in_track[eligibility.item_tracks] - np.bincount(item[is_lost], minlength=len(eligibility.item_tracks))
    return n


def _feasible(eligibility: Eligibility, queue: Ints, budget: int, rng: np.random.Generator) -> Ints:
    """Count each item's reviews among the first of the queue, passing over those that no rater has room for.

    What can be assigned forms a polymatroid, so this greedy choice is the most valuable one.
    """
    n_items, n_raters = eligibility.barred.shape

    def first(number: int) -> Ints:
        return np.bincount(queue[:number], minlength=n_items)

    def bottleneck(number: int) -> Cut:
        return network.minimum_cut(first(number), eligibility.room, np.ones(n_raters, bool))

    if not first(budget).any():
        return first(budget)
    network, n_taken = Network(eligibility, first(budget), rng), 0
    while bottleneck(budget).shortfall:
        n_taken = bisect_left(range(budget), True, n_taken, key=lambda last: bottleneck(last + 1).shortfall > 0)
        is_full, rest = bottleneck(n_taken + 1).items, queue[n_taken:]
        queue = np.r_[queue[:n_taken], rest[~is_full[rest]]]
    return first(budget)


def _linking_costs(eligibility: Eligibility, wanted: Ints) -> Floats | None:
    """Make a rater dearer for the items of their own component, as a review across components also compares them.

    The solver makes one link in any case, and one shared item says little about whose raters are stricter.
    """
    item, rater = eligibility.assigned.nonzero()
    of_rater = rater_components(eligibility, item[:0], rater[:0])
    if len(np.unique(of_rater[rater])) < 2 or len(wanted) * len(of_rater) > _MOST_COSTS:
        return None
    of_item = np.full(len(wanted), -1)
    of_item[item] = of_rater[rater]
    is_within = (of_rater[:, None] == of_item) & (wanted > 0)
    is_within[rater, item] = False
    return is_within.astype(float) if is_within.any() else None
