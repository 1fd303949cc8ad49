"""The report as a committee meets it: in Chromium and Firefox, with scripts on and off, on a phone and in print."""

import re
from decimal import Decimal

import polars as pl
import pytest
from browsers import PHONE
from helpers import EXAMPLE

import commonscale
from commonscale.report import section

NAMES = ".ranking > table > tbody > tr > th"
# The words that the layout has split over two lines.
BROKEN_WORDS = r"""[...document.querySelectorAll("summary, .winners bdi, .reasons bdi")].flatMap((each) =>
  [...each.firstChild.data.matchAll(/\p{L}+/gu)].filter((word) => {
    const range = document.createRange();
    range.setStart(each.firstChild, word.index);
    range.setEnd(each.firstChild, word.index + word[0].length);
    return range.getClientRects().length > 1;
  }).map((word) => word[0]))"""


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("pages"), pl.read_csv(EXAMPLE)
    commonscale.score(rows).report(folder / "six.html", cut=6)
    guests = rows.head(12).with_columns(judge=pl.format("Guest {}", pl.int_range(pl.len())))
    advised = commonscale.score(pl.concat([rows, guests]), method="zscore")
    assert ["min_rater_ratings"] in [note.options for note in advised.notes]
    advised.report(folder / "advised.html")
    long = rows.with_columns(
        pl.col("team") + ": Electroencephalographically aided internationalisation of telecommunications",
        pl.col("judge") + " Wolfeschlegelsteinhausen-Featherstonehaugh",
    )
    commonscale.score(long).report(folder / "long.html", cut=3)
    site = commonscale.score(commonscale.simulate("site", raters=300, items=60).ratings)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(section, "LISTED_BYTES", 12_000)
        site.report(folder / "written.html")
        patch.setattr(section, "WRITTEN_BYTES", (10_000, 10_000))
        site.report(folder / "packed.html")
    return folder


def test_a_row_opens_to_its_reason_in_words(tab, pages):
    tab.open(pages / "six.html")
    assert bool(tab.texts("input")) == tab.has_scripts
    assert tab.texts(".explanation") == []
    tab.click(".ranking summary", 1)
    assert "Gus marks about 1.6 higher than the others, so their 9 counts as 7.45." in tab.texts(".reasons td")
    *parts, score = map(Decimal, tab.texts(".reasons td:last-child"))
    assert sum(parts) == score == Decimal("7.00")
    tab.click(".ranking summary", 1)
    assert tab.texts(".explanation") == []
    tab.click(".raters summary", 3)
    assert tab.texts(".marks tbody tr")[0] == "9 1 7.45"


def test_the_winners_are_on_a_phones_first_screen(tab, pages):
    tab.open(pages / "six.html", PHONE)
    assert tab.texts(".winners b") == ["Foxglove", "Driftwood", "Kestrel", "Granite", "Cascade", "Lantern"]
    assert tab.text(".lead") == "All places look settled."
    assert tab.evaluate("document.querySelector('.winners').getBoundingClientRect().bottom") < PHONE[1]


def test_long_names_fit_a_phone(tab, pages):
    tab.open(pages / "long.html", PHONE)
    tab.click(".ranking summary")
    tab.click(".raters summary")
    edges = "[...document.querySelectorAll('td, th, li')].map((each) => each.getBoundingClientRect().right)"
    assert max(tab.evaluate(edges)) <= PHONE[0]
    assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE[0]
    assert tab.evaluate(BROKEN_WORDS) == []


def test_long_names_keep_their_words_on_a_tablet(tab, pages):
    for width in (720, 860, 1020):
        tab.open(pages / "long.html", (width, 1000))
        assert tab.evaluate(BROKEN_WORDS) == [], width


def test_a_packed_explanation_reads_as_a_written_one(tab, pages):
    seen = []
    for name in ("written.html", "packed.html"):
        tab.open(pages / name)
        if tab.has_scripts:
            tab.type(".ranking input", "Item 4")
        tab.click(".ranking summary", 2 if tab.has_scripts else 0)
        seen.append((tab.texts(NAMES), tab.texts(".reasons tr")))
    assert seen[0] == seen[1]
    assert "counts as" in seen[0][1][1]
    assert ("all do in a browser with JavaScript" in tab.text(".hint")) != tab.has_scripts


def test_no_flag_or_symbol_is_in_sight(tab, pages):
    for page in ("six.html", "advised.html"):
        tab.open(pages / page)
        assert not re.search(r"--\w|W_?(ratings|scale)|\w=", tab.text("main"))
    assert "a lone rating" in tab.text("main")


@pytest.mark.parametrize("has_scripts", [True, False])
def test_a_print_holds_the_reasons_and_whole_words(chromium, pages, has_scripts):
    with chromium.new_context(java_script_enabled=has_scripts, viewport={"width": 672, "height": 1000}) as context:
        page = context.new_page()  # as wide as A4 is within its margins
        page.goto((pages / "long.html").as_uri())
        page.emulate_media(media="print")
        assert page.locator(".reasons:visible").count() == 12
        assert page.evaluate(BROKEN_WORDS) == []
        assert page.evaluate("document.documentElement.scrollWidth") == 672
