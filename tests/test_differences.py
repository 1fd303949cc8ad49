"""Does one item beat another? And the intervals that `mean` and `p910` have without a bootstrap."""

import json
import runpy
from itertools import combinations, pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from helpers import run
from polars.testing import assert_frame_equal
from scipy import stats

import commonscale
from commonscale.analysis.differences import holm
from commonscale.analysis.letters import compact_letters

HERE = Path(__file__).parent
simulation = SimpleNamespace(**runpy.run_path(str(HERE.parent / "benchmarks" / "differences.py")))
COLUMNS = ["item", "other", "difference", "low", "high", "p_value"]


def invented(design="complete", quality=simulation.SOME_EQUAL, seed=0):
    return simulation.invent(simulation.DESIGNS[design], np.array(quality), np.random.default_rng(seed))


def scored(rows, **options):
    return commonscale.score(rows, context="prompt" if "prompt" in rows.columns else None, **options)


@pytest.mark.parametrize(("design", "unit"), [("five raters", "rater"), ("prompts, one judge", "prompt")])
def test_two_means_get_the_paired_t_test(design, unit):
    rows = invented(design, [2, 0])
    expected = stats.ttest_rel(*(rows.filter(item=item).sort(unit)["rating"] for item in (0, 1)))
    found = scored(rows, method="mean").differences().select("low", "high", "p_value").row(0)
    assert found == pytest.approx((*expected.confidence_interval(), expected.pvalue), rel=1e-6)


def test_holms_correction():
    assert holm(np.array([0.04, 0.01, 0.03, 0.005]), 4) == pytest.approx([0.06, 0.03, 0.06, 0.02])
    assert holm(np.array([np.nan, 0.5, 0.01]), 10) == pytest.approx([np.nan, 1, 0.1], nan_ok=True)


@pytest.mark.parametrize("design", ["complete", "prompts, sparse"])
@pytest.mark.parametrize("method", simulation.METHODS)
def test_every_method_compares_the_scores_that_it_shows(method, design):
    result = scored(invented(design, [0, 0, 1, 3]), method=method, rescale=method == "bayesian")
    pairs, score = result.differences(), dict(result.items.select("item", "score").rows())
    assert pairs.columns == COLUMNS
    assert pairs.select("item", "other").rows() == list(combinations(score, 2))
    for item, other, difference, low, high, p_value in pairs.rows():
        assert low <= difference == score[item] - score[other] <= high
        assert item != 3 or (p_value < 0.001 and low > 0)


@pytest.mark.parametrize("method", ["calibrated", "mean"])
def test_lower_is_better_mirrors_the_table(method):
    rows = invented("prompts, few")
    mirrored = scored(rows.with_columns(-pl.col("rating")), method=method, lower_is_better=True).differences()
    expected = scored(rows, method=method).differences()
    assert_frame_equal(mirrored, expected.with_columns(-pl.col("difference"), low=-pl.col("high"), high=-pl.col("low")))


@pytest.mark.parametrize("method", ["calibrated", "mean"])
def test_the_order_of_the_rows_changes_nothing(method):
    rows = invented("prompts, few")
    assert_frame_equal(*(scored(each, method=method).differences() for each in (rows, rows.reverse())), rel_tol=1e-4)


def test_a_baseline_is_corrected_for_fewer_comparisons():
    result = scored(invented(), method="mean")
    worst = result.items["item"][-1]
    against, all_pairs = result.differences(baseline=str(worst)), result.differences().filter(other=worst)
    assert_frame_equal(against.drop("p_value"), all_pairs.drop("p_value"))
    assert (against["p_value"] <= all_pairs["p_value"]).all()
    assert against["p_value"].min() < all_pairs["p_value"].min() / 3
    below_best = result.differences(baseline=result.items["item"][0])
    assert below_best["difference"].max() < 0
    assert below_best["p_value"].min() < 0.001
    with pytest.raises(commonscale.DataError, match="There is no item '99'"):
        result.differences(baseline=99)


def test_many_items_are_compared_with_their_neighbours():
    result = scored(invented("five raters", np.arange(120)), method="mean")
    pairs, order = result.differences(), result.items["item"]
    assert pairs.select("item", "other").rows() == list(pairwise(order))
    alone = result.differences(baseline=order[1]).row(0)
    assert pairs.row(0)[:5] == pytest.approx(alone[:5])
    assert len(result.letters()) == 100


def test_the_command_gives_pairs_or_letters():
    source = [HERE.parent / "examples" / "invented_systems.csv", "--item", "system", "--context", "prompt"]
    pairs = pl.read_csv(run("differences", *source, "--baseline", "Elm").stdout.encode())
    assert (pairs.columns, pairs["other"].to_list()) == (COLUMNS, ["Elm"] * 5)
    assert pl.read_csv(run("differences", *source, "--letters").stdout.encode())["letters"][0] == "a"
    assert "--baseline does not apply" in run("differences", *source, "--letters", "--baseline", "Elm").stderr


