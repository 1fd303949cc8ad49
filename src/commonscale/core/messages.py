"""Notes and errors as data, so that they can be worded for Python or for the command, and made anonymous."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from string import Formatter
from typing import Any, Literal, Self

from commonscale.core.formatting import listing, quoted

Role = Literal["rater", "item", "context", "group", "column"]
Style = Literal["python", "command"]
Aliases = Mapping[Any, str]
"""The name that stands in for each rater's id."""

WITHHELD = "[withheld]"


@dataclass(frozen=True)
class Option:
    """An option that a message mentions, with an example of its value where that helps."""

    name: str
    value: object = None

    def worded(self, style: Style) -> str:
        """Give the option as a keyword, such as `duplicates='last'`, or as a flag, such as `--duplicates last`."""
        if style == "python":
            return f"{self.name}={'' if self.value is None else repr(self.value)}"
        flag = f"--{'no-' * (self.value is False)}{self.name.replace('_', '-')}"
        if self.value is None or isinstance(self.value, bool):
            return flag
        return " ".join(map(str, [flag, *(self.value if isinstance(self.value, tuple) else [self.value])]))


@dataclass(frozen=True)
class Quoted:
    """Text from the user's source, such as a title or a cell. It could name a rater, so anonymity withholds it."""

    text: object

    def __str__(self) -> str:
        return quoted(self.text)


@dataclass(frozen=True)
class Ids:
    """Some raters, items, or other ids that a message is about. It reads as `'a', 'b' and 3 more`."""

    role: Role
    first: tuple[Any, ...]
    total: int

    @classmethod
    def of(
        cls,
        role: Role,
        ids: Iterable[Any],
        total: int | None = None,
        most: int = 5,
    ) -> Self:
        """Keep the first `most` of the ids. Give `total` where `ids` are only the first of more, or are very many."""
        ids = list(ids) if total is None else list(islice(ids, most))
        return cls(role, tuple(ids[:most]), total or len(ids))

    def __str__(self) -> str:
        return listing(self.first, self.total, most=len(self.first))


class Message(str):
    """A note on the ratings, or the text of an error. It is a string that also says what it is about.

    Parameters
    ----------
    kind : str
        A name for what happened that stays the same when the wording changes, such as ``"constant_raters"``.
    template : str
        The text, with a ``{name}`` for each field. ``{--min-item-ratings}`` stands for that option.
    **fields : object
        The values of the fields. Anything from the user's data belongs here, and never in the template.

    Examples
    --------
    >>> import commonscale
    >>> ratings = {"rater": ["Ann", "Ann", "Bo"], "item": ["A", "A", "A"], "rating": [4, 5, 3]}
    >>> note = commonscale.score(ratings, method="mean").notes[0]
    >>> note.kind, note.ids
    ('merged_repeats', {'rater': ['Ann'], 'item': ['A']})
    """

    kind: str
    """What happened, as a name for programs to match."""
    _template: str
    _fields: dict[str, object]

    def __new__(cls, kind: str, template: str, /, **fields: object) -> Self:
        for _, name, _, _ in Formatter().parse(template):
            if name and name.startswith("--"):
                fields[name] = Option(name[2:].replace("-", "_"))
        message = super().__new__(cls, _worded(template, fields, "python"))
        message.kind, message._template, message._fields = kind, template, fields
        return message

    def __getnewargs_ex__(self) -> tuple[tuple[str, str], dict[str, object]]:
        return (self.kind, self._template), self._fields

    @property
    def ids(self) -> dict[str, list[Any]]:
        """The ids that the text names, under ``"rater"``, ``"item"``, ``"context"``, ``"group"`` or ``"column"``."""
        found: dict[str, list[Any]] = {}
        for field in self._leaves():
            if isinstance(field, Ids):
                found.setdefault(field.role, []).extend(field.first)
        return found

    @property
    def options(self) -> list[str]:
        """The options that the text mentions, by their names in Python."""
        return list(dict.fromkeys(field.name for field in self._leaves() if isinstance(field, Option)))

    def _leaves(self) -> Iterator[object]:
        for field in self._fields.values():
            yield from field._leaves() if isinstance(field, Message) else [field]


def joined(kind: str, parts: Iterable[object], separator: str = " ") -> Message:
    """Make one message of several, or of any values that could be fields. Empty parts are left out."""
    fields = {f"part{at}": part for at, part in enumerate(parts) if part}
    return Message(kind, separator.join(f"{{{name}}}" for name in fields), **fields)


def for_command(message: Message) -> str:
    """Word a message with its options as flags."""
    return _worded(message._template, message._fields, "command")


def anonymised(message: Message, aliases: Aliases) -> Message:
    """Replace the raters' ids by their aliases, and withhold all quoted text and any rater who has no alias."""

    def without_names(field: object) -> object:
        if isinstance(field, Message):
            return anonymised(field, aliases)
        if isinstance(field, Ids) and field.role == "rater":
            is_known = all(rater in aliases for rater in field.first)
            return (
                replace(field, first=tuple(sorted(aliases[rater] for rater in field.first))) if is_known else WITHHELD
            )
        return WITHHELD if isinstance(field, Quoted) else field

    fields = {name: without_names(field) for name, field in message._fields.items()}
    return Message(message.kind, message._template, **fields)


def _worded(template: str, fields: Mapping[str, object], style: Style) -> str:
    def worded(field: object) -> object:
        if isinstance(field, Message):
            return _worded(field._template, field._fields, style)
        return field.worded(style) if isinstance(field, Option) else field

    return template.format_map({name: worded(field) for name, field in fields.items()})
