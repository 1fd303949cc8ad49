"""The published methods give the published values."""

import json
import runpy
from statistics import fmean, pstdev

import numpy as np
import oracle
import polars as pl
import pytest
from helpers import ROOT, by_item, frame, scores
from hypothesis import given
from hypothesis import strategies as st

import commonscale

marks = st.integers(-8, 20).map(lambda quarters: quarters / 4) | st.integers(1, 3)
cells = st.dictionaries(st.tuples(st.sampled_from("uvwxy"), st.sampled_from("ABCDEFG")), marks, min_size=1, max_size=25)
tables = cells.map(lambda found: [(*pair, mark) for pair, mark in found.items()])
ESTIMATOR = {"method": "rating-estimator", "scale": (-1000, 1000)}


def exactly(expected):
    return pytest.approx({key: float(value) for key, value in expected.items()}, abs=1e-9, rel=0)


@pytest.mark.parametrize("quantile_method", oracle.QUANTILE_METHODS)
@given(rows=tables)
def test_rating_estimator_equals_the_oracle(rows, quantile_method, both_ways):
    primitive, score = oracle.rating_estimator(rows, quantile_method)
    items = commonscale.score(frame(rows), quantile_method=quantile_method, **ESTIMATOR).items
    assert by_item(items, "primitive") == exactly(primitive)
    assert by_item(items) == exactly(score)
    assert by_item(items, "rank") == {
        item: 1 + sum(p > own for p in primitive.values()) for item, own in primitive.items()
    }


@given(rows=tables)
def test_bayesian_equals_the_oracle(rows):
    assert scores(frame(rows), method="bayesian", scale=(-9, 9)) == exactly(oracle.bayesian(rows))


@given(rows=tables)
def test_zscore_equals_its_definition(rows):
    own, everything = oracle.grouped((rater, mark) for rater, _, mark in rows), [mark for *_, mark in rows]
    z = oracle.grouped((item, (mark - fmean(own[rater])) / (pstdev(own[rater]) or 1)) for rater, item, mark in rows)
    expected = {item: fmean(everything) + pstdev(everything) * fmean(values) for item, values in z.items()}
    assert scores(frame(rows), method="zscore", scale=(-9, 9)) == exactly(expected)


@given(st.lists(marks, min_size=1, max_size=8))
def test_one_item_scores_its_mean(values):
    rows = [(f"r{at}", "A", value) for at, value in enumerate(values)]
    assert scores(frame(rows), **ESTIMATOR) == exactly({"A": fmean(values)})


@given(st.lists(st.sets(marks, min_size=4, max_size=4), min_size=1, max_size=5))
def test_one_strict_order_gives_the_means(scales):
    rows = frame([(f"r{u}", f"i{i}", mark) for u, scale in enumerate(scales) for i, mark in enumerate(sorted(scale))])
    assert scores(rows, **ESTIMATOR) == exactly(scores(rows, "mean", **ESTIMATOR))


@given(rows=tables, quantile_method=st.sampled_from(oracle.QUANTILE_METHODS))
def test_step_two_keeps_the_order_and_the_range(rows, quantile_method):
    items = commonscale.score(frame(rows), quantile_method=quantile_method, **ESTIMATOR).items
    assert (np.diff(items["score"]) <= 1e-12).all()
    assert items["score"].is_between(min(row[2] for row in rows), max(row[2] for row in rows)).all()


@pytest.mark.parametrize("quantile_method", ["inverted_cdf", *oracle.POSITIONS])
def test_consensus_is_the_mean_of_numpys_quantiles(quantile_method):
    scales, shares = [[1, 2, 2, 5], [3, 4, 5], [2]], np.linspace(0, 1, 23)
    rows = frame([(f"r{u}", f"i{i}", mark) for u, scale in enumerate(scales) for i, mark in enumerate(scale)])
    consensus = commonscale.score(rows, quantile_method=quantile_method, **ESTIMATOR).consensus
    expected = np.mean([np.quantile(scale, shares, method=quantile_method) for scale in scales], axis=0)
    assert consensus.quantile(shares) == pytest.approx(expected)
    assert consensus.quantile(0.5) == pytest.approx(expected[11])


