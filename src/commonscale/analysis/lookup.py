"""The error for an id that a user asks about, and that the ratings lack."""

from difflib import get_close_matches
from typing import Any

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.formatting import listing, quoted

MOST_COMPARED = 20_000  # ids; comparing one costs some microseconds


def unknown(ids: pl.Series, wanted: Any, role: str) -> DataError:
    """Say that there is no such rater or item, and suggest those whose ids are most like it."""
    similar = get_close_matches(str(wanted), [str(value) for value in ids.head(MOST_COMPARED)], n=3)
    return DataError(
        "unknown_id",
        "There is no {role} {wanted}.{advice}",
        role=role,
        wanted=quoted(wanted),
        advice=f" Did you mean {listing(similar, last='or')}?" if similar else "",
    )
