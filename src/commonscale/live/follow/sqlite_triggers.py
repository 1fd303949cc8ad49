"""The triggers that log changes in SQLite. They name as few columns as they can, as SQLite will not drop those."""

import sqlite3
from collections.abc import Iterator

from commonscale.database import identifier
from commonscale.live.follow.sqlite_schema import TOKEN, columns_of, name_of

EVENTS = {"insert": ["NEW"], "update": ["OLD", "NEW"], "delete": ["OLD"]}
_SAME_ROWID = "_rowid_ = NEW._rowid_"


def trigger_statements(
    connection: sqlite3.Connection, table: str, rater: str | None, log: str, prefix: str
) -> list[str]:
    """Give the SQL for a table's triggers, which log its column `rater`, or else that everything must be checked."""

    def trigger(name: str, when: str, body: str, only: str = "") -> str:
        return f"CREATE TRIGGER {identifier(prefix + name)} {when} ON {identifier(table)}{only}\nBEGIN {body} END"

    if rater is None:
        # A long run of changes leaves one row. It must be a new one, as a round may have read the last.
        body = f"INSERT INTO {log} (audit) VALUES (1); DELETE FROM {log} WHERE audit AND id = last_insert_rowid() - 1;"
        return [trigger(event, f"AFTER {event.upper()}", body) for event in EVENTS]
    column, into_log = identifier(rater), f"INSERT INTO {log} (rater)"
    statements = []
    for event, rows in EVENTS.items():
        select = " UNION ".join(f"SELECT {row}.{column}" for row in rows)
        statements.append(trigger(event, f"AFTER {event.upper()}", f"{into_log} {select};"))
    # OR REPLACE deletes the rows in its way without firing a trigger.
    if conflicts := list(_conflict_conditions(connection, table, rater)):
        select = f"{into_log} SELECT {column} FROM {identifier(table)} WHERE"
        inserts = "".join(f"{select} {conflict};" for conflict in conflicts)
        updates = "".join(f"{select} {conflict} AND {column} IS NOT OLD.{column};" for conflict in conflicts)
        is_rowid_alone = conflicts == [_SAME_ROWID]  # which is -1 until SQLite has chosen a free one
        statements += [
            trigger("before_insert", "BEFORE INSERT", inserts, " WHEN NEW._rowid_ <> -1" * is_rowid_alone),
            trigger("before_update", "BEFORE UPDATE", updates, " WHEN NEW._rowid_ <> OLD._rowid_" * is_rowid_alone),
        ]
    return statements


def _conflict_conditions(connection: sqlite3.Connection, table: str, rater: str) -> Iterator[str]:
    """Give the conditions that find the rows of other raters which share a unique key with a new row."""
    columns = columns_of(connection, table)
    indexes = connection.execute('SELECT name, origin FROM pragma_index_list(?) WHERE "unique"', [table]).fetchall()
    has_rowid = True
    for index, origin in indexes:
        parts = connection.execute("SELECT name, coll, key, cid FROM pragma_index_xinfo(?)", [index]).fetchall()
        has_rowid &= origin != "pk" or parts[-1][-1] == -1
        key = [(name, collation) for name, collation, is_key, _ in parts if is_key]
        if (rater, "BINARY") in key:
            continue
        (sql,) = connection.execute("SELECT sql FROM sqlite_master WHERE name = ?", [index]).fetchone() or [None]
        expressions, partial = _parse_index(sql or "")
        terms = [
            (f"{identifier(name)} = NEW.{identifier(name)}" if name else _equals_new(expressions[at], columns))
            + f" COLLATE {identifier(collation)}"
            for at, (name, collation) in enumerate(key)
        ]
        yield " AND ".join([*terms, *([f"({partial})"] if partial else [])])  # a partial index is used only so
    if has_rowid:
        yield _SAME_ROWID


def _equals_new(expression: str, columns: list[str]) -> str:
    """Give the condition that an expression has the same value for a row as for the new row."""
    names = set(map(name_of, TOKEN.findall(expression)))
    new = ", ".join(f"NEW.{identifier(name)} AS {identifier(name)}" for name in columns if name.lower() in names)
    return f"({expression}) = (SELECT {expression} FROM (SELECT {new or 'NULL'}))"


def _parse_index(sql: str) -> tuple[list[str], str]:
    """Give the expressions in a CREATE INDEX statement, and its WHERE condition. No pragma has them."""
    tokens = iter(" " if token[:2] in ("--", "/*") else token for token in TOKEN.findall(sql))
    expressions, depth = [""], 0
    for token in tokens:
        depth -= token == ")"
        if token == ")" and depth == 0:
            break
        if token == "," and depth == 1:
            expressions.append("")
        elif depth and token.upper() not in ("ASC", "DESC"):
            expressions[-1] += token
        depth += token == "("
    return expressions, "".join(tokens).strip()[len("WHERE") :]
