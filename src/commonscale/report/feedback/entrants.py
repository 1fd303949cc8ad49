"""Gathers what each entrant may read. Nothing reaches their page but through these types."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from commonscale.analysis.criteria import criteria_table, has_criteria_as_contexts
from commonscale.analysis.findings import Findings
from commonscale.analysis.reasons import reasons_table, sentence, shown_digits
from commonscale.analysis.tables import adjusted_table
from commonscale.core.formatting import quoted
from commonscale.core.ids import key_of, keys_of
from commonscale.reading.reviews import Reviews
from commonscale.reading.vocabulary.headers import is_criterion
from commonscale.report.feedback.redaction import Redactor

_JUDGE = "This judge"


class Comment(NamedTuple):
    topic: str
    text: str
    is_redacted: bool


class Part(NamedTuple):
    """One part of a score: a review, or what the method adds to the reviews."""

    rating: float | None
    adds: float
    percent: int
    reason: str
    marks: list[tuple[str, float | None]]
    comments: list[Comment]


class Assessment(NamedTuple):
    """How one item fared in one group."""

    score: float
    mean: float
    digits: int
    criteria: list[tuple[str, float, float, float]]
    """Each criterion's name, weight, score and mean."""
    reviews: list[Part]
    adjustments: list[Part]
    comments: list[Comment]
    """Those whose writer is not known."""


def assessments(
    found: Findings, reviews: Reviews, redact: Redactor, titles: Mapping[str, list[str]]
) -> Iterator[tuple[str, Assessment]]:
    """Give the key and the assessment of each item."""
    fitted = found.fitted
    keys, has_raters = keys_of(fitted.ratings.item_ids).to_list(), fitted.ratings.rater_ids is not None
    # Where no column names the raters, the headers that were taken for criteria may do so.
    names = {
        name: redact(name) if has_raters or is_criterion(name) else f"Mark {number}"
        for number, name in enumerate(reviews.criteria, start=1)
    }
    criteria, parts = defaultdict(list), defaultdict(list)
    for item, name, score, mean in criteria_table(found, reviews).drop("n").iter_rows():
        weight = reviews.weights[reviews.criteria.index(name)] if name in names else 1
        criteria[key_of(item)].append((names.get(name) or redact(name), weight, score, mean))
    marks, comments = _marks(reviews, list(names.values())), _comments(reviews, redact, titles)
    reasons = reasons_table(fitted, np.arange(len(keys)))
    if has_raters and fitted.ratings.contexts is not None:
        reasons = _by_review(reasons, shown_digits(fitted))
        marks = _marks_by_context(found, redact) if has_criteria_as_contexts(fitted.ratings, reviews) else marks
    for part in reasons.iter_rows(named=True):
        pair = keys[part["item"]], key_of(part["rater"])
        own = (marks.get(pair, []), comments.get(pair, [])) if has_raters and pair[1] else ([], [])
        parts[pair[0]].append(Part(part["rating"], part["adds"], part["percent"], _reason(part), *own))
    digits, sign = shown_digits(fitted), fitted.ratings.sign
    for item, score, mean in found.items.select("item", "score", "mean").iter_rows():
        key = key_of(item)
        # The best mark comes first. Any order by judge would tell who wrote what.
        given = [part for part in parts[key] if part.rating is not None]
        given.sort(key=lambda part: (-sign * (part.rating or 0), -part.adds, str(part)))
        others = [part for part in parts[key] if part.rating is None]
        yield key, Assessment(score, mean, digits, criteria[key], given, others, sorted(comments.get((key, ""), [])))


def _by_review(reasons: pl.DataFrame, digits: int) -> pl.DataFrame:
    """Make one part of all the marks that a rater gave an item."""
    is_merged = pl.col("rater").is_not_null() & (pl.len().over("item", "rater") > 1)
    reviews = reasons.filter(is_merged).group_by("item", "rater", maintain_order=True)
    merged = reviews.agg(pl.sum("n", "percent", "adds"), pl.mean("rating", "converted").round(digits))
    return pl.concat([merged.with_columns(kind=pl.lit("review")), reasons.filter(~is_merged)], how="diagonal_relaxed")


def _marks_by_context(found: Findings, redact: Redactor) -> dict[tuple[str, str], list[tuple[str, float | None]]]:
    """Do what `_marks` does, where the criteria are contexts."""
    marks, table = defaultdict(list), adjusted_table(found.fitted).sort("context")
    for item, rater, context, rating in table.select("item", "rater", "context", "rating").iter_rows():
        marks[key_of(item), key_of(rater)].append((redact(key_of(context)), rating))
    return marks


def _reason(part: dict[str, Any]) -> str:
    return sentence(part | {"rater": _JUDGE}).replace(quoted(_JUDGE), _JUDGE)


def _marks(reviews: Reviews, names: list[str]) -> dict[tuple[str, str], list[tuple[str, float | None]]]:
    """Give the marks by criterion for each item and rater."""
    if len(names) < 2 or "rater" not in reviews.ids:
        return {}
    means = (pl.col("marks").arr.get(at).fill_nan(None).mean().alias(str(at)) for at in range(len(names)))
    return {
        (item, rater): list(zip(names, marks, strict=True))
        for item, rater, *marks in reviews.marks().group_by("item", "rater").agg(means).iter_rows()
    }


def _comments(
    reviews: Reviews, redact: Redactor, titles: Mapping[str, list[str]]
) -> dict[tuple[str, str], list[Comment]]:
    """Give the comments for each item and rater. The key of an unknown rater is empty."""
    comments: dict[tuple[str, str], list[Comment]] = {}
    if not reviews.topics:
        return comments
    has_topics = len({topic.casefold() for topic in reviews.topics.values()}) > 1
    topics = {at: redact(topic) if has_topics else "" for at, topic in reviews.topics.items()}
    for cell in reviews.cells(topics).iter_rows(named=True):
        text = redact(cell["text"], [cell["item"], *titles.get(cell["item"], [])])
        comment = Comment(topics[cell["column"]], text, text != cell["text"])
        if comment not in (own := comments.setdefault((cell["item"], cell.get("rater") or ""), [])):
            own.append(comment)
    return comments
