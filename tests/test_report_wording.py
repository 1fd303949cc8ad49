"""What the report says, and what an anonymous one must not."""

import html
import json
import re
from decimal import Decimal
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from helpers import EXAMPLE, METHODS, frame

import commonscale
from commonscale.analysis.reasons import reasons_table, sentence
from commonscale.core.messages import anonymised
from commonscale.report import page as page_module
from commonscale.report import section
from commonscale.report.kinds import PLOTS

PANEL = pl.read_csv(EXAMPLE)
JUDGES = "|".join(PANEL["judge"].unique())


@pytest.fixture
def written(tmp_path, monkeypatch):
    """Gives the HTML of a result's report. Its plots are drawn but not rendered, which is most of the time."""
    monkeypatch.setattr(section, "inline", lambda figure, _: " ".join(map(str, figure.findobj())))

    def write(result, **options):
        result.report(tmp_path / "r.html", **options)
        return (tmp_path / "r.html").read_text()

    return write


def text_of(page, start="<main>", end="</main>"):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", page.split(start)[1].split(end)[0])).split())


def outcome_of(page):
    return text_of(page, 'aria-label="The outcome">', "</section>")


@pytest.mark.filterwarnings("ignore::commonscale.ConvergenceWarning")
@pytest.mark.parametrize("lower_is_better", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_the_shown_parts_add_up_to_the_shown_score(method, lower_is_better):
    result = commonscale.score(commonscale.simulate("panel").ratings, method=method, lower_is_better=lower_is_better)
    (found,) = result._findings
    for most in (None, np.arange(60) % 3):
        items = reasons_table(found.fitted, found.order, most=most).partition_by("item")
        assert [sum(Decimal(f"{adds:.2f}") for adds in parts["adds"]) for parts in items] == [
            Decimal(f"{score:.2f}") for score in result.items["score"]
        ]
        assert {parts["percent"].sum() for parts in items} == {100}
        assert [parts["n"].sum() for parts in items] == result.items["n"].to_list()


@pytest.mark.parametrize("lower_is_better", [False, True])
def test_a_reason_says_which_way_the_marks_lean_and_can_be_anonymous(lower_is_better):
    (found,) = commonscale.score(PANEL, lower_is_better=lower_is_better)._findings
    parts = reasons_table(found.fitted, found.order)
    assert (parts.filter(kind="higher").select(pl.col("rating") > pl.col("converted")).to_series()).all()
    assert (parts.filter(kind="lower").select(pl.col("rating") < pl.col("converted")).to_series()).all()
    reason = sentence(parts.filter(rater="Gus", kind="higher").row(0, named=True))
    assert anonymised(reason, {"Gus": "Judge A"}).startswith("'Judge A' marks about 1.")


def test_the_most_rated_items_list_ratings_too(written, monkeypatch):
    monkeypatch.setattr(section, "LISTED_BYTES", 5_000)
    monkeypatch.setattr(section, "WRITTEN_BYTES", (0, 0))
    page = written(commonscale.score(commonscale.simulate("site", raters=500, items=100).ratings))
    packed = json.loads(re.search('json">(.*?)</script>', page)[1])
    assert len(packed["items"]) > 90
    assert all("{rater}" in packed["sentences"][parts[0][0]] for parts in packed["items"])


def test_open_places_are_marked(written):
    outcome = outcome_of(written(commonscale.score(PANEL), cut=3))
    assert re.search(r"3 Kestrel open, \d\d% chance 6.57", outcome)
    assert "1 Foxglove 7.43" in outcome
    assert "From below the line, Granite, Cascade and Lantern could still get in." in outcome


def test_a_tie_for_the_last_place_is_open(written):
    outcome = outcome_of(written(commonscale.score(frame("j,A,9; j,B,5; j,C,5; j,D,1"), method="mean"), cut=2))
    assert "1 place of the 2 is still open. B and C tie for 1 place." in outcome


def test_tied_averages_take_nothing_out_and_numbers_are_not_counts(written):
    lucky = [(f"once{item}", item, 10) for item in range(10, 40)]
    known = [
        (f"r{rater}", item, mark - rater % 2) for rater in range(30) for item, mark in enumerate([10, 10, 3, 2, 4])
    ]
    outcome = outcome_of(written(commonscale.score(frame(lucky + known), method="bayesian"), cut=2))
    assert "By plain averages, 30 items would tie for the top 2." in outcome
    assert "the scores bring Item 0 and Item 1 into the top 2." in outcome
    assert " out" not in outcome


@pytest.mark.parametrize("header", ["title", "project"])
def test_titles_stand_for_codes(written, header):
    coded = PANEL.with_columns(pl.col("team").alias(header), team=pl.col("team").rank("dense"), track=pl.lit("Open"))
    result = commonscale.score(coded, item="team", keep=["track", header])
    page = written(result, cut=3)
    assert "bring Kestrel into the top 3, and take Granite out" in outcome_of(page)
    assert "<summary>Foxglove</summary></details><small>Open · 6</small>" in page
    assert result.plot().axes[0].get_yticklabels()[0].get_text() == "Foxglove"


def test_items_that_share_a_title_stay_apart(written):
    rows = frame("j,1,9; j,2,5; j,3,1").with_columns(title=pl.Series(["Dune", "Dune", None]))
    labels = re.findall("<summary>(.*?)</summary>", written(commonscale.score(rows, keep="title")))
    assert labels[:3] == ["Dune (1)", "Dune (2)", "Item 3"]


def test_the_criteria_are_named_with_their_weights(written):
    rows = PANEL.rename({"score": "Impact"}).with_columns(Style=pl.col("Impact") // 2 + 1)
    outcome = outcome_of(written(commonscale.score(rows, rating={"Impact": 2, "Style": 1})))
    assert re.search(r"weighted average of these criteria: Impact \(weight [\d.]+\), Style \(", outcome)


def test_lower_is_better_is_said_with_the_winners(written):
    page = written(commonscale.score(PANEL, lower_is_better=True), cut=2)
    assert "Lower scores are better." in text_of(page, 'class="lead">', "</p>")


def test_notes_give_a_committee_no_flags(written):
    result = commonscale.score(frame("j,A,10; k,B,8; l,B,9; m,B,9; n,B,8; o,B,9; k,C,2; l,C,3; m,C,2"), method="mean")
    assert any(note.options for note in result.notes)
    outcome = outcome_of(written(result))
    assert "A leads on only 1 rating" in outcome
    assert not re.search("--|setting|=", outcome)


def test_every_group_is_named_and_notes_on_the_file_come_before_all(written, monkeypatch, file):
    monkeypatch.setattr(page_module, "MOST_GROUPS", 2)
    rows = "".join(f"{judge},{track}{n},{n},{track}\n" for track in "xyz" for judge in ("Al", "Bo") for n in (1, 2))
    result = commonscale.score(file(f"judge,team,score,track\n{rows}Al,z3,,z\n"), by="track")
    groups = text_of(page := written(result), 'class="groups">', "</section>")
    assert "xx2 yy2 zz2" in groups
    assert "only the first 2 have their full ranking" in groups
    assert "Worth knowing about all groups" in groups
    assert "Worth knowing" not in outcome_of(page)


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (PANEL.with_columns(room="Table of " + pl.col("judge")), {"by": "room"}),
        (PANEL.with_columns(room=pl.col("judge"), judge=pl.col("judge") + " Berg"), {"by": "room"}),
        (PANEL.rename({"judge": "room"}), {"by": "room"}),
        (PANEL.with_columns(Hilda=pl.col("team") < "G"), {"by": "Hilda"}),
        (PANEL.rename({"score": "Hilda"}), {"rating": "Hilda"}),
        (PANEL.rename({"score": "Hilda"}), {}),
        (PANEL.with_columns(lead=pl.first("judge").over("team")), {"keep": "lead", "rater": "judge"}),
        (PANEL.pivot("judge", index="team"), {"rating": ["Hilda", "Gus", "Mateo"], "rows": "items"}),
        (PANEL.pivot("judge", index="team"), {"rating": {"Hilda": 2, "Gus": 1}}),
    ],
)
def test_anonymous_leaves_no_name_whatever_option_brings_it(written, rows, options):
    assert re.findall(JUDGES, written(commonscale.score(rows, **options), anonymous=True)) == []


