"""The review workbook: what `plan` writes, and how it is read back after judges have had it."""

import re
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import fastexcel
import polars as pl
import pytest
import xlsxwriter

import commonscale
from commonscale import DataError, OptionError
from commonscale.core.roster import Roster
from commonscale.core.rubric import Rubric
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pipeline import read, read_roster
from commonscale.writing.review_record import RECORD_SHEET
from commonscale.writing.review_workbook import write_reviews

VERSION_1 = Path(__file__).parent / "golden" / "review_workbook_v1.xlsx"
RUBRIC = Rubric.of(["Impact=2", "Clarity:1-5"])
ROSTER = Roster(
    pl.DataFrame({"item": ["007", "7", "=1+1"], "title": ["Aurora", "Beacon", "Cascade"], "track": ["x", "x", "y"]}),
    pl.DataFrame({"rater": ["Annika", "Bogdan", "Cyrus", "Dagny"], "capacity": [2, 3, None, 1]}),
    conflicts=pl.DataFrame({"rater": ["Annika", "Dagny"], "item": ["=1+1", "7"]}),
    bids=pl.DataFrame({"rater": ["Bogdan"], "item": ["7"], "bid": [1.0]}),
)
MARKS = {
    ("Annika", "007"): (9, 3),
    ("Annika", "7"): (6, 3),
    ("Bogdan", "7"): (4.5, 3),
    ("Bogdan", "=1+1"): (2, 2),
    ("Cyrus", "=1+1"): (4, 1),
    ("Cyrus", "007"): (10, 4),
}
MEANS = {"007": 7.5, "7": 4.5, "=1+1": 2.5}
FIRST_ROW, TITLE, IMPACT = 4, 1, 3


def written(path, pairs=MARKS, roster=ROSTER, rubric=RUBRIC, **options):
    assignments = pl.DataFrame(list(pairs), ["rater", "item"], orient="row")
    return write_reviews(roster, assignments, path, rubric=rubric, **options)


def sheets_of(path):
    book = fastexcel.read_excel(path)
    loaded = {title: book.load_sheet(title, header_row=None, dtypes="string") for title in book.sheet_names}
    return {title: list(map(list, sheet.to_polars().rows())) for title, sheet in loaded.items()}


