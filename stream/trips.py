"""A trip's record, from the kernel's report of it."""

import functools
from collections import Counter
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from ..features.events import ALERTS, KINDS
from ..features.gps_state import CONTEXT_AGE_MS
from ..features.totals import SUMMARY_NAMES
from ..models.service import Models
from ..telemetry.results import SCHEMA, Score, Trip
from ..telemetry.settings import Settings
from ..telemetry.units import HOUR_MS
from .fleet import Vehicle

# Every trip has a count of each of these, so that its table has the same columns whatever happened.
EVENT_KINDS = (*ALERTS, "night_driving", "drowsiness", "unrecognized_driver")
FLAGS = {"wrong_speed": "speed_disagrees_with_positions", "rolled_over": "week_rollover_corrected"}
FELT_FLAG = "events_from_accelerometer"
_QUARTER_HOUR_MS = HOUR_MS // 4


def describe(score: Score, report: np.void, vehicle: Vehicle, settings: Settings, models: Models) -> Trip:
    """The trip as it stands at this score."""
    totals = report["totals"]
    start_ms, end_ms = int(totals["start_ms"]), int(totals["end_ms"]) if score.final else score.ts_ms
    duration_s = (end_ms - start_ms) / 1000
    counts: dict[str, int] = dict(zip(KINDS, totals["counts"].tolist(), strict=True))
    features = {
        name: value if value == value else None
        for name, value in zip(SUMMARY_NAMES, report["summary"].tolist(), strict=True)
    }
    features |= {kind: counts.pop(kind) for kind in KINDS[len(ALERTS) :]} | {"stops": int(totals["stops"])}
    features |= {name: round(float(totals[name]), 1) for name in ("driving_s", "speeding_m")}
    flags = [flag for field, flag in FLAGS.items() if totals[field]]
    if vehicle.felt and vehicle.felt.state_before(score.ts_ms - CONTEXT_AGE_MS) == "ready":
        flags.append(FELT_FLAG)
    weather = models.get(f"weather/{vehicle.id}")
    hour, weekday = local_time(start_ms, settings.time_zone_of(vehicle.id) or "UTC")
    return Trip(
        *(f"{vehicle.id}/{start_ms}/0", SCHEMA, vehicle.id, score.driver_id, score.trip_id, score.ts_ms),
        models=score.models,
        start_ms=start_ms,
        end_ms=end_ms,
        duration_s=duration_s,
        events=count_events(vehicle, start_ms, score.ts_ms, counts),
        vehicle_class=settings.class_of(vehicle.id),
        distance_m=score.distance_m,
        unseen_distance_m=round(min(float(totals["unseen_m"]), score.distance_m), 1),
        coverage=round(max(1 - float(totals["unseen_s"]) / duration_s, 0), 4) if duration_s else None,
        features=features,
        flags=flags,
        local_hour=round(hour, 4),
        local_weekday=weekday,
        weather=weather.at(score.ts_ms) if weather else {},
        safety_score=score.safety_score,
        factors=score.factors,
        driver_score=score.driver_score,
        p_driver=score.p_driver,
    )


def count_events(vehicle: Vehicle, start_ms: int, ts_ms: int, from_gps: dict[str, int]) -> dict[str, int]:
    """Add to the kernel's counts the episodes that other stages found in this span."""
    others = Counter(
        kind for kind, began_ms, seen_ms in vehicle.events if start_ms <= began_ms and seen_ms <= ts_ms
    )
    if vehicle.felt and not from_gps:
        others.update(vehicle.felt.corrections(start_ms, ts_ms))
    return {kind: from_gps.get(kind, 0) + others[kind] for kind in EVENT_KINDS}


def local_time(ts_ms: int, zone: str) -> tuple[float, int]:
    """The hour, with its fraction, and the weekday from Monday."""
    hour, weekday = _quarter_hour(ts_ms // _QUARTER_HOUR_MS, zone)
    return hour + ts_ms % _QUARTER_HOUR_MS / HOUR_MS, weekday


@functools.lru_cache(maxsize=4096)
def _quarter_hour(quarter: int, zone: str) -> tuple[float, int]:
    time = datetime.fromtimestamp(quarter * _QUARTER_HOUR_MS / 1000, ZoneInfo(zone))
    return time.hour + time.minute / 60, time.weekday()
