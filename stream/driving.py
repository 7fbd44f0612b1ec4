"""The GPS stage: runs the kernel, and acts on its notes."""

import numpy as np
from msgspec.structs import replace

from ..features import events, gps_state
from ..features.cleaning import REJECTIONS
from ..features.episodes import PHASES
from ..features.gps import TIMEOUTS, follow
from ..features.gps_state import Trace
from ..features.kernel import columns
from ..models.service import Models
from ..models.trip_score import Profile
from ..telemetry.messages import Gps
from ..telemetry.results import Results
from ..telemetry.settings import Settings
from .alerts import Moment, position
from .decode import Decoded
from .fleet import Fleet, TripNames, Vehicle
from .tracks import Tracks

MAX_LATE_FIXES = 100_000
MAX_HELD_ALERTS = 32


class Driving:
    def __init__(self, settings: Settings, models: Models, fleet: Fleet, tracks: Tracks) -> None:
        self._settings, self._models, self._fleet, self._tracks = settings, models, fleet, tracks
        self._classes = {name: place for place, name in enumerate(settings.all_classes)}
        self._rules = np.stack([events.rules(limits) for limits in settings.all_classes.values()])
        self._timeouts = np.array([(settings.trip_stop_s * 1000, settings.silence_s * 1000)], TIMEOUTS)
        fleet.add_column("gps", gps_state.GPS_STATE)

    def classify(self, slot: int) -> None:
        """Give a vehicle the limits of its class."""
        self._fleet["gps"]["vehicle_class"][slot] = self._class_of(self._fleet.vehicles[slot])

    def follow(
        self, decoded: Decoded, fixes: np.ndarray, stale_before_ms: int, clock_ms: int, out: Results
    ) -> Trace:
        trace = follow(self._fleet["gps"], fixes, self._rules, self._timeouts)
        for note, (what, slot, row, code) in zip(
            trace.notes, columns(trace.notes, "what", "slot", "fix.row", "code"), strict=True
        ):
            vehicle = self._fleet.vehicles[slot]
            if what == gps_state.SEALED:
                self._tracks.seal(vehicle, int(note["points"]), trace.chunks[code])
            elif what == gps_state.ALERTED:
                self._alert(vehicle, note, stale_before_ms, out)
            elif what == gps_state.OPENED:
                self._open(vehicle, note, decoded.messages[row], clock_ms, out)
            elif what == gps_state.NAMED:
                self._name(vehicle.trips[int(note["trip"])], decoded.messages[row], int(note["fix"]["ts_ms"]))
            elif what == gps_state.REJECTED and row >= 0:
                out.rejects.append(decoded.reject(row, *REJECTIONS[code]))
            elif what == gps_state.REJECTED:
                out.rejects.append(
                    decoded.batch.reject(row, *REJECTIONS[code], Gps(vehicle.id, int(note["fix"]["ts_ms"])))
                )
            elif len(vehicle.late) < MAX_LATE_FIXES:
                _set_aside(vehicle, note, decoded.messages[row], clock_ms)
            else:
                out.rejects.append(
                    decoded.reject(row, "late", f"{MAX_LATE_FIXES} late fixes are already waiting")
                )
        return trace

    def _open(self, vehicle: Vehicle, note: np.void, message: Gps, clock_ms: int, out: Results) -> None:
        start_ms = int(note["start_ms"])
        names = TripNames(message.trip_id or f"{vehicle.id}-{start_ms}", given=message.trip_id is not None)
        self._name(names, message, 0)
        vehicle.trips[int(note["trip"])] = names
        held, vehicle.held = vehicle.held, []
        out.alerts += [
            replace(alert, trip_id=names.trip_id, driver_id=names.driver_id)
            for alert in held
            if start_ms < alert.start_ms <= note["fix"]["ts_ms"]
        ]
        if 0 <= start_ms - vehicle.cut_off_ms < self._settings.silence_s * 1000:
            _set_aside(vehicle, note, message, clock_ms)  # the silence was the network's: have the two joined

    def _name(self, names: TripNames, message: Gps, from_ms: int) -> None:
        names.driver_id, names.driver_from_ms = message.driver_id, from_ms
        if message.driver_id:
            names.profile = self._models.get(f"profile/{message.driver_id}") or Profile()

    def _alert(self, vehicle: Vehicle, note: np.void, stale_before_ms: int, out: Results) -> None:
        fix, episode, kind = note["fix"], note["episode"], int(note["code"])
        ts_ms, names = int(fix["ts_ms"]), vehicle.trips[int(note["trip"])] if note["open"] else None
        moment = Moment(
            vehicle.id,
            names and names.driver_at(ts_ms),
            names and names.trip_id,
            ts_ms,
            position(bool(fix["geo"]), float(fix["north"]), float(fix["east"])),
            stale=not fix["run"] and ts_ms < stale_before_ms,
        )
        threshold = float(self._rules[self._class_of(vehicle), kind]["start"])
        phase, start_ms = PHASES[note["phase"]], int(episode["start_ms"])
        alert = moment.alert(
            events.ALERTS[kind], phase, start_ms, float(note["value"]), threshold, bool(episode["severe"])
        )
        if names or kind == events.IDLING:
            out.alerts.append(alert)
        else:
            vehicle.held = [*vehicle.held[-MAX_HELD_ALERTS:], alert]

    def _class_of(self, vehicle: Vehicle) -> int:
        return self._classes[self._settings.class_of(vehicle.id)]


def _set_aside(vehicle: Vehicle, note: np.void, message: Gps, clock_ms: int) -> None:
    vehicle.late.append(replace(message, ts_ms=int(note["fix"]["ts_ms"])))
    vehicle.late_at_ms = clock_ms
