"""One driver's trips: as driven, aligned, and matched with each other."""

from collections import deque
from collections.abc import Iterable, Sequence

import numpy as np

from ...features.track import NamedTrack
from ...features.trip.matching import match_scores
from ...features.trip.motion import motion_of
from ...features.trip.path import aligned, path_of
from ...telemetry.errors import RoadpulseError
from ..charts import PALETTE
from ..wording import counted, kilometres, number
from .document import Part, Plot, Report
from .overlay import same_routes
from .plots import roads

MOST_TRIPS = 400
MOST_ROUTES = 9
SAME_ROAD = 70.0  # a match score; unrelated roads reach about 50


def driver_report(tracks: Iterable[NamedTrack], driver_id: str | None) -> Report:
    """Of the first driver, unless one is named."""
    own: deque[NamedTrack] = deque(maxlen=MOST_TRIPS)
    for named in tracks:
        driver_id = named.driver_id if driver_id is None else driver_id
        if named.driver_id == driver_id and motion_of(named.track).moves:
            own.append(named)
    if not own:
        whose = f" of driver {driver_id!r}" if driver_id else ""
        raise RoadpulseError(f"found no moving trip with GPS{whose}")
    names, motions = [named.trip_id for named in own], [motion_of(named.track) for named in own]
    paths = [path_of(motion) for motion in motions]
    routes = same_routes(paths, match_scores(paths, paths) > SAME_ROAD)
    timed = [np.column_stack([x - x[0], y - y[0], t - t[0]]) for t, x, y in (named.track for named in own)]
    durations_s = [rows[-1, 2] for rows in timed]
    raw = roads([(name, rows, {}) for name, rows in zip(names, timed, strict=True)])
    figures = {
        "Trips": (number(len(own)), "that moved"),
        "Distance": (kilometres(sum(np.nansum(motion.speed_mps) for motion in motions)), "in all"),
        "Typical trip": (f"{np.median(durations_s) / 60:.0f} min", "the median"),
        "Repeated routes": (number(len(routes)), f"holding {counted(sum(map(len, routes)), 'trip')}"),
    }
    note = "Each from its own start. Play them to see how far they have come at each moment."
    played = Plot("As driven", note, raw, "square", int(np.ceil(max(durations_s))))
    return Report(
        f"Trips of driver {driver_id}" if driver_id else "Trips",
        "Where the driver goes, and which routes they take again.",
        figures,
        [played, *aligned_and_matched(names, paths, routes)],
    )


def aligned_and_matched(
    names: Sequence[str], paths: Sequence[np.ndarray], routes: list[dict[int, np.ndarray]]
) -> list[Part]:
    colored = list(zip(routes[:MOST_ROUTES], PALETTE, strict=False))
    styles = {i: {"color": color, "z": 3} for route, color in colored for i in route}
    together = roads(
        [
            (name, as_rows(aligned(paths[i])), styles.get(i, {"color": "#cbd5e1"}))
            for i, name in enumerate(names)
        ]
    )
    matched = [
        Plot(
            f"Route {rank}: {len(route)} trips",
            ", ".join(names[i] for i in [*route][:6]) + (", ..." if len(route) > 6 else ""),
            roads([(names[i], as_rows(path), {"color": color, "endLabel": {}}) for i, path in route.items()]),
            "small",
        )
        for rank, (route, color) in enumerate(colored, 1)
    ]
    nothing = Plot("No repeated route", "No two of these trips follow the same roads.", None, "full")
    note = "Turned along the x axis, and mirrored to lie above it. Colours are the routes below."
    return [Plot("Aligned", note, together, "square"), "Matched", *(matched or [nothing])]


def as_rows(path: np.ndarray) -> np.ndarray:
    return np.column_stack([np.real(path), np.imag(path)])
