"""A first round keeps every constraint, is as good as exhaustive search finds, and reads a chair's own lists."""

from collections import Counter
from itertools import combinations, product

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from helpers import run
from scipy.optimize import LinearConstraint, milp

import commonscale
from commonscale import DataError, OptionError
from commonscale.planning import flows


def named(prefix, n):
    return [f"{prefix}{at}" for at in range(n)]


def pairs(plan):
    return set(zip(plan.assignments["rater"], plan.assignments["item"], strict=True))


def loads(reviews):
    return Counter(rater for rater, _ in reviews)


def shared_items(reviews):
    panels = {}
    for rater, item in sorted(reviews):
        panels.setdefault(item, []).append(rater)
    return Counter(pair for panel in panels.values() for pair in combinations(panel, 2))


def is_connected(reviews):
    reached = {min(reviews)[0]}
    for _ in loads(reviews):
        reached |= {rater for pair in shared_items(reviews) if reached & set(pair) for rater in pair}
    return reached == set(loads(reviews))


def kinds(plan):
    return [note.kind for note in plan.notes]


def dense_optimum(allowed, per_item, capacity, bids):
    """The least sum of squared loads and the best bids at that, from a programme over all pairs, or None."""
    n_raters, n_items = allowed.shape
    of_rater = np.kron(np.eye(n_raters), np.ones(n_items))
    of_item = np.tile(np.eye(n_items), n_raters)
    steps = np.tile(2 * np.arange(n_items) + 1, n_raters)
    found = milp(
        np.r_[-bids.ravel(), 1000 * steps],
        constraints=[
            LinearConstraint(np.c_[of_item, 0 * of_item], per_item, per_item),
            LinearConstraint(np.c_[of_rater, -of_rater], 0, 0),
        ],
        bounds=(0, np.r_[allowed.ravel(), (np.arange(n_items) < capacity[:, None]).ravel()]),
    )
    chosen = found.success and np.rint(found.x[: allowed.size]).reshape(allowed.shape)
    return ((chosen.sum(1) ** 2).sum(), (chosen * bids).sum()) if found.success else None


@pytest.mark.parametrize("seed", range(40))
def test_a_plan_is_as_good_as_the_dense_optimum(seed, monkeypatch):
    monkeypatch.setattr(flows, "_SPARE_CANDIDATES", 0)  # so that the candidates must grow
    monkeypatch.setattr("commonscale.planning.assignment.linked", lambda _eligibility, _items, raters, _rng: raters)
    rng = np.random.default_rng(seed)
    n_raters, n_items, per_item = rng.integers(6, 14), rng.integers(2, 25), int(rng.integers(1, 4))
    raters, items = named("J", n_raters), named("E", n_items)
    conflicts = rng.random((n_raters, n_items)) < rng.random((n_raters, 1)) * 0.7
    rater_tracks, item_tracks = rng.choice(["a", "b", "a; b", ""], n_raters), rng.choice(["a", "a", "b"], n_items)
    allowed = ~conflicts & np.array([[item in rater or not rater for item in item_tracks] for rater in rater_tracks])
    capacity = rng.integers(0, n_items + 2, n_raters)
    bids = rng.integers(-2, 3, allowed.shape) * (seed % 2)
    request = {
        "items": {"item": items, "track": item_tracks},
        "raters": {"rater": raters, "track": rater_tracks, "capacity": capacity},
        "conflicts": [(raters[rater], items[item]) for rater, item in np.argwhere(conflicts)],
        "bids": dict(zip(product(raters, items), bids.ravel().tolist(), strict=True)),
    }
    best = dense_optimum(allowed, per_item, capacity, bids)
    if best is None:
        with pytest.raises(DataError) as error:
            commonscale.plan(**request, per_item=per_item, seed=seed)
        assert error.value.message.ids["item"]
        return
    plan = commonscale.plan(**request, per_item=per_item, seed=seed)
    reviews = pairs(plan)
    chosen = np.array([[(rater, item) in reviews for item in items] for rater in raters])
    assert len(plan.assignments) == chosen.sum()
    assert (chosen.sum(0) == per_item).all()
    assert (chosen <= allowed).all()
    assert (chosen.sum(1) <= capacity).all()
    assert ((chosen.sum(1) ** 2).sum(), (chosen * bids).sum()) == best


