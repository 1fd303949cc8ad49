import io
import subprocess
import sys
import zipfile

import polars as pl
import pytest
from helpers import COMMAND, EXAMPLE, run, run_in_subprocess, run_on_terminal

import commonscale
from commonscale.cli.group import commands

HOSTILE = 'rater,item,rating\nj,=1+1,9\nj,"\x1b[2J[red]x",5\nj,-5,3\nj,@SUM(A1),1\n'


def table(done):
    assert done.returncode == 0, done.stderr
    return pl.read_csv(io.StringIO(done.stdout))


def test_a_pipe_gets_csv_at_full_precision_and_notes_apart():
    done = run_in_subprocess("score", EXAMPLE, "--method", "rating-estimator", "--quantile-method", "hazen", "--top", 5)
    assert table(done).equals(
        commonscale.score(EXAMPLE, method="rating-estimator", quantile_method="hazen").items.head(5)
    )
    assert done.stderr.startswith("Note: Columns taken")


def test_flags_with_several_values(file):
    path = file("judge,team,a,b\nj,A,3,6\nj,B,0,4\n")
    flags = ["--rating", "a=1", "--rating", "b=2", "--missing", 0, "--scale", -1, 10, "--lower-is-better"]
    assert table(run("score", path, "--method", "mean", *flags)).select("item", "score").rows() == [("B", 4), ("A", 5)]


@pytest.mark.parametrize(
    ("arguments", "column", "on_terminal"),
    [
        (["score", EXAMPLE, "--cut", 3], "chance", "Borderline"),
        (["raters", EXAMPLE], "leniency", "mark→consensus"),
        (["raters", EXAMPLE, "--marks"], "consensus", "converted"),
        (["raters", EXAMPLE, "--cut", 3], "leaves", "The top 3 changes"),
        (["explain", EXAMPLE, "Ember"], "contribution", "prior"),
        (["agreement", EXAMPLE], "meaning", "W_scale"),
        (["compare", EXAMPLE], "gain_error", "Foxglove"),
        (["simulate", "--items", 5], "rating", "rater"),
        (["simulate", "--errors", "--raters", 5], "calibrated", "primitive"),
    ],
)
def test_each_command_on_a_pipe_and_on_a_terminal(arguments, column, on_terminal):
    assert column in table(run(*arguments)).columns
    assert on_terminal in run_on_terminal(*arguments)


@pytest.mark.parametrize("name", commands.commands)
def test_help(name):
    assert run(name, "--help").stdout.startswith(f"Usage: commonscale {name}")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["score", "nowhere.csv"], "No such file"),
        (["score", EXAMPLE, "--prior-mean", 3], "does not apply"),
        (["score", EXAMPLE, "-o", "scores.doc"], "must end in"),
        (["score", EXAMPLE, "-o", "nowhere/scores.csv"], "Cannot write"),
        (["explain", EXAMPLE, "ember"], "Did you mean 'Ember'"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(arguments, message):
    done = run_in_subprocess(*arguments)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert message in done.stderr


@pytest.mark.parametrize(
    ("suffix", "read"),
    [("csv", pl.read_csv), ("parquet", pl.read_parquet), ("json", pl.read_json), ("xlsx", pl.read_excel)],
)
def test_output_formats(tmp_path, suffix, read):
    assert run("score", EXAMPLE, "-o", tmp_path / f"out.{suffix}").returncode == 0
    found, expected = read(tmp_path / f"out.{suffix}"), commonscale.score(EXAMPLE).items
    assert found["item"].equals(expected["item"])
    assert found.drop("item").to_numpy() == pytest.approx(expected.drop("item").to_numpy(), rel=1e-14)


def test_ids_stay_text(file, tmp_path):
    path = file(HOSTILE)
    assert table(run("score", path))["item"].to_list() == ["'=1+1", r"\x1b[2J[red]x", "-5", "'@SUM(A1)"]
    assert r"\x1b[2J[red]x" in run_on_terminal("score", path)
    run("score", path, "-o", tmp_path / "out.xlsx")
    sheet = zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<t>=1+1</t>" in sheet
    assert b"<f>" not in sheet


def test_neither_the_input_nor_an_old_output_is_harmed(file, tmp_path):
    path, old = file(HOSTILE), file("old", "out.csv")
    (tmp_path / "link.csv").symlink_to(path)
    assert "never overwritten" in run("score", path, "-o", tmp_path / "link.csv").stderr
    assert run("score", path, "--scale", 1, 2, "-o", old).returncode == 2
    assert (path.read_text(), old.read_text()) == (HOSTILE, "old")


def test_a_reader_that_stops_early_causes_no_traceback():
    with subprocess.Popen(
        [*COMMAND, "simulate", "--design", "sparse"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_small_file_loads_no_heavy_library():
    code = f"import sys, commonscale.cli.group; commonscale.score({str(EXAMPLE)!r}).notes; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numba", "scipy", "pandas", "pyarrow", "matplotlib", "rich", "jinja2"} & set(loaded)
