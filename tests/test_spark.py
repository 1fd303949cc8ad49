"""Spark, with executors in processes of their own.

Most tests go through Spark Connect, which is all that hosted clusters offer. With CLASSIC_SPARK=1 none does.
"""

import os
import re
import shutil
from functools import partial

import numpy as np
import polars as pl
import pytest
from helpers import CASES, EXAMPLE, METHODS, ROOT, frame, need
from polars.testing import assert_frame_equal
from servers import connect_client, connect_settings, running_spark

import commonscale
from commonscale import DataError, OptionError
from commonscale.engines import spark as engine
from commonscale.reading import spark as cluster
from commonscale.writing.spark_tables import to_spark


@pytest.fixture(scope="module")
def spark():
    need(shutil.which("java"), "Java")
    settings = {"sql.execution.arrow.maxRecordsPerBatch": "500", "task.maxFailures": "2", "sql.shuffle.partitions": "2"}
    with running_spark("local-cluster[2,1,1024]", **settings, **connect_settings()) as session:
        yield session


@pytest.fixture(scope="module")
def client(spark):
    if os.environ.get("CLASSIC_SPARK"):
        yield spark
    else:
        with connect_client(spark) as session:
            yield session


@pytest.fixture
def on_spark(spark, client, monkeypatch):
    def score(rows, partitions=2, **options):
        monkeypatch.setattr(cluster, "PARTITION_ROWS", max(1, -(-len(rows) // partitions)))
        return commonscale.score(to_spark(client, rows).repartition(3), **options)

    yield score
    assert spark.sparkContext._jsc.getPersistentRDDs().size() == 0


@pytest.fixture(scope="module")
def site():
    rows = commonscale.simulate("site", raters=150, items=40).ratings.filter(pl.len().over("rater") > 7)
    return rows.with_columns(pl.format("ü{}", "rater").alias("rater"), pl.col("item").cast(pl.String).str.zfill(3))


def assert_same(distributed, local, by=("item",)):
    assert type(distributed).__module__.startswith("pyspark")
    assert_frame_equal(pl.DataFrame(distributed.toArrow()).sort(by), local.sort(by), abs_tol=1e-7, check_dtypes=False)


def merged(adjusted):
    """Give a row for each rating that counts, as Spark does, in place of one for each of the source's rows."""
    rows = adjusted.drop_nulls("item").group_by("rater", "item")
    return rows.agg(pl.exclude("rating", "weight").first(), pl.mean("rating"), pl.sum("weight")).select(
        adjusted.columns
    )


def report_text(result, path):
    result.report(path)
    return re.sub(r"(?s)<svg.*?</svg>|<[^>]*>", "", path.read_text())


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gives_the_local_scores(on_spark, site, method):
    if method == "p910":  # each sweep is a Spark job, and it needs few on the busiest raters
        site = site.filter(pl.len().over("rater") > 20)
    assert_same(on_spark(site, method=method).items, commonscale.score(site, method=method).items)


@pytest.mark.parametrize("partitions", [1, 7])
def test_the_number_of_partitions_changes_nothing(on_spark, site, partitions, monkeypatch):
    monkeypatch.setattr(engine, "FAN_IN", 3)
    options = {"method": "rating-estimator", "quantile_method": "hazen"}
    assert_same(on_spark(site, partitions, **options).items, commonscale.score(site, **options).items)


def test_what_can_be_asked_afterwards(on_spark, tmp_path):
    rows = pl.read_csv(EXAMPLE)
    rows = pl.concat(
        [rows, rows.head(2).with_columns(score=3), rows.head(1).with_columns(score=None)], how="vertical_relaxed"
    )
    result, local = on_spark(rows, lower_is_better=True), commonscale.score(rows, lower_is_better=True)
    assert [row.item for row in result.items.collect()] == local.items["item"].to_list()
    assert_same(result.raters, local.raters, ["rater"])
    assert_same(result.adjusted(), merged(local.adjusted()), ["rater", "item"])
    assert [note[:40] for note in result.notes] == [note[:40] for note in local.notes]
    chances = pl.DataFrame(result.chances(cut=3).toArrow())["chance"]
    assert chances.to_list() == pytest.approx(local.chances(cut=3)["chance"].to_list(), abs=0.05)
    assert_same(result.campaigns, local.campaigns)  # it is empty
    assert_same(result.explain("Ember"), local.explain("Ember"), ["part", "rater"])
    page, local_page = (report_text(each, tmp_path / "report.html") for each in (result, local))
    assert page == local_page
    assert rows["judge"][0] in page
    reports = [partial(result.report, tmp_path / "refused.html", **{name: True}) for name in ("anonymous", "compare")]
    for question in (partial(result.influence, cut=1), *reports):
        with pytest.raises(OptionError, match="not possible on Spark"):
            question()


def test_a_rater_with_very_many_ratings(on_spark):
    rng, n = np.random.default_rng(0), 60_000
    rater = np.where(np.arange(n) < 50_000, 0, rng.integers(1, 50, n)).astype(np.int32)
    rows = pl.DataFrame({"rater": rater, "item": rng.integers(0, 40_000, n), "rating": rng.normal(size=n)})
    options = {"method": "zscore", "rescale": True, "min_item_ratings": 2, "min_rater_ratings": 3}
    result = on_spark(rows, 3, **options)
    assert_same(result.items, commonscale.score(rows, **options).items)
    assert dict(result.raters.dtypes)["rater"] == "int"


def test_no_raters_and_items_of_two_columns(on_spark, site):
    rows = site.select("rating", kind=pl.col("item").str.head(2), number=pl.col("item").str.tail(1))
    options = {"item": ["kind", "number"], "method": "bayesian"}
    assert_same(on_spark(rows, **options).items, commonscale.score(rows, **options).items)


def test_a_task_that_fails_once(spark, site, tmp_path, monkeypatch):
    def fail_once(batches):
        from pyspark import TaskContext

        for number, batch in enumerate(batches):
            yield batch
            if number == 0 and TaskContext.get().attemptNumber() == 0:
                (tmp_path / "failed").touch()
                raise OSError("a lost disk")

    start = engine.Cluster.__init__
    monkeypatch.setattr(
        engine.Cluster,
        "__init__",
        lambda self, rows, *more: start(self, rows.mapInArrow(fail_once, engine.SCHEMA), *more),
    )
    result = commonscale.score(spark.createDataFrame(site.to_arrow()), method="rating-estimator")
    assert (tmp_path / "failed").exists()
    assert_same(result.items, commonscale.score(site, method="rating-estimator").items)


@pytest.mark.parametrize(
    ("last", "options", "message"),
    [
        (("x", "1", np.inf), {}, "column 'rating': inf is infinite"),
        (("x", "1", 77), {}, "77 is far outside the marks of the other raters"),
        (("x", "1", 11), {"scale": (1, 10)}, "11 is outside the scale"),
        (None, {"duplicates": "error"}, "twice"),
    ],
)
def test_bad_data_is_a_data_error(on_spark, site, last, options, message):
    with pytest.raises(DataError, match=message):
        on_spark(pl.concat([site, frame([last]) if last else site.head(1)]), **options)


def test_an_error_from_an_executor_keeps_its_data(on_spark, site):
    with pytest.raises(DataError) as caught:
        on_spark(pl.concat([site, frame([("x", "1", 11)])]), scale=(1, 10))
    assert (caught.value.message.kind, caught.value.message.options) == ("outside_scale", ["scale", "missing"])


def test_the_spellings_of_an_id_meet_across_partitions(on_spark, site):
    position = pl.int_range(pl.len())
    rater, item = pl.col("rater"), pl.format("é{}", "item")
    clean = site.with_columns(item=item)
    untidy = site.with_columns(
        rater=pl.when(position % 2 == 0).then(rater).otherwise(rater.str.normalize("NFD") + " "),
        item=pl.when(position % 3 == 0).then(item).otherwise(item.str.normalize("NFD")),
    )
    result, local = on_spark(untidy, 5, method="zscore"), commonscale.score(clean, method="zscore")
    items = pl.DataFrame(result.items.toArrow())
    assert set(items["item"]) <= set(untidy["item"])
    items = items.with_columns(pl.col("item").str.normalize("NFC"))
    assert_frame_equal(items.sort("item"), local.items.sort("item"), abs_tol=1e-7, check_dtypes=False)
    assert result.raters.count() == len(local.raters)


def test_what_cannot_work_is_refused(on_spark, spark, site):
    for options in ({"duplicates": "last"}, {"method": "mean", "bootstrap": 10}):
        with pytest.raises(OptionError, match="on Spark"):
            on_spark(site, **options)
    for function in (commonscale.compare, commonscale.Live):
        with pytest.raises(OptionError, match="Only `score` runs on Spark"):
            function(spark.createDataFrame(site.to_arrow()))
    for empty in (site.clear(), site.with_columns(rating=np.nan)):
        with pytest.raises(DataError, match="holds no ratings"):
            on_spark(empty)


def test_the_example_in_the_manual_runs(spark, tmp_path):
    (code,) = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / "scale.md").read_text(), re.MULTILINE | re.DOTALL)
    exec(code.replace('"examples/', f'"{ROOT}/examples/').replace('"raters.parquet', f'"{tmp_path}/raters.parquet'), {})
    assert len(pl.read_parquet(tmp_path / "raters.parquet" / "*.parquet")) == pl.read_csv(EXAMPLE)["judge"].n_unique()


def test_campaigns_are_discounted_as_they_are_locally(on_spark):
    rows = pl.read_csv(CASES / "ring.csv")
    result, local = on_spark(rows), commonscale.score(rows)
    assert_same(result.items, local.items)
    assert_same(result.campaigns, local.campaigns)


@pytest.mark.parametrize("kind", ["timestamp", "timestamp_ntz"])
def test_raters_may_be_timestamps(spark, site, kind):
    rows = spark.createDataFrame(site.with_columns(pl.col("rater").rank("dense").cast(pl.Int64)).to_arrow())
    rows = rows.withColumn("rater", rows["rater"].cast("timestamp").cast(kind))
    local = commonscale.score(pl.DataFrame(rows.toArrow()))
    assert_same(commonscale.score(rows).raters, local.raters, by=("rater",))


def test_the_options_that_choose_rows_work_as_they_do_locally(on_spark, site):
    rows = site.with_columns(title=pl.format("Title {}", "item"), seen=pl.int_range(pl.len()), round=1)
    later = rows.gather_every(9).with_columns(pl.col("seen") + 10_000, rating=pl.when(pl.col("seen") % 2 == 0).then(3))
    extra = rows.head(1).with_columns(rater=pl.lit("idle"), item=pl.lit("unseen"), rating=None)
    hidden = rows.head(30).with_columns(round=2, rating=99)
    rows = pl.concat([later, rows, extra, hidden], how="vertical_relaxed")
    options = {"where": "round = 1", "keep": "title", "duplicates": "last", "time": "seen", "method": "zscore"}
    options |= {"exclude_raters": [site["rater"][0], "idle"], "exclude_items": site["item"][-1]}
    result, local = on_spark(rows, 3, **options), commonscale.score(rows, **options)
    assert_same(result.items, local.items)
    assert_same(result.adjusted(), merged(local.adjusted()), ["rater", "item"])
    assert [note[:40] for note in result.notes] == [note[:40] for note in local.notes]
    assert {"rows_filtered", "withdrawn_ratings", "excluded", "unrated_items"} <= {note.kind for note in result.notes}


def test_what_gets_a_question_locally_gets_one_on_spark(on_spark, site, systems):
    unrated = pl.read_csv(CASES / "exports" / "zero_unrated.csv")
    at_once = frame("a,A,5; a,A,4; b,A,3").with_columns(timestamp=1)
    for rows, options, kind in [
        (unrated, {}, "doubtful_sentinel"),
        (site, {"exclude_raters": "nobody"}, "unknown_id"),
        (systems.drop("prompt"), {}, "unexplained_repeats"),
        (site.with_columns(trust=-1), {"weight": "trust"}, "not_a_weight"),
        (site.with_columns(date=pl.lit("soon")), {"half_life": "9d"}, "not_a_time"),
        (at_once, {"duplicates": "last"}, "equal_times"),
    ]:
        with pytest.raises(DataError) as caught:
            on_spark(rows, **options)
        assert caught.value.message.kind == kind


@pytest.fixture(scope="module")
def systems():
    """Ratings of 6 systems on 12 prompts, where no rater saw everything and one system has few prompts."""
    rng = np.random.default_rng(0)
    rater, system, prompt = np.indices((14, 6, 12)).reshape(3, -1)
    rating = 0.4 * system + rng.normal(size=12)[prompt] + rng.normal(size=14)[rater] + rng.normal(size=len(rater))
    rating += rng.normal(0, 0.5, (6, 12))[system, prompt]
    rows = pl.DataFrame({"rater": rater, "item": system, "prompt": prompt, "rating": rating.round()})
    rows = rows.filter(rng.random(len(rows)) < np.where((system == 0) & (prompt > 1), 0, 0.4))
    return rows.with_columns(item=pl.format("system {}", "item"), prompt=pl.format("é{}", "prompt"))


def assert_same_notes(result, local):
    assert [note[:40] for note in result.notes] == [note[:40] for note in local.notes]


def assert_same_differences(result, local):
    assert_same(result.differences(), local.differences(), ["item", "other"])


def test_contexts_give_the_local_results(on_spark, systems):
    rows = systems.with_columns(trust=1 + pl.int_range(pl.len()) % 3)
    options = {"weight": "trust", "min_item_ratings": 25, "min_rater_ratings": 22}
    result, local = on_spark(rows, 3, **options), commonscale.score(rows, **options)
    assert_same(result.items, local.items)
    assert_same(result.contexts, local.contexts, ["context"])
    assert_same(result.outputs, local.outputs, ["item", "context"])
    assert_same(result.adjusted(), local.adjusted().drop_nulls("item"), ["rater", "item", "converted"])
    assert_same_notes(result, local)
    assert_same(result.raters, local.raters, ["rater"])
    assert_same_differences(result, local)
    found, expected = result.agreement(), local.agreement()
    assert (str(found), found.ratings) == (str(expected), pytest.approx(expected.ratings))
    for name in ("alpha", "alpha_ordinal", "icc", "icc_mean", "consistency"):
        one, other = getattr(found, name), getattr(expected, name)
        assert (one.low, one, one.high) == pytest.approx((other.low, other, other.high), abs=1e-5)
    assert result.settings == local.settings
    assert result.settings["context"] == "prompt"
    assert [note.kind for note in result.notes].count("too_few_ratings") == 2


@pytest.mark.parametrize("judges", [[], [pl.lit("model").alias("rater")]], ids=["no raters", "one judge"])
def test_contexts_need_no_panel(on_spark, systems, judges):
    rows = systems.drop("rater").with_columns(*judges, half=pl.int_range(pl.len()) % 2)
    options = {"context": ["prompt", "half"], "duplicates": "keep"}
    result, local = on_spark(rows, **options), commonscale.score(rows, **options)
    assert_same(result.items, local.items)
    assert_same(result.outputs, local.outputs, ["item", "context"])
    assert_same_differences(result, local)


def test_groups_give_the_local_results(on_spark, systems):
    track = pl.when(pl.col("prompt") < "é3").then(pl.lit("a")).otherwise(pl.lit("b"))
    rows = systems.with_columns(track=track, title=pl.format("{} in {}", "item", track))
    rows = pl.concat([rows, rows.head(1).with_columns(track=pl.lit("thin"))])
    options = {"by": "track", "keep": "title", "ignore": "prompt", "duplicates": "keep", "min_item_ratings": 2}
    result, local = (score(rows, method="zscore", **options) for score in (on_spark, commonscale.score))
    assert_same(result.items, local.items, ["group", "item"])
    assert_same(result.adjusted(), local.adjusted().drop_nulls("item"), ["group", "rater", "item", "rating"])
    assert_same(result.groups["b"].raters, local.groups["b"].raters, ["rater"])
    assert_same_notes(result, local)
    assert "thin_groups" in {note.kind for note in result.notes}


def test_a_fit_reads_the_source_only_to_count_it_and_to_cache_it(client, site, tmp_path):
    def logged(batches):
        with (tmp_path / "reads").open("a") as log:
            log.write("read ")
        yield from batches

    rows = client.createDataFrame(site.to_arrow()).coalesce(1)
    commonscale.score(rows.mapInArrow(logged, rows.schema), method="rating-estimator", min_rater_ratings=9)
    assert (tmp_path / "reads").read_text().split() == ["read"] * 2


def test_weights_ages_and_contexts_are_found_over_all_partitions(on_spark, systems):
    rater = pl.col("rater")
    date = pl.format("{}/03/2026", 1 + 2 * rater)  # only some raters' dates show that the day comes first
    rows = systems.with_columns(trust=rater % 4 * (1 + pl.int_range(pl.len()) % 3), date=date, half=rater % 2)
    # One blank turns a column of numbers into text, and only one partition sees it.
    rows = rows.with_columns(pl.when(pl.int_range(pl.len()) != 40).then(pl.col("prompt").rank("dense")))
    options = {"weight": "trust", "half_life": "10d", "by": "half", "method": "mean"}
    result, local = on_spark(rows, 4, **options), commonscale.score(rows, **options)
    assert_same(result.items, local.items, ["group", "item"])
    assert_same(result.adjusted(), local.adjusted().drop_nulls("item"), ["rater", "item", "context"])
    assert_same(result.outputs, local.outputs, ["group", "item", "context"])
    assert "(blank)" in local.outputs["context"]
    assert result.reading_notes == local.reading_notes
    assert {"weighted_by_age", "weightless_rows"} <= {note.kind for note in result.reading_notes}
