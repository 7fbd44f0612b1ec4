import numpy as np
import pytest
from driving import T0, batch, drive, new_engine, run, started

from roadpulse.features.trip.vector import FEATURES
from roadpulse.models.artifact import Artifact
from roadpulse.models.folder import ModelFolder
from roadpulse.models.service import Models
from roadpulse.models.trees import Trees
from roadpulse.stream.archive import Archive, assemble
from roadpulse.stream.engine import Engine
from roadpulse.stream.learning.learner import Learner
from roadpulse.telemetry.settings import Settings
from roadpulse.telemetry.units import DAY_MS, HOUR_MS

CALM = [*range(0, 20, 2), *[20] * 200, *range(20, 0, -2), 0]
ROUGH = [*range(0, 20, 2), *([20] * 20 + [15, 10, *range(10, 20)]) * 7, *range(20, 0, -2), 0]


def test_a_trip_is_found_dated_from_its_last_standstill_and_ended_by_a_stop():
    (trip,) = new_engine().process(batch("gps", drive([0] * 100 + CALM + [0] * 200))).trips
    assert (trip.start_ms, trip.end_ms) == (T0 + 101_000, T0 + 320_000)
    assert (trip.trip_id, trip.distance_m) == (f"car-{trip.start_ms}", sum(CALM))
    assert (trip.features["starts"], trip.features["stops"], trip.safety_score) == (1, 1, 100)


def test_moving_across_the_yard_is_no_trip():
    assert not run(drive([0] * 10 + [3] * 40 + [0] * 400)).trips


@pytest.mark.parametrize("ending", [{"ignition": False}, {"trip_end": True}])
def test_a_trip_ends_at_once_when_the_tracker_says_so(ending):
    *fixes, last = drive(CALM)
    assert len(new_engine().process(batch("gps", [*fixes, last | ending])).trips) == 1


def test_a_given_trip_id_overrides_detection():
    fixes = drive(CALM + [0] * 1200 + CALM)
    results = run([fix | {"trip_id": "a" if i < 1500 else "b"} for i, fix in enumerate(fixes)])
    assert [(trip.trip_id, trip.duration_s) for trip in results.trips] == [
        ("a", 1499),
        ("b", len(fixes) - 1501),
    ]


def test_a_harsh_start_is_reported_once_its_trip_is_found():
    results = run(drive([0] * 20 + [5, 10, 15, *[15] * 60], driver_id="ann"))
    assert started(results) == ["harsh_acceleration"]
    assert {(a.trip_id, a.driver_id) for a in results.alerts} == {(results.trips[0].trip_id, "ann")}


def test_scores_come_every_ten_seconds_and_only_after_enough_distance():
    results = run(drive(ROUGH, trip_id="t"))
    *going, final = results.scores
    assert set(np.diff([score.ts_ms for score in going])) == {10_000} and final.final
    assert all((score.safety_score is None) == (score.distance_m < 500) for score in going)
    assert final.safety_score == pytest.approx(100 - sum(final.factors.values()))
    assert final.factors["harsh_brake"] > 20 and results.trips[0].events["harsh_brake"] == 7
    assert going[-1].recent["max_speed_mps"] == 20


def test_a_second_replay_gives_its_results_again():
    engine, fixes = new_engine(), drive(ROUGH, trip_id="t")
    fixes[-1]["trip_end"] = True
    first, second = (engine.process(batch("gps", fixes, run=replay)) for replay in (1, 2))
    assert len(first.trips) == 1 and not second.rejects
    assert (second.alerts, second.scores, second.trips) == (first.alerts, first.scores, first.trips)


def test_a_long_track_comes_back_whole_from_the_archive():
    archive = Archive()
    archive.add(run(drive([20] * 20_000, trip_id="t")).tracks)
    (whole,) = assemble(archive.since("car", 0))
    assert np.array_equal(whole.track().x_m, 20 * np.arange(20_001))


def signature(margin):
    """One tree with one leaf."""
    leaf = Trees(np.int32([0]), np.int32([-1]), np.float64([margin]), np.int32([0]), np.array([False]))
    arrays = leaf.to_arrays() | {"calibration": np.array([1.0, 0, 0, 0])}
    return Artifact("signature/ann", list(FEATURES), params={"threshold": 0.1}, arrays=arrays)


def test_a_signature_published_in_mid_trip_changes_the_next_score_and_a_bad_one_changes_nothing(tmp_path):
    folder, fixes = ModelFolder(tmp_path), drive(CALM, 0.5, driver_id="ann", trip_id="t")
    engine = Engine(Settings(), Models(folder))

    def after(artifact, from_s, to_s):
        folder.publish(artifact)
        engine.models.refresh()
        results = engine.process(batch("gps", fixes[from_s:to_s]))
        return results.scores[0].p_driver, results.scores[-1].models["signature"], started(results)

    assert engine.process(batch("gps", fixes[:85])).scores[-1].p_driver is None
    assert after(signature(2), 85, 95) == (0.8808, signature(2).version, [])
    assert after(Artifact("signature/ann"), 95, 165) == (0.8808, signature(2).version, [])
    assert after(signature(-3), 165, 175) == (0.04743, signature(-3).version, ["unrecognized_driver"])
    assert engine.models.refused == 1 and engine.finish().trips[0].events["unrecognized_driver"] == 1


def driver_scores(*trips):
    """Each driver's rolling score after trips of (driver, speeds, start), each in another vehicle."""
    models = Models()
    engine, learner = Engine(Settings(), models), Learner(models)
    for i, (driver_id, speeds, start_ms) in enumerate(trips):
        results = run(drive(speeds, 0, start_ms, f"car-{i}", driver_id=driver_id), engine=engine)
        learner.add_examples(results.examples)
        for artifact in learner.learn():
            models.serve(artifact)
    return {driver_id: models.get(f"profile/{driver_id}").score for driver_id, _, _ in trips}, results.trips[
        0
    ]


def test_a_drivers_score_rolls_across_vehicles_and_is_shrunk_while_the_distance_is_small():
    fleet = [("calm", CALM, T0)] * 60
    scores, last = driver_scores(*fleet, ("new", ROUGH, T0), *[("rough", ROUGH, T0 + HOUR_MS)] * 30)
    assert last.safety_score < last.driver_score < scores["new"] - 5 and scores["new"] < scores["calm"]
    assert last.driver_score == pytest.approx(scores["rough"], abs=0.5)


def test_old_trips_fade_from_a_drivers_score():
    rough = [("ann", ROUGH, T0)] * 15
    soon, later = (driver_scores(*rough, *[("ann", CALM, T0 + d * DAY_MS)] * 5)[0]["ann"] for d in (1, 90))
    assert later > soon + 2


def test_a_trip_unlike_its_drivers_others_loses_points_for_that():
    usual = [("ann", CALM, T0)] * 6
    assert (
        driver_scores(*usual)[1].factors["unusual"]
        == 0
        < driver_scores(*usual, ("ann", ROUGH, T0))[1].factors["unusual"]
    )
