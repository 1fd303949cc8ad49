"""Checks and packs each group of `by=` on its own."""

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.formatting import count
from commonscale.core.messages import Ids, Message
from commonscale.core.ratings import Ratings
from commonscale.reading.clean.outliers import cell_locator, check_ratings
from commonscale.reading.layout.roles import Layout
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pack.assembly import pack
from commonscale.reading.parse.coded import CodedRatings
from commonscale.reading.sources.table import Table


def pack_groups(
    coded: CodedRatings, table: Table, layout: Layout, options: ReadingOptions
) -> tuple[list[Ratings], pl.Series | None, list[Message]]:
    """Give the groups, their ids, and a note on those that the thresholds left empty. Without `by=` there is one."""
    ids = coded.ids["group"].sort() if "group" in coded.ids else None
    groups, thin = [], {}
    for at, group in enumerate([coded] if ids is None else coded.split("group")):
        check_ratings(group, options.scale, cell_locator(table, layout, group.ids))  # each may have its own scale
        try:
            groups.append(pack(group, table, layout, options))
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
