"""The pages for entrants and judges: what they hold, what they never hold, and the folder that they go to."""

import html
import re
import shutil

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from helpers import EXAMPLE, METHODS, run, scores

import commonscale
from commonscale.reading import reviews
from commonscale.report.feedback.redaction import Redactor
from commonscale.writing.file_names import file_stems

PANEL = """judge,team,Title,Impact,Design,Comments,Comments for the committee,Notes,Budget
Gus Okafor,Aurora,Night lights,9,7,"Lovely demo. Better than Beacon! - Gus",SECRET,SECRET,SECRET
Gus Okafor,Beacon,Harbour watch,8,6,Needs tests <script>,SECRET,,SECRET
Hilda Müller,Aurora,Night lights,5,,"I agree with OKAFOR and Zoltan.
Unlike harbour watch, Aurora works. H.M.",,,SECRET
Hilda Müller,Beacon,Harbour watch,3,4,,,,SECRET
Zoltan,Aurora,Night lights,1,1,CONFLICTED,,,SECRET
"""
CRITERIA = {"rating": ["Impact", "Design"]}


def pages(source, folder, audience="entrants", **options):
    """Give the text of each page, by its file's name."""
    commonscale.score(source, **options).feedback(folder)
    bodies = {path.stem: path.read_text().partition("<body>")[2] for path in (folder / audience).iterdir()}
    return {name: " ".join(html.unescape(re.sub("<.*?>", " ", body)).split()) for name, body in bodies.items()}


def test_an_entrant_reads_marks_comments_and_reasons_and_nothing_else(file, tmp_path):
    options = CRITERIA | {"exclude_raters": "Zoltan", "keep": "Budget"}
    found = pages(file(PANEL), tmp_path, **options)
    assert f"Your score is {scores(file(PANEL), **options)['Aurora']:.2f}" in found["Aurora"]
    assert "Aurora Night lights" in found["Aurora"]
    assert "Review 1 mark 8 Impact 9 Design 7 Lovely demo. Better than [another entry]! - [a judge]" in found["Aurora"]
    assert "Impact 5 Design not marked I agree with [a judge] and [a judge]." in found["Aurora"]
    assert "Unlike [another entry], Aurora works. [a judge]" in found["Aurora"]
    assert "This judge marks about" in found["Aurora"]
    assert "Needs tests <script>" in found["Beacon"]
    whole = (tmp_path / "entrants" / "Aurora.html").read_text()
    assert not re.search("(?i)gus|okafor|hilda|müller|zoltan|secret|conflicted|beacon|harbour|needs tests", whole)


@pytest.mark.parametrize(
    "text",
    [
        "team,Ann,Ann comments,Bo,Comments from Bo,Ann private comments\nP1,7,one,5,two,SECRET\nP2,4,three,3,,SECRET",
        "team,Ann,Comments,Bo,Comments\nP1,7,one,5,two\nP2,4,three,3,",
        "judge,P1,P1 [Feedback],P2,P2 [Feedback],Any comments?\nAnn,7,one,4,three,SECRET\nBo,5,two,3,,SECRET",
        "team,Reviewer 1,Score 1,Comment 1,Reviewer 2,Score 2,Comment 2\nP1,Ann,7,one,Bo,5,two\nP2,Bo,3,,Ann,4,three",
        "judge,team,score,Feedback to the team,Comments to judges\n"
        "Bo,P1,5,two,SECRET\nAnn,P1,7,one,\nAnn,P2,4,three,\nBo,P2,3,,",
    ],
)
def test_comments_find_their_marks_in_any_layout(text, file, tmp_path):
    found = pages(file(text), tmp_path)
    assert "Review 1 mark 7 one Review 2 mark 5 two The reason" in found["P1"]
    assert "Review 1 mark 4 three Review 2 mark 3 The reason" in found["P2"]
    assert not re.search("SECRET|Ann|Bo", found["P1"] + found["P2"])


def test_other_names_of_judges_and_entries_are_withheld_too(file, tmp_path):
    text = "judge,Name,team,score,Title,Comment\nJ1,Ann Lee,P1,7,Superb,Ask Lee\nJ2,Bo,P1,5,Dull,\nJ1,Ann Lee,P2,5,,\n"
    assert not re.search("Lee|Superb|Dull", pages(file(text), tmp_path)["P1"])
    assert "Ann" not in pages(file(text.replace("J1", "ann.lee@example.org")), tmp_path, keep="Name")["P2"]


def test_review_workbooks_need_no_options_and_are_never_overwritten(tmp_path):
    rounds = [shutil.copy(EXAMPLE.with_name(f"invented_round{number}.xlsx"), tmp_path) for number in (1, 2)]
    result, found = commonscale.score(rounds), pages(rounds, tmp_path)
    for item, title, n in result.items.select("item", "title", "n").rows():
        assert f"{item} {title} Your score" in found[item]
        assert len(re.findall(r"Review \d mark [\d.]+ Impact \d+ Feasibility \d+ [A-Z][^.]+\. ", found[item])) == n
    assert not re.search("|".join(result.raters["rater"]), " ".join(found.values()))
    with pytest.raises(commonscale.OptionError, match="review workbook"):
        result.write(rounds[0])