def test_groups_are_compared_apart():
    rows = invented("five raters")
    parts = [rows.with_columns(track=pl.lit("a")), rows.filter(pl.col("item") > 4).with_columns(track=pl.lit("b"))]
    result = commonscale.score(pl.concat(parts), by="track")
    assert_frame_equal(result.differences().filter(group="a").drop("group"), commonscale.score(rows).differences())
    assert result.differences(baseline=0)["group"].to_list() == ["a"] * 7


@pytest.mark.parametrize("method", simulation.METHODS)
def test_ratings_that_show_nothing_separate_nothing(method):
    def pairs(raters, items, ratings):
        return commonscale.score({"rater": [*raters], "item": [*items], "rating": ratings}, method=method).differences()

    assert pairs("xy", "AA", [1, 2]).shape == (0, 6)
    assert pairs("xyxy", "AABB", [3, 3, 3, 3])["p_value"].to_list() == [1]
    assert pairs("xyxy", "AABB", [5, 5, 4, 4])["p_value"][0] > 0.05
    assert pairs("xxx", "ABC", [1, 3, 5])["p_value"].fill_null(1).min() > 0.05


def test_letters_are_shared_exactly_by_items_that_do_not_differ():
    differ = np.triu(np.random.default_rng(0).random((12, 12)) < 0.4, 1)
    letters = compact_letters(differ | differ.T)
    for first, second in combinations(range(12), 2):
        assert set(letters[first]).isdisjoint(letters[second]) == differ[first, second]
    assert compact_letters(~np.eye(54, dtype=bool))[-3:] == ["Z", "a1", "b1"]
    assert scored(invented(quality=[0, 0, 2, 2, 4])).letters()["letters"].to_list() == [*"abbcc"]


@pytest.mark.parametrize(("method", "design"), [("calibrated", "prompts, few"), ("mean", "prompts, taste")])
def test_equal_systems_are_seldom_called_different(method, design):
    assert simulation.rates(simulation.DESIGNS[design], simulation.ALL_EQUAL, method, 40)[0] <= 0.1


@pytest.mark.filterwarnings("ignore::commonscale.ConvergenceWarning")
def test_fitted_weights_raise_no_false_alarms():
    assert simulation.rates(simulation.DESIGNS["complete"], simulation.ALL_EQUAL, "p910", 40)[0] <= 0.05


def test_more_pairs_are_told_apart_than_by_paired_t_tests():
    design = simulation.DESIGNS["prompts, sparse"]
    ours, theirs = (simulation.rates(design, simulation.SOME_EQUAL, each, 10)[1] for each in ("calibrated", "paired t"))
    assert ours > theirs


def test_one_mean_gets_students_interval():
    ratings = [1, 5, 6, 4, 9, 5]
    items = commonscale.score({"item": ["A"] * 6, "rating": ratings}, method="mean", confidence_level=0.9).items
    assert items.select("low", "high").row(0) == pytest.approx(stats.ttest_1samp(ratings, 0).confidence_interval(0.9))


def test_a_single_rating_borrows_the_scatter_of_other_items():
    rows = invented(quality=[0, 0, 0]).filter((pl.col("item") > 0) | (pl.col("rater") == 0))
    items = scored(rows, method="mean", scale=(-9, 9)).items.sort("item")
    assert (items["high"] - items["low"]).to_list() == pytest.approx([4.3, 0.65, 0.65], rel=0.3)
    alone = commonscale.score({"item": ["A", "B"], "rating": [2, 4]}, method="mean", scale=(1, 5)).items
    assert alone.select("low", "high").rows() == [(1, 5), (1, 5)]


@pytest.mark.parametrize("lone", ["rater", "prompt"])
def test_the_means_interval_holds_where_one_rater_or_prompt_gives_all_of_an_items_ratings(lone):
    rng, held = np.random.default_rng(0), []
    item, rater, prompt = np.indices((12, 10, 10)).reshape(3, -1)
    for _ in range(15):
        rating = rng.normal(size=10)[rater] + rng.normal(size=10)[prompt] + rng.normal(0, 0.5, len(item))
        rows = pl.DataFrame({"item": item, "rater": rater, "prompt": prompt, "rating": rating})
        items = scored(rows.filter((pl.col("item") > 9) | (pl.col(lone) == pl.col("item"))), method="mean").items
        held.extend(items.filter(pl.col("n") == 10).select((pl.col("low") < 0) & (pl.col("high") > 0)).to_series())
    assert np.mean(held) > 0.9


@pytest.mark.filterwarnings("ignore::commonscale.ConvergenceWarning")
@pytest.mark.parametrize("name", ["complete", "gaps", "sparse"])
def test_the_intervals_of_p910_equal_sureals(name):
    expected = json.loads((HERE / "golden" / f"{name}.json").read_text())["p910"]["margin"]
    items = commonscale.score(HERE / "golden" / f"{name}.csv", method="p910").items.filter(pl.col("n") > 1)
    margins = dict(items.select("item", pl.col("high") - pl.col("score")).rows())
    assert margins == pytest.approx({item: expected[item] for item in margins}, abs=1e-5)
