"""Fixes per CPU-second through `Engine.process`, with 5,000 vehicles on open trips.

python benchmarks/gps_path.py
"""

import time

import msgspec

from roadpulse.models.service import Models
from roadpulse.stream.batch import Batch
from roadpulse.stream.engine import Engine
from roadpulse.telemetry.settings import Settings

VEHICLES, WARM_S, TIMED_S = 5000, 40, 20


def second(at: int) -> list[bytes]:
    """A fix from each vehicle. They set off over ten seconds, so that their scores are spread out."""
    fix = {"ts_ms": 1_700_000_000_000 + 1000 * at, "lat": 48 + 0.00018 * at, "lon": 11.0, "speed_mps": 20.0}
    return [
        msgspec.json.encode(fix | {"vehicle_id": f"car-{i}", "driver_id": str(i), "trip_id": f"trip-{i}"})
        for i in range(VEHICLES)
        if at >= i % 10
    ]


def rate(batch_size: int) -> float:
    engine = Engine(Settings(), Models())
    for at in range(WARM_S):
        engine.process(Batch("gps", second(at)))
    values = [value for at in range(WARM_S, WARM_S + TIMED_S) for value in second(at)]
    started_s = time.process_time()
    for at in range(0, len(values), batch_size):
        engine.process(Batch("gps", values[at : at + batch_size]))
    return len(values) / (time.process_time() - started_s)


if __name__ == "__main__":
    for batch_size in (5000, 20):
        print(f"batches of {batch_size}: {rate(batch_size):,.0f} fixes per CPU-second")
