"""Ids that arrive one at a time. The store knows each by its key, and this turns keys back into ids."""

from collections.abc import Container, Iterable
from typing import Any

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.ids import key_of, keys_of


def required_key(value: Any) -> str:
    """Give an id's key, or raise an error if the id is blank."""
    if not (key := key_of(value)):
        raise DataError("blank_id", "A rater and an item each need an id, and one is blank.")
    return key


class IdColumn:
    """Remembers the type of the raters' or the items' ids, and how each was first spelled."""

    def __init__(self, known: Container[str]) -> None:
        """`known` holds the keys that are in use, which keep their spelling."""
        self._known = known
        self._dtype: pl.DataType | None = None
        self._originals: dict[str, Any] = {}  # only the ids that cannot be had back from their keys

    def learn(self, value: Any, key: str) -> None:
        if self._dtype is None:
            self._dtype = _dtype_of(value)
        if type(value) is not int and key not in self._known and not (isinstance(value, str) and value == key):
            self._originals[key] = value

    def learn_all(self, ids: pl.Series) -> list[str]:
        """Learn a column of ids, and give their keys."""
        keys = keys_of(ids)
        self._dtype = self._dtype or ids.dtype
        if not ids.dtype.is_integer():
            unusual = keys != ids if ids.dtype == pl.String else keys.is_not_null()
            for value, key in zip(ids.filter(unusual), keys.filter(unusual), strict=True):
                self.learn(value, key)
        return keys.to_list()

    def forget(self, key: str) -> None:
        self._originals.pop(key, None)

    def ids(self, keys: Iterable[str]) -> pl.Series:
        """Give the ids in the type of the first ones, or as text once some id does not fit that."""
        # Unlike `keys_of`, none of this needs the threads of Polars, which a forked process lacks.
        listed, dtype = list(keys), self._dtype or pl.String()
        text = pl.Series(listed, dtype=pl.String)
        if dtype == pl.String and not self._originals:
            return text
        if dtype.is_integer():
            ids = text.cast(dtype, strict=False)
            return ids if ids.cast(pl.String).equals(text) else text
        ids = pl.Series([self._originals.get(key, key) for key in listed], dtype=dtype, strict=False)
        return ids if list(map(key_of, ids.to_list())) == listed else text

    def typed(self, keys: Iterable[str]) -> pl.Series:
        """Give what `restore` needs: the `ids`, or a column without a type if none was learnt yet."""
        return pl.Series(dtype=pl.Null) if self._dtype is None else self.ids(keys)

    def restore(self, keys: list[str], ids: pl.Series) -> None:
        """Take up the type and the spellings that another column had."""
        self._dtype = None if ids.dtype == pl.Null else ids.dtype
        if not ids.dtype.is_integer():
            self._originals = {key: value for key, value in zip(keys, ids.to_list(), strict=True) if value != key}


def _dtype_of(value: Any) -> pl.DataType:
    if hasattr(value, "__index__") and not isinstance(value, bool):
        return pl.Int64()
    dtype = pl.String() if isinstance(value, tuple) else pl.Series([value]).dtype
    return pl.String() if dtype == pl.Object else dtype
