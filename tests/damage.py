"""The ways in which trackers damage a drive, a host to play the result through, and how to judge it."""

import math

import msgspec
import numpy as np
import polars as pl
from driving import T0, on_earth

from roadpulse.features.events import HARSH
from roadpulse.stream.local import LocalHost
from roadpulse.telemetry.results import Results
from roadpulse.telemetry.settings import Settings
from roadpulse.telemetry.units import DAY_MS

AFTERMATH_S = 15  # after damage, the engine is wary for this long


def play(fixes, models=None, **settings):
    """Through the host that has a reviser."""
    host, out = LocalHost(Settings(**{"learn": False} | settings), models), Results()
    values = pl.Series([msgspec.json.encode(fix) for fix in fixes], dtype=pl.Binary)
    for results in host.play([pl.DataFrame({"due_ms": 0, "topic": "gps", "value": values})]):
        out.extend(results)
    return out


def standing(results):
    """Each trip's last revision, unless it was withdrawn."""
    last = {(t.vehicle_id, t.trip_id): t for t in sorted(results.trips, key=lambda trip: trip.revision)}
    return sorted((trip for trip in last.values() if not trip.merged_into), key=lambda trip: trip.start_ms)


def axa_trip(path, named):
    name, rows = f"{path.parent.name}_{path.stem}", np.loadtxt(path, delimiter=",", skiprows=1).tolist()
    ids = {"vehicle_id": name} | ({"trip_id": name} if named else {})
    return [ids | {"ts_ms": T0 + 1000 * i, "x_m": x, "y_m": y} for i, (x, y) in enumerate(rows)]


def shifted(fix, east_m, north_m=0.0):
    return fix | {"x_m": fix["x_m"] + east_m, "y_m": fix["y_m"] + north_m}


def with_speed(fixes, unit=1.0):
    steps = np.diff([(fix["x_m"], fix["y_m"]) for fix in fixes], axis=0, prepend=np.nan)
    speeds = np.nan_to_num(np.hypot(*steps.T) * unit).clip(0, 1000).tolist()
    return [fix | {"speed_mps": speed} for fix, speed in zip(fixes, speeds, strict=True)]


# Each takes the fixes and a place among them, and gives the damaged fixes and the seconds that it spoiled.
def far_fix(fixes, at):
    return [*fixes[:at], shifted(fixes[at], 5000), *fixes[at + 1 :]], (at, at)


def far_fix_again_and_again(fixes, at):
    far, places = {"x_m": 9e4, "y_m": 9e4}, (at, at + 3, at + 4, *range(at + 8, at + 12))
    return [fix | far if i in places else fix for i, fix in enumerate(fixes)], (at, at + 20)


def null_island(fixes, at):
    null = {"lat": 0.0, "lon": 0.0}
    fixes = on_earth(fixes, lat=20)
    return [fixes[0] | null | {"ts_ms": T0 - 1000}, *fixes[:at], fixes[at] | null, *fixes[at + 1 :]], (at, at)


def wild_first_fixes(fixes, _):
    offsets = [(400, -250), (-180, 120), (90, 60), (-30, 25)]
    return [*(shifted(fix, *by) for fix, by in zip(fixes, offsets, strict=False)), *fixes[4:]], (0, 4)


def tunnel_with_wild_exit(fixes, at):
    wild = [shifted(fix, by, -by) for fix, by in zip(fixes[at + 5 :], (150, -70, 30), strict=False)]
    return [*fixes[:at], *wild, *fixes[at + 8 :]], (at, at + 12)


def backlog_newest_first(fixes, at):
    return [*fixes[:at], *fixes[at : at + 60][::-1], *fixes[at + 60 :]], (at, at + 60)


def whole_trip_newest_first(fixes, _):
    return fixes[::-1], (0, len(fixes))


def backlog_among_live_fixes(fixes, at):
    pairs = zip(fixes[at + 30 : at + 60], fixes[at : at + 30], strict=True)
    return [*fixes[:at], *(fix for pair in pairs for fix in pair), *fixes[at + 60 :]], (at, at + 30)


def batches_sent_again(fixes, _):
    return [fix for at in range(0, len(fixes), 30) for fix in fixes[max(at - 20, 0) : at + 30]], None


def heartbeats(fixes, _):
    last = fixes[-1] | {"speed_mps": 35.0}
    return [*fixes, *(last | {"ts_ms": last["ts_ms"] + 60_000 * i} for i in range(180))], None


def parked_and_wandering(fixes, at):
    wander = np.random.default_rng(at).normal(0, 4, (600, 3)).tolist()
    after = [
        shifted(fixes[-1], x, y) | {"ts_ms": fixes[-1]["ts_ms"] + 1000 * i, "speed_mps": abs(speed)}
        for i, (x, y, speed) in enumerate(wander, start=1)
    ]
    return [*fixes, *after], (len(fixes) - 3, len(fixes))


def timestamp_years_ahead(fixes, at):
    return [*fixes[:at], fixes[at] | {"ts_ms": T0 + 900 * DAY_MS}, *fixes[at + 1 :]], (at, at)


