"""Editors and type checkers see the whole API, and it agrees with the options behind it."""

import inspect
import os
import pickle
import re
import subprocess
import sys
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path

import pytest
from helpers import EXAMPLE, METHODS, need

import commonscale
from commonscale.core.messages import anonymised, for_command
from commonscale.methods import METHODS as REGISTRY
from commonscale.reading.options import ReadingOptions
from commonscale.signatures import descriptions

OPTIONS = {field.name: field for owner in (ReadingOptions, *REGISTRY.values()) for field in fields(owner)}
NOT_LIVE = {"by", "comments", "context", "bootstrap", "exclude_raters", "exclude_items"}
OF_LIVE_ALONE = {"keep", "lower_is_better", "half_life", "min_item_ratings", "min_rater_ratings"}
OF_METHODS = OPTIONS.keys() - set(ReadingOptions.names())

PROGRAM = """
import numpy as np, pandas as pd, polars as pl, commonscale
reveal_type(commonscale.score("x.csv").items)  # polars.dataframe.frame.DataFrame
reveal_type(commonscale.score(pl.DataFrame()).raters)  # polars.dataframe.frame.DataFrame
reveal_type(commonscale.score(pl.LazyFrame()).items)  # polars.dataframe.frame.DataFrame
reveal_type(commonscale.score({"item": [1], "rating": [1]}).items)  # polars.dataframe.frame.DataFrame
reveal_type(commonscale.score(np.ones((2, 2))).items)  # polars.dataframe.frame.DataFrame
reveal_type(commonscale.score(pd.DataFrame()).explain(1))  # pandas.core.frame.DataFrame
reveal_type(commonscale.compare(pd.DataFrame()).methods)  # pandas.core.frame.DataFrame
reveal_type(commonscale.Live(pd.DataFrame()).top())  # pandas.core.frame.DataFrame
reveal_type(commonscale.Live().result().items)  # polars.dataframe.frame.DataFrame
commonscale.score("x.csv", methd="bayesian")  # call-arg
commonscale.score("x.csv", method="bayesain")  # arg-type
commonscale.compare("x.csv", duplicates="first")  # arg-type
commonscale.Live(by="track")  # call-arg
"""


@pytest.mark.parametrize(
    ("function", "lacking", "own_defaults"),
    [
        (commonscale.score, set(), {}),
        (commonscale.compare, {"by", "keep", "comments", "rescale", "bootstrap", "confidence_level"}, {}),
        (commonscale.Live, NOT_LIVE, {"duplicates": "last"}),
        (
            commonscale.Live.update,
            NOT_LIVE | OF_LIVE_ALONE | OF_METHODS,
            {"duplicates": "last"},
        ),
    ],
)
def test_each_signature_has_the_options_with_their_types_and_defaults(function, lacking, own_defaults):
    found = inspect.signature(function).parameters
    assert OPTIONS.keys() - found.keys() == lacking
    assert found.keys() - OPTIONS.keys() <= {"self", "source", "method", "version", "folds", "in_sample"}
    for name in OPTIONS.keys() - lacking:
        expected = inspect.Parameter.KEYWORD_ONLY, OPTIONS[name].type, own_defaults.get(name, OPTIONS[name].default)
        assert (found[name].kind, found[name].annotation, found[name].default) == expected, name


def test_the_help_of_score_describes_each_option_and_lists_the_methods():
    assert descriptions(commonscale.score).keys() == {"source", "method", "version", *OPTIONS}
    assert re.findall(r"- ``([\w-]+)``: \w", commonscale.score.__doc__) == METHODS


def test_a_misspelt_option_gets_a_suggestion():
    with pytest.raises(TypeError, match=r"^score\(\) has no option 'methd'. Did you mean 'method'\?$"):
        commonscale.score(EXAMPLE, methd="mean")


def test_a_type_checker_sees_typos_and_the_library_of_each_table(tmp_path, pytestconfig):
    need(find_spec("mypy"), "mypy")
    (tmp_path / "program.py").write_text(PROGRAM)
    # A stand-in for pandas' stubs, so that the checker need not read them all.
    (tmp_path / "pandas" / "core").mkdir(parents=True)
    (tmp_path / "pandas" / "core" / "frame.pyi").write_text("class DataFrame:\n    columns: list[str]\n")
    (tmp_path / "pandas" / "__init__.pyi").write_text("from .core.frame import DataFrame as DataFrame\n")
    (tmp_path / "commonscale").symlink_to(Path(commonscale.__file__).parent)
    unused = ",".join(f"{name}.*" for name in ("pyspark", "matplotlib", "numba", "pyarrow", "jinja2", "psycopg"))
    (tmp_path / "mypy.ini").write_text(f"[mypy]\n[mypy-{unused}]\nfollow_imports = skip\n")
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "program.py"]
    environment = os.environ | {"MYPY_CACHE_DIR": str(pytestconfig.cache.mkdir("mypy"))}
    said = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    found = re.findall(r'^program.py:\d+: (?:note: Revealed type is "(.*)"|error: .*\[(.*)\])$', said, re.MULTILINE)
    assert ["".join(pair) for pair in found] == re.findall("# (.*)", PROGRAM), said


def test_a_note_is_a_string_with_its_data():
    rows = {"rater": ["Ann"] * 5 + ["Bo"] * 5 + ["Cy"], "item": [*"ABCDE" * 2, "A"], "rating": [7] * 5 + [*range(1, 7)]}
    once, constant = pickle.loads(pickle.dumps(commonscale.score(rows, method="zscore").notes[:2]))
    assert (once.kind, once.options) == ("one_time_raters", ["min_rater_ratings"])
    assert once.endswith("with min_rater_ratings=.")
    assert for_command(once).endswith("with --min-rater-ratings.")
    assert (constant.kind, constant.ids) == ("constant_raters", {"rater": ["Ann"]})
    assert anonymised(constant, {"Ann": "Rater 1"}).startswith("1 rater ('Rater 1') gave")
    assert "Ann" not in anonymised(constant, {})


def test_an_error_keeps_its_data_between_processes():
    with pytest.raises(commonscale.OptionError) as raised:
        commonscale.score(EXAMPLE, method="{mean}")
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.message.kind, error.message.options) == ("bad_option_value", ["method"])
    assert str(error).endswith("not '{mean}'.")
