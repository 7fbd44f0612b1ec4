import msgspec
import numpy as np
import pytest
from driving import T0, batch, drive, new_engine, run, samples
from hypothesis import given
from hypothesis import strategies as st

from roadpulse.telemetry.frames import pack_frame

FIX = {"vehicle_id": "car", "ts_ms": T0 + 5500, "x_m": 110, "y_m": 0}
SAMPLE = {"vehicle_id": "car", "ts_ms": T0 + 550}


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (b"", "malformed"),
        (b"\xff\xfe", "malformed"),
        (b'{"a":' * 40_000, "malformed"),
        (msgspec.json.encode(FIX) * 2, "malformed"),
        (FIX | {"vehicle_id": ""}, "malformed"),
        (FIX | {"lat": 91, "lon": 0}, "malformed"),
        (FIX | {"speed_mps": -3}, "malformed"),
        (FIX | {"note": "x" * 300_000}, "oversized"),
        (FIX | {"x_m": "nan"}, "malformed"),
        (FIX | {"ts_ms": T0 + 0.5}, "malformed"),
        (FIX | {"y_m": None}, "no_position"),
        (FIX | {"ts_ms": T0 // 1000}, "bad_time"),
        (FIX | {"ts_ms": 2**62}, "future_time"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_fix_is_rejected_and_its_batch_goes_on(message, reason):
    fixes, engine = drive([20] * 12, trip_id="t"), new_engine()
    results = engine.process(batch("gps", [*fixes[:6], message, *fixes[6:]], received_ms=T0))
    assert [reject.reason for reject in results.rejects] == [reason]
    assert len(results.rejects[0].input) <= 4 * 2048
    assert engine.finish().trips == run(fixes).trips


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (SAMPLE | {"channels": {"a": "high"}}, "malformed"),
        (SAMPLE | {"channels": {"a": [1, 2]}}, "malformed"),
        (SAMPLE | {"period_ms": 10, "channels": {"a": [1, 2], "b": [1]}}, "malformed"),
        (SAMPLE | {"period_ms": 1, "channels": {"a": [1] * 6001}}, "oversized"),
        (SAMPLE | {"period_ms": 60_000, "channels": {"a": [1] * 11}}, "oversized"),
        (SAMPLE | {"channels": {f"c{i}": 1 for i in range(129)}}, "too_many_channels"),
        (pack_frame("car", T0, 100, ["a"], np.ones((3, 1)))[:-1], "malformed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_sample_is_rejected_and_its_batch_goes_on(message, reason):
    good = samples(np.ones((30, 1)), ["a"])
    results = run(sensors=[*good[:6], message, *good[6:]])
    assert [reject.reason for reject in results.rejects] == [reason]
    assert results.alertness == run(sensors=good).alertness


@given(st.lists(st.text(min_size=1, max_size=6), min_size=1, max_size=4, unique=True))
def test_any_name_makes_a_channel_and_known_channels_read_like_new_ones(names):
    messages = samples(np.arange(101 * len(names)).reshape(101, -1), names)
    engine = new_engine()
    engine.process(sensors=batch("sensors", messages[:1]))
    assert run(sensors=messages[1:], engine=engine).examples == run(sensors=messages).examples != []


@pytest.mark.parametrize("written", [float, str])
def test_numbers_count_however_they_are_written(written):
    gps, sensors = drive([20] * 12, trip_id="t"), samples(np.arange(1200).reshape(600, 2), ["a", "b"])
    loose_gps = [fix | {name: written(fix[name]) for name in ("ts_ms", "x_m")} for fix in gps]
    loose_sensors = [
        sample | {"ts_ms": written(sample["ts_ms"]), "channels": {"a": written(2 * i), "b": 2 * i + 1}}
        for i, sample in enumerate(sensors)
    ]
    assert run(loose_gps, loose_sensors) == run(gps, sensors)


def test_vehicles_past_the_limit_are_refused_by_name():
    fixes = [fix for name in "abc" for fix in drive([20] * 3, vehicle_id=name, trip_id="t")]
    results = run(fixes, engine=new_engine(max_vehicles=2))
    assert {(reject.vehicle_id, reject.reason) for reject in results.rejects} == {("c", "too_many_vehicles")}
    assert {trip.vehicle_id for trip in results.trips} == {"a", "b"}


def test_channels_that_left_with_their_vehicle_make_room_for_others():
    engine, real = new_engine(), samples(np.ones((20, 1)), ["speed_mps"])
    junk = samples(np.ones((20, 128)), [f"junk{i}" for i in range(128)], vehicle_id="broken")
    assert engine.process(sensors=batch("sensors", junk + real[:1])).rejects
    engine.elapse(1000, patience_ms=1000)
    assert run(sensors=real, engine=engine).rejects == []