def save(sheets, path):
    with xlsxwriter.Workbook(path, {"strings_to_formulas": False, "in_memory": True}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return path


def fill(path, marks=MARKS, to=None):
    """Type the marks, and a comment where there is one more value, as a judge would."""
    sheets = sheets_of(path)
    for rows in sheets.values():
        rater = rows[0][0].removeprefix("Judge: ")
        for row in rows[FIRST_ROW:]:
            if typed := marks.get((rater, row[0])):
                start = next(at for at, hint in enumerate(rows[2]) if hint)
                row[start : start + len(typed)] = typed
    return save(sheets, to or path)


def means(source, **options):
    items = commonscale.score(source, method="mean", **options).items
    return pytest.approx(dict(zip(items["item"], items["score"], strict=True)))


def notes(source):
    return {note.kind: note for note in commonscale.score(source, method="mean").notes}


def only(*raters):
    return {pair: marks for pair, marks in MARKS.items() if pair[0] in raters}


def xml_of(path):
    with zipfile.ZipFile(path) as archive:
        return "".join(archive.read(name).decode() for name in archive.namelist())


@pytest.fixture
def blank(tmp_path):
    return written(tmp_path / "round1.xlsx")[0]


@pytest.fixture
def filled(blank):
    return fill(blank, to=blank.with_name("filled.xlsx"))


@pytest.fixture
def folder(tmp_path):
    written(tmp_path / "round1", one_file_each=True)
    return tmp_path / "round1"


def test_a_sheet_has_titles_criteria_checked_cells_and_comments(blank):
    sheets = sheets_of(blank)
    assert list(sheets) == ["Overview", "Annika", "Bogdan", "Cyrus", RECORD_SHEET]
    assert sheets["Annika"][2][IMPACT:-1] == ["1 to 10, weight 2", "1 to 5, weight 1"]
    assert sheets["Annika"][3] == ["Entry", "Title", "Track", "Impact", "Clarity", "Comment"]
    assert sorted(row[:2] for row in sheets["Bogdan"][FIRST_ROW:]) == [["7", "Beacon"], ["=1+1", "Cascade"]]
    checks = re.findall(r'type="decimal"[^>]*sqref="(.*?)"><formula1>(.*?)<.*?<formula2>(.*?)<', xml_of(blank))
    assert checks == [("D5:D6", "1.0", "10.0"), ("E5:E6", "1.0", "5.0")] * 3
    assert "<f>" not in xml_of(blank)


def test_the_order_is_random_and_follows_the_seed(tmp_path):
    roster = Roster(pl.DataFrame({"item": range(12)}), ROSTER.raters)
    pairs = [(rater, item) for rater in ("Annika", "Bogdan") for item in range(12)]
    first, again, other = (sheets_of(written(tmp_path / "r.xlsx", pairs, roster, seed=seed)[0]) for seed in (0, 0, 1))
    assert first == again
    assert first["Annika"] != other["Annika"]
    assert first["Annika"][FIRST_ROW:] != first["Bogdan"][FIRST_ROW:]


def test_it_is_read_with_no_options(filled):
    result = commonscale.score(filled, method="mean")
    assert result.items.select("item", "title", "track").row(0) == ("007", "Aurora", "x")
    assert means(filled) == MEANS
    assert result.notes == []
    assert result.settings == {"method": "mean", "scale": (1, 10), "seed": 0, "version": commonscale.__version__}
    assert commonscale.score(filled, **result.settings).items.equals(result.items)


def test_the_stored_file_of_version_1_is_read():
    assert means(VERSION_1) == MEANS
    assert read_roster(VERSION_1).rubric == RUBRIC
    assert read_roster(VERSION_1).conflicts.equals(ROSTER.conflicts)


def test_options_apply_as_to_any_table(filled):
    assert (
        means(filled, rating="Clarity") == means(filled, ignore="impact").expected == {"007": 3.5, "7": 3, "=1+1": 1.5}
    )
    assert means(filled, exclude_raters="Cyrus") == {"007": 7, "7": 4.5, "=1+1": 2}
    assert means(filled, where="track = 'y'") == {"=1+1": 2.5}
    assert means(filled, sheet="Annika") == {"007": 7, "7": 5}
    assert list(commonscale.score(filled, by="track", method="mean").groups) == ["x", "y"]


def test_the_direction_is_remembered(tmp_path):
    path = fill(written(tmp_path / "r.xlsx", rubric=RUBRIC._replace(lower_is_better=True))[0])
    result = commonscale.score(path)
    assert result.items["item"].to_list() == ["=1+1", "7", "007"]
    assert result.settings["lower_is_better"]


def test_half_filled_in(blank):
    fill(blank, only("Annika") | {("Bogdan", "7"): (4.5, 3)})
    assert means(blank) == {"007": 7, "7": 4.5}
    assert (
        notes(blank)["unfinished_raters"]
        == "Not finished: 'Bogdan' and 'Cyrus', with 3 of the 6 reviews still to come."
    )
    assert list(notes(blank)) == ["unfinished_raters", "unrated_items"]
    assert notes(blank)["unrated_items"].ids == {"item": ["=1+1"]}
    roster = read(blank, ReadingOptions()).roster
    assert {*roster.assigned.filter("done").drop("done").rows()} == {*only("Annika"), ("Bogdan", "7")}
    for table in ("items", "raters", "conflicts", "bids"):
        assert getattr(roster, table).equals(getattr(ROSTER, table))


def test_a_comment_without_marks_is_pointed_out(blank):
    fill(blank, MARKS | {("Cyrus", "007"): (None, None, "I taught them.")})
    assert notes(blank)["comments_without_marks"].ids == {"rater": ["Cyrus"], "item": ["007"]}


def test_not_filled_in_at_all(blank):
    with pytest.raises(DataError, match="holds no marks yet: none of its 6 reviews is filled in"):
        commonscale.score(blank)
    assert read_roster(blank).assigned["done"].to_list() == [False] * 6


def test_a_judges_file_holds_nothing_of_the_others(folder):
    assert sorted(file.stem for file in folder.iterdir()) == ["Annika", "Bogdan", "Cyrus", "_chair"]
    assert not re.search("Bogdan|Cyrus|Dagny|Cascade", xml_of(folder / "Annika.xlsx"))
    assert read_roster(folder / "Annika.xlsx").conflicts.rows() == [("Annika", "=1+1")]


def test_a_folder_or_a_list_of_judges_files(folder, tmp_path):
    files = [fill(folder / f"{rater}.xlsx") for rater in ("Annika", "Bogdan", "Cyrus")]
    (folder / "~$Annika.xlsx").write_text("a lock")
    save({"Budget": [["a", 1], ["b", 2]]}, folder / "budget.xlsx")
    assert means(folder) == means(files).expected == MEANS
    assert list(notes(folder)) == ["files_left_out"]
    assert list(notes(files)) == ["no_chair_file"]
    files[2].unlink()
    assert notes(folder)["unfinished_raters"].ids == {"rater": ["Cyrus"]}


def test_comments_are_kept_however_many_reviews_a_folder_holds(tmp_path):
    roster = Roster(pl.DataFrame({"item": range(150)}), ROSTER.raters)
    marks = {("Annika", str(item)): (1 + item % 9, f"On {item}.") for item in range(150)}
    fill(written(tmp_path, marks, roster, Rubric(), one_file_each=True)[1], marks)
    assert {*read(tmp_path, ReadingOptions()).reviews.texts["text"]} == {comment for _, comment in marks.values()}


def test_copies_count_once(blank, filled, tmp_path):
    annika = fill(blank, only("Annika"), tmp_path / "a.xlsx")
    others = fill(blank, only("Bogdan", "Cyrus") | {("Annika", "7"): ("6,0",)}, tmp_path / "b.xlsx")
    for files in ([blank, annika, others], [filled, shutil.copy(filled, tmp_path / "copy.xlsx")]):
        assert means(files) == MEANS
        assert not notes(files)
    with pytest.raises(OptionError, match="given twice"):
        commonscale.score([filled, filled])
    with pytest.raises(DataError, match=r"'Annika' marked '7' differently in .*a\.xlsx, sheet 'Annika', row \d and in"):
        commonscale.score([annika, fill(blank, {("Annika", "7"): (5, 3)})])


def test_a_later_round_supersedes_what_was_pending(blank, tmp_path):
    roster = read_roster(fill(blank, only("Annika", "Bogdan")))
    roster = replace(
        roster,
        raters=roster.raters.filter(pl.col("rater") != "Cyrus"),
        assigned=roster.assigned.filter("done"),
        round=2,
    )
    marks = {("Dagny", item): marks for (_, item), marks in only("Cyrus").items()}
    second = fill(written(tmp_path / "round2.xlsx", marks, roster)[0], marks)
    assert means([second, blank]) == MEANS
    assert not notes([second, blank])
    assert read_roster([second, blank]).raters["rater"].to_list() == ["Annika", "Bogdan", "Dagny"]
    assert "lack 4 reviews from before round 2" in notes(second)["earlier_rounds_missing"]


def test_rounds_on_different_scales_are_refused(filled, tmp_path):
    other = written(tmp_path / "other.xlsx", rubric=Rubric.of(scale=(1, 5), earlier=RUBRIC))
    with pytest.raises(DataError, match="differ in their criteria, weights, scales or direction"):
        commonscale.score([filled, *other])


def test_a_workbook_is_read_along_with_an_export(tmp_path):
    second = fill(written(tmp_path / "r.xlsx", [("Annika", "7")], rubric=Rubric())[0], {("Annika", "7"): (8,)})
    (export := tmp_path / "first.csv").write_text("Judge,Team,Score\nBogdan,7,4\nBogdan,007,5\n")
    assert means([export, second]) == {"7": 6, "007": 5}
    export.write_text("Team,Bogdan,Cyrus\n7,4,5\n007,5,6\n")
    with pytest.raises(DataError, match="needs a row for each review"):
        commonscale.score([export, second])


EDITS = {
    "rows sorted": lambda rows: rows[:FIRST_ROW] + rows[FIRST_ROW:][::-1],
    "header sorted with them": lambda rows: rows[:3] + rows[3:][::-1],
    "column inserted": lambda rows: [[None, *row[:IMPACT], 3, *row[IMPACT:]] for row in rows],
    "columns reversed": lambda rows: [row[::-1] for row in rows],
    "title deleted": lambda rows: [row[:TITLE] + row[TITLE + 1 :] for row in rows],
    "rows inserted": lambda rows: [["Back by Friday"], *rows[:5], [], *rows[5:]],
    "average below": lambda rows: [*rows, ["Average", None, None, 6, 3], [None, None, None, 55]],
    "decimal commas": lambda rows: [[cell and cell.replace("4.5", " 4,5 ") for cell in row] for row in rows],
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_sheets_may_be_edited_renamed_and_reordered(filled, edit):
    sheets = sheets_of(filled)
    sheets |= {title: edit(sheets[title]) for title in ("Annika", "Bogdan")}
    save(dict(zip(sheets, reversed(sheets.values()), strict=True)) | {"Notes": [["a", 1], ["b", 2]]}, filled)
    assert means(filled) == MEANS
    assert sorted(commonscale.score(filled).raters["rater"]) == ["Annika", "Bogdan", "Cyrus"]


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("3", "6", r"sheet 'Annika', row \d, column 'Clarity': 6 is outside the scale of 1 to 5"),
        ("9", "0,5", r"sheet 'Annika', row \d, column 'Impact': 0.5 is outside the scale of 1 to 10"),
        ("9", "8 or 9", r"sheet 'Annika', row \d, column 'Impact'.*'8 or 9'"),
        ("007", "07", r"row \d: '07' is not an entry of the plan"),
        ("007", None, r"row \d: '' is not an entry of the plan"),
        ("007", "7", "'7' stands beside the title of another entry"),
        ("Impact", "Effect", "sheet 'Annika' has no column 'Impact'"),
        ("Track", "impact", "more than one column 'Impact'"),
        ("Judge: Annika", None, "does not say whose it is"),
        ("Judge: Annika", "Judge: Dagny", "'Dagny' has a conflict of interest with '7'"),
    ],
)
def test_a_cell_that_cannot_be_trusted_is_named(filled, old, new, error):
    sheets = sheets_of(filled)
    sheets["Annika"] = [[new if cell == old else cell for cell in row] for row in sheets["Annika"]]
    with pytest.raises(DataError, match=error):
        commonscale.score(save(sheets, filled))


