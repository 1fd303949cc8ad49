"""The words that chairs head their lists of entries, judges, conflicts and bids with."""

import re
from typing import Literal

from commonscale.reading.vocabulary.headers import is_row_number, role_of, roles_mentioned, words_of

Role = Literal["rater", "item"]

_WORDS = {
    "conflict": r"conflicts?|cois?|recus(e|ed|als?)|exclu(de|ded|sions?)",
    "capacity": r"capacity|max(imum)?|limit|quota|load|workload",
    "bid": r"bids?|preference|affinity|expertise|interest|similarity|score",
    "rating": r"ratings?|marks?|scores?",
    "track": r"tracks?|category|categories|division",
    "email": r"e ?mail( address)?(es|s)?",
    "author": r"(co ?)?authors?|owners?|submitters?|submitted by|members?|applicants?|presenters?|speakers?|pis?"
    r"|investigators?|lead(er)?s?|supervisors?|advis[eo]rs?|mentors?|creators?|students?|contact",
    "title": r"title",
    "shown": r"link|url|abstract|description|summary|table|booth|room",
}


def is_about(header: str, topic: str) -> bool:
    """Say whether a header holds one of the usual words for a topic, as `Max reviews` does for `capacity`."""
    return bool(re.search(rf"\b({_WORDS[topic]})\b", " ".join(words_of(header))))


def columns_about(headers: list[str], topic: str) -> list[str]:
    return [header for header in headers if is_about(header, topic)]


def is_known(header: str) -> bool:
    """Say whether a cell reads like a header, and not like an entry such as `Lead Balloon` or `Judge 1`."""
    words = " ".join(words_of(header))
    is_usual = any(re.fullmatch(pattern, words) for pattern in _WORDS.values()) or name_part(header)
    is_id = role_of(header) or role_of(header, possible=True) or is_row_number(header) or is_name(header)
    return bool(header) and not re.search(r"[\d@]", header) and bool(is_usual or is_id or words == "entries")


def is_name(header: str) -> bool:
    return " ".join(words_of(header)) in ("name", "names", "full name")


def name_part(header: str) -> str | None:
    """Give `first` or `last` for a column with that part of people's names."""
    word = "".join(words_of(header))
    if word in ("first", "firstname", "givenname", "forename"):
        return "first"
    return "last" if word in ("last", "lastname", "familyname", "surname") else None


def id_columns(headers: list[str], role: Role) -> list[str]:
    """List the columns that could name raters or items, the likeliest first."""

    def rank(header: str) -> int | None:
        other = "item" if role == "rater" else "rater"
        if header.casefold() == role:
            return 0
        if role_of(header) == role or is_name(header) or header.casefold() == "entries":
            # A team or an applicant may send in several entries, so any number or title comes first.
            return 2 if role == "item" and (is_about(header, "author") or "team" in words_of(header)) else 1
        if role == "item" and (words_of(header) == ["title"] or (header.strip() and is_row_number(header))):
            return 1
        if role == "rater" and words_of(header) == ["id"]:
            return 1
        if role_of(header, possible=True) == role and not is_about(header, "author"):
            return 3
        if role == "rater" and is_about(header, "email") and other not in roles_mentioned(header):
            return 3
        return None

    ranks = {header: found for header in headers if (found := rank(header)) is not None}
    return sorted(ranks, key=ranks.__getitem__)
