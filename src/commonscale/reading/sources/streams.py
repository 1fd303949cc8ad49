"""The bytes of a file or of standard input, unpacked and as UTF-8, within limits."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from commonscale.core.errors import DataError, OptionError
from commonscale.core.formatting import printable
from commonscale.core.messages import Option, Quoted
from commonscale.reading.sources.compression import MB, compression_error, most_unpacked

BLOCK_BYTES = 16 * MB
LONGEST_LINE = 16 * MB
LARGEST_PIPED_FILE = 4096 * MB
BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_GZIP_MAGIC = b"\x1f\x8b"
_PEEK_BYTES = 4096


class _Reader(io.RawIOBase):
    """Makes a file object of a function that gives bytes, and counts them."""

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
    """A file or standard input, read from front to back. `start` holds its first bytes, which tell the format."""

    _file: Any

    def __init__(self, path: Path, resources: ExitStack) -> None:
        self.path, self._resources = path, resources
        self._line_bytes = 0  # how much of the current line has been read
        self.name = "Standard input" if str(path) == "-" else printable(path)
        with self._reading():
            self._file = sys.stdin.buffer if str(path) == "-" else resources.enter_context(path.open("rb"))
            self._is_plain_file = str(path) != "-" and path.is_file()
            self.start: bytes = self._file.peek(_PEEK_BYTES)
            if self.start.startswith(_GZIP_MAGIC):
                self._unpack()

    def _unpack(self) -> None:
        packed = _Reader(self._file.read)
        unpacked = gzip.GzipFile(fileobj=packed)

        def read(size: int) -> bytes:
            if unpacked.tell() > most_unpacked(packed.count):
                raise compression_error(self.name)
            return unpacked.read(size)

        self._file, self._is_plain_file = io.BufferedReader(_Reader(read), MB), False
        self.start = self._file.peek(_PEEK_BYTES)

    def decode(self, encoding: str | None) -> None:
        """Give UTF-8 with line feeds from here on. What is that already passes untouched."""
        if encoding is None and b"\0" in self.start:
            if b"\0" in self.start.partition(b"\n")[0]:  # as in UTF-16, where every other byte may be one
                raise encoding_error(self.name)
            raise DataError(
                "nul_character",
                "{source}, line {line} holds a NUL character. Remove it, or to keep it give {option}.",
                source=self.name,
                line=self.start.partition(b"\0")[0].count(b"\n") + 1,
                option=Option("encoding", "utf-8"),
            )
        if encoding or b"\r" in self.start.replace(b"\r\n", b"")[:-1] or b"\n" not in self.start:
            try:
                text = io.TextIOWrapper(self._file, encoding or "utf-8")
            except LookupError:
                raise OptionError(
                    "unknown_encoding", "{--encoding} names no known encoding: {name}.", name=Quoted(encoding)
                ) from None
            self._resources.callback(text.detach)
            self._file = io.BufferedReader(_Reader(lambda size: text.read(size).encode()), MB)

    def read(self, size: int) -> bytes:
        with self._reading():
            block: bytes = self._file.read(size)
        last_feed = block.rfind(b"\n")
        self._line_bytes = len(block) - last_feed - 1 + (self._line_bytes if last_feed < 0 else 0)
        return block

    def rest_of_line(self) -> bytes:
        with self._reading():
            line: bytes = self._file.readline(LONGEST_LINE + 1)
        length, self._line_bytes = self._line_bytes + len(line), 0
        if length > LONGEST_LINE:
            raise DataError(
                "line_too_long",
                "{source} has a line of over {limit} MB, which is the limit. Is it a table?",
                source=self.name,
                limit=LONGEST_LINE // MB,
            )
        return line

    def as_file(self) -> Path:
        """Give the path of a plain file with these bytes, for formats that cannot be read from front to back."""
        if self._is_plain_file:
            return self.path
        copy = Path(self._resources.enter_context(TemporaryDirectory())) / "input"
        with self._reading(), copy.open("wb") as file:
            while block := self.read(BLOCK_BYTES):
                if file.write(block) and file.tell() > LARGEST_PIPED_FILE:
                    raise DataError(
                        "pipe_too_large",
                        "{source} is over {limit:,} MB. Give it as a plain file.",
                        source=self.name,
                        limit=LARGEST_PIPED_FILE // MB,
                    )
        return copy

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            raise encoding_error(self.name) from error
        except (OSError, EOFError, zlib.error) as error:
            raise unreadable_error(self.name, getattr(error, "strerror", None) or error) from error


def count_lines(block: bytes) -> int:
    feeds = np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))  # ten times as fast as bytes.count
    return int(feeds) + (not block.endswith(b"\n"))


def encoding_error(place: str) -> DataError:
    return DataError(
        "wrong_encoding",
        "{place} is not text in UTF-8, or in the encoding that was given. Name its encoding, as in {western} or "
        "{wide}, or save it as UTF-8.",
        place=place,
        western=Option("encoding", "cp1252"),
        wide=Option("encoding", "utf-16"),
    )


def unreadable_error(name: str, cause: object) -> DataError:
    return DataError("unreadable", "Cannot read {source}: {cause}.", source=name, cause=str(cause).removesuffix("."))
