"""Logs of NMEA 0183 sentences. The vehicle is named after the file."""

import re
from collections.abc import Sequence

import msgspec
import polars as pl

from ...telemetry.errors import RoadpulseError
from ..files import File, head, open_text
from ..finding import vehicle_names
from ..nmea import NmeaConverter
from ..options import ReadOptions
from ..timeline import Frames
from ..wire import gathered, gps_messages

_SENTENCE = re.compile(r"\$[GB][A-Z]{4},")


def find(files: Sequence[File]) -> list[File]:
    return [file for file in files if _SENTENCE.search(head(file))]


def read(files: Sequence[File], options: ReadOptions) -> Frames:
    for path, name in vehicle_names(files).items():
        converter, found = NmeaConverter(name), False
        with open_text(path, "replace") as file:  # receivers mix in binary; checksums guard the rest
            for _, text, share in file.chunks():
                if fixes := msgspec.to_builtins(list(converter.fixes(text.split("\n")))):
                    found = True
                    yield gathered([gps_messages(pl.DataFrame(fixes, infer_schema_length=None))], share)
        if not found:
            raise RoadpulseError(
                f"{path}: no dated fix (RMC, or GGA after ZDA); damaged sentences: {converter.damaged}"
            )
