"""Items that were rated in several contexts."""

import json

import numpy as np
import polars as pl
import pytest
from helpers import METHODS, ROOT, by_item, run

import commonscale
from commonscale.engines import sharding

GOLDEN = ROOT / "tests" / "golden"
COLUMNS = {"item": "system", "context": "prompt"}


def evaluation(rng, n_prompts=20, n_raters=8, per_output=2, taste=0.0):
    """Give ratings of 6 systems, and each one's true mean over these prompts and raters."""
    quality, ease, leniency = rng.normal(0, 0.5, 6), rng.normal(0, 0.8, n_prompts), rng.normal(0, 0.5, n_raters)
    system, prompt, rater = np.nonzero(rng.random((6, n_prompts, n_raters)).argsort(2) < per_output)
    luck, liking = rng.normal(0, 0.6, (6, n_prompts)), rng.normal(0, taste, (6, n_raters))
    rating = quality[system] + ease[prompt] + luck[system, prompt] + leniency[rater] + liking[system, rater]
    rows = {"rater": rater, "system": system, "prompt": prompt, "rating": rating + rng.normal(0, 0.6, len(rater))}
    return pl.DataFrame(rows), quality + ease.mean() + leniency.mean()


@pytest.fixture(scope="module")
def rows():
    return evaluation(np.random.default_rng(0))[0]


def centred(table, key, column):
    values = table.sort(key)[column].to_numpy()
    return values - values.mean()


def test_the_estimates_are_close_to_those_of_lme4():
    expected = json.loads((GOLDEN / "lme4.json").read_text())
    result = commonscale.score(pl.read_csv(GOLDEN / "lme4.csv"), **COLUMNS)
    assert result.variance_components["deviation"].to_list() == pytest.approx(expected["deviations"], rel=0.04)
    assert centred(result.items, "item", "score") == pytest.approx(expected["system"], abs=0.02)
    assert centred(result.contexts, "context", "effect") == pytest.approx(expected["prompt"], abs=0.02)
    assert centred(result.raters, "rater", "leniency") == pytest.approx(expected["rater"], abs=0.02)


@pytest.mark.parametrize("raters", ["many", "one", "unknown"])
def test_easy_prompts_do_not_lift_a_system(raters):
    ease, quality = np.linspace(0, 5, 24), {"weak": 1.0, "fair": 2.0, "good": 2.5, "best": 3.0}
    seen = [(name, at) for name in quality for at in range(24) if name != "weak" or at >= 20]
    noise = np.random.default_rng(0).normal(0, 0.2, len(seen))
    table = pl.DataFrame(seen, ["system", "prompt"], orient="row").with_columns(
        rating=np.array([quality[name] + ease[at] for name, at in seen]) + noise
    )
    if raters != "unknown":
        table = table.with_columns(rater=pl.int_range(pl.len()) % (5 if raters == "many" else 1))
    assert commonscale.score(table, method="mean", **COLUMNS).items["item"][0] == "weak"
    assert commonscale.score(table, **COLUMNS).items["item"].to_list() == ["best", "good", "fair", "weak"]


def test_intervals_hold_the_truth_also_for_a_system_on_one_prompt():
    held, widths = [], []
    for rng in map(np.random.default_rng, range(60)):
        table, truth = evaluation(rng, per_output=4)
        items = commonscale.score(table.filter((pl.col("system") > 1) | (pl.col("prompt") == 0)), **COLUMNS).items
        low, high = items.sort("item").select("low", "high").to_numpy().T
        held.append((low <= truth) & (truth <= high))
        widths.append(high - low)
    assert 0.9 < np.mean(np.array(held)[:, :2]) < 0.995
    assert 0.92 < np.mean(np.array(held)[:, 2:]) < 0.985
    assert np.mean(widths, axis=0)[0] > 2.2 * np.mean(widths, axis=0)[-1]


def test_intervals_allow_for_raters_who_like_a_system_on_every_prompt():
    held = []
    for rng in map(np.random.default_rng, range(40)):
        table, truth = evaluation(rng, n_raters=4, per_output=4, taste=0.5)
        low, high = commonscale.score(table, **COLUMNS).items.sort("item").select("low", "high").to_numpy().T
        held.append((low <= truth) & (truth <= high))
    assert 0.91 < np.mean(held) < 0.99


def test_the_mean_is_the_mean_opinion_score(rows):
    expected = dict(rows.group_by("system").agg(pl.col("rating").mean()).iter_rows())
    for options in (COLUMNS, {"item": "system", "duplicates": "keep", "ignore": "prompt"}):
        assert by_item(commonscale.score(rows, method="mean", **options).items) == pytest.approx(expected)


