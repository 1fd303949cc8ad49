"""Invented ratings that are skewed as a review site's are: a few heavy raters, a few hits, long tails of both."""

import gzip
import sqlite3
import sys
from pathlib import Path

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
    return site_marks(*who_rates_what(n_ratings, n_raters, n_items, rng), n_raters, n_items, rng, continuous)


def site_marks(rater, item, n_raters, n_items, rng, continuous=False):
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


def mostly_once(n_ratings, n_raters, n_items):
    """Every rater and item has a rating, and a fifth of the raters give all the others."""
    rng = np.random.default_rng(0)
    rater, item = who_rates_what(n_ratings - n_raters, n_raters // 5, n_items, rng)
    rater, item = np.append(np.arange(n_raters), rater), np.append(np.arange(n_raters) % n_items, item)
    return site_marks(rater, item, n_raters, n_items, rng).sort("rater")


def shaped(size, traits):
    """`size` is like `46M` or `200`. From 1M on, a rater has as many ratings as at the full size."""
    n = int(float(size.replace("M", "e6").replace("k", "e3")))
    if "dense" in traits:
        rater, item = np.divmod(np.arange(n), 1000)
        return site_marks(rater, item, n // 1000, 1000, np.random.default_rng(0))
    if "onetime" in traits:
        return mostly_once(n, n // 2, n // 10)
    n_raters, n_items = (n * RATERS // RATINGS, ITEMS) if n >= 1_000_000 else (n // 10, n // 5)
    frame = site(n, n_raters, n_items, continuous="continuous" in traits)
    if "huge" in traits:  # a fifth of the ratings are by one rater, of as many further items
        is_huge = pl.int_range(pl.len()) < n // 5
        extra = pl.when(is_huge).then(10**6 + pl.int_range(pl.len())).otherwise("item")
        frame = frame.with_columns(rater=pl.when(is_huge).then(0).otherwise("rater"), item=extra)
    return frame


def with_traits(frame, traits):
    if "shuffled" in traits:
        frame = frame[np.random.default_rng(1).permutation(len(frame))]
    if "groups" in traits:
        frame = frame.with_columns(track=pl.col("item") % 2000)
    if "text" in traits:
        frame = frame.with_columns(rater=pl.format("user{}", "rater"), item=pl.format("t{}", "item"))
    if "uuid" in traits:
        frame = frame.with_columns(
            pl.format("{}-4000-{}", pl.col(role).hash(), role).str.zfill(36).alias(role) for role in ("rater", "item")
        )
    return frame


def write(path):
    """The name says what: a size, then traits, joined by dashes."""
    size, *traits = path.name.partition(".")[0].replace("_", ".").split("-")
    if size == "460M":  # in ten parts, as it would not fit in memory
        path.mkdir()
        frame = with_traits(site(), traits)
        for part in range(10):
            copy = (pl.col("item") + part) % 10 if "shuffled" in traits else part  # shuffled: a rater is in every part
            frame.with_columns(pl.col("rater") + copy * RATERS).write_parquet(path / f"{part}.parquet")
        return
    frame = with_traits(shaped(size, traits), traits)
    if "wide" in traits:
        frame = frame.pivot("item", index="rater", values="rating")
    WRITERS[path.name.partition(".")[2]](frame, path)


def write_sqlite(frame, path):
    with sqlite3.connect(path) as connection:
        connection.execute("CREATE TABLE reviews (rater integer, item integer, rating real)")
        connection.executemany("INSERT INTO reviews VALUES (?, ?, ?)", frame.iter_rows())


def write_sparse(frame, path):
    from scipy import sparse

    rater, item, rating = frame.to_numpy().T
    sparse.save_npz(path, sparse.csr_array((rating, (rater, item))))


def write_gzip(frame, path):
    with gzip.open(path, "wb", compresslevel=3) as file:
        file.write(frame.write_csv().encode())


WRITERS = {
    "parquet": pl.DataFrame.write_parquet,
    "csv": pl.DataFrame.write_csv,
    "csv.gz": write_gzip,
    "jsonl": pl.DataFrame.write_ndjson,
    "json": pl.DataFrame.write_json,
    "xlsx": pl.DataFrame.write_excel,
    "db": write_sqlite,
    "npz": write_sparse,
}

if __name__ == "__main__":
    write(Path(sys.argv[1]))
