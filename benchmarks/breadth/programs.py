"""Programs that use the Python API, and the bare parse that a replay is set against: `programs.py NAME`."""

import sys
from pathlib import Path

TELEMETRY = Path("fleet/telemetry.jsonl")


def parse() -> None:
    import orjson

    with TELEMETRY.open("rb") as lines:
        for line in lines:
            orjson.loads(line)


def run() -> None:
    import polars as pl

    import roadpulse

    fixes = pl.scan_ndjson(TELEMETRY, infer_schema_length=5000).drop_nulls("lat")
    if roadpulse.run(fixes.select("vehicle_id", "ts_ms", "lat", "lon").collect()).trips.is_empty():
        sys.exit("no trips were found")


def send() -> None:
    import msgspec

    import roadpulse

    decode = msgspec.json.Decoder(roadpulse.Gps).decode
    with TELEMETRY.open("rb") as lines, roadpulse.Client() as client:
        client.send(*(decode(line) for line in lines if b'"lat"' in line))


def subscribe() -> None:
    import roadpulse

    with roadpulse.Client() as client:
        if not sum(1 for _ in client.subscribe(roadpulse.Alertness, from_start=True, idle_s=1)):
            sys.exit("no results came")


{"parse": parse, "run": run, "send": send, "subscribe": subscribe}[sys.argv[1]]()
