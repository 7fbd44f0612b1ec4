"""Driving a route: the true motion at 10 Hz, and what a GPS receiver makes of it."""

import math
from typing import NamedTuple

import numba
import numpy as np

from ...telemetry.units import KMH, G
from .chance import smoothed, wander
from .drivers import Driver
from .roads import MOTORWAY_MPS, Route

RATE_HZ = 10
_STEP_S = 1 / RATE_HZ
_LAWFUL_MPS = 114 * KMH  # nobody goes faster unless speeding is planted


class Motion(NamedTuple):
    x_m: np.ndarray  # east of the start
    y_m: np.ndarray
    heading_rad: np.ndarray
    speed_mps: np.ndarray
    curvature: np.ndarray  # 1/m, positive to the left

    @property
    def forward_mps2(self) -> np.ndarray:
        return np.diff(self.speed_mps, prepend=0) * RATE_HZ

    @property
    def left_mps2(self) -> np.ndarray:
        return self.speed_mps**2 * self.curvature

    def first(self, samples: int) -> "Motion":
        return Motion(*(values[:samples] for values in self))


class _Plan(NamedTuple):
    """How each stretch is to be driven. Roads and junctions alternate."""

    length_m: np.ndarray
    curvature: np.ndarray
    cruise_mps: np.ndarray
    exit_mps: np.ndarray
    acceleration_mps2: np.ndarray
    braking_mps2: np.ndarray
    settling_s: np.ndarray
    wait_s: np.ndarray  # at its end


