"""Limits how far gzip files and zip archives may unpack, so that a small file cannot fill the memory."""

import zipfile

from commonscale.core.errors import DataError

MB = 1 << 20
# Real ratings compress by a factor of 3 to 50. Any file may unpack to this size, and beyond it by the ratio.
ALWAYS_ALLOWED = 64 * MB
LARGEST_RATIO = 200


def most_unpacked(compressed_bytes: int) -> int:
    return max(ALWAYS_ALLOWED, LARGEST_RATIO * compressed_bytes)


def check_compression(archive: zipfile.ZipFile, name: str) -> None:
    """Refuse a zip archive whose members state sizes past the limit."""
    members = archive.infolist()
    if sum(member.file_size for member in members) > most_unpacked(sum(member.compress_size for member in members)):
        raise compression_error(name)


def compression_error(name: str) -> DataError:
    return DataError(
        "too_compressed",
        "{source} unpacks to over {limit} times its size, which is the limit. If it is sound, unpack it first.",
        source=name,
        limit=LARGEST_RATIO,
    )
