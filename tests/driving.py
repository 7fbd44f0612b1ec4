"""Short timed sequences of messages, and an engine to run them through."""

import math

import msgspec
import numpy as np

from roadpulse.models.service import Models
from roadpulse.stream.batch import Batch
from roadpulse.stream.engine import Engine
from roadpulse.telemetry.settings import Settings

T0 = 1_700_000_040_000


def drive(speeds, turns_dps=0.0, start_ms=T0, vehicle_id="car", **fields):
    """A fix a second on a plane, from the speed and the turn of each step."""
    heading = np.radians(np.cumsum(np.broadcast_to(turns_dps, len(speeds))))
    x, y = (np.concatenate([[0], np.cumsum(speeds * part(heading))]) for part in (np.cos, np.sin))
    return [
        {"vehicle_id": vehicle_id, "ts_ms": start_ms + 1000 * i, "x_m": east, "y_m": north, **fields}
        for i, (east, north) in enumerate(zip(x.tolist(), y.tolist(), strict=True))
    ]


def on_earth(fixes, lat=48.0, lon=11.0):
    """The same fixes in degrees, around a place."""
    degree_m = 111_195.08
    return [
        {name: value for name, value in fix.items() if name not in ("x_m", "y_m")}
        | {
            "lat": lat + fix["y_m"] / degree_m,
            "lon": (lon + fix["x_m"] / degree_m / math.cos(math.radians(lat)) + 180) % 360 - 180,
        }
        for fix in fixes
    ]


def samples(rows, names, start_ms=T0, period_ms=100, vehicle_id="car", **fields):
    return [
        {"vehicle_id": vehicle_id, "ts_ms": start_ms + period_ms * i, **fields}
        | {"channels": dict(zip(names, row, strict=True))}
        for i, row in enumerate(np.asarray(rows, float).tolist())
    ]


def batch(topic, messages, **fields):
    return Batch(topic, [m if isinstance(m, bytes) else msgspec.json.encode(m) for m in messages], **fields)


def new_engine(*artifacts, **settings):
    models = Models()
    for artifact in artifacts:
        models.serve(artifact)
    return Engine(Settings(**settings), models)


def run(gps=(), sensors=(), engine=None):
    engine = engine or new_engine()
    results = engine.process(batch("gps", gps), batch("sensors", sensors))
    results.extend(engine.finish())
    return results


def started(results):
    return [alert.kind for alert in results.alerts if alert.phase == "start"]
