import numpy as np
import pytest
from damage import play, shifted, standing, with_speed
from driving import T0, batch, drive, new_engine, on_earth, run, started

from roadpulse.stream.decode import ROLLOVER_MS
from roadpulse.telemetry.units import DAY_MS, HOUR_MS, MINUTE_MS

SPEEDS = [*range(0, 20, 2), *[20] * 200, *range(20, 0, -2), 0]
LENGTH_M = sum(SPEEDS)
EITHER_WAY = pytest.mark.parametrize("ids", [{}, {"trip_id": "t"}])


def is_one_quiet_trip(results, length_m=LENGTH_M):
    lengths = [trip.distance_m for trip in standing(results)]
    assert (lengths, results.alerts) == ([pytest.approx(length_m, rel=0.01)], [])
    return True


def reasons(results):
    return [reject.reason for reject in results.rejects]


@pytest.mark.parametrize(("noise_m", "memory"), [(3, 0), (15, 0), (40, 0), (10, 0.9), (30, 0.98)])
def test_a_parked_vehicle_whose_fixes_wander_has_no_trip(noise_m, memory):
    rng, offset, fixes = np.random.default_rng(0), np.zeros(2), []
    for fix in drive([0] * 3600):
        offset = memory * offset + rng.normal(0, noise_m * (1 - memory**2) ** 0.5, 2)
        fixes.append(shifted(fix, *offset.tolist()) | {"speed_mps": float(rng.choice([0, 0, 1, 9, 40]))})
    results = run(fixes)
    assert not results.trips and not results.scores and not results.alerts


@pytest.mark.parametrize("noise_m", [2, 15])
def test_wander_between_two_drives_parts_them_and_adds_little_distance(noise_m):
    fixes, rng = drive(SPEEDS + [0] * 600 + SPEEDS), np.random.default_rng(0)
    fixes[225:815] = [shifted(fix, *rng.normal(0, noise_m, 2).tolist()) for fix in fixes[225:815]]
    results = run(fixes)
    assert [trip.distance_m for trip in results.trips] == pytest.approx([LENGTH_M] * 2, abs=60)
    assert not results.alerts


@EITHER_WAY
@pytest.mark.parametrize("places", [[100], range(50, 150, 7), [100, 101]])
def test_a_fix_kilometres_away_is_rejected(places, ids):
    results = run([shifted(f, 0, 8000) if i in places else f for i, f in enumerate(drive(SPEEDS, **ids))])
    assert is_one_quiet_trip(results) and reasons(results) == ["jump"] * len(places)


@EITHER_WAY
def test_several_agreeing_fixes_move_the_anchor_and_add_no_distance(ids):
    results = run([shifted(fix, 0, 8000 * (i >= 100)) for i, fix in enumerate(drive(SPEEDS, **ids))])
    assert is_one_quiet_trip(results) and reasons(results) == ["jump"] * 2
    assert results.scores[-1].y_m == 8000


def test_zero_zero_is_no_fix_but_the_equator_and_the_meridian_are_places():
    fixes = on_earth(drive(SPEEDS))
    results = run([fix | {"lat": 0, "lon": 0} if i in (0, 100) else fix for i, fix in enumerate(fixes)])
    assert is_one_quiet_trip(results) and reasons(results) == ["no_fix"] * 2
    on_meridian = [fix | {"lat": 40 + fix["lon"] - 11, "lon": 0} for fix in on_earth(drive(SPEEDS), lat=0)]
    for fixes in (on_earth(drive(SPEEDS), lat=0), on_meridian):
        assert is_one_quiet_trip(results := run(fixes)) and not results.rejects


