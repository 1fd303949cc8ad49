"""The pieces that several stages build their messages from."""

from collections.abc import Iterable

from commonscale.core.messages import Ids, Message, Quoted, joined

MOST_CHOICES_SHOWN = 12
"""How many names a message lists where the user must pick one."""


def quoted_list(texts: Iterable[object], *, last: str = "and", most: int = 5) -> Message:
    """List text from the source as `'a', 'b' and 3 more`, in fields that an anonymous report withholds."""
    given = list(texts)
    parts: list[object] = [Quoted(text) for text in given[:most]]
    if len(given) > most:
        parts.append(f"{len(given) - most:,} more")
    return joined("list", [joined("list", parts[:-1], ", "), *parts[-1:]], f" {last} ")


def column_list(headers: Iterable[str]) -> Ids:
    """List the columns from which an error asks the user to pick."""
    return Ids.of("column", headers, most=MOST_CHOICES_SHOWN)
