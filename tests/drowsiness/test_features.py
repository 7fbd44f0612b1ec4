import numpy as np
import pytest
from driving import T0, batch, new_engine, run, samples
from hypothesis import given
from hypothesis import strategies as st

from roadpulse.features.sensors import feature_names
from roadpulse.telemetry.frames import pack_frame

NAMES = ("a", "b", "c")


def seconds(messages, **settings):
    """The features of every second, by its end."""
    engine = new_engine(**settings)
    engine.sensing.example_every_ms = 1000
    return {
        row.ts_ms: dict(
            zip(feature_names(row.windows_s, row.channels), np.frombuffer(row.row, "<f4"), strict=True)
        )
        for row in run(sensors=messages, engine=engine).examples
        if hasattr(row, "row")
    }


def readings(rng, count):
    values = rng.normal([0, 1000, 0], [1, 0.5, 1e-4], (count, 3)).astype(np.float32)
    values[rng.random(values.shape) < rng.choice([0, 0.1, 0.99], 3)] = np.nan
    return values


def singles(ts_ms, values):
    return [message | {"ts_ms": int(ts)} for ts, message in zip(ts_ms, samples(values, NAMES), strict=True)]


@given(
    st.integers(5, 100),
    st.floats(0, 0.45),
    st.sampled_from([(5, 30, 120), (2, 6), (3,)]),
    st.integers(0, 2**32),
)
def test_windows_equal_numpy_s(rate_hz, jitter, windows_s, seed):
    rng, count = np.random.default_rng(seed), min(150 * rate_hz, 1500)
    gaps_s = rng.uniform(1, 140, count) * (rng.random(count) < 2 / count)
    steps_s = rng.uniform(1 - jitter, 1 + jitter, count) / rate_hz + gaps_s
    ts_ms, values = T0 + (1000 * steps_s.cumsum()).astype(int), readings(rng, count)
    found = seconds(singles(ts_ms, values), windows_s=windows_s)
    assert list(found) == (np.unique(ts_ms // 1000) * 1000 + 1000).tolist()
    for end_ms in rng.choice(list(found), 6):
        for block_s, window_s in zip((1, *windows_s), windows_s, strict=False):
            start_ms = ((end_ms // 1000 - 1) // block_s + 1) * block_s * 1000 - window_s * 1000
            for name, column in zip(NAMES, values[(ts_ms >= start_ms) & (ts_ms < end_ms)].T, strict=True):
                known = column[~np.isnan(column)].astype(float)
                twins = {"min": np.min, "max": np.max, "range": np.ptp, "mean": np.mean, "std": np.std}
                for statistic, twin in twins.items():
                    expected = twin(known) if len(known) else np.nan
                    close = pytest.approx(expected, abs=2e-6 * np.abs(known).max(initial=0), nan_ok=True)
                    assert found[end_ms][f"{name}:{statistic}_{window_s}s"] == close


@given(st.sampled_from([10, 20, 40, 100, 200]), st.integers(1, 150), st.integers(0, 2**32))
def test_samples_json_frames_and_packed_frames_give_the_same_features(period_ms, frame_rows, seed):
    values = readings(np.random.default_rng(seed), 400)
    parts = [(T0 + at * period_ms, values[at : at + frame_rows]) for at in range(0, 400, frame_rows)]
    frames = [
        {"vehicle_id": "car", "ts_ms": ts_ms, "period_ms": period_ms}
        | {"channels": dict(zip(NAMES, rows.T.tolist(), strict=True))}
        for ts_ms, rows in parts
    ]
    packed = [pack_frame("car", ts_ms, period_ms, NAMES, rows) for ts_ms, rows in parts]
    expected, *others = (
        {ts_ms: np.array(list(row.values())).tobytes() for ts_ms, row in seconds(messages).items()}
        for messages in (samples(values, NAMES, period_ms=period_ms), frames, packed)
    )
    assert len(expected) == 400 * period_ms // 1000
    assert others == [expected, expected]


def faded(values, memory_s):
    averages = [values[0]]
    for count, value in enumerate(values[1:], 2):
        averages.append(averages[-1] + (value - averages[-1]) / min(count, memory_s))
    return np.array(averages)


def test_rhythm_equals_numpy_s():
    values = np.random.default_rng(0).normal(size=(200, 10)).cumsum().reshape(200, 10)
    last = seconds(samples(values.reshape(-1, 1), ["a"]))[T0 + 200_000]
    means = values.mean(axis=1)
    moves = {
        "jitter": values.std(axis=1)[2:],
        "jerk": np.diff(means, 2),
        "step": np.diff(means)[1:],
        "sway": (faded(means, 2) - faded(means, 4))[2:],
        "drift": (faded(means, 4) - faded(means, 12))[2:],
    }
    for name, move in moves.items():
        short, long, own = (faded(np.abs(move) ** 0.5, memory_s)[-1] for memory_s in (20, 60, 600))
        power = faded(move**2, 60)[-1] ** 0.25
        found = [last[f"a:{name}_{view}"] for view in ("20s", "60s", "burst", "vs_own")]
        assert found == pytest.approx([short, long, power / (power + long), short / (short + own)], rel=1e-3)
    assert last["a:step_vs_jerk"] == pytest.approx(
        last["a:step_60s"] / (last["a:step_60s"] + last["a:jerk_60s"])
    )
    assert (last["a:raw"], last["a:coverage"]) == pytest.approx((values[-1, -1], 1))


def test_a_silent_channel_is_forgotten_and_starts_afresh():
    values = np.random.default_rng(0).normal(size=(1500, 2))
    values[:600, 1] *= 100
    values[600:1000, 1] = np.nan
    found = seconds(samples(values, "ab"))
    assert found[T0 + 80_000]["b:jitter_60s"] > 5
    assert np.isnan([found[T0 + 95_000][f"b:{name}"] for name in ("jitter_60s", "raw", "coverage")]).all()
    assert found[T0 + 150_000]["b:jitter_60s"] == pytest.approx(1, abs=0.1)


def test_the_sensor_state_of_30_channels_is_under_13_5_kb():
    engine = new_engine()
    engine.process(sensors=batch("sensors", samples(np.ones((1, 30)), [f"c{i}" for i in range(30)])))
    assert sum(engine.fleet[name][:1].nbytes for name in ("blocks", "sensors", "vigilance")) < 13_500
