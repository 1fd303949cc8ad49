"""Which columns and rows of a real export hold the marks."""

import polars as pl
import pytest
from helpers import CASES, notes, scores

import commonscale
from commonscale import DataError, OptionError

EXPORTS = CASES / "exports"
TEAMS = ["Team A", "Team D", "Team B", "Team C"]
FIVE = ["Amara", "Bo", "Chen", "Dara", "Eli"]
PANEL = ["Ann", "Bo", "Cy"]


def read(source, **options):
    """Give the items from best to worst, and the raters in order of name."""
    result = commonscale.score(source, method="mean", **options)
    return list(result.items["item"]), sorted(result.raters["rater"])


def question(source, **options):
    with pytest.raises(DataError) as caught:
        commonscale.score(source, **options)
    return str(caught.value)


def panel(header, cells):
    """Make a table of four entries and three judges, with one more column."""
    rows = zip("ABCD", cells, ["8,8,9", "7,7,7", "6,5,6", "4,5,4"], strict=True)
    return f"Entry,{header},Ann,Bo,Cy\n" + "".join(f"{entry},{cell},{marks}\n" for entry, cell, marks in rows)


@pytest.mark.parametrize(
    ("name", "items", "raters"),
    [
        ("table_number.csv", list("ABCD"), PANEL),
        ("wide_extra_numbers.csv", ["Amber", "Cedar", "Birch"], ["R1", "R2", "R3"]),
        ("form_extra_question.csv", ["Cake 2", "Cake 3", "Cake 1"], ["R1", "R2", "R3"]),
        ("form_with_names.csv", ["Aurora", "Beacon"], ["Ann", "Bo"]),
        ("three_header_rows.csv", TEAMS, FIVE),
        ("two_header_rows.csv", ["Lemon", "Plum", "Fig"], ["101", "102", "103", "104"]),
        ("item_by_criterion.csv", TEAMS, FIVE),
        ("judge_by_criterion.xlsx", TEAMS, FIVE[:3]),
        ("review_slots.csv", list("ACDB"), [*PANEL, "Di"]),
        ("side_by_side.csv", ["Tea B", "Tea A"], ["R1", "R2", "R3"]),
        ("numeric_text_cell.csv", ["Amber", "Birch", "Elm", "Cedar"], ["R1", "R2", "R3"]),
        ("teams_named_notes.csv", ["Team Rank", "Notes", "Aurora"], PANEL),
        ("email_rater.csv", ["A", "B"], ["r1", "r2"]),
        ("ranks.csv", list("ABC"), ["j1", "j2", "j3"]),
    ],
)
def test_exports_need_no_option(name, items, raters):
    assert read(EXPORTS / name) == (items, raters)


def test_a_library_has_one_column_of_marks():
    assert scores(EXPORTS / "library_export.csv", method="mean") == {"Amber": 5, "Cedar": 3, "Birch": 1}


def test_the_note_says_what_was_taken_and_left_out():
    said = notes(EXPORTS / "table_number.csv")
    assert "The raters are 'Ann', 'Bo' and 'Cy'" in said
    assert "do not fit the marks in the others were left out: 'Table'" in said


@pytest.mark.parametrize(
    ("header", "cells"),
    [("Seiten", [120, 640, 300, 210]), ("Room", [1, 2, 3, 4]), ("How sure are you?", [9, 9, 3, 10])],
)
def test_other_numbers_are_no_judge(file, header, cells):
    assert read(file(panel(header, cells))) == (list("ABCD"), PANEL)


@pytest.mark.parametrize(
    ("header", "cells"), [("Tisch", [1, 12, 5, 9]), ("Table", [2, 7, 5, 9]), ("km", [31, 55, 40, 90])]
)
def test_numbers_that_could_be_marks_get_a_question(file, header, cells):
    path = file(panel(header, cells))
    assert f"ignore='{header}'" in question(path)
    assert read(path, ignore=header) == read(path, rows="items", rating=PANEL) == (list("ABCD"), PANEL)


@pytest.mark.parametrize("cells", [[3, 2, 1, 1], [90, 70, 60, 40], [1, 4, 9, 10]])
def test_a_judge_who_is_unlike_the_rest_stays(file, cells):
    assert read(file(panel("Di", cells)), scale=(0, 100))[1] == [*PANEL, "Di"]


