"""Says whether a table is plainly a wide one, and if so whether its rows are raters or items."""

from commonscale.core.errors import DataError
from commonscale.core.messages import Ids, Message, Option
from commonscale.reading.layout.margins import scale_top
from commonscale.reading.layout.misfits import grid_columns
from commonscale.reading.layout.named import NamedColumns
from commonscale.reading.layout.row_ids import all_differ, respondent_column
from commonscale.reading.layout.sample import Sample
from commonscale.reading.vocabulary.headers import (
    IdRole,
    is_aside,
    is_context,
    is_criterion,
    is_email,
    is_english_form,
    is_form,
    is_form_field,
    is_metadata,
    is_numbering,
    is_prompt,
    is_remark,
    role_asked_for,
    role_of,
    split_header,
    stem,
)

_FEWEST_COLUMNS = 3  # the ids and two columns of ratings

ASK_FOR_ROWS = Message(
    "ask_for_rows",
    "say what a row is, with {raters} or {items}.",
    raters=Option("rows", "raters"),
    items=Option("rows", "items"),
)


def evident_row_role(sample: Sample, named: NamedColumns) -> IdRole | None:
    """Say what a row is, if the table is plainly a wide one."""
    table = sample.table
    free = sorted([*named.free, *named.criteria])
    candidates = [at for at in free if not is_metadata(table.headers[at])]
    contexts = _contexts_of_rows(sample, candidates)
    candidates = [at for at in candidates if at not in contexts]
    if named.rater or named.item or len(candidates) < _FEWEST_COLUMNS - 1:
        return None
    # Under `candidate`, the headers `Judge 1` and `Reviewer 2` are raters; under `judge`, a column `team` is the item.
    roles = {at: _role(table.headers[at]) for at in candidates}
    if {"rater", "item"} <= set(roles.values()) and not _only_marks_repeat(sample, roles):
        return None
    textual = [at for at in candidates if not sample.holds_marks(at)]
    worded = sample.sharing_words(textual) if not any(len(sample.values(at)) for at in candidates) else []
    textual = [at for at in textual if at not in worded]
    if _is_form_of_items(sample, named, roles, textual):
        return "rater"
    id_column, along = _id_column(sample, named, roles, textual)
    may_repeat = along == "rater" and sample.options.duplicates == "last" and textual == [id_column]
    if along not in ("rater", "item") or not (
        may_repeat or all_differ(table, [id_column, *named.group, *named.context, *contexts])
    ):
        return None
    if named.criteria:  # beside an item, whole columns are its criteria, unless the options speak of raters
        are_criteria = along == "item" and not named.parts and sample.options.exclude_raters is None
        return None if are_criteria or len(named.criteria) < 2 else _as_role(along)
    roles.pop(id_column, None)
    numeric = [at for at in roles if at not in textual]
    has_text = any(at != id_column and sample.texts(at) for at in textual)
    if along == "rater" and has_text and _are_criteria([table.headers[at] for at in numeric]):
        return None  # the text may name the item
    rating = [table.headers[at] for at, role in roles.items() if role == "rating"]
    if rating and not (len(rating) == len(numeric) > 1 and len(set(rating)) == 1):
        if along == "item" and len(numeric) > 2:
            raise DataError(
                "ambiguous_layout",
                "{source}: the marks could be in {column} alone, or in a column for each rater. "
                "Give {--rating} for the first, or {rows} for the second.",
                source=table.name,
                column=Ids.of("column", rating[:1]),
                rows=Option("rows", "items"),
            )
        return None
    return _as_role(along) if len(numeric) > 1 else None


def _contexts_of_rows(sample: Sample, candidates: list[int]) -> list[int]:
    """Find the columns such as `prompt` that could be why the one rater or item of a row has several rows."""
    headers = sample.table.headers
    if not (contexts := [at for at in candidates if is_context(headers[at])]):
        return []
    ids = [at for at in candidates if role_of(headers[at]) or role_of(headers[at], possible=True)]
    return contexts if len(ids) == 1 and not all_differ(sample.table, ids) else []


