"""Which raters may review which items, with both known by their positions."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from commonscale.core.arrays import Floats, Ints, Mask
from commonscale.core.ids import keys_of
from commonscale.core.roster import TRACK_SEPARATOR, Roster

_BLOCK_CELLS = 1 << 20
_COSTS_TO_BIDS = 0.1


@dataclass(frozen=True)
class Eligibility:
    """A roster as arrays. Each matrix has a row for each item and a column for each rater."""

    item_tracks: Ints
    """For each item, its row in `tracks_match`."""
    rater_tracks: Ints
    """For each rater, their column in `tracks_match`."""
    tracks_match: Mask
    barred: csr_array
    """The conflicts, and the pairs that are assigned already."""
    assigned: csr_array
    bids: csr_array
    work: Ints
    """How many reviews each rater has been given already."""
    room: Ints
    """How many more each rater can take."""

    @classmethod
    def of(cls, roster: Roster) -> "Eligibility":
        shape = len(roster.items), len(roster.raters)

        def matrix(pairs: pl.DataFrame) -> csr_array:
            found = pl.DataFrame(
                {
                    "item": positions_in(roster.items["item"], pairs["item"]),
                    "rater": positions_in(roster.raters["rater"], pairs["rater"]),
                    "value": pairs["bid"] if "bid" in pairs.columns else np.ones(len(pairs)),
                }
            )
            item, rater, value = found.drop_nulls().group_by("item", "rater").mean().to_numpy().T
            return csr_array((value.astype(float), (item.astype(int), rater.astype(int))), shape)

        assigned = matrix(roster.assigned)
        work = assigned.sum(0).astype(int)
        limits = roster.raters.get_column("capacity", default=pl.Series([None] * shape[1])).cast(pl.Float64)
        room = np.clip(limits.fill_null(np.inf).to_numpy() - work, 0, shape[0]).astype(int)
        (item_tracks, rows), (rater_tracks, columns) = _track_sets(roster.items), _track_sets(roster.raters)
        match = np.array([[not row or not column or bool(row & column) for column in columns] for row in rows], bool)
        barred = assigned + matrix(roster.conflicts)
        return cls(item_tracks, rater_tracks, match, barred, assigned, matrix(roster.bids), work, room)

    def with_costs(self, costs: Floats) -> "Eligibility":
        """Count a cost for every pair as a slight bid against it."""
        slight = _COSTS_TO_BIDS * (abs(self.bids.data).max(initial=0) or 1) / (np.ptp(costs) or 1)
        return replace(self, bids=self.bids + csr_array(slight * (costs.min() - costs)))

    def matrix(self) -> Mask:
        """Say for every item and every rater whether they may be paired, whatever the rater's room."""
        allowed: Mask = self.tracks_match[self.item_tracks][:, self.rater_tracks]
        allowed[self.barred.nonzero()] = False
        return allowed

    def allows(self, items: Ints, raters: Ints) -> Mask:
        """Say for each of some pairs whether it may be assigned."""
        in_track = self.tracks_match[self.item_tracks[items], self.rater_tracks[raters]]
        return np.where(values_at(self.barred, items, raters), False, in_track)

    def cheapest(
        self, items: Ints, raters: Ints, most: int, cost: Callable[[Ints], Floats], besides: csr_array
    ) -> csr_array:
        """Find up to `most` further eligible raters for each item: those of the lowest finite cost.

        `cost` gives a block of items' costs for all of `raters`. Only one block is in memory at a time.
        """
        taken = (self.barred + besides)[:, raters]
        rows, columns = [np.zeros(0, int)], [np.zeros(0, int)]
        for block in np.array_split(items, len(items) * len(raters) // _BLOCK_CELLS + 1) if len(raters) else ():
            in_track = self.tracks_match[self.item_tracks[block]][:, self.rater_tracks[raters]]
            costs = np.where(in_track, cost(block), np.inf)
            costs[taken[block].nonzero()] = np.inf
            best = np.argpartition(costs, min(most, len(raters)) - 1, axis=1)[:, :most]
            row, place = np.isfinite(np.take_along_axis(costs, best, 1)).nonzero()
            rows.append(block[row])
            columns.append(raters[best[row, place]])
        pairs = np.concatenate(rows), np.concatenate(columns)
        return csr_array((np.ones(len(pairs[0])), pairs), self.barred.shape)


def values_at(matrix: csr_array, rows: Ints, columns: Ints) -> Floats:
    """Look up some cells of a sparse matrix."""
    return np.ravel(matrix[rows, columns]) if len(rows) else np.zeros(0)


def positions_in(listed: pl.Series, ids: pl.Series) -> pl.Series:
    """Give the position of each id in a list, or null if it is not there."""
    positions = pl.int_range(len(listed), eager=True)
    return keys_of(ids).replace_strict(keys_of(listed), positions, default=None).cast(pl.Int64)


def tracks_in(cell: str | None) -> frozenset[str]:
    """Give the tracks that a roster's cell names, in lower case."""
    return frozenset(filter(None, (cell or "").casefold().split(TRACK_SEPARATOR)))


def _track_sets(table: pl.DataFrame) -> tuple[Ints, list[frozenset[str]]]:
    """Give the distinct sets of tracks in a table, and before them the position of each row's set."""
    cells = table["track"].cast(pl.String) if "track" in table.columns else [None] * len(table)
    distinct: dict[frozenset[str], int] = {}
    return np.array([distinct.setdefault(tracks_in(cell), len(distinct)) for cell in cells], int), list(distinct)
