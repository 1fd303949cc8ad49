"""Notes on single items: a burst of one-time raters, and a leader that rests on a few ratings."""

from collections.abc import Iterator

import numpy as np

from commonscale.analysis.campaigns import on_contexts
from commonscale.core.arrays import Floats
from commonscale.core.formatting import count
from commonscale.core.messages import Ids, Message, Option
from commonscale.core.shard import Shard
from commonscale.methods import DEFAULT_METHOD, Fitted

FEWEST = 3  # of one-time raters, and of established ones
BURST_SHARE = 0.1  # of an item's ratings
NOTABLE_GAP = 0.15  # of the scale's width
ITEMS_FOR_USUAL_GAP = 10
# A gap must pass so many standard errors, and this share of the largest that chance brings among all the items.
STANDARD_ERRORS, SHARE_OF_LARGEST = 2.5, 0.7
FEW_RATINGS = 5
THIN_SHARE = 1 / 3  # of the count that the item of a typical rating has


def bursts(fitted: Fitted) -> Iterator[Message]:
    """Point out one-time raters who disagree with the rest, on items where the method has not discounted them."""
    ratings, contexts = fitted.ratings.by_output, fitted.ratings.contexts  # like is compared with like
    summary, sign = ratings.summary, ratings.sign
    if summary.sizes[0] > 1:
        return
    n_new, total_new = ratings.engine.total(_one_time_sums)
    n_new[fitted.fit.discounts.item] = 0
    items = np.flatnonzero((n_new >= FEWEST) & (summary.n - n_new >= FEWEST) & (n_new >= BURST_SHARE * summary.n))
    if not len(items):
        return
    n, n_new, total_new = summary.n[items], n_new[items], total_new[items]
    new, established = total_new / n_new, (n * summary.item_mean[items] - total_new) / (n - n_new)
    usual = np.median(new - established) if len(items) >= ITEMS_FOR_USUAL_GAP else 0  # newcomers may be kinder to all
    gap = np.minimum(abs(new - established), abs(new - established - usual))
    noise = summary.within_squares / (summary.n_ratings - len(summary.n))
    errors = STANDARD_ERRORS + SHARE_OF_LARGEST * np.sqrt(2 * np.log(len(items)))
    by_chance = errors * np.sqrt(noise * (1 / n_new + 1 / (n - n_new)))
    if len(found := np.flatnonzero(gap > np.maximum(by_chance, NOTABLE_GAP * summary.range.width))):
        worst, *rest = found[np.argsort(-gap[found] * n_new[found])]
        ids = ratings.item_ids.gather(items)
        more = ids.gather([worst, *rest]).unique(maintain_order=True)[1:]
        others = Message("burst", "The same goes for {items}. ", items=Ids.of("item", more, len(more)))
        yield Message(
            "burst",
            "{item}{where} has a burst of {number} who average {new:.3g}, where established raters give "
            "{established:.3g}. {others}It may be a campaign: {option} leaves them out.",
            item=Ids.of("item", [ids[int(worst)]]),
            where="" if contexts is None else on_contexts(contexts.ids.gather(contexts.context[items[[worst]]])),
            number=count(n_new[worst], "one-time rater"),
            new=sign * new[worst],
            established=sign * established[worst],
            others=others if len(more) else "",
            option=Option("min_rater_ratings", 2),
        )


def _one_time_sums(shard: Shard) -> Floats:
    once = np.flatnonzero(shard.n == 1)
    item, mark = shard.item[shard.rater_rows[once]], shard.mark[shard.first_mark[once]]
    return np.array([np.bincount(item, value, shard.n_items) for value in (None, mark)], np.float64)


def lucky_leader(fitted: Fitted) -> Iterator[Message]:
    if not fitted.method.caveats.ignores_sample_size:
        return
    n, leaders = fitted.ratings.summary.n, np.flatnonzero(fitted.ranking.rank == 1)
    thinnest = int(leaders[n[leaders].argmin()])
    if n[thinnest] < min(FEW_RATINGS, (n**2).sum() / n.sum() * THIN_SHARE):
        yield Message(
            "lucky_leader",
            "{item} leads on only {number}, which may be luck: the {method} method does not allow for how few ratings "
            "an item has. Use {default}, or give {--min-item-ratings}.",
            item=Ids.of("item", [fitted.ratings.item_ids[thinnest]]),
            number=count(n[thinnest], "rating"),
            method=fitted.method.name,
            default=DEFAULT_METHOD,
        )
