"""The bytes of a file or of standard input, unpacked and as UTF-8, within limits."""

import gzip
import io
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from commonscale.core.errors import DataError, OptionError
from commonscale.core.formatting import flag, printable, quoted

MB = 1 << 20
BLOCK = 16 * MB
LONGEST_LINE = 16 * MB
# Real ratings pack by a factor of 3 to 50. A file is free to unpack to the first size, and beyond it by the factor.
FREE_UNPACKED, MOST_PACKING = 64 * MB, 200
LARGEST_PIPED_FILE = 4096 * MB


class _Reader(io.RawIOBase):
    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read, self._left, self.count = read, b"", 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._left or self._read(len(buffer))
        size = min(len(data), len(buffer))
        buffer[:size], self._left = data[:size], data[size:]
        self.count += size
        return size


class Stream:
    _file: Any

    def __init__(self, path: Path, resources: ExitStack) -> None:
        self.path, self._resources = path, resources
        self.name = "Standard input" if str(path) == "-" else printable(path)
        with self._reading():
            self._file = sys.stdin.buffer if str(path) == "-" else resources.enter_context(path.open("rb"))
            self._is_plain_file = str(path) != "-" and path.is_file()
            self.start: bytes = self._file.peek(4096)
            if self.start.startswith(b"\x1f\x8b"):
                self._unpack()

    def _unpack(self) -> None:
        packed = _Reader(self._file.read)
        unpacked = gzip.GzipFile(fileobj=packed)

        def read(size: int) -> bytes:
            if unpacked.tell() > max(FREE_UNPACKED, MOST_PACKING * packed.count):
                raise too_packed(self.name)
            return unpacked.read(size)

        self._file, self._is_plain_file = io.BufferedReader(_Reader(read), MB), False
        self.start = self._file.peek(4096)

    def decode(self, encoding: str | None) -> None:
        """Give UTF-8 with line feeds from here on. What is that already passes untouched."""
        if encoding is None and b"\0" in self.start:
            raise not_utf8(self.name)
        if encoding or b"\r" in self.start.replace(b"\r\n", b"")[:-1] or b"\n" not in self.start:
            try:
                text = io.TextIOWrapper(self._file, encoding or "utf-8")
            except LookupError:
                raise OptionError(f"{flag('encoding')} names no known encoding: {quoted(encoding)}.") from None
            self._resources.callback(text.detach)
            self._file = io.BufferedReader(_Reader(lambda size: text.read(size).encode()), MB)

    def read(self, size: int) -> bytes:
        with self._reading():
            return self._file.read(size)  # type: ignore[no-any-return]

    def rest_of_line(self) -> bytes:
        with self._reading():
            line: bytes = self._file.readline(LONGEST_LINE)
        if len(line) == LONGEST_LINE:
            raise DataError(
                f"{self.name} has a line of over {LONGEST_LINE // MB} MB, which is the limit. Is it a table?"
            )
        return line

    def as_file(self) -> Path:
        """For formats that cannot be read from front to back."""
        if self._is_plain_file:
            return self.path
        copy = Path(self._resources.enter_context(TemporaryDirectory())) / "input"
        with self._reading(), copy.open("wb") as file:
            while block := self.read(BLOCK):
                if file.write(block) and file.tell() > LARGEST_PIPED_FILE:
                    raise DataError(f"{self.name} is over {LARGEST_PIPED_FILE // MB:,} MB. Give it as a plain file.")
        return copy

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            raise not_utf8(self.name) from error
        except (OSError, EOFError, zlib.error) as error:
            raise DataError(f"Cannot read {self.name}: {getattr(error, 'strerror', None) or error}.") from error


def count_lines(block: bytes) -> int:
    feeds = np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))  # ten times as fast as bytes.count
    return int(feeds) + (not block.endswith(b"\n"))


def not_utf8(place: str) -> DataError:
    return DataError(
        f"{place} is not text in UTF-8, or in the encoding that was given. Name its encoding, as in "
        f"{flag('encoding', 'cp1252')} or utf-16, or save it as UTF-8."
    )


def too_packed(name: str) -> DataError:
    return DataError(
        f"{name} unpacks to over {MOST_PACKING} times its size, which is the limit. If it is sound, unpack it first."
    )


def check_packing(archive: zipfile.ZipFile, name: str) -> int:
    """The size of a zip archive's contents."""
    size = sum(member.file_size for member in archive.infolist())
    if size > max(FREE_UNPACKED, MOST_PACKING * sum(member.compress_size for member in archive.infolist())):
        raise too_packed(name)
    return size
