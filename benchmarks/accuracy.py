"""How often intervals hold the truth, and how often chances come true, on simulated ratings."""

import numpy as np
import polars as pl
from harness import heading, row

import commonscale

DESIGNS = [("panel", 6, 30, 400), ("panel", 20, 120, 200), ("panel", 40, 500, 50), ("site", 2000, 500, 50)]


def _with_truth(design, raters, items, seed):
    simulation = commonscale.simulate(design, raters=raters, items=items, seed=seed)
    result = commonscale.score(simulation.ratings)
    table = result.items.join(simulation.truth, on="item").join(result.chances(cut=items // 4), on="item")
    # Scores are on the scale of the raters at hand, whose common leniency no data can show.
    truth = pl.col("quality") + (pl.col("score") - pl.col("quality")).mean()
    return table.select(
        "chance", covered=truth.is_between("low", "high"), placed=truth.rank(descending=True) <= items // 4
    )


def _thin_overlap(design, seed):
    """The share of intervals that hold the truth, for 120 items with one judge each, in a sorted chain, or in rooms."""
    rng, judge = np.random.default_rng(seed), np.repeat(np.arange(19), 12)
    rater, item = {
        "one judge an item": (np.arange(120) // 10, rng.permutation(120)),
        "a chain of sorted batches": (judge, 6 * judge + np.tile(np.arange(12), 19)),
        "unlinked rooms, sorted by quality": (np.arange(360) // 90 * 3 + np.arange(360) % 3, np.arange(360) // 3),
    }[design]
    quality = np.sort(rng.normal(5.5, 1.2, 120))
    rating = (quality[item] + rng.normal(0, 0.9, 20)[rater] + rng.normal(0, 0.9, len(item))).round().clip(1, 10)
    items = commonscale.score({"rater": rater, "item": item, "rating": rating}).items.sort("item")
    truth = pl.Series(quality + items["score"].mean() - quality.mean())
    return truth.is_between(items["low"], items["high"]).mean()


def coverage():
    heading("design", "raters", "items", "runs", "95% intervals that hold the truth")
    tables = []
    for design, raters, items, runs in DESIGNS:
        tables.append(pl.concat(_with_truth(design, raters, items, seed) for seed in range(1000, 1000 + runs)))
        row(design, raters, items, runs, f"{tables[-1]['covered'].mean():.1%}")
    for design, raters in (
        ("one judge an item", 12),
        ("a chain of sorted batches", 19),
        ("unlinked rooms, sorted by quality", 12),
    ):
        row(design, raters, 120, 200, f"{np.mean([_thin_overlap(design, seed) for seed in range(1000, 1200)]):.1%}")
    heading("chance of the top quarter", "items", "mean chance", "truly in it")
    fifths = pl.concat(tables).group_by(fifth=(pl.col("chance") * 4.9999).cast(int))
    for fifth, n, chance, placed in fifths.agg(pl.len(), pl.mean("chance", "placed")).sort("fifth").rows():
        row(f"{fifth * 20} to {fifth * 20 + 20}%", f"{n:,}", f"{chance:.1%}", f"{placed:.1%}")
