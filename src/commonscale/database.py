"""Connects to SQLite or PostgreSQL from a URL, and keeps its password out of every message.

The URL is split here because SQLAlchemy and libpq both end a password at its first `@`, and then show the rest of it as
the host. People paste passwords without escaping them.
"""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote, unquote

from commonscale.core.errors import DataError, OptionError
from commonscale.core.formatting import printable
from commonscale.core.messages import Message

_URL = re.compile(r"(?P<scheme>[A-Za-z][\w.-]*)(\+\w+)?://(?P<rest>.*)", re.DOTALL)
_HOSTS = re.compile(r"((\[[^\]]*\]|[^:,\[]*)(:\d*)?(,|$))*")
_SECRET_WORD = re.compile(r"(?i)(password|passwd|pwd|secret|token)\s*=")
_LOGIN = re.compile(r"(?s)(?<!^[A-Za-z])(?<!\\[A-Za-z](?=:\\)):.*@")  # the colon of a Windows drive starts none
_SECRET_SETTING = re.compile(r"(?i)(?<=[?&;\s])(\w*(?:password|pwd|secret|token))=([^&]*)")
# In seconds. Without these, a server that has vanished is never noticed.
_POSTGRES_TIMEOUTS = {"connect_timeout": 10, "keepalives_idle": 20, "keepalives_interval": 5}
_SQLITE_BUSY_SECONDS = 30


@dataclass(frozen=True)
class Database:
    """The address of a database, and the secrets in it that no message may show."""

    name: str
    """The URL without its secrets."""
    path: Path | None
    """The file of an SQLite database, or None for PostgreSQL."""
    _url: str = field(repr=False)
    _secrets: tuple[str, ...] = field(repr=False)

    @classmethod
    def at(cls, url: str) -> "Database":
        """Parse a URL, without connecting."""
        parts = _URL.fullmatch(url)
        if parts is None:
            raise _bad_url()
        scheme, rest = parts["scheme"].lower(), parts["rest"]
        if scheme == "sqlite":
            path = Path(rest.removeprefix("/").partition("?")[0])
            if may_hold_password(str(path)):
                raise _bad_url()
            return cls(printable(f"sqlite:///{path}"), path, url, ())
        if scheme not in ("postgresql", "postgres"):
            raise DataError(
                "unknown_scheme",
                "Cannot read {scheme}:// addresses, only files, sqlite:/// and postgresql://.",
                scheme=scheme,
            )
        login, at, address = _split_login(rest)
        user, colon, password = login.partition(":")
        place = address.partition("?")[0]
        # A password is out of its place if it stands where the port should, or in a setting before the `?`.
        if not _HOSTS.fullmatch(place.partition("/")[0]) or _SECRET_WORD.search(f"{user}@{place}"):
            raise _bad_url()
        secrets = [*(setting[2] for setting in _SECRET_SETTING.finditer(rest)), password, _escaped(password)]
        return cls(
            printable(f"{scheme}://{user}{at}{place}"),
            None,
            f"postgresql://{_escaped(user)}{colon}{_escaped(password)}{at}{address}",
            tuple(filter(None, [*secrets, *map(unquote, secrets)])),
        )

    @property
    def driver(self) -> Any:
        """The DB-API module for this kind of database."""
        if self.path:
            return sqlite3
        try:
            import psycopg
        except ImportError:
            raise OptionError(
                "missing_package", 'PostgreSQL needs a driver. Run: pip install "psycopg[binary]"'
            ) from None
        return psycopg

    def connect(self, *, read_only: bool) -> Any:
        """Open a connection that commits each statement, outside of an explicit BEGIN."""
        if self.path:
            uri = f"{sqlite_uri(self.path.resolve())}?mode={'ro' if read_only else 'rw'}"  # neither creates a file
            return sqlite3.connect(
                uri, uri=True, isolation_level=None, timeout=_SQLITE_BUSY_SECONDS, check_same_thread=False
            )
        timeouts = {name: seconds for name, seconds in _POSTGRES_TIMEOUTS.items() if f"{name}=" not in self._url}
        connection = self.driver.connect(self._url, autocommit=True, client_encoding="utf8", **timeouts)
        if read_only:
            connection.execute("BEGIN READ ONLY")
        return connection

    def describe(self, error: Exception) -> Message:
        """Give the first line of an error, with the secrets masked."""
        text = str(error).strip().partition("\n")[0]
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
        return Message("database_error", "{database}: {text}", database=self.name, text=printable(text))

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Turn the driver's errors into a `DataError` without secrets."""
        try:
            yield
        except self.driver.Error as error:
            raise DataError(self.describe(error)) from None  # the driver's own text may hold the password


def may_hold_password(text: str) -> bool:
    """Say whether text that names no file looks like a login or a connection string, which no message may repeat."""
    return bool(_LOGIN.search(text) or _SECRET_WORD.search(text)) and not os.path.exists(text)


def _bad_url() -> OptionError:
    return OptionError(
        "bad_url",
        "Give the database as sqlite:///file.db or postgresql://user:password@host/database, with no spaces, quotes or "
        "prefix. What was given is not shown, as it may hold a password.",
    )


def sqlite_uri(path: PurePath) -> str:
    """Give the URI of an absolute path. SQLite allows no host, so a Windows share's server goes into the path."""
    rest = quote(os.fsencode(path.as_posix()), safe="/:")
    return f"file://{rest}" if rest.startswith("/") else f"file:///{rest}"


def _split_login(rest: str) -> tuple[str, str, str]:
    """Partition what follows the scheme at the last `@` that is in no setting, as a password may hold `@` or `/`."""
    settings = re.search(r"\?\w+=", rest)
    end = settings.start() if settings and "/" in rest[: settings.start()] else len(rest)
    login, at, address = rest[:end].rpartition("@")
    return login, at, address + rest[end:]


def _escaped(text: str) -> str:
    """Percent-encode a part of a URL, whether or not it already is."""
    return quote(unquote(text), safe="")


def identifier(name: str) -> str:
    """Quote a name, in the standard way that both databases follow."""
    return '"' + name.replace('"', '""') + '"'


def table_identifier(connection: Any, name: str) -> str:
    """Quote a table's name. In PostgreSQL `schema.table` is two names, unless a table is called just that."""
    if isinstance(connection, sqlite3.Connection) or "." not in name:
        return identifier(name)
    whole = connection.execute("SELECT to_regclass(%s)", [identifier(name)]).fetchone()[0]
    return identifier(name) if whole else ".".join(map(identifier, name.split(".", 1)))
