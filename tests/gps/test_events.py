import numpy as np
import pytest
from damage import detection
from driving import T0, batch, drive, new_engine, on_earth, run, started

from roadpulse.replay.simulator.fleet import Fleet
from roadpulse.telemetry.settings import Limits, VehicleSettings
from roadpulse.telemetry.units import HOUR_MS, G


def manoeuvre(kind, g, seconds, from_s=40.0, speed=True, heading=False, **fields):
    """Fixes from a smooth path, on which the manoeuvre may start between two of them."""
    t = np.arange(8001) / 100
    force = g * G * ((t >= from_s) & (t < from_s + seconds))
    forward = {"harsh_acceleration": force, "harsh_brake": -force}.get(kind, 0 * t)
    mps = (10 if kind == "harsh_acceleration" else 25) + np.cumsum(forward) / 100
    turned = np.cumsum(force / mps) / 100 * (kind == "harsh_corner")
    x, y = (np.cumsum(mps * part(turned)) / 100 for part in (np.cos, np.sin))
    return [
        {"vehicle_id": "car", "ts_ms": T0 + 10 * i, "x_m": float(x[i]), "y_m": float(y[i]), **fields}
        | ({"speed_mps": float(mps[i])} if speed else {})
        | ({"heading_deg": float(90 - np.degrees(turned[i]))} if heading else {})
        for i in range(0, len(t), 100)
    ]


@pytest.mark.parametrize("kind", ["harsh_acceleration", "harsh_brake", "harsh_corner"])
@pytest.mark.parametrize("seconds", [2, 3])
@pytest.mark.parametrize("speed", [False, True])
@pytest.mark.parametrize("ids", [{}, {"trip_id": "t"}])
def test_a_clean_manoeuvre_is_exactly_one_episode(kind, seconds, speed, ids):
    for g, from_s in [(0.42, 40), (0.45, 40.5), (0.55, 12.3), (0.7, 40)]:
        results = run(manoeuvre(kind, g, seconds, from_s, speed, **ids))
        phases = [(alert.kind, alert.phase) for alert in results.alerts if alert.phase != "escalate"]
        assert phases == [(kind, "start"), (kind, "end")], (g, from_s)
        assert results.trips[0].events[kind] == 1
        assert results.trips[0].factors[kind] > 0
        assert not started(run(manoeuvre(kind, 0.33, seconds, from_s, speed, **ids)))


def test_an_alert_gives_its_peak_threshold_and_place():
    first, *_, last = run(on_earth(manoeuvre("harsh_brake", 0.6, 3))).alerts
    assert (first.threshold, last.value) == pytest.approx((0.38 * G, 0.6 * G), abs=0.05)
    assert last.severity == "critical"
    assert first.lat == pytest.approx(48) and 40_000 < first.ts_ms - T0 <= 43_000


def test_reported_speed_and_heading_find_events_in_positions_too_noisy_to_show_them():
    rng = np.random.default_rng(0)
    for kind in ("harsh_brake", "harsh_corner"):
        fixes = manoeuvre(kind, 0.5, 3, heading=True)
        noisy = [fix | {axis: fix[axis] + rng.normal(0, 2) for axis in ("x_m", "y_m")} for fix in fixes]
        assert started(run(noisy)) == [kind]


@pytest.mark.parametrize("noise_m", [0.5, 1, 2, 5])
def test_jittering_positions_raise_nothing(noise_m):
    rng = np.random.default_rng(1)
    fixes = [
        f | {axis: f[axis] + rng.normal(0, noise_m) for axis in ("x_m", "y_m")} for f in drive([20] * 1800)
    ]
    assert not started(run(fixes))


def test_positions_that_slip_ahead_for_two_seconds_are_no_acceleration():
    assert not started(run(drive([9] * 60 + [17.5, 19.5, 12] + [9] * 60)))


def test_speed_or_force_hovering_at_a_threshold_is_one_episode():
    wobble = np.sin(np.arange(120))
    assert started(run(drive([30] * 20 + [32, *(33.4 + 0.6 * wobble), 32] + [30] * 20))) == ["speeding"]
    turns = np.degrees((3.8 + 0.3 * wobble[:30]) / 20)
    assert started(run(drive([20] * 90, np.concatenate([[0] * 30, turns, [0] * 30])))) == ["harsh_corner"]


def test_a_few_seconds_over_the_limit_are_not_speeding():
    assert not started(run(drive([32] * 30 + [34] * 6 + [32] * 30)))


def test_a_class_has_its_own_thresholds():
    vehicles = {"car": VehicleSettings("truck")}
    engine = new_engine(classes={"truck": Limits(braking_g=0.25, speeding_kmh=80)}, vehicles=vehicles)
    results = run(manoeuvre("harsh_brake", 0.3, 3), engine=engine)
    assert started(results) == ["speeding", "harsh_brake"]
    assert results.trips[0].vehicle_class == "truck"


def test_standing_with_the_engine_on_is_idling():
    assert started(run(drive([0] * 400, ignition=True))) == ["idling"]
    assert started(run(drive([10] * 60 + [0] * 400, ignition=True))) == ["idling"]
    assert not started(run(drive([0] * 400, ignition=False)))
    assert not started(run(drive([0] * 400)))
    assert not started(
        run(drive([0] * 200, ignition=True) + drive([0] * 200, 0, T0 + HOUR_MS, ignition=True))
    )


@pytest.mark.parametrize("ids", [{}, {"trip_id": "t"}])
@pytest.mark.parametrize(("break_s", "expected"), [(400, ["long_driving"]), (1000, [])])
def test_only_a_real_break_interrupts_long_driving(break_s, expected, ids):
    stint = [*range(20), *[20] * 1200, *range(20, 0, -1)]
    engine = new_engine(classes={"car": Limits(driving_s=2000)})
    assert started(run(drive(stint + [0] * break_s + stint, **ids), engine=engine)) == expected


def test_night_driving_needs_a_time_zone_and_follows_it():
    fixes = drive([20] * 120, start_ms=1_700_002_740_000)  # from 23:59 in Madrid
    results = run(fixes, engine=new_engine(time_zone="Europe/Madrid"))
    assert [(alert.kind, alert.phase) for alert in results.alerts] == [
        ("night_driving", p) for p in ("start", "end")
    ]
    assert results.alerts[0].ts_ms == 1_700_002_800_000
    assert results.trips[0].events["night_driving"] == 1
    assert not run(fixes).alerts and not run(fixes, engine=new_engine(time_zone="America/Chicago")).alerts


def test_old_data_in_order_raises_alerts_marked_stale():
    for now_ms, stale in [(T0 + 80_000, False), (T0 + 5 * HOUR_MS, True)]:
        alerts = new_engine().process(batch("gps", manoeuvre("harsh_brake", 0.5, 3)), now_ms=now_ms).alerts
        assert [alert.stale for alert in alerts] == [stale, stale]


@pytest.mark.parametrize(("gps_speed", "channels"), [(False, 0), (True, 0), (True, 8)])
def test_simulated_harsh_events_are_found(gps_speed, channels):
    fleet = Fleet(12 if channels else 30, 20, seed=3, gps_speed=gps_speed, channels=channels, packed=True)
    events, precision, recall = detection(fleet)
    assert events > 20 and precision >= 0.95 and recall >= 0.95
