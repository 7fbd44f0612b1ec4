"""The sensor stage: windows, the drowsiness model, and the results of each second."""

import math
from collections.abc import Iterator

import numpy as np

from ..features import sensors, vigilance, windows
from ..features.episodes import PHASES, START
from ..features.gps_state import CONTEXT_AGE_MS, Trace, add_context
from ..features.kernel import Record, columns
from ..models.drowsiness import DWELL_S, NAME, Drowsiness, Names, places
from ..models.label_free import label_free
from ..models.service import Models
from ..telemetry.results import SCHEMA, Alert, Alertness, Results, SensorExample, Trip
from ..telemetry.settings import Settings
from .alerts import NOWHERE, Moment, position
from .decode import Decoded
from .fleet import Fleet, Session, Vehicle
from .trips import count_events

REJECTIONS = {
    sensors.LATE: ("late", "it is older than the vehicle's last sample: out of order, or sent again"),
    sensors.LEAPT: ("time_leap", "its time is far ahead of the messages around it"),
}

_Owner = tuple[Vehicle, Session | None, str | None, str | None]  # and the ids of the driver and the trip


class Sensing:
    def __init__(self, settings: Settings, models: Models, fleet: Fleet) -> None:
        self._settings, self._models, self._fleet = settings, models, fleet
        self.example_every_ms = vigilance.EXAMPLE_EVERY_MS
        self._tiers = windows.tiers(settings.windows_s)
        fleet.add_column("sensors", sensors.SENSOR_STATE)
        fleet.add_column("vigilance", vigilance.VIGILANCE)
        fleet.add_column("blocks", np.float32, *sensors.blocks_shape(self._tiers), by_channel=True)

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
        rows = features.reshape(len(features), features.shape[1] * features.shape[2])
        names = sensors.feature_names(self._settings.windows_s, fleet.channels)
        owners = list(self._owners(decoded, ticks, out))
        margins, dwell_s, versions = self._score(names, rows, ticks, owners)
        guesses = label_free(names, rows).tolist() if np.isnan(margins).any() else []
        speeds_mps = self._top_speeds(names, rows)
        verdicts = vigilance.judge(fleet["vigilance"], ticks, margins, speeds_mps, dwell_s, vigilance.RULES)
        happened = zip(
            owners,
            columns(ticks, "what", "slot", "ts_ms", "features"),
            columns(verdicts, "p_drowsy", "state", "phase", "parked"),
            strict=True,
        )
        for i, (owner, (what, slot, ts_ms, second), (p, state, phase, parked)) in enumerate(happened):
            vehicle, session, driver_id, trip_id = owner
            if phase:
                out.alerts.append(_alert(owner, ticks[i], verdicts[i], stale_before_ms, versions))
            if what == sensors.SECOND:
                ids = (f"{vehicle.id}/{ts_ms}", SCHEMA, vehicle.id, driver_id, trip_id, ts_ms, versions)
                if p == p:
                    out.alertness.append(Alertness(*ids, p, vigilance.STATES[state]))
                else:
                    guess = None if parked or math.isnan(guesses[second]) else guesses[second]
                    out.alertness.append(Alertness(*ids, None, vigilance.STATES[state], label_free=guess))
                if ts_ms % self.example_every_ms == 0 and not parked:
                    layout, alerting = (fleet.channels, self._settings.windows_s), state == vigilance.DROWSY
                    out.examples.append(SensorExample(*ids[2:6], *layout, rows[second].tobytes(), alerting))
            elif what == sensors.ENDED and session and not (session.located or fleet["gps"]["points"][slot]):
                out.trips.append(self._trip_without_gps(vehicle, session, ts_ms))

    def _owners(self, decoded: Decoded, ticks: np.ndarray, out: Results) -> Iterator[_Owner]:
        """Whose each tick is. This opens and closes sessions, and reports the messages that were refused."""
        fields = columns(ticks, "what", "slot", "row", "ts_ms", "located", "step.trip")
        for what, slot, row, ts_ms, located, trip in fields:
            vehicle = self._fleet.vehicles[slot]
            if what in REJECTIONS:
                out.rejects.append(decoded.reject(row, *REJECTIONS[what]))
                yield vehicle, None, None, None
                continue
            if what == sensors.BEGAN:
                message = decoded.message(row)
                vehicle.session = Session(ts_ms, message.trip_id, message.driver_id)
            session = vehicle.session
            assert session
            trip_id, driver_id = session.trip_id, session.driver_id
            if located:
                session.located = True
                if gps_trip := vehicle.trips.get(trip):
                    trip_id = trip_id or gps_trip.trip_id
                    driver_id = driver_id or gps_trip.driver_at(ts_ms - CONTEXT_AGE_MS)
            if what == sensors.ENDED:
                vehicle.session = None
            yield vehicle, session, driver_id, trip_id

    def _score(
        self, names: Names, rows: np.ndarray, ticks: np.ndarray, owners: list[_Owner]
    ) -> tuple[np.ndarray, float, dict[str, str]]:
        """Each second's margin, the filter's dwell time, and the model's version."""
        model: Drowsiness | None = self._models.get(NAME)
        if model is None:
            return np.full(len(rows), np.nan), DWELL_S, {}
        seconds = np.flatnonzero(ticks["what"] == sensors.SECOND).tolist() if model.params.drivers else []
        margins = model.margins(names, rows, [owners[i][2] for i in seconds])
        return margins, model.params.dwell_s, {NAME: model.version}

    def _top_speeds(self, names: Names, rows: np.ndarray) -> np.ndarray:
        """The speed channel's maximum over the shortest window, which tells of parking where GPS does not."""
        if "speed_mps" not in self._fleet.channels:
            return np.full(len(rows), np.nan, np.float32)
        return rows[:, places(names, (f"speed_mps:max_{self._settings.windows_s[0]}s",))[0]].copy()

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


def _alert(
    owner: _Owner, tick: Record, verdict: Record, stale_before_ms: int, versions: dict[str, str]
) -> Alert:
    vehicle, _, driver_id, trip_id = owner
    ts_ms, (start_ms, severe) = int(tick["ts_ms"]), verdict["episode"][["start_ms", "severe"]].item()
    if verdict["phase"] == START:
        vehicle.count("drowsiness", start_ms, ts_ms + CONTEXT_AGE_MS)
    where = position(*tick["step"][["geo", "north", "east"]].item()) if tick["located"] else NOWHERE
    moment = Moment(vehicle.id, driver_id, trip_id, ts_ms, where, not tick["run"] and ts_ms < stale_before_ms)
    p, threshold = float(verdict["p_drowsy"]), float(vigilance.RULES[0]["start"])
    return moment.alert("drowsiness", PHASES[verdict["phase"]], start_ms, p, threshold, severe, versions)