def test_a_stand_in_signs_the_sheet(filled):
    sheets = sheets_of(filled)
    sheets["Annika"][0][0] = "Judge: Zed"
    assert notes(save(sheets, filled))["unplanned_reviews"].ids == {"rater": ["Zed"]}


@pytest.mark.parametrize(
    ("row", "text", "error"), [(1, "2", "version 2, .* up to version 1. Upgrade"), (3, "|{}|", "has been changed")]
)
def test_a_newer_or_damaged_record_is_refused(filled, row, text, error):
    sheets = sheets_of(filled)
    sheets[RECORD_SHEET][row] = [text]
    with pytest.raises(DataError, match=error):
        commonscale.score(save(sheets, filled))


AWKWARD = [
    *("ann", "Ann", "ANN", "a/b", "a:b", "../up", "'quoted'", "History", "Overview", "_chair", "CON", ".x", "~$x"),
    *("x" * 70 + "1", "x" * 70 + "2", "\U0001f600" * 40, "=1+1", "007", "a  b", "Total", "Entry", "Judge: Bo", "NA"),
]


@pytest.mark.parametrize("name", ["r.xlsx", "folder"])
def test_any_text_can_be_an_id(tmp_path, name):
    roster = Roster(pl.DataFrame({"item": AWKWARD}), pl.DataFrame({"rater": AWKWARD}))
    marks = {(rater, AWKWARD[at - 1]): (1 + at % 9,) for at, rater in enumerate(AWKWARD)}
    files = written(tmp_path / name, marks, roster, Rubric(), one_file_each=name == "folder")
    assert len({fill(file, marks).name.casefold() for file in files}) == len(files)
    assert means(tmp_path / name) == {item: mark for (_, item), (mark,) in marks.items()}
    assert sorted(commonscale.score(tmp_path / name, method="mean").raters["rater"]) == sorted(AWKWARD)


