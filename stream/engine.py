"""The engine: a batch of messages in, results out. It does no I/O and reads no clock."""

from itertools import repeat

import msgspec
import numpy as np

from ..features.cleaning import FIX
from ..features.gps_state import GOING, SEALED
from ..features.sensors import MESSAGE
from ..models.service import Models
from ..telemetry.errors import StateError
from ..telemetry.results import Results
from ..telemetry.settings import Settings
from .accelerometer import Accelerometer
from .batch import Batch
from .decode import Decoded, decode_gps
from .decode_sensors import Samples, decode_sensors
from .driving import Driving
from .fleet import Fleet, Vehicle
from .scoring import Scoring
from .sensing import Sensing
from .state import Column, Shelf, Stateful, pack, unpack
from .tracks import Tracks

NO_GPS, NO_SENSORS = Batch("gps"), Batch("sensors")
MOST_FINISHED = 1000  # replayed vehicles that keep their slots after their last trip has ended
MOST_DEPARTED = 20_000


class _Core(msgspec.Struct):
    windows_s: tuple[int, ...]
    clock_ms: int
    channels: list[str]
    vehicles: list[Vehicle]
    columns: dict[str, Column]


class _Departed(msgspec.Struct, array_like=True):
    """All that is kept of a vehicle without a slot: enough to know its late data for late."""

    gps_ms: int
    gps_run: int
    sensors_ms: int
    sensors_run: int
    cut_off_ms: int


