"""Tells a wide table's columns of marks from its other numbers, such as table numbers, pages and side questions."""

import re
from collections import Counter
from statistics import median_low
from typing import NamedTuple

import numpy as np

from commonscale.core.arrays import Floats
from commonscale.core.errors import DataError
from commonscale.core.messages import Ids, Message, Option
from commonscale.reading.layout.margins import scale_top
from commonscale.reading.layout.named import place_of
from commonscale.reading.layout.odd_columns import odd_outer_columns
from commonscale.reading.layout.sample import Sample
from commonscale.reading.vocabulary.headers import (
    TOTAL_LABEL,
    IdRole,
    is_form,
    is_measure,
    is_metadata,
    is_phrase,
    is_prompt,
    roles_mentioned,
    split_header,
)
from commonscale.reading.wording import MOST_CHOICES_SHOWN, column_list

_WIDEST_SCALE = 100
_LEAST_AGREEMENT = 0.5  # the correlation with the others at which odd numbers are a rater's own scale
_SHARED_WORDS = 3
_SHORTEST_COUNT = 6  # fewer marks may rise one by one by chance


class Misfits(NamedTuple):
    """The columns of numbers that are no marks, and those that may not be."""

    plain: list[int]
    doubtful: list[int]


def find_misfits(sample: Sample, columns: list[int], across: IdRole) -> Misfits:
    """Compare each column with the rest. Columns that are labelled as totals are left to `margins`."""
    headers = sample.table.headers
    columns = [at for at in columns if not re.match(TOTAL_LABEL, headers[at])]
    filled = [at for at in columns if len(sample.values(at)) or sample.texts(at)]
    empty = [at for at in set(columns) - set(filled) if is_metadata(headers[at])]
    if family := grid_columns(headers, filled):
        # A column that is blank so far has only its header to go by.
        stay = grid_columns(headers, columns) | family
        return Misfits([at for at in columns if at not in stay or _is_subtotal(headers[at])], [])
    suspects = {at for at in filled if is_measure(headers[at]) or is_metadata(headers[at])}
    numeric = [at for at in filled if at not in suspects and len(sample.values(at))]
    plain = empty
    doubtful: list[int] = []
    if numeric:
        top = scale_top(median_low(sample.values(at).max() for at in numeric))
        core = [at for at in numeric if sample.values(at).max() <= top or np.median(sample.values(at)) <= top]
        reference = _Reference(sample, core, top, across)
        for at in filled:
            fits = reference.fits_despite_name(at) if at in suspects else reference.fits(at)
            if not fits:
                (doubtful if fits is None else plain).append(at)
    else:
        plain += [at for at in suspects if is_metadata(headers[at])]
    left_out = set(plain)
    questions = [at for at in filled if at not in left_out and _is_question(headers[at])]
    if 2 * len(questions) < len(filled) - len(left_out & set(filled)):
        plain += questions
    left_out = set(plain)
    doubtful += odd_outer_columns(sample, [at for at in numeric if at not in left_out], across)
    return Misfits(sorted(plain), sorted(set(doubtful) - left_out))


def ask_about(sample: Sample, doubtful: list[int], along: IdRole) -> DataError:
    """Make the question about columns that may or may not be marks."""
    table = sample.table
    names = [
        header if (header := table.headers[at]) and len(table.positions_by_header[header]) == 1 else place_of(table, at)
        for at in doubtful[:MOST_CHOICES_SHOWN]
    ]
    return DataError(
        "doubtful_column",
        "{source}: {columns} may hold other numbers than marks. If so, give {ignore}. "
        "Otherwise give {rows} and name every column of marks with {--rating}.",
        source=table.name,
        columns=Ids.of("column", [table.headers[at] for at in doubtful]),
        ignore=_ignoring(names),
        rows=Option("rows", f"{along}s"),
    )


def _ignoring(names: list[str]) -> Message:
    if len(names) == 1:
        return Message("advice", "{option}", option=Option("ignore", names[0]))
    return Message("advice", "{--ignore} for each of {names}", names=column_list(names))


def _is_question(header: str) -> bool:
    """Say whether a header asks the raters something. A film's title may end in a question mark too."""
    return bool(re.search(r"(?i)\b(you|your)\b.*\?$|^how (many|much|long|often|\w+ (is|are|was|were))\b", header))


def _is_subtotal(header: str) -> bool:
    """Say whether a header, such as `Ann [Total]`, sums up the criteria beside it. `Overall` is one more of them."""
    last = (split_header(header) or ("", ""))[1]
    return bool(re.match(TOTAL_LABEL, last)) and not re.search(r"(?i)overall|rank", last)


