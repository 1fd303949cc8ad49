"""Finds the column that says whose row each is."""

import numpy as np

from commonscale.reading.layout.sample import Sample
from commonscale.reading.sources.table import Table
from commonscale.reading.vocabulary.cells import is_blank, is_number
from commonscale.reading.vocabulary.headers import (
    is_email,
    is_form,
    is_metadata,
    is_row_number,
    role_asked_for,
    role_of,
    stem,
)

_COLUMNS_SEARCHED_FOR_IDS = 3


def respondent_column(table: Table, free: list[int]) -> list[int]:
    """Find the rater's name in a form's export, or else an email address. Anonymous forms fill in neither."""
    names = [at for at in free if stem(table.headers[at]) in ("name", "full")] if is_form(table.headers) else []
    emails = [at for at in free if is_email(table.headers[at]) or _holds_respondents_email(table, at)]
    for at in (names if emails or (len(names) == 1 and _asks_for_item(table)) else []) + emails:
        cells = [None if cell is None else str(cell) for cell in table.peek(at)]
        if cells and not any(is_blank(cell) or cell == "anonymous" for cell in cells):
            return [at]
    return []


def _holds_respondents_email(table: Table, at: int) -> bool:
    """Say whether a column holds addresses just after a form's time, where the form itself puts them."""
    return at == 1 and is_form(table.headers[:1]) and all("@" in str(cell) for cell in table.peek(at))


def _asks_for_item(table: Table) -> bool:
    """Say whether a form asks which item is rated, so that a name beside it is not the item's."""
    return any(role_asked_for(header) == "item" for header in table.headers)


def row_id_column(sample: Sample, along: str, free: list[int]) -> list[int]:
    """Find the column that names a wide table's rows. Without one, the list is empty and the rows are numbered."""
    table = sample.table
    if not free:
        return []
    if len(named := [at for at in free if role_of(table.headers[at]) == along]) == 1:
        return named
    if along == "rater" and is_form(table.headers):
        responses = [at for at in free if stem(table.headers[at]) == "response"]
        if found := named[:1] or respondent_column(table, free) or responses[:1]:
            return found
    for at in free[:_COLUMNS_SEARCHED_FOR_IDS]:
        header = table.headers[at]
        is_text = not sample.holds_marks(at) and not (along == "rater" and is_form([header]))
        if role_of(header) == along or (is_text and (not is_metadata(header) or not header or is_email(header))):
            if len(set(sample.texts(at))) > 1 or not is_form(table.headers):
                return [at]
        elif not is_metadata(header) and not is_form([header]):
            break
    if not table.has_header:
        return []
    if is_row_number(table.headers[free[0]]) or role_of(table.headers[free[0]], possible=True) in ("rater", "item"):
        return free[:1]
    cells = sample.texts(free[0])
    if is_form(table.headers) and len(set(cells)) < len(cells):
        return []  # two responses can be sent at one time
    counts_up = len(cells) > 2 and all(map(str.isdigit, cells)) and (np.diff(np.array(cells, float)) == 1).all()
    is_text = not all(map(is_number, cells)) and (len(sample.values(free[0])) > 0 or not sample.holds_marks(free[0]))
    return free[:1] if counts_up or is_text or role_of(table.headers[free[0]]) else []


def all_differ(table: Table, columns: list[int]) -> bool:
    """Say whether no two sampled rows have the same ids in these columns."""
    rows = [row for row in zip(*map(table.peek, columns), strict=True) if row[0] not in (None, "")]
    return len(set(rows)) == len(rows)
