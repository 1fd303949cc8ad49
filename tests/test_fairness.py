"""What an entrant could appeal against."""

import numpy as np
import polars as pl
import pytest
from helpers import CASES, by_item, scores
from hypothesis import given
from hypothesis import strategies as st

import commonscale


def chain_of_batches(seed):
    """A table of a few judges, each of whom shares a batch of items of like quality with the next."""
    rng = np.random.default_rng(seed)
    n_judges, n_items = rng.integers(3, 7), rng.integers(6, 13)
    felt = (
        np.sort(rng.normal(6, 1.6, n_items)) + rng.normal(0, 1.2, (n_judges, 1)) + rng.normal(size=(n_judges, n_items))
    )
    step = np.arange(n_judges)[:, None] - np.arange(n_items) * (n_judges - 1) // n_items
    return np.where((step == 0) | (step == 1), felt.round().clip(1, 10), np.nan)


def ranks(table):
    return commonscale.score(table, scale=(1, 10)).items.sort("item")["rank"].to_numpy()


@given(st.integers(0, 10**6))
def test_an_item_beats_one_that_the_same_judges_all_marked_lower(seed):
    table = chain_of_batches(seed)
    rank, lead = ranks(table), table[:, :, None] - table[:, None, :]
    same_judges = (np.isnan(table)[:, :, None] == np.isnan(table)[:, None, :]).all(0)
    assert (rank[:, None] < rank)[same_judges & ~(lead <= 0).any(0)].all()


@given(st.integers(0, 10**6))
def test_a_raised_mark_costs_no_place(seed):
    table = chain_of_batches(seed)
    before = ranks(table)
    for judge, item in np.random.default_rng(seed).permutation(np.argwhere(table < 10))[:3]:
        raised = table.copy()
        raised[judge, item] += 1
        assert ranks(raised)[item] <= before[item]


def test_the_small_cases():
    rank = scores(CASES / "outranked.csv", "rank")
    assert rank["H"] < rank["C"]
    rows = pl.read_csv(CASES / "raised_mark.csv")
    assert scores(rows, "rank")["E"] == 1
    for judge in ("Cy", "Di"):
        assert scores(rows.with_columns(pl.when(team="E").then(9).otherwise(judge).alias(judge)), "rank")["E"] == 1


def test_a_judge_who_buries_all_but_a_favourite():
    result = commonscale.score(CASES / "strategic_judge.csv")
    assert result.items["item"][0] != "17"
    assert [note.ids for note in result.notes if note.kind == "burying_raters"] == [{"rater": ["0"], "item": ["17"]}]


def test_burying_the_rest_wins_less_often_than_under_the_mean():
    wins = {"calibrated": 0, "mean": 0}
    for seed in range(80):
        simulation = commonscale.simulate("panel", raters=6, items=20, seed=seed)
        own = simulation.truth.join(simulation.ratings.filter(rater=1), on="item").sort("quality", descending=True)
        favourite = own["item"][len(own) // 3]
        rigged = pl.when(rater=1).then(pl.when(item=favourite).then(10).otherwise(1)).otherwise("rating")
        for method in wins:
            wins[method] += (
                scores(simulation.ratings.with_columns(rating=rigged), "rank", method=method)[favourite] == 1
            )
    assert wins["calibrated"] < 0.8 * wins["mean"]


def test_on_a_panel_the_number_of_reviews_says_nothing():
    """A second round goes to the leaders. A middling entry that gets one too must not gain from their company."""
    simulation = commonscale.simulate("panel", raters=20, items=100)
    first, quality = simulation.ratings, by_item(simulation.truth, "quality")
    before = commonscale.score(first).items
    middling, score = before.row(50)[0], before["score"][50]
    marks = {item: quality[item] for item in before["item"][:15]} | {middling: score}
    rng = np.random.default_rng(0)
    reviews = [(judge, *pair) for pair in marks.items() for judge in 1 + rng.choice(20, 12, replace=False)]
    second = pl.DataFrame(reviews, first.schema, orient="row")
    result = commonscale.score(pl.concat([first, second]).unique(["rater", "item"], keep="first", maintain_order=True))
    priors = [result.explain(item).filter(part="prior")["converted"].item() for item in (middling, before["item"][51])]
    assert priors[0] == pytest.approx(priors[1], abs=0.15)
