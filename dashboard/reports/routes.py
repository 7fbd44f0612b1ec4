"""One driver's trips: as driven, aligned, and matched with each other."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components

from ...features.track import NamedTrack
from ...features.trip.matching import match_scores
from ...features.trip.motion import motion_of
from ...features.trip.path import aligned, path_of
from ...telemetry.errors import RoadpulseError
from ..charts import PALETTE
from ..wording import counted, kilometres, number
from .document import Part, Plot, Report
from .plots import roads

MOST_TRIPS = 400
MOST_ROUTES = 9
SAME_ROAD = 95.0  # a match score; unrelated roads reach about 50


def driver_report(tracks: Iterable[NamedTrack], driver_id: str | None) -> Report:
    """Of the first driver, unless one is named."""
    own: list[NamedTrack] = []
    for named in tracks:
        driver_id = named.driver_id if driver_id is None else driver_id
        if named.driver_id == driver_id and motion_of(named.track).moves:
            own = [*own[1 - MOST_TRIPS :], named]
    if not own:
        raise RoadpulseError(
            "found no moving trip with GPS" + (f" of driver {driver_id!r}" if driver_id else "")
        )
    names, motions = [named.trip_id for named in own], [motion_of(named.track) for named in own]
    paths = [path_of(motion) for motion in motions]
    groups = connected_components(match_scores(paths, paths) > SAME_ROAD, directed=False)[1]
    timed = [np.column_stack([x - x[0], y - y[0], t - t[0]]) for t, x, y in (named.track for named in own)]
    durations_s, sizes = [rows[-1, 2] for rows in timed], np.bincount(groups)
    raw = roads([(name, rows, {}) for name, rows in zip(names, timed, strict=True)])
    figures = {
        "Trips": (number(len(own)), "that moved"),
        "Distance": (kilometres(sum(np.nansum(motion.speed_mps) for motion in motions)), "in all"),
        "Typical trip": (f"{np.median(durations_s) / 60:.0f} min", "the median"),
        "Repeated routes": (number((sizes > 1).sum()), f"holding {counted(sizes[sizes > 1].sum(), 'trip')}"),
    }
    note = "Each from its own start. Play them to see how far they have come at each moment."
    played = Plot("As driven", note, raw, "square", int(np.ceil(max(durations_s))))
    return Report(
        f"Trips of driver {driver_id}" if driver_id else "Trips",
        "Where the driver goes, and which roads they take again.",
        figures,
        [played, *aligned_and_matched(names, paths, groups)],
    )


def aligned_and_matched(
    names: Sequence[str], paths: Sequence[np.ndarray], groups: Iterable[int]
) -> list[Part]:
    """`paths` are complex, and trips that share a road share a group."""
    turned = [as_rows(aligned(path)) for path in paths]
    members = defaultdict[int, list[int]](list)
    for i, group in enumerate(groups):
        members[group].append(i)
    routes = sorted((trips for trips in members.values() if len(trips) > 1), key=len, reverse=True)[
        :MOST_ROUTES
    ]
    styles = {
        i: {"color": color, "z": 3} for trips, color in zip(routes, PALETTE, strict=False) for i in trips
    }
    together = roads([(name, turned[i], styles.get(i, {"color": "#cbd5e1"})) for i, name in enumerate(names)])
    note = (
        "Turned to lie along the x axis, and mirrored to lie above it. The most repeated routes are coloured."
    )
    matched = [
        Plot(
            f"Route {rank}: {len(trips)} trips",
            ", ".join(names[i] for i in trips[:6]) + (", ..." if len(trips) > 6 else ""),
            roads([(names[i], turned[i], styles[i] | {"endLabel": {"show": False}}) for i in trips]),
            "small",
        )
        for rank, trips in enumerate(routes, 1)
    ]
    nothing = Plot("No repeated route", "No two of these trips share enough road.", None, "full")
    return [Plot("Aligned", note, together, "square"), "Matched", *(matched or [nothing])]


def as_rows(path: np.ndarray) -> np.ndarray:
    return np.column_stack([np.real(path), np.imag(path)])
