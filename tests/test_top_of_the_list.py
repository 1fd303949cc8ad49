"""The head of a long list can be believed, and so can the doubt that is stated about it."""

import numpy as np
import polars as pl
import pytest
from helpers import CASES
from polars.testing import assert_frame_equal

import commonscale


def bounded_site(seed, n_items=3000, n_raters=1200):
    """Skewed and bounded qualities, most of them rated once or twice. Gives the ratings and the qualities."""
    rng = np.random.default_rng(seed)
    quality, popularity = 2 + 6.5 * rng.beta(5, 2, n_items), rng.lognormal(0, 1.6, n_items)
    item = np.append(np.arange(n_items), rng.choice(n_items, 5 * n_items, p=popularity / popularity.sum()))
    rater = rng.integers(n_raters, size=len(item))
    rating = quality[item] + rng.normal(0, 0.7, n_raters)[rater] + rng.normal(0, 1.1, len(item))
    rows = pl.DataFrame({"rater": rater, "item": item, "rating": rating.round().clip(1, 10)})
    return rows.unique(["rater", "item"], keep="first", maintain_order=True), quality


def test_chances_are_calibrated_among_thousands_of_thin_items():
    tables = []
    for seed in range(4):
        rows, quality = bounded_site(seed)
        result = commonscale.score(rows)
        assert result.items["n"][:10].min() > 3
        table = result.chances(cut=100)
        tables.append(table.with_columns(placed=quality[table["item"]] >= np.sort(quality)[-100]))
    bins = pl.concat(tables).group_by(bin=pl.sum_horizontal(pl.col("chance") > edge for edge in (0.02, 0.1, 0.3)))
    for _, n, chance, placed in bins.agg(pl.len(), pl.mean("chance", "placed")).rows():
        assert placed == pytest.approx(chance, abs=0.15 * chance + 2.5 * (chance / n) ** 0.5)


def two_way_design(design, rng):
    """Each rating's rater and item, for 120 items that are in order of quality."""
    if design == "one judge an item":
        return np.arange(120) // 10, rng.permutation(120)
    rater = np.repeat(np.arange(19), 12)
    return rater, 6 * rater + np.tile(np.arange(12), 19)


@pytest.mark.filterwarnings("ignore::commonscale.ConvergenceWarning")
@pytest.mark.parametrize("design", ["one judge an item", "a sorted chain"])
def test_intervals_hold_where_judges_barely_overlap(design):
    covered = []
    for rng in map(np.random.default_rng, range(60)):
        quality, (rater, item) = np.sort(rng.normal(5.5, 1.2, 120)), two_way_design(design, rng)
        rating = quality[item] + rng.normal(0, 0.9, 20)[rater] + rng.normal(0, 0.9, len(item))
        rows = pl.DataFrame({"rater": rater, "item": item, "rating": rating.round().clip(1, 10)})
        items = commonscale.score(rows).items.sort("item")
        truth = pl.Series(quality + (items["score"].mean() - quality.mean()))
        covered.append(truth.is_between(items["low"], items["high"]).mean())
    assert 0.93 <= np.mean(covered) <= 0.97


@pytest.mark.parametrize("method", ["calibrated", "bayesian"])
def test_neither_row_order_nor_shards_move_the_chances(method, tiny_shards):
    rows = pl.read_csv(CASES / "ring.csv")
    expected = commonscale.score(rows, method=method).chances(cut=3)
    if method == "calibrated":
        tiny_shards()
    shuffled = rows.sample(fraction=1, shuffle=True, seed=0)
    assert_frame_equal(commonscale.score(shuffled, method=method).chances(cut=3), expected, abs_tol=1e-3)


def test_the_top_of_movietweetings(shared):
    result = commonscale.score(shared / "data" / "movietweetings.csv")
    assert result.items["item"][0] == "0111161"
    assert result.items["n"][:10].min() >= 30
    assert result.chances(cut=10)["chance"][:10].sum() >= 2
    rescaled = commonscale.score(shared / "data" / "movietweetings.csv", rescale=True).items
    assert (rescaled["score"] > rescaled["score"][0] - 0.01).sum() <= 2
    assert (rescaled["high"] - rescaled["low"]).min() > 0.05


def test_thin_films_on_movielens(shared):
    items = commonscale.score(shared / "data" / "ml_latest_small.csv").items
    assert items["n"][:250].min() > 1
    average = (items["n"] * items["mean"]).sum() / items["n"].sum()
    lone = items.filter(pl.col("n") == 1, (pl.col("mean") - average).abs() > 0.2)
    assert ((lone["score"] > average) == (lone["mean"] > average)).all()
