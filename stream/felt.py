"""What a vehicle's accelerometer felt, set against what its GPS saw, so that each harsh event counts once.

An accelerometer feels an event seconds before GPS shows it. So once it is ready, a harsh alert from GPS waits
until its episode has ended, and goes out only if the accelerometer had nothing at that time.
"""

from collections import Counter
from typing import Literal

from msgspec import Struct, field

from ..features.gps_state import CONTEXT_AGE_MS
from ..telemetry.results import Alert
from ..telemetry.units import MINUTE_MS

GPS_DELAY_MS = 4000  # the most by which GPS shows an event later than it was felt
LONGEST_EVENT_MS = 30_000
KEPT_SIGHTINGS = 500
KEPT_STATES = 16

State = Literal["calibrating", "ready"]


class Sighting(Struct, array_like=True, gc=False):
    """An event, and what it adds to the GPS kernel's count of its kind for scores from `counts_ms` on."""

    kind: str
    start_ms: int
    until_ms: int
    counts_ms: int
    count: int
    by_gps: bool


class Felt(Struct):
    run: int
    states: list[tuple[int, State]] = field(default_factory=list)
    sightings: list[Sighting] = field(default_factory=list)
    going: dict[str, tuple[str | None, str | None]] = field(
        default_factory=dict
    )  # each one's driver and trip
    waiting: dict[str, list[Alert]] = field(default_factory=dict)

    def enter(self, state: State, ts_ms: int) -> None:
        self.states = [*self.states[-KEPT_STATES:], (ts_ms, state)]

    def state_before(self, ts_ms: int) -> State | None:
        for from_ms, state in reversed(self.states):
            if from_ms < ts_ms:
                return state
        return None

    def begin(self, kind: str, start_ms: int, ts_ms: int) -> bool:
        """Take an event that was felt, unless samples came so late that GPS has already told of it."""
        if any(s.start_ms - GPS_DELAY_MS <= ts_ms <= s.until_ms for s in self._counted(kind, by_gps=True)):
            return False
        self._add(Sighting(kind, start_ms, start_ms + LONGEST_EVENT_MS, ts_ms + CONTEXT_AGE_MS, 1, False))
        return True

    def end(self, kind: str, start_ms: int, until_ms: int) -> None:
        for sighting in self._counted(kind, by_gps=False):
            if sighting.start_ms == start_ms:
                sighting.until_ms = min(sighting.until_ms, until_ms)

    def sift(self, alert: Alert) -> list[Alert]:
        """Take a harsh alert from GPS, and return those that can now go out."""
        kind, start_ms, known_ms = alert.kind, alert.start_ms, alert.ts_ms - CONTEXT_AGE_MS
        if alert.phase == "start" and self.state_before(known_ms) == "ready":
            self.waiting[kind] = []
            self._add(Sighting(kind, start_ms, start_ms, start_ms, -1, True))
        if kind not in self.waiting:
            return [alert]
        self.waiting[kind].append(alert)
        if alert.phase != "end":
            return []
        phases = self.waiting.pop(kind)
        if known_ms < start_ms or any(
            felt.counts_ms <= alert.ts_ms and felt.until_ms >= start_ms - GPS_DELAY_MS
            for felt in self._counted(kind, by_gps=False)
        ):
            return []
        self._add(Sighting(kind, start_ms, known_ms, alert.ts_ms, 1, True))
        return phases

    def corrections(self, start_ms: int, ts_ms: int) -> Counter[str]:
        """What to add to the counts of a trip that began at `start_ms`. Earlier trips are forgotten."""
        self.sightings = [s for s in self.sightings if s.start_ms >= start_ms - MINUTE_MS]
        changes: Counter[str] = Counter()
        for sighting in self.sightings:
            if start_ms <= sighting.start_ms and sighting.counts_ms <= ts_ms:
                changes[sighting.kind] += sighting.count
        return changes

    def _counted(self, kind: str, by_gps: bool) -> list[Sighting]:
        return [s for s in self.sightings if s.kind == kind and s.by_gps == by_gps and s.count > 0]

    def _add(self, sighting: Sighting) -> None:
        self.sightings = [*self.sightings[-KEPT_SIGHTINGS:], sighting]
