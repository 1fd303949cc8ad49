"""Leaves out the raters and items that the user names, and names the items that have no rating."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.formatting import count
from commonscale.core.ids import key_of, keys_of
from commonscale.core.messages import Ids, Message, Option
from commonscale.reading.options import ReadingOptions
from commonscale.reading.parse.coded import CodedRatings
from commonscale.reading.vocabulary.headers import IdRole, is_labelled_total

_ROLES: tuple[IdRole, ...] = ("rater", "item")


def exclude(coded: CodedRatings, options: ReadingOptions, source: str, *, is_whole: bool) -> list[Message]:
    """Drop the rows of the excluded ids. An id that the whole source lacks is an error, as it may be misspelt."""
    excluded = {role: keys for role in _ROLES if (keys := _excluded(options, role))}
    for role, keys in excluded.items():
        known = {*(keys_of(coded.ids[role]) if role in coded.ids else ()), *_unrated_keys(coded, role)}
        if is_whole and (unknown := [key for key in keys if key not in known]):
            raise DataError(
                "unknown_id",
                "{source} has no {role} {ids}, which {option} names. Its {role}s are {known}.",
                source=source,
                role=role,
                ids=Ids.of(role, unknown),
                option=Option(f"exclude_{role}s"),
                known=Ids.of(role, sorted(known)) if known else "not named",
            )
    notes = []
    for role, keys in excluded.items():
        if role in coded.ids:
            n_ratings = coded.drop(role, keys_of(coded.ids[role]).is_in(keys).to_numpy(), keep_unrated=True)
            notes.append(
                Message(
                    "excluded",
                    "Left out {number} ({ids}) as asked, and so {ratings}.",
                    number=count(len(keys), role),
                    ids=Ids.of(role, keys),
                    ratings=count(n_ratings, "rating"),
                )
            )
    return notes


def unrated_items(coded: CodedRatings, options: ReadingOptions) -> Iterator[Message]:
    """Name the items that the source lists and the ranking lacks, as none of their marks is left."""
    if not len(keys := _unrated_keys(coded, "item")):
        return
    is_accounted_for = keys.is_in(keys_of(coded.ids["item"]).implode()) | keys.is_in(["", *_excluded(options, "item")])
    keys = keys.filter(~is_accounted_for.to_numpy() & ~is_labelled_total(keys))
    if len(keys):
        yield Message(
            "unrated_items",
            "Not ranked, for want of any mark: {number} ({ids}).",
            number=count(len(keys), "item"),
            ids=Ids.of("item", keys, len(keys)),
        )


def _unrated_keys(coded: CodedRatings, role: IdRole) -> pl.Series:
    pieces = [keys_of(ids) for ids in coded.unrated_ids.get(role, [])]
    return pl.concat([pl.Series(dtype=pl.String), *pieces]).unique(maintain_order=True)


def _excluded(options: ReadingOptions, role: IdRole) -> list[str]:
    given: Any = getattr(options, f"exclude_{role}s")
    if given is None:
        return []
    is_one = isinstance(given, str) or not np.iterable(given)
    return list(dict.fromkeys(map(key_of, [given] if is_one else given)))
