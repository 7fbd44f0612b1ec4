import numpy as np
import pytest
from damage import standing
from driving import T0, batch, drive, new_engine, run, samples, started
from scipy.spatial.transform import Rotation

from roadpulse.features.jolts import ACCELEROMETER, CHANNELS
from roadpulse.stream import reviser
from roadpulse.telemetry.units import G

KINDS = ["harsh_brake", "harsh_acceleration", "harsh_corner"]


def forces(seconds, *spans, hz=10):
    """Readings in the vehicle's axes, from spans of (from_s, to_s, forward_g, left_g)."""
    rows = np.random.default_rng(0).normal(0, 0.1, (seconds * hz, 3))
    for from_s, to_s, *g in spans:
        rows[round(from_s * hz) : round(to_s * hz), :2] += np.multiply(g, G)
    return rows


def tilted(rows, *degrees):
    return Rotation.from_euler("xyz", degrees, degrees=True).apply(rows + np.array([0, 0, G]))


def path(rows, start_mps=20, **ids):
    """The fixes of a vehicle that these forces move."""
    forward, left, _ = rows.reshape(-1, 10, 3).mean(axis=1).T
    speeds = start_mps + np.cumsum(forward)
    return drive(speeds, np.degrees(left / speeds), **ids)


EVENTS = [(60, 63, -0.5, 0), (80, 83, 0.5, 0), (100, 103, 0, -0.5)]


@pytest.mark.parametrize("hz", [5, 10, 100])
def test_an_accelerometer_alone_finds_each_event_once(hz):
    results = run(
        sensors=samples(forces(120, *EVENTS, hz=hz), CHANNELS, period_ms=1000 // hz, driver_id="ann")
    )
    assert [(a.kind, a.phase, a.driver_id) for a in results.alerts] == [
        (kind, phase, "ann") for kind in KINDS for phase in ("start", "end")
    ]
    assert results.alerts[0].ts_ms - T0 < 61_000
    assert [results.trips[0].events[kind] for kind in KINDS] == [1, 1, 1]


def test_a_pothole_is_no_event():
    assert not run(sensors=samples(forces(30, (10, 10.1, -3, 2), (20, 20.2, 0.6, 0)), CHANNELS)).alerts


@pytest.mark.parametrize("ids", [{}, {"trip_id": "t"}])
def test_an_event_that_gps_sees_too_counts_once_in_alerts_trip_and_score(ids):
    rows = forces(120, *EVENTS)
    both, gps_alone = run(path(rows, **ids), samples(rows, CHANNELS)), run(path(rows, **ids))
    assert started(both) == started(gps_alone) == KINDS
    assert (both.trips[0].events, both.trips[0].factors) == (
        gps_alone.trips[0].events,
        gps_alone.trips[0].factors,
    )
    assert {alert.trip_id for alert in both.alerts} == {both.trips[0].trip_id}
    assert both.alerts[0].ts_ms < gps_alone.alerts[0].ts_ms and both.alerts[0].x_m > 1000


def test_an_event_that_only_one_of_the_two_sees_counts_too():
    results = run(path(forces(120, EVENTS[0])), samples(forces(120, (90, 90.8, 0, 0.6)), CHANNELS))
    assert sorted(started(results)) == ["harsh_brake", "harsh_corner"] and len(results.alerts) >= 4
    trip = results.trips[0]
    assert [trip.events[kind] for kind in KINDS] == [1, 0, 1] and trip.factors["harsh_corner"] > 0


def test_samples_that_come_long_after_gps_add_no_double():
    engine, rows = new_engine(), forces(120, *EVENTS)
    sensed = samples(rows, CHANNELS)
    results = engine.process(batch("gps", path(rows)), batch("sensors", sensed[:300]))
    results.extend(run(sensors=sensed[300:], engine=engine))
    assert started(results) == KINDS and [results.trips[0].events[kind] for kind in KINDS] == [1, 1, 1]


@pytest.mark.parametrize("degrees", [(0, 0, 0), (0, 30, 0), (20, 0, 0), (0, -60, 0), (180, 0, 0)])
def test_a_tilted_accelerometer_is_calibrating_and_then_uses_the_vehicles_axes(degrees):
    results = run(sensors=samples(tilted(forces(120, *EVENTS), *degrees), CHANNELS))
    states = [second.accelerometer for second in results.alertness]
    assert set(states[:14]) == {"calibrating"} and set(states[20:]) == {"ready"}
    assert started(results) == KINDS
    assert [a.value for a in results.alerts if a.phase == "end"] == pytest.approx([0.5 * G] * 3, abs=0.4)


@pytest.mark.parametrize("yaw", [90, 180, -40])
def test_gps_shows_which_way_a_turned_accelerometer_faces(yaw):
    rows = forces(120, (20, 25, 0.15, 0), (35, 40, -0.15, 0), *EVENTS)
    results = run(path(rows), samples(tilted(rows, 15, 25, yaw), CHANNELS))
    assert started(results) == KINDS
    assert all(alert.ts_ms % 1000 for alert in results.alerts if alert.phase == "start")  # none is from a fix


def test_an_accelerometer_that_is_knocked_askew_calibrates_again():
    rows = forces(120, EVENTS[1])
    results = run(
        sensors=samples(np.vstack([tilted(rows[:400], 0, 0, 0), tilted(rows[400:], 0, 40, 0)]), CHANNELS)
    )
    assert [results.alertness[i].accelerometer for i in (35, 50, 70)] == ["ready", "calibrating", "ready"]
    assert started(results) == ["harsh_acceleration"]


def test_a_revised_trip_keeps_what_was_felt():
    engine, fixes = new_engine(), path(forces(120))
    sensed = samples(forces(120, (90, 90.8, -0.6, 0)), CHANNELS)
    results = run(fixes[:30] + fixes[60:] + fixes[30:60], sensed, engine)
    results.extend(reviser.revise(engine, reviser.due(engine, 0)[0], results.tracks))
    (trip,), (whole,) = standing(results), run(fixes, sensed).trips
    assert (trip.revision, trip.events["harsh_brake"], trip.safety_score) == (1, 1, whole.safety_score)


def test_it_takes_under_a_kilobyte_a_vehicle_and_nothing_without_its_channels():
    engine = new_engine()
    engine.process(sensors=batch("sensors", samples(np.zeros((20, 1)), ["steering_deg"])))
    assert ACCELEROMETER.itemsize < 1000 and b"accelerometer" not in engine.snapshot()
