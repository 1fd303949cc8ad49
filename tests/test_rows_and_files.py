"""Choosing rows, reading several files, carrying columns along, and seeing how a file is read."""

import html
import io
import os
import pickle
import re
import resource
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import polars as pl
import pytest
from helpers import CASES, COMMAND, EXAMPLE, by_item, frame, run, run_in_subprocess, run_on_terminal, scores

import commonscale
from commonscale import DataError, OptionError

EXPORTS = CASES / "exports"
ROWS = """rater,item,rating,round,late,deleted at,day,code
Ann,A,9,2,0,,2024-01-05,007
Bo,A,7,10,1,NULL,2024-02-05,7
Ann,B,4,2,0,,2024-03-05,7
Bo,B,2,10,0,2024-06-01,2024-04-05,007
"""
BOOKS = """rater,item,rating,title,year,track
Ann,1,9,Amber,2001,x
Bo,1,8,,2001,x
Ann,2,4,<Birch>,1999,x
Bo,2,5,<Birch>,1999,x
Cy,2,6,Cedar,2020,y
"""


def written(folder, text, name="r.csv"):
    (folder / name).write_text(text)
    return folder / name


def printed(done):
    assert done.returncode == 0, done.stderr
    return pl.read_csv(io.StringIO(done.stdout))


def test_where_leaves_out_failed_judgements_and_counts_them():
    done = run("score", EXPORTS / "failed_flag_zero.csv", "--where", "NOT judge_failed")
    assert printed(done)["item"][0] == "base"
    assert "--where left out 2 of 15 rows." in done.stderr


def test_where_compares_two_columns():
    assert next(iter(scores(EXPORTS / "self_rating.csv", where="reviewer <> candidate"))) == "P1"
    mixed = {"rater": ["1", "2", "2"], "item": ["1", "1", "x"], "rating": [9, 5, 4]}
    assert scores(mixed, method="mean", where="rater <> item") == {"1": 5, "x": 4}


@pytest.mark.parametrize("kind", ["csv", "sqlite", "frame", "pandas"])
@pytest.mark.parametrize(
    ("where", "means"),
    [
        ("round > 3", {"A": 7, "B": 2}),
        ("ROUND IN (2, 3)", {"A": 9, "B": 4}),
        ("NOT late", {"A": 9, "B": 3}),
        ("late = 1", {"A": 7}),
        ("late = TRUE OR (round BETWEEN 1 AND 2 AND item = 'B')", {"A": 7, "B": 4}),
        ('"deleted at" IS NULL', {"A": 8, "B": 4}),
        ("day >= '2024-02-01' AND rating < 7", {"B": 3}),
        ("code = '007'", {"A": 9, "B": 2}),
        ("rating > round", {"A": 9, "B": 4}),
        ("lower(rater) LIKE 'a%'", {"A": 9, "B": 4}),
        ("TRUE", {"A": 8, "B": 3}),
    ],
)
def test_where_means_the_same_in_every_source(tmp_path, kind, where, means):
    source, options = written(tmp_path, ROWS), {}
    table = pl.read_csv(source, schema_overrides={"code": pl.String}, null_values="NULL")
    if kind == "sqlite":
        source, options = tmp_path / "r.db", {"table": "r"}
        with closing(sqlite3.connect(source)) as connection, connection:
            connection.execute(f"CREATE TABLE r ({', '.join(map(repr, table.columns))})")
            connection.executemany(f"INSERT INTO r VALUES ({', '.join('?' * table.width)})", table.rows())
    elif kind != "csv":
        source = table.to_pandas() if kind == "pandas" else table
    assert scores(source, method="mean", where=where, **options) == means


@pytest.mark.parametrize(
    ("where", "error", "text"),
    [
        ("round >", OptionError, "cannot use"),
        ("round + 1", OptionError, "neither true nor false"),
        ("rating > avg(rating)", OptionError, "each row on its own"),
        ("stage = 1", DataError, "no column 'stage'"),
        ("round > 99", DataError, "No row of"),
        ("rater > 3", DataError, "line 2, column 'rater': 'Ann' is not a number"),
        ("NOT round", DataError, "'2' is not true or false"),
        ("rater > '2024-01-01'", DataError, "is not a date"),
    ],
)
def test_a_condition_that_cannot_be_used_is_an_error(tmp_path, where, error, text):
    with pytest.raises(error, match=text):
        commonscale.score(written(tmp_path, ROWS), where=where)


def test_rows_keep_their_numbers_and_those_left_out_are_not_parsed(tmp_path):
    path = written(tmp_path, "rater,item,rating,ok\nj,A,oops,no\nj,B,4,yes\nk,B,5,\nk,A,11,yes\n")
    with pytest.raises(DataError, match="line 5"):
        commonscale.score(path, where="ok", scale=(1, 10))
    assert "In 1 of them a cell that it tests is blank" in "".join(commonscale.score(path, where="ok").notes)


