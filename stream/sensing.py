"""The sensor stage: windows, the drowsiness model, and the results of each second."""

import numpy as np

from ..features import sensors, vigilance, windows
from ..features.episodes import PHASES, START
from ..features.gps_state import CONTEXT_AGE_MS, Trace, add_context
from ..features.kernel import columns
from ..models.service import Models
from ..telemetry.results import SCHEMA, Alertness, Results, SensorExample, Trip
from ..telemetry.settings import Settings
from .alerts import NOWHERE, Moment, position
from .decode import Decoded
from .fleet import Fleet, Session, Vehicle
from .trips import count_events

EXAMPLE_EVERY_MS = 10_000
REJECTIONS = {
    sensors.LATE: ("late", "it is older than the vehicle's last sample: out of order, or sent again"),
    sensors.LEAPT: ("time_leap", "its time is far ahead of the messages around it"),
}


class Sensing:
    def __init__(self, settings: Settings, models: Models, fleet: Fleet) -> None:
        self._settings, self._models, self._fleet = settings, models, fleet
        self._tiers = windows.tiers(settings.windows_s)
        fleet.add_column("sensors", sensors.SENSOR_STATE)
        fleet.add_column("vigilance", vigilance.VIGILANCE)
        fleet.add_column(
            "blocks", np.float32, 1 + self._tiers["blocks"].sum(), windows.BLOCK_ROWS, by_channel=True
        )

    def sense(
        self,
        decoded: Decoded,
        messages: np.ndarray,
        values: np.ndarray,
        gps: Trace,
        stale_before_ms: int,
        out: Results,
    ) -> None:
        fleet, gap_ms = self._fleet, round(self._settings.silence_s * 1000)
        ticks, features, _ = sensors.roll(
            fleet["sensors"], fleet["blocks"], self._tiers, messages, values, gap_ms
        )
        if not len(ticks):
            return
        add_context(fleet["gps"], gps.past, gps.newest_past, ticks)
        rows = features.reshape(len(features), np.prod(features.shape[1:]))
        model = self._models.get("drowsiness")
        names = windows.feature_names(self._settings.windows_s, fleet.channels)
        p_drowsy = model.p_drowsy(names, rows).round(5) if model else np.full(len(rows), np.nan)
        verdicts = vigilance.judge(fleet["vigilance"], ticks, p_drowsy, vigilance.RULES)
        versions = {"drowsiness": model.version} if model else {}

        happened = zip(
            columns(ticks, "what", "slot", "row", "ts_ms", "features", "located", "step.trip"),
            columns(verdicts, "p_drowsy", "state", "phase"),
            strict=True,
        )
        for i, ((what, slot, row, ts_ms, second, located, trip), (p, state, phase)) in enumerate(happened):
            vehicle = fleet.vehicles[slot]
            if what in REJECTIONS:
                out.rejects.append(decoded.reject(row, *REJECTIONS[what]))
                continue
            if what == sensors.BEGAN:
                vehicle.session = Session(
                    ts_ms, decoded.messages[row].trip_id, decoded.messages[row].driver_id
                )
            session = vehicle.session
            assert session
            trip_id, driver_id = session.trip_id, session.driver_id
            if located:
                session.located = True
                if gps_trip := vehicle.trips.get(trip):
                    trip_id = trip_id or gps_trip.trip_id
                    driver_id = driver_id or gps_trip.driver_at(ts_ms - CONTEXT_AGE_MS)
            if phase:
                tick, episode = ticks[i], verdicts[i]["episode"]
                where = position(*tick["step"][["geo", "north", "east"]].item()) if located else NOWHERE
                moment = Moment(
                    vehicle.id, driver_id, trip_id, ts_ms, where, not tick["run"] and ts_ms < stale_before_ms
                )
                start_ms, threshold = int(episode["start_ms"]), float(vigilance.RULES[0]["start"])
                out.alerts.append(
                    moment.alert(
                        "drowsiness", PHASES[phase], start_ms, p, threshold, bool(episode["severe"]), versions
                    )
                )
                if phase == START:
                    vehicle.count("drowsiness", start_ms, ts_ms + CONTEXT_AGE_MS)
            if what == sensors.SECOND:
                ids = (f"{vehicle.id}/{ts_ms}", SCHEMA, vehicle.id, driver_id, trip_id, ts_ms, versions)
                out.alertness.append(Alertness(*ids, p if p == p else None, vigilance.STATES[state]))
                if ts_ms % EXAMPLE_EVERY_MS == 0 and state != vigilance.PARKED:
                    layout, alerting = (fleet.channels, self._settings.windows_s), state == vigilance.DROWSY
                    out.examples.append(
                        SensorExample(
                            vehicle.id, driver_id, trip_id, ts_ms, *layout, rows[second].tobytes(), alerting
                        )
                    )
            elif what == sensors.ENDED:
                if not session.located and not fleet["gps"]["points"][slot]:
                    out.trips.append(self._trip_without_gps(vehicle, session, ts_ms))
                vehicle.session = None

    def _trip_without_gps(self, vehicle: Vehicle, session: Session, end_ms: int) -> Trip:
        start_ms, trip_id = session.start_ms, session.trip_id or f"{vehicle.id}-{session.start_ms}"
        return Trip(
            *(f"{vehicle.id}/{start_ms}/0", SCHEMA, vehicle.id, session.driver_id, trip_id, end_ms, {}),
            start_ms=start_ms,
            end_ms=end_ms,
            duration_s=(end_ms - start_ms) / 1000,
            events=count_events(vehicle, start_ms, end_ms + 1000 + CONTEXT_AGE_MS, {}),
            vehicle_class=self._settings.class_of(vehicle.id),
        )
