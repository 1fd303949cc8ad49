"""The store that `Live` and the follower share."""

import pickle
import subprocess
import sys
from copy import deepcopy
from threading import Event

import numpy as np
import polars as pl
import pytest
from helpers import by_item

import commonscale
from commonscale.live import background, snapshot
from commonscale.live import store as stores
from commonscale.live.batches import read_batch
from commonscale.live.records import RecordFormat
from commonscale.methods import METHODS
from commonscale.reading.options import ReadingOptions

WIDTH = 9
WEIGHTED = {"weight": "weight", "time": "time", "half_life": 100}
THRESHOLDS = {"min_item_ratings": 5, "min_rater_ratings": 3}


@pytest.fixture(scope="module")
def site():
    rows, rng = commonscale.simulate("site", raters=1500, items=600).ratings, np.random.default_rng(0)
    rows = rows.select(pl.col("rater", "item").cast(pl.String), pl.col("rating").cast(float))
    return rows.with_columns(weight=rng.choice([0.5, 1, 4], len(rows)), time=rng.uniform(0, 400, len(rows)))


class Mirror:
    """A store, beside the plain rows that it should hold."""

    def __init__(self, rows, method="calibrated", **options):
        self.method, self.schema = method, rows.schema
        self.options = {"rater": "rater", "item": "item", "rating": "rating", **options}
        self.store = stores.RatingStore(METHODS[method](), ReadingOptions(**self.options))
        self.rows = {row[:2]: row for row in rows.iter_rows()}
        if len(rows):
            batch = read_batch(rows, self.store.options)
            for rater, record in self.store.records_in(batch.reading.groups[0], batch.stated):
                self.store.put(rater, record)
        self.store.refresh()

    def rate(self, rater, item, rating, weight=1.0, time=400.0):
        self.store.rate(rater, item, rating, weight, time)
        self.rows[rater, item] = rater, item, rating, weight, time

    def retract(self, rater, item):
        store = self.store
        store.put(rater, store.format.without(store.records[rater], store.item_codes[item]))
        del self.rows[rater, item]

    def distances(self):
        """Per item, from `score`, with which the items and their counts must agree."""
        rows = pl.DataFrame(list(self.rows.values()), self.schema, orient="row")
        ours, full = self.store.items(), commonscale.score(rows, method=self.method, **self.options).items
        assert by_item(ours, "n") == by_item(full, "n")
        return (ours.sort("item")["score"] - full.sort("item")["score"]).abs().to_numpy()


@pytest.fixture
def gate(monkeypatch):
    """Send refits to the background, where they wait while the gate is closed."""
    gate, fit = Event(), snapshot.Snapshot.fit
    monkeypatch.setattr(stores, "BACKGROUND_FROM", 0)
    monkeypatch.setattr(snapshot.Snapshot, "fit", lambda *given: gate.wait(20) and fit(*given))
    gate.set()
    yield gate
    gate.set()


def take_up(store):
    while store.is_refitting:
        store.wait_for_refit()
        store.items(1)


@pytest.mark.parametrize("method", ["calibrated", "bayesian"])
@pytest.mark.parametrize("options", [THRESHOLDS, {"min_rater_ratings": 3}, WEIGHTED, THRESHOLDS | WEIGHTED])
def test_thresholds_and_weights_hold_between_refits_and_after(site, method, options):
    mirror, rng = Mirror(site, method, **options), np.random.default_rng(1)
    near = site.filter((pl.len().over("item") == 5) | (pl.len().over("rater") == 3)).sample(8, seed=0).rows()
    for rater, item, *_ in near:  # these fall under a threshold
        mirror.retract(rater, item)
    for rater in site["rater"].unique(maintain_order=True)[:6]:  # and this item rises over it
        mirror.rate(rater, "new", float(rng.integers(5, 9)), 4.0, 403.0)
    for restored in ([], near):
        for row in restored:
            mirror.rate(*row)
        distances = mirror.distances()
        assert mirror.store.n_changes, "it should have followed these changes, and not fitted anew"
        assert distances.max() < 1e-9 if method == "bayesian" else (distances <= WIDTH / 100).mean() >= 0.99
    mirror.store.refresh()
    assert mirror.distances().max() < (1e-3 if method == "calibrated" else 1e-9)


def test_nothing_has_a_score_until_an_item_has_enough_ratings(site):
    mirror = Mirror(site.clear(), "mean", min_item_ratings=2)
    mirror.rate("Ann", "A", 3)
    mirror.store.refresh()
    assert mirror.store.items().is_empty()
    mirror.rate("Bo", "A", 5)
    assert by_item(mirror.store.items()) == {"A": 4}
    mirror.retract("Ann", "A")
    assert mirror.store.items().is_empty()


