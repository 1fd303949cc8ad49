"""Gives items their codes, and takes back those of items that have no rating left."""

import numpy as np
import polars as pl

from commonscale.core.arrays import Codes, Mask
from commonscale.live.ids import IdColumn


class ItemCodes:
    """The code of each item's key. A code that was released goes to the next new item."""

    def __init__(self) -> None:
        self.by_key: dict[str, int] = {}
        self.column = IdColumn(self.by_key)
        self._keys: list[str] = []  # by code, and empty where the code is free
        self._free: list[int] = []
        self._ids: pl.Series | None = None

    def __len__(self) -> int:
        """Give the length of a vector over codes."""
        return len(self._keys)

    def code(self, key: str) -> int:
        """Give an item's code, which is a new one if the item is."""
        if (code := self.by_key.get(key)) is None:
            code = self.by_key[key] = self._free.pop() if self._free else len(self._keys)
            self._keys[code : code + 1], self._ids = [key], None
        return code

    def ids(self) -> pl.Series:
        """Give the ids by code. A free code repeats some id that is in use, which keeps the type of the column."""
        if self._ids is None:
            filler = next(iter(self.by_key), "")
            self._ids = self.column.ids([key or filler for key in self._keys] if self._free else self._keys)
        return self._ids

    def release(self, is_unused: Mask) -> None:
        """Forget the items with these codes."""
        for code in np.flatnonzero(is_unused).tolist():
            if key := self._keys[code]:
                del self.by_key[key]
                self.column.forget(key)
                self._keys[code], self._ids = "", None
                self._free.append(code)

    def renumber(self) -> Codes:
        """Close the gaps that released codes have left, and give the new code for each old one."""
        is_used = np.fromiter(map(bool, self._keys), bool, len(self._keys))
        self._keys, self._free, self._ids = list(filter(None, self._keys)), [], None
        self.by_key.clear()  # only this gives a dict's memory back
        self.by_key.update(zip(self._keys, range(len(self._keys)), strict=True))
        new_code: Codes = (np.cumsum(is_used) - 1).astype(np.uint32)
        return new_code
