"""How often intervals hold the truth, and how often chances come true, on simulated ratings."""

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


def coverage():
    heading("design", "raters", "items", "runs", "95% intervals that hold the truth")
    tables = []
    for design, raters, items, runs in DESIGNS:
        tables.append(pl.concat(_with_truth(design, raters, items, seed) for seed in range(1000, 1000 + runs)))
        row(design, raters, items, runs, f"{tables[-1]['covered'].mean():.1%}")
    heading("chance of the top quarter", "items", "mean chance", "truly in it")
    fifths = pl.concat(tables).group_by(fifth=(pl.col("chance") * 4.9999).cast(int))
    for fifth, n, chance, placed in fifths.agg(pl.len(), pl.mean("chance", "placed")).sort("fifth").rows():
        row(f"{fifth * 20} to {fifth * 20 + 20}%", f"{n:,}", f"{chance:.1%}", f"{placed:.1%}")
