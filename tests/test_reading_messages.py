"""The notes and errors of reading are data: they can be worded for the command, and made anonymous."""

import pickle

import pytest
import xlsxwriter
from helpers import frame, run

import commonscale
from commonscale import DataError
from commonscale.core.messages import anonymised, for_command


def note_of(kind, source, **options):
    (note,) = (note for note in commonscale.score(source, **options).notes if note.kind == kind)
    return note


def test_the_columns_taken(file):
    note = note_of("columns_taken", file("judge,team,score\nj,A,1\n"))
    assert note.ids == {"column": ["judge", "team", "score"]}
    assert anonymised(note, {}) == "Columns taken: 'judge' as the rater, 'team' as the item, 'score' as the rating."


def test_merged_repeats_name_their_ids():
    note = note_of("merged_repeats", frame([("Ann", 7, 1), ("Ann", 7, 2)]))
    assert note.ids == {"rater": ["Ann"], "item": [7]}
    assert "'Rater 1' rated '7'" in anonymised(note, {"Ann": "Rater 1"})


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("title_rows", "Marks by Zoe\n\nrater,item,rating\nj,A,1\nk,A,2\n"),
        ("no_rater_column", "item,rating,Zoe\nA,1,x\n"),
        ("columns_left_out", "team,Ann,Bo,Zoe\nA,1,2,ill\nB,3,4,ill\n"),
        ("wide_layout", "team(Zoe),Ann,Bo\nA,1,2\nB,3,4\n"),
        ("totals_left_out", "team,Ann,Bo,Total (Zoe)\nA,1,2,3\nB,3,4,7\n"),
        ("total_label_scored", "rater,item,rating\nj,A,1\nMean (Zoe),A,5\n"),
        ("near_duplicate_ids", "rater,item,rating\nZoe,A,1\nZoe.,A,5\n"),
    ],
)
def test_no_text_from_the_source_outlasts_anonymity(file, kind, text):
    note = note_of(kind, file(text))
    assert "Zoe" in note
    assert "Zoe" not in anonymised(note, {})


def test_nor_does_the_name_of_a_sheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "r.xlsx") as book:
        book.add_worksheet("Help")
        frame("j,A,1; k,A,2").write_excel(book, "Zoe")
    assert anonymised(note_of("sheet_taken", tmp_path / "r.xlsx"), {}) == "Read the sheet [withheld]."


@pytest.mark.parametrize(
    ("text", "options", "keyword", "flag"),
    [
        (",m1,m2\nu1,4,\nu2,5,3\n", {}, "rows='raters'", "--rows raters"),
        ("a,1,2\nb,3,4\n", {"rows": "items"}, "header=True or header=False", "--header or --no-header"),
        ("rater,item,rating\nj,A,failed\n", {}, "missing='failed'", "--missing failed"),
        ("rater,item,rating\nj,{A},1\nj,{A},2\n", {"duplicates": "error"}, "duplicates='last'", "--duplicates last"),
        ("rater,item,rating\nj,A,1\n", {"min_item_ratings": 2}, "min_item_ratings=", "--min-item-ratings"),
    ],
)
def test_an_option_is_a_keyword_or_a_flag(file, text, options, keyword, flag):
    with pytest.raises(DataError) as caught:
        commonscale.score(file(text), **options)
    message = pickle.loads(pickle.dumps(caught.value)).message
    assert (keyword in message, flag in message) == (True, False)
    assert (keyword in for_command(message), flag in for_command(message)) == (False, True)


def test_the_command_words_options_as_flags(file):
    refused = run("score", file("rater,item,rating\nj,A,11\n"), "--scale", 1, 10)
    assert "widen --scale, or if it means 'not rated' give --missing." in refused.stderr
    noted = run("score", file("item,rating,who\nA,1,x\n"), "--method", "mean")
    assert "If 'who' says who rated, name it with --rater." in noted.stderr
