"""Ford's Stay Alert competition: its submission file, and the answers in its Solution.csv."""

from pathlib import Path

import numpy as np
import polars as pl

from ...models.drowsiness import Drowsiness
from ...replay.finding import plain
from ...replay.formats.ford import PERIOD_MS
from ...replay.options import START_MS
from ...replay.tables import read_batches
from ...stream.learning.labels import LAST_MS
from ...stream.learning.recent import auc
from ...telemetry.errors import RoadpulseError
from .drives import Drive
from .scoring import scored

KEYS = ("TrialID", "ObsNum")


def submission(model: Drowsiness, drives: list[Drive], test: Path) -> pl.DataFrame:
    """The probability of being alert, for each row of `test`, from the last second finished by that row."""
    seconds = pl.concat(
        _keys(drive).with_columns(Prediction=1 - scored(model, drive)["p_drowsy"]) for drive in drives
    )
    if seconds["Prediction"].is_nan().all():
        raise RoadpulseError(f"{test}: has none of the channels that the model was trained on")
    rows = _read(test, *KEYS).with_row_index().sort("ObsNum")
    rows = rows.join_asof(seconds.sort("ObsNum"), on="ObsNum", by="TrialID", check_sortedness=False)
    return rows.sort("index").select(*KEYS, pl.col("Prediction").fill_nan(None).fill_null(0.5).round(5))


def score(predicted: pl.DataFrame, solution: Path) -> dict[str, float | None]:
    rows = _answers(predicted, solution)
    if missing := rows["drowsy"].null_count():
        raise RoadpulseError(f"{solution}: has no answer for {missing} of the {rows.height} rows")
    drowsy, p_drowsy = rows["drowsy"].to_numpy() == 1, 1 - rows["Prediction"].to_numpy()
    return {"auc": auc(drowsy, p_drowsy), "error": float(((p_drowsy > 0.5) != drowsy).mean())}


def label(drives: list[Drive], solution: Path) -> None:
    """Give test drives their true labels."""
    answers = _answers(pl.concat(map(_keys, drives)), solution)["drowsy"].cast(float).to_numpy()
    ends = np.cumsum([len(drive.ts_ms) for drive in drives])
    for drive, labels in zip(drives, np.split(answers, ends[:-1]), strict=True):
        drive.labels = labels


def _answers(rows: pl.DataFrame, solution: Path) -> pl.DataFrame:
    answers = _read(solution, *KEYS, "Prediction").select(*KEYS, drowsy=1 - pl.col("Prediction"))
    return rows.join(answers.unique(KEYS), on=KEYS, how="left", maintain_order="left")


def _keys(drive: Drive) -> pl.DataFrame:
    """The last row of each second."""
    if not drive.name.isdigit():
        raise RoadpulseError(f"trip {drive.name!r} is not one of Ford's trials; for other data, use `replay`")
    observations = (drive.ts_ms - LAST_MS - START_MS) // PERIOD_MS
    return pl.DataFrame({"TrialID": float(drive.name), "ObsNum": observations}).cast(pl.Int64)


def _read(path: Path, *columns: str) -> pl.DataFrame:
    parts = []
    for batch in read_batches(path):
        names = {plain(name): name for name in batch.cells.columns}
        if absent := [column for column in columns if plain(column) not in names]:
            raise RoadpulseError(f"{path}: has no column {absent[0]}")
        parts.append(pl.DataFrame({column: batch.numbers(names[plain(column)]) for column in columns}))
    return pl.concat(parts).cast(dict.fromkeys(KEYS, pl.Int64))
