"""Invented ratings that are skewed as a review site's are: a few heavy raters, a few hits, long tails of both."""

import numpy as np
import polars as pl

RATINGS, RATERS, ITEMS = 46_000_000, 300_000, 14_000


def who_rates_what(n_ratings, n_raters, n_items, rng):
    """Distinct (rater, item) pairs, grouped by rater."""
    activity = np.minimum(rng.lognormal(0, 1.2, n_raters), 40)
    popularity = np.cumsum(rng.lognormal(0, 1.8, n_items))
    # Popular items are drawn twice for one rater, so draw too many and thin what is left.
    draws = 1 + rng.poisson(activity * max(1.7 * n_ratings - n_raters, 0) / activity.sum())
    lottery = np.searchsorted(popularity, np.linspace(0, popularity[-1], max(2**22, 8 * n_items), endpoint=False))
    pairs = np.repeat(np.arange(n_raters) * n_items, draws)
    pairs += lottery[rng.integers(len(lottery), size=len(pairs))]
    pairs.sort()
    pairs = pairs[np.append(True, np.diff(pairs) > 0)]
    if len(pairs) > n_ratings:
        pairs = np.delete(pairs, rng.choice(len(pairs), len(pairs) - n_ratings, replace=False))
    return np.divmod(pairs, n_items)


def site(n_ratings=RATINGS, n_raters=RATERS, n_items=ITEMS, *, continuous=False, seed=0):
    """Marks from 1 to 10, by raters who differ in leniency, spread and noise."""
    rng = np.random.default_rng(seed)
    rater, item = who_rates_what(n_ratings, n_raters, n_items, rng)
    felt = rng.normal(0, 0.8, n_items)[item] + rng.lognormal(0, 0.3, n_raters)[rater] * rng.normal(size=len(item))
    felt = rng.normal(0.7, 0.5, n_raters)[rater] + rng.lognormal(-0.6, 0.3, n_raters)[rater] * felt
    rating = 0.5 + 10 / (1 + np.exp(-felt))
    return pl.DataFrame(
        {
            "rater": rater + 1,
            "item": rng.permutation(3 * n_items)[item] + 1,
            "rating": rating if continuous else np.rint(rating).astype(np.int64),
        }
    )


def shuffled(frame):
    return frame[np.random.default_rng(1).permutation(len(frame))]


def with_text_ids(frame):
    return frame.with_columns(rater=pl.format("user{}", "rater"), item=pl.format("t{}", "item"))
