"""What the plots and the page show of one ranking, on the user's own scale."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from commonscale.analysis.consensus import Consensus
from commonscale.analysis.findings import Findings
from commonscale.analysis.reasons import shown_digits
from commonscale.core.arrays import Ints
from commonscale.core.ratings import Ratings
from commonscale.methods import Fitted
from commonscale.methods.mean import Mean, plain_fit
from commonscale.report.anonymity import Pseudonyms
from commonscale.report.labels import ItemLabels
from commonscale.report.profiles import RaterProfile, busiest_profiles
from commonscale.report.prose import Prose

FLOAT_ERROR = 1e-12  # as a share of a score


@dataclass(frozen=True)
class View:
    """One ranking, prepared for display.

    Scores, intervals, chances and notes always come from the real findings, as resampling draws raters in order of id.
    Pseudonyms change only the names: all that shows a rater must go through `fitted` or `prose`.
    """

    findings: Findings
    cut: int | None = None
    most_raters: int = 200
    """How many raters get a profile."""
    most_points: int = 2000
    """How many items a scatter plot shows."""
    pseudonyms: Pseudonyms | None = None
    details: pl.DataFrame | None = None
    """The columns that `keep=` names, after a column `item`."""

    @cached_property
    def fitted(self) -> Fitted:
        """The fit, with the raters under the names that may be shown."""
        fitted = self.findings.fitted
        if self.pseudonyms is None or (rater_ids := fitted.ratings.rater_ids) is None:
            return fitted
        return replace(fitted, ratings=replace(fitted.ratings, rater_ids=self.pseudonyms.of(rater_ids)))

    @cached_property
    def labels(self) -> ItemLabels:
        if self.details is None or self.pseudonyms is None:
            return ItemLabels(self.details)
        return ItemLabels(self.pseudonyms.details(self.details))

    @cached_property
    def prose(self) -> Prose:
        return Prose(self.labels, self.pseudonyms)

    @property
    def hides_marks(self) -> bool:
        """Whether single marks and single raters must stay off the page, as they would tell who gave what."""
        return self.pseudonyms is not None and self.pseudonyms.is_peer_review

    @cached_property
    def items(self) -> pl.DataFrame:
        """The items, best first, with their `plain_rank`, the places `moved` up from there, and any `chance`.

        Tied items span the places up to their `last_rank` or `last_plain_rank`. To stay within that span is no move.
        """
        findings, rank, plain = self.findings, pl.col("rank"), pl.col("plain_rank")
        items = findings.items.with_columns(
            plain_rank=_plain_ranks(findings.fitted.ratings)[findings.order]
        ).with_columns(last_rank=rank.rank("max").cast(pl.Int64), last_plain_rank=plain.rank("max").cast(pl.Int64))
        items = items.with_columns(
            moved=(plain - pl.col("last_rank")).clip(0) - (rank - pl.col("last_plain_rank")).clip(0)
        )
        if self.cut:
            items = items.with_columns(findings.chances(self.cut).drop("item"))
        return items

    @property
    def is_corrected(self) -> bool:
        """Whether any score or rank differs from that by plain averages."""
        is_average = np.allclose(self.items["score"], self.items["mean"], rtol=FLOAT_ERROR, atol=0)
        return not is_average or not self.items["rank"].equals(self.items["plain_rank"])

    @cached_property
    def mark_range(self) -> tuple[float, float]:
        """The lowest and the highest mark."""
        return self.fitted.ratings.bounds.signed(self.fitted.ratings.sign)

    @cached_property
    def axis_range(self) -> tuple[float, float]:
        """The ends of an axis that holds all marks and scores."""
        scores = self.findings.items["score"].to_numpy()
        low, high = min(self.mark_range[0], scores.min()), max(self.mark_range[1], scores.max())
        return (low, high) if low < high else (low - 1, high + 1)

    @cached_property
    def digits(self) -> int:
        """How many decimals a score is shown with."""
        return shown_digits(self.findings.fitted)

    @property
    def consensus(self) -> Consensus:
        return Consensus(self.fitted.consensus, self.fitted.ratings.sign)

    @cached_property
    def busiest(self) -> list[RaterProfile]:
        """The raters with the most ratings."""
        return busiest_profiles(self.fitted, self.most_raters)


def _plain_ranks(ratings: Ratings) -> Ints:
    """Rank by the averages that are shown, in which no rating has a weight."""
    return Fitted(ratings, Mean(), plain_fit(replace(ratings.summary, weighted=None))).ranking.rank
