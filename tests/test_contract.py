"""What holds for every method."""

import numpy as np
import polars as pl
import pytest
from helpers import EXAMPLE, METHODS, by_item, frame, scores

import commonscale
from commonscale import DataError

pytestmark = pytest.mark.parametrize("method", METHODS)


def dense_panel(n_raters=24, n_items=40):
    """Dense enough for P.910 to have one answer, which sparse tables deny it."""
    rng = np.random.default_rng(0)
    rater, item = np.nonzero(rng.random((n_raters, n_items)) < 0.85)
    felt = rng.normal(5.5, 1, n_items)[item] + rng.normal(0, 1, n_raters)[rater] + rng.normal(size=len(item))
    return pl.DataFrame({"rater": rater + 1, "item": item + 1, "rating": np.clip(felt.round(), 1, 10)})


RATINGS = dense_panel()
DEGENERATE = {
    "one rater": "j,A,3; j,B,5; j,C,4",
    "one item": "j,A,3; k,A,5; m,A,4",
    "constant raters": "j,A,3; j,B,3; k,A,5; k,B,5",
    "one constant rater": "j,A,7; j,B,7; k,A,9; k,B,5",
    "all equal": "j,A,0.1; j,B,0.1; k,A,0.1; k,C,0.1; m,A,0.1",
    "all rate once": "j,A,1; k,A,2; m,B,5; n,C,3",
    "thumbs": "j,A,1; j,B,0; k,A,1; k,C,0; m,B,1; m,C,0",
    "perfect agreement": "j,A,1; j,B,2; j,C,3; k,A,1; k,B,2; k,C,3",
}


def close(expected):
    return pytest.approx(expected, abs=2e-4)


def test_the_table_of_items(method):
    items = commonscale.score(RATINGS, method=method).items
    extra = {"rating-estimator": ["primitive"], "bayesian": [], "zscore": []}.get(method, ["low", "high"])
    assert items.columns == ["item", "rank", "score", "n", "mean", *extra]
    assert (
        items["rank"].to_list()
        == items[extra[0] if "primitive" in extra else "score"].round(9).rank("min", descending=True).to_list()
    )
    assert items["score"].is_sorted(descending=True)
    assert by_item(items, "n") == dict(RATINGS.group_by("item").len().rows())
    assert by_item(items, "mean") == pytest.approx(dict(RATINGS.group_by("item").agg(pl.mean("rating")).rows()))


def test_order_names_shards_and_compiling_change_nothing(method, tiny_shards, both_ways):
    expected = {f"i{item}": score for item, score in scores(RATINGS, method=method).items()}
    tiny_shards()
    renamed = RATINGS.with_columns(pl.format("i{}", "item").alias("item"), -pl.col("rater"))
    for rows in (renamed, renamed.sample(fraction=1, shuffle=True, seed=0)):
        assert scores(rows, method=method) == pytest.approx(expected, abs=1e-7)


def test_scores_follow_a_change_of_units(method):
    moved = scores(RATINGS.with_columns(rating=10 * pl.col("rating") - 1000), method=method)
    assert {item: (score + 1000) / 10 for item, score in moved.items()} == close(scores(RATINGS, method=method))


def test_lower_is_better_mirrors(method):
    mirrored = commonscale.score(
        RATINGS.with_columns(rating=11 - pl.col("rating")), method=method, lower_is_better=True
    )
    plain = commonscale.score(RATINGS, method=method)
    assert mirrored.items["item"].equals(plain.items["item"])
    assert (11 - mirrored.items["score"]).to_list() == close(plain.items["score"].to_list())
    assert 11 - mirrored.consensus.quantile(0.9) == close(plain.consensus.quantile(0.9))


@pytest.mark.parametrize("name", DEGENERATE)
def test_degenerate_data_gives_sensible_scores(method, name):
    rows = frame(DEGENERATE[name])
    result = commonscale.score(rows, method=method)
    low, high = rows["rating"].min(), rows["rating"].max()
    assert np.isfinite(result.items.drop("item").to_numpy()).all()
    assert result.items["score"].is_between(low - (high - low) / 2 - 1e-9, high + (high - low) / 2 + 1e-9).all()
    order = {"one rater": "BCA", "one constant rater": "AB", "perfect agreement": "CBA"}.get(name)
    assert order is None or by_item(result.items, "rank") == {item: at + 1 for at, item in enumerate(order)}
    assert name not in ("all equal", "constant raters") or set(result.items["rank"]) == {1}
    assert all(isinstance(note, str) for note in result.notes)
    assert len(result.raters) == rows["rater"].n_unique()
    assert result.chances(cut=1)["chance"].sum() == pytest.approx(1)


def test_a_single_rating_is_the_score(method):
    assert scores(frame("j,A,7"), method=method) == pytest.approx({"A": 7})


@pytest.mark.parametrize("rows", [frame("j,A,1").clear(), frame("j,A,inf; j,B,1"), frame("j,A,nan")])
def test_nothing_or_infinity_is_an_error(method, rows):
    with pytest.raises(DataError, match=r"no ratings|infinite"):
        commonscale.score(rows, method=method)


@pytest.mark.parametrize("options", [{}, {"lower_is_better": True}, {"rescale": True}])
def test_an_explanation_adds_up(method, options):
    result = commonscale.score(
        EXAMPLE, method=method, **({} if method == "rating-estimator" and "rescale" in options else options)
    )
    for row in result.items.iter_rows(named=True):
        parts = result.explain(row["item"])
        assert parts["contribution"].sum() == pytest.approx(row["score"], abs=1e-9)
        assert parts["share"].sum() == pytest.approx(1)
        assert len(parts.filter(part="rating")) == row["n"]
        assert (parts["part"][-1] == "rescaling") == (method == "rating-estimator" or "rescale" in options)
        if "primitive" in row:
            assert parts["contribution"][:-1].sum() == pytest.approx(row["primitive"])


def test_each_group_is_scored_alone(method):
    rows = RATINGS.with_columns(track=pl.when(pl.col("item") % 2 == 0).then(pl.lit("even")).otherwise(pl.lit("odd")))
    result = commonscale.score(rows, method=method, by="track")
    for track in ("even", "odd"):
        alone = scores(rows.filter(track=track), method=method)
        assert by_item(result.items.filter(group=track)) == close(alone)
        assert by_item(result.groups[track].items) == close(alone)


def test_without_raters(method):
    rows = RATINGS.drop("rater")
    if method in ("calibrated", "bayesian", "mean"):
        result = commonscale.score(rows, method=method)
        assert result.items["n"].sum() == len(rows)
        assert result.explain(1)["contribution"].sum() == pytest.approx(by_item(result.items)[1])
        with pytest.raises(DataError, match="rater column"):
            _ = result.raters
    else:
        with pytest.raises(DataError, match="rater column"):
            commonscale.score(rows, method=method)
