"""The sensor kernel: samples go into windows, and each finished second gives a row of features."""

import functools
from typing import NamedTuple

import numpy as np

from ..telemetry.units import DAY_MS
from . import rhythm, windows
from .gps_state import STEP
from .kernel import Record, Records, kernel, part, record

# Its samples are rows `first` to `first + samples` of the batch's values. `period_ms` is 0 for one sample.
MESSAGE = record(
    ts_ms="i8", period_ms="f8", driver="i8", trip="i8", run="i8", slot="i4", row="i4", first="i4",
    samples="i4", end="?",
)  # fmt: skip
# A session is a run of samples with the same ids and no long gap.
SENSOR_STATE = record(
    clock_ms="i8", leap_ms="i8", second="i8", closed_second="i8", driver="i8", trip="i8", run="i8",
    last_sum="f8", messages="i8", in_session="?", filling="?",
)  # fmt: skip

SECOND, BEGAN, ENDED, LATE, LEAPT = range(5)
# `features` is a second's place in `Ticks.features`. `step` is filled from GPS, where `located`.
TICK = record(ts_ms="i8", run="i8", step=STEP, what="i4", slot="i4", row="i4", features="i4", located="?")
_COUNTS = record(ticks="i8", seconds="i8")
_RHYTHMS = len(rhythm.FEATURES)


class Ticks(NamedTuple):
    """What happened, in order, and `features[second, feature, channel]`."""

    ticks: Records
    features: np.ndarray
    counts: Records


@functools.lru_cache(maxsize=64)
def feature_names(windows_s: tuple[int, ...], channels: tuple[str, ...]) -> tuple[str, ...]:
    """The names in a second's flattened features, such as `lane_offset_m:std_30s`."""
    kinds = (*rhythm.FEATURES, *(f"{name}_{w}s" for w in windows_s for name in windows.STATISTICS))
    return tuple(f"{channel}:{kind}" for kind in kinds for channel in channels)


def blocks_shape(tiers: np.ndarray) -> tuple[int, int]:
    """A vehicle's state for one channel: the open second, the windows' rings, and last its rhythm."""
    return 1 + int(tiers["blocks"].sum()) + rhythm.BLOCKS, windows.BLOCK_ROWS


