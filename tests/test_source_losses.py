"""No source loses, invents or merges ratings without a word, and none shows a password."""

import json
import sqlite3
import uuid
import zipfile
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from helpers import CASES, by_item, frame, notes, run, scores
from scipy import sparse

import commonscale
from commonscale import DataError, OptionError
from commonscale.database import sqlite_uri

EXPORTS = CASES / "exports"


def means(source, **options):
    items = commonscale.score(source, method="mean", **options).items
    return by_item(items.to_pydict() if isinstance(items, pa.Table) else items)


@pytest.mark.parametrize(
    "address",
    [
        " postgresql://ann:hunter2@/db",
        "'postgresql://ann:hunter2@/db'",
        "postgresql:/ann:hunter2@/db",
        "postgresql//ann:hunter2@/db",
        "jdbc:postgresql:///db?user=ann&password=hunter2",
        "dbname=db password=hunter2",
        "DATABASE_URL=postgres://ann:hunter2@/site.db",
        "postgresql://ann:hunter2/db",
        "postgresql:///db;password=hunter2",
        "sqlite://:hunter2@/site.db",
        Path("postgresql://ann:hunter2@/db"),
    ],
)
def test_a_nearly_right_address_is_not_echoed(address):
    with pytest.raises(OptionError, match="Give the database as") as raised:
        commonscale.score(address, table="ratings")
    done = run("score", address, "--table", "ratings")
    assert done.returncode == 2
    assert "hunter2" not in str(raised.value) + done.stderr + done.stdout


def test_a_file_may_be_named_like_a_login(file):
    assert means(file("item,rating\nA,3\n", "pwd=1.csv")) == {"A": 3}


def test_a_windows_share_has_no_host_in_its_uri(tmp_path):
    assert sqlite_uri(PureWindowsPath(r"\\server\share\a b.db")) == "file:////server/share/a%20b.db"
    assert sqlite_uri(PureWindowsPath(r"C:\a.db")) == "file:///C:/a.db"
    sqlite3.connect(sqlite_uri(Path(f"/{tmp_path}/a#.db")), uri=True).close()
    assert (tmp_path / "a#.db").exists()


@pytest.fixture
def connection(postgres):
    import psycopg

    with psycopg.connect(postgres, autocommit=True) as connection:
        connection.execute("CREATE TABLE r (rater text, item text, rating int)")
        connection.execute("INSERT INTO r VALUES ('j', 'A', 1), ('j', 'B;', 2)")
        yield connection


def test_a_query_is_one_statement(postgres, connection):
    for query in ("TABLE r) AS a; COMMIT; DELETE FROM r; SELECT * FROM (TABLE r", "TABLE r; DELETE FROM r"):
        with pytest.raises(DataError, match="one SELECT"):
            commonscale.score(postgres, query=query)
    assert connection.execute("SELECT count(*) FROM r").fetchone() == (2,)
    assert means(postgres, query="SELECT * FROM r WHERE item LIKE '%;';") == {"B;": 2}


def test_row_level_security_is_named(postgres, connection):
    role = f"reader_{uuid.uuid4().hex}"
    connection.execute(f"CREATE ROLE {role}; GRANT SELECT ON r TO {role}; ALTER TABLE r ENABLE ROW LEVEL SECURITY")
    url = f"{postgres}{'&' if '?' in postgres else '?'}options=-crole%3D{role}"
    with pytest.raises(DataError, match="Row-level security"):
        commonscale.score(url, table="r")
    connection.execute("CREATE POLICY few ON r USING (item = 'A')")
    assert means(url, table="r") == {"A": 1}
    assert "Row-level security" in notes(url, query="SELECT * FROM r")
    assert "Row-level security" not in notes(postgres, table="r")


@pytest.mark.parametrize("index", [pd.Index([5, 3, 9]), pd.Index(list("xyz")), pd.RangeIndex(10, 40, 10, name="judge")])
def test_a_stored_pandas_index_names_the_rows(tmp_path, index):
    wide = pd.DataFrame({"A": [1, 2, 3], "B": [4, 5, 6]}, index)
    wide.to_parquet(tmp_path / "r.parquet")
    for source in (tmp_path / "r.parquet", tmp_path, pa.Table.from_pandas(wide)):
        assert means(source, rows="raters") == {"A": 2, "B": 5}
        assert set(pl.DataFrame(commonscale.score(source, rows="raters").raters)["rater"]) == set(index)


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame(rows).write_parquet(path)


