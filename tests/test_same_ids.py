"""One rule says when two ids are the same, whatever the source."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import frame, notes, scores

import commonscale
from commonscale import DataError
from commonscale.reading.sources import database

COMPOSED, DECOMPOSED = "Caf\xe9", "Cafe\u0301"
ROWS = frame([("Ann ", DECOMPOSED, 1), ("Ann", "B", 4), ("Bo", COMPOSED, 2), ("\xa0Bo", " B", 5)])


def in_sqlite(path, rows):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE reviews (rater, item, rating)")
        connection.executemany("INSERT INTO reviews VALUES (?, ?, ?)", rows)
    return path


@pytest.mark.parametrize(
    ("name", "write"), [("r.csv", ROWS.write_csv), ("r.jsonl", ROWS.write_ndjson), ("r.xlsx", ROWS.write_excel)]
)
def test_a_text_file_reports_the_cleaned_spelling(tmp_path, name, write):
    write(tmp_path / name)
    assert scores(tmp_path / name, method="mean") == {COMPOSED: 1.5, "B": 4.5}
    assert set(commonscale.score(tmp_path / name).raters["rater"]) == {"Ann", "Bo"}


FRAMES = {
    "polars": ROWS,
    "lazy": ROWS.lazy(),
    "categorical": ROWS.cast({"item": pl.Categorical}),
    "arrow": pa.table(ROWS.to_dict(as_series=False)),
    "pandas": ROWS.to_pandas(),
    "pandas objects": ROWS.to_pandas().astype({"item": object}),
    "pandas categories": ROWS.to_pandas().astype({"item": "category"}),
}


@pytest.mark.parametrize("name", FRAMES)
def test_a_frame_reports_its_first_spelling(name):
    result = commonscale.score(FRAMES[name], method="mean")
    assert pl.DataFrame(result.items).select("item", "score").rows() == [("B", 4.5), (DECOMPOSED, 1.5)]
    assert set(pl.DataFrame(result.raters)["rater"]) == {"Ann ", "Bo"}


def test_parquet_and_databases_report_their_first_spelling(tmp_path):
    ROWS.write_parquet(tmp_path / "r.parquet")
    expected = {DECOMPOSED: 1.5, "B": 4.5}
    assert scores(tmp_path / "r.parquet", method="mean") == expected
    assert scores(in_sqlite(tmp_path / "r.db", ROWS.rows()), table="reviews", method="mean") == expected


@pytest.mark.parametrize("chunk_rows", [1, 100])
def test_a_number_is_one_id_in_any_of_sqlites_types(tmp_path, monkeypatch, chunk_rows):
    monkeypatch.setattr(database, "FETCH_ROWS", chunk_rows)
    path = in_sqlite(tmp_path / "r.db", [("u", 7, 1), ("v", 7.0, 2), ("w", "7", 3), ("x", "007", 4)])
    assert scores(path, "n", table="reviews") == {"7": 3, "007": 1}


def test_pandas_objects_of_several_types_are_one_id():
    rows = pd.DataFrame({"item": [7, "7", 7.0, " 7", "007"], "rating": [5, 5, 5, 5, 1]})
    assert scores(rows, "n") == {7: 4, "007": 1}


def test_groups_and_ids_of_several_columns_follow_the_rule():
    rows = ROWS.with_columns(year=2020, track=pl.Series(["x", "x ", " x", "x"]))
    items = commonscale.score(rows, item=["item", "year"], by="track", method="mean").items
    assert items.select("group", "item", "item_item").rows() == [
        ("x", "B / 2020", "B"),
        ("x", f"{COMPOSED} / 2020", DECOMPOSED),
    ]


def test_an_id_of_only_spaces_is_blank():
    rows = frame([("u", "A", 1), ("u", " ", 2), ("\t", "B", 3)])
    assert scores(rows, method="mean") == {"A": 1}
    assert "Left out 2 rows with a blank rater or item." in notes(rows)


def test_a_list_of_ids_follows_the_rule(file):
    matrix = np.array([[1, 2]])
    assert scores(matrix, method="mean", item_ids=[DECOMPOSED, "B"]) == {DECOMPOSED: 1, "B": 2}
    assert scores(matrix, method="mean", item_ids=file(f"{DECOMPOSED}\nB\n")) == {COMPOSED: 1, "B": 2}
    with pytest.raises(DataError, match="twice"):
        commonscale.score(matrix, item_ids=[DECOMPOSED, COMPOSED])
    with pytest.raises(DataError, match="blank id, at position 1"):
        commonscale.score(matrix, item_ids=["A", " "])
