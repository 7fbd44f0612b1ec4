import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate

from roadpulse.telemetry.errors import RoadpulseError
from roadpulse.training.mixed.families import Binomial, Tweedie
from roadpulse.training.mixed.laplace import Laplace
from roadpulse.training.mixed.matrix import FIXED, Hessian, Matrix
from roadpulse.training.mixed.shrink import Solution


@pytest.mark.parametrize("name", ["contraception", "verbagg", "fineroot", "fineroot_power_1.3"])
def test_fits_match_lme4_and_glmmtmb(datasets, run, name):
    known = json.loads((datasets / "mixed_models.json").read_text())[name]
    common = [
        next(datasets.glob(f"*/{known['data']}")),
        "--formula",
        known["formula"],
        "--models",
        "m",
        "--json",
    ]
    if "power" in known:
        power = known["power"] if known["power_fixed"] else "estimate"
        fit = json.loads(run("loss", "fit", *common, "--method", "ml", "--power", power).stdout)
        assert (fit["power"], fit["dispersion"]) == pytest.approx(
            (known["power"], known["dispersion"]), rel=1e-3
        )
    else:
        fit = json.loads(run("rating", "fit", *common).stdout)
    assert fit["coefficients"] == pytest.approx(known["coefficients"], abs=0.002)
    assert fit["standard_errors"] == pytest.approx(known["standard_errors"], rel=0.02)
    assert fit["random_sd"] == pytest.approx(known["random_sd"], rel=0.005)
    assert fit["log_likelihood"] == pytest.approx(known["log_likelihood"], abs=0.005)


def random_matrix(rng, sizes):
    variance = np.array([FIXED, FIXED, 0, 0, *np.repeat(1 + np.arange(len(sizes)), sizes)], int)
    codes = [rng.integers(-1, size, 60) for size in sizes]
    return Matrix(rng.normal(size=(60, 4)), codes, sizes, variance, rng.normal(0, 0.1, 60))


@given(st.integers(0, 999), st.lists(st.integers(1, 7), max_size=3))
def test_the_hessian_equals_its_dense_twin(seed, sizes):
    rng = np.random.default_rng(seed)
    matrix = random_matrix(rng, sizes)
    curvature, precisions = rng.random(60), matrix.precisions(rng.uniform(0.1, 2, len(sizes) + 1))
    full = np.hstack([matrix.dense, matrix.indicators.T.toarray()])
    inverse = np.linalg.inv((full.T * curvature) @ full + np.diag(precisions))
    hessian, vector = Hessian(matrix, curvature, precisions), rng.normal(size=len(inverse))
    assert hessian.solve(vector) == pytest.approx(inverse @ vector)
    assert hessian.variances() == pytest.approx(inverse.diagonal())
    assert hessian.margin_variances() == pytest.approx((full @ inverse @ full.T).diagonal())
    assert hessian.log_determinant() == pytest.approx(-np.linalg.slogdet(inverse)[1])


@settings(max_examples=6)
@given(st.integers(0, 999), st.booleans())
def test_the_gradient_is_the_likelihoods_slope(seed, binary):
    rng = np.random.default_rng(seed)
    matrix, y = random_matrix(rng, [3, 6]), 1.0 * (rng.random(60) < 0.4)
    family = (
        Binomial(y)
        if binary
        else Tweedie(y * rng.gamma(2, 1, 60), rng.random(60), 1.4, 1, ("dispersion", "power"))
    )
    laplace = Laplace(matrix, Solution(family, np.zeros(13), np.ones(3)))
    at = np.append(rng.normal(0, 0.3, 5), [value for value, *_ in family.free()])
    slopes = [(laplace(at + step)[0] - laplace(at - step)[0]) / 2e-4 for step in 1e-4 * np.eye(len(at))]
    assert laplace(at)[1] == pytest.approx(slopes, abs=1e-3)


@pytest.mark.parametrize("power", [1.1, 1.3, 1.6])
def test_the_weighted_tweedie_density_sums_to_one(power):
    def density(y):
        family = Tweedie(np.array([y]), np.array([0.4]), power, 0.8)
        return np.exp(family.at(np.log([1.5])).value + family.constant)

    assert density(0.0) + integrate.quad(density, 0, 200, points=[1, 3, 10])[0] == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("negative ~ local_hour + leak + (1|driver_id)", "separation: leak singles out"),
        ("negative ~ local_hour + kind", "separation: kindrare singles out"),
        ("stubborn ~ local_hour + (1|driver_id)", "separation: driver_id"),
        ("negative ~ city", "'city' has a single level, 'Portland'"),
        ("negative ~ (1|city)", "'city' has a single level"),
        ("negative ~ zero", "zero is 0 in every row"),
        ("negative ~ distanse_m", "did you mean 'distance_m'"),
        ("negative ~ distance_m + km", "km is constant, or collinear"),
        ("negative ~ log(weather_rain_mm)", r"log\(weather_rain_mm\) is undefined"),
        ("negative ~ sqrt(city)", "'city' must hold numbers"),
        ("negative ~ (1|trip_id)", "a level for every row"),
        ("negative ~ trip_id", r"write it as \(1\|trip_id\)"),
        ("local_weekday ~ km", "must take two values"),
    ],
)
def test_a_model_that_cannot_be_fitted_names_the_cause_and_is_not_published(
    run, rides, tmp_path, formula, message
):
    table = rides.with_columns(
        leak=pl.col("negative") + pl.col("local_hour") / 100,
        kind=pl.when(~pl.col("negative"), pl.col("local_hour") < 6)
        .then(pl.lit("rare"))
        .otherwise(pl.lit("common")),
        stubborn=pl.col("driver_id") < "d2",
        city=pl.lit("Portland"),
        zero=0,
        km=pl.col("distance_m") / 1000,
    )
    with pytest.raises(RoadpulseError, match=message):
        run("rating", "fit", table, "--formula", formula, "--models", "m")
    assert not (tmp_path / "m").exists()


def test_a_fit_that_is_cut_short_says_that_it_did_not_converge(run, rides, policies):
    for command in (
        ["rating", "fit", rides],
        ["loss", "fit", policies, "--formula", "loss ~ age + (1|district)"],
    ):
        with pytest.raises(RoadpulseError, match=r"did not converge: .* after 1 iterations"):
            run(*command, "--models", "m", "--max-iterations", 1)