class Engine(Stateful):
    """`clock_ms` is how long its host has been listening, by which silence is measured."""

    def __init__(self, settings: Settings, models: Models) -> None:
        self.settings, self.models, self.clock_ms, self.room = settings, models, 0, settings.max_vehicles
        self.fleet = fleet = Fleet()
        fleet.add_column("heard_ms", np.int64)
        self.tracks, self._departed = Tracks(fleet), Shelf()
        self.shelves = {"tracks": self.tracks.shelf, "departed": self._departed}
        self._driving = Driving(settings, models, fleet, self.tracks)
        self._accelerometer = Accelerometer(fleet, self._driving.rules)
        self.sensing = Sensing(settings, models, fleet)
        self._scoring = Scoring(settings, models, fleet, self.tracks)

    def process(self, gps: Batch = NO_GPS, sensors: Batch = NO_SENSORS, now_ms: int = 0) -> Results:
        """Take the next messages. `now_ms`, the time of day, only decides which alerts are `stale`."""
        out = Results()
        fixes = decode_gps(gps, self._slots_of, out.rejects) if gps.values else _NO_FIXES
        samples = decode_sensors(sensors, self.fleet, self._slots_of, out.rejects) if sensors.values else None
        self._run(fixes, samples, now_ms, out)
        return out

    def _run(
        self, fixes: tuple[Decoded, np.ndarray], samples: Samples | None, now_ms: int, out: Results
    ) -> None:
        stale_before_ms = now_ms - round(self.settings.stale_s * 1000)
        trace = self._driving.follow(*fixes, stale_before_ms, self.clock_ms, out)
        self._accelerometer.feel(samples, trace, stale_before_ms, out)
        if samples:
            self.sensing.sense(*samples, trace, stale_before_ms, out)
            self._accelerometer.label(out.alertness)
        if len(trace.reports):
            self._scoring.score(trace.reports, stale_before_ms, out)
        if len(trace.chunks) or out.tracks:
            sealed, ended = trace.notes["what"] == SEALED, trace.reports["ending"] != GOING
            self.tracks.trim(np.concatenate([trace.notes["slot"][sealed], trace.reports["slot"][ended]]))

    def elapse(self, elapsed_ms: int, patience_ms: int, now_ms: int = 0) -> Results:
        """Let time pass in which the host listened. Vehicles unheard for `patience_ms` end their trips."""
        self.clock_ms += elapsed_ms
        slots, fleet = self.fleet.in_use(), self.fleet
        heard_ms, gps, sensors = fleet["heard_ms"][slots], fleet["gps"], fleet["sensors"]
        leaving = heard_ms <= self.clock_ms - patience_ms
        replayed = (gps["gate"]["run"][slots] != 0) | (sensors["run"][slots] != 0)
        ended = gps["gate"]["anchor"]["end"][slots] | (gps["points"][slots] == 0)
        finished = replayed & ended & ~sensors["in_session"][slots] & (heard_ms < self.clock_ms - elapsed_ms)
        if finished.sum() > MOST_FINISHED:
            leaving |= finished
        out = self._end(slots[leaving], now_ms)
        stalled = gps["totals"]["open"][slots] & (gps["news_ms"][slots] <= self.clock_ms - patience_ms)
        out.extend(self._end(slots[stalled], now_ms, sensors_too=False))  # only heartbeats or sensors come
        self._release([slot for slot in slots[leaving].tolist() if not fleet.vehicles[slot].late])
        return out

    def finish(self) -> Results:
        """The input has ended: end every trip."""
        return self._end(self.fleet.in_use(), 0)

    def _end(self, slots: np.ndarray, now_ms: int, sensors_too: bool = True) -> Results:
        out = Results()
        if len(slots):
            fixes, messages = np.zeros(len(slots), FIX), np.zeros(len(slots), MESSAGE)
            fixes["north"], messages["end"] = np.nan, True
            for endings in (fixes, messages):
                endings["slot"], endings["ts_ms"] = slots, 2**62
            messages["run"] = self.fleet["sensors"]["run"][slots]
            no_values = np.empty((0, len(self.fleet.channels)), np.float32)
            self._run(
                (_NOTHING, fixes), (_NOTHING, messages, no_values) if sensors_too else None, now_ms, out
            )
        return out

    def _slots_of(self, vehicle_ids: list[str]) -> np.ndarray:
        known = self.fleet.slots
        slots = np.fromiter(map(known.get, vehicle_ids, repeat(-1)), np.int32, len(vehicle_ids))
        for i in np.flatnonzero(slots < 0).tolist():
            if vehicle_ids[i] in known or len(known) < self.room:
                slots[i] = known[vehicle_ids[i]] if vehicle_ids[i] in known else self._admit(vehicle_ids[i])
        self.fleet["heard_ms"][slots[slots >= 0]] = self.clock_ms
        return slots

    def _admit(self, vehicle_id: str) -> int:
        slot = self.fleet.admit(vehicle := Vehicle(vehicle_id))
        self._driving.classify(slot)
        if stored := self._departed.pop((vehicle_id, 0)):
            left = msgspec.msgpack.decode(stored, type=_Departed)
            gate, sensors = self.fleet["gps"]["gate"][slot], self.fleet["sensors"][slot]
            gate["clock_ms"], gate["run"] = left.gps_ms, left.gps_run
            sensors["clock_ms"], sensors["run"] = left.sensors_ms, left.sensors_run
            vehicle.cut_off_ms = left.cut_off_ms
        return slot

    def _release(self, slots: list[int]) -> None:
        for slot in slots:
            vehicle = self.fleet.vehicles[slot]
            gps, sensors = self.fleet["gps"][slot], self.fleet["sensors"][slot]
            self.tracks.drop(slot)
            gps_ms, gps_run = gps["gate"][["clock_ms", "run"]].item()
            sensors_ms, sensors_run = sensors[["clock_ms", "run"]].item()
            left = _Departed(gps_ms, gps_run, sensors_ms, sensors_run, vehicle.cut_off_ms)
            self._departed.put((vehicle.id, 0), msgspec.msgpack.encode(left))
        self._departed.trim(MOST_DEPARTED)
        self.fleet.release(slots)
        self.fleet.drop_unused_channels()

    def core(self) -> bytearray:
        return pack(
            _Core(self.settings.windows_s, self.clock_ms, list(self.fleet.channels), *self.fleet.export())
        )

    def restore_core(self, core: bytes | bytearray) -> None:
        stored = unpack(core, _Core)
        if stored.windows_s != self.settings.windows_s:
            raise StateError(
                f"the stored state was made with `windows_s` {list(stored.windows_s)}, not "
                f"{list(self.settings.windows_s)}: set that again, or start afresh under another `prefix`"
            )
        self.clock_ms = stored.clock_ms
        if "accelerometer" in stored.columns:
            self._accelerometer.fit()
        self.fleet.load(stored.channels, stored.vehicles, stored.columns)
        for slot in range(len(stored.vehicles)):
            self._driving.classify(slot)


def warm_up(settings: Settings) -> None:
    """Compile the kernels, or load them from their cache, before any input waits for them."""
    fix = b'{"vehicle_id":"-","ts_ms":%d,"x_m":%d,"y_m":0,"trip_id":"-"}'
    sample = b'{"vehicle_id":"-","ts_ms":%d,"channels":{"accel_x_mps2":0,"accel_y_mps2":0,"accel_z_mps2":%d}}'
    gps, sensors = ([message % (10**12 + 1000 * i, 10 * i) for i in range(20)] for message in (fix, sample))
    engine = Engine(settings, Models())
    engine.process(Batch("gps", gps), Batch("sensors", sensors))
    engine.finish()


_NOTHING = Decoded(NO_GPS, bytes)
_NO_FIXES = _NOTHING, np.empty(0, FIX)