def test_where_may_empty_whole_chunks_of_a_wide_table():
    n = 300_000
    wide = pl.DataFrame({"rater": np.arange(n), "A": np.arange(n) % 5 + 1, "B": np.arange(n) % 4 + 1})
    assert scores(wide, "n", method="mean", rows="raters", where="rater < 10") == {"A": 10, "B": 10}


def test_live_keeps_to_where_and_labels_and_refuses_the_rest():
    live = commonscale.Live(frame("j,A,2; k,A,8"), method="mean", where="rater <> 'k'", labels={"Top": 6})
    live.update(frame("k,A,9; m,A,4"))
    live.rate("n", "A", "Top")
    assert live.score("A") == 4
    for name in ("exclude_raters", "exclude_items"):
        with pytest.raises(OptionError, match="does not apply"):
            commonscale.Live(**{name: "x"})


def test_several_files_are_one_table(tmp_path):
    first = written(tmp_path, "rater,item,rating\nj,1,9\nj,2,4\n", "a.csv")
    second = written(tmp_path, "Rating;item;rater\n7,5;1;k\n", "b.csv")
    pl.DataFrame({"rater": ["m"], "item": [2], "rating": [6]}).write_parquet(third := tmp_path / "c.parquet")
    assert scores([first, second, third], method="mean") == {"1": 8.25, "2": 5}
    assert by_item(printed(run("score", first, second, "--method", "mean"))) == {1: 8.25, 2: 4}
    assert printed(run("explain", first, second, "1", "--method", "mean"))["rater"].to_list() == ["j", "k"]
    with pytest.raises(DataError, match=r"a\.csv, line 2"):
        commonscale.score([second, first], scale=(1, 8))
    with pytest.raises(OptionError, match="given twice"):
        commonscale.score([first, first])
    done = run("score", first, second, "-o", second)
    assert done.returncode == 2
    assert second.read_text().startswith("Rating")


def test_a_file_for_each_rater(tmp_path):
    files = [written(tmp_path, "item,rating\nA,9\nB,4\n", f"{name}.csv") for name in ("Ann", "Bo")]
    assert "give rater='file'" in "".join(commonscale.score(files).notes)
    assert commonscale.score(files, rater="file").raters["rater"].to_list() == ["Ann", "Bo"]


def test_kept_columns_follow_the_item_into_every_table(tmp_path):
    result = commonscale.score(written(tmp_path, BOOKS), keep=["title", "year"])
    result = pickle.loads(pickle.dumps(result))
    assert result.items.select("item", "title", "year").rows() == [("1", "Amber", "2001"), ("2", "<Birch>", "1999")]
    for table in (result.chances(cut=1), result.adjusted()):
        assert by_item(table, "title") == {"1": "Amber", "2": "<Birch>"}
    assert [note.ids for note in result.notes if note.kind == "kept_values_differ"] == [{"item": ["2"]}] * 2
    result.report(tmp_path / "r.html")
    assert "&lt;Birch&gt;</summary></details><small>2 · 1999</small>" in (tmp_path / "r.html").read_text()


def test_kept_columns_with_groups_compound_ids_and_taken_names(tmp_path):
    path = written(tmp_path, BOOKS.replace("year", "rank_low"))
    result = commonscale.score(path, keep="title", by="track")
    assert result.items["title"].to_list() == ["Amber", "<Birch>", "Cedar"]
    assert result.groups["y"].items["title"].to_list() == ["Cedar"]
    assert scores(path, "title", item=["item", "track"], keep="title")["2 / y"] == "Cedar"
    assert printed(run("score", path, "--keep", "rank_low", "--cut", 1))["item_rank_low"].to_list() == [2001, 1999]
    assert scores(pl.read_csv(path).to_pandas(), "title", keep="title")[1] == "Amber"


def test_a_kept_column_of_a_wide_table_is_no_rater(tmp_path):
    path = written(tmp_path, "team,room,Ann,Bo\nA,1,9,8\nB,9,4,5\n")
    items = commonscale.score(path, keep="room", method="mean").items
    assert items.select("item", "score", "room").rows() == [("A", 8.5, "1"), ("B", 4.5, "9")]


def test_inspect_shows_roles_marks_and_what_is_left_out(tmp_path):
    done = run("inspect", written(tmp_path, BOOKS + "Cy,1,,,,\n"), "--keep", "title")
    assert printed(done)["role"].to_list() == ["rater", "item", "marks", "kept", "not scored", "not scored"]
    for text in ("5 ratings, of which the highest is best: 4 (1 time)", "3 raters: 'Ann', 'Bo' and 'Cy'", "Left out 1"):
        assert text in done.stderr


def test_inspect_shows_the_columns_beside_a_question(tmp_path):
    done = run("inspect", written(tmp_path, "user,item,rating,score\nj,A,1,2\nk,A,3,4\n"))
    assert (done.returncode, done.stdout.count("undecided")) == (2, 4)
    assert "--rating" in done.stderr


