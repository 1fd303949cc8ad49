"""The triggers that log changes in PostgreSQL. No migration may make them fail, as that would fail the site's write."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from commonscale.database import identifier
from commonscale.live.follow.postgres_schema import family_of

_TRANSITION_TABLES = {
    "insert": "NEW TABLE AS new_rows",
    "update": "OLD TABLE AS old_rows NEW TABLE AS new_rows",
    "delete": "OLD TABLE AS old_rows",
}
EVENTS = (*_TRANSITION_TABLES, "truncate")

# The block that catches errors only reads. If it wrote, each firing would use up a transaction id.
_BODY = """
#variable_conflict use_column
DECLARE
    commonscale_raters text[];
BEGIN
    IF to_regclass({log_name}) IS NULL THEN
        RETURN NULL;
    END IF;
    BEGIN{branches}
    EXCEPTION WHEN OTHERS THEN
        commonscale_raters := NULL;
    END;
    IF commonscale_raters IS NULL THEN
        INSERT INTO {log} VALUES (NULL, TG_OP = 'TRUNCATE', true);
    ELSE
        INSERT INTO {log} SELECT unnest(commonscale_raters);
    END IF;
    RETURN NULL;
END
"""
_BRANCH = """
        IF TG_ARGV[0] = {name} THEN
            IF TG_LEVEL = 'ROW' THEN
                commonscale_raters := CASE
                    WHEN TG_OP = 'DELETE' THEN ARRAY[OLD.{rater}]
                    WHEN TG_OP = 'INSERT' OR OLD.{rater} = NEW.{rater} THEN ARRAY[NEW.{rater}]
                    ELSE ARRAY[OLD.{rater}, NEW.{rater}] END;
            ELSIF TG_OP = 'INSERT' THEN
                commonscale_raters := ARRAY({new});
            ELSIF TG_OP = 'UPDATE' THEN
                commonscale_raters := ARRAY({old} UNION ALL ({new} EXCEPT {old}));
            ELSIF TG_OP = 'DELETE' THEN
                commonscale_raters := ARRAY({old});
            END IF;
        END IF;"""


def function_statements(connection: Any, log: str, raters: Iterable[str | None]) -> list[str]:
    """Give the SQL for the function that all triggers run. It logs the column that its argument names.

    Without an argument, or if that column is gone, it logs that everything must be checked.
    """
    branches = []
    for column in sorted(set(filter(None, raters))):
        rater = f'{identifier(column)}::text COLLATE "C"'
        old, new = (f"SELECT {rows}.{rater} FROM {rows}" for rows in ("old_rows", "new_rows"))
        branches.append(_BRANCH.format(name=literal(connection, column), rater=rater, old=old, new=new))
    body = _BODY.format(log=log, log_name=literal(connection, log), branches="".join(branches))
    quote = "$body$" if "$body" not in body else f"$body{sha256(body.encode()).hexdigest()}$"
    return [
        # It runs with its owner's rights, so that writers need none on the log.
        f"CREATE FUNCTION {log}() RETURNS trigger LANGUAGE plpgsql\n"
        f"SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS {quote}{body}{quote}",
        f"REVOKE ALL ON FUNCTION {log}() FROM PUBLIC",
    ]


def trigger_statements(connection: Any, table: str, rater: str | None, log: str, prefix: str) -> list[str]:
    """Give the SQL for the triggers on a table and its descendants."""
    call = f"EXECUTE FUNCTION {log}({literal(connection, rater) if rater else ''})"
    statements = []
    for member in family_of(connection, table):
        # Each trigger's events, its scope, and whether it fires on a replica always or only there.
        triggers = {"truncate": ("TRUNCATE", "FOR EACH STATEMENT", "ALWAYS")}
        if not member.has_relatives:
            # A trigger for each statement costs less, but logical replication fires only those for each row.
            for event, rows in _TRANSITION_TABLES.items():
                triggers[event] = (event.upper(), f"REFERENCING {rows}" if rater else "FOR EACH STATEMENT", "")
            if member.is_owned:
                triggers["replica"] = ("INSERT OR UPDATE OR DELETE", "FOR EACH ROW", "REPLICA")
        elif member.name == table or not member.is_partition:  # a partition gets these from its parent
            triggers |= {event: (event.upper(), "FOR EACH ROW", "ALWAYS") for event in _TRANSITION_TABLES}
        for part, (events, scope, firing) in triggers.items():
            name = identifier(prefix + part)
            statements.append(f"CREATE TRIGGER {name} AFTER {events} ON {member.name}\n{scope} {call}")
            if firing and member.is_owned:
                statements.append(f"ALTER TABLE {member.name} ENABLE {firing} TRIGGER {name}")
    return statements


def literal(connection: Any, text: str) -> str:
    return str(connection.execute("SELECT quote_literal(%s::text)", [text]).fetchone()[0])
