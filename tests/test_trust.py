"""Intervals, chances, raters, agreement, comparison and simulation."""

from itertools import permutations
from math import isnan

import numpy as np
import polars as pl
import pytest
from helpers import EXAMPLE, METHODS, by_item, frame

import commonscale
from commonscale.analysis import comparison


def with_truth(design, seed, **options):
    simulation = commonscale.simulate(design, seed=seed, **({"raters": 20, "items": 120} if design == "panel" else {}))
    result = commonscale.score(simulation.ratings, **options)
    items = result.items.join(simulation.truth, on="item", maintain_order="left")
    # Scores are on the scale of the raters at hand, whose common leniency no data can show.
    return result, items.with_columns(pl.col("quality") + (pl.col("score") - pl.col("quality")).mean())


@pytest.mark.parametrize(("design", "runs"), [("panel", 40), ("site", 8)])
@pytest.mark.parametrize("level", [0.95, 0.8])
def test_intervals_cover_the_truth_as_often_as_they_say(design, runs, level):
    items = pl.concat(with_truth(design, seed, confidence_level=level)[1] for seed in range(runs))
    covered = items["quality"].is_between(items["low"], items["high"]).mean()
    assert covered == pytest.approx(level, abs=0.02 if level == 0.95 else 0.04)


def test_chances_are_calibrated():
    tables = []
    for seed in range(30):
        result, items = with_truth("panel", seed)
        tables.append(result.chances(cut=30).with_columns(items["quality"].rank(descending=True)))
    found = pl.concat(tables)
    bins = found.group_by((pl.col("chance") * 3.999).floor().alias("bin")).agg(
        pl.mean("chance"), (pl.col("quality") <= 30).mean()
    )
    assert bins["chance"].to_list() == pytest.approx(bins["quality"].to_list(), abs=0.05)
    assert 0.93 < found["quality"].is_between(found["rank_low"], found["rank_high"]).mean() < 0.98


def test_items_that_share_judges_share_an_error():
    """Within a room the order is plain. Independent errors as wide as the intervals would blur it."""
    rng = np.random.default_rng(0)
    rows = [
        (f"{room}{u}", f"{room}{i}", i + rng.normal(0, 0.05) + u) for room in "ab" for u in range(4) for i in range(6)
    ]
    result = commonscale.score(frame(rows))
    chance, top = by_item(result.chances(cut=1), "chance"), result.items.row(0, named=True)
    assert top["high"] - top["low"] > 1
    assert chance["a5"] + chance["b5"] > 0.99
    assert 0.3 < chance["a5"] < 0.7
    assert set(result.borderline(cut=1)["item"]) == {"a5", "b5"}


def test_chances_repeat_with_their_seed():
    first, again, other = (commonscale.score(EXAMPLE).chances(cut=3, seed=seed) for seed in (1, 1, 2))
    assert first.columns == ["item", "rank_low", "rank_high", "chance"]
    assert first.equals(again)
    assert not first.equals(other)


def test_the_bootstrap_resamples_raters():
    marks = np.random.default_rng(0).normal(5, 1, 100)
    rows = frame([(f"r{at}", "A", mark) for at, mark in enumerate(marks)] + [("r0", "B", 1)])
    items = commonscale.score(rows, method="mean", bootstrap=400).items
    assert items["high"][0] - items["low"][0] == pytest.approx(2 * 1.96 * marks.std() / 10, rel=0.15)
    reordered = commonscale.score(rows.reverse(), method="mean", bootstrap=400).items
    assert reordered["low"].to_list() == pytest.approx(items["low"].to_list())


def test_influence_is_a_refit_without_each_rater():
    rows, expected = pl.read_csv(EXAMPLE), set()
    top = set(commonscale.score(rows).items["item"][:3])
    for judge in rows["judge"].unique():
        without = set(commonscale.score(rows.filter(pl.col("judge") != judge)).items["item"][:3])
        expected |= {(judge, item, "leaves" if item in top else "enters") for item in top ^ without}
    assert expected
    assert set(commonscale.score(rows).influence(cut=3).rows()) == expected


def test_the_table_of_raters(both_ways):
    rows = commonscale.simulate("panel").ratings
    others = (pl.sum("rating").over("item") - pl.col("rating")) / 2
    expected = (
        rows.with_columns(others=others)
        .group_by("rater")
        .agg(
            n=pl.len(),
            mean=pl.mean("rating"),
            spread=pl.col("rating").std(ddof=0),
            agreement=pl.corr("rating", "others"),
        )
    )
    found = commonscale.score(rows).raters
    assert found.columns == ["rater", "n", "mean", "leniency", "weight", "spread", "agreement", "bt500_rejected"]
    assert found.select(expected.columns).sort("rater").to_numpy() == pytest.approx(expected.sort("rater").to_numpy())


