"""The command words the same messages as Python, with flags for keywords."""

import sys

import pytest
from helpers import EXAMPLE, run

import commonscale


def test_an_error_names_a_flag_or_a_keyword():
    with pytest.raises(commonscale.OptionError, match=r"^prior_mean= does not apply"):
        commonscale.score(EXAMPLE, method="mean", prior_mean=3)
    said = run("score", EXAMPLE, "--method", "mean", "--prior-mean", 3).stderr
    assert said.startswith("Error: --prior-mean does not apply")
    assert "prior_mean" not in said


def test_a_note_names_a_flag():
    assert "give --min-item-ratings." in run("agreement", EXAMPLE).stderr


def test_a_missing_driver_is_named_by_its_own_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    said = run("score", "postgresql://127.0.0.1/site", "--table", "reviews").stderr
    assert 'pip install "psycopg[binary]"' in said
