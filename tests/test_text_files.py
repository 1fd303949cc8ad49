"""CSV as people really save it."""

import gzip

import polars as pl
import pytest
from helpers import notes, scores

import commonscale
from commonscale import DataError
from commonscale.reading.sources import delimited

CLEAN = "judge,team,score\nAnn,Café,7.5\nAnn,B,4\nBo,Café,9.5\nBo,B,6\n"
MEANS = {"Café": 8.5, "B": 5}
SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "title": "Finals, 2026\nAll marks,,\n\n" + CLEAN,
    "excel hint": "sep=,\n" + CLEAN,
    "spaces": CLEAN.replace(",", " , "),
    "decomposed": CLEAN.replace("é", "e\u0301", 1),
    "quoted": "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.split()),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "total": CLEAN + "Total,,27\n",
    "averages": CLEAN + "Average,Café,8.5\nAverage,B,5\n",
    "joined files": CLEAN.replace("Bo,C", "judge,team,score\nBo,C"),
    "reordered": "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.replace("score", "STARS").split()),
    "comments": CLEAN.replace("\n", ',"one,\ntwo ""2"""\n').replace('"one,\ntwo ""2"""', "comment", 1),
    "full-width digits": CLEAN.replace("7.5", "\uff17\uff0e\uff15"),
    "wide, with the names last": "Ann,Bo,team\n7.5,9.5,Café\n4,6,B\n",
    "gzip": gzip.compress(CLEAN.encode()),
}


def refusal(path, **options):
    with pytest.raises(DataError) as caught:
        commonscale.score(path, **options)
    return str(caught.value)


@pytest.mark.parametrize("name", SAVED)
def test_it_reads_as_the_clean_file(file, name):
    assert scores(file(SAVED[name]), method="mean") == MEANS


def test_ids_are_text(file):
    result = commonscale.score(file("rater,item,rating\nNA,007,5\nnull,7,1\nx,1e3,3\ny,1000,2\n"))
    assert set(result.items["item"]) == {"007", "7", "1e3", "1000"}
    assert set(result.raters["rater"]) == {"NA", "null", "x", "y"}


def test_a_blank_is_counted(file):
    path = file("rater,item,rating\nj,A,8\nk,A,\n")
    assert (scores(path, method="mean"), scores(path, "n")) == ({"A": 8}, {"A": 1})
    assert "1 row with a blank" in notes(path)


def test_a_word_among_the_marks(file):
    path = file("rater,item,rating\nj,A,5\nk,A,5\nm,A,failed\n")
    assert "line 4, column 'rating': 'failed'" in refusal(path)
    assert scores(path, "n", missing="failed") == {"A": 2}


def test_lines_are_counted_across_blocks_and_quoted_line_ends(file, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 50)
    lines = "".join(f'r{at},"A\nB",{at % 5}\n\n' for at in range(100))
    assert scores(file(f"rater,item,rating\n{lines}"), "n") == {"A\nB": 100}
    assert "line 302, column 'rating': 'x'" in refusal(file(f"rater,item,rating\n{lines}j,A,x\n"))


@pytest.mark.parametrize(
    ("line", "message"),
    [("j,A,7,5", "has 4 cells"), ('j,"A,7\nk,B,3', "quote"), ('j,A,"1,234"', "decimal="), ("j,A,inf", "infinite")],
)
def test_what_is_ambiguous_names_its_line(file, line, message):
    found = refusal(file(f"rater,item,rating\nk,A,3\n{line}\n"))
    assert message in found
    assert "line 3" in found


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for(file, encoding):
    path = file(CLEAN.encode(encoding))
    assert "encoding=" in refusal(path)
    assert scores(path, method="mean", encoding=encoding) == MEANS


def test_columns_are_found_and_named(file):
    path = file("user,movie,rating,timestamp\n1,10,4,964982703\n2,10,2,964982704\n")
    assert scores(path, method="mean") == {"10": 3}
    assert "'user' as the rater, 'movie' as the item" in notes(path)
    assert "'rating' or 'score'" in refusal(file("user,item,rating,score\n1,1,1,2\n"))


