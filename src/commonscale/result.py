"""What `score` returns: a thin facade over the fit and its ratings."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, cast

import numpy as np
import polars as pl

from commonscale.analysis import campaigns, chances, contexts, criteria, differences, explanation, influence, tables
from commonscale.analysis.agreement import Agreement, agreement
from commonscale.analysis.consensus import Consensus
from commonscale.analysis.findings import Findings
from commonscale.analysis.lookup import unknown
from commonscale.analysis.source_order import in_source_order
from commonscale.core.errors import OptionError
from commonscale.core.forks import require_polars_threads
from commonscale.core.formatting import count, listing
from commonscale.core.frames import FrameT, library_of
from commonscale.core.ids import position_of
from commonscale.core.messages import Ids, Message
from commonscale.core.options import does_not_apply, require_count, require_type
from commonscale.core.versions import running_version
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pipeline import Reading
from commonscale.reading.reviews import Reviews
from commonscale.report import decision
from commonscale.report.kinds import PAGES, PlotKind
from commonscale.report.notebook import compact_table
from commonscale.report.view import View
from commonscale.writing.details import with_details
from commonscale.writing.files import check_suffix, write_sheets, write_table
from commonscale.writing.frames import with_index

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from commonscale.planning.plan import Plan

MOST_GROUP_NOTES = 20
MOST_PLOTTED = 200


@dataclass(frozen=True, eq=False, repr=False)
class Result(Generic[FrameT]):
    """Scores, and all that can be asked about them. `score` makes one.

    Its tables are frames of the library that the ratings came in, and otherwise of Polars. With ``by=``, each table
    starts with a column ``group``, and `groups` has a result for each.

    Examples
    --------
    >>> import commonscale
    >>> result = commonscale.score(commonscale.simulate("panel").ratings)
    >>> result
    <Result: 60 items from 180 ratings, by the calibrated method>
    >>> result.items.columns
    ['item', 'rank', 'score', 'n', 'mean', 'low', 'high']
    """

    _reading: Reading
    _options: ReadingOptions
    _all_findings: list[Findings]

    @cached_property
    def items(self) -> FrameT:
        """The ranking, best first: ``item``, ``rank``, ``score``, ``n`` and ``mean``.

        ``low`` and ``high`` follow where there are intervals, and then any columns of the method's own and
        those that ``keep=`` names.
        """
        return self._table(lambda found: found.items)

    @cached_property
    def raters(self) -> FrameT:
        """A row for each rater: ``rater``, ``n``, ``mean``, ``spread``, ``agreement`` and ``bt500_rejected``.

        The last says whom the screening of ITU-R BT.500 would reject. It changes no score.
        Methods that measure them add ``leniency`` and ``weight``.
        """
        return self._table(lambda found: tables.raters_table(found.fitted))

    @cached_property
    def criteria(self) -> FrameT:
        """Each item's score on each criterion alone: ``item``, ``criterion``, ``n``, ``score`` and ``mean``.

        The same method is fitted to each criterion's marks. The table is empty where there is only one criterion.
        Where the criteria come as up to 20 contexts, it is the table of `outputs`.
        """
        return self._table(self._criteria)

    @cached_property
    def contexts(self) -> FrameT:
        """A row for each context, easiest first: ``context``, ``n``, ``mean`` and ``effect``.

        The effect is how much higher its ratings are than the same items get in the average context.
        """
        return self._table(lambda found: contexts.contexts_table(found.fitted))

    @cached_property
    def outputs(self) -> FrameT:
        """A row for each item in each of its contexts: ``item``, ``context``, ``n``, ``score`` and ``mean``.

        Where the contexts are criteria, these are each criterion's scores.
        """
        return self._table(lambda found: contexts.outputs_table(found.fitted))

    @cached_property
    def variance_components(self) -> FrameT:
        """With contexts, how much ratings vary by item, context, output, rater and noise.

        Each such ``part`` has its standard ``deviation``, and its ``share`` of the variance.
        """
        return self._table(lambda found: contexts.variances_table(found.fitted))

    @cached_property
    def campaigns(self) -> FrameT:
        """A row for each item some of whose ratings were discounted as a campaign. It is usually empty.

        They are the ``n`` ratings, with their ``mean``, by raters who gave from ``shortest_record`` to
        ``longest_record`` ratings in all. An item usually draws ``expected_n`` of those, and this one's other ratings
        have ``rest_n`` and ``rest_mean``. The ``discount`` is the share of its weight that each lost.
        """
        return self._table(lambda found: campaigns.campaigns_table(found.fitted))

    @cached_property
    def notes(self) -> list[Message]:
        """What you should know about this data, in plain words. Each note is a string."""
        names = self._reading.group_ids
        if names is None:
            return [*self._reading.notes, *self._only.notes]
        notes = [
            Message(note.kind, "In {group}: {note}", group=Ids.of("group", [name]), note=note)
            for name, found in zip(names, self._findings, strict=True)
            for note in found.notes
        ]
        if (more := len(notes) - MOST_GROUP_NOTES) > 0:
            rest = Message(
                "more_notes", "And {more} on groups: see result.groups in Python.", more=count(more, "more note")
            )
            notes[MOST_GROUP_NOTES:] = [rest]
        return [*self._reading.notes, *notes]

    @property
    def reading_notes(self) -> list[Message]:
        """Only the notes on how the source was read, and on what was left out or merged."""
        return [*self._reading.notes, *(note for found in self._findings for note in found.fitted.ratings.notes)]

    @property
    def method(self) -> str:
        """The name of the method."""
        return self._all_findings[0].fitted.method.name

    @property
    def settings(self) -> dict[str, Any]:
        """The options that repeat this run, always with the ``seed`` and the ``version`` of commonscale."""
        return self._given | {"version": running_version()}

    @cached_property
    def groups(self) -> dict[Any, "Result[FrameT]"]:
        """Each group's own result, under the group's name. It is empty without ``by=``."""
        names, details = self._reading.group_ids, self._reading.details
        results: dict[Any, Result[FrameT]] = {}
        for at, name in enumerate([] if names is None else names):
            alone = replace(
                self._reading,
                group_ids=None,
                details=details and [details[at]],
                reviews=self._reviews[self._findings[at]],
            )
            results[name] = Result(alone, self._options, [self._findings[at]])
        return results

    @cached_property
    def consensus(self) -> Consensus:
        """The raters' common scale, as Raban defines it, whatever the method."""
        return Consensus(self._only.fitted.consensus, self._only.fitted.ratings.sign)

    def agreement(self) -> Agreement:
        """Measure how alike the raters' scales are, and how alike their opinions.

        Returns
        -------
        Agreement
            Krippendorff's alpha and the intraclass correlations, with intervals, and Raban's two statistics.

        Examples
        --------
        >>> import commonscale
        >>> found = commonscale.score(commonscale.simulate("panel").ratings).agreement()
        >>> round(found.scale, 1)
        0.8
        """
        with self._only.fitted.ratings.engine:
            return agreement(self._only.fitted)

    def marks(self) -> FrameT:
        """Show what each rater's marks mean.

        Returns
        -------
        data frame
            A row for each mark that a rater used: ``rater``, ``rating``, how often (``n``), its ``quantile`` among
            their marks, its value on the ``consensus`` scale, what it was ``converted`` to, and its ``weight``.

        Examples
        --------
        >>> import commonscale
        >>> ratings = {"rater": ["Ann", "Ann", "Bo", "Bo"], "item": ["A", "B", "A", "B"], "rating": [2, 4, 6, 10]}
        >>> commonscale.score(ratings).marks().select("rater", "rating", "consensus").rows()
        [('Ann', 2.0, 4.0), ('Ann', 4.0, 7.0), ('Bo', 6.0, 4.0), ('Bo', 10.0, 7.0)]
        """
        return self._table(lambda found: tables.marks_table(found.fitted))

    def adjusted(self) -> FrameT:
        """Show what every rating counted as, in the source's order and with a pandas frame's index.

        A row of the source that did not count is blank here, so a column can be assigned to the source. A wide table
        gives a row for each cell with a rating. On Spark and from `Live` there are just the ratings, in no order.

        Returns
        -------
        data frame
            Each rating's ``rater``, ``item``, ``rating``, ``quantile``, ``converted``, ``weight``, and the
            ``discount`` that a campaign's ratings get. Averaged repeats show what their mean counted as, and share
            its weight.

        Examples
        --------
        >>> import commonscale
        >>> ratings = {"rater": ["Ann", "Ann", "Bo", "Bo"], "item": ["A", "B", "A", "B"], "rating": [2, 4, 6, 10]}
        >>> commonscale.score(ratings, method="rating-estimator").adjusted()["converted"].to_list()
        [4.0, 7.0, 4.0, 7.0]
        """
        table, log = self._joined(lambda found: tables.adjusted_table(found.fitted)), self._reading.row_log
        if log is None:
            return cast(FrameT, self._reading.export(table))
        table, rows = in_source_order(table, [found.fitted.ratings for found in self._findings], log.numbers())
        return cast(FrameT, with_index(self._reading.export(table), log.index, rows))

    def explain(self, item: Any) -> FrameT:
        """Take an item's score apart.

        Parameters
        ----------
        item : object
            The item's id, or its text.

        Returns
        -------
        data frame
            A row for each rating, one for the prior, and one for any rescaling or clipping. The column
            ``contribution`` adds up to the score. A rating with a ``discount`` has the ``reason`` for it.

        Examples
        --------
        >>> import commonscale
        >>> ratings = {"rater": ["Ann", "Bo"], "item": ["A", "A"], "rating": [6, 9]}
        >>> result = commonscale.score(ratings, method="bayesian", prior_mean=5, prior_weight=2)
        >>> result.explain("A").select("part", "rater", "contribution").rows()
        [('rating', 'Ann', 1.5), ('rating', 'Bo', 2.25), ('prior', None, 2.5)]
        """
        return self._table_for(item, lambda found, code: explanation.explanation(found.fitted, code))

    def differences(self, *, baseline: Any = None) -> FrameT:
        """Say whether one item beats another, allowing for the raters and contexts that they share.

        Parameters
        ----------
        baseline : object, optional
            The id of the item to compare all others with. Without it, all pairs are compared, or beyond 100 items each
            with the next in the ranking.

        Returns
        -------
        data frame
            A row for each pair: ``item``, ``other``, the ``difference`` of their scores, that pair's own interval from
            ``low`` to ``high``, and a ``p_value`` that is corrected for all comparisons by Holm's method. The last
            three are null where the ratings cannot show their own error.

        Examples
        --------
        >>> import commonscale
        >>> result = commonscale.score(commonscale.simulate("panel").ratings)
        >>> result.differences(baseline=7).shape
        (59, 6)
        """
        if baseline is None:
            return self._table(lambda found: differences.differences_table(found.fitted, found.order))
        return self._table_for(
            baseline, lambda found, code: differences.differences_table(found.fitted, found.order, code)
        )

    def letters(self) -> FrameT:
        """Show which items cannot be told apart, by the p-values of `differences` and the ``confidence_level``.

        Returns
        -------
        data frame
            The first 100 items: ``item``, ``rank``, ``score``, ``n`` and ``letters``. Items that share no letter
            differ.

        Examples
        --------
        >>> import commonscale
        >>> ratings = {"item": ["A", "B", "C"] * 3, "rating": [9, 8, 2, 8, 9, 1, 9, 7, 2]}
        >>> commonscale.score(ratings).letters().select("item", "letters").rows()
        [('A', 'a'), ('B', 'a'), ('C', 'b')]
        """
        return self._table(lambda found: differences.letters_table(found.fitted, found.order))

    def chances(self, *, cut: int, seed: int | None = None) -> FrameT:
        """Say how sure each item's place is, from joint draws of all scores.

        Parameters
        ----------
        cut : int
            How many places are on offer.
        seed : int, optional
            The seed of the draws. By default it is the one that `score` was given.

        Returns
        -------
        data frame
            Best first: ``item``, its range of ranks from ``rank_low`` to ``rank_high``, and its ``chance`` of truly
            being among the first `cut`.

        Examples
        --------
        >>> import commonscale
        >>> result = commonscale.score(commonscale.simulate("panel").ratings)
        >>> round(result.chances(cut=5)["chance"].sum(), 6)
        5.0
        """
        return self._table(self._chances(cut, seed))

    def borderline(self, *, cut: int, seed: int | None = None) -> FrameT:
        """List the items that could go either way, for which another review helps most.

        Parameters
        ----------
        cut, seed
            As in `chances`.

        Returns
        -------
        data frame
            The rows of `chances` from 20% to 80%, with the most open first.

        Examples
        --------
        >>> import commonscale
        >>> result = commonscale.score(commonscale.simulate("panel").ratings)
        >>> result.borderline(cut=5)["chance"].is_between(0.2, 0.8).all()
        True
        """
        chances_of = self._chances(cut, seed)
        return self._table(lambda found: chances.borderline(chances_of(found)))

    def plan(
        self,
        *,
        cut: int,
        reviews: int,
        raters: Any = None,
        conflicts: Any = None,
        capacity: Any = None,
        bids: Any = None,
        seed: int = 0,
    ) -> "Plan":
        """Plan a further round, with its reviews where they are likeliest to improve the choice of the top items.

        Nobody gets an item twice. All that the review workbooks remember still holds, and their unfinished reviews
        count as still to come.

        Parameters
        ----------
        cut : int
            How many places are on offer. With ``by=``, each group has that many.
        reviews : int
            How many reviews to hand out in all.
        raters : list, data frame or path, optional
            Everyone who takes part from now on, new raters included. By default they are those of the earlier rounds.
        conflicts, capacity, bids : optional
            As in `commonscale.plan`. A capacity counts the reviews of all rounds together.
        seed : int
            The same seed gives the same plan.

        Returns
        -------
        Plan
            The new `assignments`, with `notes` that say how much they are expected to change.

        Examples
        --------
        >>> import commonscale
        >>> result = commonscale.score(commonscale.simulate("panel").ratings)
        >>> result.plan(cut=10, reviews=40).assignments.shape
        (40, 2)
        """
        from commonscale.planning.later_round import plan_later_round

        changes = {"raters": raters, "conflicts": conflicts, "capacity": capacity, "bids": bids}
        fits = [found.fitted for found in self._findings]
        return plan_later_round(self._reading, fits, self._options, cut=cut, reviews=reviews, seed=seed, **changes)

    def influence(self, *, cut: int) -> FrameT:
        """Refit without each rater, and show how the top of the list changes. This is for up to 1,000 raters.

        Parameters
        ----------
        cut : int
            How many places are on offer.

        Returns
        -------
        data frame
            A row for each change: the ``rater`` who was left out, the ``item``, and whether it then "enters" or
            "leaves" the top.

        Examples
        --------
        >>> import commonscale
        >>> ratings = {"rater": ["Ann", "Ann", "Bo", "Bo"], "item": ["A", "B", "A", "B"], "rating": [9, 2, 5, 6]}
        >>> commonscale.score(ratings, method="mean").influence(cut=1).rows()
        [('Ann', 'A', 'leaves'), ('Ann', 'B', 'enters')]
        """
        require_count("cut", cut)
        return self._table(lambda found: influence.influence_table(found.fitted, cut))

    def plot(self, kind: PlotKind = "ranking", *, cut: int | None = None, top: int = 30, rater: Any = None) -> "Figure":
        """Draw one plot.

        Parameters
        ----------
        kind : str
            "ranking" shows the leading items, "scales" the personal scales beside the consensus, "conversion" what
            one rater's marks count as, "distributions" the averages beside the scores, and "moves" rank against rank.
        cut : int, optional
            Where the ranking draws its cut line.
        top : int
            How many items the ranking shows, up to 200.
        rater : object, optional
            Whose marks the conversion shows. By default it is the rater with the most ratings.

        Returns
        -------
        matplotlib.figure.Figure
            A figure that is not yet shown or saved.

        Examples
        --------
        >>> import commonscale
        >>> result = commonscale.score(commonscale.simulate("panel").ratings)
        >>> result.plot("ranking", top=10, cut=3).savefig("ranking.png")
        """
        from commonscale.report.plots import figure_of

        require_type("kind", kind, PlotKind)
        for name, value, owner in (("cut", cut, "ranking"), ("rater", rater, "conversion")):
            if value is not None and kind != owner:
                raise does_not_apply(name, f"to the {kind} plot, only to {owner}")
        require_count("top", top)
        require_count("cut", 1 if cut is None else cut)
        details = self._reading.details[0] if self._reading.details else None
        return figure_of(kind, View(self._only, cut, details=details), rater, min(top, MOST_PLOTTED))

    def report(
        self,
        path: str | PathLike[str],
        *,
        cut: int | None = None,
        anonymous: bool = False,
        compare: bool = False,
        title: str | None = None,
    ) -> None:
        """Write one self-contained HTML page, for readers who know no statistics.

        Parameters
        ----------
        path : str or path
            The file to write, which ends in ``.html``.
        cut : int, optional
            How many places are on offer. The page draws the cut line, and gives each item's chance of a place.
        anonymous : bool
            Replace the raters' ids, everywhere in the file.
        compare : bool
            Add a comparison of all methods.
        title : str, optional
            The page's heading.

        Examples
        --------
        >>> import commonscale
        >>> commonscale.score(commonscale.simulate("panel").ratings).report("report.html", cut=5, title="The final")
        """
        from commonscale.report.page import write_page

        check_suffix(Path(path), list(PAGES))
        require_count("cut", 1 if cut is None else cut)
        with ExitStack() as cached:
            for found in self._findings:
                cached.enter_context(found.fitted.ratings.engine)
            write_page(
                Path(path), self._reading, self._findings, self._given, cut, title, anonymous=anonymous, compare=compare
            )

    def write(self, path: str | PathLike[str], *, cut: int | None = None, top: int | None = None) -> None:
        """Write the ranking to a file. A workbook is the record of the decision, and has further sheets.

        They hold who is selected, each criterion's score, the judges, the notes and the settings.

        Parameters
        ----------
        path : str or path
            The file to write, which ends in ``.xlsx``, ``.csv``, ``.parquet``, ``.json``, ``.md`` or ``.tex``.
        cut : int, optional
            How many places are on offer. This adds each item's range of ranks and its chance of a place.
        top : int, optional
            Write only so many rows of the ranking, of each group.

        Examples
        --------
        >>> import commonscale
        >>> commonscale.score(commonscale.simulate("panel").ratings).write("results.xlsx", cut=5)
        """
        require_count("top", 1 if top is None else top)
        path, ranking, raters = Path(path), self._ranking(cut), None
        if path.suffix.lower() != ".xlsx":
            write_table(decision.first_rows(ranking, top), path)
            return
        if decision.lists_raters(self._findings):
            raters = self._joined(lambda found: tables.raters_table(found.fitted))
        notes = [*self.notes, *decision.ranking_notes(ranking, cut, top)]
        options = self._given | {"cut": cut, "top": top}
        settings = decision.settings_table(self._reading, self._findings[0].fitted, options)
        write_sheets(decision.sheets(ranking, self._joined(self._criteria), raters, notes, settings, cut, top), path)

    def feedback(self, folder: str | PathLike[str], *, title: str | None = None) -> list[Message]:
        """Write a page for each entrant, and one for each judge.

        An entrant reads their marks by criterion, the comments, and the reason for their score. The page names no judge
        and no other entry. A judge reads how they marked beside the others.

        Parameters
        ----------
        folder : str or path
            Where to write. The pages of an earlier run are removed from it, and no other file is touched.
        title : str, optional
            The name of the event, which heads each page.

        Returns
        -------
        list of Message
            Notes on what was written, and on what was withheld.

        Examples
        --------
        >>> import commonscale
        >>> notes = commonscale.score(commonscale.simulate("panel").ratings).feedback("feedback", title="The final")
        >>> notes[0].kind
        'feedback_written'
        """
        from commonscale.report.feedback.pages import write_feedback

        return write_feedback(Path(folder), self._reading, self._reviews, title)

    def _repr_html_(self) -> str:
        return compact_table(self._headline, self._joined(lambda found: found.items), self.notes)

    def __repr__(self) -> str:
        return f"<Result: {self._headline}>"

    @property
    def _headline(self) -> str:
        summaries = [found.fitted.ratings.summary for found in self._all_findings]
        n_items, n_ratings = sum(len(each.n) for each in summaries), sum(each.n_ratings for each in summaries)
        return f"{count(n_items, 'item')} from {count(n_ratings, 'rating')}, by the {self.method} method"

    @property
    def _given(self) -> dict[str, Any]:
        """The settings without the version, which a page or a workbook states apart."""
        method, options = self._findings[0].fitted.method, self._reading.settings | self._options.given()
        return {"method": self.method} | method.given() | options | {"seed": method.seed}

    @property
    def _findings(self) -> list[Findings]:
        """The findings of each group, which every new answer starts from."""
        require_polars_threads("Asking a result something new")
        return self._all_findings

    @property
    def _only(self) -> Findings:
        """The findings, for a question that has no answer across groups."""
        if (names := self._reading.group_ids) is not None:
            raise OptionError(
                "ask_a_group",
                "Each group has its own. Ask result.groups[name], for {names}.",
                names=listing(names, len(names), last="or"),
            )
        return self._findings[0]

    @cached_property
    def _reviews(self) -> dict[Findings, Reviews]:
        """The reviews that each group's findings rest on."""
        names, reviews = self._reading.group_ids, self._reading.reviews
        return dict(zip(self._findings, [reviews] if names is None else map(reviews.of_group, names), strict=True))

    def _criteria(self, found: Findings) -> pl.DataFrame:
        return criteria.criteria_table(found, self._reviews[found])

    def _ranking(self, cut: int | None) -> pl.DataFrame:
        """Give the table that the command writes: the items, and with a cut their chances."""
        table: pl.DataFrame = (
            self.items if isinstance(self.items, pl.DataFrame) else self._joined(lambda found: found.items)
        )
        if cut is None:
            return table
        return table.hstack(self._joined(self._chances(cut, None)).select("rank_low", "rank_high", "chance"))

    def _chances(self, cut: int, seed: int | None) -> Callable[[Findings], pl.DataFrame]:
        require_count("cut", cut)
        require_count("seed", seed or 0, least=0)
        return lambda found: found.chances(cut, seed)

    def _table(self, make: Callable[[Findings], Any]) -> FrameT:
        return cast(FrameT, self._reading.export(self._joined(make)))

    def _table_for(self, item: Any, make: Callable[[Findings, int], Any]) -> FrameT:
        """Make a table of the groups that have this item. `make` is also given its code there."""
        codes = {found: position_of(found.fitted.ratings.item_ids, item) for found in self._findings}
        if set(codes.values()) == {None}:
            raise unknown(pl.concat(found.fitted.ratings.item_ids for found in codes), item, "item")
        return self._table(lambda found: None if (code := codes[found]) is None else make(found, code))

    def _joined(self, make: Callable[[Findings], Any]) -> Any:
        """Stack the tables that `make` gives for each group. It gives None for a group that has no rows."""
        parts = [make(found) for found in self._findings]
        if library_of(parts[0]) == "pyspark":
            from commonscale.writing.spark_tables import joined_on_cluster

            return joined_on_cluster(parts, self._reading.details, self._reading.group_ids)
        for at, details in enumerate(self._reading.details or []):
            parts[at] = None if parts[at] is None else with_details(parts[at], details)
        if (names := self._reading.group_ids) is None:
            return parts[0]
        group = names.gather(np.repeat(np.arange(len(names)), [0 if part is None else len(part) for part in parts]))
        whole = pl.concat((part for part in parts if part is not None), how="diagonal")
        return whole.insert_column(0, group.alias("group"))