@pytest.mark.parametrize(
    ("rater", "item", "options"),
    [("Student {}", "Student {}", {}), ("10{}", "10{}", {}), ("Student {}", "Essay {}", {"keep": "author"})],
)
def test_anonymous_peer_review_shows_no_rater_and_no_single_mark(written, rater, item, options):
    rows = [
        (rater.format(by), item.format(of), 5 if by == 0 else 1 + (of + by % 2) % 9, rater.format(of))
        for by, of in permutations(range(7), 2)
    ]
    result = commonscale.score(pl.DataFrame(rows, ["rater", "item", "rating", "author"], orient="row"), **options)
    page = written(result, anonymous=True)
    assert not re.search(r"Rater \d|</b> (gave \d|marks)", page)
    assert 'class="listing raters"' not in page
    assert page.count("Its 6 marks average") == 7
    assert "gave every item the same mark" in page


def test_anonymous_keeps_the_raters_and_groups_of_other_panels(written):
    rows = PANEL.with_columns(track=pl.when(pl.col("team") < "G").then(pl.lit("Health")).otherwise(pl.lit("Energy")))
    page = written(commonscale.score(rows, by="track"), anonymous=True)
    assert '<h2 class="group">Health</h2>' in page
    assert re.search(r"Rater \d</bdi></b> marks about", page)


def test_plots_have_titles_and_scales_names_the_raters():
    result = commonscale.score(PANEL)
    assert all(result.plot(kind).get_suptitle() for kind in PLOTS)
    assert result.plot("conversion", rater="Gus").get_suptitle() == "What marks by Gus count as"
    assert {text.get_text() for text in result.plot("scales").axes[0].get_legend().get_texts()} > set(PANEL["judge"])
