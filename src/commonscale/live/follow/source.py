"""What a follower reads, and which column names the rater in each of the tables beneath it."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

QUERY_NAME = "the query"


class Source(NamedTuple):
    """A table, a view or a query, and a condition on its rows in the database's own SQL."""

    table: str | None = None
    query: str | None = None
    where: str | None = None

    def select(self, quoted_table: str) -> str:
        """Give the SQL that selects the rows. The line breaks end any comment in the user's text."""
        rows = quoted_table if self.query is None else f"(\n{self.query.strip().rstrip(';')}\n) AS source"
        return f"SELECT * FROM {rows}" + ("" if self.where is None else f" WHERE (\n{self.where}\n)")


class Column(NamedTuple):
    """A column of a table."""

    table: str
    name: str


class ForeignKey(NamedTuple):
    """A foreign key of one column."""

    child: Column
    parent: Column


def rater_columns(
    times_read: Mapping[str, int], origin: Column | None, joined: Collection[ForeignKey]
) -> dict[str, str | None]:
    """Give each table's column that names the rater, or None where a change to it may concern any rater.

    `origin` is the column from which the source takes its rater, and `joined` are the foreign keys that it may join by.
    """
    if origin is None:
        return dict.fromkeys(sorted(times_read))
    parents = {origin} | {key.parent for key in joined if key.child == origin}
    # A table that others refer to is the ratings or the items, whose user is a moderator or a seller and no rater.
    referred_to = {origin.table} | {key.parent.table for key in joined}
    children = {key.child for key in joined if key.parent in parents and key.child.table not in referred_to}
    raters = parents | children
    in_other_roles = {key.parent.table for key in joined if key.child not in raters}
    found: dict[str, str | None] = {}
    for table, times in sorted(times_read.items()):
        names = [column.name for column in raters if column.table == table]
        found[table] = names[0] if times == 1 and len(names) == 1 and table not in in_other_roles else None
    return found | {origin.table: origin.name}
