"""What is remembered of one trip, in a bounded space however long it lasts."""

from array import array
from dataclasses import dataclass

import numpy as np

from ..telemetry.messages import DrowsinessFeedback
from ..telemetry.results import Alert, Alertness, Result, Score, Trip
from ..telemetry.units import KMH, SECOND_MS

MAX_POINTS = 512
MAX_EPISODES = 40
SHORTEST_LABEL_MS = 11 * SECOND_MS  # the learner has a row every 10 s, so a shorter span might teach nothing


class Curve:
    """Rows that start with a time. When they grow too many, every other one goes; the newest always stays."""

    def __init__(self, width: int) -> None:
        self._values, self._width, self._spacing_ms = array("d"), width, 0.0

    def __len__(self) -> int:
        return len(self._values) // self._width

    def add(self, ts_ms: int, *row: float | None) -> None:
        values, width = self._values, self._width
        if values and ts_ms <= values[-width]:
            return
        if len(self) > 1 and values[-width] - values[-2 * width] < self._spacing_ms:
            del values[-width:]
        values.extend([ts_ms, *(np.nan if value is None else value for value in row)])
        if len(self) > MAX_POINTS:
            self._spacing_ms = (ts_ms - values[0]) / (MAX_POINTS / 2)
            self._values = array("d", self.rows()[::2].tobytes())

    def rows(self, last: int = 0) -> np.ndarray:
        return np.array(self._values[-last * self._width :]).reshape(-1, self._width)


@dataclass(slots=True)
class Episode:
    """An alert's phases as one: where it began, and the latest news of it."""

    first: Alert
    latest: Alert
    verdict: bool | None = None

    @property
    def id(self) -> str:
        return episode_id(self.first)

    @property
    def worst(self) -> Alert:
        """The phase with the gravest value. A driver match is graver when it is lower."""
        rose = (self.latest.value or 0) > (self.first.value or 0)
        return self.latest if rose and self.first.kind != "unrecognized_driver" else self.first

    @property
    def awaits_review(self) -> bool:
        return self.first.kind == "drowsiness" and self.verdict is None


def episode_id(alert: Alert) -> str:
    return f"{alert.vehicle_id}/{alert.kind}/{alert.start_ms}"


def place(result: Alert | Score) -> tuple[float, float] | None:
    """North and east: degrees, or metres on a plane."""
    north, east = (result.y_m, result.x_m) if result.lat is None else (result.lat, result.lon)
    return None if north is None or east is None else (north, east)


class TripLog:
    """With no `trip_id`, what a vehicle does outside its trips."""

    def __init__(self, number: int, vehicle_id: str, trip_id: str | None) -> None:
        self.number, self.vehicle_id, self.trip_id = number, vehicle_id, trip_id
        self.driver_id: str | None = None
        self.ts_ms, self.plane = 0, False
        self.place: tuple[float, float] | None = None
        self.score: Score | None = None
        self.trip: Trip | None = None
        self.route = Curve(5)  # time, north, east, km/h, p_driver
        self.drowsiness = Curve(2)
        self.episodes: dict[str, Episode] = {}

    @property
    def summary(self) -> Trip | Score | None:
        return self.trip or self.score

    @property
    def driving(self) -> bool:
        return bool(self.trip_id) and not self.trip and not (self.score and self.score.final)

    def add_score(self, score: Score) -> None:
        speed = score.recent.get("mean_speed_mps")
        self.route.add(score.ts_ms, *place(score) or (None, None), speed and speed / KMH, score.p_driver)
        if not self.score or score.ts_ms >= self.score.ts_ms:
            self.score = score
        self._locate(score)

    def add_alertness(self, second: Alertness) -> None:
        self.drowsiness.add(second.ts_ms, second.p_drowsy)
        self._hear(second)

    def add_alert(self, alert: Alert) -> Episode:
        """Alerts come at least once, so a phase may repeat."""
        episode = self.episodes.setdefault(episode_id(alert), Episode(alert, alert))
        if episode.latest.phase != "end" and alert.ts_ms >= episode.latest.ts_ms:
            episode.latest = alert
        if len(self.episodes) > MAX_EPISODES:
            del self.episodes[next(iter(self.episodes))]
        self._locate(alert)
        return episode

    def add_trip(self, trip: Trip) -> None:
        if not self.trip or (trip.revision, trip.ts_ms) >= (self.trip.revision, self.trip.ts_ms):
            self.trip = trip
        self._hear(trip)

    def _locate(self, result: Alert | Score) -> None:
        if (where := place(result)) and (not self.score or result.ts_ms >= self.score.ts_ms):
            self.place, self.plane = where, result.lat is None
        self._hear(result)

    def _hear(self, result: Result) -> None:
        if result.ts_ms >= self.ts_ms:
            self.ts_ms, self.driver_id = result.ts_ms, result.driver_id or self.driver_id


def end_of(episode: Episode, log: TripLog | None) -> int:
    """When the episode ended or, while it goes on, the last that was heard of its trip."""
    return episode.latest.ts_ms if episode.latest.phase == "end" or not log else log.ts_ms


def feedback_on(episode: Episode, log: TripLog | None, drowsy: bool) -> DrowsinessFeedback:
    to_ms = end_of(episode, log)
    from_ms = max(min(episode.first.start_ms, to_ms - SHORTEST_LABEL_MS), 0)
    return DrowsinessFeedback(episode.first.vehicle_id, from_ms, to_ms, drowsy)
