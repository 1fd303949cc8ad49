"""What can be asked about a ranking, as multiples of one default fit."""

from harness import COMMAND, DATA, dataset, heading, job, once, row, side_by_side, timed


def after_a_fit(path):
    import polars as pl

    import commonscale

    frame, seconds = pl.read_parquet(path), {}
    result = commonscale.score(frame)
    seconds["one default fit"] = timed(lambda: commonscale.score(frame).items)
    most_rated = result.items.sort("n")["item"][-1]
    steps = {
        "notes": lambda: result.notes,
        "agreement": result.agreement,
        "raters": lambda: result.raters,
        "explain, of the most rated item": lambda: result.explain(most_rated),
        "chances": lambda: result.chances(cut=50),
        "report": lambda: commonscale.score(frame).report(DATA / "report.html", cut=50),
        "compare": lambda: commonscale.compare(frame),
    }
    return seconds | {name: timed(step) for name, step in steps.items()}


def on_a_site():
    heading("46M ratings", "s", "fits")
    (cost,) = side_by_side(job(after_a_fit, dataset("46M-grouped.parquet")), repeats=1)
    for name, seconds in cost.said.items():
        row(name, seconds, seconds / cost.said["one default fit"])
    _open_the_report()


def _open_the_report():
    from servers import running_chromium

    with running_chromium() as browser:
        page, path = browser.new_page(), DATA / "report.html"
        seconds = timed(lambda: (page.goto(path.as_uri()), page.screenshot()))
    row(f"opening that report, of {path.stat().st_size / 1e6:.1f} MB", seconds, "")


def on_a_panel():
    heading("500 items, 40 judges, whole process", "s")
    once([*COMMAND, "simulate", "--items", 500, "--raters", 40, "-o", path := DATA / "panel.csv"])
    for command, *rest in (
        ["score"],
        ["score", "--cut", "50"],
        ["explain", "7"],
        ["raters"],
        ["agreement"],
        ["raters", "--cut", "50"],
        ["compare"],
    ):
        (cost,) = side_by_side([*COMMAND, command, path, *rest])
        row(" ".join([command, *rest]), cost.seconds)