def test_marks_and_adjusted_ratings():
    result = commonscale.score(frame("a,X,1; a,Y,3; b,X,7; b,Y,7; b,Z,9; b,W,9"), method="rating-estimator")
    marks = [("a", 1, 1, 0.5, 4), ("a", 3, 1, 1, 6), ("b", 7, 2, 0.5, 4), ("b", 9, 2, 1, 6)]
    assert result.marks().select("rater", "rating", "n", "quantile", "consensus").rows() == marks
    adjusted = result.adjusted().sort("rater", "item")
    assert adjusted["converted"].to_list() == [4, 6, 6, 4, 4, 6]
    assert adjusted["rating"].to_list() == [1, 3, 9, 7, 7, 9]


def test_agreement_on_strict_rankings_is_kendalls_w():
    ranks = np.array([np.random.default_rng(seed).permutation(6) for seed in (0, 0, 1, 2)], float)
    found = commonscale.score(ranks).agreement()
    assert found.scale == pytest.approx(1)
    assert found.ratings == pytest.approx(12 * ranks.sum(axis=0).var() * 6 / (4**2 * (6**3 - 6)))


def test_agreement_says_when_it_misleads():
    undefined = commonscale.score(frame("j,A,1; k,B,2")).agreement()
    assert isnan(undefined.scale)
    assert "undefined" in undefined.notes[0]
    assert "inflate" in commonscale.score(frame("j,A,1; j,B,5; k,C,2; k,D,2; k,E,3")).agreement().notes[0]


def test_compare_equals_a_count_of_pairs():
    rows = commonscale.simulate("panel", raters=5, items=70).ratings
    found = commonscale.compare(rows)
    accuracies, utilities = {}, {}
    for method in METHODS[:-1]:
        for (rater,), own in rows.group_by("rater", maintain_order=True):
            items = commonscale.score(rows.filter(pl.col("rater") != rater), method=method).items
            rank, mark = by_item(items, "rank"), by_item(own, "rating")
            hits = [(1 + np.sign(rank[b] - rank[a])) / 2 for a, b in permutations(mark, 2) if mark[a] > mark[b]]
            accuracies.setdefault(method, []).append(np.mean(hits))
            marks, listed = own["rating"], own.filter(pl.col("item").is_in(items["item"][:50].to_list()))["rating"]
            each = [(value, (marks <= value).mean(), value >= marks.mean()) for value in listed]
            utilities.setdefault(method, []).append(np.mean(each, axis=0))
    for method, own in accuracies.items():
        row, lead = found.methods.filter(method=method), np.subtract(own, accuracies["mean"])
        expected = np.mean(own), lead.mean(), lead.std(ddof=1) / 5**0.5, *np.mean(utilities[method], axis=0)
        columns = "accuracy", "gain", "gain_error", "rating_50", "quantile_50", "liked_50"
        assert row.select(columns).row(0) == pytest.approx(expected, abs=1e-7)
    ranks = [commonscale.score(rows, method=method).items.sort("item")["rank"] for method in ("zscore", "mean")]
    assert found.methods.filter(method="zscore")["rank_change"][0] == pytest.approx(
        (ranks[0] - ranks[1]).abs().mean() / 69
    )
    assert found.top["calibrated"].equals(commonscale.score(rows).items["item"][:10])


def test_sampled_pairs_come_near_all_pairs(monkeypatch):
    rows = commonscale.simulate("site", raters=500, items=100).ratings
    exact = commonscale.compare(rows).methods.sort("method")["accuracy"].to_list()
    monkeypatch.setattr(comparison, "PAIRS", 1)
    assert commonscale.compare(rows).methods.sort("method")["accuracy"].to_list() == pytest.approx(exact, abs=0.02)


def test_in_sample_lists_flatter():
    rows = commonscale.simulate("site", raters=300, items=400).ratings
    held_out, in_sample = (
        commonscale.compare(rows, in_sample=flag).methods.filter(method="mean") for flag in (False, True)
    )
    assert in_sample["rating_50"][0] > held_out["rating_50"][0]


def test_verdicts(shared):
    assert "no clear difference between the methods" in commonscale.compare(EXAMPLE).verdict
    assert "'calibrated'" in commonscale.compare(shared / "data" / "vcc2020_en.csv").verdict.split(".")[0]
    assert "too few" in commonscale.compare(frame("j,A,1; k,B,2")).verdict


def test_with_reversed_raters_the_means_error_levels_off_and_the_estimators_falls():
    errors = commonscale.simulate("reversed", raters=400, items=100).errors()
    assert errors["mean"][-1] > 0.7 * errors["mean"][0]
    assert errors["calibrated"][-1] < 0.1 * errors["mean"][-1]
    assert errors["rating-estimator"][-1] < 0.3 * errors["rating-estimator"][0]


def test_a_simulation_follows_its_seed():
    first, again, other = (commonscale.simulate("sparse", raters=50, seed=seed).ratings for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
    assert len(first) == 50 * 500 // 20
