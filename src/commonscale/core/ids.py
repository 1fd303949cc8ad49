"""The one rule for when two ids are the same: they are the same if their keys are.

An id's key is its text, without the blank space round it and with its accents composed (Unicode's NFC). So `7`, `7.0`
and `" 7"` are one id, while `"007"` is another, and so is a different letter case. Files, frames, Spark, live scores
and lookups such as `Result.explain` all come here.
"""

import re
from numbers import Real
from typing import Any
from unicodedata import normalize

import numpy as np
import polars as pl

from commonscale.core.arrays import Ints
from commonscale.core.forks import has_polars_threads

PART_SEPARATOR = " / "
"""What stands between the parts of an id that several columns make up."""

# Unicode's white space, the byte order mark and the zero-width space, in a form that both regex engines read alike.
_BLANK = "[\t-\r \x85\xa0\u1680\u2000-\u200b\u2028\u2029\u202f\u205f\u3000\ufeff]"
_PADDING = re.compile(f"^{_BLANK}+|{_BLANK}+$")


def key_of(value: Any) -> str:
    """Give the key of one id. A missing id has the empty key."""
    if type(value) is int:
        return str(value)
    if isinstance(value, str):
        return value if value.isascii() and value.isalnum() else normalize("NFC", _PADDING.sub("", value))
    if isinstance(value, tuple | dict):
        parts = value.values() if isinstance(value, dict) else value
        return PART_SEPARATOR.join(key_of(part) for part in parts if part is not None)
    if value is None or str(value != value) != "False":  # pandas' NA is neither equal nor unequal to itself
        return ""
    is_whole = isinstance(value, Real) and not isinstance(value, bool) and value % 1 == 0
    return str(int(value) if is_whole else value)


def keys_of(ids: pl.Series) -> pl.Series:
    """Give the keys of a column of ids. This is `key_of` for each, and fast for integers and text."""
    if ids.dtype.is_integer():
        return ids.cast(pl.String).fill_null("")
    if ids.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return pl.Series(ids.name, [key_of(value) for value in ids], pl.String)
    text = ids.cast(pl.String).fill_null("")
    if is_ascii(text):
        return text.str.strip_chars()
    return text.str.replace_all(_PADDING.pattern, "").str.normalize("NFC")


def spelling_of(value: Any) -> str:
    """Give the text that stands for a value in a column of mixed types. Text is left as it is, to be reported so."""
    return value if isinstance(value, str) else key_of(value)


def position_of(ids: pl.Series, wanted: Any) -> int | None:
    """Find an id in a column of ids, or give None if it is not there."""
    found = keys_of(ids) == key_of(wanted)
    return found.arg_true()[0] if found.any() else None


def is_ascii(text: pl.Series) -> bool:
    return (text.str.len_bytes() == text.str.len_chars()).all()


def places_of(ids: pl.Series) -> Ints:
    """Give each id's place in order of the ids, from 0."""
    if not has_polars_threads():  # live scores are also fitted after a fork; NumPy is slower at text
        return np.argsort(np.argsort(ids.to_numpy()))
    return ids.arg_sort().arg_sort().to_numpy().astype("int64")