def _is_form_of_items(sample: Sample, named: NamedColumns, roles: dict[int, str | None], textual: list[int]) -> bool:
    """Say whether a form's export has a column for each item, though no header says who answered.

    That takes marks on one scale under headers that are no criteria, and no answer that could name the item.
    """
    table, headers = sample.table, sample.table.headers
    if not is_form(headers) or any(roles.values()):
        return False
    # A program's log has a time too, but as a number, or under headers such as `uid`.
    if any(len(sample.values(at)) for at in (0, 1) if is_form([headers[at]])) or all(map(str.islower, headers[1:])):
        return False
    asked = [at for at in roles if not is_aside(headers[at]) and sample.texts(at)]
    marks = [at for at in asked if at not in textual]
    grid = sorted(grid_columns(headers, marks)) or (marks if is_english_form(headers) else [])
    if len(grid) < 2 or any(role_of(headers[at], possible=True) for at in grid):
        return False
    # A number that is asked for before the marks, such as a table's, may say which item they are for.
    before = [at for at in roles if at < grid[0] and sample.texts(at) and at not in textual]
    if not all(is_form_field(headers[at]) for at in before) or is_numbering(headers[grid[0]]):
        return False
    names = [(split_header(headers[at]) or ("", headers[at]))[1] for at in grid]
    if 2 * sum(map(is_criterion, names)) >= len(names):
        return False
    if len({scale_top(sample.values(at).max(initial=0)) for at in grid}) > 1:
        return False
    respondent = respondent_column(table, named.free)
    answers = [at for at in asked if at in textual and len(set(sample.texts(at))) > 1 and not is_remark(headers[at])]
    return all(
        at in respondent or is_email(headers[at]) or (stem(headers[at]) == "name" and all_differ(table, [at]))
        for at in answers
    )


def _are_criteria(headers: list[str]) -> bool:
    """Say whether most of some headers name a criterion, and none names an item beside it."""
    parts = [split_header(header) or ("", header) for header in headers]
    criteria = [name for _, name in parts if is_criterion(name) and not is_prompt(name)]
    return len({name.split()[0] for name in criteria}) == len(criteria) > len(headers) / 2


def _as_role(along: str) -> IdRole:
    return "rater" if along == "rater" else "item"


def _role(header: str) -> str | None:
    """Give a header's role. One such as `Score [Team A]` is a row of a form's grid, and has none."""
    role = role_of(header) or role_asked_for(header)
    return None if role == "rating" and (header.endswith("]") or not role_of(header)) else role


def _only_marks_repeat(sample: Sample, roles: dict[int, str | None]) -> bool:
    """Say whether each column that is headed as the rater has the same header, and holds numbers."""
    raters = [at for at, role in roles.items() if role == "rater"]
    is_repeated = len(raters) > 1 and len({sample.table.headers[at] for at in raters}) == 1
    return is_repeated and all(map(sample.holds_marks, raters))


def _id_column(
    sample: Sample, named: NamedColumns, roles: dict[int, str | None], textual: list[int]
) -> tuple[int, str | None]:
    """Give the column that would name the rows, and the role that its header suggests."""
    table, first = sample.table, next(iter(roles))
    at = textual[0] if len(textual) == 1 and not roles[first] else first
    if roles[at]:
        return at, roles[at]
    if is_form(table.headers) and "item" not in roles.values():
        raters = [at for at, role in roles.items() if role == "rater"] or respondent_column(table, named.free)
        # Any other short answer could name the item, and the columns would then be criteria.
        if raters and (len(sample.texts(raters[0])) > 1):
            return raters[0], "rater"
    is_title = stem(table.headers[at]) == "title" and not any(
        role_of(table.headers[other], possible=True) in ("rater", "rating") for other in roles
    )
    return at, "item" if is_title and "rater" not in roles.values() else None
