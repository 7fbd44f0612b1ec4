"""The board as the fleet page shows it: plain rows and shapes, a bounded number of each."""

from collections import Counter
from collections.abc import Iterable
from heapq import nlargest
from typing import Any

import numpy as np

from ..telemetry.units import SECOND_MS
from .board import Board
from .charts import AMBER, BLUE, GREY, RED
from .sources import Source
from .trip_log import Episode, TripLog
from .wording import UNKNOWN, clock, counted, kilometres, measure, number, title

Row = dict[str, Any]

ROWS = 50
MOST_TRAILS = 150
TRAIL_POINTS = 36
RECENT_MS = 30 * SECOND_MS
LEGEND = {"Driving": BLUE, "Warning": AMBER, "Critical": RED, "Parked": GREY}
_PER_DRIVER = ("signature", "profile")


def figures(source: Source, vehicles: list[TripLog]) -> dict[str, tuple[str, str]]:
    """Each headline's value, and a note under it."""
    board = source.board
    waiting = sum(episode.awaits_review for episode in board.drowsy)
    unreadable = (
        f"and {counted(board.unreadable, 'unreadable result')}" if board.unreadable else "input not used"
    )
    return {
        "Driving": (number(sum(log.driving for log in vehicles)), f"of {counted(len(vehicles), 'vehicle')}"),
        "Alerts": (number(board.kinds.total()), f"{waiting} to review"),
        "Throughput": (number(source.throughput()), f"{source.unit} a second"),
        "Lag": (number(source.lag), "messages waiting on Kafka"),
        "Rejects": (number(board.reasons.total()), unreadable),
    }


def scene(vehicles: list[TripLog], plane: bool) -> Row:
    shown = [log for log in vehicles if log.place and log.plane == plane]
    trailed = [log for log in shown if log.driving] if len(shown) <= MOST_TRAILS else []
    return {
        "plane": plane,
        "dots": [
            (log.vehicle_id, log.place, _vehicle_color(log), log.vehicle_id, log.number) for log in shown
        ],
        "lines": [_trail(log) for log in trailed],
    }


def _trail(log: TripLog) -> list[Any]:
    points = log.route.rows(TRAIL_POINTS)[:, 1:3]
    return [*points[np.isfinite(points).all(1)].tolist(), *([log.place] if log.place else [])]


def color_of(episode: Episode) -> str:
    grave = episode.latest.severity == "critical" or episode.first.kind in (
        "drowsiness",
        "unrecognized_driver",
    )
    return GREY if episode.verdict is False else RED if grave else AMBER


def _vehicle_color(log: TripLog) -> str:
    if not log.driving:
        return GREY
    colors = {
        color_of(episode)
        for episode in log.episodes.values()
        if episode.latest.phase != "end" or episode.latest.ts_ms > log.ts_ms - RECENT_MS
    }
    return RED if RED in colors else AMBER if AMBER in colors else BLUE


def alerts(episodes: Iterable[Episode]) -> list[Row]:
    """The last to arrive comes first."""
    return [
        {
            "id": episode.id,
            "time": clock(episode.first.ts_ms),
            "what": title(episode.first.kind),
            "measure": measure(episode.worst),
            "who": who(episode.first.vehicle_id, episode.first.driver_id),
            "color": color_of(episode),
            "note": "late" if episode.first.stale else "" if episode.latest.phase == "end" else "ongoing",
            "review": episode.awaits_review,
            "verdict": {True: "Confirmed", False: "Dismissed", None: ""}[episode.verdict],
        }
        for episode in [*episodes][: -ROWS - 1 : -1]
    ]


def who(vehicle_id: str, driver_id: str | None) -> str:
    return f"{vehicle_id} · driver {driver_id}" if driver_id else vehicle_id


def drivers(board: Board, safest_first: bool) -> list[Row]:
    standings = list(enumerate(board.ranking.standings(), 1))
    return [
        {
            "id": one.driver_id,
            "Rank": rank,
            "Driver": one.driver_id,
            "Trips": one.trips,
            "Distance": kilometres(one.distance_m),
            "Score": number(one.safety_score),
        }
        for rank, one in (standings if safest_first else standings[::-1])[:ROWS]
    ]


def trips(board: Board, search: str) -> list[Row]:
    """The newest trips. A search finds an id as it is or, failing that, any that holds it."""
    logs = [log for log in board.trips() if log.trip_id or log.drowsiness]
    if search:
        ids = [(log, (log.vehicle_id, log.driver_id or "", log.trip_id or "")) for log in logs]
        logs = [log for log, own in ids if search in own] or [
            log for log, own in ids if search.casefold() in " ".join(own).casefold()
        ]
    return [
        {
            "id": log.number,
            "Vehicle": log.vehicle_id,
            "Driver": log.driver_id or UNKNOWN,
            "Ended": "driving" if log.driving else clock(log.ts_ms) if log.trip_id else "no trip",
            "Distance": kilometres(log.summary and log.summary.distance_m),
            "Score": number(log.summary and log.summary.safety_score),
        }
        for log in nlargest(ROWS, logs, key=lambda log: log.number)
    ]


def models(board: Board, vehicles: list[TripLog]) -> list[Row]:
    """By the versions that results are stamped with."""
    pairs = {(name, log.driver_id) for log in vehicles if log.score for name in log.score.models}
    drivers = Counter(name for name, _ in pairs)
    return [
        {
            "id": name,
            "Model": title(name),
            "Version": f"one each for {counted(drivers[name], 'driver')}" if name in _PER_DRIVER else version,
        }
        for name, version in sorted(board.models.items())
    ]


def rejects(board: Board) -> list[Row]:
    return [
        {"id": i, "Reason": title(one.reason), "Vehicle": one.vehicle_id or UNKNOWN, "Detail": one.detail}
        for i, one in enumerate(reversed(board.rejects))
    ]
