"""Ford's Stay Alert competition: its submission file, and the answers in its Solution.csv."""

from pathlib import Path

import numpy as np
import polars as pl

from ...models.drowsiness import Drowsiness
from ...replay.finding import plain
from ...replay.formats.ford import PERIOD_MS, counter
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
    rows = _read(test).with_row_index().sort("ObsNum")
    rows = rows.join_asof(seconds.sort("ObsNum"), on="ObsNum", by="TrialID", check_sortedness=False)
    return rows.sort("index").select(*KEYS, pl.col("Prediction").fill_nan(None).fill_null(0.5).round(5))


def score(predicted: pl.DataFrame, solution: Path) -> dict[str, float | None]:
    rows = _answers(predicted, solution)
    drowsy, p_drowsy = rows["drowsy"].to_numpy(), 1 - rows["Prediction"].to_numpy()
    return {"auc": auc(drowsy, p_drowsy), "error": float(((p_drowsy > 0.5) != drowsy).mean())}


def label(drives: list[Drive], solution: Path) -> None:
    """Give test drives their true labels. A trial's last second gets none, since it may be cut short."""
    keys = [_keys(drive).head(-1) for drive in drives]
    answers = _answers(pl.concat(keys), solution)["drowsy"].to_numpy()
    ends = np.cumsum([own.height for own in keys])
    for drive, labels in zip(drives, np.split(answers, ends[:-1]), strict=True):
        drive.labels = np.append(labels, np.nan)


def _answers(rows: pl.DataFrame, solution: Path) -> pl.DataFrame:
    answers = _read(solution, answered=True).unique()
    rows = rows.join(answers, on=KEYS, how="left", maintain_order="left")
    for cause, wrong in (
        ("no answer", rows.filter(pl.col("drowsy").is_null())),
        ("both answers", answers.filter(pl.len().over(KEYS) > 1)),
    ):
        if wrong.height:
            trial, observation = wrong.select(KEYS).row(0)
            raise RoadpulseError(f"{solution}: has {cause} for TrialID {trial}, ObsNum {observation}")
    return rows


def _keys(drive: Drive) -> pl.DataFrame:
    """The last row of each second."""
    if not drive.name.isdigit():
        raise RoadpulseError(f"trip {drive.name!r} is not one of Ford's trials; for other data, use `replay`")
    observations = (drive.ts_ms - LAST_MS - START_MS) // PERIOD_MS
    return pl.DataFrame({"TrialID": float(drive.name), "ObsNum": observations}).cast(pl.Int64)


def _read(path: Path, answered: bool = False) -> pl.DataFrame:
    """Each row's keys, and from a solution whether it is `drowsy`."""
    parts = []
    for batch in read_batches(path):
        names = {plain(name): name for name in batch.cells.columns}
        for column in (*KEYS, "Prediction") if answered else KEYS:
            if plain(column) not in names:
                raise RoadpulseError(f"{path}: has no column {column}")
        columns = {key: counter(batch, names[plain(key)]) for key in KEYS}
        if answered:
            columns["drowsy"] = ~batch.flags(names["prediction"])
        parts.append(pl.DataFrame(columns))
    return pl.concat(parts)
