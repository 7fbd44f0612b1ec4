"""One trip, as the page and the reports show it."""

import numpy as np

from . import charts
from .charts import AMBER, BLUE, GREEN, RED, SHARE, VIOLET, Options, axis, chart, line
from .fleet_view import Row, color_of
from .trip_log import TripLog, end_of, place
from .wording import clock, kilometres, measure, number, title

LEGEND = {"Start": GREEN, "Latest": BLUE, "Warning": AMBER, "Critical": RED}


def figures(log: TripLog) -> dict[str, tuple[str, str]]:
    summary, state = log.summary, "driving" if log.driving else "ended"
    if log.trip and log.trip.revision:
        state = "merged into another" if log.trip.merged_into else f"revision {log.trip.revision}"
    cost = summary and summary.loss_cost
    return {
        "Safety score": (number(summary and summary.safety_score), "of 100"),
        "Distance": (kilometres(summary and summary.distance_m), f"{state}, {clock(log.ts_ms)}"),
        "Driver match": (number(summary and summary.p_driver, "{:.0%}"), "by signature"),
        "Bad rating": (number(summary and summary.p_negative_rating, "{:.0%}"), "the chance of one"),
        "Loss cost": (number(cost, "{:.3g}" if cost and cost < 1 else "{:,.2f}"), "per unit of exposure"),
    }


def scene(log: TripLog) -> Row:
    route = _route(log)
    ends = [("start", route[0], GREEN, "Start", None), ("end", route[-1], BLUE, "", None)] if route else []
    events = [
        (one.id, where, color_of(one), f"{title(one.first.kind)} {measure(one.worst)}", None)
        for one in log.episodes.values()
        if (where := place(one.first))
    ]
    return {"plane": log.plane, "subject": log.number, "dots": ends + events, "lines": [route]}


def _route(log: TripLog) -> list[list[float]]:
    """Through the places of the alerts too, so that they lie on it."""
    points = [row[:3] for row in log.route.rows().tolist() if np.isfinite(row[1])]
    points += [[one.first.ts_ms, *where] for one in log.episodes.values() if (where := place(one.first))]
    return [point[1:] for point in sorted(points)]


def speed(log: TripLog) -> Options | None:
    return _curve(log, "km/h", log.route.rows()[:, [0, 3]], BLUE, "speeding", {})


def drowsiness(log: TripLog) -> Options | None:
    return _curve(log, "Probability", log.drowsiness.rows(), VIOLET, "drowsiness", SHARE)


def driver_match(log: TripLog) -> Options | None:
    return _curve(log, "Probability", log.route.rows()[:, [0, 4]], GREEN, "unrecognized_driver", SHARE)


def costs(log: TripLog) -> Options | None:
    if not log.summary or not log.summary.factors:
        return None
    factors = sorted(log.summary.factors.items(), key=lambda pair: -pair[1])
    options = charts.ranked(
        "Points", {title(name): round(points, 1) for name, points in factors}, charts.AMBER
    )
    options["xAxis"] |= {"show": False, "name": "", "max": max(factors[0][1] * 1.1, 10)}
    return charts.labelled(options)


def _curve(log: TripLog, name: str, rows: np.ndarray, color: str, kind: str, y: Options) -> Options | None:
    """With the episodes of one `kind` shaded; None if no value is known."""
    known = np.isfinite(rows[:, 1]).sum()
    if not known:
        return None
    spans = [
        (one.first.start_ms, end_of(one, log)) for one in log.episodes.values() if one.first.kind == kind
    ]
    series = line(name, *rows.T, color=color, showSymbol=bool(known == 1)) | charts.shaded(spans, RED)
    return chart(charts.time_axis(min=rows[0, 0], max=log.ts_ms), axis(splitNumber=3, **y), series)