def roll(
    states: np.ndarray,
    blocks: np.ndarray,
    tiers: np.ndarray,
    messages: np.ndarray,
    values: np.ndarray,
    gap_ms: int,
) -> Ticks:
    """Run messages through their vehicles' windows. A message without samples can only end its session."""
    most = len(values) + 2 * len(messages)
    shape = (_RHYTHMS + len(tiers) * len(windows.STATISTICS), blocks.shape[3])
    ticks, counts = np.empty(most + 3 * len(messages), TICK), np.zeros(1, _COUNTS)
    features = np.empty((len(values) // 6 + 16, *shape), np.float32)
    while True:
        taken = _roll(states, blocks, tiers, messages, values, gap_ms, Ticks(ticks, features, counts))
        if taken == len(messages):
            return Ticks(ticks[: counts[0]["ticks"]], features[: counts[0]["seconds"]], counts)
        messages, features = messages[taken:], np.concatenate([features, np.empty_like(features)])


@kernel
def _roll(
    states: Records,
    blocks: np.ndarray,
    tiers: np.ndarray,
    messages: Records,
    values: np.ndarray,
    gap_ms: int,
    out: Ticks,
) -> int:
    """Return how many messages were taken before the output filled up."""
    for i, message in enumerate(messages):
        if len(out.features) - out.counts[0].seconds < message.samples + 3:
            return i
        state, own = states[message.slot], blocks[message.slot]
        if message.samples and _admit(state, own, tiers, message, gap_ms, out):
            _take(state, own, tiers, message, values, out)
        if message.end and (
            message.run or message.ts_ms + message.samples * message.period_ms >= state.clock_ms
        ):
            _end(state, own, tiers, message, out)
    return len(messages)


@part
def _admit(
    state: Record, blocks: np.ndarray, tiers: np.ndarray, message: Record, gap_ms: int, out: Ticks
) -> bool:
    """End the session if this message is not part of it, and refuse one whose time cannot be right yet."""
    ahead_ms = message.ts_ms - state.clock_ms
    lone_clock = state.messages == 1 and ahead_ms < -gap_ms  # the session's one timestamp was the wrong one
    if message.run != state.run or lone_clock:
        _end(state, blocks, tiers, message, out)
        state.run, state.clock_ms = message.run, 0
        return True
    new_trip = message.trip != 0 and message.trip != state.trip
    if state.messages and ahead_ms > DAY_MS and not new_trip and abs(message.ts_ms - state.leap_ms) > gap_ms:
        state.leap_ms = message.ts_ms
        _tick(message, LEAPT, message.ts_ms, out)
        return False
    new_driver = message.driver != 0 and message.driver != state.driver
    if ahead_ms > gap_ms or (ahead_ms >= 0 and (new_trip or new_driver)):
        _end(state, blocks, tiers, message, out)
    return True


@part
def _take(
    state: Record, blocks: np.ndarray, tiers: np.ndarray, message: Record, values: np.ndarray, out: Ticks
) -> None:
    ts_ms = message.ts_ms
    for k in range(message.samples):
        ts_ms, sample = message.ts_ms + round(k * message.period_ms), values[message.first + k]
        if ts_ms < state.clock_ms or (ts_ms == state.clock_ms and _sum(sample) == state.last_sum):
            continue
        if not state.in_session:
            for block in range(len(blocks)):
                windows.clear(blocks[block])
            state.in_session, state.driver, state.trip, state.messages = True, message.driver, message.trip, 0
            state.closed_second = ts_ms // 1000 - 1
            _tick(message, BEGAN, ts_ms, out)
        if state.filling and ts_ms // 1000 > state.second:
            _close_second(state, blocks, tiers, message, out)
        state.clock_ms, state.filling = ts_ms, True
        state.second = max(ts_ms // 1000, state.closed_second + 1)
        windows.add_sample(blocks, sample)
        rhythm.add_sample(blocks[-rhythm.BLOCKS :], sample)
        if k == message.samples - 1:
            state.last_sum = _sum(sample)
    state.messages += 1
    if ts_ms < state.clock_ms:
        _tick(message, LATE, ts_ms, out)
    elif state.filling and (ts_ms + message.period_ms) // 1000 > state.second:
        _close_second(state, blocks, tiers, message, out)  # a frame says when its next sample is due


@part
def _sum(sample: np.ndarray) -> float:
    """Tells a sample sent again from another with the same timestamp, whatever the order of the channels."""
    total = 0.0
    for value in sample:
        total += value if abs(value) < windows.MAX_READING else 0.0
    return total


@part
def _close_second(state: Record, blocks: np.ndarray, tiers: np.ndarray, message: Record, out: Ticks) -> None:
    used = out.counts[0]
    features, beat = out.features[used.seconds], blocks[-rhythm.BLOCKS :]
    rhythm.close_second(beat, blocks[windows.OPEN_SECOND], state.second - state.closed_second, features)
    rhythm.read(beat, features)
    windows.close_second(blocks, tiers, state.second, state.closed_second)
    windows.read(blocks, tiers, features[_RHYTHMS:])
    state.closed_second, state.filling = state.second, False
    _tick(message, SECOND, (state.second + 1) * 1000, out).features = used.seconds
    used.seconds += 1


@part
def _end(state: Record, blocks: np.ndarray, tiers: np.ndarray, message: Record, out: Ticks) -> None:
    if state.filling:
        _close_second(state, blocks, tiers, message, out)
    if state.in_session:
        state.in_session = False
        _tick(message, ENDED, state.clock_ms, out)


@part
def _tick(message: Record, what: int, ts_ms: int, out: Ticks) -> Record:
    tick = out.ticks[out.counts[0].ticks]
    out.counts[0].ticks += 1
    tick.what, tick.ts_ms, tick.run, tick.slot, tick.row = what, ts_ms, message.run, message.slot, message.row
    return tick
