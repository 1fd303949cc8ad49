"""JSON: an array of objects, or one object a line."""

import io
import json
import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.messages import Message, Quoted
from commonscale.reading.options import ReadingOptions
from commonscale.reading.sources.compression import MB
from commonscale.reading.sources.frames import polars_errors
from commonscale.reading.sources.streams import BLOCK_BYTES, BYTE_ORDER_MARK, Stream, count_lines, encoding_error
from commonscale.reading.sources.table import SAMPLE_ROWS, Chunk, Table, Task, empty_error

LARGEST_ARRAY = 128 * MB  # an array is parsed whole, in about ten times its size
_BARE_WORD = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|NaN|-?Infinity')
_TWO_LINES = re.compile(rb"\s*\{.*\}[ \t\r,]*+\n\s*+\S")  # a whole object and then more, as in JSON Lines
_NEXT_VALUE = re.compile(r"[^\s,\[\]]")
_SAMPLE_OBJECTS = 5000  # more than for a table, as an object may leave out keys
_SHAPE = Message(
    "json_shape", "Give an array of objects, or one object a line, each with a rater, an item and a rating."
)


def looks_like_json(start: bytes) -> bool:
    return bool(re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"', start))


def open_json(stream: Stream, options: ReadingOptions) -> Table:
    """Take the columns from the keys of the first objects. Lines are read in blocks, and an array whole."""
    stream.decode(options.encoding)
    start = stream.read(BLOCK_BYTES).removeprefix(BYTE_ORDER_MARK)
    start += stream.rest_of_line() if _TWO_LINES.match(start) else stream.read(LARGEST_ARRAY)
    if len(start) > LARGEST_ARRAY:
        raise DataError(
            "json_too_large",
            "{source} is a JSON array of over {limit} MB, the limit. Use JSON Lines.",
            source=stream.name,
            limit=LARGEST_ARRAY // MB,
        )
    notes: tuple[Message, ...] = ()
    if not _TWO_LINES.match(start) and start.lstrip().startswith(b"{"):
        start, notes = _as_array(start, stream.name)
    is_array = start.lstrip().startswith(b"[")
    sample = _first_records(start[: 2 * BLOCK_BYTES], stream.name)
    keys = list(dict.fromkeys(key for record in sample for key in record))

    def read(wanted: Sequence[int], numeric: Collection[int]) -> Iterator[Task]:
        # Text takes any value, so an id such as "007" after many numbers is neither refused nor changed.
        schema = dict.fromkeys([keys[at] for at in wanted], pl.String)
        is_wide, line = len(numeric) > 1 and options.rating is None, 1
        for block in chain([start], iter(lambda: stream.read(BLOCK_BYTES) + stream.rest_of_line(), b"")):
            yield partial(_parse, block, stream.name, None if is_array else line, schema, keys if is_wide else None)
            line += count_lines(block)

    def peek(at: int) -> pl.Series:
        values = (record.get(keys[at]) for record in sample[:SAMPLE_ROWS])
        return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)

    def final_ids(at: int, ids: pl.Series) -> pl.Series:
        """Give integer ids back as integers, as all were read as text."""
        whole = ids.cast(pl.Int64, strict=False)
        were_integers = all(isinstance(record.get(keys[at]), int | None) for record in sample)
        return whole if were_integers and whole.cast(pl.String).equals(ids) else ids

    unit = "object" if is_array else "line"
    return Table(stream.name, keys, peek, read, unit, is_typed=False, final_ids=final_ids, notes=notes)


def _as_array(document: bytes, name: str) -> tuple[bytes, tuple[Message, ...]]:
    """Make an array of objects that each take several lines, or take out the one that a single object holds."""
    try:
        records = list(_records(document.decode(), name))
    except UnicodeDecodeError as error:
        raise encoding_error(name) from error
    sole = records[0] if len(records) == 1 else {}
    arrays = [key for key, value in sole.items() if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(arrays) == 1:
        note = Message("json_array_taken", "Read the array under the key {key}.", key=Quoted(arrays[0]))
        return json.dumps(sole[arrays[0]]).encode(), (note,)
    if arrays or (sole and all(isinstance(value, list | dict) for value in sole.values())):
        raise DataError(
            "nested_json",
            "{source} is one object with others nested in it. {advice} In pandas, save it with orient='records'.",
            source=name,
            advice=_SHAPE,
        )
    return json.dumps(records).encode(), ()


def _first_records(start: bytes, name: str) -> list[dict[str, Any]]:
    records: list[dict[str, Any]] = []
    try:
        records.extend(islice(_records(start.decode(errors="replace"), name), _SAMPLE_OBJECTS))
    except DataError as error:
        # After some objects, either the sample was cut here or the full parse will say what is wrong.
        if not records or error.__cause__ is None:
            raise
    if not records:
        raise empty_error(name)
    return records


def _records(text: str, name: str) -> Iterator[dict[str, Any]]:
    """Give the objects of an array, or those that follow one another."""
    decoder, at = json.JSONDecoder(), 0
    while found := _NEXT_VALUE.search(text, at):
        try:
            record, at = decoder.raw_decode(text, found.start())
        except (ValueError, RecursionError) as error:
            raise _syntax_error(error, name) from error
        if not isinstance(record, dict):
            raise DataError(
                "not_json_objects", "{source} holds other things than objects. {advice}", source=name, advice=_SHAPE
            )
        yield record


def _parse(block: bytes, name: str, line: int | None, schema: dict[str, Any], all_keys: list[str] | None) -> Chunk:
    """Parse a block that starts at `line`, which is None for an array.

    In a wide table every key holds ratings, so one that is not among `all_keys` is refused.
    """
    reader: Any = pl.read_json if line is None else pl.read_ndjson
    try:
        with polars_errors(name):
            frame = reader(io.BytesIO(b" " + block), schema=schema)
            if all_keys and set(reader(io.BytesIO(block), infer_schema_length=None).columns) - set(all_keys):
                raise DataError(
                    "late_json_keys",
                    "{source} has keys that its first objects lack. Give one object for each rating.",
                    source=name,
                )
    except DataError:
        # Python writes NaN and Infinity, which JSON lacks. As text they are cells like any other.
        if (mended := _BARE_WORD.sub(lambda found: found[1] or b'"' + found[0] + b'"', block)) != block:
            return _parse(mended, name, line, schema, all_keys)
        _raise_syntax_error(block, name, line)
        raise
    if line is None or len(frame) == count_lines(block):
        return Chunk(frame.get_columns(), range(line or 1, (line or 1) + len(frame)))
    return Chunk(frame.get_columns(), line + np.flatnonzero([bool(text.strip()) for text in block.split(b"\n")]))


def _raise_syntax_error(block: bytes, name: str, line: int | None) -> None:
    """Find the line that is not valid JSON, if there is one, since Polars does not say which it is."""
    for offset, text in enumerate([block] if line is None else io.BytesIO(block)):
        try:
            json.loads(text.decode().strip() or "{}", object_pairs_hook=lambda _: None)
        except UnicodeDecodeError as error:
            raise encoding_error(name) from error
        except (ValueError, RecursionError) as error:
            raise _syntax_error(error, name, 0 if line is None else line + offset - 1) from error


def _syntax_error(error: Exception, name: str, lines_before: int = 0) -> DataError:
    return DataError(
        "malformed_json",
        "{source}, line {line}: not valid JSON ({cause}). {advice}",
        source=name,
        line=lines_before + getattr(error, "lineno", 1),
        cause=getattr(error, "msg", "too deep"),
        advice=_SHAPE,
    )
