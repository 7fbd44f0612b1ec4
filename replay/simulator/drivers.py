"""Who drives: a style, the baselines of their sensors, and their habits as a rater and a risk."""

from typing import NamedTuple

from ...telemetry.units import G
from .chance import stream

FIRST_GUEST = 1_000_000  # drivers numbered from here are enrolled nowhere


class Driver(NamedTuple):
    number: int
    pace: float  # cruising speed over the limit
    acceleration_mps2: float
    braking_mps2: float
    cornering_mps2: float
    settling_s: float  # how slowly they close in on a cruising speed
    restlessness: float  # how much that speed wavers
    stopping: float  # the share of junctions at which they stop
    harshness: float  # the chance of a harsh manoeuvre, where one is possible
    lane_sway_m: float
    steering_noise_deg: float
    eye_closure: float
    tells: tuple[float, ...]  # how strongly drowsiness shows in lane, steering and eyes
    grumpiness: float  # intercept of the log-odds of a negative rating
    frailty: float  # intercept of the log of the claim rate


def make_driver(seed: int, number: int) -> Driver:
    rng = stream("driver", seed, number)
    temper = rng.uniform()

    def trait(calm: float, wild: float) -> float:
        return calm + (wild - calm) * (0.4 * temper + 0.6 * rng.uniform())

    return Driver(
        number,
        pace=trait(0.88, 1.18),
        acceleration_mps2=G * trait(0.08, 0.25),
        braking_mps2=G * trait(0.10, 0.26),
        cornering_mps2=G * trait(0.12, 0.26),
        settling_s=trait(5.0, 1.5),
        restlessness=rng.uniform(0.01, 0.06),
        stopping=trait(0.55, 0.3),
        harshness=0.01 + 0.25 * temper**3,
        lane_sway_m=0.18 * rng.lognormal(0, 0.2),
        steering_noise_deg=1.2 * rng.lognormal(0, 0.2),
        eye_closure=rng.uniform(0.08, 0.2),
        tells=tuple(rng.uniform(0.4, 1.4, 3).tolist()),
        grumpiness=rng.normal(0, 1.0),
        frailty=rng.normal(0, 0.4),
    )
