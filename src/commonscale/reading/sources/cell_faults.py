"""Finds the cells of a workbook that hold an error or a formula without a value, which the parser reads as blanks.

Each is rewritten as text that starts with a marker, so that the parser itself puts it in its sheet, row and column.
"""

import re
from typing import Any, NamedTuple

import polars as pl

_MARKER = "\ue000"  # for private use, so no cell starts with it
_XLSX_CELL = re.compile(rb"<(?P<prefix>(?:\w+:)?)c(?P<attributes>\s[^<>]*)?(?<!/)>(?P<body>.*?)</(?P=prefix)c>", re.S)
_REFERENCE = re.compile(rb"""\sr=["'](\w+)["']""")
_TYPE = re.compile(rb"""\st=["'](\w+)["']""")
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s/>]")
_VALUE = re.compile(rb"<(?:\w+:)?v(?:\s[^<>]*)?>([^<]+)<")
_ZERO_RESULT = re.compile(rb"f><(?:\w+:)?v>0<")
_NONZERO_RESULT = re.compile(rb"f><(?:\w+:)?v>(?!0<)")
# An error, a formula that no value follows, or a formula with a prefix. Polars finds these far faster than `re`.
_SIGN_OF_FAULT = r"""t=["']e["']|(?:</f>|<f\s[^<>]*/>)(?:[^<]|<[^v]|<v[^>]|<v><)|:f>\s*</?\w+:[vc][\s/>]"""
_ODS_CELL = re.compile(
    rb"<table:table-cell(?P<attributes>\s[^<>]*)(?:/>|(?<!/)>(?P<body>.*?)</table:table-cell>)", re.S
)
_ODS_REPEAT = re.compile(rb"""\stable:number-columns-repeated=["']\d+["']""")
_ODS_TEXT = re.compile(rb"<text:p>([^<]+)<")
_PARSER_ERROR = re.compile(r"'Error\((\w+)\)'")
_XLS_ERRORS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?"}


class Fault(NamedTuple):
    """A cell that should hold a value and does not."""

    row: int
    column: int
    reference: str
    """Such as `B2`, where the format gives it."""
    error: str
    """Such as `#DIV/0!`. It is empty for a formula without a value."""


def with_xlsx_faults_marked(xml: bytes, workbook_xml: bytes) -> bytes:
    # A program that cannot calculate stores 0 for every formula, and asks for them to be calculated on loading.
    asks_to_calculate = b'fullCalcOnLoad="1"' in workbook_xml
    zeros_stand_in = asks_to_calculate and not _NONZERO_RESULT.search(xml) and bool(_ZERO_RESULT.search(xml))
    if not zeros_stand_in and not pl.Series([xml.decode(errors="replace")]).str.contains(_SIGN_OF_FAULT)[0]:
        return xml  # the usual case, which is spared a look at each cell

    def marked(cell: re.Match[bytes]) -> bytes:
        attributes, body = cell["attributes"] or b"", cell["body"]
        kind = _found(_TYPE, attributes)
        if kind != b"e" and not _FORMULA.search(body):
            return cell[0]
        value = _found(_VALUE, body)
        is_empty_text = kind == b"inlineStr" or (kind == b"str" and b"v" in body.rpartition(b"f>")[2])
        if kind != b"e" and (value or is_empty_text) and not (zeros_stand_in and value == b"0"):
            return cell[0]
        text = _MARKER.encode() + _found(_REFERENCE, attributes) + b" " + (value if kind == b"e" else b"")
        prefix = cell["prefix"]
        return b'<%bc%b t="str"><%bv>%b.</%bv></%bc>' % (
            prefix,
            _TYPE.sub(b"", attributes),
            prefix,
            text,
            prefix,
            prefix,
        )

    return _XLSX_CELL.sub(marked, xml)


def with_ods_faults_marked(xml: bytes) -> bytes:
    def marked(cell: re.Match[bytes]) -> bytes:
        attributes, shown = cell["attributes"], _found(_ODS_TEXT, cell["body"] or b"")
        is_formula = b"table:formula=" in attributes
        is_error = b'value-type="error"' in attributes or (is_formula and shown.startswith((b"#", b"Err:")))
        # LibreOffice stores a formula that gives empty text with no type, but with an empty paragraph.
        if not is_error and not (is_formula and b"value-type=" not in attributes and not cell["body"]):
            return cell[0]
        repeat = _ODS_REPEAT.search(attributes)
        return b'<table:table-cell%b office:value-type="string"><text:p>%b %b.</text:p></table:table-cell>' % (
            repeat[0] if repeat else b"",
            _MARKER.encode(),
            shown,
        )

    return _ODS_CELL.sub(marked, xml) if b"table:formula=" in xml else xml


def _found(pattern: re.Pattern[bytes], xml: bytes) -> bytes:
    return found[1] if (found := pattern.search(xml)) else b""


def without_faults(cells: pl.DataFrame) -> tuple[pl.DataFrame, list[Fault]]:
    """Blank the marked cells of a sheet, and list them."""
    faults: list[Fault] = []
    if cells.is_empty() or not cells.select(pl.any_horizontal(pl.all().str.starts_with(_MARKER)).any()).item():
        return cells, faults  # one query, as a workbook may have a thousand sheets
    for at, column in enumerate(cells):
        rows = column.str.starts_with(_MARKER).arg_true()
        for row, text in zip(rows, column.gather(rows), strict=True):
            reference, _, error = text[1:-1].partition(" ")
            faults.append(Fault(row, at, reference, error))
    return cells.select(pl.when(~pl.all().str.starts_with(_MARKER)).then(pl.all())), faults


def parser_faults(errors: Any) -> list[Fault]:
    """List the error cells that the parser reports itself, which is how those of an `.xls` file are found."""
    found = ((error.position, _PARSER_ERROR.search(error.detail)) for error in (errors.errors if errors else ()))
    return [
        Fault(row, column, "", _XLS_ERRORS.get(kind[1], f"#{kind[1].upper()}!"))
        for (row, column), kind in found
        if kind
    ]
