"""Asks PostgreSQL what lies beneath a query. Tables go by their quoted names, with the schema."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from commonscale.database import identifier
from commonscale.live.follow.source import Column, ForeignKey, rater_columns

_NAME = """(SELECT '"' || replace(nspname, '"', '""') || '"."' || replace(named.relname, '"', '""') || '"'
    FROM pg_class AS named JOIN pg_namespace ON pg_namespace.oid = named.relnamespace WHERE named.oid = {})"""


class Member(NamedTuple):
    """A table, or one of its partitions or children."""

    name: str
    is_partition: bool
    has_relatives: bool
    """Whether its rows can be written through another table, or it is partitioned."""
    is_owned: bool
    """Whether this role may alter it."""
    file: int
    """The number of its file, which TRUNCATE changes."""


def column_types(connection: Any, rows: str) -> dict[str, str]:
    """Give the type of each column in the rows of a FROM clause. A domain gives its base type."""
    # A prepared statement would fail once the columns have changed.
    result = connection.execute(f"SELECT * FROM {rows} LIMIT 0", prepare=False).pgresult
    places = range(result.nfields)
    query = "SELECT format_type(type, modifier) FROM unnest(%s::oid[], %s::int[]) AS columns (type, modifier)"
    types = connection.execute(query, [[result.ftype(at) for at in places], [result.fmod(at) for at in places]])
    return {result.fname(at).decode(): kind for at, (kind,) in zip(places, types, strict=True)}


def family_of(connection: Any, table: str) -> list[Member]:
    """Give a table and its descendants, except foreign tables. A view has none, and is none."""
    query = f"""
        WITH RECURSIVE family (oid) AS (
            SELECT to_regclass(%s)::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid)
        SELECT {_NAME.format("family.oid")}, relispartition,
            relkind = 'p' OR EXISTS (SELECT FROM pg_inherits WHERE family.oid IN (inhrelid, inhparent)),
            pg_has_role(relowner, 'USAGE'), relfilenode
        FROM family JOIN pg_class USING (oid) WHERE relkind IN ('r', 'p') ORDER BY 1"""
    return [Member(*row) for row in connection.execute(query, [table])]


def tables_beneath(connection: Any, source: str, rater: str) -> dict[str, str | None]:
    """Give the tables that a source reads and that can have triggers, each with its column that names the rater."""
    ((plan,),) = connection.execute(f"EXPLAIN (VERBOSE, FORMAT JSON) SELECT * FROM {source}").fetchone()
    nodes = list(_nodes(plan["Plan"]))
    origin = _origin(connection, f"SELECT source.{identifier(rater)} FROM {source}", 0)
    own = {member.name for member in family_of(connection, origin.table)} if origin else set()
    scanned = [
        f"{identifier(node['Schema'])}.{identifier(node['Relation Name'])}" for node in nodes if "Relation Name" in node
    ]
    root = f"SELECT {_NAME.format('coalesce(pg_partition_root(%(table)s::regclass), %(table)s::regclass)')}"
    roots = Counter(connection.execute(root, {"table": name}).fetchone()[0] for name in scanned if name not in own)
    families = {table: {member.name for member in family_of(connection, table)} for table in roots}
    descendants = {name for table, family in families.items() for name in family - {table}}
    times_read = {table: times for table, times in roots.items() if families[table] and table not in descendants}
    tests = " ".join(str(text) for node in nodes for key, text in node.items() if key.endswith(("Cond", "Filter")))
    tests += " ".join(str(node.get("Output")) for node in nodes if "Subplan Name" in node)  # as after NOT IN
    joined = [
        key
        for key in _foreign_keys(connection, [*times_read, *own])
        if re.search(rf'\."?{re.escape(key.child.name)}\b', tests)
    ]
    return rater_columns(times_read, origin if own else None, joined)


def _nodes(plan: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield plan
    for child in plan.get("Plans", []):
        yield from _nodes(child)


def _origin(connection: Any, select: str, place: int) -> Column | None:
    """Find the table's column that a query gives in this place, through any views, or None if it is computed."""
    result = connection.execute(f"SELECT * FROM ({select}) AS rows LIMIT 0", prepare=False).pgresult
    table, number = result.ftable(place), result.ftablecol(place)
    query = f"""
        SELECT {_NAME.format("attrelid")}, attname, CASE WHEN relkind = 'v' THEN pg_get_viewdef(attrelid) END
        FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid WHERE attrelid = %s::oid AND attnum = %s"""
    for name, column, view in connection.execute(query, [table, number]).fetchall():
        if view is None:
            return Column(name, column)
        try:
            with connection.transaction():
                return _origin(connection, view.rstrip(";"), number - 1)
        except connection.ProgrammingError:  # this role may read the view, and not its tables
            return None
    return None


def _foreign_keys(connection: Any, tables: list[str]) -> list[ForeignKey]:
    query = f"""
        SELECT {_NAME.format("conrelid")}, child.attname, {_NAME.format("confrelid")}, parent.attname
        FROM pg_constraint
        JOIN pg_attribute AS child ON (child.attrelid, child.attnum) = (conrelid, conkey[1])
        JOIN pg_attribute AS parent ON (parent.attrelid, parent.attnum) = (confrelid, confkey[1])
        WHERE contype = 'f' AND cardinality(conkey) = 1 AND conparentid = 0
            AND conrelid = ANY(%s::text[]::regclass[])"""
    return [ForeignKey(Column(*row[:2]), Column(*row[2:])) for row in connection.execute(query, [tables])]
