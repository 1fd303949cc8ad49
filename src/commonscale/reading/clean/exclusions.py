"""Leaves out the raters and items that the user names, and names the items that have no rating."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from commonscale.core.errors import DataError, NoRatings
from commonscale.core.formatting import count
from commonscale.core.ids import keys_of
from commonscale.core.messages import Ids, Message, Option
from commonscale.reading.layout.named import excluded_keys
from commonscale.reading.options import ReadingOptions
from commonscale.reading.parse.coded import CodedRatings
from commonscale.reading.vocabulary.headers import IdRole, is_labelled_total

_ROLES: tuple[IdRole, ...] = ("rater", "item")
_EXAMPLES = 5


@dataclass(frozen=True)
class Exclusions:
    """What leaving out ids found in some rows. Those of different rows can be added."""

    known: dict[IdRole, set[str]] = field(default_factory=dict)
    """The excluded ids that occur, and the first few of all, which an error gives as examples."""
    n_ratings: Counter[IdRole] = field(default_factory=Counter)

    def __add__(self, other: "Exclusions") -> "Exclusions":
        known = {role: self.known.get(role, set()) | other.known.get(role, set()) for role in _ROLES}
        return Exclusions(known, self.n_ratings + other.n_ratings)

    def notes(self, options: ReadingOptions, source: str, *, is_whole: bool) -> Iterator[Message]:
        """Say what was left out. An id that the whole source lacks is an error, as it may be misspelt."""
        for role in _ROLES:
            keys, known = excluded_keys(options, role), self.known.get(role, set())
            if is_whole and (unknown := [key for key in keys if key not in known]):
                raise DataError(
                    "unknown_id",
                    "{source} has no {role} {ids}, which {option} names. Its {role}s {known}.",
                    source=source,
                    role=role,
                    ids=Ids.of(role, unknown),
                    option=Option(f"exclude_{role}s"),
                    known=Message("known", "include {ids}", ids=Ids.of(role, sorted(known)[:_EXAMPLES]))
                    if known
                    else "are not named",
                )
            if keys and known:
                yield Message(
                    "excluded",
                    "Left out {number} ({ids}) as asked, and so {ratings}.",
                    number=count(len(keys), role),
                    ids=Ids.of(role, keys),
                    ratings=count(self.n_ratings[role], "rating"),
                )


def exclude(coded: CodedRatings, options: ReadingOptions) -> Exclusions:
    """Drop the rows of the excluded ids."""
    found = Exclusions()
    for role in _ROLES:
        if not (keys := excluded_keys(options, role)):
            continue
        rated = keys_of(coded.ids[role]) if role in coded.ids else pl.Series(dtype=pl.String)
        known = pl.concat([rated, _unrated_keys(coded, role)]).drop_nulls().unique()
        found.known[role] = {*known.filter(known.is_in(keys)), *known.bottom_k(_EXAMPLES)}
        if len(rated):
            found.n_ratings[role] = coded.drop(role, rated.is_in(keys).to_numpy(), keep_unrated=True)
    return found


def all_excluded_error(source: str) -> NoRatings:
    return NoRatings("no_ratings", "{source} holds no ratings but those that were excluded.", source=source)


def unrated_item_keys(coded: CodedRatings, options: ReadingOptions) -> pl.Series:
    """List the items that the source lists and the ranking lacks, as none of their marks is left."""
    if not len(keys := _unrated_keys(coded, "item")):
        return keys
    is_accounted_for = keys.is_in(keys_of(coded.ids["item"]).implode()) | keys.is_in(
        ["", *excluded_keys(options, "item")]
    )
    return keys.filter(~is_accounted_for.to_numpy() & ~is_labelled_total(keys))


def unrated_items(coded: CodedRatings, options: ReadingOptions) -> Iterator[Message]:
    if len(keys := unrated_item_keys(coded, options)):
        yield Message(
            "unrated_items",
            "Not ranked, for want of any mark: {number} ({ids}).",
            number=count(len(keys), "item"),
            ids=Ids.of("item", keys, len(keys)),
        )


def _unrated_keys(coded: CodedRatings, role: IdRole) -> pl.Series:
    pieces = [keys_of(ids) for ids in coded.unrated_ids.get(role, [])]
    return pl.concat([pl.Series(dtype=pl.String), *pieces]).unique(maintain_order=True)
