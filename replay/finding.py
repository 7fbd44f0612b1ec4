"""Listing the files under a path, and naming what is in them."""

import os
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ..telemetry.errors import RoadpulseError
from .files import File, naming, plain_name
from .tables import kind_of, read_header

TRUTH_FOLDER = "truth"  # the simulator's answers, beside its telemetry
_SUFFIXES = (".csv", ".tsv", ".parquet", ".pq", ".jsonl", ".ndjson", ".gpx", ".nmea", ".log", ".txt")


def walk(path: Path) -> list[File]:
    """A file itself, or the data files in a folder or a zip, with numbers in names in numeric order."""
    with naming(path):
        if path.is_dir():
            files = []
            for folder, folders, names in os.walk(path, followlinks=True):
                folders[:] = sorted(filter(_is_entered, folders), key=_natural)
                files += [Path(folder, name) for name in sorted(filter(_is_data, names), key=_natural)]
            return files
        if path.suffix.lower() == ".zip":
            root = zipfile.Path(path)
            members = [Path(name) for name in sorted(root.root.namelist(), key=_natural)]
            return [
                root / member.as_posix()
                for member in members
                if _is_data(member.name) and all(map(_is_entered, member.parts[:-1]))
            ]
        path.stat()
        return [path]


def plain(name: str) -> str:
    """A column's name without case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def has_columns(file: File, test: Callable[[set[str]], bool]) -> bool:
    """Whether `file` is a CSV or Parquet table whose plain column names pass `test`."""
    try:
        return kind_of(file) != "json" and test({plain(name) for name in read_header(file)})
    except RoadpulseError:
        return False


def unique_names(
    files: Iterable[File], name: Callable[[File], tuple[str, ...]]
) -> dict[tuple[str, ...], File]:
    named: dict[tuple[str, ...], File] = {}
    for file in files:
        if (other := named.setdefault(name(file), file)) is not file:
            raise RoadpulseError(f"{other} and {file} are both trip {'_'.join(name(file))}; read them apart")
    return named


def vehicle_names(files: Sequence[File]) -> dict[File, str]:
    """A file's stem or, where two files share one, its path from the folder that holds them all."""
    stems = {file: plain_name(file).stem for file in files}
    counts = Counter(stems.values())
    shared = {file: Path(str(file)).absolute() for file, stem in stems.items() if counts[stem] > 1}
    root = os.path.commonpath(list(shared.values())) if shared else ""
    return stems | {file: path.relative_to(root).as_posix() for file, path in shared.items()}


def _is_entered(folder: str) -> bool:
    return not folder.startswith((".", "__")) and folder != TRUTH_FOLDER


def _is_data(name: str) -> bool:
    name = name.lower().removesuffix(".gz")
    return name.endswith(_SUFFIXES) and not name.startswith((".", "~$", "readme", "license"))


def _natural(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
