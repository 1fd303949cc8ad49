"""Finds the totals and averages that people add to a long table. `layout.margins` finds those of a wide one."""

import numpy as np
import polars as pl

from commonscale.core.ids import key_of, position_of
from commonscale.core.messages import Ids, Message
from commonscale.core.roster import Roster
from commonscale.reading.layout.margins import ROUNDING_TOLERANCE
from commonscale.reading.parse.coded import CodedRatings
from commonscale.reading.vocabulary.headers import (
    IdRole,
    is_labelled_total,
)

_MOST_SUSPECTS = 20  # each takes a pass over the rows
_LEAST_SHARE_MATCHING = 0.9
_PARTNER: dict[IdRole, IdRole] = {"rater": "item", "item": "rater"}


def drop_totals(coded: CodedRatings, roster: Roster | None = None) -> list[Message]:
    """Drop each rater or item that is labelled as a total and adds up as one. Give a note on those that do not.

    One that a plan lists is real, whatever its name.
    """
    notes = []
    for role in _PARTNER:
        if role not in coded.ids:
            continue
        for label in coded.ids[role].filter(is_labelled_total(coded.ids[role])).head(_MOST_SUSPECTS).to_list():
            if roster and position_of((roster.raters if role == "rater" else roster.items)[role], label) is not None:
                continue
            code = coded.ids[role].to_list().index(label)
            if _is_total(coded, role, code):
                coded.total_labels.append(label)
                coded.counts.totals += coded.drop(role, np.arange(len(coded.ids[role])) == code)
            else:
                notes.append(
                    Message(
                        "total_label_scored",
                        "{id} was scored as one more {role}: its marks are no total or average of the others.",
                        id=Ids.of(role, [key_of(label) if isinstance(label, dict) else label]),
                        role=role,
                    )
                )
    return notes


def _is_total(coded: CodedRatings, role: IdRole, code: int) -> bool:
    """Say whether an id's ratings are for the most part the sum, mean or median of the others'.

    A suspect rater is compared item by item, and a suspect item rater by rater.
    """
    whole = coded.whole()
    is_ordinary = ~is_labelled_total(coded.ids[role])[whole.codes[role]]
    if not is_ordinary.any():
        return False
    partner = whole.codes.get(_PARTNER[role], np.zeros(len(is_ordinary), np.uint32))
    rows = pl.DataFrame({"partner": partner, "rating": whole.ratings[0].astype(float)}).fill_nan(None)
    rating = pl.col("rating")
    others = (
        rows.filter(is_ordinary).group_by("partner").agg(sum=rating.sum(), mean=rating.mean(), median=rating.median())
    )
    suspect = rows.filter(whole.codes[role] == code).join(others, on="partner", how="left")
    matches = pl.any_horizontal(
        (rating - pl.col(name)).abs() <= ROUNDING_TOLERANCE for name in ("sum", "mean", "median")
    )
    return bool(suspect.select(matches.fill_null(True).mean()).item() >= _LEAST_SHARE_MATCHING)
