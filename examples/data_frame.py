"""Run a data frame through the engine, with no broker."""

from datetime import UTC, datetime, timedelta

import polars as pl

import roadpulse

speeds_mps = pl.Series([20.0] * 60 + [14, 8, 2] + [0] * 10)  # a minute at 72 km/h, then an emergency stop
start = datetime(2024, 6, 4, 10, tzinfo=UTC)
fixes = pl.DataFrame(
    {
        "vehicle_id": "van-1",
        "time": [start + timedelta(seconds=second) for second in range(len(speeds_mps))],
        "latitude": 48 + speeds_mps.cum_sum() / 111_195,
        "longitude": 11.0,
    }
)

results = roadpulse.run(fixes)
print(results.alerts.select("vehicle_id", "kind", "phase", "value"))
print(results.trips.select("distance_m", "safety_score", pl.col("events").struct.field("harsh_brake")))
