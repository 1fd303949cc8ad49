import gc
import logging
import os
import pty
import signal
import subprocess
import sys
import tempfile
import warnings
from contextlib import ExitStack, chdir, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import polars as pl
import pytest

import commonscale
from commonscale import cli

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = ROOT / "examples" / "invented_panel.csv"
CASES = ROOT / "tests" / "cases"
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


def run_in_subprocess(*arguments, **settings):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, **{"text": True} | settings)


def run(*arguments, cwd=".", **settings):
    """Run the command in this process, which saves Python's start-up, and return what `subprocess.run` would.

    Any other setting of `subprocess.run`, such as `input`, gets a real process.
    """
    if settings:
        return run_in_subprocess(*arguments, cwd=cwd, **settings)
    done = subprocess.CompletedProcess(["commonscale", *map(str, arguments)], 0)
    with _captured("stdout", 1, done), _captured("stderr", 2, done), chdir(cwd), _as_a_new_process(done.args):
        try:
            cli.main()
        except SystemExit as stop:
            done.returncode = stop.code or 0
    return done


@contextmanager
def _captured(name, descriptor, done):
    """Keep all that reaches a standard stream, from native libraries too, as the attribute `name` of `done`."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as file:
        original = os.dup(descriptor)
        os.dup2(file.fileno(), descriptor)
        try:
            with open(descriptor, "w", 1, "utf-8", closefd=False) as stream, patch.object(sys, name, stream):
                yield
        finally:
            os.dup2(original, descriptor)
            os.close(original)
        file.seek(0)
        setattr(done, name, file.read())


@contextmanager
def _as_a_new_process(argv):
    """Let warnings and logs reach standard error, and undo what the command sets for its whole process."""
    with ExitStack() as stack:
        stack.enter_context(patch.object(sys, "argv", argv))
        for logger in (logging.getLogger(), logging.getLogger("commonscale")):
            stack.enter_context(patch.object(logger, "handlers", []))
        stack.enter_context(patch.object(gc, "freeze"))
        stack.callback(gc.set_threshold, *gc.get_threshold())
        stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        raised = stack.enter_context(warnings.catch_warnings(record=True))
        yield
    for warning in raised:
        print(warning, file=sys.stderr)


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
