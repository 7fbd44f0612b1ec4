"""The GPS stage: runs the kernel, and acts on its notes."""

import numpy as np
from msgspec.structs import replace

from ..features import events, gps_state
from ..features.cleaning import REJECTIONS
from ..features.episodes import PHASES
from ..features.gps import follow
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
from .late import refuse, set_aside
from .tracks import Tracks

MAX_HELD_ALERTS = 32


class Driving:
    def __init__(self, settings: Settings, models: Models, fleet: Fleet, tracks: Tracks) -> None:
        self._settings, self._models, self._fleet, self._tracks = settings, models, fleet, tracks
        self._classes = {name: place for place, name in enumerate(settings.all_classes)}
        self.rules = np.stack([events.rules(limits) for limits in settings.all_classes.values()])
        self._timing = np.array(
            [(settings.trip_stop_s * 1000, settings.silence_s * 1000, 0)], gps_state.TIMING
        )
        fleet.add_column("gps", gps_state.GPS_STATE)

    def classify(self, slot: int) -> None:
        """Give a vehicle the limits of its class."""
        self._fleet["gps"]["vehicle_class"][slot] = self._class_of(self._fleet.vehicles[slot])

    def follow(
        self, decoded: Decoded, fixes: np.ndarray, stale_before_ms: int, clock_ms: int, out: Results
    ) -> Trace:
        self._timing["host_ms"] = clock_ms
        trace = follow(self._fleet["gps"], fixes, self.rules, self._timing)
        if not len(trace.notes):
            return trace
        notes = columns(trace.notes, "what", "slot", "code", "trip", "points", "fix.row", "fix.ts_ms")
        for i, (what, slot, code, trip, points, row, ts_ms) in enumerate(notes):
            vehicle = self._fleet.vehicles[slot]
            if what == gps_state.SEALED:
                self._tracks.seal(vehicle, points, trace.chunks[code])
            elif what == gps_state.ALERTED:
                self._alert(vehicle, trace.notes[i], stale_before_ms, out)
            elif what == gps_state.REJECTED and row != gps_state.HELD_ROW:
                out.rejects.append(decoded.reject(row, *REJECTIONS[code]))
            else:
                message = _message(vehicle, decoded, row, ts_ms)
                if what == gps_state.OPENED:
                    self._open(vehicle, trip, int(trace.notes[i]["start_ms"]), message, clock_ms, out)
                elif what == gps_state.NAMED:
                    self._name(vehicle.trips[trip], message, ts_ms)
                elif what == gps_state.HELD:
                    vehicle.leap = message
                elif what == gps_state.REJECTED:
                    out.rejects.append(refuse(message, *REJECTIONS[code]))
                else:
                    set_aside(vehicle, message, clock_ms, out)
        return trace

    def _open(
        self, vehicle: Vehicle, trip: int, start_ms: int, message: Gps, clock_ms: int, out: Results
    ) -> None:
        names = TripNames(message.trip_id or f"{vehicle.id}-{start_ms}", given=message.trip_id is not None)
        self._name(names, message, 0)
        vehicle.trips[trip] = names
        held, vehicle.held = vehicle.held, []
        out.alerts += [
            replace(alert, trip_id=names.trip_id, driver_id=names.driver_id)
            for alert in held
            if start_ms < alert.start_ms <= message.ts_ms
        ]
        if 0 <= start_ms - vehicle.cut_off_ms < self._settings.silence_s * 1000:
            set_aside(vehicle, message, clock_ms, out)  # the silence was the network's: have the two joined

    def _name(self, names: TripNames, message: Gps, from_ms: int) -> None:
        names.driver_id, names.driver_from_ms = message.driver_id, from_ms
        if message.driver_id:
            names.profile = self._models.get(f"profile/{message.driver_id}") or Profile()

    def _alert(self, vehicle: Vehicle, note: np.void, stale_before_ms: int, out: Results) -> None:
        fix, episode, kind = note["fix"], note["episode"], int(note["code"])
        ts_ms, names = int(fix["ts_ms"]), vehicle.trips[int(note["trip"])] if note["open"] else None
        moment = Moment(
            vehicle.id,
            names.driver_at(ts_ms) if names else None,
            names.trip_id if names else None,
            ts_ms,
            position(bool(fix["geo"]), float(fix["north"]), float(fix["east"])),
            stale=not fix["run"] and ts_ms < stale_before_ms,
        )
        threshold = float(self.rules["start"][self._class_of(vehicle), kind])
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


def _message(vehicle: Vehicle, decoded: Decoded, row: int, ts_ms: int) -> Gps:
    """The message behind a note, with its time as corrected."""
    if row == gps_state.HELD_ROW:
        return vehicle.leap if vehicle.leap and vehicle.leap.ts_ms == ts_ms else Gps(vehicle.id, ts_ms)
    return replace(decoded.message(row), ts_ms=ts_ms)
