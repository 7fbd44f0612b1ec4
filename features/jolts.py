"""The accelerometer kernel: readings are smoothed, turned to the vehicle's axes, and watched for events."""

import math

import numpy as np

from ..telemetry.units import DAY_MS, G
from . import episodes, mounting
from .episodes import EPISODE
from .events import HARSH, harshness
from .gps_state import STEP, Trace, step_before
from .kernel import Record, Records, kernel, part, record
from .kinematics import ACCELERATION, LATERAL
from .mounting import MOUNTING
from .vectors import VECTOR, ZERO, Vector, load, plus, store

CHANNELS = ("accel_x_mps2", "accel_y_mps2", "accel_z_mps2")
HOLD_MS = 300  # longer than a pothole
SMOOTHING_MS = 150
MAX_READING_MPS2 = 1.6 * G
MAX_GAP_MS = 2500
KEPT_SECONDS = 6
GPS_LAG_MS = 1750  # from the middle of an acceleration to the step that shows it

_SECOND = record(mean=VECTOR, second="i8")
# `sum` adds up the `samples` of the second being filled, and `seconds` keeps the last few for GPS to explain.
ACCELEROMETER = record(
    mounting=MOUNTING, smooth=VECTOR, sum=VECTOR, seconds=(_SECOND, KEPT_SECONDS),
    episodes=(EPISODE, len(HARSH)), step=STEP, clock_ms="i8", run="i8", samples="i4", told="i4",
)  # fmt: skip

UNKNOWN, CALIBRATING, READY = range(3)
# A phase of an episode of kind `code` or, where `phase` is none, `CALIBRATING` or `READY`.
JOLT = record(
    ts_ms="i8", run="i8", episode=EPISODE, value="f8", step=STEP,
    slot="i4", row="i4", code="i4", phase="i4", located="?",
)  # fmt: skip
_DONE = record(messages="i8", jolts="i8")
_MOST_A_SAMPLE = 2 * len(HARSH) + 2


def feel(
    states: np.ndarray,
    messages: np.ndarray,
    values: np.ndarray,
    axes: list[int],
    rules: np.ndarray,
    gps: np.ndarray,
    trace: Trace,
) -> np.ndarray:
    """Run messages through their vehicles' states. `axes` are the columns of `CHANNELS`, or -1."""
    jolts, done = np.empty(256, JOLT), np.zeros(1, _DONE)
    context = gps, trace.past, trace.newest_past
    while not _feel(states, messages, values, np.array(axes), rules, *context, jolts, done):
        jolts = np.concatenate([jolts, np.empty_like(jolts)])
    return jolts[: done["jolts"][0]]


@kernel
def _feel(
    states: Records,
    messages: Records,
    values: np.ndarray,
    axes: np.ndarray,
    rules: Records,
    gps: Records,
    past: Records,
    newest_past: Records,
    jolts: Records,
    progress: Records,
) -> bool:
    """Return False if `jolts` filled up first."""
    done = progress[0]
    while done.messages < len(messages):
        message = messages[done.messages]
        if len(jolts) - done.jolts < _MOST_A_SAMPLE * (message.samples + 1):
            return False
        done.messages += 1
        state, own_gps = states[message.slot], gps[message.slot]
        for k in range(message.samples):
            ts_ms, row = message.ts_ms + round(k * message.period_ms), message.first + k
            reading = _read(values[row], axes[0]), _read(values[row], axes[1]), _read(values[row], axes[2])
            if math.isnan(reading[2]):
                reading = reading[0], reading[1], 0.0
            dt_ms = ts_ms - state.clock_ms
            if math.isnan(reading[0] + reading[1]) or (-DAY_MS < dt_ms < 0 and message.run == state.run):
                continue
            if not 0 <= dt_ms <= MAX_GAP_MS or message.run != state.run:
                _end(state, message, jolts, done)
                _resume(state, message, reading)
            elif ts_ms // 1000 > state.clock_ms // 1000:
                located = step_before(own_gps, past, newest_past[message.slot], ts_ms, state)
                _close_second(state, located)
            state.clock_ms = ts_ms
            _take(state, reading, abs(dt_ms), rules[own_gps.vehicle_class], message, jolts, done)
        if message.end and message.ts_ms + message.samples * message.period_ms >= state.clock_ms:
            _end(state, message, jolts, done)
    return True


@part
def _read(sample: np.ndarray, column: int) -> float:
    value = np.float64(sample[column]) if column >= 0 else math.nan
    return math.copysign(MAX_READING_MPS2, value) if abs(value) > MAX_READING_MPS2 else value


@part
def _resume(state: Record, message: Record, reading: Vector) -> None:
    if message.run != state.run:
        mounting.forget(state.mounting)
        state.run, state.told = message.run, UNKNOWN
    state.samples = 0
    store(state.smooth, reading)


@part
def _take(
    state: Record,
    reading: Vector,
    dt_ms: int,
    rules: Records,
    message: Record,
    jolts: Records,
    done: Record,
) -> None:
    store(state.sum, plus(load(state.sum) if state.samples else ZERO, reading, 1.0))
    state.samples += 1
    smooth = load(state.smooth)
    smooth = plus(smooth, plus(reading, smooth, -1.0), dt_ms / (dt_ms + SMOOTHING_MS))
    store(state.smooth, smooth)
    calibration = READY if state.mounting.ready else CALIBRATING
    if calibration != state.told:
        _end(state, message, jolts, done)
        state.told = calibration
        _note(state, message, calibration, episodes.NOTHING, jolts, done)
    forward_mps2, left_mps2 = mounting.in_vehicle_axes(state.mounting, smooth)
    for kind in range(len(HARSH)):
        value = harshness(kind, forward_mps2, left_mps2)
        phase = episodes.advance(state.episodes[kind], rules[kind], state.clock_ms, value)
        if phase:
            jolt = _note(state, message, kind, phase, jolts, done)
            jolt.value = jolt.value if phase == episodes.END else value


@part
def _close_second(state: Record, located: bool) -> None:
    kept = state.seconds[state.clock_ms // 1000 % KEPT_SECONDS]
    mean, kept.second = plus(ZERO, load(state.sum), 1 / state.samples), state.clock_ms // 1000
    store(kept.mean, mean)
    state.samples = 0
    forward_mps2, left_mps2 = state.step.values[ACCELERATION], state.step.values[LATERAL]
    manoeuvring = located and math.hypot(forward_mps2, left_mps2) > mounting.STEADY_MPS2
    second = (state.step.ts_ms - GPS_LAG_MS) // 1000
    if manoeuvring and state.seconds[second % KEPT_SECONDS].second == second:
        felt = load(state.seconds[second % KEPT_SECONDS].mean)
        mounting.learn_forward(state.mounting, felt, np.float64(forward_mps2), np.float64(left_mps2))
    mounting.learn_up(state.mounting, mean, manoeuvring)


@part
def _end(state: Record, message: Record, jolts: Records, done: Record) -> None:
    for kind in range(len(HARSH)):
        phase = episodes.finish(state.episodes[kind])
        if phase:
            _note(state, message, kind, phase, jolts, done)


@part
def _note(state: Record, message: Record, code: int, phase: int, jolts: Records, done: Record) -> Record:
    jolt = jolts[done.jolts]
    done.jolts += 1
    jolt.ts_ms, jolt.run, jolt.slot, jolt.row = state.clock_ms, state.run, message.slot, message.row
    jolt.code, jolt.phase = code, phase
    jolt.episode, jolt.value = state.episodes[code], state.episodes[code].peak
    return jolt
