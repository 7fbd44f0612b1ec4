import gc
import sys
import tracemalloc

import msgspec
import numpy as np
import pytest
from driving import T0, batch, drive, new_engine
from hypothesis import given, settings
from hypothesis import strategies as st

from roadpulse.replay.pacing import paced
from roadpulse.replay.simulator import Fleet
from roadpulse.stream import engine as engine_module
from roadpulse.stream.local import LocalHost
from roadpulse.telemetry.frames import pack_frame
from roadpulse.telemetry.results import PUBLIC_TOPICS
from roadpulse.telemetry.settings import Settings

CHANNELS = ["accel_x_mps2", "accel_y_mps2", "accel_z_mps2", *(f"c{i}" for i in range(27))]


def played(frames):
    results = LocalHost(Settings()).play(frames)
    return sorted(
        msgspec.json.encode(r) for part in results for topic in PUBLIC_TOPICS for r in getattr(part, topic)
    )


@pytest.fixture(scope="module")
def fleet():
    frames = list(Fleet(4, 8, trip_minutes=2))
    return frames, played(frames)


@settings(max_examples=3)
@given(st.floats(20, 2000))
def test_the_speed_of_a_replay_changes_no_result_even_while_learning(fleet, speed):
    now_s = [0.0]
    frames = paced(fleet[0], speed, lambda: now_s[0], lambda seconds: now_s.append(now_s.pop() + seconds))
    assert played(frames) == fleet[1]


def visit(engine, first, vehicles, seconds):
    """Vehicles that drive, with 30 channels, and are never heard from again."""
    names, rows = [f"vehicle-{i}" for i in range(first, first + vehicles)], np.ones((10 * seconds, 30))
    gps = [
        fix for name in names for fix in drive([20] * seconds, vehicle_id=name, driver_id="d", trip_id="t")
    ]
    sensors = [pack_frame(name, T0, 100, CHANNELS, rows, "d", "t") for name in names]
    engine.process(batch("gps", gps), batch("sensors", sensors))


def held_bytes():
    gc.collect()
    sys._clear_type_cache()  # it keeps up to 4,096 of the attribute names that NumPy and Numba make
    return tracemalloc.get_traced_memory()[0]


@pytest.fixture
def traced():
    visit(new_engine(), 0, 1, 70)
    tracemalloc.start()
    yield
    tracemalloc.stop()


def test_an_active_vehicle_with_30_channels_holds_under_20_kb(traced):
    engine, before = new_engine(), held_bytes()
    visit(engine, 0, 300, 12)
    tracks = engine.tracks.shelf.size + engine.fleet["gps"]["chunk"].nbytes
    assert (held_bytes() - before - tracks) / 300 < 20_000


def test_memory_stays_flat_while_vehicles_come_and_go(traced, monkeypatch):
    monkeypatch.setattr(engine_module, "MOST_DEPARTED", 20)
    engine, held = new_engine(), []
    for day in range(22):
        visit(engine, 10 * day, 10, 70)
        engine.elapse(1000, patience_ms=1000)
        held.append(held_bytes())
    assert held[-1] - held[2] < 30_000
    assert (engine.fleet.slots, engine.tracks.shelf.size) == ({}, 0)
