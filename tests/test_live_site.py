"""What a site needs of `Live`: soft deletes, thresholds, weights, lists, campaigns and restarts."""

import sqlite3
from contextlib import closing
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from helpers import by_item, frame

import commonscale
from commonscale import DataError, Live, OptionError

ALL = 10**9
VISIBLE = "deleted_at IS NULL"


def log_of(n, seed=0):
    """Changes to few pairs, so that each is rated again, blanked, marked missing, weighed at 0 and deleted."""
    rng = np.random.default_rng(seed)
    columns = {
        "rater": rng.integers(6, size=n),
        "item": rng.integers(5, size=n),
        "rating": rng.choice([1, 2, 3, 4, 5, 0, np.nan], n),
        "trust": rng.choice([0, 1, 1, 2, 2, 3.0], n),
        "day": np.arange(n),
        "deleted_at": rng.choice([np.nan] * 4 + [1], n),
    }
    return pl.DataFrame(columns, nan_to_null=True)


@pytest.mark.parametrize("weights", [{}, {"weight": "trust", "time": "day", "half_life": 40}])
@pytest.mark.parametrize("thresholds", [{}, {"min_item_ratings": 3, "min_rater_ratings": 2}])
def test_single_changes_updates_and_a_restart_all_give_the_scores_of_the_final_table(weights, thresholds, tmp_path):
    log, options = log_of(120), {"where": VISIBLE, "missing": 0, **weights, **thresholds}
    log = log if weights else log.drop("trust", "day")
    single, batched = Live(**options), Live(**options)
    for row in log.iter_rows(named=True):
        extras = {"weight": row["trust"], "time": row["day"]} if weights else {}
        single.rate(row["rater"], row["item"], 0 if row["deleted_at"] else row["rating"] or 0, **extras)
    for rows in log.iter_slices(7):
        batched.update(rows)
    log.write_csv(tmp_path / "log.csv")
    expected = by_item(commonscale.score(log.unique(["rater", "item"], keep="last"), **options).items)
    for live in (single, batched, Live(log, **options), Live(tmp_path / "log.csv", **options)):
        assert by_item(live.top(ALL).cast({"item": int})) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("duplicates", ["last", "mean"])
def test_a_film_whose_reviews_are_all_soft_deleted_leaves_the_list(duplicates, tmp_path):
    rows = frame("j,A,5; j,B,3; k,A,5").with_columns(deleted_at=pl.lit(None, pl.String))
    live = Live(rows, where=VISIBLE, method="mean")
    with closing(sqlite3.connect(tmp_path / "site.db")) as site, site:
        site.execute("CREATE TABLE reviews (rater text, item text, rating integer, deleted_at text)")
        site.execute("INSERT INTO reviews VALUES ('j', 'A', 5, '2026-01-01'), ('k', 'A', 5, '2026-01-02')")
    live.update(f"sqlite:///{tmp_path}/site.db", table="reviews", duplicates=duplicates)
    assert by_item(live.top()) == {"B": 3}


def test_an_updates_own_condition_only_picks_rows():
    live = Live(frame("j,A,5; j,B,3"), method="mean")
    live.update(frame("j,A,1; j,B,1"), where="item = 'B'")
    assert by_item(live.top()) == {"A": 5, "B": 1}


def test_a_bad_update_retracts_nothing():
    live = Live(frame("j,A,5; j,B,3"), method="mean", scale=(1, 5), missing=0)
    with pytest.raises(DataError):
        live.update(frame("j,A,0; j,B,9"))
    assert by_item(live.top()) == {"A": 5, "B": 3}


@pytest.mark.parametrize(("missing", "mark"), [(0, 0), (0, "0"), ("skip", " Skip"), ([-1, "none"], -1.0)])
def test_missing_retracts_in_rate_and_in_update(missing, mark):
    live = Live(frame("j,A,5; j,B,3; j,C,1"), method="mean", missing=missing)
    live.rate("j", "A", mark)
    live.update({"rater": ["j", "nobody"], "item": ["B", "Z"], "rating": [mark, mark]})
    assert by_item(live.top()) == {"C": 1}


def test_an_item_enters_the_list_at_the_threshold():
    live = Live(frame("j,A,5; j,B,3"), method="mean", min_item_ratings=2)
    assert live.top().is_empty()
    live.rate("k", "B", 4)
    assert by_item(live.top()) == {"B": 3.5}
    with pytest.raises(DataError, match="min_item_ratings"):
        live.score("A")


