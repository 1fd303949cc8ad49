"""What planning gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic

import polars as pl

from commonscale.core.formatting import count
from commonscale.core.frames import File, FrameT
from commonscale.core.ids import keys_of
from commonscale.core.messages import Message
from commonscale.core.options import does_not_apply, require, require_count
from commonscale.core.roster import Roster
from commonscale.core.rubric import Rubric
from commonscale.planning.forecast import forecast
from commonscale.writing.files import WRITERS, check_suffix, write_table
from commonscale.writing.frames import Export, plain_exporter
from commonscale.writing.review_workbook import write_reviews


class Plan(Generic[FrameT]):
    """Who is to review what, in one round. `commonscale.plan`, `Result.plan` and `commonscale.reassign` make it.

    Examples
    --------
    >>> import commonscale
    >>> plan = commonscale.plan(items=["A", "B", "C"], raters=["Ann", "Bo", "Cy"], per_item=2)
    >>> plan
    <Plan of round 1: 6 reviews of 3 items by 3 raters>
    >>> plan.assignments.columns
    ['rater', 'item']
    """

    assignments: FrameT
    """A row for each review to be done in this round: `rater` and `item`."""
    notes: list[Message]
    """How the work is shared, what can be expected of it, and anything to look into."""

    def __init__(
        self,
        roster: Roster,
        assignments: pl.DataFrame,
        notes: Sequence[Message] = (),
        *,
        seed: int = 0,
        export: Export | None = None,
    ) -> None:
        self._roster, self._pairs, self._seed, self._export = roster, assignments, seed, export or plain_exporter(None)
        self.assignments, self.notes = self._export(assignments), list(notes)

    def __repr__(self) -> str:
        items, raters = (count(self._pairs[role].n_unique(), role) for role in ("item", "rater"))
        return f"<Plan of round {self._roster.round}: {count(len(self._pairs), 'review')} of {items} by {raters}>"

    def forecast(self, cut: int) -> FrameT:
        """Say how well each number of reviews, spread evenly over a panel of this size, would choose the best items.

        Parameters
        ----------
        cut : int
            How many places are on offer.

        Returns
        -------
        frame
            For each `per_item`, the expected `share` of the chosen items that are truly among the best `cut`, if two
            raters' marks correlate at 0.45. `low` is for a correlation of 0.25, and `high` for 0.65.

        Examples
        --------
        >>> import commonscale
        >>> plan = commonscale.plan(items=range(60), raters=list("ABCDEFGHIJ"))
        >>> plan.forecast(cut=10)["share"].round(1).to_list()[:4]
        [0.5, 0.6, 0.6, 0.7]
        """
        n_items = len(self._roster.items)
        require_cut(cut, n_items)
        per_item = max(round((len(self._pairs) + len(self._roster.assigned)) / n_items), 1)
        table: FrameT = self._export(forecast(n_items, len(self._roster.raters), cut, per_item))
        return table

    def write(
        self,
        path: File,
        *,
        criteria: str | Sequence[str] | Mapping[str, float] | None = None,
        scale: tuple[float, float] | None = None,
        lower_is_better: bool | None = None,
        one_file_each: bool = False,
    ) -> list[Path]:
        """Write the workbook that the raters fill in, which `commonscale.score` reads back as it is.

        Parameters
        ----------
        path : str or path
            An ``.xlsx`` file, which gets a sheet for each rater. A ``.csv``, ``.json`` or ``.parquet`` file gets only
            the assignments.
        criteria : str, list or dict, optional
            What is to be marked. A weight and a scale may follow a name, as in Impact=2 or Cost:1-5. The default is
            as in the round before, or else one mark.
        scale : (float, float), optional
            The lowest and the highest mark. The default is as in the round before, or else 1 to 10.
        lower_is_better : bool, optional
            The lowest mark is the best.
        one_file_each : bool
            Write a folder with a workbook for each rater, so that raters do not see each other's marks.

        Returns
        -------
        list of Path
            The files that were written.

        Examples
        --------
        >>> import tempfile
        >>> import commonscale
        >>> plan = commonscale.plan(items=["A", "B", "C"], raters=["Ann", "Bo", "Cy"], per_item=2)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     files = plan.write(f"{folder}/round1.xlsx", criteria=["Impact", "Clarity"], scale=(1, 5))
        >>> files[0].name
        'round1.xlsx'
        """
        path = Path(path)
        if one_file_each or path.suffix.lower() == ".xlsx":
            rubric = Rubric.of(criteria, scale, lower_is_better, earlier=self._roster.rubric)
            return write_reviews(
                self._roster, self._pairs, path, rubric=rubric, one_file_each=one_file_each, seed=self._seed
            )
        check_suffix(path, list(WRITERS))
        refuse_rubric(criteria=criteria, scale=scale, lower_is_better=lower_is_better)
        write_table(self._pairs, path)
        return [path]


def roster_after(plan: Plan[Any]) -> Roster:
    """Give a plan's roster with its assignments among those that are made, and not yet done."""
    pending = plan._pairs.select("rater", "item", done=False)
    tables = (
        table.with_columns(keys_of(table["rater"]), keys_of(table["item"]))
        for table in (plan._roster.assigned, pending)
    )
    return replace(plan._roster, assigned=pl.concat(tables, how="diagonal"))


def refuse_rubric(**options: object) -> None:
    """Raise an error if any option of the workbook was given, for a plan that is written in another form."""
    for name, value in options.items():
        if value is not None:
            raise does_not_apply(name, "unless the plan is written as a workbook (.xlsx)")


def require_cut(cut: int, n_items: int) -> None:
    require_count("cut", cut)
    require("cut", cut, cut < n_items, f"less than the number of items, which is {n_items:,}")