def test_a_first_row_is_never_lost(file):
    path = file("ann,A,4\nbo,A,2\n")
    assert "columns='rater,item,rating'" in refusal(path)
    assert scores(path, method="mean", columns="rater,item,rating") == {"A": 3}


def test_criteria(file):
    path = file("judge,team,clarity,impact\nj,A,3,6\nj,B,,4\nj,C,,\n")
    for rating in (["clarity=1", "impact=2"], {"clarity": 1, "impact": 2}):
        assert scores(path, method="mean", rating=rating) == {"A": 5, "B": 4}
    assert "In 1 row some criteria are blank" in notes(path, rating=["clarity", "impact"])
    assert "rating=" in refusal(path)


def test_a_slip_of_the_finger(file):
    marks = [f"j{u},i{i},{2 + (2 * i + u) % 9}" for u in range(4) for i in range(5)]
    marks[6] = "j1,i1,77"
    path = file("\n".join(["rater,item,rating", *marks]))
    assert all(part in refusal(path) for part in ("line 8", "77", "scale="))
    assert len(scores(path, scale=(0, 100))) == 5
    assert "line 8" in refusal(path, scale=(1, 10))


@pytest.mark.parametrize("twin", ["pizza", "Pizza.", "\uff30izza"])
def test_ids_that_nearly_match_stay_apart(file, twin):
    path = file(f"rater,item,rating\nj,Pizza,1\nj,{twin},2\n")
    assert len(scores(path)) == 2
    assert "letter case" in notes(path)


def test_a_film_called_total_is_no_total(file):
    assert len(scores(file("rater,item,rating\nj,Total Recall,3\nj,Total,1\nj,Up,4\nj,Heat,5\n"))) == 4


def test_a_wide_table_is_not_guessed(file):
    path = file(",m1,m2\nu1,4,\nu2,5,3\n")
    assert "rows='raters' or rows='items'" in refusal(path)
    assert scores(path, method="mean", rows="raters") == {"m1": 4.5, "m2": 3}
    assert scores(path, method="mean", rows="items") == {"u1": 4, "u2": 4}
    assert scores(file("username,m1,m2\nu1,4,\nu2,5,3\n"), method="mean") == {"m1": 4.5, "m2": 3}


@pytest.mark.parametrize("label", ["Average", "Ø"])
def test_averages_in_a_wide_table_are_no_judge(file, label):
    path = file(f"Candidate,Ann,Bo,Cy,{label}\nP,1,2,4,2.33\nQ,5,5,3,4.33\nR,2,2,3,2.33\nTotal,8,9,10,9\n")
    result = commonscale.score(path)
    assert set(result.items["item"]) == {"P", "Q", "R"}
    assert set(result.raters["rater"]) == {"Ann", "Bo", "Cy"}
    assert label in notes(path)


def test_a_matrix_without_headers(file):
    path = file("1,2,nan\n3,4,5\n\n")
    assert "rows='raters' or rows='items'" in refusal(path)
    assert scores(path, method="mean", rows="items") == {0: 1.5, 1: 4}
    assert scores(path, method="mean", rows="items", item_ids=["a", "b"]) == {"a": 1.5, "b": 4}
    assert scores(path, method="mean", rows="raters", item_ids=file("x\ny\nz\n", "ids.csv")) == {"x": 2, "y": 3, "z": 5}


def test_files_as_published(shared):
    folder = shared / "data" / "as-published"
    assert commonscale.score(folder / "movielens.csv").items["n"].sum() == 5000
    assert "columns='rater,item,rating,other'" in refusal(folder / "movietweetings.dat")
    items = commonscale.score(folder / "movietweetings.dat", columns="rater,item,rating,time").items
    assert items["n"].sum() == 5000
    assert "0104257" in items["item"]
    matrix = pl.read_csv(folder / "p910_matrix.csv", has_header=False, null_values="nan").mean_horizontal()
    assert scores(folder / "p910_matrix.csv", rows="items", method="mean") == pytest.approx(dict(enumerate(matrix)))