def test_a_harsh_judge_needs_no_scale(file):
    assert read(file(panel("Di", [3, 2, 1, 1])))[1] == [*PANEL, "Di"]


@pytest.mark.parametrize("label", ["Max points", "Out of", "Points possible", "Max"])
def test_maximum_points_are_no_item(file, label):
    path = file(f"Entry,Ann,Bo,Cy\n{label},10,10,10\nA,8,8,9\nB,7,6,7\n")
    assert read(path) == (["A", "B"], PANEL)
    assert label in notes(path)


def test_names_alone_drop_nothing(file):
    assert read(file("Entry,Ann,Bo,Max\nA,5,4,9\nMedian,9,9,10\nB,3,2,7\n")) == (
        ["Median", "A", "B"],
        ["Ann", "Bo", "Max"],
    )
    assert read(file("Entry,Ann,Bo\nA,5,4\nB,3,2\nC,8,9\nMedian,5,4\n"))[0] == list("CAB")


def test_titles_with_a_shared_start_keep_their_names(file):
    path = file("Judge,Saga: One,Saga: Two,Who Is It?\nAnn,5,3,1\nBo,5,4,2\n")
    assert read(path)[0] == ["Saga: One", "Saga: Two", "Who Is It?"]


def test_criteria_can_be_picked_and_weighted():
    path = EXPORTS / "item_by_criterion.csv"
    assert scores(path, method="mean")["Team A"] == pytest.approx(4.1)
    assert scores(path, method="mean", rating="Impact")["Team A"] == pytest.approx(4.6)
    assert scores(path, method="mean", ignore="Novelty")["Team A"] == pytest.approx(4.6)
    assert scores(path, method="mean", rating={"Impact": 3, "Novelty": 1})["Team A"] == pytest.approx(4.35)


def test_either_part_of_a_header_can_be_the_criterion(file):
    table = "Judge,{0} [Elm],{0} [Oak],{1} [Elm],{1} [Oak]\nAnn,5,3,4,1\nBo,4,2,5,2\n"
    assert scores(file(table.format("Taste", "Texture")), method="mean") == {"Elm": 4.5, "Oak": 2}
    path = file(table.format("Wit", "Grit"))
    assert "rating=" in question(path)
    assert scores(path, method="mean", rating=["Wit", "Grit"]) == {"Elm": 4.5, "Oak": 2}


def test_raters_have_no_weights():
    with pytest.raises(OptionError, match="criteria"):
        commonscale.score(EXPORTS / "table_number.csv", rows="items", rating={"Ann": 2, "Bo": 1})


def test_slots_with_gaps_and_numbered_reviewers():
    columns = {
        "Paper": ["A", "B"],
        "Reviewer 1": [7, 8],
        "Score 1": [9, 5],
        "Reviewer 2": [8, None],
        "Score 2": [8, None],
    }
    assert read(pl.DataFrame(columns)) == (["A", "B"], ["7", "8"])


def test_slots_with_criteria(file):
    path = file("Paper,Judge 1,Wit 1,Grit 1,Judge 2,Wit 2,Grit 2\nA,Ann,9,7,Bo,8,8\nB,Bo,5,3,Cy,2,2\n")
    assert scores(path, method="mean") == {"A": 8, "B": 3}
    assert read(path)[1] == PANEL


def test_numbered_judges_are_no_slots(file):
    assert read(file("Team,Judge 1,Comment 1,Judge 2,Comment 2\nA,9,good,8,\nB,5,,4,thin\n"))[1] == [
        "Judge 1",
        "Judge 2",
    ]


def test_a_repeated_name_is_told_by_its_place(file):
    path = EXPORTS / "repeated_judge_columns.csv"
    assert "ignore= for each of '3' and '5'" in question(path)
    assert read(path, ignore=["3", "5"]) == (list("ABC"), ["Round1", "Round2"])
    assert read(file("Team,Judge,Judge\nA,9,8\nB,5,4\n"))[1] == ["Judge (column 2)", "Judge (column 3)"]


def test_tables_side_by_side_with_other_rows(file):
    path = file("Taster,Tea A,Tea B,,Taster,Tea A,Tea B\nR1,3,5,,R3,2,4\nR2,4,6,,R4,3,4\n")
    assert "side by side" in question(path)
    assert read(path, rows="raters", rater="5", rating=["6", "7"]) == (["Tea B", "Tea A"], ["R3", "R4"])


