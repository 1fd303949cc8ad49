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
from commonscale.core.messages import Quoted
from commonscale.reading.options import Labels, ReadingOptions
from commonscale.reading.sources.heading import find_heading
from commonscale.reading.sources.quotes import Marks, check_no_rows_swallowed, may_swallow_rows, with_literal_quotes
from commonscale.reading.sources.streams import (
    BLOCK_BYTES,
    BYTE_ORDER_MARK,
    LONGEST_LINE,
    Stream,
    count_lines,
    encoding_error,
)
from commonscale.reading.sources.table import SAMPLE_ROWS, Chunk, RowNumbers, Table, Task
from commonscale.reading.vocabulary.headers import count_roles

# The comma comes late, as it is also a decimal separator. `::` is swapped for a single character before parsing.
DOUBLE_COLON = "\x1f"
SEPARATORS = ("\t", ";", "|", DOUBLE_COLON, ",")
QUOTE, FEED, RETURN = b'"\n\r'
_LONGEST_QUOTED_CELL = LONGEST_LINE // 16
_ROWS_FOR_SEPARATOR = 60


def open_delimited(stream: Stream, options: ReadingOptions, *, may_be_one_column: bool = False) -> Table:
    """Find the separator and the header in the first lines. The rest is read in blocks of whole lines."""
    stream.decode(options.encoding)
    start = _next_block(stream).removeprefix(BYTE_ORDER_MARK)
    lines = list(islice(io.BytesIO(start), 2 * SAMPLE_ROWS))
    text = _decoded(b"".join(lines), stream.name, 1)
    separator = _separator(text) or ("," if may_be_one_column else " ")
    if separator == "\t":
        tabs = Counter(line.count(b"\t") for line in lines if b"\t" in line)
        text = with_literal_quotes(text.encode(), max(tabs, key=tabs.__getitem__, default=0) + 1).decode()
    reader = _reader(text, separator)
    try:
        rows, ends = (
            zip(*((row, reader.line_num) for row in islice(reader, SAMPLE_ROWS)), strict=True) if text else ((), ())
        )
    except csv.Error as error:
        raise DataError(
            "malformed_csv",
            "{source}, line {line}: {cause}. Is it a table?",
            source=stream.name,
            line=reader.line_num,
            cause=str(error),
        ) from error
    heading = find_heading(list(rows), stream.name, options)
    skipped = ends[heading.first_row - 1] if heading.first_row else 0
    parser = _BlockParser(stream.name, separator, len(heading.headers), options.labels)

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
        codes=heading.codes,
        decimal="," if separator == ";" else None,
        notes=heading.notes,
    )


def _next_block(stream: Stream, header: bytes = b"") -> bytes:
    """Read whole lines that do not end inside quotes, and put the header before them."""
    pieces = [header, stream.read(BLOCK_BYTES), stream.rest_of_line()]
    if any(b'"' in piece for piece in pieces):
        quotes, extra = sum(int(np.count_nonzero(np.frombuffer(piece, np.uint8) == QUOTE)) for piece in pieces), 0
        while quotes % 2 and extra < _LONGEST_QUOTED_CELL and (line := stream.rest_of_line()):
            pieces.append(line)
            quotes, extra = quotes + line.count(b'"'), extra + len(line)
    return b"".join(pieces)


def _decoded(block: bytes, name: str, first_line: int) -> str:
    try:
        return block.decode()
    except UnicodeDecodeError as error:
        raise encoding_error(f"{name}, line {first_line + block.count(FEED, 0, error.start)},") from error


def _reader(text: str, separator: str, *, strict: bool = False) -> "csv._reader":  # type: ignore[name-defined]
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))  # the module has one limit, of 128 KB at first
    text = text.replace("::", DOUBLE_COLON) if separator == DOUBLE_COLON else text
    return csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=strict)


def _separator(text: str) -> str | None:
    """Find the separator under which the text is most like a table of ratings."""

    def likeness(separator: str) -> tuple[int, int, int]:
        """Rate a separator by the usual headers it finds, then the rows it splits, then the rows of equal width."""
        try:
            rows = [row for row in islice(_reader(text, separator), _ROWS_FOR_SEPARATOR) if len(row) > 1]
        except csv.Error:
            rows = []
        named = max((names for row in rows if (names := count_roles(row)) > 1), default=0)
        return named, len(rows), max(Counter(map(len, rows)).values(), default=0)

    best = max(SEPARATORS, key=likeness)
    return best if any(likeness(best)) else None


