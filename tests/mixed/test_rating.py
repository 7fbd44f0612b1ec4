import json

import numpy as np
import polars as pl
import pytest

from roadpulse.telemetry.errors import RoadpulseError
from roadpulse.training.mixed.formula import parse
from roadpulse.training.rating import simulate
from roadpulse.training.rating.clusters import habits
from roadpulse.training.rating.fit import Ratings, fit_rating
from roadpulse.training.rating.missing import fit_weighted

SHORT = "negative ~ log(distance_m) + (1|driver_id)"


def prepared(table, text=SHORT):
    formula = parse(text, table.columns)
    return Ratings.checked(table, [formula], None, []), formula


def test_drivers_intercepts_lift_the_auc(run, rides):
    table = rides.with_columns(negative="negative_true")
    result = json.loads(
        run("rating", "compare", table, "--formula", SHORT, "--folds", 3, "--json", "--out", "o").stdout
    )
    auc, aic = (np.array([model[name] for model in result["models"]]) for name in ("auc", "aic"))
    assert auc[1:5].min() > auc[[0, 5]].max() + 0.15
    assert aic[1:5].max() < aic[[0, 5]].min() - 100
    assert pl.read_csv("o/time_of_day.csv").shape == (96, 5)
    assert pl.read_csv("o/intercepts.csv").height == 40


def test_em_removes_most_of_the_bias_of_dropping_unrated_trips():
    table = simulate.rides(0)
    whole = fit_rating(*prepared(table.with_columns(negative="negative_true")))
    em = fit_weighted(*prepared(table))
    for name, best in whole.coefficients.items():
        assert abs(em.data.coefficients[name] - best) < abs(em.rated_only.coefficients[name] - best) / 3
    low, high = em.nonresponse.intervals()["negative"]
    assert low < simulate.RATING_EFFECT < high < low + 0.5
    assert not em.data.notes


def test_em_says_so_when_drivers_differ_in_how_often_they_rate(run):
    table = simulate.rides(0, count=4000, drivers=60, skipping="by rating and driver")
    try:
        said = run("rating", "fit", table, "--formula", SHORT, "--missing", "em", "--models", "m").stderr
    except RoadpulseError as error:
        said = str(error)
    assert "non-response model" in said


def test_the_command_prints_both_of_ems_models(run, rides):
    options = ["--missing", "em", "--nonresponse", "log(distance_m)", "--models", "m"]
    fit = json.loads(run("rating", "fit", rides, "--formula", SHORT, *options, "--json").stdout)
    assert list(fit["nonresponse"]["intervals"]) == ["(Intercept)", "log(distance_m)", "negative"]
    assert (fit["rows"], fit["rated_only"]["rows"]) == (3000, rides["negative"].count())


@pytest.mark.parametrize(
    "pair", [("negative", "positive"), ("Thumbs down", "Thumbs up"), ("awful", "good"), ("Y", "N")]
)
def test_a_rating_in_words_models_the_negative_one(rides, pair):
    words = rides.with_columns(pl.col("negative").replace_strict([True, False], list(pair)))
    assert np.array_equal(prepared(words)[0].y, prepared(rides)[0].y, equal_nan=True)


def test_habits_are_counted_by_driver():
    days = np.array([0, 1, 2, 3, 5, 14])
    table = pl.DataFrame({"hour": [8, 8, 12, 17, 9, 23], "length": np.expm1([1, 2, 3, 4, 9, 5])})
    table = table.with_columns(driver=7, start_ms=86_400_000 * days, local_weekday=days % 7)
    expected = ("7", 6, 3, 1 / 6, 3, 9, 2.5, None, 0.4, 0.2, 0.2)
    assert habits(table, "driver", "hour", "length").row(0) == pytest.approx(expected)


@pytest.mark.parametrize("linked", [False, True])
def test_habits_predict_intercepts_only_where_they_are_linked(run, rides, linked):
    grumpy = pl.col("p_true").mean().over("driver_id") > 0.1
    if linked:
        rides = rides.with_columns(local_weekday=5 * grumpy * (pl.int_range(pl.len()) % 2))
    table = rides.with_columns(negative="negative_true")
    result = json.loads(
        run("rating", "clusters", table, "--formula", SHORT, "--clusters", 3, "--json").stdout
    )
    assert (result["r2"]["habits"] > 0.25) == linked
    assert len(result["clusters"]) == 3
    assert result["auc"]["drivers"] > result["auc"]["nobody"] + 0.15
