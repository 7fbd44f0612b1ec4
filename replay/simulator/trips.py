"""A fleet's settings, and each vehicle's trips: out from home, and back again."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...telemetry.errors import RoadpulseError
from ...telemetry.units import MINUTE_MS, SECOND_MS
from ..options import STANDARD_CHANNELS, START_MS
from .cabin import MAX_CHANNELS, drowsy_spell
from .chance import stream
from .drivers import FIRST_GUEST, Driver, make_driver
from .motion import RATE_HZ, Motion, drive
from .roads import BLOCK_M, choose_route

PERIOD_MS = SECOND_MS // RATE_HZ
_SHORTEST_MS = 30 * SECOND_MS  # no trip starts this close to the end


@dataclass
class Scenario:
    vehicles: int = 20
    minutes: float = 30.0
    seed: int = 0
    start_ms: int = START_MS
    day: int = 0  # another day has the same drivers, homes and favourite routes, and other trips
    trip_minutes: float = 6.0  # on average
    channels: int = len(STANDARD_CHANNELS)  # 0: GPS alone; more than the standard ones adds noise channels
    drowsy_share: float = 0.35  # of trips, with a drowsy spell
    swap_share: float = 0.08  # of trips, driven by someone else
    gps_noise_m: float = 2.0
    gps_speed: bool = True  # whether fixes carry speed and heading
    feedback: bool = True
    feedback_delay_s: float = 30.0
    packed: bool = False

    def __post_init__(self) -> None:
        check_range("vehicles", self.vehicles, 1, 5000)
        check_range("minutes", self.minutes, 1, 1_000_000)
        check_range("seed", self.seed, 0, 2**63)
        check_range("start_ms", self.start_ms, 0, 2**43)
        check_range("day", self.day, 0, 1_000_000)
        check_range("trip_minutes", self.trip_minutes, 2, 120)
        check_range(
            "channels, unless 0,", self.channels or MAX_CHANNELS, len(STANDARD_CHANNELS), MAX_CHANNELS
        )
        check_range("drowsy_share", self.drowsy_share, 0, 1)
        check_range("swap_share", self.swap_share, 0, 1)
        check_range("gps_noise_m", self.gps_noise_m, 0, 100)
        check_range("feedback_delay_s", self.feedback_delay_s, 0, 1_000_000)

    @property
    def end_ms(self) -> int:
        return self.start_ms + round(self.minutes * MINUTE_MS)


class Trip(NamedTuple):
    keys: tuple[int, int, int, int]  # seed, day, vehicle, the trip's number: they seed all else about it
    vehicle_id: str
    driver_id: str  # who is enrolled
    trip_id: str
    driver: Driver  # who drives
    start_ms: int
    origin_m: np.ndarray
    motion: Motion
    drowsy: np.ndarray

    @property
    def ts_ms(self) -> np.ndarray:
        return self.start_ms + PERIOD_MS * np.arange(len(self.drowsy))

    @property
    def end_ms(self) -> int:
        return self.start_ms + PERIOD_MS * (len(self.drowsy) - 1)


def vehicle_trips(scenario: Scenario, vehicle: int) -> Iterator[Trip]:
    """The trips of `vehicle`, numbered from 1 like its driver. The last is cut short at the end."""
    seed, day = scenario.seed, scenario.day
    home_m = BLOCK_M * stream("home", seed, vehicle).integers(-60, 60, 2)
    rng = stream("schedule", seed, day, vehicle)
    start_ms, numbers = scenario.start_ms + SECOND_MS * int(rng.integers(20)), itertools.count(1)
    while True:
        outward, origin_m = choose_route(rng, seed, vehicle, scenario.trip_minutes), home_m
        for route in (outward, outward.back()):
            if start_ms > scenario.end_ms - _SHORTEST_MS:
                return
            keys = (seed, day, vehicle, next(numbers))
            guest = FIRST_GUEST + int(rng.integers(FIRST_GUEST))
            driver = make_driver(seed, guest if rng.uniform() < scenario.swap_share else vehicle)
            motion = drive(route, driver, stream("drive", *keys))
            drowsy = drowsy_spell(len(motion.x_m), scenario.drowsy_share, rng)
            kept = (scenario.end_ms - start_ms) // SECOND_MS * RATE_HZ + 1
            ids = f"car-{vehicle}", str(vehicle), f"car-{vehicle}_{day}_{keys[-1]}"
            trip = Trip(keys, *ids, driver, start_ms, origin_m, motion.first(kept), drowsy[:kept])
            yield trip
            origin_m = origin_m + np.array([motion.x_m[-1], motion.y_m[-1]])
            start_ms = trip.end_ms + SECOND_MS * math.ceil(scenario.trip_minutes * rng.uniform(5, 15))


def check_range(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise RoadpulseError(f"{name} must be from {least:,} to {most:,}, not {value}")
