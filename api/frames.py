"""The engine on data frames."""

import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from ..models.folder import ModelFolder
from ..models.service import Models
from ..replay.sources import ReadOptions, open_recording
from ..stream.files import ResultFiles
from ..stream.local import LocalHost
from ..telemetry.errors import RoadpulseError
from ..telemetry.settings import Settings


class Tables(NamedTuple):
    """A frame for each result topic, with a column for each field of its messages."""

    alerts: pl.DataFrame
    alertness: pl.DataFrame
    scores: pl.DataFrame
    trips: pl.DataFrame
    rejects: pl.DataFrame


def run(
    *sources: pl.DataFrame | str | Path | Any,
    models: str | Path | None = None,
    settings: Settings | None = None,
    options: ReadOptions | None = None,
) -> Tables:
    """Run data frames, or any path that `roadpulse replay` reads, through the engine and the learner.

    A frame is Polars', or whatever `polars.DataFrame` takes. Its columns are recognised as a file's are.
    """
    settings = settings or Settings()
    if not sources:
        raise RoadpulseError("give a data frame or a path")
    if models and not Path(models).is_dir():
        raise RoadpulseError(f"models: {models} is not a folder")
    with tempfile.TemporaryDirectory(prefix="roadpulse-") as scratch:
        paths = [_as_path(source, Path(scratch, f"frame{i}.parquet")) for i, source in enumerate(sources, 1)]
        host = LocalHost(settings, Models(ModelFolder(Path(models))) if models else None)
        try:
            recording = open_recording(paths, options or ReadOptions(time_zone=settings.time_zone))
            with ResultFiles(Path(scratch), "parquet") as files:
                for results in host.play(recording):
                    files.write(results)
        except RoadpulseError as error:
            raise RoadpulseError(str(error).replace(str(Path(scratch, "frame")), "frame")) from None
        return Tables(*(pl.read_parquet(Path(scratch, f"{t}.parquet").read_bytes()) for t in Tables._fields))


def _as_path(source: Any, spare: Path) -> Path:
    if isinstance(source, str | Path):
        return Path(source)
    if isinstance(source, pl.LazyFrame):
        frame = source.collect()
    elif isinstance(source, list):
        frame = pl.DataFrame(source, infer_schema_length=None)
    elif hasattr(source, "reset_index"):  # pandas, whose times are often its index
        frame = pl.DataFrame(source.reset_index(drop=not any(source.index.names)))
    else:
        frame = pl.DataFrame(source)
    (frame.unnest("channels") if frame.schema.get("channels") == pl.Struct else frame).write_parquet(spare)
    return spare
