"""UAH-DriveSet, leaving one driver out: `python benchmarks/drowsiness.py DIR`.

It runs `drowsiness train` and `replay`. Then each drowsy trip is spliced to each of its driver's normal trips
on that road, in both orders.
"""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from roadpulse.cli.main import app
from roadpulse.cli.mixed import print_rows
from roadpulse.cli.options import models_in
from roadpulse.replay.sources import ReadOptions, open_recording
from roadpulse.replay.wire import sensor_messages
from roadpulse.stream.batch import Batch
from roadpulse.stream.engine import Engine
from roadpulse.telemetry.settings import Settings
from roadpulse.training.drowsiness.evaluate import summarise

LANE = ("lane_offset_m", "lane_angle_rad", "road_width_m")
TRIM_MS = 30_000  # off both ends of a spliced trip, so that no stop ends an alert


def replayed(driver: Path, out: Path, *flags: object) -> pl.DataFrame:
    command("replay", driver, "--out", out, "--no-feedback", "--packed", *flags)
    return pl.read_ndjson(out / "alertness.jsonl", infer_schema_length=None).sort("trip_id", "ts_ms")


def command(*words: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        app(list(map(str, words)), standalone_mode=False)


def samples(trip: Path, leave_out: tuple[str, ...]) -> pl.DataFrame:
    messages = pl.concat(open_recording([trip], ReadOptions(leave_out=leave_out))).filter(topic="sensors")
    rows = pl.read_ndjson(b"\n".join(messages["value"]), infer_schema_length=None)
    rows = rows.select(pl.col("ts_ms") - pl.col("ts_ms").min() - TRIM_MS, "channels").unnest("channels")
    return rows.filter(pl.col("ts_ms").is_between(0, pl.col("ts_ms").max() - TRIM_MS))


def delay_s(first: pl.DataFrame, second: pl.DataFrame, models: Path, state: str) -> float:
    """From the splice to `state`: infinite if it never comes, and NaN if it was there already."""
    splice_ms = first["ts_ms"][-1] + 100
    rows = pl.concat([first, second.with_columns(pl.col("ts_ms") + splice_ms)], how="diagonal_relaxed")
    rows = rows.with_columns(pl.col("ts_ms") + 10**12, vehicle_id=pl.lit("car"))
    values = sensor_messages(rows, ReadOptions(packed=True))["value"].to_list()
    seconds = Engine(Settings(), models_in(models)).process(sensors=Batch("sensors", values)).alertness
    times_s = [(second.ts_ms - 10**12 - splice_ms) / 1000 for second in seconds if second.state == state]
    found_s = next((time_s for time_s in times_s if time_s > -1), np.inf)
    return found_s if found_s > 0 else np.nan


def measure(drivers: list[Path], leave_out: tuple[str, ...], scratch: Path) -> None:
    flags = [word for channel in leave_out for word in ("--leave-out", channel)]
    timelines, delays = {}, {"drowsy": [], "alert": []}
    for driver in drivers:
        models = scratch / driver.name
        command("drowsiness", "train", *sorted(set(drivers) - {driver}), "--models", models, *flags)
        alerting = pl.col("state") == "drowsy"
        timelines[driver.name] = replayed(driver, scratch / "out", "--models", models, *flags).select(
            "ts_ms",
            "p_drowsy",
            replayed(driver, scratch / "out", *flags)["label_free"],
            driver="driver_id",
            trip="trip_id",
            drowsy=pl.col("trip_id").str.contains("DROWSY"),
            alerting=alerting,
            alert=alerting & ~alerting.shift(fill_value=False),
        )
        for trip in driver.glob("*DROWSY*"):
            drowsy = samples(trip, leave_out)
            for other in driver.glob(f"*NORMAL*-{trip.name.rpartition('-')[2]}"):
                normal = samples(other, leave_out)
                delays["drowsy"].append(delay_s(normal, drowsy, models, "drowsy"))
                delays["alert"].append(delay_s(drowsy, normal, models, "alert"))
    timelines["all"] = pl.concat(timelines.values())
    summaries = {name: summarise(timeline) for name, timeline in timelines.items()}
    print_rows(["driver", *summaries["all"]], [(name, *row.values()) for name, row in summaries.items()])
    print_rows(
        ["spliced into", "splices", "there already", "never", "median delay, s"],
        [(to, len(s), np.isnan(s).sum(), np.isinf(s).sum(), np.nanmedian(s)) for to, s in delays.items()],
    )


if __name__ == "__main__":
    for left_out in ((), LANE):
        print("Without" if left_out else "With", "lane channels", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            measure(sorted(Path(sys.argv[1]).glob("D[0-9]*")), left_out, Path(folder))
