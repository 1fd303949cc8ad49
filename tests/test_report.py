"""The report, in a real browser; and the plots."""

import re
import shlex
from xml.etree import ElementTree

import polars as pl
import pytest
from helpers import CASES, EXAMPLE, METHODS, frame, run
from matplotlib.figure import Figure

import commonscale
from commonscale.report import section
from commonscale.report.kinds import PLOTS

HOSTILE = [
    "</script><script>window.ran=1</script>",
    "<img src=x onerror=window.ran=1>",
    "$\\oops{$ & <!--",
    "日本語\x1b",
]
ROWS = ".ranking > table > tbody > tr:not(.explanation)"


@pytest.fixture
def opened(chromium, tmp_path):
    """Opens a result's report. No test may see an error in the console, or a request."""
    page, faults, path = chromium.new_page(), [], tmp_path / "report.html"
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))

    def open_report(result, **options):
        result.report(path, **options)
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert faults == []


def names(page):
    return page.locator(f"{ROWS} > th").all_text_contents()


def hostile_panel():
    rows = pl.read_csv(EXAMPLE)
    return rows.with_columns(
        pl.col("judge").replace(["Hilda", "Gus", "Mateo", "Noor"], HOSTILE),
        pl.col("team").replace(["Foxglove", "Driftwood", "Granite", "Beacon"], HOSTILE),
    )


def explained(page, row=0):
    page.locator(f"{ROWS} summary").nth(row).click()
    return [
        line.locator("> *").all_text_contents() for line in page.locator(".reasons:visible > :not(thead) > tr").all()
    ]


def test_the_outcome_and_the_ranking(opened):
    result = commonscale.score(EXAMPLE)
    page = opened(result, cut=3, compare=True)
    outcome = " ".join(page.inner_text(".outcome").split())
    assert "the scores bring Kestrel into the top 3, and take Granite out" in outcome
    assert names(page) == result.items["item"].to_list()
    assert page.inner_text("tr.cut th") == "Kestrel"
    assert commonscale.compare(EXAMPLE).verdict in page.inner_text("main")


def test_the_outcome_without_a_cut(opened):
    outcome = " ".join(opened(commonscale.score(EXAMPLE)).inner_text(".outcome").split())
    assert "Foxglove leads with a score of 7.43" in outcome
    assert "By plain averages, Driftwood would lead" in outcome


def test_sorting_and_searching(opened):
    result = commonscale.score(EXAMPLE)
    page = opened(result)
    page.get_by_role("button", name="Plain average").click()
    assert names(page) == result.items.sort("mean", descending=True, maintain_order=True)["item"].to_list()
    for descending in (False, True):
        page.get_by_role("button", name="Item").click()
        assert names(page) == result.items["item"].sort(descending=descending).to_list()
    page.get_by_placeholder("Search items").fill("AN")
    assert names(page) == ["Lantern", "Granite"]
    page.get_by_placeholder("Search items").fill("zzz")
    assert (names(page), page.inner_text(".ranking [role=status]")) == ([], "Nothing matches.")


def test_a_row_opens_and_closes_by_keyboard(opened):
    page = opened(commonscale.score(EXAMPLE))
    page.get_by_role("button", name="Places moved").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.locator(".reasons:visible b").all_text_contents() == ["Mateo", "Hilda", "Priya"]
    page.keyboard.press("Space")
    assert page.locator(".explanation:visible").count() == 0


def test_choosing_a_rater(opened):
    result = commonscale.score(EXAMPLE)
    page = opened(result)
    page.locator(".raters summary", has_text="Hilda").click()
    converted = result.marks().filter(rater="Hilda")["converted"].reverse()
    assert page.locator(".marks:visible td:last-child").all_text_contents() == [f"{value:.2f}" for value in converted]


