"""Tells marks and blanks from other text."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from commonscale.core.ids import key_of

BLANKS = ["", "nan", "na", "n/a", "#n/a", "null", "none", "\\n", "-", "\u2013", "\u2014"]

_NUMBER = r"(?P<number>[-+\u2212]?\d{1,3}(?:[.,]\d{1,2})?)"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\b"  # a spreadsheet turns 7-10 into 7-Oct
ORDINAL = r"(?P<number>\d{1,3})(?:st|nd|rd|th)(?: place| choice)?"
_WRITTEN_FORMS = [
    re.compile(form)
    for form in (
        rf"{_NUMBER} ?(?:/|out of|of) ?(?P<top>[1-9]\d{{0,2}})(?: stars| points)?",
        r"(?P<number>[-+\u2212]?\d+(?:[.,]\d+)?) ?(?P<percent>%)",
        rf"{_NUMBER} ?(?:[:=(\u2013\u2014]|-|[.)] ) ?\(?(?!{_MONTH})[^\W\d].*",
        rf"{_NUMBER} ?(?:stars?|points?|pts?)",
        rf"[^\W\d]\D* \({_NUMBER}\)",
        ORDINAL,
    )
]
_MOST_SCALE_POINTS = 11

_AGREEMENT = re.compile(r"(?:(strongly|completely|totally)|(somewhat|slightly|tend to))? ?(dis)?agree")
_NEUTRAL = re.compile(r"neutral|undecided|neither(?: agree n?or disagree| disagree n?or agree)?")


class WrittenMark(NamedTuple):
    """A number with text round it, such as `8: accept`, `7/10` or `80%`."""

    number: float
    top: float | None
    """What the number is out of, where the text says."""


def is_number(cell: str) -> bool:
    """Say whether a cell holds a finite number, with either decimal separator."""
    try:
        return bool(np.isfinite(as_number(cell))) and "_" not in cell
    except ValueError:
        return False


def is_blank(cell: str | None) -> bool:
    """Say whether a cell is empty, or holds a usual word for 'no value'."""
    return cell is None or cell.strip().lower() in BLANKS


def holds_objects(cells: pl.Series) -> bool:
    """Say whether a column holds lists, bytes or other things that are neither text, numbers nor times."""
    return cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object)


def holds_numbers(cells: pl.Series, labels: Mapping[str, float] | None = None) -> bool:
    """Say whether a column could hold ratings: some cell is a number, most are marks in words, or all are blank."""
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        return True
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    filled = [cell for cell in cells if not is_blank(cell)]
    if not filled or any(map(is_number, filled)):
        return True
    marks = [mark for cell in filled if (mark := mark_of(cell, labels)) is not None]
    return 2 * len(marks) >= len(filled) and not _are_numbered_names(filled)


def _are_numbered_names(cells: list[str]) -> bool:
    """Say whether cells such as `1 - Aurora` are names. On a scale, a number has one label, and there are few."""
    words = [word for word in map(word_of, cells) if not re.fullmatch(ORDINAL, word)]
    written = {word: mark.number for word in words if (mark := written_mark(word)) and not mark.top}
    numbers = list(written.values())
    counts_up = len(numbers) == len(cells) > 2 and bool((np.diff(numbers) == 1).all()) and numbers[0] == 1
    return counts_up or len(numbers) > min(_MOST_SCALE_POINTS, len(set(numbers)) + 1)


def as_number(cell: str) -> float:
    """Read one number, which may have a decimal comma or the true minus sign."""
    return float(cell.replace(",", ".").replace("\u2212", "-"))


def word_of(cell: object) -> str:
    """Give the form in which words are compared, whatever their case and spacing."""
    return " ".join(key_of(cell).lower().split())


def mark_of(cell: str, labels: Mapping[str, float] | None = None) -> float | None:
    """Give the mark in a cell that is seen alone, or None. Words of agreement count as on a scale of 1 to 5."""
    word = word_of(cell)
    for label, number in (labels or {}).items():
        if word_of(label) == word:
            return number
    if is_number(word):
        return as_number(word)
    return written.number if (written := written_mark(word)) else agreement_scale([word]).get(word)


def written_mark(word: str) -> WrittenMark | None:
    """Find the number in a labelled mark, a fraction or a percentage, as `word_of` gives it."""
    for form in _WRITTEN_FORMS:
        if found := form.fullmatch(word):
            parts = found.groupdict()
            top = 100 if "percent" in parts else float(parts["top"]) if "top" in parts else None
            return WrittenMark(as_number(parts["number"]), top)
    return None


def agreement_scale(words: Iterable[str]) -> dict[str, float]:
    """Number those of the words that belong to a Likert scale of agreement.

    It has seven points if there is both a plain and a weak degree, as in `agree` and `somewhat agree`, and else five.
    """
    degrees = {word: degree for word in words if (degree := _degree_of_agreement(word)) is not None}
    strengths = set(map(abs, degrees.values()))
    points = (0, 1, 2, 3) if 1 in strengths and 2 in strengths else (0, 1, 1, 2)
    return {word: float(1 + points[-1] + np.sign(degree) * points[abs(degree)]) for word, degree in degrees.items()}


def _degree_of_agreement(word: str) -> int | None:
    """Place a word from -3, for `strongly disagree`, to 3."""
    if found := _AGREEMENT.fullmatch(word):
        strong, weak, negated = found.groups()
        return (3 if strong else 1 if weak else 2) * (-1 if negated else 1)
    return 0 if _NEUTRAL.fullmatch(word) else None
