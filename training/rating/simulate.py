"""Rides whose ratings have known causes, as many as in W. Jones's study of Ride Report's cyclists."""

from typing import Literal

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import expit

Skipping = Literal["at random", "by rating", "by rating and driver", "by rating and rain"]

FORMULA = (
    "negative ~ log(distance_m) + weather_rain_mm + weather_rain_4h_mm + weather_wind_mps + weather_gust_mps"
    " + weather_temperature_c + cyclic(local_hour) + (1|driver_id)"
)
DRIVER_SD = 1.4
RATING_EFFECT = 1.035  # of a negative rating, on the log-odds of going unrated
START_MS = 1_735_516_800_000  # a Monday
DAYS = 420


def rides(
    seed: int,
    count: int = 25_397,
    drivers: int = 500,
    unrated: float = 0.45,
    skipping: Skipping = "by rating",
) -> pl.DataFrame:
    """`negative` is null where a ride is unrated. `p_true` and `negative_true` are what no fit may see."""
    rng = np.random.default_rng(seed)
    activity, commuter = rng.lognormal(0, 1, drivers), rng.beta(2, 1, drivers)
    driver = rng.choice(drivers, count, p=activity / activity.sum())
    commute = rng.random(count) < commuter[driver]
    hour = np.where(commute, rng.normal(rng.choice([8.2, 17.3], count), 0.9), rng.normal(14, 4.5, count)) % 24
    day = 7 * rng.integers(DAYS // 7, size=count) + rng.integers(np.where(commute, 5, 7))
    length = rng.normal(0, 0.5, drivers)[driver] + rng.normal(0, 0.85, count)
    distance = 300 + 4000 * np.exp(length)
    length = np.log(distance / 4300)

    warmth = (1.3 * np.sin(np.arange(DAYS) / 58) + rng.normal(0, 0.4, DAYS))[day]
    wind = rng.gamma(4, 0.8, DAYS)
    gust = (1.5 * wind + rng.gamma(2, 1, DAYS))[day]
    wet = (rng.random(DAYS) < 0.35)[day]
    rain = wet * rng.gamma(0.6, 1.5, count)
    rain_4h = rain + wet * rng.gamma(1.5, 1.5, count)

    rush = sum(
        np.exp(3 * (np.cos((hour - peak) * np.pi / 6) - 1)) * (abs(hour - peak) < 6) for peak in (8, 17.5)
    )
    margin = -3 - 0.147 * length + 0.142 * warmth + 0.05 * rain + 0.022 * rain_4h + 0.6 * rush
    p_true = expit(margin + rng.normal(0, DRIVER_SD, drivers)[driver])
    negative = rng.random(count) < p_true

    skip = -0.327 * length + 0.139 * warmth + 0.031 * wind[day]
    skip += {
        "at random": 0,
        "by rating": RATING_EFFECT * negative,
        "by rating and driver": RATING_EFFECT * negative + rng.normal(0, 1, drivers)[driver],
        "by rating and rain": RATING_EFFECT * negative * np.where(wet, -1, 2),
    }[skipping]
    level = brentq(lambda level: expit(skip + level).mean() - unrated, -30, 30)
    skipped = pl.Series(rng.random(count) < expit(skip + level))
    return pl.DataFrame(
        {
            "trip_id": [f"t{trip}" for trip in range(count)],
            "driver_id": [f"d{one}" for one in driver],
            "start_ms": START_MS + ((24 * day + hour) * 3_600_000).astype(int),
            "local_hour": hour,
            "local_weekday": day % 7,
            "distance_m": distance,
            "duration_s": distance / rng.uniform(4, 12, count),
            "weather_rain_mm": rain,
            "weather_rain_4h_mm": rain_4h,
            "weather_wind_mps": wind[day],
            "weather_gust_mps": gust,
            "weather_temperature_c": 12 + 6 * warmth,
            "negative": pl.Series(negative).set(skipped, None),
            "negative_true": negative,
            "p_true": p_true,
        }
    )
