"""Reports the rows that were left out, and refuses a source that has lost too many."""

from collections.abc import Iterable, Iterator
from typing import Any

from commonscale.core.errors import DataError, NoRatings
from commonscale.core.formatting import count
from commonscale.core.ids import key_of
from commonscale.core.messages import Message
from commonscale.reading.parse.entries import RowCounts
from commonscale.reading.vocabulary.headers import (
    IdRole,
)
from commonscale.reading.wording import quoted_list

# A few rows without an id are oversights. More are a sign of names that stand once for several rows.
_BLANK_IDS_ALLOWED, _BLANK_IDS_PER_RATING = 2, 0.25


def no_ratings_error(name: str, counts: RowCounts) -> NoRatings:
    cause = ": every row lacks a mark or an id" if counts.unrated + counts.blank_id else ""
    cause = ": no row has a mark with a weight above 0" if counts.weightless else cause
    return NoRatings("no_ratings", "{source} holds no ratings{cause}.", source=name, cause=cause)


def check_blank_ids(name: str, counts: RowCounts, n_ratings: int, roles: Iterable[IdRole]) -> None:
    """Refuse a sheet or a text file in which many rated rows have no id."""
    if counts.blank_id > max(_BLANK_IDS_ALLOWED, _BLANK_IDS_PER_RATING * n_ratings):
        raise DataError(
            "many_blank_ids",
            "{source}: {rows} have a mark but no {roles}. If a name stands once for several rows, as in merged "
            "cells, fill it down. Otherwise delete those rows.",
            source=name,
            rows=count(counts.blank_id, "row"),
            roles=" or ".join(roles),
        )


def row_notes(counts: RowCounts, total_labels: list[Any], roles: Iterable[IdRole]) -> Iterator[Message]:
    """Give a note for each cause for which rows were left out, or only partly used."""
    causes = [
        ("unrated_rows", counts.unrated, "a blank or missing rating"),
        ("weightless_rows", counts.weightless, "a weight of 0"),
        ("blank_ids", counts.blank_id, f"a blank {' or '.join(roles)}"),
        ("repeated_headers", counts.repeated_header, "the header again"),
        ("empty_rows", counts.empty, "nothing in it" if counts.empty == 1 else "nothing in them"),
    ]
    for kind, n_rows, cause in causes:
        if n_rows:
            yield Message(kind, "Left out {rows} with {cause}.", rows=count(n_rows, "row"), cause=cause)
    if total_labels:
        rows = (
            count(counts.totals, "row")
            if counts.totals
            else count(len(total_labels), "row or column", "rows or columns")
        )
        yield Message(
            "totals_left_out",
            "Left out {rows} of totals or averages: {labels}.",
            rows=rows,
            labels=quoted_list(map(key_of, total_labels)),
        )
    if counts.partly_rated:
        yield Message(
            "blank_criteria",
            "In {rows} some criteria are blank, so the rest stand for them, in proportion where maxima differ.",
            rows=count(counts.partly_rated, "row"),
        )