@pytest.mark.parametrize(("n_items", "n_raters"), [(30, 30), (29, 30), (45, 30), (12, 4)])
@pytest.mark.parametrize("seed", range(3))
def test_raters_are_linked_even_with_few_reviews(n_items, n_raters, seed):
    raters, items = named("J", n_raters), named("E", n_items)
    conflicts = list(zip(raters, items, strict=False))
    reviews = pairs(commonscale.plan(items, raters, per_item=2, conflicts=conflicts, seed=seed))
    assert is_connected(reviews)
    assert not reviews & set(conflicts)
    assert max(loads(reviews).values()) - min(loads(reviews).values()) <= 1


def test_raters_meet_many_others():
    shared = shared_items(pairs(commonscale.plan(named("E", 120), named("J", 20), per_item=2)))
    assert max(shared.values()) <= 2
    assert len(shared) >= 115


def test_a_rater_of_two_tracks_links_them_though_one_needs_all_the_help():
    items = {"item": named("E", 24), "track": ["a"] * 20 + ["b"] * 4}
    plan = commonscale.plan(items, {"A1": "a", "A2": "a", "B1": "b", "B2": "b", "Both": ["a", "b"]}, per_item=2)
    assert is_connected(pairs(plan))
    assert "unlinked_raters" not in kinds(plan)
    apart = commonscale.plan(items, {"A1": "a", "A2": "a", "A3": "a", "B1": "b", "B2": "b"}, per_item=2)
    assert apart.notes[kinds(apart).index("unlinked_raters")].ids == {"rater": ["B1", "B2"]}


def test_the_seed_alone_settles_the_plan():
    items, raters = named("E", 30), named("J", 8)
    bids = [(raters[at % 8], items[at], at % 3) for at in range(30)]
    plan = commonscale.plan(items, raters, bids=bids, seed=1)
    assert plan.assignments.equals(commonscale.plan(items[::-1], raters[::-1], bids=bids[::-1], seed=1).assignments)
    assert pairs(plan) != pairs(commonscale.plan(items, raters, bids=bids, seed=2))


def test_an_impossible_request_names_only_its_cause():
    items = {"item": named("E", 9), "track": ["a"] * 3 + ["b"] * 6}
    raters = {"rater": named("J", 5), "track": ["a", "a", "b", "b", "b"], "capacity": [3, 2, 9, 9, 9]}
    with pytest.raises(DataError, match="Only 5 of the 6 reviews") as error:
        commonscale.plan(items, raters, per_item=2)
    assert error.value.message.ids == {"item": ["E0", "E1", "E2"], "rater": ["J1"]}
    with pytest.raises(DataError, match=r"may review 'E4': 1 review .* only 'J4'"):
        commonscale.plan(items, raters, per_item=2, conflicts={"J2": ["E4"], "J3": "E4"})


@pytest.mark.parametrize(
    ("items", "raters"),
    [
        (["Ann Lee", "E1"], ["Ann Lee", "Bo"]),
        ({"id": ["Ann Lee", "E1"]}, ["ann lee", "Bo"]),
        ({"id": ["E0", "E1"], "Authors": ["X Y, Dr. Zoë K. Lee (MIT)", None]}, ["Zoe Lee", "Bo"]),
        ({"id": ["E0", "E1"], "Verfasser": ["Lee, Ann; X Y", "Ann Chen and Bo Lee"]}, ["Ann Lee", "Bo Chen"]),
        (
            {"id": ["E0", "E1"], "by": [["X", "a@example.org"], []]},
            {"name": ["A", "B"], "email": ["A@example.org", None]},
        ),
        ({"id": ["E0", "E1"], "First name": ["Ann", "Bo"], "Surname": ["Lee", "Lee"]}, ["Ann Lee", "Bo Chen"]),
        ({"id": ["E0", "E1"], "author id": [71, 9]}, [71, 72]),
        (["Red", "Blue"], {"judge": ["Ann", "Bo"], "team": ["Red", None]}),
        ({"id": ["E0", "E1"], "authors": ["A. Lee", "B. Lee"]}, ["Ann Lee", "Cy Lee"]),
        ({"id": ["E0", "E1"], "authors": ["Ann Lee", "Annie Oak"]}, ["Ann", "Bo"]),
        ([501, 777], [501, 502]),
    ],
)
def test_nobody_gets_their_own_entry(items, raters):
    """The first rater owns the first item, and nothing else stands in the way of a full plan."""
    with pytest.raises(DataError, match="1 review cannot be given"):
        commonscale.plan(items, raters, per_item=2)
    assert len(commonscale.plan(items, raters, per_item=2, self_review=True).assignments) == 4


def test_lists_that_only_count_up_are_kept_apart_where_they_can_be():
    assert all(rater != item for rater, item in pairs(commonscale.plan(range(12), range(4), per_item=3)))
    assert len(commonscale.plan(range(12), range(4), per_item=4).assignments) == 48


