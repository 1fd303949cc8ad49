"""The words that people head their columns with, and label their totals with."""

import re
from functools import lru_cache
from typing import Literal

import numpy as np
import polars as pl

from commonscale.core.arrays import Mask

IdRole = Literal["rater", "item", "group", "context"]
"""What a column of ids can stand for."""

_LONGEST_LABEL = 40
_LONGEST_PARTICLE = 3  # titles too have `of` and `the` in lower case
_MOST_HEADERS_SEARCHED = 50
_HEADERS_REMEMBERED = 1 << 15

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
_USUAL_ROLES, _POSSIBLE_ROLES = (
    {word: role for role, words in names.items() for word in words.split()} for names in (_USUAL, _POSSIBLE)
)
_CONTEXT = re.compile(r"(prompt|utterance|utt|question|criterion|criteria|context)s?(text|idx|index|num|nr)?")
_METADATA = (
    "timestamp time date datetime created updated createdat updatedat comment note review text email year id index"
)
# Numbers that describe a row and are no opinion of it. A name only raises the doubt, which the cells then settle.
_MEASURE = (
    r"(?i)^\W*((number|no\.?|count|years) of .*|n[°º].*|.+[ _]confidence"
    r"|(table|room|booth|stand|seat|slot|order|round|session|group|track"
    r"|age|page|year|price|cost|budget|amount|duration|runtime|length|second|minute|time|date|weight|status"
    r"|place|position|progress|finished|confidence"
    r"|id|index|no|nr|number|code|#)s?([ _]*(no\.?|nr|number|#|id|count|published|requested|taken|spent|\(.*\)))?)\W*$"
)
_PROMPT = (
    r"(?i)\?|\b(rate|ratings?|scores?|marks?|rank|grade|evaluate|how|please|stars|points|votes?)\b"
    r"|^\d+ ?(-|\u2013|to) ?\d+$|^out of \d+$"
)
_CRITERIA = (
    "impact novelty clarity quality originality innovation creativity design feasibility presentation technical "
    "execution relevance significance taste appearance texture aroma overall accuracy fluency usability content style "
    "pitch value criterion criteria score rating"
)
# As in `Score (1-10)`, `Score out of 10` and `Rating [1 = poor, 5 = good]`.
_SCALE_SUFFIX = (
    r"(?<=[a-z]) *([(\[] *(-?\d+\D+\d+.*|(out of|max\.?|/) ?\d+|%)[)\]]"
    r"|\d+ ?(-|\u2013|to) ?\d+|(out of|/) ?\d+)$"
)
# What Google Forms, Microsoft Forms and Qualtrics call the time of a response, in the languages of their exports.
_ENGLISH_FORM_TIME = r"timestamp|starttime|completiontime|startdate"
_FORM_TIME = re.compile(
    rf"{_ENGLISH_FORM_TIME}|zeitstempel|horodateur|marcatemporal|carimbodedatahora|informazionicronologiche"
    r"|tijdstempel|отметкавремени|タイムスタンプ|时间戳记|(start|fertigstellungs)zeit|heurede(début|fin)"
    r"|horade(inicio|finalización)"
)
_FORM_FIELD = (
    r"enddate|recordeddate|lastmodifiedtime|ipaddress|response(type)?|status|progress|finished|duration"
    r"|location(lat|long)itude|recipient(first|last|email)|external(data)?reference|distributionchannel|userlanguage"
)
_ABOUT_RATER = r"(?i)(expertise|experience|familiarity|satisfaction|confidence|knowledge)\W*$|^(overall|your|would) \w"
_ROW_NUMBER = {"", "id", "no", "nr", "number", "index", "code", "unnamed0"}

# Whole labels only: "Total Recall" is a film. Max and Min are also people.
TOTAL_LABEL = (
    r"(?i)^\W*((grand|weighted|overall|final|row|column|judge|team|score|rating|panel)[ _]*)?"
    r"((sub)?totals?|sums?|averages?|avg|means?|median|overall|rank(ing)?|std?\.? ?dev(iation)?|standard deviation"
    r"|gesamt|summe|mittelwert|durchschnitt|moyenne|promedio|média|somme|somma|suma|итого|totale|totaal|gemiddelde|合计|平均)"
    r"([ _]*(scores?|points|ratings?|marks?|per \w+|of \w+|\(.*\)))?\W*$"
)
MAXIMUM_LABEL = (
    r"(?i)^\W*(max(imum|\.)?([ _]*(possible|points?|pts|scores?|marks?))*|out of|full marks"
    r"|(total |points? |marks? )?(possible|available)( points| marks)?)\W*$"
)
STATISTIC_LABEL = (
    r"(?i)^\W*(max(imum)?|min(imum)?|count|n|sd|std|var(iance)?|range|spread|place|position|final|score)\W*$"
)


@lru_cache(maxsize=_HEADERS_REMEMBERED)
def stem(header: str) -> str:
    """Reduce a header to its word: `movieId` and `Movie name` are both `movie`."""
    header = re.sub(_SCALE_SUFFIX, "", header.casefold())
    word = re.sub(r"\(.*\)|\[.*\]|[\W_]+", "", header)
    return re.sub(r"(?<=...)(ids?|name|number|no|key|code|uuid|title)$", "", word)


