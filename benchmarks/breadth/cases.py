"""What is timed, and on how much. Within a group, a command reads what the ones before it wrote."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from roadpulse.training.rating.simulate import rides


class Size(NamedTuple):
    vehicles: int  # which drive for ten minutes
    drivers: int
    trips: int  # of each driver
    trials: int
    rides: int
    policies: int


SIZES = {
    "small": Size(2, 3, 12, 5, 1000, 1000),
    "usual": Size(20, 3, 20, 10, 2500, 10_000),
    "ten-times": Size(200, 10, 60, 100, 25_000, 100_000),
}

_LOSS = "policies.csv --formula 'loss_cost ~ age + cover + (1|zone)' --weight years"
HELP, PARSE, TO_FILES = "--help", "python parse", "replay fleet/telemetry.jsonl --out results"
TO_KAFKA, WORKER = "replay fleet/telemetry.jsonl --broker {broker} --speed max", "worker"
# A line is the arguments of `roadpulse` or, after "python", the name of one of programs.py.
ONCE = (HELP, "schema --out schemas", "demo --speed max --minutes 8 --no-page")
GROUPS = {
    "fleet": (
        "simulate --vehicles {vehicles} --minutes 10 --seed {seed} --out fleet",
        PARSE,
        TO_FILES,
        "report results",
        "dashboard results",
        "edge",
        "python run",
        TO_KAFKA,
        WORKER,
        "tail alertness --no-follow --json",
        "webhook --from-start",
        "python subscribe",
        "python send",
    ),
    "signature": (
        "simulate --layout axa --drivers {drivers} --trips {trips} --seed {seed} --out axa",
        "signature train axa --models models",
        "signature identify axa --models models",
        "signature audit axa --out audit.csv",
        "signature evaluate axa --protocol local",
    ),
    "drowsiness": (
        "simulate --layout ford --trips {trials} --seed {seed} --out ford",
        "drowsiness train ford/fordTrain.csv --models models",
        "drowsiness predict ford/fordTest.csv --models models --out ford.csv",
        "drowsiness evaluate ford/fordTrain.csv --no-study",
        "drowsiness select ford/fordTrain.csv",
    ),
    "rating": (
        "rating fit rides.csv --models models",
        "rating fit rides.csv --models models --missing em",
        "rating predict rides.csv --models models --out rated.csv",
        "rating compare rides.csv --folds 3",
        "rating clusters rides.csv",
        "models rollback rating --models models",
        "models list --models models",
        "models publish models --broker {broker}",
    ),
    "loss": (
        f"loss fit {_LOSS} --models models",
        "loss predict policies.csv --models models --out priced.csv",
        f"loss evaluate {_LOSS}",
    ),
}


def write_tables(folder: Path, size: Size, seed: int) -> None:
    rides(seed, size.rides, size.rides // 50).drop("negative_true", "p_true").write_csv(folder / "rides.csv")
    rng, n = np.random.default_rng(seed), size.policies
    age, cover, zone = rng.integers(18, 80, n), rng.integers(3, size=n), rng.integers(n // 100, size=n)
    years = rng.uniform(0.1, 1, n)
    claims = rng.poisson(years * np.exp(-1 - age / 60 + cover / 5 + rng.normal(0, 0.3, n // 100)[zone]))
    policies = pl.DataFrame({"loss_cost": rng.gamma(2 * claims, 600) / years, "years": years, "age": age})
    named = policies.with_columns(
        cover="c" + pl.Series(cover).cast(str), zone="z" + pl.Series(zone).cast(str)
    )
    named.write_csv(folder / "policies.csv")
