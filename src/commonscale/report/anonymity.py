"""Takes the raters' names out of all that a page is made from."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from commonscale.analysis.findings import Findings
from commonscale.reading.layout.columns import COLUMNS_TAKEN

# The options whose free text could name a rater.
WITHHELD_OPTIONS = ("query", "sheet", "table", "rater_ids")


def anonymised(findings: list[Findings]) -> list[Findings]:
    """With the raters numbered by lot. No seed is used, as anyone with the list of names could replay it."""
    id_lists = [ids for found in findings if (ids := found.fitted.ratings.rater_ids) is not None]
    if not id_lists:
        return findings
    names = pl.concat(id_lists).unique()
    numbers = pl.Series(np.random.default_rng().permutation(len(names)) + 1).cast(pl.String)
    aliases = pl.DataFrame({"id": names, "alias": "Rater " + numbers.str.zfill(len(str(len(names))))})

    def renamed(found: Findings) -> Findings:
        ratings = found.fitted.ratings
        ids = pl.DataFrame({"id": ratings.rater_ids}).join(aliases, on="id", how="left", maintain_order="left")
        ratings = replace(ratings, rater_ids=ids["alias"], notes=tuple(map(withheld, ratings.notes)))
        return Findings(replace(found.fitted, ratings=ratings))

    return list(map(renamed, findings))


def withheld(note: str) -> str:
    """A note on the reading, without what it quotes from the source: even a title may hold a name."""
    return note if note.startswith(COLUMNS_TAKEN) else re.sub(r"(?<!\w)'.*'", "[withheld]", note, flags=re.DOTALL)