@pytest.mark.parametrize(
    "conflicts",
    [
        [("Ann", "A"), ("Bo", "B")],
        {"Ann": "A", "Bo": {"B"}},
        {"item": ["A", "B"], "rater": ["Ann", "Bo"]},
        [{"judge": "ann", "entry": "A"}, {"judge": "Bo", "entry": "B"}],
        pd.DataFrame({"reviewer": ["Ann", "Bo"], "paper": ["A", "B"]}),
        "Ann,A\nBo,B\n",
        "Entry;Judge;Reason\nA;Ann;colleague\nB;Bo;\n",
        "Judge,Conflicts\nAnn,A\nBo,B\nCy,none\n",
        "Judge,A,B,C\nAnn,x,,\nBo,no,yes,\n",
        ",Ann,Bo,Cy\nA,1,0,0\nB,0,1,0\n",
    ],
)
def test_conflicts_come_in_many_forms(conflicts, file):
    source = file(conflicts) if isinstance(conflicts, str) else conflicts
    with pytest.raises(DataError, match="may review 'A' and 'B': 2 reviews"):
        commonscale.plan(["A", "B", "C"], ["Ann", "Bo", "Cy"], conflicts=source)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Judge\nAnn Lee\nBo Chen\n", ["Ann Lee", "Bo Chen"]),
        ("Ann Lee\r\n\r\nBo Chen", ["Ann Lee", "Bo Chen"]),
        ("Judge 1\n1984\n007\n", ["007", "1984", "Judge 1"]),
        ('\ufeffName\n"Lee, Ann"\n', ["Lee, Ann"]),
        ("Our judges;;\n;;\nNo;Name;E-mail\n1;Ann;a@example.org\n2;Bo;\n;;\n", ["Ann", "Bo"]),
        ("First name,Last name\nAnn,Lee\nAnn,Chen\n", ["Ann Chen", "Ann Lee"]),
    ],
)
def test_lists_are_read_as_people_save_them(text, expected, file):
    plan = commonscale.plan(["A"], file(text), per_item=len(expected))
    assert plan.assignments["rater"].to_list() == expected


def test_an_encoding_is_only_for_the_files_that_need_it(file):
    items, raters = file("id,author\nA,Zoë\n".encode("cp1252"), "items.csv"), file("name\nZoë\nRené\n")
    assert pairs(commonscale.plan(items, raters, per_item=1, encoding="cp1252")) == {("René", "A")}


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"items": []}, "lists no items"),
        ({"items": ["A", "A "]}, "'A' twice"),
        ({"items": {"id": ["A", None], "title": ["x", "y"]}}, "nothing under 'id'"),
        ({"items": 5}, "a file, a frame or a list"),
        ({"items": {"id": ["A", "B"], "title": ["x"]}}, "Cannot read"),
        ({"raters": {"rater": ["Ann"], "capacity": ["lots"]}}, "capacity of 'Ann'"),
        ({"conflicts": [("Anne", "A")]}, "'Anne', which is not among the raters"),
        ({"conflicts": ["Ann"]}, "two columns"),
        ({"bids": [("Ann", "A", "perhaps")]}, "not 'perhaps'"),
        ({"capacity": {"Gus": 1}}, "'Gus'"),
        ({"keep": "budget"}, "'budget'"),
        ({"per_item": 3}, "at most the number of raters"),
        ({"cut": 2}, "less than the number of items"),
    ],
)
def test_bad_input_is_named(options, complaint):
    with pytest.raises((DataError, OptionError), match=complaint):
        commonscale.plan(**{"items": ["A", "B"], "raters": ["Ann", "Bo"], "per_item": 1} | options)


def test_what_had_no_effect_is_pointed_out():
    items = {"id": ["A", "B"], "conflicts": ["Anne", "none"]}
    plan = commonscale.plan(items, {"name": ["Ann", "Bo"], "Anzahl": [1, 1]}, per_item=1)
    assert [note.ids for note in plan.notes[:2]] == [{"column": ["Anzahl"]}, {"rater": ["Anne"]}]


def test_a_blank_rating_is_not_a_finished_review():
    first = commonscale.plan(["A", "B"], ["Ann"], per_item=1)
    ratings = first.assignments.with_columns(rating=pl.Series([7, None]))
    assert pairs(commonscale.reassign(first, "Ann", done=ratings, raters=["Bo"])) == {("Bo", "B")}


