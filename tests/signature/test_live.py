import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from roadpulse.cli.main import app
from roadpulse.features.track import Track
from roadpulse.models.artifact import Artifact
from roadpulse.models.folder import ModelFolder
from roadpulse.models.signature import Signature
from roadpulse.models.trees import probability
from roadpulse.replay.simulator.layouts import write_axa
from roadpulse.telemetry.errors import ArtifactError, RoadpulseError
from roadpulse.training.signature.identify import identify
from roadpulse.training.signature.inputs import axa_tracks
from roadpulse.training.signature.train import looks, train_signatures


@pytest.fixture(scope="module")
def halves(tmp_path_factory):
    folder = tmp_path_factory.mktemp("honest")
    write_axa(folder, drivers=3, trips=100, impostor_share=0, trip_minutes=5)
    trips = list(axa_tracks([folder / "drivers"]))
    return trips[::2], trips[1::2]


@pytest.fixture(scope="module")
def artifacts(halves):
    trained = train_signatures(halves[0], false_alarm_rate=0.1)
    return {each.name[-1]: Artifact.from_bytes(each.to_bytes()) for each in trained}


def until(track, age_s):
    return Track(*(column[track.t_s <= age_s] for column in track))


def scored(artifacts, trips, score):
    signatures = {driver: Signature(artifact) for driver, artifact in artifacts.items()}
    pairs = [(trip.driver_id == d, score(s, trip.track)) for d, s in signatures.items() for trip in trips]
    own, scores = np.array([pair for pair in pairs if pair[1] is not None]).T
    return own == 1, scores


def test_p_driver_is_calibrated_and_sharpens_as_a_trip_goes_on(artifacts, halves):
    early = scored(artifacts, halves[1], lambda signature, track: signature.p_driver(until(track, 60)))
    own, p = scored(artifacts, halves[1], Signature.p_driver)
    assert roc_auc_score(own, p) > max(roc_auc_score(*early), 0.9)
    assert p[own].mean() + p[~own].mean() == pytest.approx(1, abs=0.07)


def test_alerts_keep_their_false_alarm_rate_on_new_trips(artifacts, halves):
    def alerts(signature, track):
        return probability(signature.log_odds(looks(track)["vectors"])).min() < signature.threshold(60)

    own, alerted = scored(artifacts, halves[1], alerts)
    assert alerted[own].mean() < 0.16
    assert alerted[~own].mean() > 0.7
    assert Signature(artifacts["1"]).threshold(59) == 0


def test_training_sees_what_the_stream_will(artifacts, filed):
    signature, track = Signature(artifacts["1"]), until(filed[0].track, 175)
    served = [signature.p_driver(until(track, age_s)) for age_s in (60, 80, 100, 130, 170, 175)]
    assert probability(signature.log_odds(looks(track)["vectors"])) == pytest.approx(served)


@pytest.mark.parametrize("fixes", [0, 1, 500])
def test_a_track_without_driving_has_no_score(artifacts, fixes):
    assert (
        Signature(artifacts["1"]).p_driver(Track(np.arange(fixes, dtype=float), *np.zeros((2, fixes))))
        is None
    )


@pytest.mark.parametrize("damage", [{"features": ["speed"]}, {"params": {"threshold": 2}}, {"arrays": {}}])
def test_a_bad_signature_is_refused(artifacts, damage):
    with pytest.raises(ArtifactError):
        Signature(replace(artifacts["1"], **damage))


def test_serving_imports_no_training_library():
    code = "import sys, roadpulse.models.signature; print({'sklearn', 'lightgbm'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_too_few_trips_mean_no_alerts_or_no_signature_and_the_rest_are_trained(filed, caplog):
    trained = {each.name: Signature(each) for each in train_signatures(filed[25:62])}
    assert [*trained] == ["signature/1", "signature/2"]
    assert trained["signature/1"].threshold(600) == 0 < trained["signature/2"].threshold(600)
    assert "driver '1' raises no alerts: needs 19 trips, has 5" in caplog.text
    assert "driver '3' skipped" in caplog.text
    with pytest.raises(RoadpulseError, match="two named drivers"):
        list(train_signatures(filed[:30]))


def test_identify_names_drivers_or_nobody(artifacts, halves, tmp_path):
    models, trips = ModelFolder(tmp_path), halves[1]
    with pytest.raises(RoadpulseError, match="holds no signatures"):
        identify(trips, models)
    for driver in "12":
        models.publish(artifacts[driver])
    *answers, still = identify([*trips, trips[0]._replace(track=until(trips[0].track, 3))], models)
    expected = [trip.driver_id if trip.driver_id in "12" else None for trip in trips]
    assert (
        np.mean([answer.driver_id == driver for answer, driver in zip(answers, expected, strict=True)]) > 0.75
    )
    assert answers[0].p_unknown + sum(answers[0].likeliest.values()) == pytest.approx(1)
    assert still[1:] == (None, None, {})


def test_the_commands_train_and_then_identify(axa_fleet, tmp_path):
    def run(command, *arguments):
        line = ["signature", command, *map(str, arguments), "--models", str(tmp_path)]
        return CliRunner().invoke(app, line, catch_exceptions=False).stdout

    assert "signature/2" in run("train", axa_fleet / "drivers/1", axa_fleet / "drivers/2", "--jobs", 1)
    answers = json.loads(run("identify", axa_fleet / "drivers/2", "--top", 1, "--json"))
    assert [[*answer["likeliest"]] for answer in answers].count(["2"]) > 24
