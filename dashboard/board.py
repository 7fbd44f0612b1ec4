"""The fleet as its results tell it. Everything in it is bounded, and it does no I/O."""

from collections import Counter, OrderedDict, deque
from collections.abc import Iterable, Mapping
from itertools import count

import msgspec

from ..telemetry.results import Alert, Alertness, Reject, Result, Results, Score, Trip
from .ranking import Ranking
from .trip_log import Episode, TripLog

MAX_TRIPS = 5000
MAX_ALERTS = 200
MAX_REJECTS = 30
MAX_NAMES = 50  # of models, kinds of alert and reasons for a reject

_TYPES = {"alerts": Alert, "alertness": Alertness, "scores": Score, "trips": Trip, "rejects": Reject}
_DECODERS = {topic: msgspec.json.Decoder(kind).decode for topic, kind in _TYPES.items()}


class Board:
    def __init__(self) -> None:
        self._numbers = count(1)
        self.clear()

    def clear(self) -> None:
        self.logs: OrderedDict[tuple[str, str | None], TripLog] = (
            OrderedDict()
        )  # the last heard of comes last
        self.alerts: deque[Episode] = deque(maxlen=MAX_ALERTS)
        self.drowsy: deque[Episode] = deque(maxlen=MAX_ALERTS)  # so that other alerts do not push them out
        self.rejects: deque[Reject] = deque(maxlen=MAX_REJECTS)
        self.ranking = Ranking()
        self.models: dict[str, str] = {}
        self.kinds, self.reasons = Counter[str](), Counter[str]()
        self.results = self.unreadable = self.now_ms = 0

    def read(self, records: Mapping[str, Iterable[bytes]]) -> None:
        """Take results as JSON, by topic. What is not a result is counted and skipped."""
        results = Results()
        for topic, values in records.items():
            for value in values:
                try:
                    getattr(results, topic).append(_decoded(topic, value))
                except (ValueError, TypeError, RecursionError):
                    self.unreadable += 1
        self.take(results)

    def take(self, results: Results) -> None:
        for score in results.scores:
            self._log(score).add_score(score)
            self.ranking.add(score)
        for second in results.alertness:
            self._log(second).add_alertness(second)
        for alert in results.alerts:
            if (episode := self._log(alert).add_alert(alert)).first is alert:
                self.alerts.append(episode)
                self.drowsy += [episode] if episode.awaits_review else []
                _tally(self.kinds, alert.kind)
        for trip in results.trips:
            self._log(trip).add_trip(trip)
            self.ranking.add(trip)
        for reject in results.rejects:
            self.rejects.append(reject)
            _tally(self.reasons, reject.reason)
        self.results += sum(len(getattr(results, topic)) for topic in _TYPES)

    def log_of(self, episode: Episode) -> TripLog | None:
        return self.logs.get((episode.first.vehicle_id, episode.first.trip_id))

    def trips(self) -> list[TripLog]:
        """Those that have not been merged into another."""
        return [log for log in self.logs.values() if not (log.trip and log.trip.merged_into)]

    def vehicles(self, placed: bool = False) -> list[TripLog]:
        """The latest trip of each or, if `placed`, the latest that has a position yet."""
        logs = (log for log in self.trips() if log.place or not placed)
        latest = sorted(logs, key=lambda log: (bool(log.trip_id), log.ts_ms))
        return list({log.vehicle_id: log for log in latest}.values())

    def _log(self, result: Result) -> TripLog:
        key = result.vehicle_id, result.trip_id
        log = self.logs.get(key)
        if log is None or _begins_anew(log, result):
            log = self.logs[key] = TripLog(next(self._numbers), *key)
            if len(self.logs) > MAX_TRIPS:
                self.logs.popitem(last=False)
        self.logs.move_to_end(key)
        self.now_ms = max(self.now_ms, result.ts_ms)
        if isinstance(result, Score | Alertness) and len(self.models) < MAX_NAMES:
            self.models |= result.models
        return log


def _decoded(topic: str, value: bytes) -> Result | Reject:
    record = _DECODERS[topic](value)
    if max(abs(getattr(record, name, None) or 0) for name in ("ts_ms", "start_ms")) > 2**62:
        raise ValueError("no such time")
    return record


def _begins_anew(log: TripLog, result: Result) -> bool:
    """A fleet may use a `trip_id` again once that trip is over."""
    if not (isinstance(result, Score) and log.score and log.score.final):
        return False
    return not result.final and result.ts_ms > log.score.ts_ms


def _tally(counts: Counter[str], name: str) -> None:
    counts[name if name in counts or len(counts) < MAX_NAMES else "other"] += 1