@pytest.mark.parametrize("flag", ["--top", "--cut"])
def test_no_tie_is_cut_unsaid(flag):
    said = run("score", EXPORTS / "tie.csv", flag, 2).stderr
    assert re.search(f"{flag} 2 falls within a tie: '(Bee|Zed)' and '(Bee|Zed)' share rank 2.* {flag} 3 holds", said)
    for places in (1, 3, 4, 5):
        assert "a tie" not in run("score", EXPORTS / "tie.csv", flag, places).stderr


def test_equal_ratings_keep_the_columns_of_raters():
    raters = commonscale.score(frame("j,A,7; j,B,7; k,A,7")).raters
    assert raters.columns == commonscale.score(EXAMPLE).raters.columns
    assert raters.select("leniency", "weight").rows() == [(0, 1), (0, 1)]


def test_the_report_repeats_the_options_or_withholds_them(tmp_path):
    files = [
        written(tmp_path, f"team,Quill,Rook,Sable,Tern\n{rows}", name)
        for rows, name in [("A,9,8,7,1\nB,4,5,5,2\n", "a.csv"), ("C,6,6,7,3\nD,1,2,3,4\n", "b.csv")]
    ]
    options = {"rating": ["Quill", "Rook", "Sable"], "ignore": "Tern", "where": "Rook > 2", "exclude_raters": ["Sable"]}
    result = commonscale.score(files, rows="items", labels={"Yes": 1}, **options)
    result.report(page := tmp_path / "r.html")
    command = html.unescape(re.search("commonscale report[^<]*", page.read_text())[0])
    assert run(*shlex.split(command)[1:], cwd=tmp_path).returncode == 0
    for text in ("a.csv b.csv", "--ignore Tern", "--where 'Rook > 2'", "--exclude-raters Sable", "--labels Yes=1"):
        assert text in command
    result.report(page, anonymous=True)
    assert not re.search("Quill|Rook|Sable|Tern", page.read_text())


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        (f"{EXAMPLE} >/dev/full", 2, "No space left"),
        (f"{EXAMPLE} >/dev/full 2>&1", 2, ""),
        (f"{EXAMPLE} >&-", 2, "Cannot write the output"),
        (f"{EXAMPLE} -o s.csv >&- 2>&-", 0, ""),
        ("- <&-", 2, "Error"),
    ],
)
def test_a_full_or_closed_stream_gives_no_traceback(tmp_path, arguments, status, text):
    line = f"{shlex.join(COMMAND)} score --method mean {arguments}"
    done = subprocess.run(line, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr, "Exception" in done.stderr) == (status, False, False)
    assert text in done.stderr


@pytest.mark.parametrize("suffix", ["csv", "parquet", "json", "xlsx"])
def test_a_file_that_does_not_fit_gives_one_line(tmp_path, monkeypatch, suffix):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # the limit would cut Python's cached files short too

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    done = run_in_subprocess("score", EXAMPLE, "--method", "mean", "-o", tmp_path / f"s.{suffix}", preexec_fn=limit)
    assert (done.returncode, done.stderr.count("\n"), list(tmp_path.iterdir())) == (2, 1, []), done.stderr


def test_a_terminal_that_lacks_a_character_gets_it_spelled_out(tmp_path, monkeypatch):
    monkeypatch.setitem(os.environ, "PYTHONIOENCODING", "cp1252")
    path = tmp_path / "r.csv"
    path.write_text("rater,item,rating\n李,A,4\n李,B,2\nBo,A,5\n", "utf-8")
    assert "\\u674e" in run_on_terminal("raters", path, "--method", "mean")


def test_ctrl_c_while_the_libraries_load_gives_no_traceback():
    code = """
import runpy, signal, sys
sys.addaudithook(lambda event, about: event == "import" and about[0] == "polars" and signal.raise_signal(signal.SIGINT))
runpy.run_module("commonscale", run_name="__main__")
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "\nAborted!\n")


def test_a_group_with_one_rater_does_not_fail_a_report_that_compares(tmp_path):
    result = commonscale.score(written(tmp_path, BOOKS), by="track", method="mean")
    result.report(tmp_path / "r.html", compare=True)
    assert "there is no comparison for <b><bdi>y</bdi></b>" in html.unescape((tmp_path / "r.html").read_text())


def test_ranks_are_best_when_low_in_the_consensus_and_live_asks():
    ranks = EXPORTS / "ranks.csv"
    assert commonscale.score(ranks).consensus.quantile(0.5) > 0
    with pytest.raises(DataError, match="lower_is_better"):
        commonscale.Live(ranks)
    assert commonscale.Live(ranks, lower_is_better=True).top()["item"].to_list() == ["A", "B", "C"]


def test_several_files_must_name_their_items(tmp_path):
    files = [written(tmp_path, f"{raters}\n1,2\n3,4\n", f"{raters[0]}.csv") for raters in ("Ann,Bo", "Cy,Di")]
    with pytest.raises(DataError, match="names the items"):
        commonscale.score(files, rows="items")