@dataclass(frozen=True)
class _BlockParser:
    """Parses blocks of lines, each on its own, so that several can be parsed at once."""

    name: str
    separator: str
    width: int
    labels: Labels | None

    @cached_property
    def header(self) -> bytes:
        """The first line of each block. Without it Polars would count columns in a row, or take it for gzip."""
        return self.separator.join(map(str, range(self.width))).encode() + b"\n"

    def parse(self, block: bytes, lines: range, wanted: Sequence[int], numeric: Collection[int]) -> Chunk:
        if self.separator == DOUBLE_COLON:
            block = block.replace(b"::", DOUBLE_COLON.encode())
        row_numbers = self._first_lines(block, lines) if b'"' in block else lines
        if self.separator == "\t" and row_numbers is not lines:
            block = with_literal_quotes(block, self.width)
            row_numbers = self._first_lines(block, lines)
        chunk = self._parse(block, lines, row_numbers, wanted, numeric)
        if len(chunk.row_numbers) < len(lines):
            body, starts = block[len(self.header) :], np.asarray(chunk.row_numbers)
            are_numbers = numeric and all(chunk.columns[wanted.index(at)].dtype.is_numeric() for at in numeric)
            marks = Marks(numeric, may_be_words=bool(self.labels) or not are_numbers, labels=self.labels)
            if row_numbers is None or may_swallow_rows(body, self.separator, self.width, marks):
                check_no_rows_swallowed(self.name, body, lines, starts, self.separator, self.width, marks)
        return chunk

    def _parse(
        self,
        block: bytes,
        lines: range,
        row_numbers: RowNumbers | None,
        wanted: Sequence[int],
        numeric: Collection[int],
    ) -> Chunk:
        if row_numbers is not None:
            # Every column is parsed, as Polars would otherwise pass over a line with too many cells.
            for as_numbers in (numeric, ()):
                schema = {str(at): pl.Float64 if at in as_numbers else pl.String for at in range(self.width)}
                try:
                    frame = pl.read_csv(block, separator=self.separator, schema=schema)
                except pl.exceptions.PolarsError:
                    continue
                if len(frame) == len(row_numbers):
                    return Chunk([frame.to_series(at) for at in wanted], row_numbers)
        return self._parse_loosely(block[len(self.header) :], lines.start, wanted)

    def _first_lines(self, block: bytes, lines: range) -> Ints | range | None:
        """Give the line that each row starts on, or None if some quote is not where the standard puts them."""
        data = np.frombuffer(block if block.endswith(b"\n") else block + b"\n", np.uint8)
        quotes_and_feeds = np.flatnonzero((data == QUOTE) | (data == FEED))
        is_quote = data[quotes_and_feeds] == QUOTE
        quotes, is_edge = np.compress(is_quote, quotes_and_feeds), np.zeros(256, bool)
        is_edge[[QUOTE, FEED, RETURN, ord(self.separator)]] = True
        if len(quotes) % 2 or not (is_edge[data[quotes[::2] - 1]].all() and is_edge[data[quotes[1::2] + 1]].all()):
            return None
        starts_row = ~np.compress(~is_quote, np.logical_xor.accumulate(is_quote))[:-1]
        return lines if starts_row.all() else lines.start + np.flatnonzero(starts_row)

    def _parse_loosely(self, block: bytes, first_line: int, wanted: Sequence[int]) -> Chunk:
        """Parse with the `csv` module, which is slow, but takes ragged rows and can say where a fault is."""
        text = _decoded(block, self.name, first_line)
        reader, lines = _reader(text, self.separator), io.StringIO(text, newline=None).readlines()
        rows, row_numbers, done = [], [], 0
        try:
            for row in reader:
                if reader.line_num > done + 1 or "\n" in "".join(row[-1:]):  # a stray quote would swallow lines
                    list(_reader("".join(lines[done : reader.line_num]), self.separator, strict=True))
                if len(row) > self.width and "".join(row[self.width :]).strip():
                    raise DataError(
                        "too_many_cells",
                        "{source}, line {line}: {text} has {cells} cells, and the table has {width} columns. "
                        "Put quotes round a cell that holds the separator.",
                        source=self.name,
                        line=first_line + done,
                        text=Quoted(lines[done].strip()),
                        cells=len(row),
                        width=self.width,
                    )
                rows.append(row + [""] * (self.width - len(row)))
                row_numbers.append(first_line + done)
                done = reader.line_num
        except csv.Error as error:
            raise DataError(
                "unclosed_quote",
                "{source}, line {line}: a quote opens and is not closed, or a cell is too long ({cause}). "
                "Close or remove the quote.",
                source=self.name,
                line=first_line + done,
                cause=str(error),
            ) from error
        return Chunk(
            [pl.Series([row[at] or None for row in rows], dtype=pl.String) for at in wanted], np.array(row_numbers)
        )
