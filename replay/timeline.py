"""Interleaving: many trips or files become one sequence of messages."""

import heapq
import io
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import polars as pl

from .wire import PLACES_PER_MS

Frames = Iterator[pl.DataFrame]

_PIECE_ROWS = 2000
_SPOOL_BYTES = 2**25


class Run(NamedTuple):
    """Frames in order of `place`, none before `start`."""

    start: int
    frames: Frames


def merge(runs: Iterable[Run]) -> Frames:
    """Merge runs, which come in order of `start`. A run is opened only when its turn has come."""
    waiting = iter(runs)
    coming = next(waiting, None)
    held: list[tuple[pl.DataFrame, Frames | None]] = []
    while held or coming:
        known = [frame["place"][-1] for frame, rest in held if rest]
        horizon = min([*known, coming.start] if coming else known, default=None)
        ready, kept = [], []
        for frame, rest in held:
            cut = frame.height if horizon is None else int(frame["place"].search_sorted(horizon, "right"))
            if cut:
                ready.append(frame[:cut])
            kept.append((frame[cut:], rest))
        if coming and horizon == coming.start:
            kept.append((pl.DataFrame(), coming.frames))
            coming = next(waiting, None)
        held = [(frame, rest) for frame, rest in (_topped_up(*run) for run in kept) if frame.height]
        if ready:
            yield pl.concat(ready).sort("place", maintain_order=True) if len(ready) > 1 else ready[0]


def _topped_up(frame: pl.DataFrame, rest: Frames | None) -> tuple[pl.DataFrame, Frames | None]:
    while rest and frame.height < _PIECE_ROWS // 2:
        if (more := next(rest, None)) is None:
            return frame, None
        frame = pl.concat([frame, more]) if frame.height else more
    return frame, rest


def side_by_side(bundles: Iterable[pl.DataFrame], concurrency: int) -> Frames:
    """Play trips `concurrency` at a time, each as soon as another ends. A bundle holds whole trips."""

    def runs() -> Iterator[Run]:
        ends: list[int] = []
        at_ms = pl.col("place") // PLACES_PER_MS
        for bundle in bundles:
            driving = bundle.filter(pl.col("topic") != "feedback")
            trips = driving.group_by("key", maintain_order=True).agg(first=at_ms.min(), last=at_ms.max())
            shifts = {}
            for key, first, last in trips.iter_rows():
                start = heapq.heappop(ends) if len(ends) == concurrency else 0
                heapq.heappush(ends, start + last - first + 1)
                shifts[key] = (start - first) * PLACES_PER_MS
            if shifts:
                shift = pl.col("key").replace_strict(shifts, default=None, return_dtype=pl.Int64)
                bundle = bundle.with_columns(pl.col("place") + shift).drop_nulls("place")
                bundle = bundle.sort("place", maintain_order=True)
                yield Run(bundle["place"][0] // PLACES_PER_MS * PLACES_PER_MS, iter([bundle]))

    return merge(runs())


def in_order(frames: Iterable[pl.DataFrame]) -> Frames:
    """Sort any number of messages in bounded memory, by way of a temporary file."""
    with tempfile.SpooledTemporaryFile(_SPOOL_BYTES) as spool:
        runs = []
        for frame in frames:
            if frame.height:
                frame = frame.sort("place", maintain_order=True)
                pieces = [_store(piece, spool) for piece in frame.iter_slices(_PIECE_ROWS)]
                runs.append(Run(frame["place"][0], _load(pieces, spool)))
        yield from merge(sorted(runs, key=lambda run: run.start))


def _store(piece: pl.DataFrame, spool: IO[bytes]) -> tuple[int, int]:
    data = io.BytesIO()
    piece.write_ipc_stream(data, compression="lz4", compat_level=pl.CompatLevel.oldest())
    return spool.tell(), spool.write(data.getbuffer())


def _load(pieces: list[tuple[int, int]], spool: IO[bytes]) -> Frames:
    for offset, size in pieces:
        spool.seek(offset)
        yield pl.read_ipc_stream(spool.read(size))
