"""What a mark means: words, codes for 'not rated', typos, criteria, repeats and exclusions."""

from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import CASES, frame, notes, run, scores

import commonscale
from commonscale import DataError, OptionError
from commonscale.reading.vocabulary.cells import holds_numbers

EXPORTS = CASES / "exports"


def means(source, **options):
    return scores(source, method="mean", **options)


def refusal(source, **options):
    with pytest.raises(DataError) as raised:
        commonscale.score(source, **options)
    return raised.value.message


def one_each(cells):
    return {"item": [f"i{at}" for at in range(len(cells))], "rating": cells}


def read(cells, **options):
    found = means(one_each(cells), **options)
    return [found.get(f"i{at}") for at in range(len(cells))]


def panel(marks):
    return frame([(f"j{u}", f"i{i}", mark) for u, row in enumerate(marks) for i, mark in enumerate(row)])


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["8: accept", "4 - Good", "-2: reject", "3 (fair)", "Good (4)", "5 stars", "6"], [8, 4, -2, 3, 4, 5, 6]),
        (["7/10", "7,5 / 10", "3 out of 10", "9"], [7, 7.5, 3, 9]),
        (["80%", "7.5 %", "n/a"], [80, 7.5, None]),
        (["Strongly disagree", "disagree", "Neither agree nor disagree", "Strongly Agree"], [1, 2, 3, 5]),
        (["Somewhat disagree", "Somewhat agree", "Strongly agree"], [2, 4, 5]),
        (["Disagree", "Somewhat disagree", "Neutral", "Agree", "Strongly agree"], [2, 3, 4, 6, 7]),
    ],
)
def test_marks_in_words(cells, numbers):
    assert read(cells) == numbers


def test_exports_with_marks_in_words():
    assert means(EXPORTS / "labelled.csv") == pytest.approx({"A": 22 / 3, "B": 4})
    assert means(EXPORTS / "fractions.csv") == pytest.approx({"A": 6, "B": 8, "C": 5})
    assert list(means(EXPORTS / "agree_scale.csv").values()) == pytest.approx([4.6, 3.8, 3, 2])
    assert "disagree = 2, neutral = 3, agree = 4" in notes(EXPORTS / "agree_scale.csv")


@pytest.mark.parametrize(
    "cells",
    [
        ["4/5", "7/10"],
        ["9", "10", "7/8"],
        ["7", "8", "7-8"],
        ["7", "8", "7-Oct"],
        ["7", "8", "ten"],
        ["A", "B+", "C"],
        ["Agree", "6", "7"],
        ["Passed", "Failed"],
    ],
)
def test_a_real_answer_is_never_offered_as_missing(cells):
    assert refusal(one_each(cells)).options == ["labels"]


def test_other_words_take_labels():
    asked = run("score", EXPORTS / "words.csv")
    assert asked.returncode == 2
    assert all(part in asked.stderr for part in ("--labels", "'Yes'", "'Maybe'", "'No'"))
    assert "--missing" not in asked.stderr
    assert list(scores(EXPORTS / "words.csv", labels={"yes": 2, "Maybe": 1, "No": 0})) == ["A", "C", "B"]
    assert read(["None", "Mild", "A-"], labels={"None": 0, "mild": 1, "A-": 3.7}) == [0, 1, 3.7]
    assert "'No'" in refusal(one_each(["Yes", "No"]), labels={"Yes": 1})
    with pytest.raises(OptionError, match="for words"):
        read(["1"], labels={"1": 5})


def test_an_ordered_categorical_takes_labels():
    rows = pd.DataFrame(one_each(pd.Categorical(["low", "high"], ["low", "high"], ordered=True)))
    assert refusal(rows).options == ["labels"]
    assert means(rows, labels={"low": 1, "high": 2}) == {"i1": 2, "i0": 1}


def test_a_word_that_declines_to_answer():
    cells = ["Agree", "Disagree", "Don't know"]
    assert "missing" in refusal(one_each(cells)).options
    assert read(cells, missing="Don't know") == [4, 2, None]


def test_numbered_names_are_no_marks():
    assert not holds_numbers(pl.Series(["1 - Aurora", "2 - Beacon", "3 - Cascade"]))
    assert holds_numbers(pl.Series(["4 - Good", "2 - Poor", "4 - Good"]))


