"""What the benchmark tells a peer: JSON in the variable `BENCH_PLAN`."""

import gc
import os

import msgspec

CHANNELS = tuple(f"ch{i:02}" for i in range(30))
MARKER = "marker-"  # how the ids of the vehicles that close a round begin


class Plan(msgspec.Struct):
    broker: str
    name: str  # of the group or application
    kind: str
    source: str
    sink: str
    partitions: int
    checkpoint_s: int
    folder: str
    weights: list[float]  # of each channel's min, then of each max, then of each range
    intercept: float


def begin() -> Plan:
    """Read the plan, and give the garbage collector the setting that roadpulse's worker gives it."""
    gc.set_threshold(100_000, 20, 20)
    return msgspec.json.decode(os.environ["BENCH_PLAN"], type=Plan)
