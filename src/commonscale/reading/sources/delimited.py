"""CSV and its kin. Polars parses the blocks that keep to the standard, and the `csv` module those that do not."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice

import numpy as np
import polars as pl

from commonscale.core.arrays import Ints
from commonscale.core.errors import DataError
from commonscale.core.formatting import quoted
from commonscale.reading.options import ReadingOptions
from commonscale.reading.sources.heading import find_heading, known_names
from commonscale.reading.sources.streams import BLOCK, LONGEST_LINE, Stream, count_lines, not_utf8
from commonscale.reading.sources.table import SAMPLE_ROWS, Batch, Table, Task

# The comma comes late, as it is also a decimal mark. `::` is swapped for a single character before parsing.
DOUBLE_COLON = "\x1f"
SEPARATORS = ("\t", ";", "|", DOUBLE_COLON, ",")
QUOTE, FEED, RETURN = b'"\n\r'


def open_delimited(stream: Stream, options: ReadingOptions, *, may_be_one_column: bool = False) -> Table:
    stream.decode(options.encoding)
    start = _next_block(stream).removeprefix(b"\xef\xbb\xbf")
    lines = list(islice(io.BytesIO(start), 2 * SAMPLE_ROWS))
    text = _decoded(b"".join(lines), stream.name, 1)
    separator = _separator(text) or ("," if may_be_one_column else " ")
    reader = _reader(text, separator)
    try:
        rows, ends = (
            zip(*((row, reader.line_num) for row in islice(reader, SAMPLE_ROWS)), strict=True) if text else ((), ())
        )
    except csv.Error as error:
        raise DataError(f"{stream.name}, line {reader.line_num}: {error}. Is it a table?") from error
    heading = find_heading(list(rows), stream.name, options)
    skipped = ends[heading.first_row - 1] if heading.first_row else 0
    parser = _Parser(stream.name, separator, len(heading.headers))

    def read(wanted: Sequence[int], numeric: Collection[int]) -> Iterator[Task]:
        line = skipped + 1
        body = start[sum(map(len, b"".join(lines).splitlines(keepends=True)[:skipped])) :]
        for block in chain([parser.header + body], iter(partial(_next_block, stream, parser.header), parser.header)):
            if n_lines := count_lines(block) - 1:
                yield partial(parser.parse, block, range(line, line + n_lines), wanted, numeric)
                line += n_lines

    return Table(
        stream.name,
        heading.headers,
        heading.peek,
        read,
        unit="line",
        first_number=skipped + 1,
        is_typed=False,
        has_header=heading.has_header,
        labels=heading.labels,
        decimal="," if separator == ";" else None,
        notes=heading.notes,
    )


def _next_block(stream: Stream, header: bytes = b"") -> bytes:
    """The header, and whole lines that do not end inside quotes."""
    pieces = [header, stream.read(BLOCK), stream.rest_of_line()]
    if any(b'"' in piece for piece in pieces):
        quotes, extra = sum(int(np.count_nonzero(np.frombuffer(piece, np.uint8) == QUOTE)) for piece in pieces), 0
        while quotes % 2 and extra < LONGEST_LINE // 16 and (line := stream.rest_of_line()):
            pieces.append(line)
            quotes, extra = quotes + line.count(b'"'), extra + len(line)
    return b"".join(pieces)


def _decoded(block: bytes, name: str, first_line: int) -> str:
    try:
        return block.decode()
    except UnicodeDecodeError as error:
        raise not_utf8(f"{name}, line {first_line + block.count(FEED, 0, error.start)},") from error


def _reader(text: str, separator: str, *, strict: bool = False) -> "csv._reader":  # type: ignore[name-defined]
    text = text.replace("::", DOUBLE_COLON) if separator == DOUBLE_COLON else text
    return csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=strict)


def _separator(text: str) -> str | None:
    """The one under which the text is most like a table of ratings."""

    def likeness(separator: str) -> tuple[int, int, int]:
        try:
            rows = [row for row in islice(_reader(text, separator), 60) if len(row) > 1]
        except csv.Error:
            rows = []
        named = max((names for row in rows if (names := known_names(row)) > 1), default=0)
        return named, len(rows), max(Counter(map(len, rows)).values(), default=0)

    best = max(SEPARATORS, key=likeness)
    return best if any(likeness(best)) else None


@dataclass(frozen=True)
class _Parser:
    name: str
    separator: str
    width: int

    @cached_property
    def header(self) -> bytes:
        """Starts each block. Without it Polars would count columns in the first line, or take it for packed data."""
        return self.separator.join(map(str, range(self.width))).encode() + b"\n"

    def parse(self, block: bytes, lines: range, wanted: Sequence[int], numeric: Collection[int]) -> Batch:
        if self.separator == DOUBLE_COLON:
            block = block.replace(b"::", DOUBLE_COLON.encode())
        numbers = self._first_lines(block, lines) if b'"' in block else lines
        if numbers is not None:
            # Every column is parsed, as Polars would otherwise pass over a line with too many cells.
            for as_numbers in (numeric, ()):
                schema = {str(at): pl.Float64 if at in as_numbers else pl.String for at in range(self.width)}
                try:
                    frame = pl.read_csv(block, separator=self.separator, schema=schema)
                except pl.exceptions.PolarsError:
                    continue
                if len(frame) == len(numbers):
                    return Batch([frame.to_series(at) for at in wanted], numbers)
        return self._parse_loosely(block[len(self.header) :], lines.start, wanted)

    def _first_lines(self, block: bytes, lines: range) -> Ints | range | None:
        """The line that each row starts on, or None if some quote is not where the standard puts them."""
        data = np.frombuffer(block if block.endswith(b"\n") else block + b"\n", np.uint8)
        quotes, is_edge = np.flatnonzero(data == QUOTE), np.zeros(256, bool)
        is_edge[[QUOTE, FEED, RETURN, ord(self.separator)]] = True
        if len(quotes) % 2 or not (is_edge[data[quotes[::2] - 1]].all() and is_edge[data[quotes[1::2] + 1]].all()):
            return None
        starts_row = np.searchsorted(quotes, np.flatnonzero(data == FEED)[:-1]) % 2 == 0
        return lines if starts_row.all() else lines.start + np.flatnonzero(starts_row)

    def _parse_loosely(self, block: bytes, first_line: int, wanted: Sequence[int]) -> Batch:
        text = _decoded(block, self.name, first_line)
        reader, lines = _reader(text, self.separator), io.StringIO(text, newline=None).readlines()
        rows, numbers, done = [], [], 0
        try:
            for row in reader:
                if reader.line_num > done + 1 or "\n" in "".join(row[-1:]):  # a stray quote would swallow lines
                    list(_reader("".join(lines[done : reader.line_num]), self.separator, strict=True))
                if len(row) > self.width and "".join(row[self.width :]).strip():
                    raise DataError(
                        f"{self.name}, line {first_line + done}: {quoted(lines[done].strip())} has {len(row)} cells, "
                        f"and the table has {self.width} columns. Put quotes round a cell that holds the separator."
                    )
                rows.append(row + [""] * (self.width - len(row)))
                numbers.append(first_line + done)
                done = reader.line_num
        except csv.Error as error:
            raise DataError(
                f"{self.name}, line {first_line + done}: a quote opens and is not closed, or a cell is too long "
                f"({error}). Close or remove the quote."
            ) from error
        return Batch(
            [pl.Series([row[at] or None for row in rows], dtype=pl.String) for at in wanted], np.array(numbers)
        )
