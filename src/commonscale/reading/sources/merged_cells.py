"""Gives each row the value of a cell that is merged down over it, such as a judge's name beside all their marks.

The parser reads the covered cells as blanks, so each is rewritten as a marker, which the parser itself puts in place.
"""

import re

import polars as pl

_MARKER = "\ue001"  # for private use, so no cell holds it
# Ids stand at the left, and keeping to the columns A to Z bounds how many markers a row can get.
_MERGED_DOWN = re.compile(rb'<mergeCell ref="([A-Z])(\d{1,7}):[A-Z]+(?!\2")(\d{1,7})"')
_ROW = re.compile(rb'(<row r="(\d{1,7})"[^<>]*(?<!/)>.*?)(</row>|\Z)', re.S)


def with_merges_marked(xml: bytes) -> bytes:
    """Mark the cells of an `.xlsx` sheet that lie below the first cell of a merged range."""
    found = _MERGED_DOWN.findall(xml, max(xml.rfind(b"</sheetData>"), 0))
    ahead = sorted(((int(top), column, int(bottom)) for column, top, bottom in found), reverse=True)
    bottoms: dict[bytes, int] = {}

    def marked(row: re.Match[bytes]) -> bytes:
        number = int(row[2])
        while ahead and ahead[-1][0] < number:
            _, column, bottoms[column] = ahead.pop()
        covered = (column for column, bottom in bottoms.items() if number <= bottom)
        cells = (b'<c r="%b%d" t="str"><v>%b</v></c>' % (column, number, _MARKER.encode()) for column in covered)
        return row[1] + b"".join(cells) + row[3]

    return _ROW.sub(marked, xml) if ahead else xml


def unmerged(cells: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Give a sheet with its covered cells blank, and if it has any, also with them filled from above."""
    if not any((column == _MARKER).any() for column in cells):
        return cells, None
    is_own = pl.all().ne_missing(_MARKER)
    filled = cells.select(pl.when(is_own).then(pl.all().fill_null("")).forward_fill().replace("", None))
    return cells.select(pl.when(is_own).then(pl.all())), filled
