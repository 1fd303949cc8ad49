"""Puts a roster together from a chair's lists, or lays new lists over that of an earlier round."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.ids import keys_of
from commonscale.core.messages import Ids, Message, Option
from commonscale.core.options import require_count
from commonscale.core.roster import Roster
from commonscale.planning.authorship import authors, memberships, namesakes
from commonscale.planning.eligibility import positions_in, tracks_in
from commonscale.planning.headers import columns_about
from commonscale.planning.members import Members, read_items, read_raters
from commonscale.planning.names import Directory
from commonscale.planning.pairs import CONFLICT, Pair, PairReader, cells_of, is_yes


def new_roster(
    items: Any, raters: Any, *, conflicts: Any, capacity: Any, bids: Any, keep: list[str], self_review: bool
) -> tuple[Roster, list[Message]]:
    """Make the roster of a first round, and notes on how the lists were read."""
    entries, judges = read_items(items, keep), read_raters(raters)
    roster = Roster(entries.table, judges.table)
    roster, notes = _with_terms(roster, entries, judges, conflicts, capacity, bids, self_review=self_review)
    return roster, [*entries.notes, *judges.notes, *notes, *_track_notes(roster)]


def updated(
    roster: Roster, raters: Any = None, conflicts: Any = None, capacity: Any = None, bids: Any = None
) -> tuple[Roster, list[Message]]:
    """Lay new lists over a roster. `raters` takes the place of its raters, and conflicts and bids are added to its own.

    A rater who stays keeps the tracks and the capacity that the new list has no column for. The unfinished reviews
    of one who does not stay are no longer assigned. One number for `capacity` takes the place of a limit that all
    shared, and never raises a rater's own.
    """
    judges = Members.of(roster.raters, "rater") if raters is None else read_raters(raters)
    places = positions_in(roster.raters["rater"], judges.table["rater"])
    table = judges.table.hstack([column.gather(places) for column in roster.raters if column.name not in judges.table])
    stays = positions_in(table["rater"], roster.assigned["rater"]).is_not_null()
    is_shared = "capacity" in roster.raters and roster.raters["capacity"].n_unique() == 1
    if is_shared and isinstance(capacity, Integral) and (raters is None or "capacity" not in judges.table):
        table = table.drop("capacity")
    everyone = pl.concat([keys_of(roster.raters["rater"]), keys_of(roster.assigned["rater"])]).unique()
    roster = replace(roster, raters=table, assigned=roster.assigned.filter(stays | roster.assigned["done"]))
    entries = Members.of(roster.items, "item")
    roster, notes = _with_terms(roster, entries, judges, conflicts, capacity, bids, former=everyone)
    return roster, [*judges.notes, *notes]


def pairs_in(table: pl.DataFrame) -> list[Pair]:
    """List the keys of a table's `rater` and `item`."""
    return list(zip(keys_of(table["rater"]), keys_of(table["item"]), strict=True))


