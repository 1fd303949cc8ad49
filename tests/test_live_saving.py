"""`Live` in a file, a pickle, a copy and a forked process."""

import copy
import json
import os
import pickle
import subprocess
import sys
from datetime import date
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import polars as pl
import pytest
from helpers import by_item

from commonscale import DataError, Live

VERSION_1 = Path(__file__).parent / "data" / "version-1.live"


def example():
    rows = {"rater": ["Ann", "Bo", "Bo"], "item": [7, 7, 8], "rating": [2, 5, 4], "trust": [1, 4, 1], "day": [1, 0, 1]}
    options = {"weight": "trust", "time": "day", "half_life": 1, "scale": (1, 5), "missing": 0, "keep": "genre"}
    genres = {"genre": [["drama", "comedy"]] * 2 + [["drama"]]}
    return Live(pl.DataFrame(rows | genres), method="mean", lower_is_better=True, **options)


@pytest.fixture(params=["file", "pickle", "copy", "deepcopy"])
def duplicate(request, tmp_path):
    def through_a_file(live):
        live.save(tmp_path / "saved")
        return Live.load(tmp_path / "saved")

    ways = {"file": through_a_file, "pickle": lambda live: pickle.loads(pickle.dumps(live))}
    return ways.get(request.param) or getattr(copy, request.param)


def test_a_duplicate_has_the_scores_and_the_options_and_shares_nothing(duplicate):
    live = example()
    before, other = live.top(), duplicate(live)
    assert other.top().equals(before)
    with pytest.raises(DataError, match="1 to 5"):
        other.rate("Cy", 7, 6, weight=1, time=2)
    other.rate("Bo", 7, 0)
    other.describe(8, genre="comedy")
    assert by_item(other.top(where="genre = 'comedy'")) == {7: 2, 8: 4}
    assert live.top().equals(before)


@pytest.mark.parametrize(
    "ids", [[], [7, 8], ["7", "007"], [date(2020, 1, 1), date(2020, 1, 2)], ["Cafe\u0301", " tea"], [0.5, 2.0], [b"a"]]
)
def test_ids_keep_their_types(ids, duplicate):
    live = Live(method="mean")
    for at, each in enumerate(ids):
        live.rate(each, each, -at)
    other = duplicate(live)
    assert other.top()["item"].to_list() == ids
    assert other.top().schema == live.top().schema
    if not ids:
        other.rate(1, 1, 1)
        assert other.top()["item"].to_list() == [1]


def test_pandas_stays_pandas(duplicate):
    assert isinstance(duplicate(Live(pd.DataFrame({"rater": [1], "item": [1], "rating": [1]}))).top(), pd.DataFrame)


def test_a_file_of_version_1_still_loads():
    live = Live.load(VERSION_1)
    assert by_item(live.top()) == pytest.approx({7: 4, 8: 4})
    assert live.top(where="genre = 'comedy'")["item"].to_list() == [7]


def test_a_damaged_file_is_refused_or_reads_the_same(tmp_path):
    whole, path, expected = VERSION_1.read_bytes(), tmp_path / "damaged", Live.load(VERSION_1).top()
    flipped = [whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :] for at in range(0, len(whole), 23)]
    outcomes = []
    for content in [b"", b"rater,item,rating\n", whole[:-30], *flipped]:
        path.write_bytes(content)
        try:
            outcomes.append(Live.load(path).top().equals(expected))
        except DataError as error:
            outcomes.append(error.message.kind)
    assert set(outcomes) <= {True, "damaged_live_file"}
    assert outcomes[:3] == ["damaged_live_file"] * 3
    with pytest.raises(DataError, match="Cannot read"):
        Live.load(tmp_path / "absent")


def test_a_later_version_is_refused(tmp_path):
    with ZipFile(tmp_path / "later", "w") as archive:
        archive.writestr("live.json", json.dumps({"format": "commonscale live", "version": 2}))
    with pytest.raises(DataError, match=r"version 2 .* Upgrade"):
        Live.load(tmp_path / "later")


FORKING = """
import copy, faulthandler, os, pickle, sys, threading, traceback
import commonscale, polars as pl, pytest
from commonscale import Live
from commonscale.methods.calibrated import prior

prior.MOST_ITEMS = 300  # so that the items are sampled, as those of a large site are

def in_child(work):
    if not (child := os.fork()):
        faulthandler.dump_traceback_later(100, exit=True)
        try:
            work()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0, work.__name__

def scores_before_any_use():
    assert len(commonscale.score({"rater": [1], "item": [1], "rating": [1]}, method="mean").items) == 1
in_child(scores_before_any_use)

site = commonscale.simulate("site", raters=1500, items=400).ratings.with_columns(genre=pl.col("item") % 3)
timed = site.with_columns(pl.col("rater", "item").cast(pl.String), trust=1 + pl.col("rater") % 3, date=1.7e9)
weighted = {"weight": "trust", "half_life": "9y", "min_item_ratings": 3, "min_rater_ratings": 2}
lives = {Live(site.to_pandas(), keep="genre"): {}, Live(timed, keep="genre", **weighted): {"weight": 2}}
result, shared = commonscale.score(site.drop("genre")), Live(method="mean")
for live in lives:
    live.top(where="genre = 1")

def serves():
    assert not len(Live().top())
    shared.rate(1, 1, 1)
    for live, weight in lives.items():
        best = list(live.top(1)["item"])[0]
        before = live.score(best)
        live.rate(1, best, 1, **weight)
        assert live.score(best) < before
        for rater in range(5000, 5300):  # enough for a full fit
            live.rate(rater, best, 1, **weight)
        live.forget(2)
        live.describe(best, genre=int(best) % 3)
        assert len(live.top(3, where="genre = 1")) == len(live.top(3, items=range(9))) == 3
        assert len(live.campaigns()) == (not weight)
        live.save(sys.argv[1])
        for other in Live.load(sys.argv[1]), pickle.loads(pickle.dumps(live)), copy.copy(live):
            assert other.score(best) == pytest.approx(live.score(best), abs=0.1)
    for call in (
        lambda: commonscale.score(site), lambda: commonscale.compare(site), lambda: result.items, commonscale.simulate,
        lambda: commonscale.plan([1], [2]), lambda: Live(site), lambda: live.update(timed), live.result,
        lambda: live.top(where="genre = 2"),
    ):
        with pytest.raises(RuntimeError, match="spawn"):
            call()

def keeps_busy():
    while not done.is_set():
        shared.rate(2, 2, 2), shared.top()

done = threading.Event()
threading.Thread(target=keeps_busy, daemon=True).start()
in_child(serves)
done.set()
shared.rate(3, 3, 3)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("threads", ["1", "2"])
def test_after_a_fork_everything_works_or_says_what_to_do(threads, tmp_path, monkeypatch):
    monkeypatch.setenv("POLARS_MAX_THREADS", threads)
    command = [sys.executable, "-c", FORKING, tmp_path / "saved"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr
