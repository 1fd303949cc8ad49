"""Connects to SQLite or PostgreSQL from a URL, and keeps its password out of every message."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from commonscale.core.errors import DataError, OptionError
from commonscale.core.formatting import printable

_URL = re.compile(r"(?P<scheme>[^:+]+)(\+\w+)?://(?P<rest>.*)", re.DOTALL)
_SECRET_SETTING = re.compile(r"(?i)(?<=[?&;])(\w*(?:password|pwd|secret|token))=([^&]*)")
# So that a server which has vanished is noticed.
_PATIENCE = {"connect_timeout": 10, "keepalives_idle": 20, "keepalives_interval": 5}


@dataclass(frozen=True)
class Database:
    name: str
    """The URL without its secrets."""
    path: Path | None
    """For SQLite."""
    _url: str = field(repr=False)
    _secrets: tuple[str, ...] = field(repr=False)

    @classmethod
    def at(cls, url: str) -> "Database":
        parts = _URL.fullmatch(url)
        if parts is None:
            raise OptionError("Give the database as sqlite:///file.db or postgresql://user@host/database.")
        scheme, rest = parts["scheme"].lower(), parts["rest"]
        if scheme == "sqlite":
            path = Path(rest.removeprefix("/").partition("?")[0])
            return cls(printable(f"sqlite:///{path}"), path, url, ())
        secrets = [found[2] for found in _SECRET_SETTING.finditer(rest)]
        # A password may hold @ or / as people paste it, so the host starts after the last @ that is in no setting.
        settings = re.search(r"\?\w+=", rest)
        end = rest.rfind("@", 0, settings.start() if settings and "/" in rest[: settings.start()] else len(rest))
        user, colon, password = rest[: max(end, 0)].partition(":")
        login = f"{quote(unquote(user), safe='')}{colon}{quote(unquote(password), safe='')}@" * (end >= 0)
        host = rest[end + 1 :]
        name = printable(f"{scheme}://{f'{user}@' * (end >= 0)}{host.partition('?')[0]}")
        if scheme not in ("postgresql", "postgres"):
            raise DataError(f"Cannot read {scheme}:// addresses, only files, sqlite:/// and postgresql://.")
        secrets += [password, quote(unquote(password), safe="")]
        return cls(
            name, None, f"postgresql://{login}{host}", tuple(filter(None, secrets + list(map(unquote, secrets))))
        )

    @property
    def driver(self) -> Any:
        if self.path:
            return sqlite3
        try:
            import psycopg
        except ImportError:
            raise OptionError("PostgreSQL needs an extra: install commonscale[postgres].") from None
        return psycopg

    def connect(self, *, read_only: bool) -> Any:
        """A connection that commits each statement, outside of an explicit BEGIN."""
        if self.path:
            uri = f"{self.path.resolve().as_uri()}?mode={'ro' if read_only else 'rw'}"  # neither creates a file
            return sqlite3.connect(uri, uri=True, isolation_level=None, timeout=30, check_same_thread=False)
        patience = {name: seconds for name, seconds in _PATIENCE.items() if f"{name}=" not in self._url}
        connection = self.driver.connect(self._url, autocommit=True, client_encoding="utf8", **patience)
        if read_only:
            connection.execute("BEGIN READ ONLY")
        return connection

    def describe(self, error: Exception) -> str:
        text = str(error).strip().partition("\n")[0]
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
        return f"{self.name}: {printable(text)}"

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except self.driver.Error as error:
            raise DataError(self.describe(error)) from None  # the driver's own text may hold the password


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def table_identifier(connection: Any, name: str) -> str:
    """A table's name, quoted. In PostgreSQL `schema.table` is two names, unless a table is called just that."""
    if isinstance(connection, sqlite3.Connection) or "." not in name:
        return identifier(name)
    whole = connection.execute("SELECT to_regclass(%s)", [identifier(name)]).fetchone()[0]
    return identifier(name) if whole else ".".join(map(identifier, name.split(".", 1)))
