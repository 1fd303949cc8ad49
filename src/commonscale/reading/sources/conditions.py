"""Evaluates a SQL condition on columns that may hold only text."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from commonscale.core.errors import DataError, OptionError
from commonscale.core.formatting import printable
from commonscale.core.ids import key_of
from commonscale.core.messages import Quoted
from commonscale.reading.sources.table import Table
from commonscale.reading.vocabulary.cells import BLANKS
from commonscale.reading.wording import column_list

_TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True)
_TRUTHS |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False)
_DATE = r"\d{4}-\d\d"
_EQUALS = r"\s*(?:==?|<>|!=)\s*"
# A text file has no types, so the way in which the condition uses a column, here @, says what its cells are.
_USES = {
    "text": rf"@\)?(?:{_EQUALS}|\s+(?:NOT\s+)?(?:I?LIKE\s*|IN\s*\(\s*))'|'{_EQUALS}@",
    "date": rf"@\s*(?:[<>]=?|(?:NOT\s+)?BETWEEN)\s*'{_DATE}|'{_DATE}[^']*'\s*[<>]=?\s*@",
    "truth": rf"(?:^|\b(?:NOT|AND|OR)\b)[\s(]*@[\s)]*(?:$|\b(?:AND|OR)\b)"
    rf"|@(?:{_EQUALS}|\s+IS\s+(?:NOT\s+)?)(?:TRUE|FALSE)\b",
    "number": r"@\s*(?:[<>]=?(?![>=])|(?:NOT\s+)?BETWEEN\b)\s*[-+.\d]|@" + _EQUALS + r"[-+.\d]",
}
# Rows are tested a chunk at a time, so these would see only some of them.
_ACROSS_ROWS = (
    r"\b(?:AVG|SUM|MIN|MAX|COUNT|MEDIAN|OVER|LAG|LEAD|CORR|(?:STD|VAR_|VARIANCE|COVAR|QUANTILE|FIRST|LAST)\w*)\s*\("
)
_WANTED = {"date": "a date such as 2024-12-31", "truth": "true or false", "number": "a number"}


@dataclass(frozen=True)
class Condition:
    """A condition on a table's rows."""

    text: str
    expression: pl.Expr
    positions: dict[str, int]
    """The columns that it reads, by the names that it has for them."""
    uses: dict[str, str | None]
    """What it takes each column for, where that is plain."""
    has_decimal_commas: bool

    @classmethod
    def of(cls, text: str, table: Table, decimal: str | None) -> Self:
        if re.search(_ACROSS_ROWS, re.sub("'[^']*'|\"[^\"]*\"", "", text), re.IGNORECASE):
            raise _unusable(text, "it must test each row on its own")
        try:
            expression = pl.sql_expr(text)
        except pl.exceptions.PolarsError as error:
            raise _unusable(text, error) from error
        positions = {name: _position(table, name) for name in expression.meta.root_names()}
        uses = {name: _use(text, name) for name in positions}
        return cls(text, expression, positions, uses, (decimal or table.decimal) == ",")

    def __call__(self, columns: Sequence[pl.Series], n_rows: int, locate: Callable[[int, str], str]) -> pl.Series:
        """Say whether each row meets the condition, or give null where a blank leaves that open."""
        given = dict(zip(self.positions, columns, strict=True))
        typed = {name: self._typed(cells.alias(name), locate) for name, cells in given.items()}
        for one, other in ((one, other) for one in typed for other in typed if typed[one].dtype == pl.String):
            # Two columns of ids are compared as text, though those in one of them may all be numbers.
            pair = f"{_named(one)}{_EQUALS}{_named(other)}|{_named(other)}{_EQUALS}{_named(one)}"
            if re.search(pair, self.text):
                typed |= {name: _trimmed(given[name]).replace("", None) for name in (one, other)}
        try:
            met = pl.DataFrame(typed).select(self.expression).to_series()
        except pl.exceptions.PolarsError as error:
            raise _unusable(self.text, error) from error
        if met.dtype not in (pl.Boolean, pl.Null):
            raise _unusable(self.text, "it is neither true nor false")
        return (met if len(met) == n_rows else met.new_from_index(0, n_rows)).cast(pl.Boolean)

    def _typed(self, cells: pl.Series, locate: Callable[[int, str], str]) -> pl.Series:
        use = self.uses[cells.name]
        is_text = cells.dtype in (pl.String, pl.Categorical, pl.Enum)
        if cells.dtype.is_float():
            cells = cells.fill_nan(None)
        if not is_text and not (use == "truth" and cells.dtype.is_numeric()):
            return cells.cast(pl.String) if use == "text" and cells.dtype.is_integer() else cells
        text = _trimmed(cells)
        if use == "text":
            return text.replace("", None)
        # The header is there again where files were joined end to end.
        is_blank = text.str.to_lowercase().is_in([*BLANKS, cells.name.lower()])
        text = text.set(is_blank.fill_null(False), None)
        if use == "truth":
            values = text.str.to_lowercase().replace_strict(_TRUTHS, default=None, return_dtype=pl.Boolean)
        elif use == "date":
            values = text.set(~text.str.contains(f"^{_DATE}").fill_null(True), None)
        elif (values := text.cast(pl.Int64, strict=False)).null_count() > text.null_count():
            values = (text.str.replace(",", ".") if self.has_decimal_commas else text).cast(pl.Float64, strict=False)
        if use is None and text.null_count() == len(text):
            return pl.repeat(None, len(text), eager=True)
        if values.null_count() == text.null_count():
            return values
        if use is None:
            return text
        row = (values.is_null() & text.is_not_null()).arg_true()[0]
        raise DataError(
            "unfit_for_condition",
            "{place}: {cell} is not {wanted}, which {--where} takes it for.",
            place=locate(row, cells.name),
            cell=Quoted(text[row]),
            wanted=_WANTED[use],
        )


def _trimmed(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).str.strip_chars()


def _named(name: str) -> str:
    """Give the pattern for a column's name in a condition, with or without quotes."""
    return rf"""(?<![\w'])["`]?{re.escape(name)}["`]?(?![\w'])"""


def _use(text: str, name: str) -> str | None:
    marked = re.sub(_named(name), "@", text.replace("@", "_") if "@" not in name else text).strip()
    marked = re.sub(
        r"\bBETWEEN(\s+\S+\s+)AND\b", r"BETWEEN\1TO", marked, flags=re.IGNORECASE
    )  # this AND joins no truths
    return next((use for use, pattern in _USES.items() if re.search(pattern, marked, re.IGNORECASE)), None)


def _position(table: Table, name: str) -> int:
    matches = table.positions_by_header.get(name) or [
        at for at, header in enumerate(table.headers) if key_of(header).casefold() == key_of(name).casefold()
    ]
    if len(matches) != 1:
        raise DataError(
            "ambiguous_column" if matches else "no_such_column",
            "{source} has {how_many} column {name}, which {--where} names. Its columns are {columns}. "
            "Put 'text' in single quotes, and a \"name with spaces\" in double quotes.",
            source=table.name,
            how_many="more than one" if matches else "no",
            name=Quoted(name),
            columns=column_list(table.headers),
        )
    return matches[0]


def _unusable(text: str, cause: object) -> OptionError:
    return OptionError(
        "bad_condition",
        "{--where} cannot use {text}: {cause}. Give a SQL condition, such as: round = 2 AND track <> 'demo'",
        text=Quoted(text),
        cause=printable(str(cause).strip().partition("\n")[0].rstrip(".")),
    )
