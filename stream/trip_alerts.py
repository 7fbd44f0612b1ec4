"""The alerts that are judged when a trip is scored: an unrecognized driver, and night driving."""

import numpy as np

from ..models.service import Models
from ..models.signature import FIRST_LOOK_S, LOOK_GROWTH
from ..telemetry.results import Results
from ..telemetry.settings import Settings
from .alerts import Moment
from .fleet import TripNames, Vehicle
from .tracks import Tracks, on_plane
from .trips import local_time


class TripAlerts:
    def __init__(self, settings: Settings, models: Models, tracks: Tracks) -> None:
        self._settings, self._models, self._tracks = settings, models, tracks

    def check(
        self,
        moment: Moment,
        vehicle: Vehicle,
        names: TripNames,
        reports: np.ndarray,
        i: int,
        age_s: float,
        final: bool,
        out: Results,
    ) -> None:
        """Bring `names.p_driver` up to date with report `i`, and start or end these alerts."""
        signature = self._models.get(f"signature/{moment.driver_id}") if moment.driver_id else None
        if signature and (
            final or _is_due(age_s, names.looked_s if names.signature == signature.version else 0)
        ):
            report = reports[i]
            points = self._tracks.read(
                int(report["slot"]), int(report["totals"]["first_point"]), int(report["points"])
            )
            end_ms = int(report["totals"]["end_ms"]) if final else moment.ts_ms
            p_driver = signature.p_driver(on_plane(points, bool(report["fix"]["geo"]), end_ms))
            names.p_driver = None if p_driver is None else round(p_driver, 5)
            names.signature, names.looked_s = signature.version, age_s
            threshold = signature.threshold(age_s)
            strange = p_driver is not None and p_driver < (
                max(threshold, 0.5) if "unrecognized_driver" in names.episodes else threshold
            )
            models = {"signature": signature.version}
            _follow(
                moment,
                vehicle,
                names,
                "unrecognized_driver",
                strange,
                p_driver,
                threshold,
                final,
                models,
                out,
            )

        if zone := self._settings.time_zone_of(vehicle.id):
            limits = self._settings.all_classes[self._settings.class_of(vehicle.id)]
            hour, _ = local_time(moment.ts_ms, zone)
            at_night = (hour - limits.night_from_hour) % 24 < (
                limits.night_to_hour - limits.night_from_hour
            ) % 24
            _follow(
                moment,
                vehicle,
                names,
                "night_driving",
                at_night,
                hour,
                limits.night_from_hour,
                final,
                {},
                out,
            )


def _is_due(age_s: float, looked_s: float) -> bool:
    """Looks come ever more rarely, so that a trip's cost grows no faster than its length."""
    return age_s >= max(FIRST_LOOK_S, looked_s * LOOK_GROWTH)


def _follow(
    moment: Moment,
    vehicle: Vehicle,
    names: TripNames,
    kind: str,
    holds: bool,
    value: float | None,
    threshold: float,
    final: bool,
    models: dict[str, str],
    out: Results,
) -> None:
    if holds and kind not in names.episodes:
        names.episodes[kind] = moment.ts_ms
        vehicle.count(kind, moment.ts_ms, moment.ts_ms)
        out.alerts.append(moment.alert(kind, "start", moment.ts_ms, value, threshold, models=models))
    if kind in names.episodes and (final or not holds):
        out.alerts.append(
            moment.alert(kind, "end", names.episodes.pop(kind), value, threshold, models=models)
        )
