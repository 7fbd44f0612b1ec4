"""Opening users' files, plain or gzipped, so that every failure names the file."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from ..telemetry.errors import RoadpulseError

File = Path | zipfile.Path

CHUNK_CHARS = 2**21
MAX_LINE_CHARS = 2**22


class Text(NamedTuple):
    """An open text file."""

    path: File
    lines: IO[str]
    raw: IO[bytes]
    size: int

    def chunk(self, chars: int = CHUNK_CHARS) -> str:
        """Read about `chars` characters, in whole lines; nothing at the end of the file."""
        text = self.lines.read(chars)
        rest = self.lines.readline(MAX_LINE_CHARS)
        if len(rest) == MAX_LINE_CHARS:
            raise RoadpulseError(f"{self.path}: a line is longer than {MAX_LINE_CHARS:,} characters")
        return text + rest

    def chunks(self) -> Iterator[tuple[int, str, float]]:
        """Yield each chunk after the number of its first line, and before its share of the file."""
        row, done = 1, 0.0
        while text := self.chunk():
            before, done = done, self.done()
            yield row, text, done - before
            row += text.count("\n")

    def done(self) -> float:
        return self.raw.tell() / max(self.size, 1)


@contextmanager
def naming(path: File) -> Iterator[None]:
    """Turn a failure to read `path` into a one-line error."""
    try:
        yield
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end + 20].decode(errors="replace")
        raise RoadpulseError(f"{path}: not UTF-8 text, near {near!r}; save it as UTF-8") from None
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise RoadpulseError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


@contextmanager
def open_text(path: File, errors: str = "strict") -> Iterator[Text]:
    with naming(path), path.open("rb") as raw:
        size = raw.seek(0, io.SEEK_END)
        raw.seek(0)
        data = gzip.GzipFile(fileobj=raw) if path.name.lower().endswith(".gz") else raw
        with io.TextIOWrapper(data, "utf-8-sig", errors) as lines:
            yield Text(path, lines, raw, size)


def head(path: File) -> str:
    """The start of a file, from which to recognise its format."""
    with open_text(path, "replace") as text:
        return text.lines.read(4096).lstrip()


def plain_name(path: File) -> Path:
    """A file's name without `.gz`."""
    name = Path(path.name)
    return Path(name.stem) if name.suffix.lower() == ".gz" else name


def folder_name(file: File) -> str:
    if isinstance(file, zipfile.Path):
        return Path(file.at).parent.name or Path(str(file.root.filename)).stem
    return file.parent.name if file.parent.name not in ("", "..") else file.resolve().parent.name


def bad_row(path: File, row: int, cause: str, row_word: str = "row") -> RoadpulseError:
    return RoadpulseError(f"{path}, {row_word} {row}: {cause}")
