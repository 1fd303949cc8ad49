"""Notices a column at either end of the marks that is unlike the rest, though its numbers could be marks."""

import re
from itertools import product

import numpy as np

from commonscale.reading.layout.maxima import Evidence, evidence_of_maximum
from commonscale.reading.layout.sample import Sample
from commonscale.reading.vocabulary.headers import IdRole, is_about_rater, is_phrase, series_of, shared_words, words_of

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
    for before, after in product(range(_MOST_AT_AN_END + 1), repeat=2):
        end = len(columns) - after
        if end - before >= max(_FEWEST_SIBLINGS, before + after + 1):
            outer, siblings = columns[:before] + columns[end:], columns[before:end]
            if all(_is_odd(sample, at, siblings, across) for at in outer):
                found.update(outer)
    return sorted(found)


def _is_odd(sample: Sample, at: int, siblings: list[int], across: IdRole) -> bool:
    header, others = sample.table.headers[at], [sample.table.headers[other] for other in siblings]
    is_lone_question = header.endswith("?") and not any(other.endswith("?") for other in others)
    if is_lone_question and is_phrase(header):
        return True
    if across != "item" or re.search(_CONTROL, header):
        return False  # a chair may well stand apart from the numbered judges, as a control does from the samples
    if _reads_as_question(header, others) or _holds_maximum(sample, at, siblings):
        return True
    is_run = len(siblings) >= _SHORTEST_RUN
    if is_run and (_stands_apart(sample, at, siblings) or _has_longer_scale(sample, at, siblings)):
        return True
    shared = shared_words(others)
    lacks_shared_word = bool(shared) and not shared & set(words_of(header))
    is_outside_series = lacks_shared_word and series_of(header) is None and all(map(series_of, others))
    if is_outside_series and is_run:
        return True
    # A title or a cake can have such a name, so the doubt is worth a question only if the winner is at stake.
    is_unlike = is_lone_question or is_outside_series or (lacks_shared_word and is_run)
    return is_unlike and all(sample.values(at).mean() >= sample.values(other).mean() for other in siblings)


def _holds_maximum(sample: Sample, at: int, siblings: list[int]) -> bool:
    if np.ptp(sample.values(at)) or sample.options.scale:
        return False
    header, *others = (sample.table.headers[each] for each in (at, *siblings))
    return evidence_of_maximum(header, sample.numbers(at), others, sample.grid(siblings).T) is Evidence.STRONG


def _reads_as_question(header: str, others: list[str]) -> bool:
    """Say whether a header alone among names is about the rater, or is as long as a sentence."""
    if is_about_rater(header):
        return not any(map(is_about_rater, others))
    n_words = len(header.split())
    return is_phrase(header) and n_words >= _FEWEST_WORDS and all(2 * len(other.split()) < n_words for other in others)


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
