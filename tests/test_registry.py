"""A further method is one file and one line in the registry. These tests add one to a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from helpers import EXAMPLE, METHODS, by_item

import commonscale

MODULE = """
from dataclasses import dataclass

import numpy as np

from commonscale.core.fit import Converted, Fit
from commonscale.methods.base import Method


def halved(shard):
    return Converted(shard.mark / 2)


@dataclass(frozen=True, kw_only=True)
class HalfMean(Method):
    name = "half-mean"
    summary = "Half of the average."
    description = "A score is half of the average mark."

    def fit(self, ratings):
        summary = ratings.summary
        return Fit(halved, np.column_stack([summary.n, summary.n * summary.item_mean / 2]))


METHOD = HalfMean
"""
# One process runs all the commands, as each would spend seconds on its imports.
SCRIPT = """
import sys

import commonscale
from commonscale.cli.group import commands
from commonscale.report.kinds import PLOTS

scoring = [sys.argv[1], "--method", "half-mean"]
for arguments in (
    ["score", *scoring, "-o", "scores.csv"],
    ["explain", *scoring, "Kestrel", "-o", "explanation.csv"],
    ["raters", *scoring, "-o", "raters.csv"],
    ["compare", sys.argv[1], "-o", "comparison.csv"],
    ["report", *scoring, "--cut", "3", "--compare", "-o", "report.html"],
    ["simulate", "--raters", "8", "--items", "8", "--errors", "--plot", "errors.svg", "-o", "errors.csv"],
    *(["plot", kind, *scoring, "-o", f"{kind}.svg"] for kind in PLOTS),
    ["score", "--help"],
):
    commands(arguments, standalone_mode=False)
print(commonscale.score.__doc__)
"""


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """The folder with what the commands wrote, and in `help.txt` what they printed."""
    folder = tmp_path_factory.mktemp("registry")
    methods = shutil.copytree(Path(commonscale.__file__).parent, folder / "commonscale") / "methods"
    (methods / "half_mean.py").write_text(MODULE)
    registry = methods / "__init__.py"
    registry.write_text(registry.read_text().replace('    "p910",\n', '    "p910",\n    "half-mean",\n'))
    environment = os.environ | {"PYTHONPATH": str(folder)}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, EXAMPLE], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    (folder / "help.txt").write_text(done.stdout)
    return folder


def test_a_seventh_method_works_everywhere(outputs):
    scores = pl.read_csv(outputs / "scores.csv")
    assert by_item(scores) == pytest.approx({item: mean / 2 for item, mean in by_item(scores, "mean").items()})
    assert pl.read_csv(outputs / "explanation.csv")["contribution"].sum() == pytest.approx(by_item(scores)["Kestrel"])
    assert set(pl.read_csv(outputs / "comparison.csv")["method"]) == {*METHODS, "half-mean"}
    assert "half-mean" in (outputs / "errors.svg").read_text()
    page = (outputs / "report.html").read_text()
    assert "A score is half of the average mark." in page
    assert '<th scope="row">half-mean</th>' in page
    assert "Plain averages give the same order." in page
    assert "|half-mean]" in (outputs / "help.txt").read_text()
    assert "Half of the average." in (outputs / "help.txt").read_text()