def test_a_parquet_folder_is_read_whole(tmp_path):
    folder = tmp_path / "item=5"
    write(folder / "day=a%20b" / "000000_0", "j,A,1")
    write(folder / "day=a%20b" / "b.parq", "j,B,2")
    write(folder / "day=c" / "c.parquet", "j,C,3")
    (folder / "d.csv").write_text("j,D,4")
    assert means(folder) == {"A": 1, "B": 2, "C": 3}
    assert set(commonscale.score(folder, by="day").items["group"]) == {"a b", "c"}
    assert "'d.csv'" in notes(folder)


def test_a_delta_log_says_which_files_count(tmp_path):
    def commit(version, *actions):
        (log / f"{version:020}.json").write_text("\n".join(map(json.dumps, actions)))

    (log := tmp_path / "_delta_log").mkdir()
    for name, rows in {"old": "j,A,1", "new one": "j,A,5", "kept": "j,B,2", "uncommitted": "j,C,2"}.items():
        write(tmp_path / "part" / f"{name}.parquet", rows)
    first = [{"add": {"path": "part/old.parquet"}}, {"add": {"path": "part/kept.parquet"}}]
    commit(0, *first)
    commit(1, {"remove": {"path": "part/old.parquet"}}, {"add": {"path": "part/new%20one.parquet"}})
    assert means(tmp_path) == means(tmp_path / "part") == {"A": 5, "B": 2}
    (log / f"{0:020}.json").unlink()
    with pytest.raises(DataError, match="lacks a version"):
        means(tmp_path)
    pl.DataFrame(first).write_parquet(log / f"{0:020}.checkpoint.parquet")
    assert means(tmp_path) == {"A": 5, "B": 2}
    commit(2, {"add": {"path": "part/kept.parquet", "deletionVector": {"cardinality": 1}}})
    with pytest.raises(DataError, match="deleted"):
        means(tmp_path)


def workbook(path, **sheets):
    """A tuple is a formula and its stored value."""
    with xlsxwriter.Workbook(path / "r.xlsx") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(rows):
                for column, cell in enumerate(cells, 1):
                    if isinstance(cell, tuple):
                        sheet.write_formula(row, column, cell[0], None, cell[1])
                    else:
                        sheet.write(row, column, cell)
    return path / "r.xlsx"


def test_an_error_cell_is_named():
    with pytest.raises(DataError, match="cell B2, column 'Ann': '#DIV/0!'"):
        commonscale.score(EXPORTS / "error_cell.xlsx")
    assert means(EXPORTS / "error_cell.xlsx", missing="#DIV/0!")["A"] == 8.5


@pytest.mark.parametrize("stored", ["", 0])
def test_a_formula_without_a_value_is_named(tmp_path, stored):
    path = workbook(tmp_path, S=[["team", "Ann", "Bo"], ["A", 1, ("=4+4", stored)], ["B", 2, 3]])
    with pytest.raises(DataError, match=r"cell D2.*no stored value"):
        commonscale.score(path)


def test_errors_that_hide_no_mark_do_no_harm(tmp_path):
    rows = [["team", "Ann", "Bo", "Average"], ["A", ("=0", 0), ("=8", 8), 4], ["B", ("=NA()", "#N/A"), 3, 3]]
    path = workbook(tmp_path, S=[*rows, ["C", None, None, ("=1/0", "#DIV/0!")]])
    assert means(path) == {"A": 4, "B": 3}


def test_xls():
    assert means(CASES / "marks.xls") == {"A": 8.5, "B": 6.25}
    with pytest.raises(DataError, match="row 3, column 'Ann': '#DIV/0!'"):
        commonscale.score(CASES / "marks.xls", sheet="Broken")


def ods(path, last_cell, repeats=1):
    text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    padding = '<table:table-cell table:number-columns-repeated="16000"/>'
    with zipfile.ZipFile(path / "r.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            '<office:document-content><table:table table:name="S">'
            f"<table:table-row>{text('item')}{text('rating')}{padding}</table:table-row>"
            f'<table:table-row table:number-rows-repeated="{repeats}">{text("A")}{last_cell}</table:table-row>'
            f'<table:table-row table:number-rows-repeated="1000000">{padding}</table:table-row>'
            "</table:table></office:document-content>",
        )
    return path / "r.ods"


