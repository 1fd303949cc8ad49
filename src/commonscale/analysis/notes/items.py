"""Notes on single items: a burst of one-time raters, and a leader that rests on a few ratings."""

from collections.abc import Iterator

import numpy as np

from commonscale.core.arrays import Floats
from commonscale.core.formatting import count, listing, quoted
from commonscale.core.shard import Shard
from commonscale.methods import Fitted

FEWEST = 3  # of one-time raters, and of established ones
FEW_RATINGS = 5


def bursts(scored: Fitted) -> Iterator[str]:
    ratings, summary, sign = scored.ratings, scored.ratings.summary, scored.options.sign
    if summary.sizes[0] > 1:
        return
    n_new, total_new = ratings.engine.total(_one_time_sums)
    items = np.flatnonzero((n_new >= FEWEST) & (summary.n - n_new >= FEWEST) & (n_new >= summary.n / 10))
    if not len(items):
        return
    n, n_new, total_new = summary.n[items], n_new[items], total_new[items]
    new, established = total_new / n_new, (n * summary.item_mean[items] - total_new) / (n - n_new)
    usual = np.median(new - established) if len(items) >= 10 else 0  # newcomers may be kinder to all
    gap = np.minimum(abs(new - established), abs(new - established - usual))
    between_items = (summary.n * (summary.item_mean - summary.mean) ** 2).sum()
    noise = (max(summary.n_ratings * summary.variance - between_items, 0) / (summary.n_ratings - len(summary.n))) ** 0.5
    # The more items there are, the larger a gap chance alone will bring.
    by_chance = (2.5 + 0.7 * np.sqrt(2 * np.log(len(items)))) * noise * np.sqrt(1 / n_new + 1 / (n - n_new))
    found = np.flatnonzero(gap > np.maximum(by_chance, 0.15 * summary.range.width))
    if len(found):
        worst, *rest = found[np.argsort(-gap[found] * n_new[found])]
        ids = ratings.item_ids.gather(items)
        yield (
            f"{quoted(ids[int(worst)])} has a burst of {count(n_new[worst], 'one-time rater')} who average "
            f"{sign * new[worst]:.3g}, where established raters give {sign * established[worst]:.3g}. "
            + (f"The same goes for {listing(ids.gather(rest), len(rest))}. " if rest else "")
            + "It may be a campaign: --min-rater-ratings 2 (min_rater_ratings= in Python) leaves them out."
        )


def _one_time_sums(shard: Shard) -> Floats:
    once = np.flatnonzero(shard.n == 1)
    item, mark = shard.item[shard.rater_rows[once]], shard.mark[shard.first_mark[once]]
    return np.array([np.bincount(item, value, shard.n_items) for value in (None, mark)], np.float64)


def lucky_leader(scored: Fitted) -> Iterator[str]:
    if scored.options.method in ("calibrated", "bayesian"):
        return
    n, leaders = scored.ratings.summary.n, np.flatnonzero(scored.ranking.rank == 1)
    thinnest = int(leaders[n[leaders].argmin()])
    if n[thinnest] < min(FEW_RATINGS, (n**2).sum() / n.sum() / 3):
        yield (
            f"{quoted(scored.ratings.item_ids[thinnest])} leads on only {count(n[thinnest], 'rating')}, which may be "
            f"luck: the {scored.options.method} method does not allow for how few ratings an item has. Use calibrated "
            "or bayesian, or give --min-item-ratings (min_item_ratings= in Python)."
        )
