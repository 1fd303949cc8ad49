"""Notices a column at either end of the marks that is unlike the rest, though its numbers could be marks."""

import re

import numpy as np

from commonscale.reading.layout.maxima import Evidence, evidence_of_maximum
from commonscale.reading.layout.sample import Sample
from commonscale.reading.vocabulary.headers import IdRole, is_about_rater, is_phrase, series_of

_FEWEST_SIBLINGS = 2
_SHORTEST_RUN = 3  # two columns show no pattern that a third could break
_MOST_AT_AN_END = 3
_FEWEST_WORDS = 4
_SHORT_SCALE = 5
_FEWEST_MARKS_OF_A_SCALE = 15
_CONTROL = r"(?i)control|reference|baseline|original|anchor|placebo|standard|human"


def odd_outer_columns(sample: Sample, columns: list[int], across: IdRole) -> list[int]:
    """Find the columns before or after the others that may be side questions, or hold the maximum points."""
    found: set[int] = set()
    for size in range(1, min(_MOST_AT_AN_END, len(columns) - _FEWEST_SIBLINGS, len(columns) // 2) + 1):
        for outer, siblings in ((columns[:size], columns[size:]), (columns[-size:], columns[:-size])):
            if all(_is_odd(sample, at, siblings, across) for at in outer):
                found.update(outer)
    return sorted(found)


def _is_odd(sample: Sample, at: int, siblings: list[int], across: IdRole) -> bool:
    header, others = sample.table.headers[at], [sample.table.headers[other] for other in siblings]
    if is_phrase(header) and header.endswith("?") and not any(other.endswith("?") for other in others):
        return True
    if across != "item":
        return False  # a chair may well stand apart from the numbered judges, and mark on another scale
    if _reads_as_question(header, others):
        return True
    if np.ptp(sample.values(at)) == 0 and not sample.options.scale:
        evidence = evidence_of_maximum(header, sample.numbers(at), others, sample.grid(siblings).T)
        if evidence is Evidence.STRONG:
            return True
    if len(siblings) < _SHORTEST_RUN or re.search(_CONTROL, header):
        return False
    return (
        _breaks_series(header, others) or _stands_apart(sample, at, siblings) or _has_longer_scale(sample, at, siblings)
    )


def _reads_as_question(header: str, others: list[str]) -> bool:
    """Say whether a header alone among names is about the rater, or is as long as a sentence."""
    if is_about_rater(header):
        return not any(map(is_about_rater, others))
    n_words = len(header.split())
    return is_phrase(header) and n_words >= _FEWEST_WORDS and all(2 * len(other.split()) < n_words for other in others)


def _breaks_series(header: str, others: list[str]) -> bool:
    """Say whether a header is the only one outside a series such as `Cake 1, Cake 2, Cake 3`."""
    series = series_of(others[0])
    return bool(series) and series_of(header) is None and all(series_of(other) == series for other in others)


def _stands_apart(sample: Sample, at: int, siblings: list[int]) -> bool:
    """Say whether a column of text parts this one from the others, which stand together."""
    between = range(siblings[-1] + 1, at) if at > siblings[-1] else range(at + 1, siblings[0])
    is_block = siblings[-1] - siblings[0] == len(siblings) - 1
    return is_block and not all(map(sample.holds_marks, between))


def _has_longer_scale(sample: Sample, at: int, siblings: list[int]) -> bool:
    """Say whether a last column is answered out of 10, where many marks show that the others are out of 5."""
    if at < siblings[-1] or sample.options.scale or np.median(sample.values(at)) <= _SHORT_SCALE + 1:
        return False
    marks = np.concatenate([sample.values(other) for other in siblings])
    return len(marks) >= _FEWEST_MARKS_OF_A_SCALE and marks.max() == _SHORT_SCALE
