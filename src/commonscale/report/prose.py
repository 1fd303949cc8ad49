"""Words a `Message` for a committee: with titles for ids, and without advice on options that they cannot give."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from string import Formatter

import polars as pl
from markupsafe import Markup, escape

from commonscale.core.formatting import printable
from commonscale.core.ids import key_of
from commonscale.core.messages import WITHHELD, Ids, Message, Option
from commonscale.report.anonymity import Pseudonyms
from commonscale.report.labels import ItemLabels, label

LONGEST_NAME = 80
_SENTENCE_END = re.compile(r"(?<=[.?!] )")


def in_bold(names: list[str], total: int | None = None) -> Markup:
    """List names as in "**A**, **B** and 3 more". Give `total` if they are only the first."""
    cut = (name if len(name) <= LONGEST_NAME else name[:LONGEST_NAME].rsplit(" ", 1)[0] + "…" for name in names)
    parts = [f"<b><bdi>{escape(name)}</bdi></b>" for name in cut]
    if rest := (total or len(names)) - len(names):
        parts.append(f"{rest:,} more")
    return Markup(" and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]])))


@dataclass(frozen=True)
class Prose:
    """Turns messages into HTML."""

    labels: ItemLabels = field(default_factory=ItemLabels)
    pseudonyms: Pseudonyms | None = None

    def note(self, note: Message) -> Markup:
        """Word a note on the ratings, as anonymous as the page is."""
        return self.html(note if self.pseudonyms is None else self.pseudonyms.anonymised(note))

    def html(self, message: Message) -> Markup:
        """Word a message. Its first sentence says what happened; any later one that has an option is left out."""
        sentences, advice = [""], set()
        for text, value, spec in _pieces(message):
            first, *others = _SENTENCE_END.split(text)
            sentences[-1] += str(escape(first))
            sentences += map(str, map(escape, others))
            sentences[-1] += str(self._field(value, spec))
            if isinstance(value, Option) and len(sentences) > 1:
                advice.add(len(sentences) - 1)
        return Markup("".join(text for at, text in enumerate(sentences) if at not in advice).strip())

    def items(self, ids: pl.Series, most: int = 4) -> Markup:
        """List the first few of some items."""
        return in_bold(self.labels.of(ids if len(ids) <= most + 1 else ids[:most]), len(ids))

    def group(self, name: object) -> str:
        """Give the name to show for a group."""
        return label(name, "Group") if self.pseudonyms is None else self.pseudonyms.group(name)

    def context(self, name: object) -> str:
        """Give the name to show for a context."""
        return WITHHELD if self.pseudonyms and self.pseudonyms.hides_contexts else label(name, "Context")

    def _field(self, value: object, spec: str) -> Markup:
        if isinstance(value, Option):
            return escape(f"the setting “{value.name.replace('_', ' ')}”")
        if not isinstance(value, Ids):
            return escape(printable(format(value, spec)))
        match value.role:
            case "item":
                names = self.labels.of(pl.Series([key_of(item) for item in value.first], dtype=pl.String))
            case "rater":
                names = [label(rater, "Rater") for rater in value.first]
            case "context":
                names = [self.context(context) for context in value.first]
            case "group":
                names = [self.group(group) for group in value.first]
            case "column":  # In a wide table, a column is a rater.
                return escape(value if self.pseudonyms is None else WITHHELD)
        return in_bold(names, value.total)


def _pieces(message: Message) -> Iterator[tuple[str, object, str]]:
    """Give each run of literal text with the field that follows it and its format, also of the messages within."""
    for text, name, spec, _ in Formatter().parse(message._template):
        value = message._fields[name] if name else ""
        if isinstance(value, Message):
            yield text, "", ""
            yield from _pieces(value)
        else:
            yield text, value, spec or ""
