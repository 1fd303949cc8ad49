"""Weights and ages change how much each rating counts, and nothing else."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from helpers import CASES, by_item, run, scores
from polars.testing import assert_frame_equal

import commonscale
from commonscale.reading.layout.columns import find_layout
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pack.weighting import WeightTotals
from commonscale.reading.parse.stage import parse
from commonscale.reading.sources.table import Table, frame_reader

RANDOM = np.random.default_rng(0)
PANEL = pl.DataFrame(
    {
        "rater": np.repeat(np.arange(20), 8),
        "item": np.tile(np.arange(8), 20),
        "rating": np.tile(np.arange(8) / 2, 20) + RANDOM.integers(1, 6, 160),
        "w": RANDOM.integers(1, 6, 160).astype(float),
        "round": RANDOM.integers(1, 5, 160),
    }
)


def items(source, **options):
    return commonscale.score(source, **options).items


def widths(source, **options):
    return by_item(items(source, **options).with_columns(width=pl.col("high") - pl.col("low")), "width")


def share_of_first(column, cells, **options):
    """Give the share of the weight that the first of two ratings has."""
    rows = {"rater": ["a", "b"], "item": ["A", "A"], "rating": [1, 0], column: cells}
    return scores(rows, method="mean", **options)["A"]


def error_of(source, **options):
    with pytest.raises((commonscale.DataError, commonscale.OptionError)) as raised:
        commonscale.score(source, **options)
    return raised.value.message


def test_the_mean_is_weighted():
    path = CASES / "exports" / "confidence.csv"
    assert scores(path, method="mean", weight="confidence") == pytest.approx({"T2": 17 / 3, "T1": 4.8})
    assert "T2,1,5.666" in run("score", path, "--method", "mean", "--weight", "confidence").stdout


@pytest.mark.parametrize(
    "cells",
    [["4: (high)", "1: (none)"], ["4 - sure", "1"], ["80%", "0.2"], ["2,0", "0,5"], ["High", "low"], [4e-30, 1e-30]],
)
def test_weights_as_people_write_them(cells):
    assert share_of_first("w", cells, weight="w", labels={"high": 4, "low": 1}) == pytest.approx(0.8)


def test_in_a_wide_table_a_weight_holds_for_the_row():
    rows = {"judge": ["a", "b", "c"], "standing": [3, 1, 0], "A": [4, 8, 1], "B": [None, 2, 9], "C": [5, 1, 2]}
    assert scores(rows, method="mean", weight="standing") == pytest.approx({"A": 5, "C": 4, "B": 2})


@pytest.mark.parametrize("method", ["calibrated", "bayesian", "mean"])
def test_equal_weights_and_the_unit_of_weights_change_nothing(method):
    equal = PANEL.with_columns(w=0.3, round=7)
    assert items(equal, method=method, weight="w", time="round", half_life=1).equals(items(PANEL, method=method))
    scaled = PANEL.with_columns(pl.col("w") * 1000)
    assert_frame_equal(items(scaled, method=method, weight="w"), items(PANEL, method=method, weight="w"))


@pytest.mark.parametrize("method", ["p910", "zscore", "rating-estimator"])
def test_a_method_without_weights_says_so_even_of_equal_ones(method):
    assert error_of(PANEL.with_columns(w=1), method=method, weight="w").kind == "method_has_no_weights"


@pytest.mark.parametrize("options", [{}, {"duplicates": "last"}, {"half_life": 1}])
def test_a_weight_of_zero_is_no_rating(options):
    zeros = pl.DataFrame({"rater": [0, 99], "item": [0, 99], "rating": [500.0, 1.0], "w": [0.0, 0.0], "round": [9, 9]})
    options = options | {"weight": "w", "time": "round" if options else None}
    result = commonscale.score(pl.concat([zeros, PANEL, zeros]), **options)
    assert result.items.equals(items(PANEL, **options))
    assert "Left out 4 rows with a weight of 0." in result.notes
    assert error_of(zeros, weight="w").kind == "no_ratings"


@pytest.mark.parametrize(("cell", "shown"), [("-1", "'-1'"), ("", "a blank"), ("sure", "'sure'"), ("inf", "'inf'")])
def test_a_bad_weight_is_named_unless_its_row_does_not_count(tmp_path, cell, shown):
    path = tmp_path / "r.csv"
    path.write_text(f"rater,item,rating,w\na,A,4,1\nb,A,,\nc,A,2,{cell}\nd,A,1,2\n")
    assert f"line 4, column 'w': {shown} is not a weight" in error_of(path, weight="w")
    assert scores(path, method="mean", weight="w", exclude_raters="c") == pytest.approx({"A": 2})


def test_intervals_widen_as_the_effective_number_falls():
    def width(heavy):
        is_heavy = (pl.col("item") == 3) & (pl.col("rater") < 2)
        return widths(PANEL.with_columns(w=pl.when(is_heavy).then(heavy).otherwise(1)), weight="w")[3]

    assert width(1) < width(5) < width(100)
    recent, plain = widths(PANEL, time="round", half_life=1), widths(PANEL)
    assert all(recent[item] > plain[item] for item in plain)


@pytest.mark.parametrize("method", ["calibrated", "bayesian", "mean"])
def test_an_explanation_adds_up_to_the_score(method):
    result = commonscale.score(PANEL, method=method, weight="w", time="round", half_life=2)
    explained = {item: result.explain(item)["contribution"].sum() for item in result.items["item"]}
    assert explained == pytest.approx(by_item(result.items))


def test_one_huge_weight_leaves_the_other_items_their_ratings():
    huge = PANEL.with_columns(w=pl.when(pl.int_range(pl.len()) == 0).then(1e9).otherwise(1))
    options = {"method": "bayesian", "prior_mean": 0, "prior_weight": 5}
    weighted, plain = scores(huge, weight="w", **options), scores(PANEL, **options)
    assert weighted == pytest.approx(plain | {0: PANEL["rating"][0] / 6})


MOMENTS = [datetime(2026, 1, 25, tzinfo=UTC), datetime(2026, 2, 4, tzinfo=UTC)]
FORMATS = [
    *("%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S.%f+00", "%Y/%m/%d 1:00:00 PM GMT+1", "%Y%m%d"),
    *("%d/%m/%Y %H:%M", "%m/%d/%y", "%d.%m.%Y", "%b %d, %Y", "%d %B %Y", "%d-%b-%y", "%B %d, %Y at 3:04 PM"),
    *("%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S +0000 %Y"),
]


@pytest.mark.parametrize(
    "cells",
    [
        MOMENTS,
        [moment.date() for moment in MOMENTS],
        *([moment.strftime(form) for moment in MOMENTS] for form in FORMATS),
        *([int(moment.timestamp()) * 1000**power for moment in MOMENTS] for power in range(4)),
        [46047.5, 46057.5],
        ["2026-01-25T02:00:00+02:00", "1770163200"],
        ["12/31/99", "1/10/00"],
    ],
    ids=lambda cells: str(cells[0]),
)
def test_times_as_exports_write_them(cells):
    assert share_of_first("when", cells, time="when", half_life="5d") == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("cells", "half_life"),
    [
        *((MOMENTS, length) for length in ("120h", "5 days", timedelta(5), np.timedelta64(5, "D"))),
        ([date(2026, 1, 1), date(2026, 1, 29)], "2w"),
        ([2024, 2025], "6mo"),
        ([2024, 2026], "1y"),
        ([1, 5], 2),
        (["1", "5"], "2"),
    ],
)
def test_half_lives(cells, half_life):
    assert share_of_first("when", cells, time="when", half_life=half_life) == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("cells", "half_life", "kind"),
    [
        (["1/2/2026", "2/1/2026"], "9d", "ambiguous_date"),
        *(([bad, "2026-01-01"], "9d", "not_a_time") for bad in ("soon", None, "2026-02-30", "0")),
        ([1, 2], "9d", "not_a_time"),
        ([[1], [2]], "9d", "not_a_time"),
        ([timedelta(1), timedelta(2)], 9, "not_a_time"),
        (MOMENTS, 9, "not_a_time"),
        *((MOMENTS, bad, "bad_option_value") for bad in ("3m", "0d", -1, float("inf"), True, "soon")),
    ],
)
def test_doubtful_times_are_refused(cells, half_life, kind):
    rows = {"item": ["A", "A"], "rating": [1, 0], "when": cells}
    assert error_of(rows, time="when", half_life=half_life).kind == kind


def test_the_column_of_times_is_found_and_a_note_says_what_is_left():
    rows = {"item": ["A"] * 3, "rating": [1, 2, 3], "created_at": ["2026-03-01", "2026-03-02", "2026-03-02"]}
    note = commonscale.score(rows, method="mean", half_life="1h").notes[0]
    assert "'created_at' are counted from the newest rating, of 2026-03-02" in note
    assert note.endswith("3 ratings count as much as 2 new ones.")
    assert error_of(PANEL, half_life="1y").kind == "no_time_column"


@pytest.mark.parametrize(("length", "text"), [(timedelta(90), "90d"), (timedelta(seconds=1.5), "1.5s")])
def test_settings_give_a_timedelta_as_the_command_takes_it(length, text):
    rows = {"item": ["A", "A"], "rating": [1, 0], "when": MOMENTS}
    assert commonscale.score(rows, half_life=length).settings["half_life"] == text


def test_a_mistyped_year_does_not_make_all_other_ratings_ancient():
    rows = PANEL.with_columns(when=pl.Series(["2206-03-01"] + ["2026-03-01"] * 159))
    assert "row 0, column 'when': '2206-03-01' is in the future" in error_of(rows, half_life="1y")


def test_ancient_ratings_give_finite_scores():
    old = PANEL.with_columns(round=pl.when(pl.col("item") < 2).then(1e6).otherwise("round"))
    assert np.isfinite(items(old, time="round", half_life=1).select("score", "low", "high").to_numpy()).all()


def test_each_group_is_weighted_as_if_alone_but_dates_are_read_alike():
    day = pl.col("round") + 20 * (pl.col("item") % 2)
    rows = PANEL.with_columns(track=pl.col("item") % 2, w=pl.col("w") * 9 ** (pl.col("item") % 2), day=day)
    dated = rows.with_columns(day=pl.format("3/{}/2026", "day"))
    found = scores(dated, by="track", weight="w", time="day", half_life="2d")
    for group in rows.partition_by("track"):
        alone = scores(group, weight="w", time="day", half_life=2)
        assert {item: found[item] for item in alone} == pytest.approx(alone)


def test_the_totals_of_parts_add_up_to_those_of_the_whole():
    options = ReadingOptions(weight="w", time="round", half_life=2)

    def totals(rows):
        table = Table("rows", rows.columns, rows.to_series, frame_reader(rows))
        return WeightTotals.of(parse(table, find_layout(table, options), options), table, options)

    added = sum(map(totals, PANEL.sort("round", "w").iter_slices(50)), WeightTotals()).weighting(options)
    assert added.ordinary == pytest.approx((PANEL["w"] ** 2).sum() / PANEL["w"].sum())
    assert added.span.worth == pytest.approx((0.5 ** ((4 - PANEL["round"]) / 2)).sum())
    assert added.notes == totals(PANEL).weighting(options).notes


def test_inspect_shows_the_weight_and_the_time(tmp_path):
    PANEL.write_csv(tmp_path / "r.csv")
    shown = run("inspect", tmp_path / "r.csv", "--weight", "w", "--time", "round", "--half-life", "2").stdout
    assert [line.split(",")[2] for line in shown.splitlines()[4:]] == ["weight", "time"]


def test_ages_that_say_nothing_leave_the_items_their_differences():
    random = np.random.default_rng(1)
    rater, item = random.integers(0, 60, 1500), random.integers(0, 600, 1500)
    rating = random.normal(0, 0.6, 600)[item] + random.normal(0, 1, 1500)
    rows = pl.DataFrame({"rater": rater, "item": item, "rating": rating, "round": random.uniform(0, 3, 1500)})
    assert items(rows, time="round", half_life=1)["score"].std() > 0.6 * items(rows)["score"].std()


@pytest.mark.parametrize("options", [{"weight": "w"}, {"time": "round", "half_life": 1}, {"duplicates": "keep"}])
def test_a_criterion_is_scored_as_its_column_alone_would_be(options):
    table = pl.concat([PANEL, PANEL.head(3).with_columns(rating=1.0)]).with_columns(other=pl.col("rating").reverse())
    criteria = commonscale.score(table, rating=["rating", "other"], **options).criteria
    alone = scores(table, rating="other", **options)
    assert by_item(criteria.filter(criterion="other")) == pytest.approx(alone)
