"""The rating and loss models' answers for trips, finished or not."""

from typing import Any

import msgspec
import numpy as np

from ..models.service import Models
from ..telemetry.results import Score, Trip
from .fleet import TripNames

_NESTED = ("events_", "factors_", "features_", "weather_")


def flatten(trip: Trip) -> dict[str, Any]:
    """A trip as a row of these models' training table: `events.speeding` is `events_speeding`."""
    row = {}
    for name, value in msgspec.structs.asdict(trip).items():
        if isinstance(value, dict):
            row |= {f"{name}_{key}": inner for key, inner in value.items()}
        else:
            row[name] = value
    return row


def add_outlook(described: list[tuple[Score, Trip, TripNames]], models: Models) -> None:
    """Fill `p_negative_rating` and `loss_cost` in each score and its trip, from models of trips' columns."""
    rows = [flatten(trip) for _, trip, _ in described]
    for name, field in (("rating", "p_negative_rating"), ("loss", "loss_cost")):
        if (model := models.get(name)) is None:
            continue
        profiles = [names.profile for _, _, names in described]
        shifts = np.array(
            [profile.rating_shift * (profile.rating_version == model.version) for profile in profiles]
        )
        known = [column for column in model.columns if column in rows[0] or column.startswith(_NESTED)]
        table = {column: [row.get(column) for row in rows] for column in ("id", *known)}
        for (score, trip, _), answer in zip(described, model.predict(table, shifts).tolist(), strict=True):
            score.models[name] = model.version
            for result in (score, trip):
                setattr(result, field, float(f"{answer:.6g}") if answer == answer else None)