@pytest.mark.filterwarnings("ignore::commonscale.ConvergenceWarning")
@pytest.mark.parametrize("method", METHODS)
def test_sampled_explanations_add_up_and_say_so(opened, monkeypatch, method):
    monkeypatch.setattr(section, "LISTED_BYTES", 20_000)
    monkeypatch.setattr(section, "ROW_BYTES", 15_000)
    result = commonscale.score(
        commonscale.simulate("site", raters=500, items=100).ratings, method=method, lower_is_better=True
    )
    page = opened(result)
    at = result.items["n"].head(20).arg_max()
    *parts, total = explained(page, at)
    assert any(re.match(r"The other [\d,]+ marks average", part[0]) for part in parts)
    assert total[-1].strip() == f"{result.items['score'][at]:.2f}"
    assert sum(float(part[-1]) for part in parts) == pytest.approx(float(total[-1]), abs=1e-9)
    text = " ".join(page.inner_text("main").split())
    assert re.search(rf"holds the first \d\d of {len(result.items)} items, and its explanations list a sample", text)
    assert "Of the 500 raters, these are the 200 with the most ratings" in text
    page.locator(".ranking").get_by_text("Show more").click()
    assert names(page)[25:60] == [f"Item {item}" for item in result.items["item"][25:60]]


def test_ids_are_never_markup(opened):
    page = opened(commonscale.score(hostile_panel()), cut=3, title=HOSTILE[0])
    assert names(page)[:2] == HOSTILE[:2]
    assert any(part[0].startswith(HOSTILE[0]) for part in explained(page))
    assert page.title() == HOSTILE[0]
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 2
    assert page.evaluate("window.ran") is None


@pytest.mark.parametrize(
    "rows", ["j,A,7", "j,A,7; k,A,7; k,B,7", "j,A,1; j,B,2", "j,A,1; k,B,0; l,B,1", "j,A,1e-9; k,A,3e-9; k,B,2e-9"]
)
def test_degenerate_data_gets_a_page(opened, rows):
    for source in (frame(rows), frame(rows).drop("rater")):
        page = opened(commonscale.score(source), cut=5)
        assert explained(page)[-1][0].startswith("Score")
        assert not re.search(r"\b(nan|none|null|undefined\b(?!,))", page.inner_text("main"), re.IGNORECASE)


def test_groups_and_a_phone(opened):
    rows = pl.read_csv(EXAMPLE).with_columns(
        track=pl.when(pl.col("team") < "G").then(pl.lit("early")).otherwise(pl.lit("late"))
    )
    page = opened(commonscale.score(rows.with_columns(pl.col("team") + "x" * 90), by="track"), cut=2)
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.locator("h2.group").all_text_contents() == ["early", "late"]
    assert explained(page, 6)[-1][0].startswith("Score")
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_anonymous_leaves_no_name_in_the_file(file, tmp_path):
    extra = "Hilda,Foxglove,4\nhilda,Aurora,3\n" + "".join(
        f"O'Brien,{team},5\n" for team in ["Aurora", "Beacon", "Cascade", "Ember", "Granite"]
    )
    path = file("Collected by Gus\n" + EXAMPLE.read_text() + extra, "Noor.csv")
    texts = []
    for flags in ([], ["--anonymous"]):
        assert run("report", path, "--cut", 3, "--compare", "-o", tmp_path / "r.html", *flags).returncode == 0
        texts.append((tmp_path / "r.html").read_text())
    judges = {*pl.read_csv(EXAMPLE)["judge"], "hilda", "Brien"}
    assert [{judge for judge in judges if re.search(rf"\b{judge}\b", text)} for text in texts] == [judges, set()]
    assert re.search(r"1 rater \(<b><bdi>Rater \d</bdi></b>\) gave every item the same mark", texts[1])
    assert re.findall("<tr><td>1<th>.*", texts[0]) == re.findall("<tr><td>1<th>.*", texts[1]) != []


@pytest.mark.parametrize("options", [{}, {"method": "bayesian", "bootstrap": 20}])
def test_anonymous_keeps_the_intervals_and_chances(options, tmp_path):
    rows = []
    for anonymous in (False, True):
        commonscale.score(EXAMPLE, **options).report(tmp_path / "r.html", cut=3, anonymous=anonymous)
        rows.append(re.findall(r"<tr.*<td>\d+<th>.*", (tmp_path / "r.html").read_text()))
    assert rows[0] == rows[1]
    assert len(rows[0]) == 12
    assert " to " in rows[0][0]


