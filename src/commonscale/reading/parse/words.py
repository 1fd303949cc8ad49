"""Reads the marks that are not plain numbers: labelled marks, fractions, words of agreement and the user's labels."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.formatting import printable
from commonscale.core.messages import Message, Option, Quoted, joined
from commonscale.reading.vocabulary.cells import agreement_scale, word_of, written_mark
from commonscale.reading.wording import MOST_CHOICES_SHOWN, quoted_list

_LONGEST_MISSING_WORD = 29
_MOST_WORDS = 5000  # a column with more is prose, and is refused without reading all of it
_USUAL_TOPS = (10, 100)
_NO_ANSWER = re.compile(
    r"\b(not? (applicable|rated|seen|opinion|answer|response|show|basis)|(don.?t|do not) know|(can.?t|cannot) \w+"
    r"|abstain\w*|absent|conflict|coi|skip\w*|recused?|error|missing|unrated)\b|^#[a-z/0]+[!?]$"
)
_ANSWER = re.compile(
    r".*\d.*|[a-f][-+*]?|yes|no|maybe|pass|fail|true|false|zero|one|two|three|four|five|six|seven|eight|nine|ten"
    r"|(.* )?(accept|reject|(dis)?agree|neutral|excellent|good|fair|poor|bad|great|ok)"
)


@dataclass(frozen=True)
class WordReader:
    """Gives numbers to words. It remembers what it has read, as all the chunks of a source must agree."""

    labels: Mapping[str, float]
    """The user's numbers, by `word_of` each label."""
    infers_scale: bool
    """Whether all words of the source will be seen, without which five points cannot be told from seven."""
    _agreement: set[tuple[str, float]] = field(default_factory=set)
    _tops: dict[int, tuple[float, str]] = field(default_factory=dict)
    """For each criterion, what its marks are out of, and a cell that says so."""

    def __call__(
        self, cells: pl.Series, unread: pl.Series, numbers: pl.Series, locate: Callable[[int], str], criterion: int
    ) -> pl.Series:
        """Fill in the `numbers` of the cells that are marked as `unread`, or raise an error that asks for them."""
        texts = cells.filter(unread)
        words = {text: word_of(text) for text in texts.unique(maintain_order=True).head(_MOST_WORDS)}
        n_plain = numbers.count()

        def place_of(text: str) -> str:
            return locate(int((cells == text).arg_true()[0]))

        known = dict(self.labels)
        for text, word in words.items():
            if word not in known and (written := written_mark(word)):
                known[word] = written.number
                if written.top:
                    # Among marks that go higher, `7/8` is more likely a mark between the two.
                    is_odd = written.top not in _USUAL_TOPS and n_plain > len(texts) and (numbers > written.top).any()
                    top, other = self._tops.setdefault(criterion, (written.top, text))
                    if is_odd or top != written.top:
                        raise _other_maximum(place_of(text), text, f"{numbers.max()!s}" if is_odd else other)
        # Beside numbers or labels, the words could stand anywhere on the scale.
        if self.infers_scale and not n_plain and not known:
            known = agreement_scale(words.values())
            self._agreement.update(known.items())
        read = {text: known[word] for text, word in words.items() if word in known}
        filled = cells.replace_strict(read, default=None, return_dtype=pl.Float64) if read else numbers
        numbers = filled.zip_with(unread, numbers)
        if len(unknown := cells.filter(unread & numbers.is_null()).unique(maintain_order=True)):
            is_vocabulary = len(words) > 1 and 2 * n_plain < len(texts)
            if self.labels or is_vocabulary or _ANSWER.fullmatch(word_of(unknown[0])):
                # Labels replace an inferred scale, so its words need them too.
                listed = unknown if self.labels else texts.unique(maintain_order=True)
                raise _needs_labels(place_of(unknown[0]), unknown[0], listed.head(_MOST_WORDS).to_list(), cells)
            raise _not_a_number(place_of(unknown[0]), unknown[0].strip())
        return numbers

    def notes(self, source: str) -> Iterator[Message]:
        """Say which numbers were taken for words of agreement, once all chunks are read."""
        if not self._agreement:
            return
        scale = agreement_scale(word for word, _ in self._agreement)
        words = sorted(scale, key=lambda word: (scale[word], word))
        if self._agreement != set(scale.items()):
            raise DataError(
                "words_need_labels",
                "{source} has five points of agreement in some parts and seven in others. "
                "Give a number with {--labels} for each of {words}.",
                source=source,
                words=quoted_list(words, most=MOST_CHOICES_SHOWN),
            )
        yield Message(
            "agreement_scale",
            "Words were taken as numbers: {numbers}. For other numbers give {--labels}.",
            numbers=", ".join(f"{word} = {scale[word]:g}" for word in words),
        )


def missing_advice(marks: Sequence[object], given: Sequence[str]) -> Option | Message:
    """Word the `missing` that covers some marks. It repeats those `given`, lest a new value replace the old."""
    if len(marks) == 1 and not given:
        return Option("missing", marks[0])
    every = quoted_list(map(str, [*given, *marks]), most=MOST_CHOICES_SHOWN)
    return Message("advice", "{--missing} for each of {marks}", marks=every)


def _other_maximum(place: str, cell: str, other: str) -> DataError:
    return DataError(
        "mixed_maxima",
        "{place}: {cell} is not on the same scale as {other}. Correct it, or give its number with {--labels}.",
        place=place,
        cell=Quoted(cell),
        other=Quoted(other),
    )


def _not_a_number(place: str, cell: str) -> DataError:
    return DataError(
        "not_a_number",
        "{place}: {cell} is not a number. Correct it, or if it means 'not rated' give {option}.",
        place=place,
        cell=Quoted(cell),
        option=Option("missing", printable(cell) if cell.isalnum() and len(cell) <= _LONGEST_MISSING_WORD else None),
    )


def _needs_labels(place: str, cell: str, texts: list[str], cells: pl.Series) -> DataError:
    """Make the error that lists the words. It offers `missing` only for one that plainly declines to answer."""
    # Among words, `None` may be the lowest answer rather than a blank.
    texts = texts + cells.filter(cells.str.strip_chars().str.to_lowercase() == "none").head(1).to_list()
    spellings = {word_of(text): text.strip() for text in texts}
    declined = [text for word, text in spellings.items() if _NO_ANSWER.search(word)]
    answers = [text for text in spellings.values() if text not in declined]
    parts = [Message("not_a_number", "{place}: {cell} is not a number.", place=place, cell=Quoted(cell.strip()))]
    if declined:
        parts.append(
            Message("advice", "If {words} means 'not rated', give {--missing}.", words=quoted_list(declined, last="or"))
        )
    if answers:
        parts.append(
            Message(
                "advice",
                "Correct it, or give {--labels} with a number for {each}{words}, in the form WORD=NUMBER.",
                each="each of " * (len(answers) > 1),
                words=quoted_list(answers, most=2 * MOST_CHOICES_SHOWN),
            )
        )
    return DataError(joined("not_a_number", parts))
