"""Counts a review once, however many copies of its workbook hold it."""

from collections.abc import Iterable

from commonscale.core.errors import DataError
from commonscale.core.messages import Ids
from commonscale.reading.sources.reviews.sheets import Review
from commonscale.reading.vocabulary.cells import as_number, is_blank, is_number


def without_copies(reviews: Iterable[Review]) -> list[Review]:
    """Keep the fullest copy of each review of each round. Copies whose marks disagree are an error."""
    kept: dict[tuple[int, str, str], Review] = {}
    for review in reviews:
        key = review.round, review.rater, review.item
        kept[key] = _merged(kept[key], review) if key in kept else review
    return list(kept.values())


def _merged(first: Review, second: Review) -> Review:
    lesser, fuller = sorted([first, second], key=lambda review: len(_marks(review)))
    if not _marks(lesser) <= _marks(fuller):
        raise DataError(
            "copies_differ",
            "{rater} marked {item} differently in {first} and in {second}. Leave out or clear the outdated one.",
            rater=Ids.of("rater", [first.rater]),
            item=Ids.of("item", [first.item]),
            first=first.place,
            second=second.place,
        )
    shorter, longer = sorted([first.comment or "", second.comment or ""], key=len)
    return fuller._replace(comment=(longer if shorter in longer else f"{first.comment}\n{second.comment}") or None)


def _marks(review: Review) -> set[tuple[int, float | str]]:
    """Give each mark with its criterion's position, in a form in which `7,50` equals 7.5."""
    texts = ((at, mark.strip()) for at, mark in enumerate(review.marks) if mark and not is_blank(mark))
    return {(at, as_number(text) if is_number(text) else text) for at, text in texts}
