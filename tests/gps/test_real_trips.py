import numpy as np
import pytest
from damage import DAMAGES, axa_trip, harm, one_every_five_seconds, outcomes, standing, wild_first_fixes
from driving import run

from roadpulse.replay.sources import open_recording
from roadpulse.stream.local import LocalHost
from roadpulse.telemetry.results import Results
from roadpulse.telemetry.settings import Settings

# These change what can be known of a few seconds, which is over 1% of some short trips.
LOST_M = {wild_first_fixes: 60, one_every_five_seconds: 60}


@pytest.fixture(scope="module")
def paths(datasets):
    return sorted((datasets / "axa/drivers").glob("*/*.csv"))


@pytest.fixture(scope="module", params=["named", "found"])
def sample(request, paths):
    trips = [axa_trip(path, request.param == "named") for path in paths[::125]]
    return trips, outcomes(trips)


@pytest.mark.parametrize(("name", "fixes", "distance_m"), [("1", 863, 14_255.4), ("2", 561, 7708.5)])
def test_driver_ones_first_trips_have_their_known_lengths(datasets, name, fixes, distance_m):
    (trip,) = run(axa_trip(datasets / f"axa/drivers/1/{name}.csv", named=True)).trips
    assert (trip.duration_s + 1, trip.distance_m) == (fixes, pytest.approx(distance_m, rel=0.01))


@pytest.mark.parametrize("damage", DAMAGES)
def test_damaged_trips_keep_their_distance_and_their_alerts(damage, sample):
    harmed = harm(damage, *sample)
    assert not harmed["gained"] and not harmed["lost"]
    assert all(
        abs(after_m - before_m) < LOST_M.get(damage, 0) for _, before_m, after_m, _ in harmed["distance"]
    )


def test_no_jump_becomes_an_alert(paths):
    jumps = {}
    for path in paths:
        steps = np.diff(np.loadtxt(path, delimiter=",", skiprows=1), axis=0)
        if len(seconds := np.flatnonzero(np.hypot(*steps.T) > 60) + 1):
            jumps[path] = seconds
    found = outcomes([axa_trip(path, named=True) for path in jumps]).values()
    assert len(jumps) > 30
    for seconds, (_, alerts) in zip(jumps.values(), found, strict=True):
        assert not [(kind, at) for kind, at in alerts if (abs(at - seconds - 2) <= 3).any()]


@pytest.mark.parametrize("name", ["1_12", "1_30"])
def test_a_receiver_that_is_still_settling_raises_nothing(datasets, name):
    path = datasets / "axa/drivers" / f"{name.replace('_', '/')}.csv"
    assert not [second for _, second in outcomes([axa_trip(path, named=True)])[name][1] if second < 60]


@pytest.mark.parametrize(
    ("name", "distances_m"), [("around-visnjan-with-car.gpx", [2700]), ("bt451.log", []), ("nl2008u.log", [])]
)
def test_real_logs_replay_to_sensible_trips(datasets, name, distances_m):
    """The two NMEA logs hold a few seconds from each of several sessions, and no drive."""
    host, results = LocalHost(Settings(learn=False)), Results()
    for some in host.play(open_recording([datasets / "gps-logs" / name])):
        results.extend(some)
    assert [trip.distance_m for trip in standing(results)] == pytest.approx(distances_m, rel=0.03)
    assert host.messages and not results.alerts and not results.rejects
