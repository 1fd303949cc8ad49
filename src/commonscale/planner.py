"""The functions that plan a panel's first round, and replace raters who drop out."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from commonscale.core.errors import DataError
from commonscale.core.forks import require_polars_threads
from commonscale.core.frames import File, Frame
from commonscale.core.options import require, require_count
from commonscale.planning.assignment import assign
from commonscale.planning.forecast import USUAL_ITEMS_PER_PLACE, forecast_note
from commonscale.planning.lists import with_encoding
from commonscale.planning.notes import plan_notes
from commonscale.planning.plan import Plan, require_cut, roster_after
from commonscale.planning.replacement import replacements, with_done
from commonscale.planning.rosters import new_roster
from commonscale.reading.options import column_names
from commonscale.reading.pipeline import read_roster
from commonscale.writing.frames import plain_exporter

Listing: TypeAlias = File | Frame | Iterable[Any]
"""A file, a frame, a list or a dict."""


def plan(
    items: Listing,
    raters: Listing,
    *,
    per_item: int = 3,
    conflicts: Listing | None = None,
    capacity: int | Mapping[Any, int] | None = None,
    bids: Listing | None = None,
    cut: int | None = None,
    keep: str | Sequence[str] | None = None,
    self_review: bool = False,
    encoding: str | None = None,
    seed: int = 0,
) -> Plan[Any]:
    """Choose who reviews what in a first round.

    Conflicts, tracks and capacities are never broken. Within them the work is shared evenly, the bids are followed,
    and the raters overlap so that all can be compared.

    Parameters
    ----------
    items : file, frame, list or dict
        The entries. A table may also have their titles, tracks and authors.
    raters : file, frame, list or dict
        The judges. A table may also have their e-mail addresses, tracks, capacities and conflicts.
    per_item : int
        How many reviews each item gets.
    conflicts : file, frame, list or dict, optional
        The pairs of a rater and an item that must not meet.
    capacity : int or dict, optional
        The most reviews that a rater may be given, in all rounds together.
    bids : file, frame, list or dict, optional
        A rater, an item and a bid, for some pairs: yes, maybe, no, conflict, or a number such as their expertise.
        Higher is better, and no bid counts as 0.
    cut : int, optional
        How many places are on offer, for the note on how well they will be filled. The default is a sixth of the items.
    keep : str or list, optional
        A further column of the items to show to the raters. They see titles, tracks and links, and no authors.
    self_review : bool
        Let raters review the items that bear or list their names.
    encoding : str, optional
        The encoding of those text files that are not in UTF-8, such as cp1252.
    seed : int
        The same seed gives the same plan, in whatever order the lists are.

    Returns
    -------
    Plan
        Its `assignments` are a frame of the library that `items` are in, or else of Polars.

    Raises
    ------
    DataError
        If no plan is possible. It names the items and raters that make it so.

    Examples
    --------
    >>> import commonscale
    >>> entries = {"entry": ["A", "B", "C"], "author": ["Ann", "Bo", "Cy"]}
    >>> plan = commonscale.plan(items=entries, raters=["Ann", "Bo", "Cy"], per_item=2)
    >>> plan.assignments.rows()
    [('Ann', 'B'), ('Ann', 'C'), ('Bo', 'A'), ('Bo', 'C'), ('Cy', 'A'), ('Cy', 'B')]
    """
    require_polars_threads("Planning")
    require_count("per_item", per_item)
    require_count("seed", seed, least=0)
    items, raters, conflicts, bids = (with_encoding(each, encoding) for each in (items, raters, conflicts, bids))
    roster, notes = new_roster(
        items,
        raters,
        conflicts=conflicts,
        capacity=capacity,
        bids=bids,
        keep=column_names(keep),
        self_review=self_review,
    )
    n_items, n_raters = len(roster.items), len(roster.raters)
    require("per_item", per_item, per_item <= n_raters, f"at most the number of raters, which is {n_raters:,}")
    if cut is not None:
        require_cut(cut, n_items)
    assignments = assign(roster, np.full(n_items, per_item), seed=seed)
    notes += plan_notes(roster, assignments)
    if cut or n_items >= USUAL_ITEMS_PER_PLACE:
        notes.append(forecast_note(n_items, n_raters, cut, per_item))
    return Plan(roster, assignments, notes, seed=seed, export=plain_exporter(items))


def reassign(
    source: Plan[Any] | File | Sequence[File],
    drop: Any,
    *,
    done: Listing | None = None,
    raters: Listing | None = None,
    conflicts: Listing | None = None,
    capacity: int | Mapping[Any, int] | None = None,
    bids: Listing | None = None,
    seed: int = 0,
) -> Plan[Any]:
    """Hand the unfinished reviews of raters who drop out to others. No other review is moved.

    Parameters
    ----------
    source : Plan, file or list of files
        The latest plan, or the workbooks of all rounds so far, however much of them is filled in.
    drop : id or list
        The rater who drops out.
    done : file, frame, list or dict, optional
        The rater and the item of each finished review, such as the ratings so far. A workbook shows these itself.
    raters : file, frame, list or dict, optional
        All who may be given work from now on, if that has changed.
    conflicts : file, frame, list or dict, optional
        Further conflicts. An unfinished review that has become one is handed over as well.
    capacity : int or dict, optional
        The most reviews that a rater may be given, in all rounds together.
    bids : file, frame, list or dict, optional
        Further bids.
    seed : int
        The same seed gives the same plan.

    Returns
    -------
    Plan
        A further round, of only the reviews that change hands.

    Examples
    --------
    >>> import commonscale
    >>> plan = commonscale.plan(items=["A", "B"], raters=["Ann", "Bo"], per_item=2)
    >>> commonscale.reassign(plan, drop="Bo", done=[("Bo", "A")], raters=["Ann", "Cy"]).assignments.rows()
    [('Cy', 'B')]
    """
    require_polars_threads("Planning")
    require_count("seed", seed, least=0)
    roster = roster_after(source) if isinstance(source, Plan) else read_roster(source)
    if roster is None:
        raise DataError(
            "not_a_plan", "{--drop} needs the workbooks of a plan, as only they say who was to review what."
        )
    roster = roster if done is None else with_done(roster, done)
    names = list(drop) if isinstance(drop, Iterable) and not isinstance(drop, str) else [drop]
    lists = {"raters": raters, "conflicts": conflicts, "capacity": capacity, "bids": bids}
    export = source._export if isinstance(source, Plan) else None
    return Plan(*replacements(roster, names, seed, **lists), seed=seed, export=export)
