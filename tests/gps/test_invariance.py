"""Results are a function of a vehicle's own input."""

import functools
import itertools

import msgspec
import numpy as np
from damage import shifted
from driving import T0, batch, drive, new_engine, samples
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from roadpulse.features.jolts import CHANNELS
from roadpulse.telemetry.results import Results
from roadpulse.telemetry.units import DAY_MS, G

SECONDS = 240
SEEDS = st.integers(0, 5)
CUTS = st.lists(st.integers(0, SECONDS * 1000), min_size=1, max_size=30).map(sorted)


@functools.cache
def traffic(seed, vehicle_id="car"):
    """Dirty messages of both topics, each with the time at which it is sent."""
    rng, t = np.random.default_rng(seed), np.arange(SECONDS * 10) / 10
    forward = 4.8 * ((t + 20) % 50 < 3) - 4.8 * (t % 50 > 47)
    left = 5.0 * (t % 37 > 34)
    speeds = 18 + np.cumsum(forward)[::10] / 10
    fixes = drive(speeds, np.degrees(left[::10] / speeds), vehicle_id=vehicle_id)
    felt = np.column_stack([forward * (t % 100 > 40), left, G + 0 * t]) + rng.normal(0, 0.1, (len(t), 3))
    sensed = samples(Rotation.from_euler("y", seed / 9).apply(felt), CHANNELS, vehicle_id=vehicle_id)
    sent = {"gps": [], "sensors": []}
    for topic, messages, rate in (("gps", fixes, 0.015), ("sensors", sensed, 0.002)):
        for i, message in enumerate(messages):
            ts_ms, half = message["ts_ms"] - T0, int(2.5 * i / len(messages))
            ids = [{"driver_id": f"d{half}"}, {"trip_id": f"t{half}", "driver_id": "d"}, {}][seed % 3]
            faults = [
                [],
                [message | ids, messages[max(i - 7, 0)] | ids],
                [message | ids | {"ts_ms": T0 + (999 + i) * DAY_MS}],
                [b"{not json"],
                [shifted(message | ids, 4000) if topic == "gps" else message | {"channels": {"new": 1}}],
            ]
            fault = int(rng.uniform() / rate)
            sent[topic] += [(ts_ms, m) for m in (faults[fault] if fault < 5 and i else [message | ids])]
    return sent


def outcome(vehicles, cuts=(), skew_ms=0, restore=False):
    engine, out, edges = new_engine(time_zone="Asia/Tokyo"), Results(), [-DAY_MS, *cuts, DAY_MS]
    for from_ms, to_ms in itertools.pairwise(edges):
        batches = []
        for topic, lag_ms in (("gps", 0), ("sensors", skew_ms)):
            due = [pair for sent in vehicles for pair in sent[topic] if from_ms <= pair[0] + lag_ms < to_ms]
            batches.append(batch(topic, [m for _, m in sorted(due, key=lambda pair: pair[0])]))
        out.extend(engine.process(*batches))
        if restore:
            snapshot, engine = engine.snapshot(), new_engine(time_zone="Asia/Tokyo")
            engine.restore_snapshot(snapshot)
    out.extend(engine.finish())
    topics = {topic: getattr(out, topic) for topic in ("alerts", "alertness", "scores", "trips", "rejects")}
    by_id = {
        topic: sorted((r.id, msgspec.json.encode(r)) for r in records if r.vehicle_id == "car")
        for topic, records in topics.items()
    }
    return by_id | {"tracks": [part.points for part in out.tracks if part.vehicle_id == "car"]}


@functools.cache
def in_one_batch(seed):
    whole = outcome([traffic(seed)])
    assert all(whole.values()) and len(whole["alerts"]) > 15
    return whole


@settings(max_examples=15)
@given(SEEDS, CUTS, st.integers(-1900, 1900))
def test_results_do_not_change_with_batch_cuts_or_a_small_skew(seed, cuts, skew_ms):
    assert outcome([traffic(seed)], cuts, skew_ms) == in_one_batch(seed)


@settings(max_examples=3)
@given(SEEDS, st.sampled_from([-1900, 0, 1900]))
def test_results_do_not_change_when_every_fix_is_a_batch(seed, skew_ms):
    assert outcome([traffic(seed)], range(50, SECONDS * 1000, 900), skew_ms) == in_one_batch(seed)


@settings(max_examples=5)
@given(SEEDS, CUTS)
def test_results_do_not_change_with_other_vehicles(seed, cuts):
    fleet = [traffic(seed + 1, "bus"), traffic(seed), traffic(seed + 2, "van")]
    assert outcome(fleet, cuts) == in_one_batch(seed)


@settings(max_examples=10)
@given(SEEDS, CUTS)
def test_results_do_not_change_with_a_snapshot_and_restore_at_any_point(seed, cuts):
    assert outcome([traffic(seed)], cuts, restore=True) == in_one_batch(seed)
