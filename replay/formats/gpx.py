"""GPX tracks. The vehicle is named after the file."""

from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

import polars as pl

from ...telemetry.errors import RoadpulseError
from ..cells import Batch
from ..files import File, Text, head, open_text
from ..finding import vehicle_names
from ..options import ReadOptions
from ..timeline import Frames
from ..times import TimeReader
from ..wire import gathered, gps_messages

_FIELDS = {"lat": "lat", "lon": "lon", "speed": "speed_mps", "course": "heading_deg"}
_BATCH_POINTS = 20_000


def find(files: Sequence[File]) -> list[File]:
    return [file for file in files if head(file).startswith("<")]


def read(files: Sequence[File], options: ReadOptions) -> Frames:
    for path, name in vehicle_names(files).items():
        times = TimeReader(options, "time", zone=options.time_zone or "UTC")
        with open_text(path) as file:
            for batch in _batches(file):
                fixes = {"vehicle_id": name, "ts_ms": times.read(batch)}
                fixes |= {field: batch.numbers(tag) for tag, field in _FIELDS.items()}
                given = pl.DataFrame(fixes).select(pl.exclude(_absent(batch)))
                yield gathered([gps_messages(given)], batch.share)


def _absent(batch: Batch) -> list[str]:
    return [field for tag, field in _FIELDS.items() if batch.cells[tag].is_null().all()]


def _batches(file: Text) -> Iterator[Batch]:
    """Track points as the rows of a table."""
    count, done, points = 0, 0.0, _points(file)
    while rows := [point for _, point in zip(range(_BATCH_POINTS), points, strict=False)]:
        cells = pl.DataFrame(rows, dict.fromkeys([*_FIELDS, "time"], pl.String))
        numbers = pl.int_range(count + 1, count + 1 + len(rows), eager=True)
        count, before, done = count + len(rows), done, file.done()
        yield Batch(file.path, cells, numbers, done - before, row_word="track point")
    if not count:
        raise RoadpulseError(f"{file.path}: no GPX track points; routes and waypoints cannot be replayed")


def _points(file: Text) -> Iterator[dict[str, str | None]]:
    parents = []
    try:
        for event, element in ElementTree.iterparse(file.lines, ("start", "end")):
            if event == "start":
                parents.append(element)
                continue
            parents.pop()
            if _local(element.tag) == "trkpt" and parents:
                yield {_local(inner.tag): inner.text for inner in element.iter()} | element.attrib
                parents[-1].remove(element)
    except ElementTree.ParseError as error:
        raise RoadpulseError(f"{file.path}: not well-formed XML: {error}") from None


def _local(tag: str) -> str:
    return tag.rpartition("}")[2]
