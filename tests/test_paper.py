"""What a paper needs: adjusted ratings that line up with the source, tables to paste, and a record of the run."""

import json
import pickle
import re
import runpy
from html import unescape

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import EXAMPLE, ROOT, run
from markdown_it import MarkdownIt

import commonscale

N_ROWS = 240
INDEXES = {
    "shuffled": np.random.default_rng(1).permutation(N_ROWS),
    "text": [f"row {at}" for at in range(N_ROWS)],
    "duplicated": np.arange(N_ROWS) % 7,
    "multi": pd.MultiIndex.from_product([["b", "a"], range(N_ROWS // 2)]),
}


@pytest.fixture
def frame():
    """Rows in no order, with blanks and a few repeats, and a rater and an item that have one rating each."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "rater": rng.choice(list("abcdefghijkl"), N_ROWS),
            "item": rng.integers(60, size=N_ROWS),
            "rating": rng.integers(1, 10, N_ROWS) + rng.random(N_ROWS).round(3),
            "part": rng.choice(["x", "y"], N_ROWS),
        }
    )
    rows.loc[[0, 17, N_ROWS - 1], "rating"] = np.nan
    rows.loc[5, "rater"], rows.loc[9, "item"] = "once", 99
    return rows


def scored(source, **options):
    return commonscale.score(source, **{"rater": "rater", "item": "item", "rating": "rating"} | options)


def z_scores(frame, keys=("rater",)):
    marks = frame.groupby(list(keys))["rating"]
    return ((frame["rating"] - marks.transform("mean")) / marks.transform("std", ddof=0)).to_numpy()


@pytest.mark.parametrize("index", INDEXES)
def test_a_column_can_be_assigned_to_a_frame_with_any_index(frame, index):
    frame = frame[frame["rater"] != "once"].reindex(range(N_ROWS))
    expected = z_scores(frame)
    frame.index = INDEXES[index]
    frame["converted"] = scored(frame, method="zscore", duplicates="keep").adjusted()["converted"]
    assert frame["converted"].isna().tolist() == np.isnan(expected).tolist()
    assert frame["converted"].corr(pd.Series(expected, frame.index)) == pytest.approx(1)


@pytest.mark.parametrize("kind", ["polars", "lazy", "arrow", "csv", "parquet", "files"])
def test_other_sources_line_up_by_position(frame, kind, tmp_path):
    table = pl.from_pandas(frame)
    table.write_csv(tmp_path / "r.csv")
    table.write_parquet(tmp_path / "r.parquet")
    table[:100].write_csv(tmp_path / "1.csv")
    table[100:].write_csv(tmp_path / "2.csv")
    sources = {"polars": table, "lazy": table.lazy(), "arrow": pa.table(frame)}
    sources["files"] = [tmp_path / "1.csv", tmp_path / "2.csv"]
    found = pl.DataFrame(scored(sources.get(kind, tmp_path / f"r.{kind}"), method="mean", duplicates="keep").adjusted())
    assert found["converted"].to_list() == table["rating"].to_list()


@pytest.mark.parametrize(
    ("options", "counts"),
    [
        ({}, lambda rows: rows["rating"].notna()),
        ({"lower_is_better": True}, lambda rows: rows["rating"].notna()),
        ({"context": "part"}, lambda rows: rows["rating"].notna()),
        ({"by": "part"}, lambda rows: rows["rating"].notna()),
        ({"where": "part = 'x'"}, lambda rows: rows["part"] == "x"),
        ({"exclude_raters": "a"}, lambda rows: rows["rater"] != "a"),
        ({"min_rater_ratings": 2}, lambda rows: rows["rater"] != "once"),
        (
            {"min_item_ratings": 2, "context": "part", "duplicates": "keep"},
            lambda rows: rows.groupby("item")["rating"].transform("count") > 1,
        ),
        ({"duplicates": "last"}, lambda rows: ~rows.duplicated(["rater", "item"], keep="last")),
    ],
)
def test_rows_that_do_not_count_are_blank_and_the_rest_make_the_scores(frame, options, counts):
    result = scored(frame, method="mean", **options)
    found, counted = result.adjusted(), counts(frame) & frame["rating"].notna()
    assert found[~counted].isna().all(axis=None)
    for column in ("rater", "item", "rating"):
        assert found.loc[counted, column].tolist() == frame.loc[counted, column].tolist()
    keys = ["group", "item"] if "by" in options else ["item"]
    sums = found.assign(total=found["converted"] * found["weight"]).groupby(keys)[["total", "weight"]].sum()
    items = result.items.sort_values(keys)
    assert sums["weight"].tolist() == pytest.approx(items["n"].tolist())
    assert (sums["total"] / sums["weight"]).tolist() == pytest.approx(items["score"].tolist())


def test_rows_line_up_across_shards_and_without_raters(frame, monkeypatch):
    monkeypatch.setattr("commonscale.engines.sharding.SHARD_ROWS", 16)
    monkeypatch.setattr("commonscale.reading.sources.pandas_frames.CHUNK_ROWS", 50)
    for source in (frame, frame.sort_values("rater"), frame.drop(columns="rater")):
        found = commonscale.score(source.drop(columns="part"), method="mean", duplicates="keep").adjusted()
        pd.testing.assert_series_equal(found["converted"], source["rating"], check_names=False)


@pytest.mark.parametrize("dtype", ["category", "Int64"])
def test_ids_keep_their_type_beside_blank_rows(frame, dtype):
    frame = frame.astype({"item": dtype})
    found = scored(frame, method="mean", duplicates="keep").adjusted()
    pd.testing.assert_series_equal(found["item"], frame["item"].where(frame["rating"].notna()))


@pytest.mark.parametrize("make", [pd.DataFrame, pa.table])
def test_both_items_of_a_difference_have_the_type_of_the_source(frame, make):
    found = scored(make(frame.astype({"item": "category"})), duplicates="keep").differences()
    types = dict(found.dtypes) if make is pd.DataFrame else {field.name: field.type for field in found.schema}
    assert types["other"] == types["item"]


def test_weighted_repeats_keep_their_own_weights(frame):
    frame = frame.assign(rating=frame["rating"].round(), confidence=np.arange(N_ROWS) % 4, item=frame["item"] % 5)
    frame["weight"] = scored(frame, method="mean", weight="confidence", duplicates="keep").adjusted()["weight"]
    assert frame["weight"].isna().equals(frame["rating"].isna() | (frame["confidence"] == 0))
    assert (frame["weight"] / frame["confidence"]).groupby(frame["item"]).std().max() < 1e-12


def test_a_group_lines_up_with_the_whole_source(frame):
    frame.index = INDEXES["duplicated"]
    frame["converted"] = scored(frame, method="mean", by="part", duplicates="keep").groups["y"].adjusted()["converted"]
    np.testing.assert_array_equal(frame["converted"], frame["rating"].where(frame["part"] == "y"))


def test_later_changes_to_the_frame_do_not_matter(frame):
    frame = frame.dropna().set_axis(pd.Index(range(N_ROWS - 3, 0, -1), name="line"))
    result = scored(frame, duplicates="keep")
    before = result.adjusted().copy()
    frame.loc[:, "rating"] = 1.0
    frame.index.name = "other"
    frame.index = frame.index[::-1]
    pd.testing.assert_frame_equal(result.adjusted(), before)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(result)).adjusted(), before)


def test_ids_in_the_index_can_still_be_grouped_by(frame):
    frame = frame.dropna().set_index(["rater", "item"])
    found = scored(frame, method="mean", duplicates="keep").adjusted()
    assert found.groupby("item").size().sum() == len(frame)
    assert frame.assign(converted=found["converted"]).eval("converted == rating").all()


def test_a_wide_table_is_read_row_by_row_and_cannot_be_assigned_to():
    wide = pd.DataFrame({"A": [1, None, 5], "B": [2, None, None]}, index=pd.Index(["Cy", "Bo", "Ann"], name="judge"))
    found = commonscale.score(wide, method="mean", rows="raters").adjusted()
    assert found.index.tolist() == ["Cy", "Cy", "Bo", "Ann"]
    np.testing.assert_array_equal(found["converted"], [1, 2, np.nan, 5])
    with pytest.raises(ValueError, match="duplicate labels"):
        wide["converted"] = found["converted"]


AWKWARD_IDS = [
    *("[1] a", "*b* **c**", "_d_ e_f __g__", "a|b", "a\\|b\\", "`x`", "<b>y</b>", "&amp; R&D", "[z](y) ![z](y)"),
    *("~~s~~", "$x^2$", "50% #1 {a}", "\\input{x}", "a--b,,c", '"it\'s"', "<http://a.example>", "Zoë", "-1"),
]


def rendered(text):
    """Give the cells of a Markdown table as a browser gets them, with any tags inside."""
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)
    return [re.findall(r"<t[hd]\b[^>]*>(.*)</t[hd]>", row) for row in page.split("<tr>")[1:]]


def test_ids_and_headers_stay_text_in_markdown():
    table = pl.DataFrame({"item": [*AWKWARD_IDS, "two\nlines"], "*a|b*": 1})
    rows = rendered(commonscale.to_markdown(table))
    assert not any("<" in cell for row in rows for cell in row)
    assert [list(map(unescape, row)) for row in rows] == [
        table.columns,
        *([each, "1"] for each in [*AWKWARD_IDS, "two\\nlines"]),
    ]


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("50% #1 {a_b} & $", r"50\% \#1 \{a\_b\} \& \$"),
        ("\\input{x}", r"\textbackslash{}input\{x\}"),
        ("[1]*", "{[}1{]}{*}"),
        ("a---b", "a-{}-{}-b"),
        ("<~^|>", r"\textless{}\textasciitilde{}\textasciicircum{}\textbar{}\textgreater{}"),
    ],
)
def test_ids_stay_text_in_latex(text, escaped):
    assert commonscale.to_latex(pl.DataFrame({"item": [text]})).splitlines()[4] == escaped + r" \\"


@pytest.mark.parametrize("make", [pl.DataFrame, pd.DataFrame, pa.table])
def test_numbers_are_rounded_by_what_they_are(make):
    columns = {"item": [1.125, 2.0], "difference": [-1.2345, -0.001], "low": [None, 3.0], "p_value": [1e-9, 0.0312]}
    assert rendered(commonscale.to_markdown(make(columns)))[1:] == [
        ["1.125", "-1.23", "", "&lt;0.001"],
        ["2.0", "0.00", "3.00", "0.031"],
    ]
    first = commonscale.to_latex(make(columns), decimals=1).splitlines()[4]
    assert first.split() == ["1.125", "&", "$-$1.2", "&", "&", "$<$0.001", r"\\"]
    assert rendered(commonscale.to_markdown(make(columns)[:0])) == [list(columns)]


def test_sentences_wrap_in_latex():
    table = pl.DataFrame({"statistic": ["alpha"], "value": [0.5], "meaning": ["word " * 20]})
    assert commonscale.to_latex(table).startswith(r"\begin{tabular}{lrp{0.35\linewidth}}")


@pytest.mark.parametrize(("name", "typeset"), [("t.md", commonscale.to_markdown), ("t.tex", commonscale.to_latex)])
def test_the_command_and_python_write_the_same_table(name, typeset, tmp_path):
    assert run("raters", EXAMPLE, "-o", tmp_path / name).returncode == 0
    text = typeset(commonscale.score(pd.read_csv(EXAMPLE)).raters, tmp_path / f"own-{name}")
    assert (tmp_path / name).read_text() == (tmp_path / f"own-{name}").read_text() == text
    with pytest.raises(commonscale.OptionError, match="a frame of pandas"):
        typeset(commonscale.score(EXAMPLE))


def test_settings_record_the_version_and_the_seed_and_repeat_the_run():
    result = commonscale.score(EXAMPLE, method="zscore", bootstrap=5, seed=3)
    settings = json.loads(json.dumps(result.settings))
    assert settings == {"method": "zscore", "bootstrap": 5, "seed": 3, "version": commonscale.__version__}
    again = commonscale.score(EXAMPLE, **settings)
    assert again.items.equals(result.items)
    assert again.notes == result.notes
    assert commonscale.score(EXAMPLE, **settings | {"version": "0.0.1"}).notes[0].kind == "other_version"
    usual = commonscale.score(EXAMPLE).settings
    assert usual["seed"] == 0
    assert commonscale.Live(EXAMPLE, **usual).result().settings == usual | {"duplicates": "last"}


def test_the_page_on_systems_says_what_its_example_gives():
    path = ROOT / "examples" / "invented_systems.csv"
    assert runpy.run_path(str(path.with_name("invent_systems.py")))["invent"]().equals(pl.read_csv(path))
    result = commonscale.score(path, item="system", context="prompt")
    assert commonscale.to_markdown(result.items) in (ROOT / "docs" / "systems.md").read_text()
    differ = {(row["item"], row["other"]): row["p_value"] < 0.05 for row in result.differences().iter_rows(named=True)}
    assert [differ["Alder", "Birch"], differ["Alder", "Cedar"], differ["Birch", "Cedar"]] == [False, True, True]
