"""Reads a half-life, such as `90d`."""

import re
from datetime import timedelta
from numbers import Real
from typing import NamedTuple, Self

import numpy as np

from commonscale.core.options import is_finite, require

DAY = 86_400.0
YEAR = 365.25 * DAY

# A bare `m` is none of these, as it could mean minutes or months.
_UNITS = {
    "s|secs?|seconds?": 1,
    "mins?|minutes?": 60,
    "h|hrs?|hours?": 3600,
    "d|days?": DAY,
    "w|wks?|weeks?": 7 * DAY,
    "mos?|months?": YEAR / 12,
    "y|yrs?|years?": YEAR,
}


class HalfLife(NamedTuple):
    """The age at which a rating counts half."""

    length: float
    is_in_seconds: bool
    """Otherwise it is in the units of the column of times, whatever those are."""

    @classmethod
    def of(cls, given: object) -> Self:
        length, has_unit = np.nan, True
        if isinstance(given, timedelta | np.timedelta64):
            length = given / np.timedelta64(1, "s") if isinstance(given, np.timedelta64) else given.total_seconds()
        elif isinstance(given, Real) and not isinstance(given, bool):
            length, has_unit = float(given), False
        elif isinstance(given, str) and (parts := re.fullmatch(r"(\d*\.?\d+) *([a-z]*)", given.strip().lower())):
            unit = next((size for names, size in _UNITS.items() if re.fullmatch(names, parts[2])), np.nan)
            has_unit = bool(parts[2])
            length = float(parts[1]) * (unit if has_unit else 1)
        expected = "a length of time above 0, such as 30min, 12h, 90d, 2w, 6mo or 1y, or a plain number"
        require("half_life", given, is_finite(length) and length > 0, expected)
        return cls(float(length), has_unit)

    def __str__(self) -> str:
        """Write it as the command takes it."""
        unit, size = ("", 1) if not self.is_in_seconds else ("s", 1) if self.length % DAY else ("d", DAY)
        return np.format_float_positional(self.length / size, trim="-") + unit