@pytest.mark.parametrize("then", [date(2026, 3, 1), datetime(2026, 3, 1), "2026-03-01T01:00+01:00", "Mar 1, 2026"])
def test_times_of_single_ratings(then):
    live = Live(method="mean", half_life=timedelta(days=1))
    live.rate("j", "A", 1, time=then)
    live.update({"rater": ["k"], "item": ["A"], "rating": [4], "date": ["2026-03-02"]})
    live.rate("k", "A", 2, time=then)  # these two arrive late
    live.update({"rater": ["k"], "item": ["A"], "rating": [2], "date": ["2026-02-02"]})
    assert live.score("A") == pytest.approx(3)


@pytest.mark.parametrize(
    ("options", "given"),
    [
        ({}, {"weight": 2}),
        ({}, {"time": 2}),
        ({"weight": "trust"}, {}),
        ({"weight": "trust"}, {"weight": -1}),
        ({"half_life": 3}, {}),
        ({"half_life": "3d"}, {"time": "01/02/2026"}),
        ({"half_life": "3d"}, {"time": "soon"}),
        ({"half_life": "3d"}, {"time": "2926-01-01"}),
    ],
)
def test_a_weight_or_a_time_that_cannot_be_used_is_refused(options, given):
    live = Live(**options)
    with pytest.raises((DataError, OptionError), match=r"weight=|time="):
        live.rate("j", "A", 3, **given)
    assert live.top().is_empty()


def test_an_update_from_a_mistyped_year_is_refused():
    with pytest.raises(DataError, match="future"):
        Live(half_life="3d").update({"rater": ["k"], "item": ["A"], "rating": [4], "date": ["2926-03-02"]})


@pytest.mark.parametrize("form", ["lists", "joined", "pandas"])
def test_an_item_has_one_score_in_all_its_genres(form):
    genres = pl.DataFrame({"item": [*"ABC"], "genre": [["drama", "comedy"], ["drama"], ["comedy"]], "year": [1, 2, 3]})
    rows = frame("j,A,4; j,B,5; k,A,3; k,C,1; k,B,4").join(genres, on="item")
    rows = (
        rows
        if form != "joined"
        else pl.DataFrame([row | {"genre": genre} for row in rows.to_dicts() for genre in row["genre"]])
    )
    live = Live(rows.to_pandas() if form == "pandas" else rows, keep=["genre", "year"])
    drama, comedy = (live.top(where=f"genre = '{genre}'") for genre in ("drama", "comedy"))
    assert (by_item(drama, "rank"), by_item(comedy, "rank")) == ({"B": 1, "A": 2}, {"A": 1, "C": 2})
    assert by_item(drama)["A"] == by_item(comedy)["A"] == live.score("A")
    assert list(comedy["genre"]) == ["comedy", "comedy"]
    assert list(live.top(where="year > 1", items=["A", "C", "unrated"])["item"]) == ["C"]
    assert by_item(live.result().items, "year") == {"A": 1, "B": 2, "C": 3}

    live.update(frame("m,D,5; m,A,4"))
    assert list(live.top(where="genre IS NULL")["item"]) == ["D"]
    live.describe("D", genre="comedy")
    live.update(frame("m,C,2").with_columns(genre=pl.lit("horror")))
    assert list(live.top(where="genre = 'comedy'")["item"]) == ["D", "A"]
    assert not len(live.top(where="genre = 'western'"))
    with pytest.raises(DataError, match="year"):
        live.describe("D", year="soon")
    with pytest.raises(DataError, match="no column"):
        live.top(where="genus = 'drama'")


def test_a_campaign_is_reported_as_score_reports_it():
    site = commonscale.simulate("site", raters=1500, items=400).ratings
    live = Live(site)
    assert live.campaigns().is_empty()
    wave = pl.DataFrame({"rater": range(5000, 5100), "item": live.top(1)["item"][0], "rating": 1.0}, site.schema)
    live.update(wave)
    found, expected = live.campaigns(), commonscale.score(pl.concat([site, wave])).campaigns
    assert len(found) == 1
    assert found.to_numpy() == pytest.approx(expected.to_numpy(), rel=0.01)
    assert Live().campaigns().columns == found.columns
