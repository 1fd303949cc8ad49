"""JSON, Parquet, workbooks, matrix files and databases."""

import json
import pickle
import sqlite3
from contextlib import closing

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from helpers import frame, notes, run, scores
from scipy import sparse

import commonscale
from commonscale import DataError, OptionError

ROWS = frame("u,007,1; u,7,4; v,007,2; v,7,5")
MEANS = {"007": 1.5, "7": 4.5}


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("r.json", ROWS.write_json),
        ("r.jsonl", ROWS.write_ndjson),
        ("r.parquet", ROWS.write_parquet),
        ("r.xlsx", ROWS.write_excel),
    ],
)
def test_each_format_from_a_file_and_from_a_pipe(tmp_path, name, write):
    write(tmp_path / name)
    assert scores(tmp_path / name, method="mean") == MEANS
    piped = run("score", "-", "--method", "mean", input=(tmp_path / name).read_bytes(), text=False)
    without_intervals = [line.rsplit(b",", 2)[0] for line in piped.stdout.splitlines()[1:]]
    assert without_intervals == [b"7,1,4.5,2,4.5", b"007,2,1.5,2,1.5"]


def test_a_folder_of_parquet(tmp_path):
    ROWS.write_parquet(tmp_path, partition_by="item")
    (tmp_path / "_SUCCESS").touch()
    assert scores(tmp_path, method="mean") == MEANS


def test_json_ids_keep_their_type_and_faults_their_line(file):
    lines = [json.dumps({"user": 1, "movie": movie, "stars": movie}) for movie in (3, 4)]
    assert scores(file("\n\n".join(lines), "r.jsonl"), method="mean") == {3: 3, 4: 4}
    with pytest.raises(DataError, match="line 3"):
        commonscale.score(file("\n".join([*lines, '{"user": 2,']), "r.jsonl"))


def test_the_nan_that_python_writes_is_no_rating(file):
    records = [{"item": "NaN", "stars": 2}, {"item": "NaN", "stars": float("nan")}]
    assert scores(file(json.dumps(records), "r.json"), "n") == {"NaN": 1}


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at + 2, 1, row)  # tables seldom start in the corner
    return path


def test_a_chairs_workbook(tmp_path):
    marks = [
        ["Finals"],
        [],
        ["Candidate", "Ann", "Bo", "Total"],
        [101, 7.5, 8.5, 16],
        [102, 3, None, 3],
        ["Mean", 5.25, 8.5],
    ]
    path = workbook(tmp_path / "r.xlsx", Help=[["Mark from 1 to 10."]], Marks=marks)
    assert scores(path, method="mean") == {"101": 8, "102": 3}
    assert "sheet 'Marks'" in notes(path)


def test_a_workbook_with_two_tables_asks_and_names_rows_as_excel_does(tmp_path):
    head = ["judge", "team", "score"]
    path = workbook(tmp_path / "r.xlsx", One=[head, ["j", "A", 1]], Two=[head, ["j", "A", 2], ["j", "B", "oops"]])
    with pytest.raises(DataError, match="sheet="):
        commonscale.score(path)
    assert scores(path, sheet="One") == {"A": 1}
    with pytest.raises(DataError, match="sheet 'Two', row 5, column 'score': 'oops'"):
        commonscale.score(path, sheet="Two")


def test_rabans_sparse_files(tmp_path, file):
    sparse.save_npz(tmp_path / "rating_matrix.npz", sparse.csr_matrix(np.array([[1, 4, 0], [2, 5, 3]])))
    index = file("index,item_id\n2,c\n0,007\n1,7\n", "item_index.csv")
    for options in ({}, {"item_ids": index}):
        assert scores(tmp_path / "rating_matrix.npz", method="mean", **options) == MEANS | {"c": 3}


def test_no_pickle_is_loaded(tmp_path, file):
    np.savez(tmp_path / "r.npz", np.array([[{}]], object))
    for path in (tmp_path / "r.npz", file(pickle.dumps([1]), "r.pkl"), file(pickle.dumps([1]), "r.npy")):
        with pytest.raises(DataError, match=r"(?i)pickle"):
            commonscale.score(path)


CREATE = [
    'CREATE TABLE "my ""reviews""" (id integer, user_id integer, item text, stars numeric)',
    """INSERT INTO "my ""reviews""\" VALUES (1,1,'007',1), (2,1,'7',4), (3,2,'007',2), (4,2,'7',5), (5,3,'7',NULL)""",
]


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    if request.param == "sqlite":
        url, connection = f"sqlite:///{tmp_path}/site.db", sqlite3.connect(tmp_path / "site.db")
    else:
        url = request.getfixturevalue("postgres")
        connection = pytest.importorskip("psycopg").connect(url)
    with closing(connection):
        for statement in CREATE:
            connection.execute(statement)
        connection.commit()
    return url


def test_a_table_or_a_query(database):
    result = commonscale.score(database, table='my "reviews"', method="mean")
    assert result.items.select("item", "score").rows() == [("7", 4.5), ("007", 1.5)]
    assert result.raters["rater"].dtype == pl.Int64
    query = 'SELECT item, stars FROM "my ""reviews""" WHERE item LIKE \'0%\';'
    assert scores(database, query=query, method="mean") == {"007": 1.5}
    with pytest.raises(OptionError, match='my "reviews"'):
        commonscale.score(database)


@pytest.mark.parametrize(
    "options", [{"table": "x; DROP TABLE y"}, {"query": 'DELETE FROM "my ""reviews""" RETURNING *'}]
)
def test_a_database_is_only_read(database, options):
    with pytest.raises(DataError) as caught:
        commonscale.score(database, **options)
    assert "s3cr3t" not in str(caught.value)
    assert scores(database, table='my "reviews"', method="mean") == MEANS


@pytest.mark.parametrize("password", ["wr0ng", "wr0ng@/p%ss", "wr0ng%40"])
def test_a_password_never_shows(postgres_server, password):
    for url in (
        postgres_server.url(login=f"owner:{password}"),
        postgres_server.url(f"postgres?password={password}", "owner"),
    ):
        done = run("score", url, "--table", "reviews")
        assert done.returncode == 2
        assert "wr0ng" not in done.stderr


def test_a_missing_database_is_not_created(tmp_path):
    with pytest.raises(DataError):
        commonscale.score(f"sqlite:///{tmp_path}/none.db", table="reviews")
    assert not list(tmp_path.iterdir())
