"""The words that people head their columns with."""

import re
from functools import lru_cache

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
_ASIDE = "timestamp time date datetime created updated createdat updatedat comment note review text email year id index"
_ROW_NUMBER = {"", "id", "no", "nr", "number", "index", "code", "unnamed0"}

# Whole labels only: "Total Recall" is a film. Max and Min are also people.
SUMMARY = (
    r"(?i)^\W*((grand|weighted|overall|final|row|column|judge|team|score|rating|panel)[ _]*)?"
    r"((sub)?totals?|sums?|averages?|avg|means?|median|overall|rank(ing)?|std?\.? ?dev(iation)?|standard deviation"
    r"|gesamt|summe|mittelwert|durchschnitt|moyenne|promedio|totale|totaal|gemiddelde|合计|平均)"
    r"([ _]*(scores?|points|ratings?|marks?|per \w+|of \w+|\(.*\)))?\W*$"
)
STATISTIC = r"(?i)^\W*(max(imum)?|min(imum)?|count|n|sd|std|var(iance)?|range|spread|place|position|final|score)\W*$"


@lru_cache(maxsize=4096)
def stem(header: str) -> str:
    """`movieId`, `Movie name` and `MOVIES` are all `movie`."""
    word = re.sub(r"\(.*\)|\[.*\]|[\W_]+", "", header.casefold())
    return re.sub(r"(?<=...)(ids?|name|number|no|key|code|uuid|title)$", "", word)


def role_of(header: str, *, possible: bool = False) -> str | None:
    word = stem(header)
    for role, words in (_POSSIBLE if possible else _USUAL).items():
        if {word, word.removesuffix("s")} & set(words.split()):
            return role
    # As in `Book-Rating` and `review_score`.
    is_rating = possible and re.search(r"(rating|score|stars)$", word) and not re.match(SUMMARY, header)
    return "rating" if is_rating else None


def is_aside(header: str) -> bool:
    """Whether a column is plainly neither ids nor marks."""
    return is_row_number(header) or stem(header).removesuffix("s") in _ASIDE.split()


def is_row_number(header: str) -> bool:
    return stem(header) in _ROW_NUMBER
