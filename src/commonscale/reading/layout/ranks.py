"""Recognises ranks and places, which are best when low."""

import re
from dataclasses import replace

import numpy as np

from commonscale.core.arrays import Floats
from commonscale.core.errors import DataError
from commonscale.core.messages import Ids, Message, Option
from commonscale.reading.layout.roles import Layout
from commonscale.reading.layout.sample import Sample
from commonscale.reading.vocabulary.cells import ORDINAL, word_of

_RANK_WORD = r"(?i)(?<![a-z])(rank(s|ed|ing)?|plac(e|ing|ement)|position|rang|platz)(?![a-z])"
_LEAST_SHARE_DISTINCT = 0.75  # ranks may be tied
_CHANCE = 1e-4  # below this, marks that all happen to be orderings are no coincidence


def with_direction(sample: Sample, layout: Layout, *, may_reverse: bool) -> Layout:
    """Mark a layout whose ratings are ranks, or ask. A stated scale says that high is best, unless told otherwise."""
    table, options = sample.table, sample.options
    is_named = all(re.search(_RANK_WORD, table.headers[at]) for at in layout.rating_columns)
    is_named |= _are_ordinals(sample, layout)
    if options.lower_is_better or not (is_named or (layout.across and table.has_header)):
        return layout
    if options.scale:
        note = Message("ranks_as_marks", "High was taken as best. If these are ranks, give {--lower-is-better}.")
        return replace(layout, notes=(*layout.notes, note)) if is_named else layout
    if not is_named and not _could_start_orderings(sample, layout):
        return layout
    lists = [marks for each in _by_rater(sample, layout) if len(marks := each[np.isfinite(each)])]
    if is_named and may_reverse and _are_ranks(lists):
        note = Message("ranks", "The ratings were taken as ranks, so 1 is best. If high is best, give {--scale}.")
        return replace(layout, notes=(*layout.notes, note), is_ranking=True)
    if is_named or _are_orderings(lists):
        raise DataError(
            "ranks_or_marks",
            "{source}: the ratings look like ranks. If 1 is best, give {low}. If high is best, state the {--scale}.",
            source=table.name,
            low=Option("lower_is_better", True),
        )
    return layout


def _are_ordinals(sample: Sample, layout: Layout) -> bool:
    """Say whether the marks are written as `1st` and `2nd`. Such a column beside plain marks is something else."""
    written = {at: sample.texts(at) for at in layout.rating_columns if not sample.is_plain(at)}
    ordinal = [at for at, texts in written.items() if any(re.fullmatch(ORDINAL, word_of(text)) for text in texts)]
    if ordinal and any(len(sample.values(at)) for at in layout.rating_columns if at not in ordinal):
        header = sample.table.headers[ordinal[0]]
        raise DataError(
            "ranks_beside_marks",
            "{source}: {column} holds places, where other columns hold marks. Leave it out with {ignore}.",
            source=sample.table.name,
            column=Ids.of("column", [header]),
            ignore=Option("ignore", header),
        )
    return bool(ordinal)


def _could_start_orderings(sample: Sample, layout: Layout) -> bool:
    """Rule out most tables by their first column alone."""
    values = sample.values(layout.rating_columns[0])
    longest = len(layout.rating_columns) if layout.across == "item" else len(values)
    return not layout.criteria and len(values) > 0 and bool(values.min() >= 1 and values.max() <= longest)


def _by_rater(sample: Sample, layout: Layout) -> list[Floats]:
    grid = sample.grid(layout.rating_columns)
    if layout.across:
        return list(grid if layout.across == "item" else grid.T)
    keys = [sample.table.peek(at) for role, ids in layout.ids.items() if role != "item" for at in ids]
    rows: dict[tuple[str, ...], list[int]] = {}
    for row in range(len(grid)):
        rows.setdefault(tuple(str(key[row]) for key in keys), []).append(row)
    return [grid[own, 0] for own in rows.values()]


def _are_ranks(lists: list[Floats]) -> bool:
    """Say whether the values start at 1, and each rater seldom uses one twice."""
    if not lists or min(marks.min() for marks in lists) != 1:
        return False
    return sum(len(np.unique(marks)) for marks in lists) >= _LEAST_SHARE_DISTINCT * sum(map(len, lists))


def _are_orderings(lists: list[Floats]) -> bool:
    """Say whether each rater used each number from 1 up just once, more often than marks would by chance."""
    if len(lists) < 2 or not all((np.sort(marks) == np.arange(1, len(marks) + 1)).all() for marks in lists):
        return False
    return bool(sum(np.log(marks / len(marks)).sum() for marks in lists) < np.log(_CHANCE))
