"""Notes name what matters, and clean data gets none."""

import numpy as np
import polars as pl
import pytest
from helpers import METHODS, frame, notes

import commonscale

PANEL = commonscale.simulate("panel", raters=8, items=60).ratings
rating, rater, item = pl.col("rating"), pl.col("rater"), pl.col("item")


def changed(who, to):
    return PANEL.with_columns(rating=pl.when(who).then(to).otherwise(rating))


@pytest.mark.parametrize("method", METHODS[:-1])
def test_clean_panels_get_none(method):
    assert [notes(commonscale.simulate("panel", seed=seed).ratings, method=method) for seed in range(20)] == [""] * 20


def test_a_clean_site_gets_none():
    assert notes(commonscale.simulate("site").ratings) == ""


def test_rooms_that_share_no_item():
    found = notes(frame("a,A,1; a,B,2; a,C,4; b,A,2; b,B,4; c,X,3; c,Y,5; d,X,2; d,Y,3"))
    assert "2 raters ('a' and 'b') on 3 items; 2 raters ('c' and 'd') on 2 items" in found
    assert "equally strong" in found
    assert "such as 'c', also review" in found


def test_constant_and_contrary_raters(tiny_shards):
    tiny_shards()
    assert "2 raters ('1' and '7') gave every item the same mark" in notes(changed(rater.is_in([1, 7]), 7))
    assert "1 rater ('2') ran against the rest" in notes(changed(rater == 2, 11 - rating))


@pytest.mark.parametrize("factor", [0.5, 10])
def test_judges_on_another_scale(factor):
    assert "different scales" in notes(changed(rater <= 4, rating * factor))


def test_one_time_raters():
    newcomers = pl.DataFrame({"rater": range(101, 121), "item": range(1, 21), "rating": 5.0})
    assert "20 of 28 raters rated only once" in notes(pl.concat([PANEL, newcomers]))
    assert notes(pl.concat([PANEL, newcomers[:1]])) == ""
    assert "counts as a top vote" in notes(pl.concat([PANEL, newcomers[:1]]), method="rating-estimator")


def test_a_burst_of_one_time_raters():
    best = commonscale.score(PANEL).items["item"][0]
    burst = pl.DataFrame({"rater": range(101, 107), "item": best, "rating": 1.0}, PANEL.schema)
    rows = pl.concat([PANEL, burst])
    for options in ({"method": "mean"}, {"discount_campaigns": False}):
        assert f"'{best}' has a burst of 6 one-time raters who average 1," in notes(rows, **options)
    assert [note.kind for note in commonscale.score(rows).notes] == ["campaigns"]


@pytest.mark.parametrize("method", ["rating-estimator", "zscore", "calibrated"])
def test_uneven_batches_matter_to_methods_that_ignore_them(method):
    rows = frame([(f"j{u}", f"i{i}", i / 4 + (i * u) % 3 / 2) for u in range(8) for i in range(4 * u, 4 * u + 12)])
    assert ("batches are uneven" in notes(rows, method=method)) == (method != "calibrated")


def test_a_lucky_leader():
    rows = commonscale.simulate("site", raters=100, items=20).ratings
    rows = pl.concat([rows, pl.DataFrame({"rater": 1, "item": 999, "rating": 10.0}, rows.schema)])
    assert "'999' leads on only 1 rating" in notes(rows, method="rating-estimator")


def test_p910_on_a_sparse_panel():
    assert "weight of up to 1e8" in notes(PANEL.vstack(PANEL[:1].with_columns(rater + 100)), method="p910")


def test_a_rater_who_clicks_at_random():
    def named(seed):
        rows = commonscale.simulate("panel", raters=8, items=120, seed=seed).ratings
        clicks = pl.Series(np.random.default_rng(seed).integers(1, 11, len(rows)))
        rows = rows.with_columns(rating=pl.when(rater == 3).then(clicks).otherwise(rating))
        return [note.ids["rater"] for note in commonscale.score(rows).notes if note.kind == "random_raters"]

    assert [named(seed) for seed in range(10)].count([[3]]) >= 9


def test_intervals_are_said_to_hold_within_a_room():
    rows = frame("a,A,1; a,B,2; a,C,4; b,A,2; b,B,4; c,X,3; c,Y,5; d,X,2; d,Y,3")
    assert "Intervals and chances hold within a group" in notes(rows)