def test_an_author_is_no_rater(file):
    path = EXPORTS / "author_as_rater.csv"
    assert "rater='source'" in question(path)
    assert read(path, rater="source")[1] == ["m1", "m2", "m3"]
    assert read(file("author,title,rating\nAnn,A,5\nBo,A,4\nAnn,B,2\n"))[1] == ["Ann", "Bo"]


def test_one_title_with_two_years():
    assert "more than one 'year' for 'Harbour'" in notes(EXPORTS / "same_title.csv")
    assert commonscale.score(EXPORTS / "same_title.csv", item=["title", "year"]).items.height == 3


def test_ranks_in_a_wide_table(file):
    rows = "".join(f"j{at},1,2,3,4\nk{at},2,1,3,4\nm{at},1,3,2,4\n" for at in range(2))
    assert read(file("Judge,Rank [A],Rank [B],Rank [C],Rank [D]\n" + rows))[0] == list("ABCD")
    path = file("Judge,A,B,C,D\n" + rows)
    assert "lower_is_better=True" in question(path)
    assert read(path, lower_is_better=True)[0] == list("ABCD")
    assert read(path, scale=(1, 4))[0] == list("DCBA")


@pytest.mark.parametrize("header", ["Score (1-10)", "Score 1-10", "Score out of 10", "Score /10"])
def test_a_scale_in_the_header(file, header):
    assert scores(file(f"Judge,Team,Table,{header}\nAnn,A,1,9\nAnn,B,2,4\n"), method="mean") == {"A": 9, "B": 4}


def test_a_row_of_other_numbers_gets_a_question(file):
    path = file("Team,Ann,Bo,Cy\nA,5,3,4\nB,4,3,1\nDauer,45,62,38\n")
    assert "exclude_items='Dauer'" in question(path)
    assert read(path, exclude_items="Dauer") == (["A", "B"], PANEL)


@pytest.mark.parametrize(
    ("row", "others"),
    [
        ("Höchstpunktzahl,10,10,10", "Elm,8,10,9\nOak,6,5,7"),
        ("Tope,10,10,10", "Team A,8,10,9\nTeam B,6,5,7"),
        ("Tope,10,10,10", "Elm,5,3,4\nOak,4,3,1"),
        ("Tope,20,10,5", "Elm,18,7,5\nOak,12,5,3"),
    ],
)
def test_maximum_points_under_an_unknown_label_get_a_question(file, row, others):
    label = row.split(",")[0]
    for rows in ((row, others), (others, row)):
        path = file("Team,Ann,Bo,Cy\n" + "\n".join(rows))
        assert f"exclude_items='{label}'" in question(path)
        assert read(path, exclude_items={label})[0] == [line.split(",")[0] for line in others.split("\n")]
        assert read(path, scale=(0, 20))[0][0] == label


@pytest.mark.parametrize(
    "rows", ["Fir,10,10,10\nElm,8,9,7\nOak,6,5,7", "Fir,5,5,5\nElm,3,2,3\nOak,1,2,2", "C,10,10,10\nA,5,3,4\nB,4,3,1"]
)
def test_a_perfect_score_wins(file, rows):
    assert read(file("Team,Ann,Bo,Cy\n" + rows))[0][0] == rows.split(",")[0]


def tasting(headers, extra=("5", "5", "4", "5", "4")):
    """Make a table of five judges and three items, with more columns after those."""
    marks = ["4,3,2", "5,3,1", "4,2,2", "4,3,1", "3,3,2"]
    return f"Judge,{headers}\n" + "".join(f"{','.join(row)}\n" for row in zip(FIVE, marks, extra, strict=True))


@pytest.mark.parametrize(
    ("headers", "extra"),
    [
        ("Cake 1,Cake 2,Cake 3,Hunger", "55454"),
        ("Elm,Oak,Fir,Expertise", "55454"),
        ("Elm,Oak,Fir,Hungry?", "55454"),
        ("Taste of Elm,Taste of Oak,Taste of Fir,Mood", "55454"),
        ("Elm,Oak,Fir,¿Volverías el próximo año?", "55454"),
        ("Elm,Oak,Fir,Quality of the catering today", "55454"),
        ("Elm,Oak,Fir,Comments,Venue", ["fun,5", "long,5", ",4", ",5", ",4"]),
        ("Elm,Oak,Fir,Venue", "98797"),
        ("Elm,Oak,Fir,Höchstwert", "55555"),
    ],
)
def test_a_side_question_gets_a_question(file, headers, extra):
    path, (*items, side) = file(tasting(headers, extra)), headers.split(",")
    assert f"ignore='{side}'" in question(path)
    assert read(path, ignore=side)[0] == items[:3]
    assert read(path, rows="raters", rating=[*items[:3], side])[0][0] == side


