"""Joins what several workbooks remember into one roster, and says what is still to come."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.formatting import count
from commonscale.core.ids import key_of
from commonscale.core.messages import Ids, Message
from commonscale.core.roster import Roster
from commonscale.reading.sources.frames import column_of
from commonscale.reading.sources.reviews.sheets import Review
from commonscale.writing.review_record import Record, Row

_MOST_RATERS_NAMED = 20


def joined_roster(records: Sequence[Record], reviews: Sequence[Review]) -> Roster:
    """Make the roster as it stands now, from records in the order of their rounds.

    The latest whole record supersedes those of earlier rounds, so a rater who was replaced has nothing left to do.
    """
    latest_whole = max((record.round for record in records if record.is_whole), default=0)
    current = [record for record in records if record.round >= latest_whole]
    planned = [row for record in current for row in record.assigned + record.assignments]
    done = {_pair(row) for row in planned if row.get("done")}
    done |= (marked := dict.fromkeys((review.rater, review.item) for review in reviews if review.is_done)).keys()
    pairs = dict.fromkeys(map(_pair, planned)) | marked
    items = _frame((row for record in current for row in record.items), "item")
    raters = _frame((row for record in current for row in record.raters), "rater")
    conflicts = list(dict.fromkeys(_pair(row) for record in records for row in record.conflicts))
    bids = {_pair(row): row["bid"] for record in current for row in record.bids}
    blank = Roster(items, raters)
    return Roster(
        items,
        raters,
        pl.DataFrame(conflicts, blank.conflicts.schema, orient="row"),
        pl.DataFrame([(*pair, bid) for pair, bid in bids.items()], blank.bids.schema, orient="row"),
        pl.DataFrame([(*pair, pair in done) for pair in pairs], blank.assigned.schema, orient="row"),
        records[-1].round,
        records[-1].rubric,
    )


def unplanned_notes(records: Sequence[Record], reviews: Sequence[Review]) -> Iterator[Message]:
    """Name those who marked what they were not given. It is an error if that was against a conflict of interest."""
    planned = {_pair(row) for record in records for row in record.assigned + record.assignments}
    conflicts = {_pair(row) for record in records for row in record.conflicts}
    extra = [review for review in reviews if review.is_done and (review.rater, review.item) not in planned]
    if barred := [review for review in extra if (review.rater, review.item) in conflicts]:
        raise DataError(
            "conflict_of_interest",
            "{place}: {rater} has a conflict of interest with {item}, and was not given it. Clear those marks.",
            place=barred[0].place,
            rater=Ids.of("rater", [barred[0].rater]),
            item=Ids.of("item", [barred[0].item]),
        )
    if extra:
        yield Message(
            "unplanned_reviews",
            "Counted {reviews} that the plan did not ask for, by {raters}.",
            reviews=count(len(extra), "review"),
            raters=Ids.of("rater", dict.fromkeys(review.rater for review in extra)),
        )


def progress_notes(records: Sequence[Record], roster: Roster) -> Iterator[Message]:
    """Say who has not finished, as far as the files tell."""
    if len(pending := roster.assigned.filter(~pl.col("done"))):
        raters = pending["rater"].unique(maintain_order=True)
        yield Message(
            "unfinished_raters",
            "Not finished: {raters}, with {pending:,} of the {reviews} still to come.",
            raters=Ids.of("rater", raters, most=_MOST_RATERS_NAMED),
            pending=len(pending),
            reviews=count(len(roster.assigned), "review"),
        )
    if not any(record.is_whole and record.round == roster.round for record in records):
        yield Message(
            "no_chair_file",
            "The chair's file of round {round} was not read, so judges whose files are missing are unknown, "
            "and so are the entries that only they were given.",
            round=roster.round,
        )


def comment_notes(reviews: Sequence[Review]) -> Iterator[Message]:
    """Point to comments without marks, which is how a rater tends to decline an item."""
    if bare := [review for review in reviews if review.comment and not review.is_done]:
        yield Message(
            "comments_without_marks",
            "{raters} left a comment but no mark for {items}. Read it in the workbook, as it may say why.",
            raters=Ids.of("rater", dict.fromkeys(review.rater for review in bare)),
            items=Ids.of("item", dict.fromkeys(review.item for review in bare)),
        )


def lost_marks_notes(roster: Roster, reviews: Sequence[Review]) -> Iterator[Message]:
    """Notice reviews that were done when a later round was planned, and that none of the files holds."""
    if n_lost := roster.assigned["done"].sum() - len({(each.rater, each.item) for each in reviews if each.is_done}):
        yield Message(
            "earlier_rounds_missing",
            "These files lack {reviews} from before round {round}. Give the files of all the rounds together.",
            reviews=count(float(n_lost), "review"),
            round=roster.round,
        )


def _pair(row: Row) -> tuple[str, str]:
    return row["rater"], row["item"]


def _frame(rows: Iterable[Row], role: str) -> pl.DataFrame:
    """Make a table with the last row that each id has."""
    latest = {key_of(row[role]): row for row in rows}.values()
    names = dict.fromkeys([role, *(name for row in latest for name in row)])
    return pl.DataFrame({name: column_of([row.get(name) for row in latest]) for name in names})
