"""Checks and packs each group of `by=` on its own."""

from collections.abc import Callable, Iterable
from functools import partial

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.formatting import count
from commonscale.core.messages import Ids, Message
from commonscale.core.ratings import Ratings
from commonscale.reading.clean.outliers import cell_locator, check_ratings
from commonscale.reading.layout.roles import Layout
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pack.assembly import pack
from commonscale.reading.pack.weighting import WeightTotals
from commonscale.reading.parse.coded import CodedRatings
from commonscale.reading.sources.table import Table


def pack_groups(
    coded: CodedRatings, table: Table, layout: Layout, options: ReadingOptions
) -> tuple[list[Ratings], pl.Series | None, list[Message]]:
    """Give the groups, their ids, and a note on those that the thresholds left empty. Without `by=` there is one."""

    def checked_and_packed(group: CodedRatings) -> Ratings:
        check_ratings(group, options.scale, cell_locator(table, layout, group.ids))  # each may have its own scale
        if not options.is_weighted:
            return pack(group, table, layout, options)
        weighting = WeightTotals.of(group, table, options).weighting(options, date_order)
        return pack(group, table, layout, options, weighting)

    ids = coded.ids["group"].sort() if "group" in coded.ids else None
    date_order = None
    if ids is not None and options.half_life is not None:  # one group may not show whether the day comes first
        date_order = WeightTotals.of(coded, table, options).date_order()
    groups = [coded] if ids is None else coded.split("group")
    return without_thin_groups((partial(checked_and_packed, group) for group in groups), ids)


def without_thin_groups(
    packers: Iterable[Callable[[], Ratings]], ids: pl.Series | None
) -> tuple[list[Ratings], pl.Series | None, list[Message]]:
    """Call the function that packs each group, and leave out with a note those that the thresholds leave empty."""
    groups, thin = [], {}
    for at, packer in enumerate(packers):
        try:
            groups.append(packer())
        except DataError as error:
            if error.message.kind != "threshold_too_high":
                raise
            thin[at] = error
    if not thin:
        return groups, ids, []
    first = next(iter(thin.values()))
    if ids is None or not groups:
        raise first
    note = Message(
        "thin_groups",
        "Left out {number} with too few ratings: {ids}. {cause}",
        number=count(len(thin), "group"),
        ids=Ids.of("group", ids.gather(list(thin))),
        cause=first.message,
    )
    return groups, ids.gather([at for at in range(len(ids)) if at not in thin]), [note]
