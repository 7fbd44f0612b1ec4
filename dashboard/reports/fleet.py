"""The report of a replay's output folder."""

from collections import Counter
from heapq import nlargest
from pathlib import Path

import numpy as np

from .. import charts, trip_view
from ..board import MAX_TRIPS, Board
from ..fleet_view import who
from ..folder import ResultFolder
from ..trip_log import TripLog
from ..wording import clock, counted, kilometres, number, title
from . import plots
from .document import Part, Plot, Report, Shape, Table

MOST_DRIVERS = 500
MOST_ROUTES = 200
MOST_DROWSY = 4
_DEGREE_M = 111_195.0


def fleet_report(folders: list[Path]) -> Report:
    board = Board()
    for folder in map(ResultFolder, folders):
        while records := folder.read():
            board.read(records)
    logs = [log for log in board.trips() if log.trip_id]
    summaries = [log.summary for log in logs if log.summary]
    scored = [one for one in summaries if one.safety_score is not None]
    scores, events, points = [one.safety_score or 0 for one in scored], Counter[str](), Counter[str]()
    for log in logs:
        events.update(log.trip.events if log.trip else (one.first.kind for one in log.episodes.values()))
    for one in scored:
        points.update({name: cost / len(scored) for name, cost in one.factors.items()})
    unreadable = (
        f"and {counted(board.unreadable, 'unreadable line')}" if board.unreadable else "input not used"
    )
    figures = {
        "Trips": (number(len(logs)), f"of {counted(len({log.vehicle_id for log in logs}), 'vehicle')}"),
        "Distance": (kilometres(sum(one.distance_m or 0 for one in summaries) or None), "in all"),
        "Safety score": (number(float(np.median(scores)) if scores else None), "the median trip's"),
        "Alerts": (number(events.total()), "on these trips"),
        "Rejects": (number(board.reasons.total()), unreadable),
    }
    counts, edges = np.histogram(scores, 20, (0, 100))
    spread = plots.histogram("Safety score", "Trips", edges, counts) if scores else None
    parts: list[Part] = [
        _plot("Routes", f"Up to {MOST_ROUTES} trips, by a point every 10 s.", _routes(logs), "square"),
        _drivers(board),
        _plot("Safety scores", "A trip starts with 100 points.", spread),
        _plot("What cost points", "The mean over the scored trips.", _ranked("Points", points)),
        _plot("Alerts", "Episodes, by kind.", _ranked("Alerts", events)),
        _plot("Rejects", "Input that was not used, by reason.", _ranked("Messages", board.reasons)),
        *_drowsiest(logs),
    ]
    subject = "Results in " + ", ".join(f"{folder.resolve().name}/" for folder in folders)
    subject += (
        f", up to {clock(board.now_ms, '%Y-%m-%d %H:%M UTC')}." if board.now_ms else ": there are none."
    )
    subject += f" Only the last {MAX_TRIPS:,} trips are drawn." if len(board.logs) == MAX_TRIPS else ""
    return Report("Replay", subject, figures, parts)


def _plot(heading: str, note: str, options: charts.Options | None, shape: Shape = "half") -> Plot:
    return Plot(heading, note if options else "None.", options, shape)


def _ranked(name: str, amounts: Counter[str]) -> charts.Options | None:
    shown = {title(key): round(amount, 2) for key, amount in amounts.most_common() if amount}
    return charts.labelled(charts.ranked(name, shown)) if shown else None


def _drivers(board: Board) -> Part:
    rows = [
        (one.driver_id, one.trips, kilometres(one.distance_m), f"{one.safety_score:.1f}")
        for one in board.ranking.standings()[: -MOST_DRIVERS - 1 : -1]
    ]
    header = ["Driver", "Trips", "Distance", "Score"]
    note = "Riskiest first, by their mean score over distance."
    return Table("Drivers", note, header, rows) if rows else _plot("Drivers", note, None)


def _routes(logs: list[TripLog]) -> charts.Options | None:
    """Those of the same kind as the last: in degrees, or on a plane."""
    located = [log for log in logs if len(log.route) > 1 and log.place]
    if not located:
        return None
    last, paths = located[-1], []
    origin = np.array((0, 0) if last.plane else last.place)
    scale = 1 if last.plane else _DEGREE_M * np.array([1, np.cos(np.radians(origin[0]))])
    for log in [log for log in located if log.plane == last.plane][-MOST_ROUTES:]:
        north_east = (log.route.rows()[:, 1:3] - origin) * scale
        paths.append((log.trip_id or "", north_east[np.isfinite(north_east).all(1), ::-1], {}))
    return plots.roads(paths)


def _drowsiest(logs: list[TripLog]) -> list[Part]:
    worst = nlargest(MOST_DROWSY, logs, key=lambda log: np.sum(log.drowsiness.rows()[:, 1] > 0.5))
    drawn = [
        Plot(f"Trip {log.trip_id}", f"{who(log.vehicle_id, log.driver_id)}. Alerts are shaded.", options)
        for log in worst
        if (options := trip_view.drowsiness(log))
    ]
    return ["The drowsiest trips", *drawn] if drawn else []