@pytest.mark.parametrize(("name", "code"), [("zero_unrated", 0), ("minus_one", -1)])
def test_a_code_for_not_rated_gets_a_question(name, code):
    path = EXPORTS / f"{name}.csv"
    assert f"missing={code}" in refusal(path)
    assert next(iter(means(path, missing=code))) == "A"
    assert len(scores(path, scale=(code, 10))) == 4


@pytest.mark.parametrize(
    "marks",
    [
        [[0, 1, 2, 5], [0, 2, 3, 4], [1, 0, 4, 5], [0, 1, 3, 3]],
        [[0, 3, 4, 5]] * 4,
        [[7, 8, 9, 8], [8, 9, 9, 7], [7, 7, 8, 9], [0, 0, 0, 10]],
        [[-1, 0, 1, 2], [-1, 1, 2, 2], [0, -1, 1, 2], [-1, 1, 1, 0]],
    ],
)
def test_true_low_marks_need_no_option(marks):
    assert len(scores(panel(marks))) == 4


@pytest.mark.parametrize(("code", "top"), [(99, 10), (999, 100), (-9, 10), (-99, 100), (9, 5)])
def test_a_frequent_code_gets_a_question(code, top):
    random = np.random.default_rng(0)
    marks = np.where(random.random((6, 10)) < 0.3, code, random.integers(1, top + 1, (6, 10)))
    assert f"missing={code}." in refusal(panel(marks))
    assert max(means(panel(marks), missing=code).values()) <= top


def test_a_comparison_says_when_its_top_ten_cuts_a_tie():
    found = commonscale.compare(panel([[9] * 12 + [2], [8] * 12 + [3]]))
    assert any(note.kind == "tie_at_the_line" and "2 items under mean" in note for note in found.notes)


@pytest.mark.parametrize("seed", range(10))
def test_the_guard_against_typos(seed):
    random = np.random.default_rng(seed)
    close, wide = random.integers(9, 11, (4, 5)), random.integers(1, 11, (4, 5))
    close[0, 0], wide[0, 0] = random.integers(1, 6), random.choice([22, 33])
    assert len(scores(panel(close))) == 5
    assert refusal(panel(wide)).kind == "outlier"


def test_the_note_on_scales_respects_a_stated_scale_and_counts_everyone():
    marks = panel([[2, 4, 5], [3, 4, 5], [4, 4, 4], [7, 9, 10], [6, 8, 9], [9, 9, 9]])
    assert "3 raters ('j0', 'j1' and 'j2') gave no mark above 5, while 3 raters" in notes(marks)
    assert "different scales" not in notes(marks, scale=(1, 10))


def test_single_precision():
    rows = pl.DataFrame(one_each([0.1, 0.3, 9.9])).cast({"rating": pl.Float32})
    assert means(rows, missing=9.9, scale=(0, 0.3)) == pytest.approx({"i1": 0.3, "i0": 0.1})
    assert len(scores(rows, missing=9.9, scale=(0, 0.3))) == 2


def test_a_blank_criterion_with_another_maximum():
    found = means(EXPORTS / "blank_criterion.csv", rating=["Technical (50)", "Pitch (5)"])
    assert found == pytest.approx({"A": 24.83, "B": 19.1, "C": 15.83}, abs=0.1)


def test_the_last_rating_is_the_latest():
    path = EXPORTS / "newest_first.csv"
    assert means(path, duplicates="last") == {"A": 8.5, "B": 7}
    assert means(path, duplicates="last", ignore="timestamp") == {"B": 7, "A": 5}
    with pytest.raises(OptionError, match="time="):
        means(path, time="timestamp")


def repeated(later, earlier):
    return {"rater": ["a", "a"], "item": ["A", "A"], "rating": [9, 2], "seen": [later, earlier]}


@pytest.mark.parametrize(
    "times",
    [
        (1000, 999),
        ("1000", "999"),
        (datetime(2026, 3, 2), datetime(2026, 3, 1)),
        ("2026/03/01 1:00:00 PM GMT+1", "2026/03/01 12:30:00 PM GMT+1"),
        ("2026-03-01T10:00:00Z", "2026-03-01T11:00:00+02:00"),
        ("10/1/2026 9:00", "9/30/2026 10:00"),
        ("01.10.26", "30.09.26"),
        ("10:00", "9:00"),
    ],
)
def test_forms_of_time(times):
    assert means(repeated(*times), duplicates="last", time="seen") == {"A": 9}


@pytest.mark.parametrize(
    ("times", "kind"), [(("1/2/2026", "2/1/2026"), "ambiguous_date"), (("soon", "9:00"), "not_a_time")]
)
def test_a_doubtful_time_gets_a_question(times, kind):
    assert refusal(repeated(*times), duplicates="last", time="seen").kind == kind


