import inspect

import pytest
from helpers import EXAMPLE, frame, notes, scores

import commonscale
from commonscale import DataError, OptionError


@pytest.mark.parametrize(
    "options",
    [
        {"method": "median"},
        {"prior_mean": 3},
        {"method": "mean", "quantile_method": "hazen"},
        {"method": "rating-estimator", "quantile_method": "nearest"},
        {"method": "bayesian", "prior_weight": -1},
        {"method": "zscore", "confidence_level": 0.9},
        {"bootstrap": 100},
        {"confidence_level": 95},
        {"scale": (10, 1)},
        {"min_item_ratings": 1.5},
        {"sheet": "Marks"},
        {"duplicates": "first"},
    ],
)
def test_an_option_that_cannot_apply_is_named(options):
    with pytest.raises(OptionError, match=list(options)[-1]):
        commonscale.score(EXAMPLE, **options)


def test_a_typo_is_not_swallowed():
    with pytest.raises(TypeError, match="metod"):
        commonscale.score(EXAMPLE, metod="mean")
    assert inspect.signature(commonscale.score).parameters["method"].kind == inspect.Parameter.KEYWORD_ONLY


def test_repeats(both_ways):
    rows = frame([("u", "A", 1)] * 11 + [("v", "A", 5), ("u", "A", 4)])
    assert scores(rows, method="mean") == {"A": (1.25 + 5) / 2}
    assert scores(rows, "n") == {"A": 2}
    assert "11 repeated ratings" in notes(rows)
    assert scores(rows, method="mean", duplicates="last") == {"A": 4.5}
    with pytest.raises(DataError, match=r"row 1.*'u' rated 'A' before, in row 0"):
        commonscale.score(rows, duplicates="error")
    assert scores(rows.drop("rater"), "n") == {"A": 13}


def test_a_zero_is_a_rating_and_nan_is_none():
    rows = frame("u,A,0; v,A,4; w,A,nan")
    assert scores(rows, method="mean") == {"A": 2}
    assert "1 row with a blank" in notes(rows)
    assert scores(rows, method="mean", missing=0) == {"A": 4}


def test_thin_items_go_first_and_then_thin_raters_once():
    rows = frame("u,A,1; u,B,2; v,A,3; v,C,4; w,B,5; w,A,3; x,D,1; y,D,2")
    options = {"method": "mean", "min_item_ratings": 2, "min_rater_ratings": 2}
    assert scores(rows, **options) == {"A": 2, "B": 3.5}
    assert "1 item with fewer than 2" in notes(rows, **options)
    assert "3 raters with fewer than 2 ratings, and so 3 ratings and 1 item" in notes(rows, **options)
    with pytest.raises(DataError, match="No item has 9"):
        commonscale.score(rows, min_item_ratings=9)
