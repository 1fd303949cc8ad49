"""Live scores in a process."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import EXAMPLE, by_item, frame
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

import commonscale
from commonscale import DataError, Live, OptionError
from commonscale.live import store

ALL = 10**9
RATER, ITEM, MARK = st.sampled_from("abcde"), st.sampled_from("VWXYZ"), st.integers(0, 20).map(lambda mark: mark / 2)


@pytest.fixture(scope="module")
def site():
    return commonscale.simulate("site", raters=1500, items=400).ratings


@pytest.fixture
def refits(monkeypatch):
    calls, refit = [], store.RatingStore._refit
    monkeypatch.setattr(store.RatingStore, "_refit", lambda self: calls.append(self.n_ratings) or refit(self))
    return calls


def distances(live, rows, method, **options):
    """Per item, from a full fit."""
    column = "primitive" if method == "rating-estimator" else "score"
    ours, full = live.top(ALL), commonscale.score(rows, method=method, **options).items
    assert by_item(ours, "n") == by_item(full, "n")
    return (ours.sort("item")[column] - full.sort("item")[column]).abs().to_numpy()


@pytest.mark.parametrize("method", store.LIVE_METHODS)
@pytest.mark.parametrize("on_a_base", [False, True])
def test_any_sequence_of_changes(method, on_a_base, site):
    base = site.with_columns(pl.col("rater", "item").cast(pl.String)) if on_a_base else frame([("", "", 0)]).clear()
    options = {"scale": (0, 10), "lower_is_better": on_a_base}

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.live, self.truth, self.is_exact = Live(base, method=method, **options), {}, True

        @rule(rater=RATER, item=ITEM | st.sampled_from("123"), mark=MARK)
        def rate(self, rater, item, mark):
            self.live.rate(rater, item, mark)
            self.truth[rater, item], self.is_exact = mark, False

        @rule(rows=st.lists(st.tuples(RATER, ITEM, MARK), min_size=1, max_size=6))
        def update(self, rows):
            self.live.update(frame(rows))
            self.truth, self.is_exact = self.truth | {row[:2]: row[2] for row in rows}, False

        @precondition(lambda self: self.truth)
        @rule(data=st.data(), whole_rater=st.booleans())
        def remove(self, data, whole_rater):
            pair = data.draw(st.sampled_from(sorted(self.truth)))
            self.live.forget(pair[0]) if whole_rater else self.live.retract(*pair)
            self.truth = {
                key: mark for key, mark in self.truth.items() if (key[0] != pair[0] if whole_rater else key != pair)
            }
            self.is_exact = False

        @rule()
        def refresh(self):
            self.live.refresh()
            self.is_exact = True

        @invariant()
        def is_near_a_full_fit(self):
            rows = pl.concat([base, *(frame([(*pair, mark)]) for pair, mark in self.truth.items())])
            if rows.is_empty():
                assert self.live.top().is_empty()
            elif on_a_base and not self.is_exact and method not in ("mean", "bayesian"):
                assert (distances(self.live, rows, method, **options) <= 0.1).mean() >= 0.99
            else:
                assert distances(self.live, rows, method, **options).max() < (1e-3 if method == "calibrated" else 1e-9)

    run_state_machine_as_test(Machine, settings=settings(max_examples=6 if on_a_base else 15, stateful_step_count=15))


@pytest.mark.parametrize("method", ["calibrated", "rating-estimator"])
@pytest.mark.parametrize("name", ["movietweetings", "ml_latest_small", "vcc2020_en"])
def test_replaying_real_ratings_from_empty(shared, name, method, refits):
    rows = pl.read_csv(shared / "data" / f"{name}.csv", infer_schema=False).with_columns(pl.col("rating").cast(float))
    rows = rows.unique(["rater", "item"], maintain_order=True).head(16_000)
    live, width, followed = Live(method=method), rows["rating"].max() - rows["rating"].min(), 0
    for count, row in enumerate(rows.iter_rows(), start=1):
        live.rate(*row)
        if count > 14_500 and count % 13 == 0:
            assert (distances(live, rows.head(count), method) <= width / 100).mean() >= 0.99
            followed += refits[-1] < count
    assert followed > 5
    live.refresh()
    assert distances(live, rows, method).max() < 1e-3


@pytest.mark.parametrize("method", store.LIVE_METHODS)
def test_ordinary_changes_need_no_refit_and_undo_exactly(site, method, refits):
    live = Live(site, method=method)
    before = live.top(ALL)
    for rater in range(1, 4):
        live.rate(rater, 9999, 7.5)
        assert 1 < live.score(9999) < 10
    for rater in range(1, 4):
        live.retract(rater, 9999)
    after = live.top(ALL)
    assert len(refits) == 1
    assert after.schema == before.schema
    assert after.to_numpy() == pytest.approx(before.to_numpy(), abs=1e-9)


@pytest.mark.parametrize("method", ["calibrated", "rating-estimator"])
def test_a_wave_of_new_raters_is_noticed(site, method):
    wave = pl.DataFrame({"rater": range(5000, 5100), "item": 1, "rating": 1.0}, site.schema)
    live = Live(site, method=method)
    live.update(wave)
    assert distances(live, pl.concat([site, wave]), method).max() < 0.09


def test_the_result_is_a_full_one_and_stays():
    live = Live(EXAMPLE)
    result = live.result()
    live.forget("Hilda")
    assert by_item(result.items) == pytest.approx(by_item(commonscale.score(EXAMPLE).items))
    assert "Hilda" in result.explain("Foxglove")["rater"]
    assert "Hilda" not in live.result().raters["rater"]
    assert live.score("Foxglove") == by_item(live.top(12))["Foxglove"]


@pytest.mark.parametrize(
    "mistake",
    [
        lambda live: live.score("Z"),
        lambda live: live.score("gone"),
        lambda live: live.retract("k", "B"),
        lambda live: live.retract("nobody", "A"),
        lambda live: live.forget("nobody"),
        lambda live: live.rate("j", "A", float("nan")),
        lambda live: live.rate("j", "A", None),
        lambda live: live.rate("j", "A", 11),
        lambda live: live.rate(None, "A", 5),
        lambda live: live.rate("j", pd.NA, 5),
        lambda live: live.update(frame("j,A,1; j,B,11")),
    ],
)
def test_a_mistake_is_an_error_and_changes_nothing(mistake):
    live = Live(frame("j,A,7; j,B,5; k,A,6; k,gone,3"), scale=(1, 10))
    live.retract("k", "gone")
    before = live.top()
    with pytest.raises(DataError):
        mistake(live)
    assert live.top().equals(before)


def test_a_slip_is_refused_once_the_range_is_known(site):
    with pytest.raises(DataError, match="scale="):
        Live(site).rate(1, 1, 77)


@pytest.mark.parametrize("options", [{"method": "p910"}, {"by": "track"}, {"exclude_items": "A"}])
def test_what_cannot_be_live_is_refused(options):
    with pytest.raises(OptionError):
        Live(**options)
    with pytest.raises(OptionError):
        Live().update(EXAMPLE, **options)


def test_ids_keep_their_type_while_they_can():
    live = Live(pd.DataFrame({"rater": [1, 2], "item": [7, 8], "rating": [3, 4]}), method="mean")
    live.rate("1", np.int32(7), 5)
    live.rate(1.0, 9.0, 1)
    assert isinstance(live.top(), pd.DataFrame)
    assert by_item(live.top()) == {7: 5, 8: 4, 9: 1}
    live.rate(1, "007", 2)
    assert by_item(live.top()) == {"7": 5, "8": 4, "007": 2, "9": 1}


def test_a_rater_called_average_is_a_rater():
    live = Live(method="mean")
    live.update(frame("average,A,7; j,B,5"))
    assert by_item(live.top()) == {"A": 7, "B": 5}


def test_threads_share_one(site):
    live, rows = Live(site.head(12_000), method="mean"), site[12_000:12_600]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda row: (live.rate(*row), live.score(row[1])), rows.iter_rows()))
    assert distances(live, site.head(12_600), "mean").max() < 1e-9


def test_ids_are_the_same_by_the_rule_of_every_source():
    live = Live(frame("Zoë,Café,1; Bo,Café,5"), method="mean")
    live.rate(" Zoe\u0308", "Cafe\u0301 ", 3)
    assert by_item(live.top()) == {"Café": 4}
    assert live.result().explain("Cafe\u0301")["rater"].sort().to_list() == ["Bo", "Zoë"]


@pytest.mark.parametrize(
    "ids", [[date(2020, 1, 1), date(2020, 1, 2)], ["Cafe\u0301", " tea"], [0.5, 2.0], [b"a", b"b"]]
)
@pytest.mark.parametrize("from_a_frame", [False, True])
def test_ids_come_back_as_they_were_first_given(ids, from_a_frame):
    live = Live(pl.DataFrame({"rater": [1], "item": ids[:1], "rating": [2]}) if from_a_frame else None, method="mean")
    live.rate(1, ids[0], 5)
    live.rate(1, ids[1], 3)
    assert live.top()["item"].to_list() == ids


def test_dates_in_a_pandas_column_of_objects_stay_dates():
    live = Live(pd.DataFrame({"rater": [1, 1], "item": [date(2020, 1, 1), date(2020, 1, 2)], "rating": [2, 4]}))
    assert live.top()["item"].dt.day.tolist() == [2, 1]