def grid_columns(headers: list[str], columns: list[int]) -> set[int]:
    """Find the columns that a form's grid of questions made, which share a part of their headers."""
    parts = {at: split for at in columns if (split := split_header(headers[at]))}
    outer, inner = (Counter(split[side] for split in parts.values()) for side in (0, 1))
    is_survey = is_form(headers)
    family = {
        at
        for at, (first, second) in parts.items()
        if headers[at] != f"{first}_{second}"
        and (
            (outer[first] > 1 and (is_prompt(first) or headers[at].endswith("]") or inner[second] > 1))
            or (outer[first] > 1 and is_survey and is_phrase(first))
            or (inner[second] > 1 and is_prompt(second))
        )
    }
    if not family:  # as in `How do you rate Aurora?`
        starts = {at: " ".join(headers[at].split()[:_SHARED_WORDS]) for at in columns}
        counts = Counter(starts.values())
        family = {at for at, start in starts.items() if counts[start] > 1 and start != headers[at] and is_prompt(start)}
    others = [at for at in columns if at not in family and not is_measure(headers[at]) and not is_metadata(headers[at])]
    return family if len(family) >= len(others) else set()


class _Reference:
    """The marks that most columns hold. Each test gives None where it cannot tell."""

    def __init__(self, sample: Sample, core: list[int], top: float, across: IdRole) -> None:
        self.sample, self.core, self.top, self.across = sample, core, top, across
        self.lows = sorted(sample.values(at).min() for at in core)
        self.is_mostly_numbers = 2 * sum(map(sample.is_worded, core)) < len(core)
        self.high = max(sample.values(at).max() for at in core)
        self.highs = sorted(sample.values(at).max() for at in core)

    def fits_despite_name(self, at: int) -> bool | None:
        """Judge a column whose name, such as `Table` or `Notes`, suggests that it holds no marks."""
        values, header = self.sample.values(at), self.sample.table.headers[at]
        if not len(values) or _counts_up(values, 3) or not header:
            return False
        low, high = self.sample.options.scale or (min(self.lows[0], 1), scale_top(self.high))
        is_far_below = values.max() < self.lows[0] / 2
        if values.min() < low or values.max() > high or is_far_below or (len(values) > 2 and np.ptp(values) == 0):
            return False
        # A column of notes would hold text, so one that holds marks is only named so.
        return None if is_measure(header) else True

    def fits(self, at: int) -> bool | None:
        """Judge a column by its cells alone. One odd cell is a typo, which a later stage reports."""
        values, options = self.sample.values(at), self.sample.options
        if self.is_mostly_numbers and not options.labels and self.sample.is_worded(at):
            return False  # a side question that is answered in words
        if self.top < _WIDEST_SCALE and values.max(initial=0) <= self.top:
            return True
        if len(values) < 2 or len(self.core) < 2 or self.across in roles_mentioned(self.sample.table.headers[at]):
            return True
        if options.scale and options.scale[0] <= values.min() and values.max() <= options.scale[1]:
            return True
        if values.max() > self.top and _counts_up(values, _SHORTEST_COUNT):
            return False
        middle = np.median(values)
        if middle > _WIDEST_SCALE and middle > 2 * self.high:
            return False
        is_alone_above = middle > self.top >= self.high and (values > self.top).sum() > 1
        is_far_above = middle > self.top and (middle > 2 * self.high or is_alone_above)
        if self.across == "item":
            return None if is_far_above else True
        return None if (is_far_above or self._numbers_rows(values)) and not self._agrees(at) else True

    def _numbers_rows(self, values: Floats) -> bool:
        """Say whether some values are all different and lie off the others' scale, as the numbers of tables would."""
        if len(self.core) < 3 or len(values) < 3 or len(np.unique(values)) < len(values) or (values % 1).any():
            return False
        is_above = self.top < values.max() < 2 * self.top and self.highs[-2] <= self.top and values.min() < self.lows[1]
        return bool(is_above or (self.top == _WIDEST_SCALE and values.max() < self.lows[1] / 3))

    def _agrees(self, at: int) -> bool:
        """Say whether a column rises and falls with the others, as a rater with another scale would."""
        others, own = self.sample.grid([other for other in self.core if other != at]), self.sample.numbers(at)
        shared = np.isfinite(own) & np.isfinite(others).any(axis=1)
        if shared.sum() < 2:
            return True
        mean, own = np.nanmean(others[shared], axis=1), own[shared]
        return bool(np.ptp(mean) and np.ptp(own) and np.corrcoef(mean, own)[0, 1] >= _LEAST_AGREEMENT)


def _counts_up(values: Floats, fewest: int) -> bool:
    return len(values) >= fewest and bool((np.diff(values) == 1).all())