@pytest.mark.parametrize(
    ("header", "flags"), [("team,Hilda,Gus,Noor,Mateo\n", []), ("", ["--columns", "team,Hilda,Gus,Noor,Mateo"])]
)
def test_anonymous_leaves_no_name_of_a_wide_table(file, tmp_path, header, flags):
    path = file(header + "A,1,2,5,\nB,3,5,5,\nC,4,4,5,\nD,2,1,5,\nE,5,3,5,\n")
    assert run("report", path, "--rows", "items", "--anonymous", "-o", tmp_path / "r.html", *flags).returncode == 0
    assert not re.findall(r"\b(Hilda|Gus|Noor|Mateo)\b", (tmp_path / "r.html").read_text())


def test_plain_averages_are_not_compared_with_themselves(tmp_path):
    commonscale.score(EXAMPLE, method="mean").report(tmp_path / "r.html")
    assert "Plain averages give" not in (tmp_path / "r.html").read_text()


def test_the_stated_command_repeats_the_run(opened, tmp_path, file):
    path = file(EXAMPLE.read_text(), "my panel.csv")
    page = opened(commonscale.score(path, method="bayesian", prior_weight=2, scale=(1, 10), rating={"score": 1}), cut=4)
    command, first = page.text_content("pre"), (tmp_path / "report.html").read_text()
    (tmp_path / "report.html").unlink()
    assert str(tmp_path) not in first
    assert run(*shlex.split(command)[1:], cwd=tmp_path).returncode == 0
    assert (tmp_path / "report.html").read_text().partition("<pre>")[0] == first.partition("<pre>")[0]


@pytest.mark.parametrize("kind", PLOTS)
def test_each_plot_is_a_figure_and_a_file(kind, tmp_path):
    figure = commonscale.score(EXAMPLE).plot(kind)
    assert isinstance(figure, Figure)
    assert all(axes.get_xlabel() for axes in figure.axes)
    hostile_panel().write_csv(tmp_path / "in.csv")
    assert run("plot", kind, tmp_path / "in.csv", "-o", tmp_path / "out.svg").returncode == 0
    assert not ElementTree.parse(tmp_path / "out.svg").findall(".//{*}script")


def test_plots_show_the_results():
    result = commonscale.score(EXAMPLE)
    (axes,) = result.plot("ranking", top=3).axes
    assert [label.get_text() for label in axes.get_yticklabels()] == result.items["item"].head(3).to_list()
    assert list(axes.lines[0].get_xdata()) == result.items["score"].head(3).to_list()
    (axes,) = result.plot("conversion", rater="Gus").axes
    assert list(axes.lines[-1].get_ydata()) == result.marks().filter(rater="Gus")["converted"].to_list()
    assert [sum(bar.get_height() for bar in axes.patches) for axes in result.plot("distributions").axes] == [12, 12]
    with pytest.raises(commonscale.DataError, match="Did you mean 'Hilda'"):
        result.plot("conversion", rater="Hild")


def test_simulate_plots_its_errors(tmp_path):
    assert run("simulate", "--errors", "--plot", tmp_path / "errors.png").returncode == 0
    assert (tmp_path / "errors.png").read_bytes().startswith(b"\x89PNG")


def test_a_notebook_shows_a_compact_table():
    shown = ElementTree.fromstring(commonscale.score(hostile_panel())._repr_html_())
    assert [cell.text for cell in shown.find(".//tbody/tr")][:3] == [HOSTILE[0], "1", "7.43"]
    assert len(shown.find(".//tbody")) == 10


def test_a_campaign_is_shown_with_its_reason(opened):
    page = opened(commonscale.score(CASES / "ring.csv"))
    assert sorted(page.locator(".campaigns tbody th").all_text_contents()) == ["I13", "I14", "I2"]
    parts = [part[0] for part in explained(page, names(page).index("I13"))]
    discounted = {part.split()[0] for part in parts if "is discounted as part of a likely campaign" in part}
    assert {f"x{number}" for number in range(12)} <= discounted
    assert "likely campaign: 13 raters with 2 to 3 ratings each" in page.inner_text(".explanation:visible")