def test_a_faulty_comment_stops_the_feedback_and_not_the_scoring(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "marks.xlsx") as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([("judge", "team", "score", "Comment"), ("Ann", "A", 3), ("Ann", "B", 4, "Fine")]):
            sheet.write_row(at, 0, row)
        sheet.write_formula("D2", "=-good", None, "#NAME?")
    result = commonscale.score(tmp_path / "marks.xlsx")
    with pytest.raises(commonscale.DataError, match="a cell holds an error"):
        result.feedback(tmp_path)
    nested = pd.DataFrame({"item": ["A", "B"], "rating": [1, 2], "comments": [["Fine"], None]})
    assert scores(nested, method="mean") == {"A": 1, "B": 2}


def test_a_replaced_review_takes_its_comment_along(file, tmp_path):
    source = file("judge,team,score,Why\nAnn,P1,2,old\nAnn,P1,7,new\nAnn,P2,5,\n")
    assert "mark 7 new The reason" in pages(source, tmp_path, duplicates="last", comments="Why")["P1"]
    assert "mark 4.5 old new The reason" in pages(source, tmp_path, comments="Why")["P1"]
    assert "'Why'" in commonscale.score(source).feedback(tmp_path)[1]


def test_a_large_source_reads_comments_only_when_they_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr(reviews, "_MOST_ROWS", 100)
    ratings = commonscale.simulate("panel").ratings.with_columns(comment=pl.lit("Fine work"))
    assert commonscale.score(ratings)._reading.reviews.rows is None
    with pytest.raises(commonscale.DataError, match="comments='comment'"):
        commonscale.score(ratings).feedback(tmp_path)
    assert all("Fine work" in page for page in pages(ratings, tmp_path, comments="comment").values())


@pytest.mark.parametrize("method", METHODS)
def test_the_parts_add_up_to_the_score(method, tmp_path):
    for page in pages(EXAMPLE, tmp_path, method=method, lower_is_better=True).values():
        *parts, total = map(
            float, re.findall(r"(?:%|\.|Your score) (-?\d+\.\d\d)(?= [A-Z])", page.partition("Adds")[2])
        )
        assert sum(parts) == pytest.approx(total)
        assert "Lower is better" in page


def test_a_judge_sees_their_marks_beside_the_others(tmp_path):
    ratings, page = pl.read_csv(EXAMPLE), pages(EXAMPLE, tmp_path, "judges")["Gus"]
    others = ratings.filter(pl.col("judge") != "Gus", team="Driftwood")["score"].mean()
    assert f"Driftwood 9 {others:.2f}" in page
    assert re.search(r"You mark about 1\.\d higher", page)
    assert "Hilda" not in page


@pytest.mark.parametrize("options", [{"rating": ["Ann", "Bo"], "item": "team"}, {"rating": "Bo", "by": "who"}])
def test_judges_stay_unnamed_where_they_were_not_read_as_raters(options, tmp_path):
    ratings = {"team": ["P1", "P1", "P2"], "Ann": [1, 2, 3], "Bo": [2, 3, 5], "who": ["Ann", "Bo", "Bo"]}
    assert not re.search("Ann|Bo", pages(ratings, tmp_path, **options)["P1"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It will work, says Will. thanks, will", "It will work, says [a judge]. thanks, [a judge]"),
        ("Jose's point, as ana lima said", "[a judge]'s point, as [a judge] said"),
        ("Write to me@example.org", "Write to [an address]"),
        ("很好，王伟说", "很好，[a judge]说"),  # noqa: RUF001
        ("Judge 3 gave 3 to team 7, and 7 to team 8", "[a judge] gave 3 to [another entry], and 7 to team 8"),
        ("Sun Farm beats Sun", "Sun Farm beats [another entry]"),
        ("Good (WS)", "Good ([a judge])"),
    ],
)
def test_names_are_found_in_their_usual_forms(text, expected):
    redact = Redactor(["Will Stone", "José", "ana.lima@example.org", "王伟", "3"], ["7", "8", "Sun", "Sun Farm"])
    assert redact(text, ["8", "Sun Farm"]) == expected


def test_file_names_are_safe_and_distinct_everywhere():
    keys = ["../up", "up", "a/b", "a:b", "A b", "CON", "nul.txt", "...", "?", "x" * 300, "x" * 301, "𝒜" * 99, "Plain"]  # noqa: RUF001
    stems = file_stems(keys)
    assert len({stem.casefold() for stem in stems}) == len(keys)
    assert all(re.fullmatch(r"\w[\w-]*", stem) and len(stem.encode()) < 240 for stem in stems)
    assert "CON" not in stems
    assert stems[-1] == "Plain"


def test_a_second_run_removes_stale_pages_and_no_other_file(tmp_path):
    assert run("feedback", EXAMPLE, "-o", tmp_path).returncode == 0
    entrants = tmp_path / "entrants"
    (entrants / "edited.html").write_bytes((entrants / "Aurora.html").read_bytes())
    done = run("feedback", EXAMPLE, "-o", tmp_path, "--exclude-items", "Aurora", "--exclude-raters", "Gus")
    assert "Removed 2 pages" in done.stderr
    listed = {tmp_path / name for name in pl.read_csv(tmp_path / "entrant-pages.csv")["feedback_page"]}
    assert set(entrants.iterdir()) - listed == {entrants / "edited.html"}
    assert not (tmp_path / "judges" / "Gus.html").exists()

    (entrants / "Aurora.html").write_text("mine")
    done = run("feedback", EXAMPLE, "-o", tmp_path)
    assert (done.returncode, (entrants / "Aurora.html").read_text()) == (2, "mine")
    assert all(path.exists() for path in listed)
    assert "Cannot write" in run("feedback", EXAMPLE, "-o", entrants / "edited.html").stderr