def test_ids_keep_their_type_and_library():
    plan = commonscale.plan(pd.DataFrame({"id": [10, 20]}), np.array([7, 8]), per_item=1)
    assert plan.assignments.dtypes.tolist() == [np.int64, np.int64]


@pytest.mark.parametrize(("per_item", "column", "agreement"), [(1, "share", 0.45), (2, "low", 0.25), (4, "high", 0.65)])
def test_the_forecast_is_what_scoring_achieves(per_item, column, agreement):
    rng, plan = np.random.default_rng(0), commonscale.plan(range(120), range(20), per_item=per_item)
    rater, item = plan.assignments.to_numpy().T
    shares = []
    for _ in range(30):
        quality, noise = rng.normal(size=120), np.sqrt(1 / agreement - 1) * rng.normal(size=len(item))
        marks = plan.assignments.with_columns(rating=quality[item] + rng.normal(0, 0.8, 20)[rater] + noise)
        shares.append(np.isin(commonscale.score(marks).items["item"][:20], np.argsort(-quality)[:20]).mean())
    assert np.mean(shares) == pytest.approx(plan.forecast(20)[column][per_item - 1], abs=0.04)


@pytest.mark.parametrize("seed", range(3))
def test_only_the_unfinished_reviews_of_a_drop_out_move(seed):
    conflicts = {("J1", item) for item in named("E", 10)}
    first = commonscale.plan(named("E", 20), named("J", 6), per_item=2, conflicts=conflicts, seed=seed)
    theirs = sorted(pair for pair in pairs(first) if pair[0] == "J0")
    second = commonscale.reassign(first, "J0", done=theirs[:2], seed=seed)
    assert sorted(second.assignments["item"]) == [item for _, item in theirs[2:]]
    assert not pairs(second) & (pairs(first) | conflicts)
    assert "J0" not in loads(pairs(second))
    third = commonscale.reassign(second, ["J2"], seed=seed)
    standing = {pair for pair in pairs(first) | pairs(second) | pairs(third) if pair[0] != "J2"} - set(theirs[2:])
    assert Counter(item for _, item in standing) == dict.fromkeys(named("E", 20), 2)


def test_a_new_rater_is_kept_from_an_entry_that_named_them():
    first = commonscale.plan({"id": ["A"], "authors": ["Lee, Cy"]}, ["Ann"], per_item=1)
    with pytest.raises(DataError, match="leave nobody"):
        commonscale.reassign(first, "Ann", raters=["Cy Lee"])


def test_the_command_plans_from_one_workbook_and_replaces_a_rater(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "lists.xlsx") as book:
        entries, judges = book.add_worksheet("Entries"), book.add_worksheet("Judges")
        for at, row in enumerate([("No", "Title", "Author"), *((n, f"Title {n}", "Secret Name") for n in range(1, 9))]):
            entries.write_row(at, 0, row)
        judges.write_column(0, 0, ["Name", "Ann", "Bo", "Cy", "Gus"])
    lists = ["--items", "lists.xlsx", "--raters", "lists.xlsx", "--per-item", "2"]
    done = run("plan", *lists, "--criteria", "Impact", "--cut", "2", "-o", "round1.xlsx", cwd=tmp_path)
    assert done.returncode == 0
    assert "of the top 2" in done.stderr
    sheet = pl.read_excel(tmp_path / "round1.xlsx", sheet_name="Gus", has_header=False).write_csv()
    assert "Title" in sheet
    assert "Impact" in sheet
    assert "Secret" not in sheet
    first = pl.read_csv(run("plan", *lists, cwd=tmp_path).stdout.encode())
    extra = pl.read_csv(run("plan", "round1.xlsx", "--drop", "Gus", cwd=tmp_path).stdout.encode())
    assert sorted(extra["item"]) == sorted(first.filter(rater="Gus")["item"])
    assert not set(extra.rows()) & set(first.rows())
    assert "never overwritten" in run("plan", *lists, "-o", "lists.xlsx", cwd=tmp_path).stderr
    assert "--reviews does not apply" in run("plan", *lists, "--reviews", "3", cwd=tmp_path).stderr


def test_the_command_plans_a_later_round(tmp_path):
    ratings = commonscale.simulate("panel").ratings
    ratings.write_csv(tmp_path / "marks.csv")
    done = run("plan", "marks.csv", "--cut", "5", "--reviews", "12", "--seed", "3", cwd=tmp_path)
    expected = commonscale.score(tmp_path / "marks.csv").plan(cut=5, reviews=12, seed=3)
    assert done.stdout == expected.assignments.write_csv()
