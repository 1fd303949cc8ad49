"""The file that `Live.save` writes: a ZIP archive of Arrow tables and one JSON member. docs/live.md has the format.

Arrow does the work, and not Polars, so that a forked process can save and load too.
"""

import json
import zlib
from collections.abc import Callable
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile, ZipFile

import numpy as np
import polars as pl
import pyarrow as pa

from commonscale.core.arrays import starts_of
from commonscale.core.errors import DataError
from commonscale.core.versions import running_version
from commonscale.live.details import ItemDetails
from commonscale.live.ids import IdColumn
from commonscale.live.store import RatingStore
from commonscale.methods import method_named
from commonscale.reading.options import ReadingOptions, column_names

FORMAT, VERSION = "commonscale live", 1

_FAULTS = (
    BadZipFile,
    EOFError,
    OSError,
    LookupError,
    TypeError,
    ValueError,
    RuntimeError,
    zlib.error,
    pa.ArrowException,
)


class State(NamedTuple):
    """All that a `Live` is made of."""

    store: RatingStore
    details: ItemDetails
    library: str
    """The library whose frames it gives."""


def snapshot(state: State) -> Callable[[IO[bytes]], None]:
    """Copy the state, and give the function that writes the copy. Only the first step needs the lock."""
    store, details, library = state
    heading = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": running_version(),
        "method": {"name": store.method.name, **store.method.given()},
        "options": store.options.given(),
        "library": library,
    }
    records, codes = list(store.records.values()), np.fromiter(store.item_codes.values(), np.int64)
    raters, items = (
        _id_table(store.rater_column, list(store.records)),
        _id_table(store.item_column, list(store.item_codes)),
    )
    kept = [pa.table([part.to_arrow() for part in details.table(name)], ["key", "value"]) for name in details.values]

    def write(file: IO[bytes]) -> None:
        entries, row_of = store.format.entries(b"".join(records)), np.zeros(codes.max(initial=0) + 1, np.uint32)
        row_of[codes] = np.arange(len(codes))
        columns = {"item": row_of[entries["item"]], "rating": store.options.sign * entries["rating"] + 0.0}
        n = np.fromiter(map(len, records), np.int64, len(records)) // store.format.size
        tables = {
            "raters": raters.append_column("n", pa.array(n)),
            "items": items,
            "ratings": pa.table(columns | {name: entries[name] for name in store.format.extras}),
            **{f"kept-{at}": table for at, table in enumerate(kept)},
        }
        with ZipFile(file, "w") as archive:
            archive.writestr("live.json", json.dumps(heading, indent=1, default=_plain))
            for name, table in tables.items():
                archive.writestr(f"{name}.arrow", _serialised(table))

    return write


def read_state(file: IO[bytes], name: str) -> State:
    """Read what a `snapshot` wrote. `name` is what an error calls the file."""
    try:
        with ZipFile(file) as archive:
            heading = json.loads(archive.read("live.json"))
            if heading["format"] != FORMAT:
                raise KeyError(FORMAT)
            if heading["version"] <= VERSION:
                return _state(heading, lambda member: pa.ipc.open_file(archive.read(f"{member}.arrow")).read_all())
    except _FAULTS as error:
        raise DataError(
            "damaged_live_file",
            "{source} is damaged, or is not a file that Live.save wrote. To start from ratings, call Live(source).",
            source=name,
        ) from error
    raise DataError(
        "later_live_file",
        "{source} has version {found} of the format, and this commonscale reads up to {known}. Upgrade commonscale.",
        source=name,
        found=heading["version"],
        known=VERSION,
    )


def _state(heading: dict[str, Any], table_of: Callable[[str], pa.Table]) -> State:
    given = heading["options"]
    options = ReadingOptions(**given | ({"scale": tuple(given["scale"])} if "scale" in given else {}))
    store = RatingStore(method_named(**heading["method"]), options)
    raters, items, ratings = map(table_of, ("raters", "items", "ratings"))
    rater_keys, item_keys = _learnt(store.rater_column, raters), _learnt(store.item_column, items)
    codes, n = np.array(list(map(store.item_code, item_keys)), np.uint32), raters["n"].to_numpy()
    entries = np.empty(n.sum(), store.format.dtype)
    entries["item"] = codes[ratings["item"].to_numpy()]
    entries["rating"] = options.sign * ratings["rating"].to_numpy() + 0.0
    for name in store.format.extras:
        entries[name] = ratings[name].to_numpy()
    for rater, record in zip(rater_keys, store.format.records(entries, starts_of(n)), strict=True):
        store.put(rater, record, len(record) // store.format.size)
    details = ItemDetails(column_names(options.keep))
    for at, name in enumerate(details.values):
        kept = table_of(f"kept-{at}")
        details.put(name, kept["key"].to_pylist(), _series(kept["value"]))
    return State(store, details, heading["library"])


def _id_table(column: IdColumn, keys: list[str]) -> pa.Table:
    return pa.table({"key": pa.array(keys, pa.large_string()), "id": column.typed(keys).to_arrow()})


def _learnt(column: IdColumn, table: pa.Table) -> list[str]:
    keys: list[str] = table["key"].to_pylist()
    column.restore(keys, _series(table["id"]))
    return keys


def _series(column: pa.ChunkedArray) -> pl.Series:
    return pl.Series(column.combine_chunks())


def _serialised(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def _plain(value: Any) -> Any:
    """Give an option's value in the types that JSON has."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return dict(value) if hasattr(value, "keys") else str(value)
