"""What really happened on a trip: its events, the weather, how it was rated and what it cost."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from ...telemetry.units import DAY_MS, HOUR_MS, KMH, G
from .chance import stream
from .motion import RATE_HZ
from .trips import PERIOD_MS, Trip


class Truth(NamedTuple):
    trips: pl.DataFrame
    events: pl.DataFrame
    drowsy_spells: pl.DataFrame
    claims: pl.DataFrame


class Weather(NamedTuple):
    rain_mm: float
    rain_4h_mm: float
    wind_mps: float
    gust_mps: float
    temperature_c: float


class Event(NamedTuple):
    kind: str
    from_ms: int
    to_ms: int
    peak: float  # m/s for speeding, else m/s2


class Outcome(NamedTuple):
    distance_m: float
    p_negative: float
    negative: bool
    rated: bool  # whether the rating is sent
    expected_loss: float
    claims: int
    loss: float


def weather(trip: Trip) -> Weather:
    """Each vehicle has its own, which changes by the hour."""
    seed, day, vehicle, _ = trip.keys
    hour = trip.start_ms // HOUR_MS
    hours = [stream("weather", seed, day, vehicle, hour + 3 - back) for back in range(4)]
    rain = [round(rng.exponential(1.5), 1) * (rng.uniform() < 0.25) for rng in hours]
    wind, gusting, warmth = hours[0].gamma(3, 1.3), hours[0].uniform(1.2, 2), hours[0].normal(15, 6)
    return Weather(*(round(value, 1) for value in (rain[0], sum(rain), wind, wind * gusting, warmth)))


def events(trip: Trip) -> list[Event]:
    """Where the true motion passes the default thresholds."""
    forward = trip.motion.forward_mps2
    rules = {
        "harsh_acceleration": (forward, 0.37 * G, 0),
        "harsh_brake": (-forward, 0.38 * G, 0),
        "harsh_corner": (np.abs(trip.motion.left_mps2), 0.38 * G, 0),
        "speeding": (trip.motion.speed_mps, 120 * KMH, 10 * RATE_HZ),
    }
    return [
        Event(kind, *_span_ms(trip, start, stop), round(float(values[start:stop].max()), 2))
        for kind, (values, threshold, least) in rules.items()
        for start, stop in _runs(values > threshold)
        if stop - start >= least
    ]


def outcome(trip: Trip) -> Outcome:
    """A bad trip is more often rated than a good one, so ratings are missing not at random."""
    rng, sky = stream("outcome", *trip.keys), weather(trip)
    km = max(float(trip.motion.speed_mps.sum()) / RATE_HZ / 1000, 0.01)
    rush = math.cos(4 * math.pi * (trip.start_ms - 7 * HOUR_MS) / DAY_MS)  # peaks at 07:00 and 19:00 UTC
    log_odds = (
        -1.8 + trip.driver.grumpiness + 0.5 * math.log(km / 5) + 0.4 * sky.rain_mm + 0.05 * sky.gust_mps
    )
    p_negative = 1 / (1 + math.exp(-log_odds - 0.3 * rush))
    negative = bool(rng.uniform() < p_negative)
    rated = bool(rng.uniform() < (0.85 if negative else 0.47))
    risk = trip.driver.frailty + min(0.8 * len(events(trip)) / km, 2) + trip.drowsy.mean() + 0.1 * sky.rain_mm
    rate = 0.005 * km * math.exp(risk)  # far above real rates, so that a small fleet has claims
    claims = int(rng.poisson(rate))
    loss = round(float(rng.gamma(2, 600, claims).sum()), 2)
    return Outcome(round(km * 1000, 1), p_negative, negative, rated, rate * 1200, claims, loss)


def tabulate(trips: Iterable[Trip]) -> Truth:
    ids = {"vehicle_id": pl.String, "driver_id": pl.String, "trip_id": pl.String}
    span = {"from_ms": pl.Int64, "to_ms": pl.Int64}
    rows, planted, spells = [], [], []
    for trip in trips:
        names = (trip.vehicle_id, trip.driver_id, trip.trip_id)
        driver = str(trip.driver.number)
        rows.append(
            (
                *names,
                driver,
                driver != trip.driver_id,
                trip.start_ms,
                trip.end_ms,
                *weather(trip),
                *outcome(trip),
            )
        )
        planted += [(*names, *event) for event in events(trip)]
        spells += [(*names, *_span_ms(trip, *run)) for run in _runs(trip.drowsy)]
    columns = [*ids, "true_driver_id", "swapped", "start_ms", "end_ms", *Weather._fields, *Outcome._fields]
    table, losses = pl.DataFrame(rows, columns, orient="row"), ("expected_loss", "claims", "loss")
    return Truth(
        table.drop(losses),
        pl.DataFrame(planted, {**ids, "kind": pl.String, **span, "peak": pl.Float64}, orient="row"),
        pl.DataFrame(spells, {**ids, **span}, orient="row"),
        table.select(*ids, *losses),
    )


def _runs(mask: np.ndarray) -> Iterator[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return zip(edges[::2], edges[1::2], strict=True)


def _span_ms(trip: Trip, start: int, stop: int) -> tuple[int, int]:
    return trip.start_ms + start * PERIOD_MS, trip.start_ms + (stop - 1) * PERIOD_MS
