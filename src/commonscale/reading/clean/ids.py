"""Applies the rule of `core.ids` to the distinct ids alone, so that clean data pays next to nothing."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from commonscale.core.arrays import Mask
from commonscale.core.factorise import Factoriser, Hashed
from commonscale.core.formatting import count
from commonscale.core.ids import is_ascii, keys_of
from commonscale.core.messages import Ids, Message
from commonscale.reading.parse.coded import CodedRatings

_MOST_NEAR_DUPLICATES_SHOWN = 4


def comparable(ids: pl.Series) -> pl.Series:
    """Give values that are equal where the ids are the same.

    Text gives its keys. Other types have one spelling for each key, so they stand for themselves at no cost.
    """
    if ids.dtype == pl.Struct:
        return pl.DataFrame([comparable(part) for part in ids.struct.unnest()]).to_struct(ids.name)
    return keys_of(ids) if ids.dtype == pl.String else ids


def merge_spellings(coded: CodedRatings, *, keep_first: bool) -> None:
    """Make one id of those that are the same, and drop the rows whose id is blank.

    The id is then spelled as its key, or with `keep_first` as it first was in the source, so that results join to that.
    """
    roles_with_blanks = []
    for role, ids in coded.ids.items():
        if not (keys := comparable(ids)).equals(ids):
            factoriser = Factoriser()
            new_code = factoriser.code(Hashed.of(keys))
            keys = factoriser.ids
            coded.recode(role, new_code, ids.gather(np.unique(new_code, return_index=True)[1]) if keep_first else keys)
        if _is_blank(keys).any():
            roles_with_blanks.append(role)
    for role in roles_with_blanks:  # each drop renumbers the ids of every role
        coded.counts.blank_id += coded.drop(role, _is_blank(comparable(coded.ids[role])))


def _is_blank(keys: pl.Series) -> Mask:
    """Find the empty keys. An id that several columns make up is blank if all of them are."""
    is_blank = np.ones(len(keys), bool)
    for part in keys.struct.unnest() if keys.dtype == pl.Struct else [keys]:
        is_blank &= (part == "" if part.dtype == pl.String else part.is_null()).to_numpy()
    return is_blank


def near_duplicates(coded: CodedRatings) -> Iterator[Message]:
    """Give a note for each role that has ids which differ so little that they may be meant as one."""
    for role, ids in coded.ids.items():
        if ids.dtype != pl.String:
            continue
        folded = (ids if is_ascii(ids) else ids.str.normalize("NFKC")).str.to_lowercase().str.strip_chars(" .,;")
        folded = folded.str.replace_all("  ", " ", literal=True)
        if not folded.equals(ids) and (is_near := folded.is_duplicated()).any():
            near = pl.DataFrame({"id": ids, "folded": folded}).filter(is_near).sort("folded", "id")["id"]
            yield Message(
                "near_duplicate_ids",
                "{how_many} differ only in letter case, width, spaces or a last dot, and were kept apart: {ids}. "
                "If they are the same, spell them alike.",
                how_many=count(len(near), role),
                ids=Ids.of(role, near, len(near), most=_MOST_NEAR_DUPLICATES_SHOWN),
            )
