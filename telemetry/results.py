"""What roadpulse sends: the values of the result topics. What is not known is null, never 0."""

from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct, field

SCHEMA = 1
PUBLIC_TOPICS = ("alerts", "alertness", "scores", "trips", "rejects")

Phase = Literal["start", "escalate", "end"]
Number = float | None


class Result(Struct, gc=False):
    id: str
    schema: int
    vehicle_id: str
    driver_id: str | None
    trip_id: str | None
    ts_ms: int
    models: dict[str, str]


class Alert(Result, gc=False):
    """One phase of an episode. `stale` marks one that was already old when it was found."""

    kind: str
    phase: Phase
    severity: Literal["warning", "critical"]
    start_ms: int
    value: Number
    threshold: float
    stale: bool
    lat: Number
    lon: Number
    x_m: Number
    y_m: Number


class Alertness(Result, gc=False):
    """The second that ends at `ts_ms`. `label_free` is a rule of thumb, given only while `untrained`."""

    p_drowsy: Number
    state: str
    label_free: Number = None
    accelerometer: Literal["calibrating", "ready"] | None = None


class Score(Result, gc=False):
    """A trip so far. `factors` are the points that each cost; `recent` is the last 30 s."""

    safety_score: Number
    factors: dict[str, float]
    driver_score: Number
    p_driver: Number
    p_negative_rating: Number
    loss_cost: Number
    final: bool
    distance_m: float
    recent: dict[str, Number]
    lat: Number
    lon: Number
    x_m: Number
    y_m: Number


class Trip(Result, gc=False):
    """A finished trip. A later `revision` replaces it; one with `merged_into` withdraws it."""

    start_ms: int
    end_ms: int
    duration_s: float
    events: dict[str, int]
    vehicle_class: str
    distance_m: Number = None
    unseen_distance_m: Number = None
    coverage: Number = None
    features: dict[str, Number] = {}
    flags: list[str] = []
    local_hour: Number = None
    local_weekday: int | None = None
    weather: dict[str, Number] = {}
    safety_score: Number = None
    factors: dict[str, float] = {}
    driver_score: Number = None
    p_driver: Number = None
    p_negative_rating: Number = None
    loss_cost: Number = None
    revision: int = 0
    merged_into: str | None = None


class Reject(Struct, gc=False):
    """An input that was not used. `source` is its place; `input` is its first 2 kB."""

    id: str
    schema: int
    vehicle_id: str | None
    driver_id: str | None
    trip_id: str | None
    ts_ms: int | None
    models: dict[str, str]
    reason: str
    detail: str
    source: str
    input: str


class SensorExample(Struct, tag="sensors", gc=False):
    """A row of sensor features, as float32, for the learner to join feedback to."""

    vehicle_id: str
    driver_id: str | None
    trip_id: str | None
    ts_ms: int
    channels: tuple[str, ...]
    windows_s: tuple[int, ...]
    row: bytes
    alerting: bool


class TripExample(Struct, tag="trip", gc=False):
    """A finished trip, for the learner."""

    vehicle_id: str
    ts_ms: int
    trip: Trip


class StoredTrack(Struct, gc=False):
    """Part `part` of `parts` of the fixes behind a trip, as packed `features.cleaning.POINT` rows."""

    format: int
    vehicle_id: str
    trip: Trip
    geo: bool
    given: bool
    ended_by: str
    part: int
    parts: int
    points: bytes


class Results(Struct):
    """What one call produced, by topic."""

    alerts: list[Alert] = field(default_factory=list)
    alertness: list[Alertness] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)
    trips: list[Trip] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    examples: list[SensorExample | TripExample] = field(default_factory=list)
    tracks: list[StoredTrack] = field(default_factory=list)

    def by_topic(self) -> Iterator[tuple[str, list[Any]]]:
        return ((topic, records) for topic in self.__struct_fields__ if (records := getattr(self, topic)))

    def extend(self, other: "Results") -> None:
        for topic, records in other.by_topic():
            getattr(self, topic).extend(records)
