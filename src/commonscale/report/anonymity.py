"""What an anonymous page may show, and the names that stand in for the raters on it."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import polars as pl

from commonscale.analysis.findings import Findings
from commonscale.core.arrays import Ints
from commonscale.core.contexts import Contexts
from commonscale.core.ids import key_of, keys_of
from commonscale.core.messages import Message, anonymised
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.reading.pipeline import Reading
from commonscale.report.labels import label

# Raters and items that are merely numbered share many numbers. As one set of people, they share nearly all.
NEARLY_ALL = 0.75
SHORTEST_NAME = 3  # letters in a part of a name that could give a rater away


class Pseudonyms:
    """Numbers the raters of some findings by lot. A rater who is in several groups has one number in all."""

    def __init__(self, findings: list[Findings], reading: Reading) -> None:
        self._ratings, self._reading = [each.fitted.ratings for each in findings], reading
        self._keys = _distinct_keys(each.rater_ids for each in self._ratings if each.rater_ids is not None)
        # No seed is used, as anyone with the list of names could replay it.
        numbers = pl.Series(np.random.default_rng().permutation(len(self._keys)) + 1).cast(pl.String)
        self._aliases = "Rater " + numbers.str.zfill(len(str(len(numbers))))

    def of(self, rater_ids: pl.Series) -> pl.Series:
        """Give the alias of each rater."""
        return keys_of(rater_ids).replace_strict(self._keys, self._aliases)

    @cached_property
    def is_peer_review(self) -> bool:
        """Whether raters are also items, or are named in the items' kept columns as their authors would be.

        An alias then hides nothing: the one item that a rater did not mark is their own.
        """
        items = _distinct_keys(each.item_ids for each in self._ratings)
        n_shared = items.is_in(self._keys.implode()).sum()
        if n_shared > NEARLY_ALL * max(len(items), len(self._keys)):
            return True
        kept = [column for details in self._reading.details or [] for column in details.drop("item")]
        if any(self._is_list_of_raters(column) for column in kept):
            return True
        return any(self._names_a_rater(column).any() for column in [items, *kept])

    @cached_property
    def hides_contexts(self) -> bool:
        """Whether the contexts could tell who rated: they bear raters' names, or some are one rater's alone."""
        in_contexts = [(each, each.contexts) for each in self._ratings if each.contexts is not None]
        ids = _distinct_keys(contexts.ids for _, contexts in in_contexts)
        if self._is_list_of_raters(ids) or self._names_a_rater(ids).any():
            return True
        return any(_has_personal_contexts(ratings, contexts) for ratings, contexts in in_contexts)

    @cached_property
    def _group_numbers(self) -> dict[str, int]:
        """A number drawn by lot for each group's key if their names could be raters', and otherwise nothing."""
        ids = self._reading.group_ids
        if ids is None:
            return {}
        parts = self._names.str.split(" ").explode().drop_nulls()
        parts = parts.filter(parts.str.len_chars() >= SHORTEST_NAME)
        names = pl.concat([self._names, " " + parts + " "]).to_list()
        is_personal = all(each.rater_ids is None or len(each.rater_ids) == 1 for each in self._ratings)
        if is_personal or self._is_list_of_raters(ids) or (names and _words(ids).str.contains_any(names).any()):
            numbers = np.random.default_rng().permutation(len(ids)) + 1
            return dict(zip(keys_of(ids), numbers.tolist(), strict=True))
        return {}

    def details(self, details: pl.DataFrame) -> pl.DataFrame | None:
        """Give the kept columns without any that name a rater, or None if that leaves none."""
        rest = details.drop(
            column.name
            for column in details.drop("item")
            if self._is_list_of_raters(column) or self._names_a_rater(column).any()
        )
        return rest if rest.width > 1 else None

    def anonymised(self, note: Message) -> Message:
        """Give a note with aliases for its raters, or none in peer review, and without what it quotes."""
        aliases = {}
        for rater in [] if self.is_peer_review else note.ids.get("rater", []):
            if (row := self._keys.index_of(key_of(rater))) is not None:
                aliases[rater] = self._aliases[row]
        return anonymised(note, aliases)

    def group(self, name: object) -> str:
        """Give the name to show for a group."""
        return label(self.place(name) or name, "Group")

    def place(self, group: object) -> int:
        """Give the number that a group drew, or 0 if groups keep their names."""
        return self._group_numbers.get(key_of(group), 0)

    @cached_property
    def _names(self) -> pl.Series:
        """The `_words` of the raters' ids that are more than a number."""
        return _words(self._keys.filter(self._keys.str.contains(r"\p{L}")))

    def _names_a_rater(self, column: pl.Series) -> pl.Series:
        """Say which cells hold a rater's whole id. An id of one letter counts only as the whole cell."""
        words, longer = _words(column), self._names.filter(self._names.str.len_chars() > len(" A "))
        is_whole = words.is_in(self._names.implode())
        return is_whole | words.str.contains_any(longer.to_list()) if len(longer) else is_whole

    def _is_list_of_raters(self, column: pl.Series) -> bool:
        """Say whether a column holds nearly all raters and little else, which tells even where ids are numbers."""
        values = _distinct_keys([column.drop_nulls()])
        return values.is_in(self._keys.implode()).sum() > NEARLY_ALL * max(len(values), len(self._keys))


def _has_personal_contexts(ratings: Ratings, contexts: Contexts) -> bool:
    """Say whether some context is that of a single one of several raters. Where none are named, any could be."""
    if ratings.rater_ids is None:
        return True
    n_raters = ratings.engine.total(_raters_by_context, contexts)
    return ratings.summary.n_raters > 1 and bool((n_raters == 1).any())


def _raters_by_context(shard: Shard, contexts: Contexts) -> Ints:
    rater, n_contexts = np.repeat(np.arange(len(shard.n)), shard.n), len(contexts.ids)
    pairs = np.unique(rater * n_contexts + contexts.context[shard.by_output.item])
    return np.bincount(pairs % n_contexts, minlength=n_contexts)


def _distinct_keys(columns: Iterable[pl.Series]) -> pl.Series:
    return pl.concat([pl.Series(dtype=pl.String), *map(keys_of, columns)]).unique()


def _words(column: pl.Series) -> pl.Series:
    """Give text in lower case with one space round each word, so that a search finds only whole words."""
    return (" " + keys_of(column).str.to_lowercase() + " ").str.replace_all(r"[\W_]+", " ")
