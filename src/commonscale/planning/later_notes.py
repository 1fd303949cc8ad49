"""What a chair should know about the plan of a later round."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import polars as pl

from commonscale.core.arrays import Ints
from commonscale.core.errors import DataError
from commonscale.core.formatting import count
from commonscale.core.messages import Ids, Message
from commonscale.methods import DEFAULT_METHOD, Method
from commonscale.planning.eligibility import Eligibility, positions_in
from commonscale.planning.later_budget import Budget, reviews_by_item
from commonscale.planning.mixing import rater_components

# The outcome is settled if so many more reviews of every item are expected to change under so many places, or so
# small a share of them.
GENEROUS_ROUND, FEW_PLACES, SMALL_SHARE = 3, 0.2, 0.02


def notes_on(budget: Budget, pairs: pl.DataFrame, anchors: pl.DataFrame, method: Method, cut: int) -> Iterator[Message]:
    """Describe the new `pairs`, of which some are `anchors`."""
    eligibility, given = Eligibility.of(budget.roster), reviews_by_item(budget.roster, pairs)
    if np.isfinite(budget.prospects.lead).any():
        yield from _shortfall(budget, eligibility, len(pairs))
        yield _outlook(budget, given, cut)
    else:
        yield Message(
            "nothing_to_decide",
            "Every item is within the top {cut:,}, so no review could change the outcome. Lower {--cut}.",
            cut=cut,
        )
    yield from _unrated(budget, given)
    if budget.pending.any():
        waiting = budget.roster.assigned.filter(~pl.col("done"))["rater"]
        yield Message(
            "unfinished_reviews",
            "Still to come from earlier rounds, and not handed out again: {number} by {raters}. "
            "If one has dropped out, reassign their reviews with {--drop}.",
            number=count(len(waiting), "review"),
            raters=_named("rater", waiting),
        )
    if len(anchors):
        yield Message(
            "new_raters",
            "New raters get some settled items too, so that their scale can be learned: {number} for {raters}.",
            number=count(len(anchors), "review"),
            raters=_named("rater", anchors["rater"]),
        )
    yield from _links(budget, eligibility, pairs)
    if not method.has_posterior:
        yield Message(
            "planned_by_default_method",
            "The plan follows the ranking by the {method} method, and takes from the {default} method "
            "how sure each score is.",
            method=method.name,
            default=DEFAULT_METHOD,
        )


def _outlook(budget: Budget, given: Ints, cut: int) -> Message:
    prospects, is_open = budget.prospects, np.isfinite(budget.prospects.lead)
    groups = [is_open & (budget.group == group) for group in np.unique(budget.group[is_open])]
    n_places = cut * len(groups)

    def changes(reviews: Ints) -> float:
        return sum(prospects.among(each).expected_changes((budget.pending + reviews)[each], cut) for each in groups)

    # A small budget changes little even where much is open, so the test is a generous round.
    is_settled = changes(np.maximum(given, GENEROUS_ROUND)) < max(FEW_PLACES, SMALL_SHARE * n_places)
    if is_settled and not budget.is_unseen.any():
        return Message(
            "settled",
            "More reviews would hardly change the outcome: even with {number} more of every item, "
            "the top {cut:,} would probably stay much as it is.",
            number=GENEROUS_ROUND,
            cut=cut,
        )
    return Message(
        "expected_changes",
        "With {reviews} of {items}{pending}, {changes} of the {places} can be expected to change hands.",
        reviews=count(given.sum(), "review"),
        items=count((given > 0).sum(), "item"),
        pending=" and those still to come" * bool(budget.pending.any()),
        changes=f"about {expected:,}" if (expected := round(changes(given))) else "at most 1",
        places=count(n_places, "place"),
    )


def _shortfall(budget: Budget, eligibility: Eligibility, n_given: int) -> Iterator[Message]:
    """Say why some of the budget is left. Where all of it is, that is an error."""
    if n_given == budget.reviews:
        return
    raters, has_run_out = budget.roster.raters["rater"], n_given >= eligibility.room.sum()
    is_limited = budget.roster.raters.get_column("capacity", default=pl.Series([None] * len(raters))).is_not_null()
    if is_limited.any():
        cause = Message(
            "capacity",
            "the capacity of {raters}, which counts the reviews of all rounds, {verb}. Raise {--capacity}, or add "
            "raters with {--raters}",
            raters=_named("rater", raters.filter(is_limited)),
            verb="is used up" if has_run_out else "leaves no room with those who may still review an item",
        )
    else:
        cause = Message("all_seen", "each rater has had every open item that they may review. Add some with {--raters}")
    if not n_given:
        raise DataError("no_review_possible", "No further review can be given: {cause}.", cause=cause)
    yield Message(
        "budget_left",
        "Only {given:,} of the {reviews} can be given: {cause}.",
        given=n_given,
        reviews=count(budget.reviews, "review"),
        cause=cause,
    )


def _unrated(budget: Budget, given: Ints) -> Iterator[Message]:
    items = budget.roster.items["item"]
    if (served := budget.is_unseen & (given > 0)).any():
        yield Message(
            "first_reviews",
            "Items that have no rating yet come first: {items}.",
            items=_named("item", items.filter(served)),
        )
    if (missed := budget.is_unseen & (given == 0)).any():
        yield Message(
            "still_unrated",
            "Still without any review, and so unranked: {items}. Raise {--reviews}, or add raters who may review them.",
            items=_named("item", items.filter(missed)),
        )


def _links(budget: Budget, eligibility: Eligibility, pairs: pl.DataFrame) -> Iterator[Message]:
    """Say whether the plan joins the sets of raters that share no item. Different groups of `by=` need no link."""
    roster = budget.roster
    item = positions_in(roster.items["item"], pairs["item"]).to_numpy()
    rater = positions_in(roster.raters["rater"], pairs["rater"]).to_numpy()
    earlier_item, earlier_rater = eligibility.assigned.nonzero()

    def spare_components(items: Ints, raters: Ints) -> int:
        component = rater_components(eligibility, items, raters)[earlier_rater]
        found = np.unique(np.c_[budget.group[earlier_item], component], axis=0)
        return len(found) - len(np.unique(found[:, 0]))

    before, after = spare_components(item[:0], rater[:0]), spare_components(item, rater)
    if after:
        yield Message(
            "still_unlinked",
            "Some raters will still share no item with the rest, so their strictness cannot be compared. That takes "
            "more {--reviews}, or raters whose tracks, conflicts and capacity let them review on both sides.",
        )
    elif before:
        yield Message("linked", "The plan links the groups of raters that shared no item.")


def _named(role: Literal["rater", "item"], ids: pl.Series) -> Ids:
    return Ids.of(role, ids.unique().sort())