def test_an_old_item_gets_its_score_back_when_a_new_rating_goes(site):
    mirror = Mirror(site, "mean", time="time", half_life=2)
    item = site.group_by("item").agg(pl.col("time").max()).sort("time")["item"][0]
    mirror.rate("Ann", item, 9.0, time=399.0)
    assert mirror.distances().max() < 1e-9
    mirror.retract("Ann", item)
    assert mirror.distances().max() < 1e-9
    assert mirror.store.n_changes == 2


def test_ages_count_from_the_newest_rating_that_is_left(site):
    mirror = Mirror(site, "bayesian", time="time", half_life=100)
    mirror.rate("Ann", "1", 9.0, time=900.0)
    assert mirror.distances().max() < 1e-9
    mirror.retract("Ann", "1")
    assert mirror.distances().max() < 1e-9


def test_a_rating_takes_no_room_for_a_weight_or_a_time_that_is_not_used(site):
    sizes = [Mirror(site.clear(), **options).store.format.size for options in ({}, {"weight": "w"}, WEIGHTED)]
    assert sizes == [12, 20, 28]


@pytest.mark.parametrize("n_others", [1, 1000])
def test_an_items_code_is_not_found_inside_a_rating(n_others):
    plain = RecordFormat()
    others = b"".join(plain.entry(code + 1, 1.0) for code in range(n_others))  # 1.0 begins with four zero bytes
    assert plain.without(plain.entry(0, 2.0) + others, 0) == others
    assert plain.without(others, 0) is others


def test_the_guard_against_typos_needs_no_read(site):
    mirror = Mirror(site.clear())
    for row in site.head(1000).iter_rows():
        mirror.rate(*row)
    assert 10 <= mirror.store.allowed[1] < 77


@pytest.mark.parametrize("reads", [False, True])
def test_retired_items_are_forgotten(site, gate, reads):
    mirror = Mirror(site, "mean")
    for number in range(6000):
        mirror.rate("Ann", f"new {number}", 1.0 + number % 10)
        if number >= 3:
            mirror.retract("Ann", f"new {number - 3}")
        if reads and number % 100 == 0:
            mirror.store.wait_for_refit()
            mirror.store.items(1)
    assert max(mirror.store.item_codes.values()) < (1000 if reads else 4500)
    assert mirror.distances().max() < 1e-9


@pytest.mark.parametrize("options", [{}, THRESHOLDS | WEIGHTED])
def test_reads_go_on_during_a_refit_which_then_catches_up(site, gate, monkeypatch, options):
    monkeypatch.setattr(background, "FEW_RATERS", 10)
    mirror, rows = Mirror(site, "bayesian", **options), site.sample(400, seed=0).rows()
    gate.clear()
    for some in (rows[:300], rows[300:350]):
        for rater, item, *_ in some:
            mirror.retract(rater, item)
        assert mirror.distances().max() < 1e-9
        assert mirror.store.is_refitting
    copies = deepcopy(mirror), pickle.loads(pickle.dumps(mirror))
    gate.set()
    mirror.store.wait_for_refit()
    mirror.store.items(1)
    mirror.rate("Ann", "new", 5.0)
    take_up(mirror.store)
    assert mirror.store.n_changes == 51
    for each in (mirror, *copies):
        assert each.distances().max() < 1e-9
        each.store.wait_for_refit()


def test_a_campaign_does_not_move_its_item_while_the_refit_runs(site, gate):
    mirror = Mirror(site)
    item = mirror.store.items().filter(pl.col("n").is_between(20, 60))["item"][0]
    before = by_item(mirror.store.items())[item]
    gate.clear()
    for number in range(60):
        mirror.rate(f"fake {number}", item, 1.0)
    assert by_item(mirror.store.items())[item] == pytest.approx(before, abs=0.01)
    gate.set()
    take_up(mirror.store)
    assert mirror.store.findings().fitted.fit.discounts.n.max() >= 60
    assert mirror.distances().max() < 1e-3


def test_an_error_in_the_thread_reaches_the_next_read(site, gate, monkeypatch):
    mirror = Mirror(site, "mean")
    for row in site.head(300).iter_rows():
        mirror.retract(*row[:2])
    with monkeypatch.context() as patch:
        patch.setattr(snapshot.Snapshot, "fit", lambda *_: 1 / 0)
        mirror.store.items()
        mirror.store.wait_for_refit()
    with pytest.raises(ZeroDivisionError):
        mirror.store.items()
    assert mirror.distances().max() < 1e-9
    take_up(mirror.store)
    assert mirror.store.n_changes == 0


def test_an_endless_refit_lets_the_interpreter_exit():
    program = """
from commonscale.engines.threads import in_parallel
from commonscale.live.background import BackgroundRefit

def endless():
    while True:
        list(in_parallel(abs, [1, 2]))

BackgroundRefit(endless)
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60, check=False)
    assert (ended.returncode, ended.stderr) == (0, b"")