@pytest.mark.parametrize(
    "headers",
    [
        "Elm,Oak,Fir,Yew",
        "Up,Heat,Jaws,The Lord of the Rings",
        "Mix 1,Mix 2,Mix 3,Control",
        "Team A,Team B,Team C,Team Rocket",
    ],
)
def test_a_last_item_is_no_side_question(file, headers):
    assert read(file(tasting(headers)))[0][0] == headers.split(",")[-1]


@pytest.mark.parametrize(
    ("headers", "cells", "raters"),
    [
        ("Timestamp", ["3/1/2026 10:00:01"] * 2, [0, 1]),
        ("Timestamp,Name", ["3/1/2026 10:00:01,Ann", "3/1/2026 10:00:09,Bo"], ["Ann", "Bo"]),
        (
            "ID,Start time,Completion time,Email,Name,Last modified time",
            [f"{at},3/1/26 10:0{at}:01,3/1/26 10:0{at}:40,anonymous,," for at in (1, 2)],
            ["1", "2"],
        ),
    ],
)
def test_anonymous_forms_need_no_option(file, headers, cells, raters):
    path = file(f"{headers},Elm,Oak,Fir\n{cells[0]},4,5,2\n{cells[1]},3,5,1\n")
    assert read(path) == (["Oak", "Elm", "Fir"], raters)
    assert "Not ranked" not in notes(path)


@pytest.mark.parametrize(
    ("headers", "cells"),
    [
        ("Timestamp,Name,Impact,Novelty", ["Elm", "Oak"]),
        ("Timestamp,Poster,Wit,Grit", ["Elm", "Oak"]),
        ("Timestamp,Poster number,Wit,Grit", [1, 2]),
        ("Timestamp,uid,iid,val", [1, 2]),
        ("Timestamp,Table,Wit,Grit", [1, 2]),
        ("Zeitstempel,Projektnummer,Idee,Vortrag", [1, 2]),
    ],
)
def test_a_form_that_may_name_its_item_gets_a_question(file, headers, cells):
    assert "rating=" in question(file(f"{headers}\n" + "".join(f"3/1/2026 10:00:01,{cell},4,5\n" for cell in cells)))


def test_a_later_blank_withdraws_a_mark_unless_each_row_is_for_one_item(file):
    options = {"method": "mean", "duplicates": "last"}
    assert scores(file("Judge,Elm,Oak\nAnn,5,3\nBo,2,3\nAnn,,3\n"), **options) == {"Oak": 3, "Elm": 2}
    assert scores(file("Judge,Elm,Oak\nAnn,5,\nBo,2,\nAnn,,3\n"), **options) == {"Elm": 3.5, "Oak": 3}


def test_side_questions_at_both_ends(file):
    path = file("Judge,Hunger,Cake 1,Cake 2,Cake 3,Mood\nAnn,5,3,1,2,4\nBo,4,4,2,2,5\n")
    assert "each of 'Hunger' and 'Mood'" in question(path)


def test_a_surveys_columns_can_be_named_by_their_codes(file):
    path = file(
        "StartDate,ResponseId,LocationLatitude,Q1_1,Q1_2,Q1_3,Q2\n"
        "Start Date,Response ID,Location Latitude,Your view of each logo - Elm,Your view of each logo - Oak,"
        "Your view of each logo - Fir,Design skill\n"
        "2026-03-01 10:00:00,R_a,4.2,4,3,2,5\n2026-03-01 10:01:00,R_b,5.1,5,3,1,5\n"
    )
    assert read(path) == (["Elm", "Oak", "Fir"], ["R_a", "R_b"])
    assert read(path, ignore="Q1_1")[0] == read(path, rows="raters", rating=["Q1_2", "q1_3"])[0] == ["Oak", "Fir"]