@pytest.mark.parametrize("ids", [[2**60 + 1, 2], ["two\nlines", "bell\a"], ["a_x0041_", "<r>&</r>"]])
def test_ids_come_back_as_they_were_given(tmp_path, ids):
    roster = Roster(pl.DataFrame({"item": ids}), pl.DataFrame({"rater": ids}))
    [path] = written(tmp_path / "r.xlsx", zip(ids, ids, strict=True), roster, Rubric())
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:  # which leaves the ids' cells as they were written
        for name, xml in parts.items():
            archive.writestr(name, re.sub(rb'(<c r="B5" s="\d+")/>', rb"\1><v>5</v></c>", xml))
    result = commonscale.score(path, method="mean")
    assert {*result.items["item"]} == {*result.raters["rater"]} == {*ids}


def test_marks_are_never_overwritten(blank, filled, folder):
    written(blank, seed=1)
    written(folder, one_file_each=True, seed=1)
    fill(folder / "Cyrus.xlsx")
    before = {file: file.read_bytes() for file in blank.parent.rglob("*.xlsx")}
    for path, roster in [(filled, ROSTER), (folder, ROSTER), (blank, replace(ROSTER, round=2))]:
        with pytest.raises(OptionError, match="may hold marks or another round, so nothing was written"):
            written(path, roster=roster, one_file_each=path.is_dir())
    with pytest.raises(OptionError, match=r"Cyrus\.xlsx is from another plan"):
        written(folder, only("Annika", "Bogdan"), one_file_each=True)
    assert before == {file: file.read_bytes() for file in before}


@pytest.mark.parametrize("criteria", [[], ["a", "A"], "a=0", "a=x", "a:5-1", "=2", {"a": -1}, "Comment"])
def test_impossible_criteria_are_refused(tmp_path, criteria):
    with pytest.raises(OptionError, match="criteria="):
        written(tmp_path / "r.xlsx", rubric=Rubric.of(criteria))
