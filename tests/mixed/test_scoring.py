import copy
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit

from roadpulse.models.artifact import Artifact
from roadpulse.models.folder import ModelFolder
from roadpulse.models.mixed import MixedModel
from roadpulse.telemetry.errors import ArtifactError
from roadpulse.training.mixed.design import Design
from roadpulse.training.mixed.families import Binomial
from roadpulse.training.mixed.formula import parse
from roadpulse.training.mixed.terms import Rows, Terms

FORMULA = (
    "negative_true ~ spline(log(distance_m)) + cyclic(local_hour) + factor(local_weekday) * weather_rain_mm"
    " + bins(weather_wind_mps, 3) + offset(log1p(weather_gust_mps)) + (1|driver_id)"
)


@pytest.fixture(scope="module")
def fitted(rides):
    design = Design.as_written(Terms(Rows(rides), parse(FORMULA, rides.columns)))
    solution = design.maximum_likelihood(Binomial(1.0 * rides["negative_true"].to_numpy()))
    artifact = Artifact.from_bytes(design.fit(solution).artifact("rating").to_bytes())
    return artifact, MixedModel(artifact), expit(solution.margin(design.matrix))


def score(model, trip, offset=0.0):
    return model.predict({name: [value] for name, value in trip.items()}, offset)[0]


def test_the_served_model_gives_the_solvers_own_probabilities(fitted, rides):
    _, model, expected = fitted
    assert model.predict(rides.to_dict(as_series=False)) == pytest.approx(expected)
    assert score(model, rides.row(7, named=True), 0.5) == pytest.approx(expit(logit(expected[7]) + 0.5))
    assert model.predict({name: [] for name in model.columns}).shape == (0,)


def test_an_unseen_driver_or_level_gets_the_populations_value(fitted, rides):
    artifact, model, _ = fitted
    trip = rides.row(0, named=True)
    population = MixedModel(replace(artifact, params=artifact.params | {"groups": []}))
    for driver in ("stranger", None):
        assert score(model, trip | {"driver_id": driver}) == score(population, trip) != score(model, trip)
    by_day = [
        logit(score(model, trip | {"local_weekday": day})) for day in rides["local_weekday"].unique().sort()
    ]
    mix = np.average(by_day, weights=np.bincount(rides["local_weekday"]))
    assert logit(score(model, trip | {"local_weekday": 9})) == pytest.approx(mix)
    assert len({score(model, trip | {"local_weekday": day}) for day in (2, 2.0, "2", np.int8(2))}) == 1


@pytest.mark.parametrize("distance", [None, float("nan"), float("inf"), 0, -5, "far"])
def test_a_row_without_a_usable_number_is_nan_and_spares_its_neighbours(fitted, rides, distance):
    _, model, expected = fitted
    columns = rides.head(2).to_dict(as_series=False)
    columns["distance_m"][0] = distance
    assert model.predict(columns) == pytest.approx([np.nan, expected[1]], nan_ok=True)
    del columns["distance_m"]
    assert np.isnan(model.predict(columns)).all()


@given(st.floats(0, 24))
def test_the_time_of_day_wraps_at_midnight(fitted, rides, hour):
    today, tomorrow = (
        score(fitted[1], rides.row(0, named=True) | {"local_hour": hour + day}) for day in (0, 24)
    )
    assert today == pytest.approx(tomorrow)


def test_online_updates_follow_a_new_drivers_exact_posterior(fitted, rides):
    artifact, model, _ = fitted
    trips = rides.head(80).with_columns(driver_id=pl.lit("new"))
    margins = logit(model.predict(trips.to_dict(as_series=False)))
    ratings = np.random.default_rng(1).random(80) < expit(margins + 1.5)
    state = (0.0, 0.0)
    for trip, negative in zip(trips.to_dicts(), ratings, strict=True):
        state = model.update(trip, negative, *state)

    grid, prior = np.linspace(-6, 6, 1201), artifact.params["groups"][0]["sd"] ** -2
    p = expit(margins + grid[:, None])
    posterior = np.where(ratings, p, 1 - p).prod(1) * np.exp(-prior * grid**2 / 2)
    assert state[0] == pytest.approx(np.average(grid, weights=posterior), abs=0.05)
    assert state[1] + prior == pytest.approx(1 / np.cov(grid, aweights=posterior, ddof=0), rel=0.2)


def test_a_rating_moves_a_well_known_driver_less_and_an_unscorable_trip_nobody(fitted, rides):
    model, trip = fitted[1], rides.row(0, named=True) | {"driver_id": rides["driver_id"].mode()[0]}
    assert 0 < model.update(trip, True)[0] < model.update(trip | {"driver_id": "new"}, True)[0] / 5
    for broken in ({"driver_id": None}, {"distance_m": None}):
        assert model.update(trip | broken, True, 0.25, 2.0) == (0.25, 2.0)


@given(st.data())
def test_a_damaged_artifact_is_refused_or_still_scores(fitted, rides, data):
    params = parent = copy.deepcopy(fitted[0].params)
    while True:
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
        if not (isinstance(parent[key], dict | list) and parent[key] and data.draw(st.integers(0, 5))):
            break
        parent = parent[key]
    parent[key] = data.draw(st.sampled_from([None, [], [[]], [1.0], "exec", -1, 0, 1e308]))
    try:
        model = MixedModel(Artifact("rating", params=params))
    except ArtifactError as error:
        assert "'rating'" in str(error)
    else:
        assert model.predict(rides.head(3).to_dict(as_series=False)).shape == (3,)


def test_scoring_imports_no_fitting_library():
    code = "import sys, roadpulse.models.mixed; print({'scipy', 'polars', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_predict_keeps_the_table_and_writes_no_spreadsheet_formula(fitted, rides, run, tmp_path):
    ModelFolder(tmp_path / "m").publish(fitted[0])
    table = rides.head(3).with_columns(pl.Series("=note", ["=1+1", "a", "@b"]), change=-1.5)
    run("rating", "predict", table, "--models", "m", "--out", "out.csv")
    out = pl.read_csv("out.csv")
    assert out["prediction"].to_list() == pytest.approx(fitted[2][:3])
    assert (out["'=note"].to_list(), out["change"][0]) == (["'=1+1", "a", "'@b"], -1.5)
