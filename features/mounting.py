"""Which way an accelerometer points: up from gravity, and forward from its x axis until GPS says better."""

import math

from ..telemetry.units import G
from .kernel import Record, part, record
from .vectors import VECTOR, ZERO, Vector, cross, dot, length, load, plus, store, unit

# `gravity` is the mean of `steady` seconds, and 0 for a device that leaves it out. `evidence` adds up
# the direction in which the device felt what GPS saw. `askew` counts seconds that fit no upright vehicle.
MOUNTING = record(
    gravity=VECTOR, forward=VECTOR, left=VECTOR, evidence=VECTOR, previous=VECTOR,
    steady="i4", askew="i4", ready="?",
)  # fmt: skip

CALIBRATION_S = 15
MEMORY_S = 120
STEADY_MPS2 = 0.5
MOVED_S = 3
TILT_MPS2 = 2.5  # more than this, level with the road, is an event or a device that was moved
PRIOR = 5.0  # what the device's own x axis counts for, in (m/s²)² of evidence
EVIDENCE_KEPT = 0.995


@part
def learn_up(mounting: Record, mean: Vector, manoeuvring: bool) -> None:
    """Take a second's mean reading."""
    weight = length(mean) / G
    if not mounting.ready and weight < 0.5:
        _orient(mounting, (0.0, 0.0, 1.0), ZERO)
        mounting.ready = True
    gravity = load(mounting.gravity)
    if mounting.ready and length(gravity) == 0:
        return
    change = length(plus(mean, load(mounting.previous), -1.0))
    store(mounting.previous, mean)
    mounting.askew = mounting.askew + 1 if mounting.ready and is_tilt(mounting, mean) else 0
    if mounting.askew >= MOVED_S:
        forget(mounting)
    elif change < STEADY_MPS2 and abs(weight - 1) < 0.2 and not manoeuvring:
        offset = plus(mean, gravity, -1.0)
        if mounting.ready and length(offset) > TILT_MPS2:
            return
        mounting.steady = min(mounting.steady + 1, MEMORY_S)
        gravity = plus(gravity, offset, 1 / mounting.steady)
        _orient(mounting, unit(gravity), gravity)
        mounting.ready = mounting.steady >= CALIBRATION_S


@part
def learn_forward(mounting: Record, mean: Vector, forward_mps2: float, left_mps2: float) -> None:
    """Take a second's mean reading, and what GPS saw in that second."""
    if mounting.steady:
        gravity = load(mounting.gravity)
        felt = plus(mean, gravity, -1.0)
        evidence = plus(plus(ZERO, load(mounting.evidence), EVIDENCE_KEPT), felt, forward_mps2)
        store(mounting.evidence, plus(evidence, cross(felt, unit(gravity)), left_mps2))


@part
def in_vehicle_axes(mounting: Record, reading: Vector) -> tuple[float, float]:
    """Forward and left; NaN while calibrating, or if the device itself has turned."""
    if not mounting.ready or is_tilt(mounting, reading):
        return math.nan, math.nan
    return dot(reading, load(mounting.forward)), dot(reading, load(mounting.left))


@part
def is_tilt(mounting: Record, reading: Vector) -> bool:
    """A manoeuvre adds to gravity, at right angles. Turning the device does not lengthen the reading."""
    weight = length(load(mounting.gravity))
    level = math.hypot(dot(reading, load(mounting.forward)), dot(reading, load(mounting.left)))
    moved = length(plus(reading, load(mounting.gravity), -1.0)) > TILT_MPS2
    return (
        weight > 0 and moved and length(reading) - weight < 0.4 * (math.hypot(weight, level) - weight) + 0.01
    )


@part
def forget(mounting: Record) -> None:
    mounting.steady, mounting.askew, mounting.ready = 0, 0, False
    store(mounting.gravity, ZERO)
    store(mounting.evidence, ZERO)


@part
def _orient(mounting: Record, up: Vector, gravity: Vector) -> None:
    ahead = plus(load(mounting.evidence), (1.0, 0.0, -0.01), PRIOR)  # a device on end faces the driver
    forward = unit(plus(ahead, up, -dot(ahead, up))) if length(gravity) else (1.0, 0.0, 0.0)
    store(mounting.gravity, gravity)
    store(mounting.forward, forward)
    store(mounting.left, cross(up, forward))
