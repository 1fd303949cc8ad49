"""Takes the names of judges, and of other entries, out of what an entrant reads."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from unicodedata import combining, normalize

from commonscale.core.ids import PART_SEPARATOR

JUDGE, OTHER_ENTRY, ADDRESS = "[a judge]", "[another entry]", "[an address]"

# These scripts put no spaces between words, so each character stands alone.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0970-\u0dff])+")
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(\.[\w-]+)+")
_SIGNATURE = re.compile(r"(?:^|[-\u2013\u2014~/(,.!\n])\s*((?:[^\W\d_]\.? ?){1,3})\)?\s*$")
_LONGEST_SIGNATURE = 16
_JUDGE_WORDS = "judge reviewer rater juror referee evaluator panelist annotator user"
_ENTRY_WORDS = "entry team item project paper proposal submission application applicant candidate no number"
_NOT_NAMES = frozenset(f"{_JUDGE_WORDS} dr prof professor mr mrs ms sir jr the of and van von de der den la le".split())
# In lower case these are far more often words than names.
_ALSO_WORDS = re.compile(
    "an|art|best|bill|black|brown|case|chase|do|field|frank|go|good|grace|grant|gray|green|guy|hall|he|hope|king|long|"
    "low|mark|max|may|min|more|new|page|park|pat|price|read|rich|rob|rose|sharp|short|small|so|strong|to|white|will|"
    "wise|wood|young"
)

Words = tuple[str, ...]


class _Token(NamedTuple):
    folded: str
    start: int
    end: int


class Redactor:
    """Finds names as whole words, whatever their case and accents. A part of a judge's name counts too."""

    def __init__(self, judges: Iterable[str], entries: Iterable[str]) -> None:
        judges = set(judges)
        self._names = {words: OTHER_ENTRY for entry in entries for words in _entry_forms(entry)}
        self._names |= {words: JUDGE for judge in judges for words in _judge_forms(judge)}
        self._lengths: dict[str, set[int]] = {}
        for words in self._names:
            self._lengths.setdefault(words[0], set()).add(len(words))
        self._initials = {initials for judge in judges for initials in _initials(judge)}

    def __call__(self, text: str, own: Iterable[str] = ()) -> str:
        """Give a text with a placeholder for each name, but for the reader's `own` names."""
        kept = {words for name in own for words in _entry_forms(name)}
        text = self._unsigned(_EMAIL.sub(ADDRESS, text))
        tokens, pieces, done = _tokens(text), [], 0
        for at, first in enumerate(tokens):
            if first.start < done or not (words := self._longest_name(tokens, at)):
                continue
            end = tokens[at + len(words) - 1].end
            is_word = _ALSO_WORDS.fullmatch(text, first.start, end) and at < len(tokens) - 1
            stays = is_word or (words in kept and self._names[words] == OTHER_ENTRY)
            pieces += [text[done : first.start], text[first.start : end] if stays else self._names[words]]
            done = end
        return re.sub(rf"{re.escape(JUDGE)}(\.? {re.escape(JUDGE)})+", JUDGE, "".join([*pieces, text[done:]]))

    def _longest_name(self, tokens: list[_Token], at: int) -> Words:
        for length in sorted(self._lengths.get(tokens[at].folded, ()), reverse=True):
            if (words := tuple(token.folded for token in tokens[at : at + length])) in self._names:
                return words
        return ()

    def _unsigned(self, text: str) -> str:
        """Replace a judge's initials at the end of a text."""
        signed = _SIGNATURE.search(text, max(len(text) - _LONGEST_SIGNATURE, 0))
        if signed and "".join(_words(signed[1])) in self._initials:
            return text[: signed.start(1)] + JUDGE + text[signed.end(1) :]
        return text


def _tokens(text: str) -> list[_Token]:
    return [_Token(_folded(found[0]), *found.span()) for found in _WORD.finditer(text)]


def _folded(word: str) -> str:
    if word.isascii():
        return word.lower()
    return "".join(letter for letter in normalize("NFKD", word.casefold()) if not combining(letter))


def _words(text: str) -> Words:
    return tuple(token.folded for token in _tokens(text))


def _forms(name: str, labels: str) -> Iterator[Words]:
    """Give the words of a name. A number or a letter is a name only after a label, as in `Team 7`."""
    words = _words(name)
    if sum(map(len, words)) > 1 and not "".join(words).isdecimal():
        yield words
    elif words:
        yield from ((label, *words) for label in labels.split())


def _entry_forms(name: str) -> Iterator[Words]:
    for form in {name, *name.split(PART_SEPARATOR), re.split(r": | [-\u2013\u2014] ", name)[0]}:
        yield from _forms(form, _ENTRY_WORDS)


def _judge_forms(name: str) -> Iterator[Words]:
    yield from _forms(name, _JUDGE_WORDS)
    parts = _name_parts(name)
    yield from (words for part in parts if len(part) > 1 and (words := _words(part)))
    if len(parts) > 1:
        yield _words(" ".join(parts))
        yield ("".join(_words("".join(parts))),)  # as in a handle


def _name_parts(name: str) -> list[str]:
    """Split a name, or what an address has before its `@`, as in `ann.lee2` and `AnnLee`."""
    name = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", re.sub(r"@\S*", "", name))
    return [part for part in re.findall(r"[^\W\d_]+", normalize("NFC", name)) if part.casefold() not in _NOT_NAMES]


def _initials(name: str) -> set[str]:
    letters = [_folded(part)[:1] for part in _name_parts(name)]
    return {"".join(letters), "".join(letters[::-1]), *letters[:1], "".join(letters[:1] + letters[1:][-1:])}