def test_a_wide_table_follows_the_time(tmp_path):
    path = tmp_path / "form.csv"
    path.write_text("Timestamp,judge,A,B\n2026-03-02,a,9,\n2026-03-01,b,7,5\n2026-03-01,a,2,3\n")
    assert means(path, rows="raters", duplicates="last") == {"A": 8, "B": 5}


def test_a_later_blank_withdraws_the_mark():
    assert means(EXPORTS / "withdrawn.csv", duplicates="last") == {"B": 6.5, "A": 5}
    assert "a later blank withdrew" in notes(EXPORTS / "withdrawn.csv", duplicates="last")
    assert means({"rater": ["a", "a"], "item": ["A", "A"], "rating": [None, 3]}, duplicates="last") == {"A": 3}


@pytest.mark.parametrize("duplicates", ["mean", "last"])
def test_an_item_without_a_mark_is_named(duplicates):
    assert "1 item ('B')" in notes(EXPORTS / "unscored_item.csv", duplicates=duplicates)


def test_exclusions():
    rows = {"rater": ["Ann", "Bo", "Bo", "Ann", "Cy"], "item": [7, 7, 8, 9, 7], "rating": [1, 5, 4, 3, None]}
    assert means(rows, exclude_raters=[" Ann", "Cy"]) == {7: 5, 8: 4}
    assert "1 item ('9')" in notes(rows, exclude_raters="Ann")
    assert means(rows, exclude_items=["7", 9.0]) == {8: 4}
    assert "Not ranked" not in notes(rows, exclude_items=7)
    assert refusal(rows, exclude_raters="ann").kind == "unknown_id"
    assert refusal(rows, exclude_items=[7, 8, 9]).kind == "no_ratings"


def test_a_thin_group_is_named_and_left_out():
    rows = frame("a,A,5; b,A,4; a,B,3").with_columns(track=pl.Series(["big", "big", "thin"]))
    result = commonscale.score(rows, by="track", min_item_ratings=2)
    assert result.items["group"].to_list() == ["big"]
    assert any(note.ids.get("group") == ["thin"] for note in result.notes)


def test_a_wide_table_names_its_unrated_item_and_takes_labels(tmp_path):
    path = tmp_path / "votes.csv"
    path.write_text("Entry,Ann,Bo,Cy\nA,Yes,Yes,No\nB,,,\nC,No,No,Yes\n")
    assert "labels" in refusal(path, rows="items").options
    assert means(path, labels={"Yes": 3, "No": 0}) == {"A": 2, "C": 1}
    assert "1 item ('B')" in notes(path, labels={"Yes": 3, "No": 0})


@pytest.mark.parametrize(
    "text",
    [
        "judge,team,result\na,X,1st\na,Y,2nd\na,Z,3rd\nb,X,1st\nb,Y,2nd\nb,Z,3rd\nc,Y,1st\nc,X,2nd\nc,Z,3rd",
        "team,Ann,Bo,Cy\nX,1st,1st,2nd place\nY,2nd,2nd,1st place\nZ,3rd,3rd,3rd place",
    ],
)
def test_ordinals_are_places_and_best_when_low(tmp_path, text):
    (path := tmp_path / "places.csv").write_text(text)
    assert means(path) == pytest.approx({"X": 4 / 3, "Y": 5 / 3, "Z": 3})
    assert commonscale.score(path).items["item"].to_list() == ["X", "Y", "Z"]


def test_a_column_of_places_beside_marks_gets_a_question(tmp_path):
    (path := tmp_path / "marks.csv").write_text("team,Ann,Bo,Form\nX,7,8,1st\nY,5,6,3rd\nZ,3,4,2nd")
    assert refusal(path).options == ["ignore"]
    assert means(path, ignore="Form") == {"X": 7.5, "Y": 5.5, "Z": 3.5}


def test_a_spreadsheet_error_is_not_taken_for_a_word_that_needs_a_number(tmp_path):
    (path := tmp_path / "marks.csv").write_text("judge,team,score\na,X,#DIV/0!\na,Y,4\nb,X,3")
    assert refusal(path).options == ["missing"]


def test_a_column_of_fractions_is_no_rival_to_the_raters():
    table = frame("a,X,1; b,X,3").with_columns(expert=pl.Series([-0.5, -0.5]))
    assert commonscale.score(table).raters["rater"].to_list() == ["a", "b"]
