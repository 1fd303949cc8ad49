"""Krippendorff's alpha, the intraclass correlations, and the screening of ITU-R BT.500."""

import io
import json
import pickle
from math import isnan, sqrt

import numpy as np
import polars as pl
import pytest
from helpers import EXAMPLE, ROOT, frame, run
from scipy.stats import kurtosis, rankdata

import commonscale
from commonscale.analysis.reliability import alpha
from commonscale.engines import sharding

GOLDEN = ROOT / "tests" / "golden"
EXPECTED = json.loads((GOLDEN / "reliability.json").read_text())
COEFFICIENTS = "alpha", "alpha_ordinal", "icc", "icc_mean", "consistency"


def agreement(rows, **options):
    return commonscale.score(rows, **{"method": "mean"} | options).agreement()


def figures(found):
    estimates = (getattr(found, name) for name in COEFFICIENTS)
    return [number for each in estimates for number in (float(each), each.low, each.high)]


def invent(seed, n_raters, n_items, sizes, item_share=0.5):
    """Draw ratings of variance 1, of which leniency is a fifth. Each item's number of raters is one of `sizes`."""
    rng = np.random.default_rng(seed)
    counts = rng.choice(sizes, n_items)
    rater = np.concatenate([rng.choice(n_raters, count, replace=False) for count in counts])
    item = np.repeat(np.arange(n_items), counts)
    rating = rng.normal(0, sqrt(item_share), n_items)[item] + rng.normal(0, sqrt(0.2), n_raters)[rater]
    return pl.DataFrame({"rater": rater, "item": item, "rating": rng.normal(rating, sqrt(0.8 - item_share))})


def rejected(source, **options):
    return sorted(commonscale.score(source, method="mean", **options).raters.filter("bt500_rejected")["rater"])


@pytest.mark.parametrize("name", EXPECTED["alpha"])
def test_alpha_equals_krippendorffs(name):
    found = agreement(GOLDEN / f"{name}.csv")
    assert {"interval": found.alpha, "ordinal": found.alpha_ordinal} == pytest.approx(
        EXPECTED["alpha"][name], abs=1e-12
    )


def test_the_correlations_and_their_intervals_equal_pingouins():
    found = agreement(GOLDEN / "complete.csv")
    assert [found.icc.name, found.icc_mean.name, found.consistency.name] == ["ICC(2,1)", "ICC(2,k)", "ICC(3,1)"]
    expected = [number for name in ("ICC(A,1)", "ICC(A,k)", "ICC(C,1)") for number in EXPECTED["icc"][name]]
    assert figures(found)[6:] == pytest.approx(expected, abs=1e-10)


def test_an_incomplete_table_in_two_parts_equals_dense_least_squares():
    apart = invent(1, 6, 15, [2, 3, 5]).with_columns(pl.col("rater", "item") + 100)
    rows = pl.concat([invent(0, 8, 20, [2, 3, 6]), apart])
    rating, raters, items = rows["rating"].to_numpy(), *(rows[id].to_dummies().to_numpy() for id in ("rater", "item"))

    def residual(design):
        effects, _, rank, _ = np.linalg.lstsq(design.astype(float), rating)
        return ((rating - design @ effects) ** 2).sum() / (len(rating) - rank)

    error = residual(np.hstack([raters, items]))
    of_items, of_raters = residual(raters) - error, residual(items) - error
    found = agreement(rows)
    assert found.icc == pytest.approx(of_items / (of_items + of_raters + error))
    assert found.consistency == pytest.approx(of_items / (of_items + error))


def test_one_time_raters_get_the_one_way_correlation():
    found = agreement(frame("a,A,1; b,A,3; c,B,4; d,B,6; e,C,7; f,C,9"))
    assert (found.icc.name, found.icc_mean.name) == ("ICC(1,1)", "ICC(1,k)")
    assert (found.icc, found.icc_mean) == pytest.approx(((18 - 2) / (18 + 2), (18 - 2) / 18))