def test_unknown_words_get_one_question(file):
    rows, labels = ",Elm,Oak\nAnn,Gut,Mies\nBo,Gut,Mittel\nCy,Mittel,Mies\n", {"Gut": 3, "Mittel": 2, "Mies": 1}
    path = file("Judge" + rows)
    assert "labels=" in question(path)
    assert "rows=" not in question(path)
    assert read(path, labels=labels) == (["Elm", "Oak"], PANEL)
    assert "'Gut', 'Mittel' and 'Mies'" in question(file("Timestamp" + rows))
    path = file("Prüfer" + rows)
    assert "'Gut', 'Mittel' and 'Mies' are the marks" in question(path)
    assert read(path, rows="raters", labels=labels) == (["Elm", "Oak"], PANEL)


@pytest.mark.parametrize(
    "table",
    [
        "Team,Ann,,,Bo,,\n,Wit,Grit,Total,Wit,Grit,Total\nA,5,4,9,5,4,9\nB,3,3,6,1,1,2\n",
        "Judge,A Impact,A Novelty,B Impact,B Novelty\nAnn,5,4,3,3\nBo,5,4,1,1\n",
        "Team,First reviewer,First score,Second reviewer,Second score\nA,Ann,5,Bo,4\nB,Bo,1,Ann,3\n",
    ],
)
def test_other_spellings_of_criteria_and_slots(file, table):
    assert scores(file(table), method="mean") == {"A": 4.5, "B": 2}
    assert read(file(table))[1] == ["Ann", "Bo"]


def test_criteria_are_not_ranked(file):
    path = file("Judge,Being judged,Rate [Impact],Rate [Novelty]\nAnn,P,5,3\nBo,Q,4,2\n")
    assert "rating=" in question(path)
    assert scores(path, method="mean", item="Being judged", rating=["Impact", "Novelty"]) == {"P": 4, "Q": 3}


def test_places_are_ranks(file):
    assert read(file("judge,team,place\na,A,1\na,B,2\nb,A,1\nb,B,2\n"))[0] == ["A", "B"]


def test_labelled_marks_in_a_wide_table():
    assert read(EXPORTS / "agree_scale.csv") == (TEAMS, FIVE)
    assert read(EXPORTS / "fractions.csv")[1] == PANEL


def test_raters_who_rated_themselves(file):
    assert "rated themselves" in notes(EXPORTS / "self_rating.csv")
    assert "themselves" not in notes(file("user,movie,rating\n1,1,4\n1,2,3\n2,1,5\n"))


def test_criteria_may_have_different_maxima(file):
    path = file("Judge,A [Design],A [Pitch],B [Design],B [Pitch]\nAnn,45/50,5/5,30/50,2/5\nBo,41/50,3/5,20/50,4/5\n")
    assert scores(path, method="mean") == {"A": 23.5, "B": 14}


def long_panel(header="", cell=lambda row: ""):
    """Make a table of more entries than the layout's sample has rows."""
    rows = (f"E{row},{1 + row % 9},{1 + row % 8},{1 + row % 7}{cell(row)}\n" for row in range(300))
    return f"Entry,Ann,Bo,Cy{header}\n" + "".join(rows)


def test_a_column_that_starts_late_is_judged_too(file):
    path = file(long_panel(",Seiten", lambda row: f",{200 + 3 * row}" if row > 250 else ","))
    assert "ignore='Seiten'" in question(path)
    assert read(path, ignore="Seiten")[1] == PANEL
    assert read(file(long_panel(",Di", lambda row: f",{1 + row % 9}" if row > 250 else ",")))[1] == [*PANEL, "Di"]


def test_a_late_row_of_maximum_points(file):
    path = file(long_panel() + "Tope,10,10,10\n")
    assert "exclude_items='Tope'" in question(path)
    assert len(read(path, exclude_items="Tope")[0]) == 300


def test_ranks_of_many_items(file):
    path = file("Entry,Ann,Bo\n" + "".join(f"E{row},{300 - row},{300 - (row ^ 1)}\n" for row in range(300)))
    assert "lower_is_better=True" in question(path)
    assert set(read(path, lower_is_better=True)[0][:2]) == {"E298", "E299"}


def test_a_late_namesake(file):
    rows = "".join(f"u{row},Harbour,{1990 if row < 250 else 2020},{1 + row % 5}\n" for row in range(300))
    assert "more than one 'year' for 'Harbour'" in notes(file("user,title,year,rating\n" + rows))
