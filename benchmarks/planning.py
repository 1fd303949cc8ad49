"""Planning a large panel through the command, against reading and scoring the same panel."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from harness import COMMAND, REPEATS, heading, once, row, side_by_side


def against_scoring(repeats=REPEATS, n_items=5000, n_raters=1000):
    rng = np.random.default_rng(0)
    items, raters = np.char.add("E", np.arange(n_items).astype(str)), np.char.add("J", np.arange(n_raters).astype(str))

    def pairs(size):
        return pl.DataFrame({"rater": rng.choice(raters, size), "item": rng.choice(items, size)})

    def tracks(size):
        return rng.integers(20, size=size).astype(str)

    tables = {
        "items": pl.DataFrame({"item": items}),
        "raters": pl.DataFrame({"rater": raters}),
        "entries": pl.DataFrame({"item": items, "track": tracks(n_items), "author": rng.choice(raters, n_items)}),
        "judges": pl.DataFrame({"rater": raters, "track": tracks(n_raters) + ";" + tracks(n_raters), "capacity": 20}),
        "conflicts": pairs(10 * n_raters),
        "bids": pairs(50 * n_raters).with_columns(bid=rng.choice([-2, 1, 2], 50 * n_raters)),
    }
    with TemporaryDirectory() as name:
        folder = Path(name)
        for title, table in tables.items():
            table.write_csv(folder / f"{title}.csv")

        def given(**files):
            return [part for flag, file in files.items() for part in (f"--{flag}", folder / f"{file}.csv")]

        plain, marks = given(items="items", raters="raters"), folder / "marks.csv"
        once([*COMMAND, "plan", *plain, "-o", marks])
        planned = pl.read_csv(marks)
        quality = rng.normal(size=n_items)[planned["item"].str.slice(1).cast(int)]
        planned.with_columns(rating=np.rint(5 + quality + rng.normal(size=len(planned)))).write_csv(marks)
        full = given(items="entries", raters="judges", conflicts="conflicts", bids="bids")
        cases = {
            "a first round": plain,
            "with tracks, authors, conflicts and bids": full,
            "with its workbook": [*plain, "-o", folder / "round1.xlsx"],
            "a later round": [marks, "--cut", 500, "--reviews", 5000],
        }
        commands = [[*COMMAND, "score", marks], *([*COMMAND, "plan", *flags] for flags in cases.values())]
        scoring, *costs = side_by_side(*commands, repeats=int(repeats))
    heading("plan", "seconds", "times scoring", "GB")
    for case, cost in zip(cases, costs, strict=True):
        row(case, cost.seconds, cost.seconds / scoring.seconds, cost.gigabytes)