@EITHER_WAY
@pytest.mark.parametrize("errors_m", [(900, -400, 150, -60), (70, -40, 20), 300 * 0.6 ** np.arange(12)])
@pytest.mark.parametrize("at", [0, 100])
def test_wild_fixes_after_a_garage_or_a_tunnel_raise_nothing(at, errors_m, ids):
    fixes = drive(SPEEDS, **ids)
    for i, error_m in enumerate(errors_m, at):
        fixes[i] = shifted(fixes[i], float(error_m), float(error_m) / 2)
    assert is_one_quiet_trip(run(fixes[: max(at - 40, 0)] + fixes[at:]))


@pytest.mark.parametrize("step_ms", [0, MINUTE_MS])
def test_heartbeats_are_a_sign_of_life_only(step_ms):
    engine, fixes = new_engine(), drive([30] * 100, speed_mps=30, ignition=True)
    results = engine.process(batch("gps", fixes))
    for minute in range(1, 180):
        results.extend(engine.process(batch("gps", [fixes[-1] | {"ts_ms": T0 + 100_000 + minute * step_ms}])))
        results.extend(engine.elapse(MINUTE_MS, 15 * MINUTE_MS))
    assert is_one_quiet_trip(results, 3000) and results.trips[0].duration_s == 100
    assert "car" in engine.fleet.slots and not results.rejects


@EITHER_WAY
@pytest.mark.parametrize("at", [0, 1, 100])
def test_one_timestamp_years_ahead_is_rejected_and_moves_no_clock(at, ids):
    fixes = drive(SPEEDS, **ids)
    fixes[at]["ts_ms"] += 1000 * DAY_MS
    assert is_one_quiet_trip(results := run(fixes)) and reasons(results) == ["time_leap"]
    assert reasons(new_engine().process(batch("gps", fixes, received_ms=T0))) == ["future_time"]


def test_one_timestamp_hours_ahead_does_not_make_the_rest_late():
    fixes = drive(SPEEDS)
    fixes[100]["ts_ms"] += 2 * HOUR_MS
    assert is_one_quiet_trip(run(fixes)) and is_one_quiet_trip(play(fixes))


@pytest.mark.parametrize(("replay", "start_ms"), [(0, T0), (1, T0 - ROLLOVER_MS)])
def test_dates_1024_weeks_early_are_corrected_unless_they_are_an_archive(replay, start_ms):
    engine, fixes = new_engine(), drive([20] * 60, start_ms=T0 - ROLLOVER_MS)
    engine.process(batch("gps", fixes, received_ms=T0, run=replay))
    (trip,) = engine.finish().trips
    assert (trip.start_ms, trip.flags) == (start_ms, [] if replay else ["week_rollover_corrected"])


