"""Writing simulated data: as messages, and in the layouts of the AXA and Ford data sets."""

from pathlib import Path

import numpy as np
import polars as pl

from ...telemetry.errors import RoadpulseError
from ..files import naming
from ..finding import TRUTH_FOLDER
from ..formats.ford import CHANNELS
from .cabin import MAX_CHANNELS, drowsy_spell, sense
from .chance import stream
from .drivers import FIRST_GUEST, make_driver
from .fleet import Fleet
from .motion import Motion, drive, received
from .roads import choose_route
from .trips import Scenario, check_range

_FORD_ROWS = 1209
_FORD_SIGNALS = ("V1", "V2", "E4", "E1", "E2", "V11", "E5", "P1")  # where the standard channels go
_FORD_CONSTANTS = ("P8", "V7", "V9")


def write_jsonl(fleet: Fleet, out: Path) -> None:
    """Write `telemetry.jsonl`, and the truth as `truth/<table>.csv`."""
    if fleet.packed:
        raise RoadpulseError("packed frames are binary, and cannot be written as JSON lines")
    with naming(out):
        (out / TRUTH_FOLDER).mkdir(parents=True, exist_ok=True)
        with (out / "telemetry.jsonl").open("wb") as file:
            for frame in fleet:
                file.write(b"\n".join(frame["value"].to_list()) + b"\n")
        for name, table in fleet.truth()._asdict().items():
            table.write_csv(out / TRUTH_FOLDER / f"{name}.csv")


def write_axa(
    out: Path,
    drivers: int = 5,
    trips: int = 200,
    seed: int = 0,
    impostor_share: float = 0.1,
    trip_minutes: float = Scenario.trip_minutes,
) -> None:
    """Write `drivers/<driver>/<trip>.csv` and `truth.csv`. The drivers are those of a Fleet of that seed."""
    Scenario(drivers, seed=seed, trip_minutes=trip_minutes)
    check_range("trips", trips, 1, 100_000)
    check_range("impostor_share", impostor_share, 0, 1)
    truth = []
    with naming(out):
        if (out / "drivers").exists():
            raise RoadpulseError(f"{out / 'drivers'} exists already; old trips would mix with the new")
        for driver in range(1, drivers + 1):
            (folder := out / "drivers" / str(driver)).mkdir(parents=True)
            rng = stream("axa", seed, driver)
            for trip, genuine in enumerate(rng.permutation(trips) >= round(trips * impostor_share), 1):
                who = driver if genuine else FIRST_GUEST + int(rng.integers(FIRST_GUEST))
                text = _anonymised(_one_trip(seed, who, trip_minutes, rng), rng)
                (folder / f"{trip}.csv").write_bytes(text)
                truth.append((f"{driver}_{trip}", int(genuine)))
        pl.DataFrame(truth, ["driver_trip", "genuine"], orient="row").write_csv(out / "truth.csv")


def write_ford(out: Path, train_trials: int = 500, test_trials: int = 100, seed: int = 0) -> None:
    """Write `fordTrain.csv`, `fordTest.csv` and `Solution.csv`. The defaults give the real files' size."""
    Scenario(seed=seed)
    check_range("train_trials", train_trials, 1, 100_000)
    check_range("test_trials", test_trials, 1, 100_000)
    with naming(out):
        out.mkdir(parents=True, exist_ok=True)
        with (
            (out / "fordTrain.csv").open("wb") as train,
            (out / "fordTest.csv").open("wb") as test,
            (out / "Solution.csv").open("wb") as solution,
        ):
            for trial in range(train_trials):
                _trial(seed, 0, trial).write_csv(train, include_header=not trial, line_terminator="\r\n")
            for trial in range(test_trials):
                rows = _trial(seed, 1, trial)
                indicator = np.where(
                    stream("public", seed, trial).uniform(size=rows.height) < 0.3, "Public", "Private"
                )
                answers = rows.select(
                    "TrialID", "ObsNum", Prediction="IsAlert", Indicator=pl.Series(indicator)
                )
                for table, file in ((rows.with_columns(IsAlert=pl.lit("?")), test), (answers, solution)):
                    table.write_csv(file, include_header=not trial, line_terminator="\r\n")


def _one_trip(seed: int, driver: int, minutes: float, rng: np.random.Generator) -> Motion:
    route = choose_route(rng, seed, driver, minutes)
    return drive(route.back() if rng.uniform() < 0.5 else route, make_driver(seed, driver), rng)


def _anonymised(motion: Motion, rng: np.random.Generator) -> bytes:
    """An AXA file: the path from the origin, turned and perhaps mirrored, to a tenth of a metre."""
    x_m, y_m = received(motion, rng, Scenario.gps_noise_m)
    path = (x_m + 1j * rng.choice([-1, 1]) * y_m) * np.exp(2j * np.pi * rng.uniform())
    return b"x,y\n" + b"%.1f,%.1f\n" * len(path) % tuple((path - path[0]).view(float).tolist())


def _trial(seed: int, part: int, trial: int) -> pl.DataFrame:
    """Five trials a driver; no driver is in both parts."""
    rng, driver = stream("ford", seed, part, trial), 1 + part + trial // 5 * 2
    motion = _one_trip(seed, driver, 6, rng).first(_FORD_ROWS)
    drowsy = drowsy_spell(len(motion.x_m), 0.85, rng)
    values = sense(motion, make_driver(seed, driver), drowsy, MAX_CHANNELS, rng)
    order = [*_FORD_SIGNALS, *(name for name in CHANNELS if name not in _FORD_SIGNALS)]
    channels = dict(zip(order, values.T, strict=True)) | dict.fromkeys(_FORD_CONSTANTS, 0)
    counters = {"TrialID": trial, "ObsNum": np.arange(len(drowsy)), "IsAlert": (~drowsy).astype(int)}
    return pl.DataFrame(counters | {name: channels[name] for name in CHANNELS})
