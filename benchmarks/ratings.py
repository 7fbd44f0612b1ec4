"""What dropping unrated trips, and what EM, make of simulated rides: `python benchmarks/ratings.py [RUNS]`.

Errors are against the same model fitted to every ride's true rating.
"""

import sys
from typing import get_args

import numpy as np
import polars as pl
from scipy.special import expit

from roadpulse.telemetry.errors import RoadpulseError
from roadpulse.training.mixed.design import Fit
from roadpulse.training.mixed.formula import parse
from roadpulse.training.mixed.terms import Rows
from roadpulse.training.rating import simulate
from roadpulse.training.rating.fit import Ratings, fit_rating
from roadpulse.training.rating.missing import fit_weighted


def measures(fit: Fit, rides: pl.DataFrame) -> np.ndarray:
    """The mean log-odds of a negative rating, the slope in length, and the share of negative ratings."""
    margin = fit.model.margin(Rows(rides))
    return np.array([margin.mean(), fit.coefficients["log(distance_m)"], expit(margin).mean()])


def run(seed: int, skipping: simulate.Skipping) -> dict[str, float]:
    rides = simulate.rides(seed, skipping=skipping)
    formula = parse(simulate.FORMULA, rides.columns)
    whole, seen = (
        Ratings.checked(table, [formula], None, [])
        for table in (rides.with_columns(negative="negative_true"), rides)
    )
    best = measures(fit_rating(whole, formula), rides)
    errors = {"drop": measures(fit_rating(seen, formula), rides) - best}
    try:
        em = fit_weighted(seen, formula)
    except RoadpulseError:
        found = {"refused": 1.0}
    else:
        errors["em"] = measures(em.data, rides) - best
        low, high = em.nonresponse.intervals()["negative"]
        true = 0 if skipping == "at random" else simulate.RATING_EFFECT
        found = {
            "refused": 0.0,
            "warned": bool(em.data.notes),
            "effect": (low + high) / 2,
            "covered": low < true < high,
        }
    names = ("log_odds", "slope", "share")
    return found | {
        f"{how} {name}": x for how, error in errors.items() for name, x in zip(names, error, strict=True)
    }


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 10
    for skipping in get_args(simulate.Skipping):
        means = pl.DataFrame([run(seed, skipping) for seed in range(runs)]).mean().row(0, named=True)
        print(f"{skipping}:", ", ".join(f"{name} {value:.3f}" for name, value in means.items()), flush=True)
