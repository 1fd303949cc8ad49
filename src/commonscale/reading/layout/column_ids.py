"""Reads from a wide table's headers which rater or item each column stands for, and on which criterion."""

import re
from collections import Counter
from typing import Any, NamedTuple

from commonscale.core.errors import DataError
from commonscale.core.messages import Ids, Option
from commonscale.reading.layout.named import NamedColumns, folded
from commonscale.reading.sources.table import Table
from commonscale.reading.vocabulary.headers import (
    TOTAL_LABEL,
    IdRole,
    is_criterion,
    is_form,
    is_phrase,
    is_prompt,
    role_of,
    roles_mentioned,
    split_header,
)

_LEAST_SHARE_CROSSED = 0.75


class ColumnIds(NamedTuple):
    """What some columns of marks stand for."""

    ids: list[Any]
    criteria: list[str]
    """The criterion of each column. The list is empty if there is only one."""


def column_ids(table: Table, named: NamedColumns, columns: list[int], across: IdRole) -> ColumnIds:
    """Name each column without the words that all share, as `Team A` for `Rate the entries [Team A]`."""
    labels = [(table.labels or table.headers)[at] for at in columns]
    if len(labels) < 2 or not all(isinstance(label, str) for label in labels):
        return ColumnIds(labels, [])
    if len(set(labels)) == 1 and (across == "rater" or role_of(labels[0])):
        return ColumnIds([f"{table.headers[at]} (column {at + 1})" for at in columns], [])
    parts = {label: split for label in labels if (split := split_header(label))}
    if not parts:  # as in `Aurora Impact`
        parts = {label: (words[0], words[2]) for label in labels if (words := label.rpartition(" "))[0]}
    if not parts or not all(label in parts or re.match(TOTAL_LABEL, label) for label in labels):
        return ColumnIds(labels, [])
    sides = [list(dict.fromkeys(split[side] for split in parts.values())) for side in (0, 1)]
    is_plain = all(
        label in ("_".join(split), " ".join(split)) for label, split in parts.items()
    )  # as in `item_1`, which is one name
    for side, names in enumerate(sides):
        is_grid = (side == 0 or is_criterion(names[0])) and all(label.endswith("]") for label in parts)
        is_question = is_prompt(names[0]) or (side == 0 and is_form(table.headers) and is_phrase(names[0]))
        is_shared = len(names) == 1 and (is_grid or is_question or folded(names[0]) in named.parts)
        if is_shared and len(parts) > 1 and not is_plain:
            return ColumnIds([parts[label][1 - side] if label in parts else label for label in labels], [])
    is_crossed = min(map(len, sides)) > 1 and len(parts) >= _LEAST_SHARE_CROSSED * len(sides[0]) * len(sides[1])
    if not is_crossed or max(Counter(labels).values()) > 1:
        return ColumnIds(labels, [])
    criterion_side = _criterion_side(named, sides, None if is_plain else across)
    if criterion_side is None:
        if is_plain or named.criteria:
            return ColumnIds(labels, [])
        if across == "item":
            raise _ask_for_criteria(table, sides)
        criterion_side = 1
    ids = [parts[label][1 - criterion_side] if label in parts else label for label in labels]
    return ColumnIds(
        ids, [parts[label][criterion_side] if label in parts else sides[criterion_side][0] for label in labels]
    )


def _criterion_side(named: NamedColumns, sides: list[list[str]], across: IdRole | None) -> int | None:
    """Say which part of the headers is the criterion, if the options or the words show it.

    Without `across` the parts may well be one name, as in `Design A`, and every one must read as a criterion.
    """

    def evidence(side: int) -> tuple[bool, bool, bool]:
        return (
            all(folded(name) in named.parts for name in sides[side]),
            2 * sum(map(is_criterion, sides[side])) >= len(sides[side]) * (1 if across else 2),
            all(across in roles_mentioned(name) for name in sides[1 - side])
            and any(" " in name for name in sides[1 - side]),
        )

    return None if evidence(0) == evidence(1) else max((0, 1), key=evidence)


def _ask_for_criteria(table: Table, sides: list[list[str]]) -> DataError:
    return DataError(
        "ambiguous_criteria",
        "{source}: the headers cross {first} with {second}. Name each of those that are criteria with {rating}. "
        "If every column is an item of its own, give {rows} and name the columns in full.",
        source=table.name,
        first=Ids.of("column", sides[0]),
        second=Ids.of("column", sides[1]),
        rating=Option("rating"),
        rows=Option("rows", "raters"),
    )