def _with_terms(
    roster: Roster,
    items: Members,
    raters: Members,
    conflicts: Any,
    capacity: Any,
    bids: Any,
    *,
    self_review: bool = False,
    former: Iterable[str] = (),
) -> tuple[Roster, list[Message]]:
    """Add the conflicts, capacities and bids that the options and the lists give. They may name `former` raters too."""
    item_ids, rater_ids = roster.items["item"], roster.raters["rater"]
    known = raters.directory.including(former)
    reader = PairReader(known, items.directory)
    # An author whom the roster remembers may now be a rater, under a slightly different name.
    barred = {
        (rater, item)
        for name, item in pairs_in(roster.conflicts)
        for rater in (name, *(known.find(name) or known.resembling(name)))
    }
    barred |= set() if conflicts is None else reader.conflicts(conflicts)
    for name in columns_about(raters.given.columns, "conflict"):
        barred |= reader.pairs(cells_of(rater_ids, raters.given[name]), "raters")
    declared = items.given.select(columns_about(items.given.columns, "conflict"))
    barred |= authors(declared, item_ids, raters.directory)

    own: set[Pair] = set()
    by_number: set[Pair] = set()
    if not self_review:
        own, by_number = namesakes(item_ids, rater_ids, raters.directory)
        own |= authors(items.given, item_ids, raters.directory) | memberships(raters.given, rater_ids, items.directory)
    listed = set(keys_of(rater_ids))
    notes = [*_own_notes({pair for pair in own - barred if pair[0] in listed}), *_stranger_notes(declared, known)]

    earlier = roster.bids.with_columns(keys_of(roster.bids["rater"]), keys_of(roster.bids["item"]))
    offers = [_table_of(by_number).with_columns(bid=-1.0), earlier, *([] if bids is None else [reader.bids(bids)])]
    latest = pl.concat(offers, how="diagonal_relaxed").unique(["rater", "item"], keep="last")
    barred |= own | set(pairs_in(latest.filter(bid=CONFLICT)))
    roster = replace(
        roster,
        raters=roster.raters if capacity is None else _with_capacity(roster.raters, capacity, known),
        conflicts=_table_of(barred),
        bids=latest.filter(pl.col("bid").is_finite()).sort("rater", "item"),
    )
    return roster, notes


def _table_of(pairs: set[Pair]) -> pl.DataFrame:
    return pl.DataFrame(sorted(pairs), {"rater": pl.String, "item": pl.String}, orient="row")


def _with_capacity(raters: pl.DataFrame, capacity: Any, directory: Directory) -> pl.DataFrame:
    """Set the capacities of some raters by a dict, or limit everybody's to one number."""
    listed = raters.get_column("capacity", default=pl.Series([None] * len(raters), dtype=pl.Int64))
    if not isinstance(capacity, Mapping):
        require_count("capacity", capacity)
        return raters.with_columns(capacity=listed.fill_null(int(capacity)).clip(upper_bound=int(capacity)))
    for value in capacity.values():
        require_count("capacity", value, least=0)
    given = {key: int(value) for name, value in capacity.items() for key in find_raters(directory, [name], "capacity")}
    limits = [given.get(key, limit) for key, limit in zip(keys_of(raters["rater"]), listed, strict=True)]
    return raters.with_columns(capacity=pl.Series(limits, dtype=pl.Int64))


def find_raters(directory: Directory, names: list[Any], option: str) -> set[str]:
    """Give the keys of the raters whom an option names."""
    if unknown := [name for name in names if len(directory.find(name)) != 1]:
        template = "{option} names {ids}, which is not among the raters."
        raise DataError("unknown_rater", template, option=Option(option), ids=Ids.of("rater", unknown))
    return {key for name in names for key in directory.find(name)}


def _own_notes(own: set[Pair]) -> Iterator[Message]:
    if own:
        yield Message(
            "own_entries",
            "Kept {raters} from their own entries: {items}.",
            raters=Ids.of("rater", sorted({rater for rater, _ in own})),
            items=Ids.of("item", sorted({item for _, item in own})),
        )


def _stranger_notes(declared: pl.DataFrame, raters: Directory) -> Iterator[Message]:
    """Point out who is declared as an item's conflict and is no rater. Entrants may name anybody, or misspell."""
    cells = {cell for column in declared for cell in keys_of(column) if is_yes(cell)}
    if strangers := sorted(cell for cell in cells if raters.find_all(cell)[1]):
        template = "The conflicts in {--items} name somebody who is not among the raters: {names}. Check the spelling."
        yield Message("unknown_conflicts", template, names=Ids.of("rater", strangers))


def _track_notes(roster: Roster) -> Iterator[Message]:
    """Point out tracks that nothing on the other list has, as they are often misspelt."""
    if "track" not in roster.raters.columns:
        return
    in_use = set().union(*map(tracks_in, roster.items.get_column("track", default=pl.Series([]))))
    strays = [rater for rater, cell in roster.raters.select("rater", "track").rows() if tracks_in(cell) - in_use]
    if strays:
        template = "{raters} are listed for a track that no item is in."
        yield Message("unknown_tracks", template, raters=Ids.of("rater", sorted(strays)))
