"""What each released format stored still opens whole. `stored/make.py` makes the samples."""

import json
import struct
import zipfile
from pathlib import Path

import msgspec
import numpy as np
import pytest
from cluster import Cluster, until
from driving import drive, new_engine, run, samples

from roadpulse.features.track import Track
from roadpulse.models.artifact import Artifact
from roadpulse.models.folder import ModelFolder
from roadpulse.models.service import KINDS, Models, open_model
from roadpulse.stream import state
from roadpulse.stream.archive import assemble, decode_track
from roadpulse.stream.edge.store import Store
from roadpulse.stream.learning.learner import Learner
from roadpulse.telemetry.errors import ArtifactError, StateError

SPEEDS = np.array(([20.0] * 70 + [14, 8, 2, 0, 0, *range(2, 20, 2)]) * 2)
FIXES = drive(SPEEDS, driver_id="ana", trip_id="stored")
FIXES[-1]["trip_end"] = True
SWAY = np.sin(np.arange(10 * len(SPEEDS)) / 7)[:, None] * [0.1, 0.2, 0.3]
SAMPLES = samples(SWAY, ["accel_x_mps2", "accel_y_mps2", "lane_offset_m"])
CUT_S = 100  # the samples were stored this far into the trip


def answers(folder):
    """What each model in a folder says to a fixed question."""
    trip = {"distance_m": [5000.0], "driver_id": ["1"]}
    track = Track(*np.array([[i, fix["x_m"], fix["y_m"]] for i, fix in enumerate(FIXES)]).T)
    questions = {
        "drowsiness": lambda model: model.margins(model.features, np.ones((1, len(model.features)), "f4"))[0],
        "loss": lambda model: model.predict(trip)[0],
        "norms": lambda model: model.mean_score,
        "profile": lambda model: model.score,
        "rating": lambda model: model.predict(trip)[0],
        "signature": lambda model: model.p_driver(track),
        "weather": lambda model: model._reports[0].temperature_c,
    }
    names = [pointer.name for pointer in folder.pointers()]
    return {name: float(questions[name.partition("/")[0]](open_model(folder.load(name)))) for name in names}


@pytest.fixture(params=sorted(Path(__file__).with_name("stored").glob("*.zip")), ids=lambda path: path.stem)
def sample(request, tmp_path):
    zipfile.ZipFile(request.param).extractall(tmp_path)
    return tmp_path


def expected(sample, what):
    return json.loads((sample / "expected.json").read_text())[what]


def topics(sample):
    return msgspec.msgpack.decode((sample / "topics.msgpack").read_bytes())


def test_every_kind_of_model_answers_as_it_did(sample):
    found = answers(ModelFolder(sample / "models"))
    assert {name.partition("/")[0] for name in found} == set(KINDS)
    assert found == pytest.approx(expected(sample, "models"), rel=1e-4)


def test_the_edge_file_keeps_its_spool_and_its_open_trip(sample):
    store, engine = Store(sample / "edge", 10**6), new_engine()
    store.restore(engine)
    assert [json.loads(record.value)["id"] for record in store.next_to_send()] == expected(sample, "spooled")
    resumed, whole = run(FIXES[CUT_S:], SAMPLES[10 * CUT_S :], engine), run(FIXES, SAMPLES)
    assert [(trip.id, trip.events) for trip in resumed.trips] == [(t.id, t.events) for t in whole.trips]
    assert resumed.tracks[0].points == whole.tracks[0].points
    rows = (np.frombuffer(results.examples[-2].row, "f4") for results in (resumed, whole))
    np.testing.assert_allclose(*rows, rtol=1e-3, atol=1e-5)


def test_tracks_and_the_learner_are_whole(sample):
    stored, learner = topics(sample), Learner(Models())
    wholes = assemble(decode_track(value) for _, value in stored["tracks"])
    assert sorted(whole.trip.id for whole in wholes) == expected(sample, "tracks")
    core, journal = stored["learner-state"][:-1], stored["learner-journal"]
    learner.restore(b"".join(value for _, value in core), b"".join(value[1:] for _, value in journal))
    assert learner.counts() == expected(sample, "learned")


def test_a_worker_goes_on_from_the_checkpoint_on_kafka(sample, kafka):
    with Cluster(kafka, sample, partitions=1) as cluster:
        assert cluster.command("models", "list").returncode == 0  # which makes the topics
        producer = cluster.producer()
        for topic, records in topics(sample).items():
            for key, value in records:
                producer.produce(cluster.prefix + topic, value, key)
        assert producer.flush(60) == 0
        worker = cluster.start().ready()
        until(lambda: worker.metric("roadpulse_model", name="norms"), "the stored model")
        cluster.send("gps", FIXES[CUT_S:])
        ((trip,), (whole,)) = cluster.wait_for("trips"), run(FIXES).trips
    assert (trip["id"], trip["distance_m"]) == (whole.id, pytest.approx(whole.distance_m))


def test_newer_formats_and_other_layouts_are_refused_by_name():
    engine = new_engine()
    run(FIXES, engine=engine)
    core = engine.core()
    with pytest.raises(StateError, match=f"has format {state.FORMAT + 1}"):
        new_engine().restore(core[:4] + struct.pack("<I", state.FORMAT + 1) + core[8:])
    document = state.unpack(core, dict)
    document["columns"]["gps"]["layout"] = "00000000"
    with pytest.raises(StateError, match="'gps' state has another layout"):
        new_engine().restore(state.pack(document))
    with pytest.raises(ArtifactError, match="format 99 is unknown"):
        Artifact.from_bytes(json.dumps(json.loads(Artifact("norms").to_bytes()) | {"format": 99}).encode())