def drive(route: Route, driver: Driver, rng: np.random.Generator) -> Motion:
    plan = _plan(route, driver, rng)
    longest_s = int((plan.length_m / plan.cruise_mps * 1.5 + plan.wait_s + 40).sum())
    waver = 1 + driver.restlessness * smoothed(wander(rng, longest_s, 12), 2).clip(-2, 2)
    samples = _follow(plan, route.heading_rad, waver)
    return Motion(*samples[:, : (samples.shape[1] - 1) // RATE_HZ * RATE_HZ + 1].copy())


def received(motion: Motion, rng: np.random.Generator, noise_m: float) -> tuple[np.ndarray, np.ndarray]:
    """A position a second. A receiver's error drifts over a minute or so, with little jitter."""

    def seen(true_m: np.ndarray) -> np.ndarray:
        error = smoothed(wander(rng, len(true_m), 60), 3) + rng.normal(0, 0.03, len(true_m))
        return true_m + noise_m * error

    return seen(motion.x_m[::RATE_HZ]), seen(motion.y_m[::RATE_HZ])


def _plan(route: Route, driver: Driver, rng: np.random.Generator) -> _Plan:
    """Ordinary driving stays under 0.3 g and planted manoeuvres exceed 0.47 g, so the truth is clear."""
    roads = len(route.length_m)
    mood = rng.lognormal(0, 0.06, 4)

    def usual(level: float) -> np.ndarray:
        return np.minimum(level * rng.lognormal(0, 0.12, roads), 0.29 * G)

    def planted(possible: np.ndarray, boost: float = 1.0) -> np.ndarray:
        return possible & (rng.uniform(size=roads) < boost * driver.harshness)

    stops = rng.uniform(size=roads) < driver.stopping
    stops[-1] = True
    turning = route.turn != 0
    brakes, starts, corners = (
        planted(stops),
        planted(np.roll(stops, 1) & ~np.roll(turning, 1), 2),
        planted(turning & ~stops),
    )
    harsh = G * rng.uniform(0.48, 0.6, (3, roads))
    cruise = np.clip(
        route.limit_mps * driver.pace * mood[0] * rng.lognormal(0, 0.04, roads), 12.5, _LAWFUL_MPS
    )
    cruise = np.where(planted(route.limit_mps == MOTORWAY_MPS, 3), rng.uniform(132, 150, roads) * KMH, cruise)
    lateral = np.where(corners, harsh[2], usual(driver.cornering_mps2 * mood[1]))
    through = np.where(turning, np.sqrt(lateral * route.radius_m), np.minimum(cruise, np.roll(cruise, -1)))
    acceleration, braking = usual(driver.acceleration_mps2 * mood[2]), usual(driver.braking_mps2 * mood[3])
    cut_m = route.radius_m * turning  # of the roads on either side of a turn
    wait_s = stops * rng.uniform(2, 25, roads)
    wait_s[-1] = 3

    def alternate(road: np.ndarray | float, junction: np.ndarray | float) -> np.ndarray:
        pairs = np.empty((roads, 2))
        pairs[:, 0], pairs[:, 1] = road, junction
        return pairs.ravel()[:-1]

    return _Plan(
        length_m=alternate(route.length_m - cut_m - np.roll(cut_m, 1), cut_m * math.pi / 2),
        curvature=alternate(0, route.turn / route.radius_m),
        cruise_mps=alternate(cruise, through),
        exit_mps=alternate(through * ~stops, through),
        acceleration_mps2=alternate(np.where(starts, harsh[0], acceleration), acceleration),
        braking_mps2=alternate(np.where(brakes, harsh[1], braking), braking),
        settling_s=alternate(np.where(starts, 0.3, driver.settling_s), driver.settling_s),
        wait_s=alternate(wait_s, 0),
    )


@numba.njit(cache=True)
def _follow(plan: _Plan, heading: float, waver: np.ndarray) -> np.ndarray:
    """The rows of a Motion. `waver` scales the cruising speed, second by second."""
    out = np.zeros((5, len(waver) * RATE_HZ))
    exits = plan.exit_mps.copy()
    for at in range(len(exits) - 2, -1, -1):  # no faster than the next stretch can brake from
        reach = exits[at + 1] ** 2 + 2 * min(plan.braking_mps2[at + 1], 0.29 * G) * plan.length_m[at + 1]
        exits[at] = min(exits[at], math.sqrt(reach))
    x = y = speed = left_m = 0.0
    count = 2 * RATE_HZ
    out[2][:count].fill(heading)
    for at in range(len(exits)):
        curvature, braking = plan.curvature[at], plan.braking_mps2[at]
        end_heading = heading + curvature * plan.length_m[at]
        east, north = math.cos(heading), math.sin(heading)
        left_m += plan.length_m[at]
        waits, most_push = int(plan.wait_s[at] * RATE_HZ), plan.acceleration_mps2[at]
        while count < out.shape[1] and (left_m > 0 or waits > 0):
            cruise = plan.cruise_mps[at]
            if curvature == 0:
                ceiling = _LAWFUL_MPS if cruise <= _LAWFUL_MPS else math.inf
                cruise = min(max(cruise * waver[count // RATE_HZ], 0.95 * min(cruise, 127 * KMH)), ceiling)
            push = min(max((cruise - speed) / plan.settling_s[at], -0.1 * G), most_push)
            if cruise - speed < 1:  # a harsh start ends once the vehicle is up to speed
                most_push = min(most_push, 0.29 * G)
            room = exits[at] ** 2 + 2 * braking * max(left_m - speed * _STEP_S, 0.0)
            if speed**2 > room:  # once braking has begun, the foot stays off the accelerator
                most_push = 0.0
            speed = max(min(speed + push * _STEP_S, math.sqrt(room)), speed - braking * _STEP_S, 0.0)
            if speed == 0:
                left_m, waits = 0.0, waits - 1
            left_m -= speed * _STEP_S
            if curvature != 0:
                heading = end_heading - curvature * max(left_m, 0.0)
                east, north = math.cos(heading), math.sin(heading)
            x, y = x + east * speed * _STEP_S, y + north * speed * _STEP_S
            for row, value in enumerate((x, y, heading, speed, curvature)):
                out[row, count] = value
            count += 1
        heading = end_heading
    return out[:, :count]
