"""Tables with a row for each item, and columns such as `Reviewer 1, Score 1, Reviewer 2, Score 2`."""

from commonscale.core.messages import Message
from commonscale.reading.layout.named import NamedColumns
from commonscale.reading.layout.roles import Layout
from commonscale.reading.layout.row_ids import row_id_column
from commonscale.reading.layout.sample import Sample
from commonscale.reading.vocabulary.headers import IdRole, is_measure, is_metadata, roles_mentioned, words_of
from commonscale.reading.wording import quoted_list

_ORDINALS = {"first", "second", "third", "fourth", "fifth", "st", "nd", "rd", "th", "primary", "secondary"}


def slot_layout(sample: Sample, named: NamedColumns) -> Layout | None:
    """Lay out a table in which several columns name a rater, each with columns of marks. Give None for any other."""
    table = sample.table
    if named.rater or not table.has_header:
        return None
    raters = _rater_columns(sample, named.free)
    if not raters:
        return None
    # The marks of one criterion have the same words in their headers, once for each rater.
    marks = sorted(named.criteria) or list(filter(sample.holds_marks, sorted(set(named.free) - set(raters))))
    by_words: dict[str, list[int]] = {}
    for at in marks:
        by_words.setdefault(_unnumbered(table.headers[at]), []).append(at)
    criteria = [
        columns
        for words, columns in by_words.items()
        if len(columns) == len(raters)
        and (named.criteria or _names_marks(words))
        and _are_paired(sample, raters, columns)
    ]
    if not criteria:
        return None
    ratings = [at for slot in zip(*criteria, strict=True) for at in slot]
    item = named.item or row_id_column(sample, "item", [at for at in named.free if at not in raters + ratings])
    if not item or not sample.texts(item[0]):
        return None
    note = Message(
        "slot_layout",
        "Each row was taken as one item, named in {item}. "
        "The raters are named in {raters}, and their marks are in {marks}.",
        item=quoted_list(table.headers[at] for at in item),
        raters=quoted_list(table.headers[at] for at in raters),
        marks=quoted_list(table.headers[at] for at in ratings),
    )
    ids: dict[IdRole, list[int]] = {"item": item, **named.settings}
    return Layout(
        {role: columns for role, columns in ids.items() if columns},
        ratings,
        [named.criteria.get(columns[0], 1.0) for columns in criteria],
        "rater",
        (note,),
        column_ids=[slot for slot in range(len(raters)) for _ in criteria],
        criteria=list(range(len(criteria))) * len(raters),
        rater_columns=raters,
    )


def _rater_columns(sample: Sample, free: list[int]) -> list[int]:
    """Find the first set of columns whose headers name a rater, and differ only by a number."""
    by_words: dict[str, list[int]] = {}
    for at in free:
        header = sample.table.headers[at]
        if roles_mentioned(header) == {"rater"}:
            by_words.setdefault(_unnumbered(header), []).append(at)
    return next((columns for columns in by_words.values() if len(columns) > 1), [])


def _unnumbered(header: str) -> str:
    """Give a header's words without what counts the slot, as in `Score 2`, `Score B` or `Second score`."""
    return " ".join(word for word in words_of(header) if len(word) > 1 and word not in _ORDINALS)


def _names_marks(words: str) -> bool:
    return not is_metadata(words) and not any(is_measure(word) for word in words.split())


def _are_paired(sample: Sample, raters: list[int], marks: list[int]) -> bool:
    """Say whether the raters' columns hold ids. Under `Judge 1`, numbers are marks unless `Score 1` has those."""
    if not any(sample.texts(at) for at in marks):
        return False
    is_scored = "rating" in roles_mentioned(sample.table.headers[marks[0]])
    return is_scored or not all(map(sample.holds_marks, raters))
