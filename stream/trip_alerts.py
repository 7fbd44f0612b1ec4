"""The alerts that are judged when a trip is scored: an unrecognized driver, and night driving."""

from typing import Any, NamedTuple

import numpy as np

from ..models.service import Models
from ..models.signature import FIRST_LOOK_S, LOOK_GROWTH
from ..telemetry.results import Alert
from ..telemetry.settings import Settings
from .alerts import Moment
from .fleet import TripNames, Vehicle
from .tracks import Tracks, on_plane
from .trips import local_time

RECOGNIZED_AGAIN = 0.5  # the `p_driver` that ends an alert


class _Finding(NamedTuple):
    kind: str
    holds: bool
    value: float | None
    threshold: float
    models: dict[str, str] | None = None


class TripAlerts:
    def __init__(self, settings: Settings, models: Models, tracks: Tracks) -> None:
        self._settings, self._models, self._tracks = settings, models, tracks
        self._zoned = bool(settings.time_zone or any(own.time_zone for own in settings.vehicles.values()))

    def may_change(self, driver_id: str | None, names: TripNames, age_s: float, final: bool) -> bool:
        return self._zoned or final or self._due_signature(driver_id, names, age_s, final) is not None

    def check(self, moment: Moment, vehicle: Vehicle, names: TripNames, report: np.void) -> list[Alert]:
        """Bring `names.p_driver` up to date with the report, and start or end these alerts."""
        alerts, findings = [], (self._driver(moment, names, report), self._night(moment))
        for kind, holds, value, threshold, models in filter(None, findings):
            if holds and kind not in names.episodes:
                names.episodes[kind] = moment.ts_ms
                vehicle.count(kind, moment.ts_ms, moment.ts_ms)
                alerts.append(moment.alert(kind, "start", moment.ts_ms, value, threshold, models=models))
            if kind in names.episodes and (report["ending"] or not holds):
                alerts.append(
                    moment.alert(kind, "end", names.episodes.pop(kind), value, threshold, models=models)
                )
        return alerts

    def _due_signature(self, driver_id: str | None, names: TripNames, age_s: float, final: bool) -> Any:
        """Between looks a signature is not loaded, since the cache may not hold every driver's."""
        name = f"signature/{driver_id}"
        if not driver_id or not _is_due(self._models.newest(name), names, age_s, final):
            return None
        signature = self._models.get(name)
        return signature if signature and _is_due(signature.version, names, age_s, final) else None

    def _driver(self, moment: Moment, names: TripNames, report: np.void) -> _Finding | None:
        age_s, final = (moment.ts_ms - int(report["totals"]["start_ms"])) / 1000, bool(report["ending"])
        if (signature := self._due_signature(moment.driver_id, names, age_s, final)) is None:
            return None
        end_ms = int(report["totals"]["end_ms"]) if final else moment.ts_ms
        p_driver = signature.p_driver(
            on_plane(self._tracks.of_trip(report), bool(report["fix"]["geo"]), end_ms)
        )
        names.p_driver = None if p_driver is None else round(p_driver, 5)
        names.signature, names.looked_s = signature.version, age_s
        kind, threshold = "unrecognized_driver", signature.threshold(age_s)
        limit = max(threshold, RECOGNIZED_AGAIN) if kind in names.episodes else threshold
        holds = p_driver is not None and p_driver < limit
        return _Finding(kind, holds, p_driver, threshold, {"signature": signature.version})

    def _night(self, moment: Moment) -> _Finding | None:
        if (zone := self._settings.time_zone_of(moment.vehicle_id)) is None:
            return None
        limits = self._settings.all_classes[self._settings.class_of(moment.vehicle_id)]
        hour, dusk = local_time(moment.ts_ms, zone)[0], limits.night_from_hour
        return _Finding("night_driving", (hour - dusk) % 24 < (limits.night_to_hour - dusk) % 24, hour, dusk)


def _is_due(version: str | None, names: TripNames, age_s: float, final: bool) -> bool:
    """Looks come ever more rarely, so that a trip's cost grows no faster than its length."""
    looked_s = names.looked_s if names.signature == version else 0
    return version is not None and (final or age_s >= max(FIRST_LOOK_S, looked_s * LOOK_GROWTH))
