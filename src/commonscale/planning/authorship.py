"""Finds each rater's own entries."""

import polars as pl

from commonscale.core.ids import keys_of
from commonscale.planning.headers import is_about, name_part
from commonscale.planning.names import Directory, names_in
from commonscale.planning.pairs import Pair
from commonscale.reading.vocabulary.headers import role_of, roles_mentioned

_SAME_PEOPLE = 0.8  # the share of two lists of numbers that must coincide


def authors(given: pl.DataFrame, items: pl.Series, raters: Directory) -> set[Pair]:
    """Pair each item with the raters whom its row names, and with all its authors, who may become raters later.

    Every column is searched, whatever its language, but for those of tracks and of suggested raters.
    """
    pairs: set[Pair] = set()
    parts = {name_part(name): name for name in given.columns}
    if {"first", "last"} <= parts.keys():
        whole = pl.concat_str(parts["first"], parts["last"], separator=" ", ignore_nulls=True)
        given = given.with_columns(whole.alias("author's whole name"))
    for column in given:
        holds_people = any(is_about(column.name, topic) for topic in ("author", "email", "conflict"))
        if not holds_people and (is_about(column.name, "track") or "rater" in roles_mentioned(column.name)):
            continue
        for item, cell in zip(keys_of(items), keys_of(column), strict=True):
            for name in names_in(cell):
                if holds_people:
                    pairs |= {(rater, item) for rater in (name, *raters.resembling(name))}
                elif not _is_number(name):
                    pairs |= {(rater, item) for rater in raters.namesakes(name)}
    return pairs


def memberships(given: pl.DataFrame, raters: pl.Series, items: Directory) -> set[Pair]:
    """Pair each rater with the item that their row names as theirs, under a header such as `Team`."""
    names = [name for name in given.columns if role_of(name) == "item"]
    cells = ((rater, cell) for name in names for rater, cell in zip(keys_of(raters), given[name], strict=True))
    return {(rater, item) for rater, cell in cells for item in items.find_all(cell)[0]}


def namesakes(items: pl.Series, rater_ids: pl.Series, raters: Directory) -> tuple[set[Pair], set[Pair]]:
    """Pair each item with the rater of the same name. Give apart the pairs that may share no more than a number.

    That is so where both lists just count up, to very different lengths, as with entries 1 to 120 and judges 1 to 20.
    """
    pairs = {(rater, item) for item in keys_of(items) for rater in raters.namesakes(item)}
    lengths = len(items), len(rater_ids)
    is_chance = _counts_up(items) and _counts_up(rater_ids) and min(lengths) < _SAME_PEOPLE * max(lengths)
    return (set(), pairs) if is_chance else (pairs, set())


def _counts_up(ids: pl.Series) -> bool:
    keys = set(keys_of(ids))
    return any(keys == set(map(str, range(first, first + len(ids)))) for first in (0, 1))


def _is_number(name: str) -> bool:
    return not any(map(str.isalpha, name))
