"""The record of a decision: each criterion's score, the workbook, and the ranking on a terminal."""

import re

import numpy as np
import polars as pl
import pytest
from helpers import EXAMPLE, METHODS, by_item, frame, run, run_on_terminal, scores
from polars.testing import assert_frame_equal
from test_review_workbook import MARKS, fill, written

import commonscale
from commonscale.cli.terminal import print_table

CRITERIA = ["Impact", "Design"]


@pytest.fixture
def panel():
    ratings = pl.read_csv(EXAMPLE).rename({"score": "Impact"})
    design = pl.Series(np.random.default_rng(0).integers(1, 11, len(ratings))).scatter([0, 7], None)
    return ratings.with_columns(Design=design, title=pl.format("=The long story of {}, and how it came to be", "team"))


@pytest.mark.parametrize("options", [*({"method": name} for name in METHODS), {"lower_is_better": True}])
def test_a_criterion_is_scored_as_it_would_be_alone(panel, options):
    table = commonscale.score(panel, rating=CRITERIA, **options).criteria
    assert table.columns == ["item", "criterion", "n", "score", "mean"]
    for name in CRITERIA:
        for column in ("n", "score", "mean"):
            expected = scores(panel, column, rating=name, **options)
            assert by_item(table.filter(criterion=name), column) == pytest.approx(expected, abs=1e-4)


def test_criteria_come_from_wide_tables_and_groups(panel, file):
    wide = file("judge,P1 [Impact],P1 [Design],P2 [Impact],P2 [Design]\nAnn,1,2,3,4\nBo,3,4,5,\n")
    assert commonscale.score(wide, method="mean").criteria.drop("score").rows() == [
        ("P2", "Impact", 2, 4),
        ("P2", "Design", 1, 4),
        ("P1", "Impact", 2, 2),
        ("P1", "Design", 2, 3),
    ]
    panel = panel.with_columns(half=pl.col("team") < "G")
    grouped = commonscale.score(panel, rating=CRITERIA, by="half")
    alone = commonscale.score(panel.filter("half"), rating=CRITERIA).criteria
    assert_frame_equal(grouped.criteria.filter("group").drop("group"), alone)
    assert_frame_equal(grouped.groups[True].criteria, alone)
    assert commonscale.score(EXAMPLE).criteria.is_empty()


def test_a_criterion_keeps_to_its_own_scale(tmp_path):
    marks = {pair: (10 - number % 2, 5 - number % 3) for number, pair in enumerate(MARKS)}
    result = commonscale.score(fill(*written(tmp_path / "round1.xlsx"), marks))
    by_criterion = result.criteria.partition_by("criterion", as_dict=True)
    assert by_criterion["Impact",]["score"].is_between(9, 10).all()
    assert by_criterion["Clarity",]["score"].is_between(3, 5).all()


def test_the_workbook_starts_with_the_ranking_and_records_the_rest(panel, tmp_path):
    panel.write_csv(tmp_path / "panel.csv")
    flags = ["score", "panel.csv", "--rating", "Impact=2", "--rating", "Design", "--keep", "title", "--cut", 3]
    for name in ("results.xlsx", "results.parquet"):
        done = run(*flags, "-o", name, cwd=tmp_path)
    sheets, ranking = pl.read_excel(tmp_path / "results.xlsx", sheet_id=0), pl.read_parquet(tmp_path / name)
    assert list(sheets) == ["commonscale", "Selected", "Criteria", "Judges", "Notes", "Settings"]
    assert_frame_equal(sheets["commonscale"], ranking, check_dtypes=False)
    assert sheets["Selected"].select("item", "title").rows() == ranking.select("item", "title").rows()[:3]
    assert by_item(sheets["Criteria"], "Design: score") == pytest.approx(scores(panel, rating="Design"), abs=1e-4)
    assert set(sheets["Judges"]["rater"]) == set(panel["judge"])
    assert [f"Note: {note}" for note in sheets["Notes"]["note"]] == done.stderr.splitlines()
    assert {("criteria and weights", "Impact=2, Design=1"), ("cut", "3"), ("source", "panel.csv")} < set(
        sheets["Settings"].rows()
    )


def test_a_tie_at_the_cut_selects_no_one_by_the_order_of_rows(tmp_path):
    ratings = frame("j,A,9; j,B,7; j,C,7; j,D,1").to_pandas()
    commonscale.score(ratings, method="mean").write(tmp_path / "results.xlsx", cut=2, top=1)
    outcomes = by_item(pl.read_excel(tmp_path / "results.xlsx", sheet_name="Selected"), "outcome")
    assert outcomes == {"A": "selected", "B": "tied for the last place", "C": "tied for the last place"}


def test_a_terminal_gets_the_cut_line():
    lines = re.sub(r"\x1b\[.*?m", "", run_on_terminal("score", EXAMPLE, "--cut", 3)).splitlines()
    (at,) = (at for at, line in enumerate(lines) if "cut: top 3" in line)
    assert (lines[at - 1].split()[1], lines[at + 1].split()[1]) == ("3", "4")


def test_long_titles_fit_80_columns_with_whole_words_and_figures(panel, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "80")
    ranking = commonscale.score(
        panel.with_columns(track=pl.lit("Sustainability")), rating="Impact", keep=["title", "track"]
    )._ranking(3)
    print_table(ranking, 3)
    shown = capsys.readouterr().out
    assert max(map(len, shown.splitlines())) <= 80
    words = {*" ".join(ranking["title"]).split(), "Sustainability", *(f"{score:.2f}" for score in ranking["high"])}
    assert words <= set(shown.split())


def test_only_a_certainty_is_shown_as_one(capsys):
    print_table(pl.DataFrame({"chance": [1.0, 0.999, 0.995, 0.99, 0.005, 0.001, 0]}), None)
    assert capsys.readouterr().out.split()[2:] == ["100%", ">99%", ">99%", "99%", "<1%", "<1%", "0%"]