def test_the_intervals_hold_the_truth_on_incomplete_tables():
    found = [agreement(invent(seed, 25, 40, [1, 2, 3, 3, 12])) for seed in range(100)]
    for name, truth in {"alpha": 0.5, "icc": 0.5, "consistency": 0.5 / 0.8}.items():
        assert 0.9 <= np.mean([getattr(each, name).low < truth < getattr(each, name).high for each in found]) < 1


def test_shards_units_direction_and_method_change_nothing(monkeypatch):
    rows = invent(0, 30, 80, [1, 2, 3, 9])
    expected = pytest.approx(figures(agreement(rows)), abs=1e-6)
    monkeypatch.setattr(sharding, "SHARD_ROWS", 120)
    assert figures(agreement(rows, method="calibrated", lower_is_better=True)) == expected
    assert figures(agreement(rows.with_columns(pl.col("rating") * 1e3 + 1e9))) == expected


def test_ordinal_alpha_is_alpha_of_the_ranks_however_many_marks_there_are(monkeypatch):
    rows = invent(0, 30, 600, [3]).with_columns(pl.col("rating").clip(-0.5).exp())
    expected = agreement(rows.with_columns(rating=rankdata(rows["rating"]))).alpha
    assert agreement(rows).alpha_ordinal == pytest.approx(expected, abs=1e-12)
    monkeypatch.setattr(sharding, "SHARD_ROWS", 400)
    monkeypatch.setattr(alpha, "MOST_VALUES", 200)
    assert agreement(rows).alpha_ordinal == pytest.approx(expected, abs=1e-3)


