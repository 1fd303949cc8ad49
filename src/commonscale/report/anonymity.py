"""The names that stand in for the raters on an anonymous page."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from commonscale.analysis.findings import Findings
from commonscale.core.ids import key_of, keys_of
from commonscale.core.messages import Message, anonymised


class Pseudonyms:
    """Numbers the raters of some findings by lot. A rater who is in several groups has one number in all."""

    def __init__(self, findings: Iterable[Findings]) -> None:
        keys = [keys_of(ids) for each in findings if (ids := each.fitted.ratings.rater_ids) is not None]
        self._keys = pl.concat(keys).unique() if keys else pl.Series(dtype=pl.String)
        # No seed is used, as anyone with the list of names could replay it.
        numbers = pl.Series(np.random.default_rng().permutation(len(self._keys)) + 1).cast(pl.String)
        self._aliases = "Rater " + numbers.str.zfill(len(str(len(numbers))))

    def of(self, rater_ids: pl.Series) -> pl.Series:
        """Give the alias of each rater."""
        return keys_of(rater_ids).replace_strict(self._keys, self._aliases)

    def anonymised(self, note: Message) -> Message:
        """Give a note with aliases for its raters, and without what it quotes from the source."""
        aliases = {}
        for rater in note.ids.get("rater", []):
            if (row := self._keys.index_of(key_of(rater))) is not None:
                aliases[rater] = self._aliases[row]
        return anonymised(note, aliases)