def role_of(header: str, *, possible: bool = False) -> str | None:
    """Give `rater`, `item` or `rating` for a usual name of that column, or with `possible` for a vaguer name."""
    word = stem(header)
    if word in ("your", "whatisyour") and not possible:  # the stem of `Your name`
        return "rater"
    roles = _POSSIBLE_ROLES if possible else _USUAL_ROLES
    if role := roles.get(word) or roles.get(word.removesuffix("s")):
        return role
    # As in `Book-Rating` and `review_score`.
    is_rating = possible and re.search(r"(rating|score|stars)$", word) and not re.match(TOTAL_LABEL, header)
    return "rating" if is_rating else None


def words_of(header: str) -> list[str]:
    """Split a header into its words, in lower case and without numbers."""
    return re.findall(r"[^\W\d_]+", header.casefold())


def roles_mentioned(header: str) -> set[str]:
    """Give the roles that any word of a header is a usual name of, as in `Which team?` or `Reviewer 2`."""
    return {role for word in words_of(header) if (role := role_of(word))}


def role_asked_for(header: str) -> str | None:
    """Give the role that a form's question asks for, as in `Which team are you judging?`."""
    asked = re.match(r"(?i)\W*(?:which|what|select|choose|pick|your|name of)(?: (?:is|the|an?|your))* (\w+)", header)
    return role_of(asked[1]) if asked else None


def is_context(header: str) -> bool:
    """Say whether a header, such as `prompt_id`, plainly names what an item was rated on."""
    return bool(_CONTEXT.fullmatch(stem(header))) and "[" not in header and not re.search(r"\d", header)


def is_measure(header: str) -> bool:
    """Say whether a header, such as `Table` or `Pages`, suggests numbers that are no marks."""
    return bool(re.match(_MEASURE, header))


def is_aside(header: str) -> bool:
    """Say whether a header suggests a column that stands beside the marks, and holds none."""
    return is_metadata(header) or is_measure(header) or is_form_field(header)


def is_remark(header: str) -> bool:
    """Say whether a header asks for free text, as `Any comments?` does."""
    return bool(re.search(r"(?i)[ck]omm?ent|feedback|remark|suggestion|anything else", header))


def is_about_rater(header: str) -> bool:
    """Say whether a header, such as `Design experience`, reads like a question about the one who answers."""
    return bool(re.search(_ABOUT_RATER, header))


def is_prompt(text: str) -> bool:
    """Say whether part of a header asks for a mark, as `Rate the entries` does, and so names nothing."""
    return bool(re.search(_PROMPT, text))


def is_phrase(text: str) -> bool:
    """Say whether a text has several words, in the case of a sentence and not that of a name or a title."""
    later = [word for word in re.findall(r"[^\W\d_]+", text)[1:] if len(word) > _LONGEST_PARTICLE]
    return len(text.split()) > 2 and 2 * sum(word[0].islower() for word in later) >= max(len(later), 1)


def is_criterion(text: str) -> bool:
    """Say whether part of a header reads like something that items are judged on."""
    return "?" in text or bool(set(words_of(text)) & set(_CRITERIA.split()))


def series_of(name: str) -> str | None:
    """Give what a numbered or lettered name shares with its like: `cake` for `Cake 2`, and `team` for `Team B`."""
    found = re.fullmatch(r"(\D*?)[ _#-]*\d+(?:\W.*)?|(?:(.*)[ _-])?[A-Z]", name)
    return f"{found[1] or found[2] or ''}".casefold() if found else None


def shared_words(names: list[str]) -> set[str]:
    """Give the words that every one of some names has, other than articles and the like."""
    shared = set(words_of(names[0])) - {"a", "an", "the", "of", "de", "la", "le"}
    return {word for word in shared if all(word in words_of(name) for name in names[1:])}


def is_email(header: str) -> bool:
    return stem(header) in ("email", "emailaddress", "youremail", "youremailaddress")


def is_form_field(header: str) -> bool:
    """Say whether a header is one that a form's software adds to the questions."""
    return bool(_FORM_TIME.fullmatch(stem(header)) or re.fullmatch(_FORM_FIELD, stem(header)))


def is_form(headers: list[str]) -> bool:
    """Say whether a table starts as a form's export does, with the time of each response."""
    return any(_FORM_TIME.fullmatch(stem(header)) for header in headers[:2])


def is_english_form(headers: list[str]) -> bool:
    """Say whether a form was exported in English, the only language whose words for criteria are known."""
    return any(re.fullmatch(_ENGLISH_FORM_TIME, stem(header)) for header in headers[:2])


@lru_cache(maxsize=_HEADERS_REMEMBERED)
def split_header(header: str) -> tuple[str, str] | None:
    """Give the two parts of a header such as `Team A [Impact]`, `Rate these - Team A` or `Cake 1: Rating`."""
    for pattern in (
        r"(.+?)\s*\[(.+)\]",
        r"(.+?) [-\u2013|/] (.+)",
        r"(.+?)[:?] (.+)",
        r"(.+?)\s*\((.+)\)",
        r"(.+)_(.+)",
    ):
        if parts := re.fullmatch(pattern, header, re.DOTALL):
            return parts[1].strip(), parts[2].strip()
    return None


@lru_cache(maxsize=_HEADERS_REMEMBERED)
def is_metadata(header: str) -> bool:
    """Say whether a header, such as `timestamp`, plainly names neither ids nor ratings."""
    return is_row_number(header) or stem(header).removesuffix("s") in _METADATA.split()


def is_numbering(header: str) -> bool:
    """Say whether a header asks for the number of something, as `Poster number` and `Poster #` do."""
    return header.endswith("#") or any(map(is_row_number, words_of(header)[-1:]))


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
