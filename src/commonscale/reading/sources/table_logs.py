"""Folders of Parquet files in which a log says which files still count, as Delta Lake keeps them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from commonscale.core.errors import DataError
from commonscale.core.formatting import printable

_DELTA_LOG = "_delta_log"
_VERSION = "[0-9]" * 20


def current_files(folder: Path, everything: list[Path], files: list[Path]) -> list[Path]:
    """Leave out the files that a Delta log does not list. `everything` is all that lies within the folder."""
    if any(path.name == ".hoodie" or path.name.endswith(".metadata.json") for path in everything):
        raise _refusal(folder, "it is an Iceberg or Hudi table, whose folder also holds rows that were deleted")
    above = [parent / _DELTA_LOG for parent in folder.resolve().parents]
    for log in [*filter(Path.is_dir, above), *(path for path in everything if path.name == _DELTA_LOG)]:
        root = log.parent.resolve()
        listed = {root / unquote(path) for path in _listed(log)}
        if not all(path.is_file() for path in listed):
            raise _refusal(folder, "its Delta log lists files that are not there")
        files = [file for file in files if (full := file.resolve()) in listed or not full.is_relative_to(root)]
    return files


def _listed(log: Path) -> list[str]:
    """Replay a log, and give the paths of the files that make up the latest version."""
    added: dict[str, Any] = {}
    for actions in _commits(log):
        for action in actions:  # a commit may remove a file and add it again, in either order
            if action.get("remove"):
                added.pop(action["remove"]["path"], None)
        for action in actions:
            if action.get("add"):
                added[action["add"]["path"]] = action["add"]
            settings = dict((action.get("metaData") or {}).get("configuration") or {})
            if action.get("sidecar") or settings.get("delta.columnMapping.mode", "none") != "none":
                raise _refusal(log.parent, "it is a Delta table with column mapping or sidecar files")
    if any(file.get("deletionVector") for file in added.values()):
        raise _refusal(log.parent, "it is a Delta table whose files hold rows that were deleted")
    return list(added)


def _commits(log: Path) -> Iterator[list[dict[str, Any]]]:
    """Give the actions of the last checkpoint, if there is one, and then those of each later commit."""
    import pyarrow.parquet as pq

    checkpoints = sorted(log.glob(f"{_VERSION}.checkpoint*.parquet"))
    version = int(checkpoints[-1].name[:20]) if checkpoints else -1
    try:
        parts = [part for part in checkpoints if int(part.name[:20]) == version]
        yield [action for part in parts for action in pq.read_table(part, partitioning=None).to_pylist()]
        for commit in sorted(log.glob(f"{_VERSION}.json")):
            if int(commit.stem) > version + 1:
                raise _refusal(log.parent, "its Delta log lacks a version")
            if int(commit.stem) > version:
                version += 1
                yield [json.loads(line) for line in commit.read_bytes().splitlines() if line.strip()]
    except DataError:
        raise
    except ValueError as error:
        raise _refusal(log.parent, "its Delta log is damaged") from error


def _refusal(folder: Path, cause: str) -> DataError:
    return DataError(
        "unsupported_table_log",
        "Cannot read {source} as a folder of Parquet files: {cause}. Load it with its own library, such as Spark, "
        "and pass the frame or save that as Parquet.",
        source=printable(folder),
        cause=cause,
    )
