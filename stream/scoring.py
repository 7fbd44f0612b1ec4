"""The scoring stage: the GPS kernel's reports become scores, trips and stored tracks."""

import numpy as np

from ..features import events, gps_state
from ..features.kernel import columns
from ..features.totals import SUMMARY_NAMES, summarise
from ..models import trip_score
from ..models.service import Models
from ..models.trip_score import FACTORS, Norms
from ..telemetry.results import SCHEMA, Results, Score, StoredTrack, Trip, TripExample
from ..telemetry.settings import Settings
from . import tracks
from .alerts import Moment, position
from .fleet import Fleet, TripNames
from .outlook import add_outlook
from .trip_alerts import TripAlerts
from .trips import describe

_HABITS = [SUMMARY_NAMES.index(name) for name in trip_score.HABITS]
_EVENTS = [events.KINDS.index(kind) for kind in trip_score.EVENT_FACTORS]
_NO_NORMS = Norms()
NAMES_KEPT = 3  # sensors may still ask about a trip that has just ended


class Scoring:
    def __init__(self, settings: Settings, models: Models, fleet: Fleet, tracks: tracks.Tracks) -> None:
        self._settings, self._models, self._fleet, self._tracks = settings, models, fleet, tracks
        self._trip_alerts = TripAlerts(settings, models, tracks)

    def score(self, reports: np.ndarray, stale_before_ms: int, out: Results) -> None:
        vehicles = [self._fleet.vehicles[slot] for slot in reports["slot"].tolist()]
        trips = [
            vehicle.trips[number] for vehicle, number in zip(vehicles, reports["trip"].tolist(), strict=True)
        ]
        totals, norms = reports["totals"], self._models.get("norms") or _NO_NORMS
        summaries = summarise(totals["moments"]).round(4)
        amounts = trip_score.amounts(totals["counts"][:, _EVENTS], totals["speeding_m"])
        seen_m = totals["distance_m"] - totals["unseen_m"]
        points = trip_score.points(
            amounts, seen_m, summaries[:, _HABITS], norms, [names.profile for names in trips]
        )
        has_outlook = self._models.get("rating") or self._models.get("loss")

        described: list[tuple[Score, Trip, TripNames]] = []
        fields = ("fix.ts_ms", "fix.run", "fix.geo", "fix.north", "fix.east", "totals.start_ms", "ending")
        rows = zip(
            columns(reports, *fields),
            totals["distance_m"].round(1).tolist(),
            (100 - points.sum(axis=1)).round(1).tolist(),
            points.tolist(),
            summarise(reports["recent"]).round(2).tolist(),
            strict=True,
        )
        for i, (
            (ts_ms, run, geo, north, east, start_ms, ending),
            distance_m,
            safety,
            costs,
            recent,
        ) in enumerate(rows):
            vehicle, names, where = vehicles[i], trips[i], position(geo, north, east)
            driver_id, versions = names.driver_at(ts_ms), {"norms": norms.version} if norms.version else {}
            moment = Moment(
                vehicle.id, driver_id, names.trip_id, ts_ms, where, not run and ts_ms < stale_before_ms
            )
            self._trip_alerts.check(
                moment, vehicle, names, reports, i, (ts_ms - start_ms) / 1000, bool(ending), out
            )
            if names.profile.version:
                versions["profile"] = names.profile.version
            if names.signature:
                versions["signature"] = names.signature
            scored = safety == safety
            score = Score(
                f"{vehicle.id}/{start_ms}/{'final' if ending else ts_ms}",
                SCHEMA,
                vehicle.id,
                driver_id,
                names.trip_id,
                ts_ms,
                versions,
                safety if scored else None,
                dict(zip(FACTORS, costs, strict=True)) if scored else {},
                names.profile.score,
                names.p_driver,
                None,
                None,
                bool(ending),
                distance_m,
                dict(zip(SUMMARY_NAMES, recent, strict=True)),
                *where,
            )
            out.scores.append(score)
            if ending or has_outlook:
                trip = describe(score, reports[i], summaries[i], vehicle, self._settings, self._models)
                described.append((score, trip, names))
                if ending:
                    self._finish(trip, reports[i], names, out)
        if has_outlook:
            add_outlook(described, self._models)

    def _finish(self, trip: Trip, report: np.void, names: TripNames, out: Results) -> None:
        slot, ending = int(report["slot"]), gps_state.ENDINGS[report["ending"]]
        vehicle = self._fleet.vehicles[slot]
        out.trips.append(trip)
        out.examples.append(TripExample(vehicle.id, trip.ts_ms, trip))
        points = self._tracks.read(slot, int(report["totals"]["first_point"]), int(report["points"]))
        parts = [points[at : at + tracks.POINTS_A_PART] for at in range(0, len(points), tracks.POINTS_A_PART)]
        geo = bool(report["fix"]["geo"])
        out.tracks += [
            StoredTrack(
                tracks.FORMAT, vehicle.id, trip, geo, names.given, ending, i, len(parts), part.tobytes()
            )
            for i, part in enumerate(parts)
        ]
        vehicle.trips.pop(int(report["trip"]) - NAMES_KEPT, None)
        vehicle.cut_off_ms = trip.ts_ms if ending == "silence" else 0
