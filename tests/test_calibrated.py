"""The default method is fair where other tools are not."""

import sys

import numpy as np
import polars as pl
import pytest
from helpers import EXAMPLE, by_item, frame, scores
from scipy.stats import spearmanr

import commonscale


def ranking(rows):
    return "".join(commonscale.score(frame(rows)).items["item"])


def test_the_example_has_another_winner_than_its_means():
    result = commonscale.score(EXAMPLE)
    assert result.items["item"][0] == "Foxglove"
    assert commonscale.score(EXAMPLE, method="mean").items["item"][0] == "Driftwood"
    assert result.raters.sort("leniency")["rater"].gather([0, -1]).to_list() == ["Hilda", "Gus"]


def test_a_shared_item_shows_who_drew_the_stronger_batch():
    assert ranking("j,A,9; j,B,10; j,C,6; k,C,6; k,D,3; k,E,2") == "BACDE"


def test_a_harsh_raters_eight_beats_a_generous_ones():
    order = ranking("a,A,2; a,B,4; a,C,6; a,D,8; a,E,9; a,X,8; b,A,8; b,B,8; b,C,9; b,D,9; b,E,10; b,Y,8")
    assert order.index("X") < order.index("Y")


def test_one_time_low_votes_lower_an_item():
    panel = [(f"j{u}", item, 9 - at + u % 2) for u in range(5) for at, item in enumerate("ABCDEF")]
    after = commonscale.score(frame(panel + [(f"new{u}", "F", 1) for u in range(5)])).items
    assert after["item"][-1] == "F"
    assert after["score"][-1] < scores(frame(panel))["F"]


@pytest.mark.parametrize("has_raters", [True, False])
def test_one_lucky_vote_does_not_win(has_raters):
    rng = np.random.default_rng(0)
    votes = [("N", 5)] + [("P", 5 if at % 5 < 3 else 4) for at in range(200)]
    votes += [(f"i{i}", mark) for i in range(30) for mark in 1 + rng.binomial(4, 0.5 + i / 120, 20)]
    rows = frame([(f"r{at}", *vote) for at, vote in enumerate(votes)])
    assert commonscale.score(rows if has_raters else rows.drop("rater")).items["item"][0] == "P"


@pytest.mark.parametrize("last_mark", [7, 8])
def test_idle_judges_do_not_flatten_the_scores(last_mark):
    rows = [(judge, f"i{mark}", mark) for judge in "jk" for mark in range(1, 11)]
    rows += [(judge, f"i{mark}", last_mark if mark == 5 else 7) for judge in "mn" for mark in range(1, 11)]
    items = commonscale.score(frame(rows)).items
    assert np.ptp(items["score"].to_numpy()) >= np.ptp(items["mean"].to_numpy())


def test_newcomers_do_not_move_the_other_scores():
    panel = commonscale.simulate("panel", raters=12, items=60).ratings
    newcomers = pl.DataFrame({"rater": range(101, 106), "item": range(1, 6), "rating": 1.0})
    before, after = scores(panel), scores(pl.concat([panel, newcomers]))
    assert np.mean([abs(after[item] - before[item]) for item in range(6, 61)]) < 0.2


def test_a_chain_of_sorted_batches_is_ranked_better_than_by_means():
    leads = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        quality, rater = np.sort(rng.normal(size=80)), np.repeat(np.arange(15), 10)
        item = 5 * rater + np.tile(np.arange(10), 15)
        rating = quality[item] + rng.normal(0, 0.8, 15)[rater] + rng.normal(0, 0.6, 150)
        items = commonscale.score(pl.DataFrame({"rater": rater, "item": item, "rating": rating})).items.sort("item")
        leads.append(spearmanr(items["score"], quality)[0] - spearmanr(items["mean"], quality)[0])
    assert np.mean(leads) > 0.05


def test_scores_are_clipped_but_ranks_are_not():
    rows = [(f"h{u}", item, mark) for u in range(3) for item, mark in zip("ABCDEF", (10, 9, 4, 3, 2, 1), strict=True)]
    rows += [(f"g{u}", item, mark) for u in range(9) for item, mark in zip("CDEF", (10, 9, 8, 7), strict=True)]
    result = commonscale.score(frame(rows))
    assert result.items.select("item", "rank", "score").rows()[:2] == [("A", 1, 10), ("B", 2, 10)]
    assert result.explain("A")["part"][-1] == "clipping"
    assert scores(frame(rows), scale=(0, 20))["B"] > 10


@pytest.mark.parametrize("method", ["calibrated", "bayesian"])
def test_rescaling_gives_the_spread_of_the_consensus_and_keeps_the_top_apart(method):
    rows = commonscale.simulate("site", raters=300, items=1500).ratings
    plain, rescaled = (commonscale.score(rows, method=method, rescale=rescale) for rescale in (False, True))
    assert by_item(plain.items, "rank") == by_item(rescaled.items, "rank")
    before, after = plain.items["score"].to_numpy(), rescaled.items["score"].to_numpy()
    assert before.std() < after.std() == pytest.approx(plain.consensus.quantile(np.linspace(0, 1, 999)).std(), rel=0.02)
    assert after[0] - after[50] > (before[0] - before[50]) / 2
    assert 1 <= after.min() < after.max() <= 10
    if "low" in rescaled.items:
        assert rescaled.items["score"].is_between(rescaled.items["low"], rescaled.items["high"], "none").all()


def test_a_fit_that_does_not_converge_says_so(monkeypatch):
    monkeypatch.setattr(sys.modules["commonscale.core.fixed_point"], "MAX_STEPS", 2)
    with pytest.warns(commonscale.ConvergenceWarning):
        result = commonscale.score(EXAMPLE)
    assert any("did not converge" in note for note in result.notes)