def test_outputs_are_the_units_where_there_are_contexts():
    rows = invent(0, 20, 60, [2, 15])
    in_contexts = rows.with_columns(item=pl.col("item") % 6, prompt=pl.col("item") // 6)
    found, expected = commonscale.score(in_contexts, context="prompt"), commonscale.score(rows)
    assert figures(found.agreement()) == pytest.approx(figures(expected.agreement()))
    for column in ("agreement", "bt500_rejected"):
        assert list(found.raters.sort("rater")[column]) == pytest.approx(list(expected.raters.sort("rater")[column]))


def test_a_raters_repeats_are_no_second_opinion():
    rows = invent(0, 10, 40, [1, 2, 3])
    found, expected = commonscale.score(pl.concat([rows, rows]), duplicates="keep"), commonscale.score(rows)
    assert figures(found.agreement()) == pytest.approx(figures(expected.agreement()))
    assert list(found.raters.sort("rater")["agreement"]) == pytest.approx(
        list(expected.raters.sort("rater")["agreement"])
    )


@pytest.mark.parametrize("shape", [(50, 500, [2]), (12, 40, [3]), (900, 300, [1, 2, 3]), (60, 200, [1, 1, 2, 2, 30])])
def test_shuffled_ratings_are_not_said_to_agree(shape):
    rows = invent(0, *shape).with_columns(pl.col("rating").round().clip(-1, 2))
    assert "Raters agree" in agreement(rows).ratings_meaning
    # Shuffling within raters keeps their leniency. It would leave one-time raters as they are.
    blocks = [pl.col("rater") * 0] + [pl.col("rater")] * (shape[0] < shape[1])
    for seed in range(3):
        for shuffled in (pl.col("rating").shuffle(seed).over(block) for block in blocks):
            meaning = agreement(rows.with_columns(shuffled)).ratings_meaning
            assert "more than by chance" in meaning or "agree little" in meaning


def test_shuffled_essays_are_not_said_to_agree(shared):
    rows = pl.read_csv(shared / "data" / "essays.csv").select("rater", "item", "rating")
    assert "agree moderately" in agreement(rows).ratings_meaning
    assert "more than by chance" in agreement(rows.with_columns(pl.col("rating").shuffle(0))).ratings_meaning


def test_a_high_figure_from_a_few_ratings_is_not_called_strong():
    found = agreement(np.array([[1, 2, 3, 4, 5, 6, 7, 8], [2, 1, 5, 3, 8, 4, 6, 7.0]]))
    assert found.consistency > 0.6
    assert "agree somewhat" in found.ratings_meaning


def test_leniency_lowers_absolute_agreement_and_not_the_sentence():
    found = agreement(np.arange(8.0) + np.array([[0], [10], [20]]))
    assert found.icc < 0.1
    assert found.consistency == pytest.approx(1)
    assert "agree strongly" in found.ratings_meaning


@pytest.mark.parametrize(
    ("rows", "reason"),
    [("j,A,1; j,B,2; k,C,4", "no two raters"), ("j,A,3; k,A,3; j,B,3; k,B,3; j,C,1", "all shared marks are equal")],
)
def test_what_is_undefined_says_why(rows, reason):
    found = agreement(frame(rows))
    assert all(map(isnan, figures(found)))
    assert reason in found.notes[-1]


def test_a_few_ratings_that_match_prove_nothing():
    found = agreement(frame("j,A,1; j,B,2; j,C,3; k,A,1; k,B,2; k,C,3"))
    assert found.alpha == found.icc == 1
    assert isnan(found.alpha.low)
    assert "too few" in found.ratings_meaning


def test_a_coefficient_is_a_plain_number_that_keeps_its_interval():
    found = agreement(EXAMPLE)
    assert json.dumps(found.alpha) == repr(found.alpha) == repr(float(found.alpha))
    assert figures(pickle.loads(pickle.dumps(found))) == figures(found)
    assert f"ICC(2,1) {found.icc:.2f} (95% CI {found.icc.low:.2f} to {found.icc.high:.2f})" in str(found)


def test_the_command_gives_every_figure():
    table = pl.read_csv(io.StringIO(run("agreement", EXAMPLE).stdout))
    assert table.columns == ["statistic", "value", "meaning", "low", "high"]
    assert table[2:].select("value", "low", "high").to_numpy().ravel() == pytest.approx(figures(agreement(EXAMPLE)))


def test_screening_rejects_whom_sureal_does():
    marks = np.array([row.split() for row in EXPECTED["screening"]["marks"]], float)
    assert rejected(marks) == rejected(marks, lower_is_better=True) == EXPECTED["screening"]["rejected"] != []


def test_screening_follows_the_recommendation_on_an_incomplete_table():
    rows = invent(0, 150, 120, [1, 12, 30, 60]).with_columns((pl.col("rating").shuffle(0) * 3).round())
    sides = {rater: [] for rater in rows["rater"]}
    for panel in rows.partition_by("item"):
        marks = panel["rating"].to_numpy()
        limit = (2 if 2 <= kurtosis(marks, fisher=False) <= 4 else sqrt(20)) * marks.std(ddof=1) if np.ptp(marks) else 1
        for rater, distance in zip(panel["rater"], marks - marks.mean(), strict=True):
            sides[rater].append(np.sign(distance) * (abs(distance) >= limit))
    outliers = {rater: np.count_nonzero(own) for rater, own in sides.items()}
    expected = [r for r, own in sides.items() if outliers[r] > 0.05 * len(own) and abs(sum(own)) < 0.3 * outliers[r]]
    assert rejected(rows) == sorted(expected) != []


def test_unanimous_items_count_against_nobody():
    assert rejected(frame("a,X,0.1; b,X,0.1; c,X,0.1; a,Y,2; b,Y,3; d,Y,4")) == []


def test_where_everyone_would_be_rejected_nobody_is():
    marks = np.array([9, 3, 3, 3, 3, 3, 0, 0, 0, 0, 0, -3, -3, -3, -3, -3.0])
    turns = np.array([np.roll(sign * marks, turn) for turn in range(len(marks)) for sign in (1, -1)]).T
    assert rejected(turns) == []
    assert rejected(turns[:, 2:]) == list(range(1, 16))
