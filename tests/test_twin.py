"""The default method equals its dense twin, which follows the manual's formulas."""

import numpy as np
import pytest
import twin
from hypothesis import example, given
from hypothesis import strategies as st

import commonscale

DESIGNS = ["random", "sorted batches", "rooms", "an idle judge", "a strategic judge"]


def drawn_table(seed, n_raters, n_items, design):
    rng = np.random.default_rng(seed)
    quality, shape = np.sort(rng.normal(size=n_items)), (n_raters, 1)
    seen = quality + rng.lognormal(-0.5, 0.4, shape) * rng.normal(size=(n_raters, n_items))
    table = np.rint(1 + 9 / (1 + np.exp(-rng.normal(0.3, 0.6, shape) - rng.lognormal(0, 0.4, shape) * seen)))
    along, across = np.linspace(0, 1, n_raters)[:, None], np.linspace(0, 1, n_items)
    if design == "an idle judge":
        table[0] = 7
    if design == "a strategic judge":
        table[0] = np.where(np.arange(n_items) == 2, 10, 1)
    is_rated = {"sorted batches": abs(along - across) < 0.3, "rooms": (along < 0.5) == (across < 0.5)}
    table[~is_rated.get(design, rng.random(table.shape) < 0.7)] = np.nan
    return table[np.isfinite(table).any(1)][:, np.isfinite(table).any(0)]


def site_table(seed, n_raters):
    """A small site, on which newcomers push one item and busier accounts bomb another."""
    rng = np.random.default_rng(seed)
    popularity, activity = np.sort(rng.lognormal(-0.7, 1.4, 60)), rng.lognormal(-2.2, 1.2, (n_raters, 1))
    quality = 9 - rng.gamma(3, 0.9, 60) + 0.2 * np.log(popularity)
    table = np.clip(np.rint(quality + rng.normal(0, 0.8, activity.shape) + rng.standard_t(4, (n_raters, 60))), 1, 10)
    table[rng.random(table.shape) > popularity * activity] = np.nan
    n = np.isfinite(table).sum(1)
    table[np.flatnonzero(n <= 1)[:9], 30], table[np.flatnonzero(n == 2)[:4], 35] = 10, 2
    table[(n >= 4) & (n < 7), 45] = 1
    table[np.flatnonzero((n >= 16) & (n < 31)), 20] = 10
    # One item's only mark is above the site's average, but is the worst that a very generous rater gave.
    table[:, 0], table[0, -15:] = np.nan, 10
    table[0, 0] = np.ceil(np.nanmean(table) + 0.3)
    return table[np.isfinite(table).any(1)][:, np.isfinite(table).any(0)]


def assert_equals_the_twin(table):
    result = commonscale.score(table, scale=(-100, 100))
    items = result.items.sort("item")
    for column, expected in zip(("score", "low", "high"), twin.calibrated(table), strict=True):
        assert items[column].to_numpy() == pytest.approx(expected, abs=3e-3), column
    return result


@given(st.integers(0, 10**6), st.integers(2, 8), st.integers(4, 20), st.sampled_from(DESIGNS))
@example(0, 8, 20, "sorted batches")
@example(0, 6, 20, "an idle judge")
@example(0, 6, 20, "a strategic judge")
def test_scores_and_intervals_equal_the_twins(seed, n_raters, n_items, design):
    assert_equals_the_twin(drawn_table(seed, n_raters, n_items, design))


@pytest.mark.parametrize(("seed", "n_raters"), [(0, 120), (1, 250), (2, 400)])
def test_a_site_with_campaigns_equals_the_twin(seed, n_raters):
    assert len(assert_equals_the_twin(site_table(seed, n_raters)).campaigns)
