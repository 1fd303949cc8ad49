"""`Result.plan` spends reviews where they can change the decision, within all that the roster says."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from test_review_workbook import fill

import commonscale
from commonscale import DataError, OptionError
from commonscale.core.roster import Roster
from commonscale.planning.later_value import Prospects, by_value

JUDGES = ["Ann", "Bo", "Cy", "Di", "Ed", "Flo"]


def panel(judges=JUDGES, prefix="E", n_items=30, noise=0.7, seed=0):
    """Deal each entry to two judges. The higher its number, the better it is."""
    rng = np.random.default_rng(seed)
    rows = [
        (judges[(at + step) % len(judges)], f"{prefix}{at:02}", 2 + 6 * at / n_items + noise * rng.normal())
        for at in range(n_items)
        for step in (0, 1 + at // len(judges) % (len(judges) - 1))
    ]
    return pl.DataFrame(rows, ["rater", "item", "rating"], orient="row")


def pairs(table):
    return set(zip(table["rater"], table["item"], strict=True))


def kinds(plan):
    return {note.kind: note for note in plan.notes}


def remembering(ratings, *, unrated=(), pending=(), raters=None, conflicts=(), **options):
    """Score ratings as if they came from a review workbook with this roster."""
    result, pair = commonscale.score(ratings, **options), {"rater": pl.String, "item": pl.String}
    waiting = pl.DataFrame(list(pending), pair, orient="row").with_columns(done=False)
    roster = Roster(
        pl.DataFrame({"item": [*ratings["item"].unique().sort(), *unrated]}),
        pl.DataFrame({"rater": JUDGES}) if raters is None else raters,
        pl.DataFrame(list(conflicts), pair, orient="row"),
        assigned=pl.concat([ratings.select("rater", "item", done=True), waiting]),
    )
    return replace(result, _reading=replace(result._reading, roster=roster))


@pytest.fixture(scope="module")
def result():
    return commonscale.score(panel())


def test_the_value_of_reviews_is_their_simulated_gain():
    lead, variance, precision, reviews = -0.3, 0.5, 1.5, 2
    rng = np.random.default_rng(0)
    truth = rng.normal(lead, variance**0.5, 400_000)
    seen = rng.normal(truth, (precision * reviews) ** -0.5)
    is_chosen = lead / variance + seen * precision * reviews > 0
    prospects = Prospects(*np.array([[lead], [variance], [precision]]))
    assert prospects.value(np.array([reviews]))[0] == pytest.approx((truth * is_chosen).mean(), rel=0.02)


def test_the_expected_changes_are_those_of_simulated_rankings():
    rng, cut = np.random.default_rng(0), 20
    lead = -np.sort(rng.normal(size=120))
    prospects, reviews = Prospects(lead - lead[cut], np.full(120, 0.5), np.ones(120)), np.repeat([2, 0], 60)
    later = rng.normal(lead, prospects.movement(reviews), (2000, 120))
    changes = (np.argsort(-later)[:, :cut] >= cut).sum(axis=1).mean()
    assert prospects.expected_changes(reviews, cut) == pytest.approx(changes, rel=0.05)


def test_an_uncertain_item_comes_before_a_sure_one_at_the_same_distance():
    prospects = Prospects(np.array([0.5, -0.5, 3.0]), np.array([0.1, 1.0, 1.0]), np.ones(3))
    queue = by_value(prospects, np.zeros(3, int), np.array([1, 2, 0]), 9, np.random.default_rng(0))
    assert queue.tolist() == [1, 1, 0]


@pytest.mark.parametrize("method", ["calibrated", "mean", "rating-estimator", "p910"])
def test_reviews_go_near_the_cut_and_to_raters_who_have_not_seen_the_item(method):
    result = commonscale.score(panel(), method=method)
    plan = result.plan(cut=10, reviews=12)
    assert len(pairs(plan.assignments) - pairs(panel())) == 12
    assert plan.assignments["rater"].value_counts()["count"].max() <= 3
    assert plan.assignments.join(result.items, on="item")["rank"].is_between(5, 16).all()
    assert ("planned_by_default_method" in kinds(plan)) == (method != "calibrated")


def test_the_plan_does_not_depend_on_the_order_of_rows_or_the_direction(result):
    plan = result.plan(cut=10, reviews=12, seed=3).assignments
    mirrored = commonscale.score(panel().reverse().with_columns(-pl.col("rating")), lower_is_better=True)
    assert mirrored.plan(cut=10, reviews=12, seed=3).assignments.equals(plan)


def test_a_clear_outcome_is_said_to_be_settled(result):
    clear = panel(noise=0.2).with_columns(pl.col("rating") + 6 * (pl.col("item") >= "E20"))
    assert "settled" in kinds(commonscale.score(clear).plan(cut=10, reviews=12))
    assert "settled" not in kinds(result.plan(cut=10, reviews=1))


def test_nothing_is_planned_where_every_item_makes_the_cut(result):
    plan = result.plan(cut=30, reviews=5)
    assert plan.assignments.is_empty()
    assert "nothing_to_decide" in kinds(plan)


def test_equal_ratings_share_the_reviews_out():
    plan = commonscale.score(panel().with_columns(rating=5)).plan(cut=10, reviews=30)
    assert plan.assignments["item"].n_unique() == 30


def test_raters_who_share_no_item_get_the_other_side_s_items():
    plan = commonscale.score(pl.concat([panel(JUDGES[:3]), panel(JUDGES[3:], "F", seed=1)])).plan(cut=10, reviews=12)
    crossing = [(rater in JUDGES[:3]) == item.startswith("F") for rater, item in pairs(plan.assignments)]
    assert sum(crossing) >= 8
    assert "linked" in kinds(plan)


def test_a_link_that_conflicts_forbid_is_said_to_be_missing():
    left, right = panel(JUDGES[:3]), panel(JUDGES[3:], "F", seed=1)
    conflicts = [
        (rater, item) for a, b in ((left, right), (right, left)) for rater in set(a["rater"]) for item in set(b["item"])
    ]
    plan = commonscale.score(pl.concat([left, right])).plan(cut=10, reviews=12, conflicts=conflicts)
    assert "still_unlinked" in kinds(plan)
    assert not pairs(plan.assignments) & set(conflicts)


def test_a_new_rater_gets_settled_items_from_both_sides_of_the_cut(result):
    plan = result.plan(cut=10, reviews=15, raters=[*JUDGES, "Gus"])
    chance = plan.assignments.filter(rater="Gus").join(result.chances(cut=10), on="item")["chance"]
    assert len(pairs(plan.assignments)) == 15
    assert chance.min() < 0.05 < 0.9 < chance.max()
    assert chance.is_between(0.1, 0.9).sum() >= 3
    assert kinds(plan)["new_raters"].ids == {"rater": ["Gus"]}


def test_a_new_rater_keeps_their_name_in_a_categorical_frame():
    ratings = panel().to_pandas().astype({"rater": "category"})
    assignments = commonscale.score(ratings).plan(cut=10, reviews=6, raters=[*JUDGES, "Gus"]).assignments
    assert isinstance(assignments, pd.DataFrame)
    assert "Gus" in set(assignments["rater"]) <= {*JUDGES, "Gus"}


def test_capacity_counts_all_rounds(result):
    plan = result.plan(cut=10, reviews=12, capacity=11)
    assert plan.assignments["rater"].sort().to_list() == JUDGES
    assert "Only 6 of the 12" in kinds(plan)["budget_left"]
    with pytest.raises(DataError, match=r"capacity of 'Ann'.*all rounds"):
        result.plan(cut=10, reviews=12, capacity=10)


def test_a_budget_beyond_all_pairs_completes_the_table(result):
    plan = result.plan(cut=10, reviews=1000)
    assert len(pairs(plan.assignments) | pairs(panel())) == 6 * 30
    assert "budget_left" in kinds(plan)


def two_groups():
    parts = {"art": panel(JUDGES[:3]), "law": panel(JUDGES[3:], "F", seed=1)}
    return pl.concat(part.with_columns(field=pl.lit(name)) for name, part in parts.items())


def test_each_group_has_its_own_cut_and_keeps_its_raters():
    result = commonscale.score(two_groups(), by="field")
    plan = result.plan(cut=5, reviews=10)
    assert plan.assignments.columns == ["group", "rater", "item"]
    assert set(plan.assignments["group"]) == {"art", "law"}
    assert all(
        (group == "art") == (rater in JUDGES[:3]) == (item < "F") for group, rater, item in plan.assignments.rows()
    )
    assert plan.assignments.join(result.items, on="item")["rank"].max() <= 12
    assert "still_unlinked" not in kinds(plan)
    assert set(result.groups["law"].plan(cut=5, reviews=4).assignments["rater"]) <= set(JUDGES[3:])


def test_what_a_full_group_cannot_take_goes_to_the_other():
    result = commonscale.score(two_groups(), by="field")
    free = result.plan(cut=5, reviews=14).assignments.filter(group="art")
    plan = result.plan(cut=5, reviews=14, capacity={"Ann": 21, "Bo": 21, "Cy": 20}).assignments
    assert (len(plan), len(plan.filter(group="art"))) == (14, 2)
    assert set(plan.filter(group="art")["item"]) < set(free["item"])


def test_an_item_in_two_groups_is_an_error():
    twice = pl.concat(panel(seed=year).with_columns(year=pl.lit(year)) for year in (1, 2))
    with pytest.raises(OptionError, match="in several: 'E00'"):
        commonscale.score(twice, by="year").plan(cut=5, reviews=5)


def test_a_plan_needs_raters():
    with pytest.raises(DataError, match="who gave each rating"):
        commonscale.score(panel().drop("rater")).plan(cut=5, reviews=5)


@pytest.mark.parametrize("bad", [{"cut": 0}, {"reviews": 0}, {"reviews": 2.5}, {"seed": -1}])
def test_bad_numbers_are_named(result, bad):
    with pytest.raises(OptionError, match=f"{next(iter(bad))}= must be"):
        result.plan(**{"cut": 5, "reviews": 5} | bad)


def test_an_item_without_a_rating_comes_first():
    result = remembering(panel(), unrated=["X", "Y", "Z"], pending=[("Ann", "Z")])
    assert set(result.plan(cut=3, reviews=2).assignments["item"]) == {"X", "Y"}
    assert len(kinds(result.plan(cut=3, reviews=1))["still_unrated"].ids["item"]) == 1


def test_an_item_with_only_blanks_comes_first_and_keeps_its_type():
    ratings = panel().with_columns(pl.col("item").str.slice(1).cast(pl.Int64))
    blank = ratings.with_columns(rating=pl.when(pl.col("item") != 0).then("rating"))
    assert commonscale.score(blank).plan(cut=3, reviews=1).assignments["item"].to_list() == [0]


def test_ratings_that_a_threshold_hides_are_an_error():
    with pytest.raises(OptionError, match="Leave out min_item_ratings="):
        commonscale.score(panel()[1:], min_item_ratings=2).plan(cut=3, reviews=1)


def test_unfinished_reviews_count_until_their_rater_leaves(result):
    first = result.plan(cut=10, reviews=6).assignments
    waiting = remembering(panel(), pending=first.rows())
    plan = waiting.plan(cut=10, reviews=6)
    assert not pairs(plan.assignments) & pairs(first)
    assert sorted(plan.assignments["item"]) != sorted(first["item"])
    assert "6 reviews" in kinds(plan)["unfinished_reviews"]
    left = remembering(panel(), unrated=["Z"], pending=[("Ann", "Z")]).plan(cut=3, reviews=1, raters=JUDGES[1:])
    assert left.assignments["item"].to_list() == ["Z"]


def test_remembered_conflicts_and_capacities_hold():
    raters = pl.DataFrame({"rater": JUDGES, "capacity": [10, 11, None, None, None, None]})
    conflicts = [("Cy", item) for item in panel()["item"].unique()]
    plan = remembering(panel(), raters=raters, conflicts=conflicts).plan(cut=10, reviews=13).assignments
    assert dict(plan["rater"].value_counts().rows()) == {"Bo": 1, "Di": 4, "Ed": 4, "Flo": 4}


def test_excluded_raters_and_items_get_no_reviews():
    plan = remembering(panel(), exclude_raters="Ann", exclude_items="E20").plan(cut=10, reviews=40).assignments
    assert len(plan) == 40
    assert "Ann" not in plan["rater"]
    assert "E20" not in plan["item"]


def test_a_half_filled_workbook_leads_to_the_next(tmp_path):
    entries = pl.DataFrame({"id": range(12), "title": list("ABCDEFGHIJKL"), "track": ["art", "law"] * 6})
    judges = pl.DataFrame({"name": JUDGES, "tracks": ["art", "art", "law", "law", None, None]})
    first = commonscale.plan(items=entries, raters=judges, per_item=2, conflicts={"Ed": [4, 5, 6, 7]})
    first.write(tmp_path / "1.xlsx", criteria=["Cost"], scale=(1, 20), lower_is_better=True)
    marks = {(rater, str(item)): [1 + item + at] for at, rater in enumerate(JUDGES[:-1]) for item in range(12)}
    fill(tmp_path / "1.xlsx", marks)
    second = commonscale.score(tmp_path / "1.xlsx").plan(cut=5, reviews=8)
    given = {(rater, int(item)) for rater, item in pairs(second.assignments)}
    assert len(given - pairs(first.assignments)) == 8
    assert all(item % 2 == (rater in ("Cy", "Di")) for rater, item in given if rater in JUDGES[:4])
    assert not given & {("Ed", item) for item in range(4, 8)}
    assert kinds(second)["unfinished_reviews"].ids == {"rater": ["Flo"]}

    second.write(tmp_path / "2.xlsx")
    fill(tmp_path / "2.xlsx", marks)
    both = commonscale.score([tmp_path / "1.xlsx", tmp_path / "2.xlsx"])
    assert both.items["title"][0] == "A"
    third = both.plan(cut=5, reviews=4)
    assert "round 3" in repr(third)
    assert not {(rater, int(item)) for rater, item in pairs(third.assignments)} & (given | pairs(first.assignments))
