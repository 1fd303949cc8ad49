"""One person's list, such as a library's export: a row for each item, one mark, and other numbers about the item."""

import re

from commonscale.core.messages import Ids, Message
from commonscale.reading.layout.misfits import find_misfits
from commonscale.reading.layout.named import NamedColumns
from commonscale.reading.layout.roles import Layout
from commonscale.reading.layout.row_ids import all_differ, row_id_column
from commonscale.reading.layout.sample import Sample
from commonscale.reading.vocabulary.headers import TOTAL_LABEL, IdRole, role_of, stem


def catalogue_layout(sample: Sample, named: NamedColumns, along: IdRole) -> Layout | None:
    """Lay out a table that looks wide, but in which only one column holds marks. Give None for any other."""
    table = sample.table
    rated = [at for at in named.free if role_of(table.headers[at], possible=True) == "rating"]
    if along != "item" or named.criteria or len(rated) != 1:
        return None
    item = row_id_column(sample, "item", named.free)
    numeric = [at for at in named.free if at not in item and sample.holds_marks(at) and sample.texts(at)]
    misfits = find_misfits(sample, numeric, "rater")
    others = {*misfits.plain, *misfits.doubtful, *(at for at in numeric if re.match(TOTAL_LABEL, table.headers[at]))}
    if not item or [at for at in numeric if at not in others] != rated:
        return None
    titles = [at for at in named.free if stem(table.headers[at]) == "title" and all_differ(table, [at])]
    item = titles[:1] or item
    note = Message(
        "columns_taken",
        "Columns taken: {rating} as the rating, {item} as the item. No other column holds marks like those.",
        rating=Ids.of("column", [table.headers[rated[0]]]),
        item=Ids.of("column", [table.headers[item[0]]]),
    )
    ids: dict[IdRole, list[int]] = {"item": item, **named.settings}
    return Layout({role: columns for role, columns in ids.items() if columns}, rated, [1.0], notes=(note,))
