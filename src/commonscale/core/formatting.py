"""The small pieces that notes and errors are written with."""

import re
from collections.abc import Iterable
from itertools import islice

import numpy as np

from commonscale.core.arrays import Floats

# Control characters, and the marks that reorder a line of text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    """Spell out the characters that could steer a terminal."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def quoted(value: object) -> str:
    """Put a value in quotes, printable and cut to a length that fits a message."""
    text = str(value)
    return f"'{printable(text if len(text) <= 60 else text[:57] + '...')}'"


def count(n: float, noun: str, plural: str | None = None) -> str:
    """Give a number with its noun, such as "1 rater" or "1,200 raters"."""
    return f"{int(n):,} {noun if n == 1 else plural or noun + 's'}"


def listing(values: Iterable[object], total: int | None = None, *, most: int = 5, last: str = "and") -> str:
    """List values as in "'a', 'b' and 3 more". Give `total` if `values` are only the first."""
    values = list(values) if total is None else list(islice(values, most))
    names = [quoted(value) for value in values[:most]]
    if rest := (total or len(values)) - len(names):
        names.append(f"{rest:,} more")
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else "".join(names)


def decimals_for(marks: Floats) -> int:
    """Say how many decimals to show: two, or more on a scale of small numbers."""
    largest = float(abs(marks[np.isfinite(marks)]).max(initial=0))
    return int(np.clip(np.ceil(2.3 - np.log10(largest or 1)), 2, 12))