def test_p910_keeps_repetitions_apart(rows):
    system, rater, rating = (rows[name].to_numpy() for name in ("system", "rater", "rating"))
    quality, n = np.bincount(system, rating) / np.bincount(system), np.bincount(rater)
    for _ in range(200):
        residual = rating - quality[system]
        bias = np.bincount(rater, residual) / n
        weight = (1 / (np.bincount(rater, (residual - bias[rater]) ** 2) / n + 1e-8))[rater]
        quality = np.bincount(system, weight * (rating - bias[rater])) / np.bincount(system, weight)
    found = commonscale.score(rows, method="p910", **COLUMNS).items.sort("item")["score"]
    assert found.to_numpy() == pytest.approx(quality + bias.mean(), abs=1e-6)


def test_only_repeats_within_a_context_are_merged(rows):
    result = commonscale.score(pl.concat([rows, rows.head(1)]), method="mean", **COLUMNS)
    assert result.items["n"].sum() == len(rows)
    assert [note.ids["item"] for note in result.notes if note.kind == "merged_repeats"] == [[0]]


@pytest.mark.parametrize("method", METHODS)
def test_the_parts_add_up_to_the_score(rows, method):
    result = commonscale.score(rows, method=method, lower_is_better=True, **COLUMNS)
    for item, score in by_item(result.items).items():
        assert result.explain(item)["contribution"].sum() == pytest.approx(score)


def test_neither_the_order_of_rows_nor_the_shards_matter(rows, monkeypatch):
    first = commonscale.score(rows, **COLUMNS)
    chances = first.chances(cut=2)
    monkeypatch.setattr(sharding, "SHARD_ROWS", 1)
    second = commonscale.score(rows.sample(fraction=1, shuffle=True, seed=1), **COLUMNS)
    assert second.items.to_numpy() == pytest.approx(first.items.to_numpy(), abs=1e-7)
    assert second.chances(cut=2).to_numpy() == pytest.approx(chances.to_numpy(), abs=1e-3)


def test_a_threshold_gives_what_leaving_out_the_rows_gives(rows):
    thin = pl.DataFrame({"rater": [99, 0], "system": [0, 99], "prompt": [77, 78], "rating": [1.0, 2.0]})
    found = commonscale.score(pl.concat([thin, rows]), min_item_ratings=2, min_rater_ratings=2, **COLUMNS)
    expected = commonscale.score(rows, **COLUMNS)
    assert found.outputs.to_numpy() == pytest.approx(expected.outputs.to_numpy(), abs=1e-6)


def test_the_tables_of_contexts_and_outputs_are_on_the_users_scale(rows):
    result = commonscale.score(rows, **COLUMNS)
    mirrored = commonscale.score(rows.with_columns(rating=-pl.col("rating")), lower_is_better=True, **COLUMNS)
    assert result.contexts.columns == ["context", "n", "mean", "effect"]
    assert result.contexts["effect"].is_sorted(descending=True)
    assert mirrored.contexts.to_numpy() * (1, 1, -1, -1) == pytest.approx(result.contexts.to_numpy())
    assert mirrored.outputs.to_numpy() * (1, 1, 1, -1, -1) == pytest.approx(result.outputs.to_numpy())
    means = rows.group_by("system", "prompt").agg(pl.col("rating").mean()).sort("system", "prompt")["rating"]
    assert result.outputs.sort("item", "context")["mean"].to_numpy() == pytest.approx(means.to_numpy())


@pytest.mark.parametrize(
    "text", ["a,A,p,7", "a,A,p,7\na,A,q,3", "a,A,p,7\nb,B,q,3", "a,A,p,7\na,B,p,3", "a,A,p,5\nb,B,q,5\nb,A,q,5"]
)
def test_the_smallest_inputs_give_finite_scores(tmp_path, text):
    (path := tmp_path / "few.csv").write_text(f"rater,system,prompt,rating\n{text}\n")
    result = commonscale.score(path, **COLUMNS)
    assert np.isfinite(result.items.drop("item").to_numpy()).all()
    assert result.items["item"][0] == "A"
    assert result.chances(cut=1)["chance"].sum() == pytest.approx(1)


def test_a_wide_table_takes_a_context(tmp_path, rows):
    rows.with_columns(system="s" + pl.col("system").cast(str)).pivot("system", index=["rater", "prompt"]).write_csv(
        path := tmp_path / "wide.csv"
    )
    wide = commonscale.score(path, context="prompt", rows="raters").items
    assert wide["score"].to_list() == pytest.approx(commonscale.score(rows, **COLUMNS).items["score"].to_list())


def test_the_command_lists_the_contexts():
    done = run("contexts", GOLDEN / "lme4.csv", "--item", "system", "--context", "prompt")
    assert done.stdout.splitlines()[0] == "context,n,mean,effect"
    assert len(done.stdout.splitlines()) == 31
