"""The words that people head their columns with, and label their totals with."""

import re
from functools import lru_cache
from typing import Literal

import numpy as np
import polars as pl

from commonscale.core.arrays import Mask

IdRole = Literal["rater", "item", "group"]
"""What a column of ids can stand for."""

_LONGEST_LABEL = 40
_MOST_HEADERS_SEARCHED = 50

_USUAL = {
    "rater": "rater user judge reviewer annotator voter customer member critic grader evaluator assessor listener "
    "worker juror panelist panellist referee interviewer marker examiner respondent scorer viewer taster observer "
    "reader expert",
    "item": "item movie film candidate team product applicant application proposal project submission entry book "
    "restaurant anime game song album paper essay stimulus video business place hotel joke contestant asin isbn "
    "wine beer recipe app talk abstract nominee",
    "rating": "rating score star point mark grade vote",
}
# These could mean something else, so they count only if no usual name is there.
_POSSIBLE = {
    "rater": "author account participant subject",
    "item": "title name model system sample student performance clip image answer response object",
    "rating": "value overall result",
}
_METADATA = (
    "timestamp time date datetime created updated createdat updatedat comment note review text email year id index"
)
_ROW_NUMBER = {"", "id", "no", "nr", "number", "index", "code", "unnamed0"}

# Whole labels only: "Total Recall" is a film. Max and Min are also people.
TOTAL_LABEL = (
    r"(?i)^\W*((grand|weighted|overall|final|row|column|judge|team|score|rating|panel)[ _]*)?"
    r"((sub)?totals?|sums?|averages?|avg|means?|median|overall|rank(ing)?|std?\.? ?dev(iation)?|standard deviation"
    r"|gesamt|summe|mittelwert|durchschnitt|moyenne|promedio|totale|totaal|gemiddelde|合计|平均)"
    r"([ _]*(scores?|points|ratings?|marks?|per \w+|of \w+|\(.*\)))?\W*$"
)
STATISTIC_LABEL = (
    r"(?i)^\W*(max(imum)?|min(imum)?|count|n|sd|std|var(iance)?|range|spread|place|position|final|score)\W*$"
)


@lru_cache(maxsize=4096)
def stem(header: str) -> str:
    """Reduce a header to its word: `movieId` and `Movie name` are both `movie`."""
    word = re.sub(r"\(.*\)|\[.*\]|[\W_]+", "", header.casefold())
    return re.sub(r"(?<=...)(ids?|name|number|no|key|code|uuid|title)$", "", word)


def role_of(header: str, *, possible: bool = False) -> str | None:
    """Give `rater`, `item` or `rating` for a usual name of that column, or with `possible` for a vaguer name."""
    word = stem(header)
    for role, words in (_POSSIBLE if possible else _USUAL).items():
        if {word, word.removesuffix("s")} & set(words.split()):
            return role
    # As in `Book-Rating` and `review_score`.
    is_rating = possible and re.search(r"(rating|score|stars)$", word) and not re.match(TOTAL_LABEL, header)
    return "rating" if is_rating else None


def is_metadata(header: str) -> bool:
    """Say whether a header, such as `timestamp`, plainly names neither ids nor ratings."""
    return is_row_number(header) or stem(header).removesuffix("s") in _METADATA.split()


def is_row_number(header: str) -> bool:
    return stem(header) in _ROW_NUMBER


def count_roles(row: list[str]) -> int:
    """Count how many of rater, item and rating a row names."""
    return len({role_of(cell) for cell in row[:_MOST_HEADERS_SEARCHED]} - {None})


def is_labelled_total(ids: pl.Series, pattern: str = TOTAL_LABEL) -> Mask:
    """Find the ids that read like `Total` or `Average`, or that match another pattern."""
    found = np.zeros(len(ids), bool)
    for part in ids.struct.unnest() if ids.dtype == pl.Struct else [ids]:
        if part.dtype == pl.String:
            found |= part.str.head(_LONGEST_LABEL).str.contains(pattern).fill_null(False).to_numpy()
    return found
