"""Finds raters and items by what a chair would call them: an id, a name, a title or an e-mail address."""

import re
from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from typing import Any
from unicodedata import combining, normalize

import polars as pl

from commonscale.core.ids import key_of, keys_of

_EMAIL = re.compile(r"[\w.+'-]+@[\w-]+(?:\.[\w-]+)+")
_BETWEEN_NAMES = re.compile(r"[;\n|&/]|\band\b")
_HONORIFICS = {"dr", "prof", "professor", "mr", "mrs", "ms", "phd"}


class Directory:
    """The ids of raters or of items, under all their names."""

    def __init__(self, ids: pl.Series, *other_names: pl.Series) -> None:
        self._keys = set(keys := keys_of(ids))
        self._by_name: defaultdict[str, set[str]] = defaultdict(set)
        self._by_initial: defaultdict[str, set[str]] = defaultdict(set)
        for names in (ids, *other_names):
            for key, name in zip(keys, keys_of(names), strict=True):
                if folded := _folded(name):
                    self._by_name[folded].add(key)
                if len(words := _words(name)) > 1:
                    self._by_initial[_with_initial(words)].add(key)

    def including(self, keys: Iterable[str]) -> "Directory":
        """Give a directory that also knows some further ids, by their keys alone."""
        wider = copy(self)
        wider._keys = self._keys | set(keys)
        return wider

    def find(self, name: Any) -> set[str]:
        """Give the key of this very id, or else of all who go by a name that is nearly the same."""
        key = key_of(name)
        return {key} if key in self._keys else self.namesakes(key)

    def namesakes(self, name: str) -> set[str]:
        return self._by_name.get(_folded(name), set())

    def resembling(self, name: str) -> set[str]:
        """Give all who may be this person, where either name is cut short: `A. Lee`, `Ann` or `Lee` for `Ann Lee`."""
        if len(words := _words(name)) < 2:
            return self.namesakes(name)
        forms = (name, _with_initial(words), *(word for word in (words[0], words[-1]) if len(word) > 1))
        return set().union(*map(self.namesakes, forms), self._by_initial.get(_folded(name), ()))

    def find_all(self, cell: Any) -> tuple[set[str], list[str]]:
        """Give the keys of those whom a cell lists, and the names in it that are nobody's."""
        found: set[str] = set()
        unknown: list[str] = []

        def search(text: str, separators: list[str]) -> None:
            if keys := self.find(text):
                found.update(keys)
            elif separators:
                for part in re.split(separators[0], text):
                    search(part, separators[1:])
            elif key_of(text):
                unknown.append(key_of(text))

        search(key_of(cell), [r"[;\n|]", ",", r"&|\band\b|\s"])
        return found, unknown


def names_in(cell: Any) -> set[str]:
    """Give all that could be one person's name in a cell. A comma may part two people, or `Lee, Ann`."""
    text = key_of(cell)
    segments = _BETWEEN_NAMES.split(re.sub(r"\(.*?\)|<.*?>", "", text))
    parts = [part for segment in segments for part in segment.split(",")]
    return set(map(key_of, [*_EMAIL.findall(text), *segments, *parts])) - {""}


def _folded(name: str) -> str:
    """Reduce a name to what stays however it is typed, so that `Dr. Zoë K. Lee` and `lee, zoe` are the same."""
    words = _words(name)
    whole_words = [word for word in words if len(word) > 1]
    return " ".join(sorted(whole_words if len(whole_words) > 1 else words))


def _words(name: str) -> list[str]:
    """Split a name into words, without case, accents or honorifics. An address or a code stays whole."""
    text = "".join(letter for letter in normalize("NFKD", name.casefold()) if not combining(letter))
    if _EMAIL.fullmatch(text) or re.search(r"\d", text):
        return [text]
    return [word for word in re.findall(r"\w+", text) if word not in _HONORIFICS]


def _with_initial(words: list[str]) -> str:
    return _folded(f"{words[0][0]} {words[-1]}")
