import dataclasses
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from driving import T0, batch, drive, new_engine, run, samples

from roadpulse.models.drowsiness import Drowsiness
from roadpulse.replay.options import STANDARD_CHANNELS
from roadpulse.replay.simulator import Fleet
from roadpulse.telemetry.errors import ArtifactError


def blinking(*spells, **fields):
    """Pairs of seconds and eye closure."""
    closure = np.concatenate([np.full(10 * seconds, level) for seconds, level in spells])
    return samples(closure[:, None], ["eye_closure"], **fields)


def states(results):
    return [second.state for second in results.alertness]


def test_an_episode_starts_escalates_and_ends(eyes):
    results = run(sensors=blinking((60, 0.1), (60, 0.6), (60, 0.9), (60, 0.1)), engine=new_engine(eyes))
    assert [(alert.phase, alert.severity) for alert in results.alerts] == [
        ("start", "warning"),
        ("escalate", "critical"),
        ("end", "critical"),
    ]
    for alert, cause_s in zip(results.alerts, (60, 120, 180), strict=True):
        assert 0 < (alert.ts_ms - T0) / 1000 - cause_s < 35
    assert states(results)[:31] == ["calibrating"] * 30 + ["alert"]
    assert results.trips[0].events["drowsiness"] == 1


def test_the_filter_ignores_a_moment(eyes):
    results = run(sensors=blinking((60, 0.1), (4, 1.0), (60, 0.1)), engine=new_engine(eyes))
    assert not results.alerts
    assert 0.2 < max(second.p_drowsy for second in results.alertness) < 0.8


@pytest.mark.parametrize("told_by", ["gps", "channel"])
def test_no_alarm_while_parked(eyes, told_by):
    sleeping = blinking((120, 1.0))
    for message in sleeping if told_by == "channel" else ():
        message["channels"]["speed_mps"] = 0.0
    fixes = drive(np.zeros(125), start_ms=T0 - 5000) if told_by == "gps" else ()
    results = run(fixes, sleeping, new_engine(eyes))
    assert set(states(results)) == {"parked"}
    assert not results.alerts
    assert not [row for row in results.examples if hasattr(row, "row")]


def test_without_a_model_there_is_only_the_label_free_indicator():
    results = run(sensors=blinking((60, 0.1), (60, 0.6)))
    assert {(second.state, second.p_drowsy) for second in results.alertness} == {("untrained", None)}
    assert results.alertness[59].label_free < 0.2 and results.alertness[-1].label_free > 0.7
    assert not results.alerts


def test_a_vehicle_with_none_of_the_model_s_channels_is_untrained(eyes):
    results = run(sensors=samples(np.ones((50, 1)), ["cabin_c"]), engine=new_engine(eyes))
    assert {(s.state, s.p_drowsy, s.label_free) for s in results.alertness} == {("untrained", None, None)}


def test_a_driver_s_own_intercept_follows_them_between_vehicles(eyes):
    model = dataclasses.replace(eyes, params=eyes.params | {"drivers": {"ann": -3.0}})
    messages = [
        message
        for vehicle_id, driver_id in (("1", "ann"), ("2", "bob"), ("3", "ann"))
        for message in blinking((60, 0.6), vehicle_id=vehicle_id, driver_id=driver_id)
    ]
    assert {alert.driver_id for alert in run(sensors=messages, engine=new_engine(model)).alerts} == {"bob"}


@pytest.mark.parametrize("fault", [np.nan, 0, 1e-30, 1e12, 1e30, 1e300])
def test_missing_constant_wild_and_new_channels_still_give_a_score(batch_model, fault):
    values = np.random.default_rng(0).normal(5, 1, (700, 9))
    values[200:, 5:] *= fault
    results = run(sensors=samples(values, [*STANDARD_CHANNELS, "new"]), engine=new_engine(batch_model))
    assert len(results.alertness) == 70
    assert all(0 < second.p_drowsy < 1 for second in results.alertness)


def test_scores_do_not_depend_on_cuts_restores_or_other_vehicles(batch_model):
    fleet = pl.concat(Fleet(vehicles=2, minutes=4, drowsy_share=1, packed=True)).filter(topic="sensors")
    alone = run(sensors=fleet.filter(key="car-1")["value"].to_list(), engine=new_engine(batch_model))
    stranger = samples(np.ones((1, 9)), ["other", *reversed(STANDARD_CHANNELS)])
    engine, seconds = new_engine(batch_model), []
    for part in [stranger, *(part["value"].to_list() for part in fleet.iter_slices(37))]:
        seconds += engine.process(sensors=batch("sensors", part)).alertness
        snapshot, engine = engine.snapshot(), new_engine(batch_model)
        engine.restore_snapshot(snapshot)
    seconds += engine.finish().alertness
    assert len({second.p_drowsy for second in alone.alertness}) > 50
    assert [second for second in seconds if second.vehicle_id == "car-1"] == alone.alertness


@pytest.mark.parametrize("params", [{"dwell_s": 0}, {"intercept": 1e300}, {"drivers": {"ann": "x"}}])
def test_a_malformed_model_is_refused(eyes, params):
    with pytest.raises(ArtifactError):
        Drowsiness(dataclasses.replace(eyes, params=params))


def test_serving_imports_no_learning_library():
    code = "import sys, roadpulse.stream.engine; print(*{'river', 'sklearn', 'lightgbm'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""
