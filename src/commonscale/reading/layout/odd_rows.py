"""Notices a row of a wide table that holds other numbers than marks, such as the minutes that each judge took."""

import re
from collections.abc import Iterator

import numpy as np

from commonscale.core.errors import DataError
from commonscale.core.ids import key_of
from commonscale.core.messages import Ids, Message, Option
from commonscale.reading.layout.margins import scale_top, total_rows
from commonscale.reading.layout.maxima import Evidence, evidence_of_maximum
from commonscale.reading.layout.named import excluded_keys
from commonscale.reading.layout.sample import Sample
from commonscale.reading.vocabulary.headers import IdRole, is_measure


def check_outer_rows(sample: Sample, id_column: int, ratings: list[int], along: IdRole) -> Iterator[Message]:
    """Ask about a first or last row that is unlike the rest, or give a note if it could be a perfect score."""
    labels, grid = sample.table.peek(id_column), sample.grid(ratings)
    is_used = (np.isfinite(grid).sum(axis=1) > 1) & labels.is_not_null().to_numpy()
    is_used[total_rows(labels, grid)] = False
    rows = np.flatnonzero(is_used)
    excluded = excluded_keys(sample.options, along)
    for at in rows[[0, -1]] if len(rows) > 2 else ():
        label = key_of(labels[int(at)])
        own, highest = grid[at][np.isfinite(grid[at])], np.nanmax(grid[rows[rows != at]])
        scale = sample.options.scale
        if label in excluded:
            continue
        is_on_scale = scale is not None and scale[0] <= own.min() and own.max() <= scale[1]
        is_far = own.min() > scale_top(highest) and np.median(own) > 2 * highest
        # One rater may well have a scale of their own, but all raters do not change theirs for one item.
        is_other = (is_far and (along == "item" or is_measure(label))) or re.fullmatch(r"(?i)weight(s|ing)?", label)
        evidence = Evidence.NONE
        if along == "item":
            others = rows[rows != at]
            evidence = evidence_of_maximum(label, grid[at], list(map(key_of, labels.gather(others))), grid[others])
        if (is_other or evidence is Evidence.STRONG) and not is_on_scale:
            raise DataError(
                "doubtful_row",
                "{source}: the row {row} may hold {what}. If so, give {exclude}. If it is one more {along}, "
                "state the {--scale}.",
                source=sample.table.name,
                row=Ids.of(along, [label]),
                what="other numbers than marks" if is_other else "the maximum points",
                exclude=Option(f"exclude_{along}s", label),
                along=along,
            )
        if evidence is Evidence.STRONG or (evidence is Evidence.WEAK and not is_on_scale):
            yield Message(
                "possible_maximum",
                "{item} has full marks from everyone. If that row is the maximum, leave it out with {--exclude-items}.",
                item=Ids.of("item", [label]),
            )
