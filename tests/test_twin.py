"""The default method equals its dense twin, which follows the manual's formulas."""

import numpy as np
import pytest
import twin
from hypothesis import example, given
from hypothesis import strategies as st

import commonscale

DESIGNS = ["random", "sorted batches", "rooms", "an idle judge"]


def drawn_table(seed, n_raters, n_items, design):
    rng = np.random.default_rng(seed)
    quality, shape = np.sort(rng.normal(size=n_items)), (n_raters, 1)
    seen = quality + rng.lognormal(-0.5, 0.4, shape) * rng.normal(size=(n_raters, n_items))
    table = np.rint(1 + 9 / (1 + np.exp(-rng.normal(0.3, 0.6, shape) - rng.lognormal(0, 0.4, shape) * seen)))
    along, across = np.linspace(0, 1, n_raters)[:, None], np.linspace(0, 1, n_items)
    if design == "an idle judge":
        table[0] = 7
    is_rated = {"sorted batches": abs(along - across) < 0.3, "rooms": (along < 0.5) == (across < 0.5)}
    table[~is_rated.get(design, rng.random(table.shape) < 0.7)] = np.nan
    return table[np.isfinite(table).any(1)][:, np.isfinite(table).any(0)]


@given(st.integers(0, 10**6), st.integers(2, 8), st.integers(4, 20), st.sampled_from(DESIGNS))
@example(0, 8, 20, "sorted batches")
@example(0, 6, 20, "an idle judge")
def test_scores_and_intervals_equal_the_twins(seed, n_raters, n_items, design):
    table = drawn_table(seed, n_raters, n_items, design)
    items = commonscale.score(table, scale=(-100, 100)).items.sort("item")
    estimate, error = twin.calibrated(table)
    assert items["score"].to_numpy() == pytest.approx(estimate, abs=2e-3)
    assert (items["high"] - items["low"]).to_numpy() == pytest.approx(2 * 1.959964 * error, abs=5e-3)
