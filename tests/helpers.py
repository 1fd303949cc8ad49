import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest

import commonscale

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = ROOT / "examples" / "invented_panel.csv"
METHODS = ["calibrated", "rating-estimator", "bayesian", "mean", "zscore", "p910"]
COMMAND = [sys.executable, "-m", "commonscale"]


def need(found, what):
    if not found:
        (pytest.fail if os.environ.get("REQUIRE_SERVICES") else pytest.skip)(f"{what} is not installed")


def frame(rows):
    """From (rater, item, rating) tuples, or from text such as `j,A,7; k,B,5`."""
    if isinstance(rows, str):
        rows = [row.strip().split(",") for row in rows.split(";")]
    rows = [(rater, item, float(rating)) for rater, item, rating in rows]
    return pl.DataFrame(rows, ["rater", "item", "rating"], orient="row")


def by_item(table, column="score"):
    return dict(zip(table["item"], table[column], strict=True))


def scores(source, column="score", **options):
    return by_item(commonscale.score(source, **options).items, column)


def notes(source, **options):
    return "\n".join(commonscale.score(source, **options).notes)


def run(*arguments, **settings):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, **{"text": True} | settings)


def run_on_terminal(*arguments):
    ours, theirs = pty.openpty()
    environment = os.environ | {"COLUMNS": "120", "TERM": "xterm"}
    with subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while block := os.read(ours, 4096):
                shown += block
    os.close(ours)
    assert process.returncode == 0, shown.decode()
    return shown.decode()