@pytest.mark.parametrize("ts_ms", [T0 // 1000, 86_400_000])
def test_seconds_or_time_since_boot_get_a_reject_that_says_so(ts_ms):
    (reject,) = run(drive([], start_ms=ts_ms)).rejects
    assert reject.reason == "bad_time" and "not seconds or time since boot" in reject.detail


@pytest.mark.parametrize(("unit", "flagged"), [(1, False), (1.944, True), (3.6, True)])
def test_knots_or_kmh_given_as_mps_are_noticed(unit, flagged):
    results = run(with_speed(drive(SPEEDS), unit))
    assert is_one_quiet_trip(results) and results.trips[0].features["max_speed_mps"] == pytest.approx(20)
    assert results.trips[0].flags == ["speed_disagrees_with_positions"] * flagged


def test_a_reported_speed_that_drops_to_zero_is_no_brake():
    fixes = with_speed(drive([9] * 200))
    fixes[100:110] = [fix | {"speed_mps": 0} for fix in fixes[100:110]]
    assert is_one_quiet_trip(run(fixes), 1800)


@pytest.mark.parametrize(("lat", "lon"), [(-17, 179.98), (78, 179.9), (85, 0)])
def test_the_date_line_and_high_latitudes_are_nothing_special(lat, lon):
    assert is_one_quiet_trip(run(on_earth(drive(SPEEDS), lat, lon)))


def test_a_heading_through_north_is_no_corner():
    fixes = drive([20] * 200, [90, *[0.2, -0.4, 0.2, 0.2, -0.2] * 39, *[0] * 4], speed_mps=20)
    assert is_one_quiet_trip(
        run([f | {"heading_deg": (359.9, 0.1)[i % 2]} for i, f in enumerate(fixes)]), 4000
    )


def test_nine_silent_hours_make_two_trips_and_the_first_closes_by_itself():
    engine, fixes = new_engine(), drive(SPEEDS + SPEEDS)
    later = [fix | {"ts_ms": fix["ts_ms"] + 9 * HOUR_MS} for fix in fixes[221:]]
    assert not engine.process(batch("gps", fixes[:221])).trips
    (first,) = engine.elapse(15 * MINUTE_MS, 15 * MINUTE_MS).trips
    (second,) = run(later, engine=engine).trips
    assert [first.distance_m, second.distance_m] == pytest.approx([LENGTH_M] * 2, rel=0.01)
    assert run(fixes[:221] + later).trips == [first, second]


@EITHER_WAY
@pytest.mark.parametrize("frozen", [False, True])
def test_a_short_outage_is_one_trip_with_its_unseen_distance_kept_apart(frozen, ids):
    fixes = drive(SPEEDS, **ids)
    fixes[101:160] = [fixes[100] | {"ts_ms": fix["ts_ms"]} for fix in fixes[101:160] if frozen]
    results = run(fixes)
    assert is_one_quiet_trip(results)
    trip = results.trips[0]
    assert (trip.unseen_distance_m, trip.coverage) == pytest.approx(
        (1200, 1 - 60 / trip.duration_s), abs=1e-3
    )


def test_a_stop_at_a_gate_is_one_trip():
    assert is_one_quiet_trip(results := run(drive(SPEEDS + [0] * 120 + SPEEDS)), 2 * LENGTH_M)
    assert results.trips[0].coverage == 1


def test_a_crawl_through_a_jam_keeps_its_distance():
    speeds = SPEEDS + [2, 2, 3, 2, 1, 0, 0, 2] * 60 + SPEEDS
    assert is_one_quiet_trip(run(drive(speeds)), sum(speeds))


def test_slow_rounds_of_a_car_park_keep_their_distance():
    speeds, turns = SPEEDS[:-2] + [3] * 72 + [0] * 20, [0] * 219 + [20] * 72 + [0] * 20
    assert is_one_quiet_trip(run(drive(speeds, turns, trip_id="t")), sum(speeds))


def test_different_fixes_with_one_timestamp_divide_nothing_by_zero():
    fixes = drive(np.repeat(SPEEDS, 5) / 5)
    results = run([fix | {"ts_ms": T0 + i // 5 * 1000} for i, fix in enumerate(fixes)])
    assert is_one_quiet_trip(results) and not results.rejects


@EITHER_WAY
@pytest.mark.parametrize(
    ("period_s", "shows_events"), [(0.1, True), (0.5, True), (1, True), (5, False), (30, False)]
)
def test_any_rate_gives_the_same_distance_and_events_only_where_it_can_show_them(period_s, shows_events, ids):
    path = drive([*SPEEDS[:100], 15, 10, 5, *np.linspace(5, 20, 15), *SPEEDS[100:], *[0] * 40], **ids)
    times = np.arange(0.0, len(path), period_s)
    times += np.random.default_rng(0).uniform(0, 0.1 * period_s, len(times))
    places = np.interp(times, range(len(path)), [fix["x_m"] for fix in path])
    results = run(
        [
            path[0] | {"ts_ms": T0 + round(1000 * t), "x_m": float(x)}
            for t, x in zip(times, places, strict=True)
        ]
    )
    assert [trip.distance_m for trip in results.trips] == [pytest.approx(path[-1]["x_m"], rel=0.01)]
    assert started(results) == ["harsh_brake"] * shows_events
