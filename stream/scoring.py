"""The scoring stage: the GPS kernel's reports become scores, trips and stored tracks."""

import numpy as np

from ..features import events, gps_state
from ..features.kernel import columns
from ..features.totals import SUMMARY_NAMES
from ..models import trip_score
from ..models.service import Models
from ..models.trip_score import FACTORS, Norms
from ..telemetry.results import SCHEMA, Results, Score, StoredTrack, Trip, TripExample
from ..telemetry.settings import Settings
from . import tracks
from .alerts import Moment, position
from .fleet import Fleet, TripNames, Vehicle
from .outlook import add_outlook
from .trip_alerts import TripAlerts
from .trips import describe

_FIELDS = (
    "fix.ts_ms", "fix.geo", "fix.north", "fix.east", "totals.start_ms", "totals.distance_m",
    "ending", "recent",
)  # fmt: skip
_NO_NORMS = Norms()
NAMES_KEPT = 3  # sensors may still ask about a trip that has just ended


class Scoring:
    def __init__(self, settings: Settings, models: Models, fleet: Fleet, tracks: tracks.Tracks) -> None:
        self._settings, self._models, self._fleet, self._tracks = settings, models, fleet, tracks
        self._trip_alerts = TripAlerts(settings, models, tracks)

    def score(self, reports: np.ndarray, stale_before_ms: int, out: Results) -> None:
        vehicles = [self._fleet.vehicles[slot] for slot in reports["slot"].tolist()]
        trips = [
            vehicle.trips[trip] for vehicle, trip in zip(vehicles, reports["trip"].tolist(), strict=True)
        ]
        norms = self._models.get("norms") or _NO_NORMS
        _count_what_was_felt(reports, vehicles)
        points = trip_score.points(reports, norms, [names.profile for names in trips]).tolist()
        rows = zip(vehicles, trips, columns(reports, *_FIELDS), points, strict=True)
        has_outlook = self._models.get("rating") or self._models.get("loss")
        described: list[tuple[Score, Trip, TripNames]] = []
        for i, (vehicle, names, fields, costs) in enumerate(rows):
            ts_ms, geo, north, east, start_ms, distance_m, ending, recent = fields
            driver_id, where, final = names.driver_at(ts_ms), position(geo, north, east), ending != 0
            if self._trip_alerts.may_change(driver_id, names, (ts_ms - start_ms) / 1000, final):
                stale = not reports["fix"]["run"][i] and ts_ms < stale_before_ms
                moment = Moment(vehicle.id, driver_id, names.trip_id, ts_ms, where, stale)
                out.alerts += self._trip_alerts.check(moment, vehicle, names, reports[i])
            safety = costs.pop()
            scored = safety == safety
            score = Score(
                f"{vehicle.id}/{start_ms}/{'final' if final else ts_ms}", SCHEMA,
                vehicle.id, driver_id, names.trip_id, ts_ms, _versions(norms, names),
                safety if scored else None, dict(zip(FACTORS, costs, strict=False)) if scored else {},
                names.profile.score, names.p_driver, None, None,
                final, round(distance_m, 1), dict(zip(SUMMARY_NAMES, recent, strict=False)), *where,
            )  # fmt: skip
            out.scores.append(score)
            if final or has_outlook:
                trip = describe(score, reports[i], vehicle, self._settings, self._models)
                described.append((score, trip, names))
                if final:
                    self._finish(trip, reports[i], names, out)
        if has_outlook:
            add_outlook(described, self._models)

    def _finish(self, trip: Trip, report: np.void, names: TripNames, out: Results) -> None:
        vehicle, ending = self._fleet.vehicles[report["slot"]], gps_state.ENDINGS[report["ending"]]
        out.trips.append(trip)
        out.examples.append(TripExample(vehicle.id, trip.ts_ms, trip))
        points, geo = self._tracks.of_trip(report), bool(report["fix"]["geo"])
        parts = [points[at : at + tracks.POINTS_A_PART] for at in range(0, len(points), tracks.POINTS_A_PART)]
        out.tracks += [
            StoredTrack(
                tracks.FORMAT, vehicle.id, trip, geo, names.given, ending, i, len(parts), part.tobytes()
            )
            for i, part in enumerate(parts)
        ]
        vehicle.trips.pop(int(report["trip"]) - NAMES_KEPT, None)
        vehicle.cut_off_ms = trip.ts_ms if ending == "silence" else 0


def _count_what_was_felt(reports: np.ndarray, vehicles: list[Vehicle]) -> None:
    for i, vehicle in enumerate(vehicles):
        if vehicle.felt and vehicle.felt.sightings:
            totals, ts_ms = reports[i]["totals"], int(reports[i]["fix"]["ts_ms"])
            for kind, change in vehicle.felt.corrections(int(totals["start_ms"]), ts_ms).items():
                totals["counts"][events.KINDS.index(kind)] += change


def _versions(norms: Norms, names: TripNames) -> dict[str, str]:
    versions = {"norms": norms.version} if norms.version else {}
    if names.profile.version:
        versions["profile"] = names.profile.version
    if names.signature:
        versions["signature"] = names.signature
    return versions
