"""Frames and matrices: tables come back in the caller's library, and ids keep their type."""

import datetime
import pickle
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import EXAMPLE, by_item, frame, notes, scores
from scipy import sparse

import commonscale
from commonscale import DataError

ROWS = {"rater": ["u", "u", "v", "v"], "item": [10, 20, 10, 20], "rating": [1, 4, 2, 5]}
IDS = [
    [10, 20],
    ["007", "7"],
    [1.5, 2.5],
    [2**63 + 1, 2**63 + 2],
    [datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)],
    [uuid.UUID(int=1), uuid.UUID(int=2)],
    [("a", 1), ("a", 2)],
    [1, "x"],
]


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (pd.DataFrame, pd.DataFrame),
        (pl.DataFrame, pl.DataFrame),
        (pa.table, pa.Table),
        (pl.LazyFrame, pl.DataFrame),
        (dict, pl.DataFrame),
    ],
)
def test_tables_come_back_in_kind(make, kind):
    result = commonscale.score(make(ROWS))
    tables = result.items, result.raters, result.adjusted(), result.marks(), result.explain(10), result.chances(cut=1)
    assert {type(table) for table in tables} == {kind}
    assert pl.DataFrame(result.items)["item"].to_list() == [20, 10]


@pytest.mark.parametrize("ids", IDS)
def test_pandas_ids_keep_their_type(ids):
    source = pd.DataFrame(ROWS | {"item": ids * 2, "rater": [ids[0], ids[0], ids[1], ids[1]]})
    result = commonscale.score(source)
    assert result.items["item"].tolist() == ids[::-1]
    assert result.items["item"].dtype == source["item"].dtype
    assert result.explain(ids[0])["rater"].dropna().tolist() in (ids, ids[::-1])


@pytest.mark.parametrize("dtype", [pl.Int16, pl.UInt64, pl.Categorical, pl.Enum(["20", "10", "unused"]), pl.Binary])
def test_polars_ids_keep_their_type(dtype):
    source = pl.DataFrame(ROWS).with_columns(pl.col("item").cast(pl.String).cast(dtype))
    result = commonscale.score(source)
    assert result.items["item"].equals(source["item"].gather([1, 0]), check_dtypes=True)
    assert len(result.explain(source["item"][0])) == 3
    assert result.notes == []


@pytest.mark.parametrize("dtype", ["category", "Int64", "string"])
def test_pandas_extension_types(dtype):
    source = pd.DataFrame(ROWS).astype({"item": dtype, "rating": "Int64"})
    source.loc[0, "rating"] = pd.NA
    items = commonscale.score(source, method="mean").items
    assert items["score"].tolist() == [4.5, 2]
    assert items["item"].dtype == source["item"].dtype


def test_a_pandas_index_and_a_pivot():
    source = pd.DataFrame(ROWS)
    assert scores(source.set_index(["rater", "item"]), method="mean") == {20: 4.5, 10: 1.5}
    assert scores(source.pivot(index="rater", columns="item", values="rating"), method="mean") == {20: 4.5, 10: 1.5}
    assert scores(source.pivot(index="item", columns="rater", values="rating"), method="mean") == {20: 4.5, 10: 1.5}


def test_an_item_is_found_by_its_text_and_never_made_up():
    result = commonscale.score(pl.DataFrame(ROWS))
    assert result.explain("10").equals(result.explain(10))
    with pytest.raises(DataError, match="no item '100'"):
        result.explain(100)


def test_many_ids_over_many_chunks():
    item = np.random.default_rng(0).integers(100_000, size=600_000)
    rows = pl.DataFrame({"rater": np.arange(len(item)) // 2, "item": item, "rating": item % 5}).unique()
    items = commonscale.score(rows.cast({"item": pl.String, "rater": pl.String}), method="mean").items
    assert (items["score"] == items["item"].cast(int) % 5).all()
    assert (len(items), items["n"].sum()) == (rows["item"].n_unique(), len(rows))


def test_several_columns_name_an_item():
    rows = frame("u,A,1; u,A,3; v,A,5").with_columns(year=pl.Series([2020, 2021, 2021]))
    result = commonscale.score(rows, item=["item", "year"], method="mean")
    assert result.items.select("item", "item_item", "year", "score").rows() == [
        ("A / 2021", "A", 2021, 4),
        ("A / 2020", "A", 2020, 1),
    ]
    assert len(result.explain(("A", 2021))) == 2


def test_an_array_has_a_row_for_each_rater():
    array = np.array([[1, np.nan, 0], [3, 5, np.nan]])
    assert scores(array, method="mean") == {0: 2, 1: 5, 2: 0}
    assert scores(array.T, method="mean", rows="items", item_ids=list("abc")) == {"a": 2, "b": 5, "c": 0}
    assert commonscale.score(array, rater_ids=["u", "v"]).raters["rater"].to_list() == ["u", "v"]
    with pytest.raises(DataError, match="2 ids, and the matrix has 3 items"):
        commonscale.score(array, item_ids=["a", "b"])


@pytest.mark.parametrize("kind", [sparse.coo_array, sparse.csr_matrix, sparse.csc_array])
def test_a_stored_zero_is_a_rating(kind):
    assert scores(kind(([0, 4], ([0, 1], [0, 0])), shape=(2, 3)), method="mean") == {0: 2}


def test_a_cell_stored_twice_is_not_summed():
    matrix = sparse.coo_array(([4, 5], ([0, 0], [0, 0])))
    assert scores(matrix, method="mean") == {0: 4.5}
    assert "1 repeated rating" in notes(matrix)


def test_a_sparse_matrix_is_never_made_dense():
    matrix = sparse.coo_array(([4, 5], ([0, 10**9], [10**9, 1])))
    assert by_item(commonscale.score(matrix, method="mean").items) == {1: 5, 10**9: 4}


def test_a_result_can_pass_between_processes():
    for source in (pd.read_csv(EXAMPLE, dtype={"team": object}), EXAMPLE):
        result = commonscale.score(source)
        assert pickle.loads(pickle.dumps(result)).explain("Ember").equals(result.explain("Ember"))
