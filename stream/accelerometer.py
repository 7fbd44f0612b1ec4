"""The accelerometer stage: its harsh events, and taking out those of GPS that are the same."""

from typing import Any

import numpy as np

from ..features import jolts
from ..features.episodes import END, PHASES, START
from ..features.events import HARSH
from ..features.gps_state import CONTEXT_AGE_MS, Trace, add_context
from ..telemetry.results import Alert, Alertness, Results
from .alerts import NOWHERE, Moment, position
from .decode_sensors import Samples
from .felt import Felt
from .fleet import Fleet, Vehicle

COLUMN = "accelerometer"


class Accelerometer:
    """It has no state and does no work until the fleet has its channels."""

    def __init__(self, fleet: Fleet, gps_rules: np.ndarray) -> None:
        self._fleet, self._rules, self._fitted = fleet, gps_rules.copy(), False
        self._rules["hold_ms"] = jolts.HOLD_MS

    def fit(self) -> None:
        self._fleet.add_column(COLUMN, jolts.ACCELEROMETER)
        self._fitted = True

    def feel(self, samples: Samples | None, gps: Trace, stale_before_ms: int, out: Results) -> None:
        """Add its own alerts to `out`, which so far holds those of GPS, and take out the doubles."""
        if not self._fitted:
            if jolts.CHANNELS[0] not in self._fleet.channels:
                return
            self.fit()
        from_gps, out.alerts = out.alerts, self._alerts(samples, gps, stale_before_ms) if samples else []
        for alert in from_gps:
            felt = self._felt(alert.vehicle_id)
            out.alerts += felt.sift(alert) if felt and alert.kind in HARSH else [alert]

    def label(self, seconds: list[Alertness]) -> None:
        """Say of each second whether the accelerometer was calibrating or ready."""
        for second in seconds if self._fitted else ():
            if felt := self._felt(second.vehicle_id):
                second.accelerometer = felt.state_before(second.ts_ms)

    def _felt(self, vehicle_id: str) -> Felt | None:
        return self._fleet.vehicles[self._fleet.slots[vehicle_id]].felt

    def _alerts(self, samples: Samples, gps: Trace, stale_before_ms: int) -> list[Alert]:
        fleet, (decoded, messages, values) = self._fleet, samples
        axes = [fleet.channels.index(name) if name in fleet.channels else -1 for name in jolts.CHANNELS]
        found = jolts.feel(fleet[COLUMN], messages, values, axes, self._rules, fleet["gps"], gps)
        if not len(found):
            return []
        add_context(fleet["gps"], gps.past, gps.newest_past, found)
        alerts = []
        for jolt in found:
            slot, row, code, phase, ts_ms, run = jolt[["slot", "row", "code", "phase", "ts_ms", "run"]].item()
            vehicle = fleet.vehicles[slot]
            felt = vehicle.felt = vehicle.felt if vehicle.felt and vehicle.felt.run == run else Felt(run)
            if not phase:
                felt.enter("ready" if code == jolts.READY else "calibrating", ts_ms)
                continue
            kind, (start_ms, high_ms, severe) = HARSH[code], jolt["episode"][_EPISODE_FIELDS].item()
            if phase == START and felt.begin(kind, start_ms, ts_ms):
                felt.going[kind] = _ids(vehicle, jolt, decoded.message(row))
            if ids := felt.going.get(kind):
                step = jolt["step"][["geo", "north", "east"]]
                where = position(*step.item()) if jolt["located"] else NOWHERE
                moment = Moment(vehicle.id, ids[0], ids[1], ts_ms, where, not run and ts_ms < stale_before_ms)
                threshold = float(self._rules["start"][fleet["gps"]["vehicle_class"][slot], code])
                alerts.append(
                    moment.alert(kind, PHASES[phase], start_ms, float(jolt["value"]), threshold, severe)
                )
            if phase == END and felt.going.pop(kind, None) and ts_ms - high_ms >= CONTEXT_AGE_MS:
                felt.end(kind, start_ms, high_ms)
        return alerts


_EPISODE_FIELDS = ["start_ms", "high_ms", "severe"]


def _ids(vehicle: Vehicle, jolt: np.void, message: Any) -> tuple[str | None, str | None]:
    """The driver and the trip that the message names, or else those of GPS."""
    names = vehicle.trips.get(int(jolt["step"]["trip"])) if jolt["located"] else None
    if names is None:
        return message.driver_id, message.trip_id
    driver_id = message.driver_id or names.driver_at(int(jolt["ts_ms"]) - CONTEXT_AGE_MS)
    return driver_id, message.trip_id or names.trip_id
