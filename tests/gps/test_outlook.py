"""The live loop: trips are fitted on, and the fitted models score the next trips."""

import polars as pl
import pytest
from driving import batch, drive, run
from typer.testing import CliRunner

from roadpulse.cli.main import app
from roadpulse.models.folder import ModelFolder
from roadpulse.models.mixed import MixedModel
from roadpulse.models.service import Models
from roadpulse.stream.engine import Engine
from roadpulse.stream.learning.learner import Learner
from roadpulse.telemetry.settings import Settings
from roadpulse.training.mixed.trips import Trips

RATING = "negative ~ log(distance_m) + weather_rain_mm + (1|driver_id)"
LOSS = "loss_cost ~ weather_rain_mm + (1|driver_id)"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loop")
    data, trips = folder / "past/telemetry.jsonl", folder / "first/trips.jsonl"
    models, claims = ("--models", folder / "models"), ("--claims", folder / "past/truth/claims.csv")
    for words in [
        ("simulate", "--out", folder / "past", "--channels", 0, "--vehicles", 12, "--minutes", 100),
        ("replay", data, "--out", folder / "first"),
        ("rating", "fit", trips, "--feedback", data, "--formula", RATING, *models),
        ("loss", "fit", trips, *claims, "--weight", "distance_m", "--formula", LOSS, *models),
        ("simulate", "--out", folder / "next", "--channels", 0, "--vehicles", 3, "--day", 1),
        ("replay", folder / "next/telemetry.jsonl", "--out", folder / "second", *models),
    ]:
        assert CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).exit_code == 0
    return folder


def test_fitted_models_fill_every_trip_and_its_scores_with_the_weather_joined(folder):
    trips, truth = Trips(folder / "second/trips.jsonl").table, pl.read_csv(folder / "next/truth/trips.csv")
    both = trips.join(truth, "trip_id")
    assert len(both) == len(truth) and both["weather_gust_mps"].equals(both["gust_mps"])
    assert both["p_negative_rating"].is_between(0, 1).fill_null(False).all()
    table = {name: trips[name].to_list() for name in trips.columns}
    expected = MixedModel(ModelFolder(folder / "models").load("loss")).predict(table)
    assert trips["loss_cost"].to_list() == pytest.approx(expected, rel=1e-4)
    scores = pl.read_ndjson(folder / "second/scores.jsonl", infer_schema_length=None).filter(~pl.col("final"))
    assert scores["p_negative_rating"].null_count() < 0.2 * len(scores)


def test_a_rating_moves_its_drivers_intercept_and_no_other(folder):
    lines = (folder / "next/telemetry.jsonl").read_bytes().splitlines()
    fixes, weather = ([line for line in lines if word in line] for word in (b'"lat"', b'"weather"'))

    def outlook_after(negative):
        models = Models(ModelFolder(folder / "models"))
        learner = Learner(models)
        for _ in range(2):
            learner.add_feedback(batch("feedback", weather[:3]))
            for artifact in learner.learn():
                models.serve(artifact)
            results = Engine(Settings(), models).process(batch("gps", fixes))
            first = {trip.driver_id: trip for trip in reversed(results.trips)}
            rating = {"kind": "rating", "vehicle_id": "car-1", "trip_id": first["1"].trip_id}
            learner.add_examples(results.examples)
            learner.add_feedback(batch("feedback", [rating | {"negative": negative}]))
        return first["1"].p_negative_rating, first["2"].p_negative_rating

    (worse, other), (better, same) = outlook_after(True), outlook_after(False)
    assert worse > better and other == same


def test_a_model_of_columns_that_trips_lack_prices_no_trip(tmp_path):
    policies, models = tmp_path / "policies.csv", tmp_path / "models"
    pl.DataFrame({"cost": [0, 0, 5, 0, 9, 3] * 20, "age": range(120)}).write_csv(policies)
    words = ["loss", "fit", str(policies), "--formula", "cost ~ age", "--models", str(models)]
    assert CliRunner().invoke(app, words).exit_code == 0
    (trip,) = run(drive([20] * 60, trip_id="t"), engine=Engine(Settings(), Models(ModelFolder(models)))).trips
    assert "loss" in trip.models and trip.loss_cost is None