def timestamp_in_seconds(fixes, at):
    return [*fixes[:at], fixes[at] | {"ts_ms": T0 // 1000}, *fixes[at + 1 :]], (at, at)


def knots_as_mps(fixes, _):
    return with_speed(fixes, 1.944), None


def kmh_as_mps(fixes, _):
    return with_speed(fixes, 3.6), None


def across_the_date_line_far_north(fixes, _):
    lat = [78 + fix["y_m"] / 111_195.08 for fix in fixes]
    east = np.diff([fix["x_m"] for fix in fixes], prepend=0) / 111_195.08 / np.cos(np.radians(lat))
    places = zip(on_earth(fixes), lat, (np.cumsum(east) % 360 - 180).tolist(), strict=True)
    return [fix | {"lat": north, "lon": lon} for fix, north, lon in places], None


def short_outage(fixes, at):
    return [*fixes[:at], *fixes[at + 8 :]], (at, at + 8)


def two_fixes_with_one_timestamp(fixes, _):
    return [twin for fix in fixes for twin in (fix, shifted(fix, 0.5))], None


def ten_a_second(fixes, _):
    times = np.arange(10 * len(fixes) - 9) / 10
    x, y = (
        np.interp(times, range(len(fixes)), [fix[axis] for fix in fixes]).tolist() for axis in ("x_m", "y_m")
    )
    return [fixes[0] | {"ts_ms": T0 + 100 * i, "x_m": x[i], "y_m": y[i]} for i in range(len(x))], None


def one_every_five_seconds(fixes, _):
    return [*fixes[:-1:5], fixes[-1]], (0, len(fixes))


DAMAGES = (
    *(far_fix, far_fix_again_and_again, null_island, wild_first_fixes, tunnel_with_wild_exit),
    *(backlog_newest_first, whole_trip_newest_first, backlog_among_live_fixes, batches_sent_again),
    *(
        heartbeats,
        parked_and_wandering,
        timestamp_years_ahead,
        timestamp_in_seconds,
        knots_as_mps,
        kmh_as_mps,
    ),
    *(across_the_date_line_far_north, short_outage, two_fixes_with_one_timestamp),
    *(ten_a_second, one_every_five_seconds),
)


def outcomes(trips):
    """For each vehicle, its distance and when each kind of alert started, in seconds."""
    results = play([fix for fixes in trips for fix in fixes])
    found = {fixes[0]["vehicle_id"]: [0.0, []] for fixes in trips}
    for trip in standing(results):
        found[trip.vehicle_id][0] += trip.distance_m
    for alert in results.alerts:
        if alert.phase == "start":
            found[alert.vehicle_id][1].append((alert.kind, (alert.start_ms - T0) / 1000))
    return found


def harm(damage, trips, clean):
    """Damage each trip at a seeded place; list those that change by over 1%, and alerts gained and lost."""
    rng = np.random.default_rng(0)
    damaged = [damage(fixes, int(rng.integers(30, len(fixes) - 90))) for fixes in trips]
    found, harmed = outcomes([fixes for fixes, _ in damaged]), {"distance": [], "gained": [], "lost": []}
    for (name, (distance_m, alerts)), (_, span) in zip(found.items(), damaged, strict=True):
        clean_m, clean_alerts = clean[name]
        first, last = span or (math.inf, 0)
        if abs(distance_m - clean_m) > 0.01 * clean_m:
            harmed["distance"].append((name, clean_m, distance_m, span))
        spoiled = [alert for alert in clean_alerts if _meets(alert, first - 3, last + AFTERMATH_S)]
        harmed["gained"] += [(name, a, span) for a in alerts if not _among(a, clean_alerts, spoiled)]
        harmed["lost"] += [
            (name, a, span) for a in clean_alerts if a not in spoiled and not _among(a, alerts)
        ]
    return harmed


def _meets(alert, first, last):
    """Speeding is dated from well before it is raised."""
    return first - 10 * (alert[0] == "speeding") <= alert[1] <= last


def _among(alert, others, spoiled=()):
    kind, second = alert
    return any(kind == k and abs(second - s) <= (AFTERMATH_S if (k, s) in spoiled else 3) for k, s in others)


def detection(fleet):
    """How many harsh events a simulated fleet had, and the precision and recall of the alerts."""
    host = LocalHost(Settings(learn=False))
    alerts = [a for out in host.play(fleet) for a in out.alerts if a.phase == "start" and a.kind in HARSH]
    true = fleet.truth().events.filter(pl.col("kind").is_in(HARSH))
    unfound = true.select("vehicle_id", "kind", "from_ms", "to_ms").rows()
    for alert in alerts:
        same = (e for e in unfound if e[:2] == (alert.vehicle_id, alert.kind))
        if event := next((e for e in same if e[2] - 1000 <= alert.start_ms <= e[3] + 4000), None):
            unfound.remove(event)
    right = len(true) - len(unfound)
    return len(true), right / len(alerts), right / len(true)
