"""JSON lines of gps, sensors and feedback messages, passed on as they are and in the file's order."""

from collections.abc import Collection, Sequence
from typing import Any

import msgspec
import numpy as np
import polars as pl

from ...telemetry.messages import millis
from ...telemetry.units import SECOND_MS
from ..files import File, bad_row, head, open_text
from ..finding import plain
from ..options import ReadOptions
from ..tables import json_line
from ..timeline import Frames, Run, merge
from ..wire import PLACES_PER_MS, TOPICS, gathered

_NEVER_MS = 2**60
_ABSENT = msgspec.Raw()
_SCHEMA = {"rank": pl.Int64, "key": pl.String, "value": pl.Binary, "at_ms": pl.Int64}


class _Envelope(msgspec.Struct, gc=False):
    """As much of a message as routing needs. Judging the rest is the engine's job."""

    vehicle_id: str | int
    ts_ms: Any = None
    to_ms: Any = None
    kind: Any = None
    channels: msgspec.Raw = _ABSENT
    lat: msgspec.Raw = _ABSENT
    lon: msgspec.Raw = _ABSENT
    x_m: msgspec.Raw = _ABSENT
    y_m: msgspec.Raw = _ABSENT


_decode = msgspec.json.Decoder(_Envelope).decode


def find(files: Sequence[File]) -> list[File]:
    """Other JSON lines, with fields such as `time` and `latitude`, are tables."""
    marks = ('"ts_ms"', '"kind"', '"channels"')
    starts = ((file, head(file)) for file in files)
    return [
        f
        for f, text in starts
        if text[:1] == "{" and '"vehicle_id"' in text and any(m in text for m in marks)
    ]


def read(files: Sequence[File], options: ReadOptions) -> Frames:
    firsts = ((file, next(_read_file(file, options), None)) for file in files)
    runs = [Run(first["place"][0], _read_file(file, options)) for file, first in firsts if first is not None]
    return merge(sorted(runs, key=lambda run: run.start))


def _read_file(path: File, options: ReadOptions) -> Frames:
    """`place` only aligns this file with others: it follows the times, except where they are out of order."""
    reached = 0
    with open_text(path) as file:
        for first, text, share in file.chunks():
            lines = enumerate(text.encode().split(b"\n"), first)
            routed = [_route(path, row, line, options) for row, line in lines if line and not line.isspace()]
            messages = pl.DataFrame(list(zip(*routed, strict=True)), _SCHEMA, orient="col")
            if not options.feedback:
                messages = messages.filter(pl.col("rank") != TOPICS.index("feedback"))
            if messages.is_empty():
                continue
            own = (messages["at_ms"] * PLACES_PER_MS + messages["rank"]).forward_fill().backward_fill()
            own = own.fill_null(reached or _NEVER_MS).to_numpy()
            place = np.maximum.accumulate(np.maximum(_without_spikes(own), reached))
            reached = int(place[-1])
            topic = pl.Series(TOPICS).gather(messages["rank"])
            placed = messages.select(place=place, topic=topic, key="key", value="value")
            timed = pl.when(pl.col("topic") != "feedback").then(messages["at_ms"])
            yield gathered([placed], share).with_columns(ts_ms=timed)


def _without_spikes(places: np.ndarray) -> np.ndarray:
    """A time ahead of the next line's takes the previous line's, so that a wild one holds nothing back."""
    ahead = np.append(places[:-1] > places[1:], False)
    return np.where(ahead, np.minimum(np.append(places[0], places[:-1]), np.roll(places, -1)), places)


def _route(path: File, row: int, line: bytes, options: ReadOptions) -> tuple[int, str, bytes, int | None]:
    try:
        message = _decode(line)
    except (msgspec.DecodeError, RecursionError) as error:
        if (mended := json_line(path, row, line.decode()).encode()) != line:
            return _route(path, row, mended, options)
        raise bad_row(path, row, f"not a gps, sensors or feedback message ({error})") from None
    at_ms = millis(message.ts_ms)
    if message.channels:
        rank, line = 1, _without(line, options.leave_out) if options.leave_out else line
    elif message.kind in ("drowsiness", "rating", "weather"):
        rank = 2
        if (to_ms := millis(message.to_ms)) is not None:
            at_ms = to_ms + round(options.feedback_delay_s * SECOND_MS)
    elif message.lat or message.lon or message.x_m or message.y_m:
        rank = 0
    elif message.kind is not None:
        rank = 2
    elif message.ts_ms is not None:
        rank = 0
    else:
        raise bad_row(path, row, "not a gps, sensors or feedback message: no position, channels or kind")
    return rank, str(message.vehicle_id), line, at_ms if at_ms is None or at_ms < _NEVER_MS else None


def _without(line: bytes, names: Collection[str]) -> bytes:
    message, unwanted = msgspec.json.decode(line), set(map(plain, names))
    if isinstance(channels := message["channels"], dict):
        message["channels"] = {name: own for name, own in channels.items() if plain(name) not in unwanted}
    return msgspec.json.encode(message)