def test_ods(tmp_path):
    number = '<table:table-cell office:value-type="float" office:value="7.5" table:number-columns-repeated="{}"/>'
    assert means(ods(tmp_path, number.format(1))) == {"A": 7.5}
    with pytest.raises(DataError, match="20,000,000 cells"):
        means(ods(tmp_path, number.format(30), 1_000_000))
    error = (
        '<table:table-cell table:formula="of:=1/0" office:value-type="string" office:string-value="" '
        'calcext:value-type="error"><text:p>#DIV/0!</text:p></table:table-cell>'
    )
    with pytest.raises(DataError, match="row 2, column 'rating': '#DIV/0!'"):
        means(ods(tmp_path, error))


def test_a_sheet_for_each_judge():
    path = EXPORTS / "sheet_per_judge.xlsx"
    assert sorted(commonscale.score(path).raters["rater"]) == ["Amara", "Bo", "Chen", "Dara", "Eli"]
    assert sorted(commonscale.score(path, sheet=["Bo", "Eli"]).raters["rater"]) == ["Bo", "Eli"]


def marks(*values):
    return [["Entry", "Score"], *map(list, zip("ABC", values, strict=True))]


def test_a_judge_who_marks_in_words_counts_and_a_key_does_not(tmp_path):
    key = [["Mark", "Meaning"], ["1 - Poor", "Reject"], ["5 - Good", "Accept"]]
    path = workbook(tmp_path, Key=key, Ann=marks(1, 2, 3), Bo=marks("3/5", "5/5", "3/5"))
    assert means(path) == {"A": 2, "B": 3.5, "C": 3}
    assert "left out: 'Key'" in notes(path)


@pytest.mark.parametrize("titles", [("Ann", "Bo", "Results"), ("Round1", "Round2")])
def test_sheets_that_may_be_no_judges_get_a_question(tmp_path, titles):
    path = workbook(tmp_path, **dict(zip(titles, [marks(1, 2, 3), marks(3, 5, 3), marks(4, 7, 6)], strict=False)))
    with pytest.raises(DataError, match="sheet="):
        commonscale.score(path)
    assert means(path, sheet=list(titles[:2]), rater="sheet") == {"A": 2, "B": 3.5, "C": 3}


def test_stacked_sheets_match_by_header_and_name_their_own_rows(tmp_path):
    one, two = [["judge", "team", "score"], ["j", "A", 1]], [["Score", "judge", "team"], [3, "k", "A"]]
    path = workbook(tmp_path, One=one, Two=two, Three=[*one, ["j", "B", "oops"]])
    assert means(path, sheet=["One", "Two"]) == {"A": 2}
    with pytest.raises(DataError, match="sheet 'Three', row 3, column 'score'"):
        means(path, sheet=["One", "Three"])


def test_a_quote_that_swallows_rows_is_refused(file):
    with pytest.raises(DataError, match="line 2: a quote opens and is not closed until line 4"):
        commonscale.score(EXPORTS / "open_quote.csv")
    assert means(file('judge,team,score,comment\na,X,9,"Good,\nbut slow, long, and dull"\n')) == {"X": 9}


@pytest.mark.parametrize("last", ['meh"', "meh", '"two\nlines"'])
def test_a_stray_quote_in_a_tsv_is_text(file, last):
    text = f'judge\tteam\tscore\tcomment\na\tX\t9\t"great\na\t"Y"\t5\tok\na\tZ\t4\t{last}\nb\tX\t7\t\n'
    assert means(file(text, "r.tsv")) == {"X": 8, "Y": 5, "Z": 4}


def test_the_limit_on_a_line_is_the_same_everywhere(file):
    head = "rater,item,rating,comment\n"
    assert means(file(f"{head}j,A,1,{'x' * 140_000}\nj,B,2\n")) == {"A": 1, "B": 2}
    with pytest.raises(DataError, match="line of over 16 MB"):
        means(file(head + "j,A,1,x\n" * 1000 + f"j,B,2,{'x' * (20 << 20)}\n"))


def test_the_padding_of_a_block_matrix_is_no_rating():
    matrix = sparse.csr_array(np.array([[4, 0], [2, 5]])).tobsr((2, 2))
    assert means(matrix) == {0: 3, 1: 5}
    assert "padded with zeros" in notes(matrix)


def test_large_categorical_ids_stay_apart():
    ids = [2**60, 2**60 + 1]
    table = pd.DataFrame({"item": pd.Categorical.from_codes([0, 1, -1], ids), "rating": [1, 2, 3]})
    assert means(table) == dict(zip(ids, [1, 2], strict=True))


