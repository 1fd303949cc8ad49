"""Fake accounts do not move the top of a list, honest surges do, and no discount is hidden."""

import numpy as np
import polars as pl
import pytest
from helpers import CASES, by_item, run, run_on_terminal, scores

import commonscale

SITE = commonscale.simulate("site", raters=2500, items=600).ratings
ITEMS = commonscale.score(SITE).items
LEADER, MIDDLING, NEW = ITEMS.filter(pl.col("n") > 40)["item"][0], ITEMS[300:].filter(pl.col("n") < 25)["item"][0], 9999


def accounts(target, marks, n_others=0):
    """New accounts that give the target these marks, and copy the averages of some other items."""
    rng, rows, others = np.random.default_rng(0), [], ITEMS.filter(pl.col("item") != target)
    for account, mark in enumerate(marks, start=10_000):
        chosen = others[rng.choice(len(others), n_others, replace=False, p=others["n"] / others["n"].sum())]
        rows += [
            (account, target, mark),
            *((account, item, round(mean)) for item, mean in chosen["item", "mean"].rows()),
        ]
    return pl.DataFrame(rows, SITE.schema, orient="row")


@pytest.mark.parametrize("n_others", [0, 2, 20])
@pytest.mark.parametrize("size", [5, 200])
@pytest.mark.parametrize(("target", "mark"), [(NEW, 10), (MIDDLING, 10), (LEADER, 1)])
def test_a_campaign_neither_makes_nor_breaks_a_leader(target, mark, size, n_others):
    rank = scores(pl.concat([SITE, accounts(target, [mark] * size, n_others)]), "rank")[target]
    assert rank <= 50 if target == LEADER else rank > 10


def test_one_option_turns_it_off():
    rows = pl.concat([SITE, accounts(MIDDLING, [10] * 200)])
    result = commonscale.score(rows, discount_campaigns=False)
    assert by_item(result.items, "rank")[MIDDLING] <= 10
    assert result.campaigns.is_empty()
    assert len(run("campaigns", CASES / "ring.csv", "--no-discount-campaigns").stdout.splitlines()) == 1
    with pytest.raises(commonscale.OptionError, match="only to 'calibrated'"):
        commonscale.score(rows, method="mean", discount_campaigns=False)


def test_newcomers_who_agree_with_the_rest_count():
    marks = np.random.default_rng(0).choice(SITE.filter(item=LEADER)["rating"], 300)
    result = commonscale.score(pl.concat([SITE, accounts(LEADER, marks)]))
    assert result.campaigns.is_empty()
    assert abs(by_item(result.items, "rank")[LEADER] - by_item(ITEMS, "rank")[LEADER]) <= 3


def test_a_new_item_rises_once_established_raters_confirm_it():
    rows = pl.concat([SITE, accounts(NEW, [9, 10] * 100)])
    assert commonscale.score(rows).campaigns["item"].to_list() == [NEW]
    established = SITE["rater"].value_counts().filter(pl.col("count") > 20).sort("rater")["rater"][:12]
    confirming = pl.DataFrame({"rater": established, "item": NEW, "rating": [9, 10] * 6}, SITE.schema)
    result = commonscale.score(pl.concat([rows, confirming]))
    assert result.campaigns.is_empty()
    assert by_item(result.items, "rank")[NEW] <= 10


def test_generous_guest_judges_are_no_campaign():
    for seed in range(20):
        simulation, rng = commonscale.simulate("panel", seed=seed), np.random.default_rng(seed)
        finalists = simulation.truth.top_k(3, by="quality").rows()
        guests = [
            (guest, item, min(10, round(quality + rng.normal(0.7, 1.2))))
            for guest in range(100, 110)
            for item, quality in finalists
        ]
        rows = pl.concat([simulation.ratings, pl.DataFrame(guests, SITE.schema, orient="row")])
        assert commonscale.score(rows).campaigns.is_empty()


@pytest.mark.parametrize("n_regulars", [0, 30, 150])
def test_a_site_where_nearly_everybody_rates_once_has_none(n_regulars):
    rows = SITE.with_columns(
        rater=pl.when(pl.col("rater") > n_regulars).then(-pl.int_range(pl.len())).otherwise("rater")
    )
    assert commonscale.score(rows).campaigns.is_empty()


def test_discounted_ratings_do_not_make_an_item_popular():
    # On this site, popular items are better.
    rows = SITE.with_columns(pl.col("rating") + (pl.len().over("item").log() / 2).round() - 2)
    few, many = (scores(pl.concat([rows, accounts(NEW, [rows["rating"].max()] * size)]))[NEW] for size in (10, 300))
    assert many == pytest.approx(few, abs=0.15)


@pytest.mark.parametrize("sign", [1, -1])
def test_nothing_is_hidden(sign, tiny_shards):
    tiny_shards()
    rows = pl.read_csv(CASES / "ring.csv").with_columns(pl.col("rating") * sign)
    result = commonscale.score(rows, lower_is_better=sign < 0)
    assert {"I13", "I14"} <= set(result.items["item"][:4])
    (note,) = (note for note in result.notes if note.kind == "campaigns")
    assert sorted(note.ids["item"]) == sorted(result.campaigns["item"]) == ["I13", "I14", "I2"]
    own = rows.with_columns(record=pl.len().over("rater")).filter(item="I13")
    ring, rest = (own.filter(pl.col("record").is_between(2, 3) == is_inside) for is_inside in (True, False))
    found = result.campaigns.filter(item="I13").select("n", "mean", "rest_n", "rest_mean").row(0)
    assert found == pytest.approx((len(ring), ring["rating"].mean(), len(rest), rest["rating"].mean()))
    parts = result.explain("I13")
    assert set(parts.filter(pl.col("reason").str.contains("campaign"))["rater"]) == set(ring["rater"])
    assert parts["contribution"].sum() == pytest.approx(by_item(result.items)["I13"], abs=1e-9)
    assert len(result.adjusted().filter(pl.col("discount") > 0)) == result.campaigns["n"].sum()


def test_the_command_gives_the_reason():
    assert "likely campaign" in run_on_terminal("explain", CASES / "ring.csv", "I13")
    done = run("campaigns", CASES / "ring.csv")
    assert done.stdout.startswith("item,n,mean,rest_n,rest_mean,")
    assert "--no-discount-campaigns counts them in full" in done.stderr


@pytest.mark.parametrize("shortest_record", [1, 4])
def test_live_scores_discount_a_campaign_as_it_arrives(shortest_record):
    base = SITE.filter(pl.len().over("rater") >= shortest_record)
    live, fakes = commonscale.Live(base), accounts(MIDDLING, [10] * 40)
    for count, row in enumerate(fakes.iter_rows(), start=1):
        live.rate(*row)
        live.top(1)
        if count % 5 == 0:
            assert live.score(MIDDLING) == pytest.approx(scores(pl.concat([base, fakes[:count]]))[MIDDLING], abs=0.09)
    for rater in fakes["rater"]:
        live.forget(rater)
    assert live.score(MIDDLING) == pytest.approx(scores(base)[MIDDLING], abs=0.09)


@pytest.mark.parametrize(
    "name", ["movietweetings", "ml_latest_small", "jester5k", "vcc2020_en", "essays", "aibs", "nih"]
)
def test_real_ratings_are_seldom_discounted(shared, name):
    result = commonscale.score(shared / "data" / f"{name}.csv")
    assert len(result.campaigns) <= (0.002 * len(result.items) if name.startswith("m") else 0)