def test_a_prior_of_ones_own():
    rows = frame("u,A,10; v,A,8; u,B,4")
    assert scores(rows, method="bayesian", prior_mean=5, prior_weight=2) == exactly({"A": 7, "B": 14 / 3})
    assert scores(rows, method="bayesian", prior_mean=5, prior_weight=2, lower_is_better=True)["A"] == 7


@pytest.fixture(params=["complete", "gaps", "sparse"])
def golden(request, both_ways):
    """The path of some invented ratings, and the values that `golden/remake.py` wrote for them."""
    path = ROOT / "tests" / "golden" / f"{request.param}.csv"
    return path, json.loads(path.with_suffix(".json").read_text())


@pytest.mark.parametrize("quantile_method", oracle.QUANTILE_METHODS)
def test_invented_ratings_by_the_rating_estimator(golden, quantile_method):
    path, expected = golden
    result = commonscale.score(path, method="rating-estimator", quantile_method=quantile_method)
    for column in ("primitive", "score"):
        assert by_item(result.items, column) == exactly(expected["rating-estimator"][quantile_method][column])
    found = result.agreement()
    assert {"scale": found.scale, "ratings": found.ratings} == exactly(expected["agreement"])


@pytest.mark.parametrize("method", ["bayesian", "zscore"])
def test_invented_ratings_by_the_baselines(golden, method):
    path, expected = golden
    assert scores(path, method=method) == exactly(expected[method])


@pytest.mark.filterwarnings("ignore::commonscale.ConvergenceWarning")
def test_invented_ratings_by_p910_equal_sureal(golden):
    path, expected = golden
    result = commonscale.score(path, method="p910")
    assert by_item(result.items) == exactly(expected["p910"]["score"])
    # Leniencies are those that the last sweep started from, and sureal's biases those that it ended with.
    leniency = dict(result.raters.select("rater", "leniency").rows())
    assert leniency == pytest.approx(expected["p910"]["bias"], abs=1e-6, rel=0)


def test_golden_rating_estimator(shared, both_ways):
    for case in json.loads((shared / "golden" / "rating_estimator.json").read_text()):
        for quantile_method, expected in case["expected"].items():
            result = commonscale.score(
                frame(case["ratings"]), method="rating-estimator", quantile_method=quantile_method
            )
            assert by_item(result.items, "primitive") == exactly(expected["primitive"]), case["name"]
            assert by_item(result.items) == exactly(expected["score"]), case["name"]
            if expected.get("w_scale") is not None:
                found = result.agreement()
                assert (found.scale, found.ratings) == pytest.approx(
                    (expected["w_scale"], expected["w_ratings"]), abs=1e-9
                )


def test_golden_restaurants(shared):
    found = scores(shared / "golden" / "restaurants.csv", method="bayesian")
    assert found == pytest.approx(
        {"Mario": 3.24, "Brando": 3.09, "Rocco": 3.63, "Franco": 3.55, "Luigi": 3.96}, abs=5e-3
    )


def test_the_authors_own_primitives(shared):
    expected = by_item(pl.read_csv(shared / "golden" / "nflx_public.author.csv"), "primitive")
    assert scores(shared / "data" / "nflx_public.csv", "primitive", method="rating-estimator") == exactly(expected)


@pytest.mark.parametrize("name", ["nflx_public", "skating2018", "hanna_llm"])
def test_p910_equals_the_standards_equations(shared, name):
    rows = pl.read_csv(shared / "data" / f"{name}.csv", infer_schema=False).cast({"rating": float})
    rater, item = (rows[role].rank("dense").cast(int).to_numpy() - 1 for role in ("rater", "item"))
    expected = runpy.run_path(shared / "checks" / "peers.py")["p910"](rater, item, rows["rating"].to_numpy())
    assert commonscale.score(rows, method="p910").items.sort("item")["score"].to_numpy() == pytest.approx(
        expected, abs=1e-7
    )