def test_python_values_of_any_type():
    ids = [uuid.UUID(int=1), uuid.UUID(int=2)]
    assert means({"item": ids, "rating": [4, 4.5]}) == {str(ids[0]): 4, str(ids[1]): 4.5}
    assert means({"item": [1, "a"], "rating": [4, "5"]}) == {"1": 4, "a": 5}
    assert means(pd.DataFrame({"item": pd.Categorical(ids), "rating": [4, 5]})) == {ids[0]: 4, ids[1]: 5}


def test_arrow_dictionaries_of_numbers(tmp_path):
    import pyarrow.parquet as pq

    columns = {"rater": ["j", "j"], "item": [7, 8], "rating": [4.5, 3]}
    table = pa.table({name: pa.array(values).dictionary_encode() for name, values in columns.items()})
    pq.write_table(table, tmp_path / "r.parquet")
    assert means(table) == means(tmp_path / "r.parquet") == {7: 4.5, 8: 3}
    assert commonscale.score(table).items["item"].type == table["item"].type


def test_sparse_columns_and_a_series():
    wide = pd.DataFrame({"A": [1, np.nan], "B": [4, 5]}, pd.Index(["j", "k"], name="rater")).rename_axis(columns="item")
    assert means(wide.astype(pd.SparseDtype(float))) == means(wide.stack()) == {"A": 1, "B": 4.5}
    assert "missing=0" in notes(wide.fillna(0).astype(pd.SparseDtype(float, 0)), scale=(0, 5))
    assert scores(wide.stack().rename_axis([None, None]), "n", rater="level_0", item="level_1") == {"A": 1, "B": 2}


@pytest.mark.parametrize(
    ("marks", "options"),
    [
        (["Agree", "Disagree", "Neutral", "Agree"], {}),
        (["Yes", "No", "No", "Yes"], {"labels": {"Yes": 1, "No": 0}}),
        (["Yes", "Maybe", "Maybe", "No"], {"labels": {"Yes": 1, "No": 0}}),
    ],
)
def test_swallowed_rows_may_have_words_for_marks(file, marks, options):
    text = 'judge,team,score,comment\na,X,{},"great\na,Y,{},ok\nb,Y,{},meh"\nb,X,{},\n'.format(*marks)
    with pytest.raises(DataError, match="line 2: a quote opens and is not closed until line 4"):
        commonscale.score(file(text), **options)


def test_a_comment_of_several_lines_beside_marks_in_words(file):
    text = 'judge,team,score,comment\na,X,Agree,"Good,\nbut slow, long, and dull"\nb,X,Neutral,\n'
    assert means(file(text)) == {"X": 3.5}


RECORDS = [{"judge": "a", "team": "X", "score": 9}, {"judge": "b", "team": "X", "score": 6}]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"ratings": RECORDS}),
        json.dumps({"count": 2, "data": RECORDS}, indent=2),
        "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    ],
)
def test_json_objects_may_be_wrapped_or_indented(file, text):
    assert means(file(text, "r.json")) == {"X": 7.5}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("r.json", pd.DataFrame(RECORDS).to_json(), "orient='records'"),
        ("r.json", json.dumps({"first": RECORDS, "second": RECORDS}), "others nested in it"),
        ("r.xls", pd.DataFrame(RECORDS).to_html(), "a web page"),
        ("r.xlsx", "", "it is empty"),
        ("r.tsv", "team\tscore\nA\0\t4\n", "line 2 holds a NUL"),
        ("r.feather", "ARROW1\0\0", "Parquet or CSV"),
    ],
)
def test_a_refusal_names_what_the_file_is(file, name, text, cause):
    with pytest.raises(DataError, match=cause):
        commonscale.score(file(text, name))


def test_a_cell_that_is_merged_down_counts_in_each_row(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "r.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B1:D2", "Spring panel")
        sheet.write_row("B3", ["judge", "team", "score"])
        sheet.merge_range("B4:B5", "Ann")
        sheet.merge_range("B6:B7", "Bo")
        sheet.write_column("C4", "XYXYY")
        sheet.write_column("D4", [9, 5, 8, 4, 1])  # the last has no judge
    assert means(tmp_path / "r.xlsx") == {"X": 8.5, "Y": 4.5}


def test_unnamed_raters_of_several_files_are_named_by_file_and_line(file):
    files = [file("A,B\n4,2\n5,3\n", "may.csv"), file("A,B\n3,1\n", "june.csv")]
    raters = commonscale.score(files, rows="raters").raters
    assert set(raters["rater"]) == {"may, line 2", "may, line 3", "june, line 2"}


def test_a_dict_may_hold_a_series_of_mixed_types():
    assert means({"item": ["A", "A"], "rating": pd.Series([4, "5"])}) == {"A": 4.5}
