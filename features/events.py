"""The episodes found in GPS. To add one: name it, give it a rule, and say which value it watches."""

import math

import numpy as np

from ..telemetry.settings import Limits
from ..telemetry.units import KMH, G
from .episodes import RULE
from .kernel import Record, part
from .kinematics import LATERAL, SPEED

HARSH = ("harsh_acceleration", "harsh_brake", "harsh_corner")
ALERTS = (*HARSH, "speeding", "idling", "long_driving")
KINDS = (*ALERTS, "starts", "high_speed_runs", "turns")  # the last are counted, and raise no alert
ACCELERATING, BRAKING, CORNERING, SPEEDING, IDLING, LONG_DRIVING, MOVING, HIGH_SPEED, TURNING = range(
    len(KINDS)
)

HYSTERESIS = 0.17


def rules(limits: Limits) -> np.ndarray:
    """A `RULE` for each of `KINDS`."""

    def rule(
        start: float, severe: float, hysteresis: float, hold_s: float = 0, release_s: float = 0
    ) -> tuple:
        return start, start * severe, start * (1 - hysteresis), hold_s * 1000, release_s * 1000

    harsh_g = (limits.acceleration_g, limits.braking_g, limits.cornering_g)
    table = [
        *(rule(g * G, 1.5, HYSTERESIS, release_s=2) for g in harsh_g),
        rule(limits.speeding_kmh * KMH, 1.2, 0.05, limits.speeding_s, release_s=5),
        rule(limits.idling_s, 3, 0),
        rule(limits.driving_s, 1.2, 0),
        rule(3, math.inf, 0.8),
        rule(29, math.inf, 0.05, release_s=5),
        rule(1, math.inf, HYSTERESIS, release_s=2),
    ]
    return np.array(table, RULE)


@part
def watched(kind: int, motion: Record, idle_s: float, driving_s: float) -> float:
    """The value that an episode of this kind follows."""
    values = motion.values
    if kind in (SPEEDING, MOVING, HIGH_SPEED):
        return values[SPEED]
    if kind == IDLING:
        return idle_s
    if kind == LONG_DRIVING:
        return driving_s
    if not motion.sharp:
        return 0.0
    if kind == TURNING:
        return abs(values[LATERAL])
    return harshness(kind, motion.forward.proven, motion.sideways.proven)


@part
def harshness(kind: int, forward_mps2: float, sideways_mps2: float) -> float:
    """The value that one of `HARSH` follows."""
    if kind == CORNERING:
        return abs(sideways_mps2)
    return forward_mps2 if kind == ACCELERATING else -forward_mps2
