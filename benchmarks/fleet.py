"""A seeded fleet's messages, a second at a time: clean drives with plain events, and drowsy spells."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
import polars as pl

from roadpulse.telemetry.frames import pack_frame

from .peers.gps import DEGREE_M
from .peers.plan import CHANNELS

RATE_HZ = 10
SAMPLES_A_MESSAGE = {"gps": 1, "sensors": 1, "frames": RATE_HZ}
JOIN_S = 10  # trips begin within this time, and have no event for as long again
CYCLE_S = 60  # a vehicle has one harsh event in each
HARSH_MPS2 = 4.6  # well over the limits, and well under "critical"
SPELL_S, SPELL_SHIFT, DROWSY_EVERY = 20, 2.0, 20
LABEL_S, LABELLED_EVERY = 10, 10


@dataclass(frozen=True)
class Fleet:
    """Each second is a table of `vehicle` (a number), `ts_ms`, `key` and `value`, in order of time."""

    ids: tuple[str, ...]
    seed: int
    start_ms: int

    def seconds(self, kind: str) -> Iterator[pl.DataFrame]:
        rng = np.random.default_rng([self.seed, kind == "gps"])
        makers = {"gps": self._fixes, "sensors": self._samples, "frames": self._frames}
        return (table.select("vehicle", "ts_ms", "key", "value") for table in makers[kind](rng))

    def feedback(self, second: int) -> pl.DataFrame:
        """Some vehicles label each `LABEL_S` of their time, in the second after it ends."""
        to_ms = self.start_ms + 1000 * second
        labels = self._named().with_columns(
            kind=pl.lit("drowsiness"),
            from_ms=to_ms - 1000 * LABEL_S + 1,
            to_ms=to_ms,
            drowsy=self._drowsy(second),
        )
        labels = labels.filter(pl.col("vehicle") % LABELLED_EVERY == 0, to_ms % (1000 * LABEL_S) == 0)
        value = _json("kind", "from_ms", "to_ms", "drowsy")
        return labels.select("vehicle", ts_ms="to_ms", key="key", value=value)

    def _named(self) -> pl.DataFrame:
        name = pl.col("vehicle_id")
        table = pl.DataFrame({"vehicle_id": self.ids}).with_row_index("vehicle")
        return table.with_columns(key=name.cast(pl.Binary), driver_id="d-" + name, trip_id="t-" + name)

    def _drowsy(self, second: int) -> np.ndarray:
        vehicle = np.arange(len(self.ids))
        return (vehicle % DROWSY_EVERY == 0) & ((second + vehicle // DROWSY_EVERY) % CYCLE_S < SPELL_S)

    def _fixes(self, rng: np.random.Generator) -> Iterator[pl.DataFrame]:
        n, named = len(self.ids), self._named()
        lat, lon, heading = rng.uniform(40, 41, n), rng.uniform(-4, -3, n), rng.uniform(0, 2 * np.pi, n)
        speed_mps, first_kind = rng.uniform(20, 23, n), rng.integers(3, size=n)
        joins_s = np.arange(n) % JOIN_S
        calm_s, offset_ms = joins_s + JOIN_S + rng.integers(CYCLE_S, size=n), 10 * rng.integers(100, size=n)
        for second in count():
            cycle, into_s = np.divmod(second - calm_s, CYCLE_S)
            kind = np.where(cycle < 0, -1, (cycle + first_kind) % 3)
            speed_mps += HARSH_MPS2 * (into_s < 2) * np.select([kind == 0, kind == 1], [-1, 1])
            heading += ((kind == 2) & (into_s < 3)) * HARSH_MPS2 / speed_mps
            lat += speed_mps * np.cos(heading) / DEGREE_M
            lon += speed_mps * np.sin(heading) / DEGREE_M / np.cos(np.radians(lat))
            ts_ms = self.start_ms + 1000 * second + offset_ms
            fixes = named.with_columns(ts_ms=ts_ms, lat=lat.round(7), lon=lon.round(7)).filter(
                joins_s <= second
            )
            value = _json("driver_id", "trip_id", "ts_ms", "lat", "lon")
            yield fixes.sort("ts_ms", "vehicle").with_columns(value=value)

    def _readings(self, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each vehicle's first `ts_ms` of the second, and `readings[vehicle, sample, channel]`."""
        n = len(self.ids)
        levels, offset_ms = rng.uniform(-0.5, 0.5, (n, 1, len(CHANNELS))), 10 * (np.arange(n) % 10)
        for second in count():
            readings = rng.random((n, RATE_HZ, len(CHANNELS)), np.float32) + levels.astype(np.float32)
            readings[self._drowsy(second), :, 0] += SPELL_SHIFT
            yield self.start_ms + 1000 * second + offset_ms, readings.round(3)

    def _samples(self, rng: np.random.Generator) -> Iterator[pl.DataFrame]:
        named = self._named()[np.repeat(np.arange(len(self.ids)), RATE_HZ)]
        for first_ms, readings in self._readings(rng):
            channels = pl.DataFrame(readings.reshape(-1, len(CHANNELS)), CHANNELS, orient="row").to_struct()
            ts_ms = (first_ms[:, None] + np.arange(0, 1000, 1000 // RATE_HZ)).ravel()
            samples = named.with_columns(ts_ms=ts_ms, channels=channels)
            value = _json("driver_id", "trip_id", "ts_ms", "channels")
            yield samples.select("vehicle", "ts_ms", "key", value=value).sort("ts_ms", "vehicle")

    def _frames(self, rng: np.random.Generator) -> Iterator[pl.DataFrame]:
        named = self._named()
        ids = named.select("vehicle_id", "driver_id", "trip_id").rows()
        for first_ms, readings in self._readings(rng):
            frames = [
                pack_frame(vehicle_id, ts_ms, 1000 // RATE_HZ, CHANNELS, rows, driver_id, trip_id)
                for (vehicle_id, driver_id, trip_id), ts_ms, rows in zip(
                    ids, first_ms.tolist(), readings, strict=True
                )
            ]
            yield named.with_columns(ts_ms=first_ms, value=pl.Series(frames))


def new_fleet(vehicles: int, seed: int, now_ms: int) -> Fleet:
    """Dated an hour ago. Its first second ends on a multiple of `LABEL_S`, so a short warm-up has labels."""
    start_ms = (now_ms - 3_600_000) // (1000 * LABEL_S) * (1000 * LABEL_S) - 1000
    return Fleet(tuple(f"v{number:05}" for number in range(vehicles)), seed, start_ms)


def _json(*fields: str) -> pl.Expr:
    return pl.struct("vehicle_id", *fields).struct.json_encode().cast(pl.Binary)
