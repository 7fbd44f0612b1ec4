"""Our formats, damaged as bytes and, under a valid checksum, as content. Only named errors may come out."""

import hashlib
import struct
from contextlib import suppress

import msgspec
import numpy as np
import pytest
from driving import T0, batch, drive, new_engine, run, samples
from hypothesis import given, settings
from hypothesis import strategies as st

from roadpulse.features.trip.vector import FEATURES
from roadpulse.models import drowsiness
from roadpulse.models.artifact import FORMAT, Artifact
from roadpulse.models.folder import Pointer
from roadpulse.models.service import Models, open_model
from roadpulse.models.terms import Curve, Gap, Number, Term
from roadpulse.models.trees import Trees
from roadpulse.replay.live import LiveInput
from roadpulse.stream import state
from roadpulse.stream.archive import assemble, decode_track
from roadpulse.stream.learning.learner import Learner
from roadpulse.telemetry.errors import ArtifactError, MessageError, StateError
from roadpulse.telemetry.frames import MARKER, pack_frame, unpack_frame

thorough = settings(max_examples=4 * settings().max_examples)
ODD = [None, True, 0, -1, 2, 2**31, 2**63 - 1, -(2**63), 0.5, -1e308, 1e308, "", "a", "\0", b"", b"\xc1"]
ODD += [[], {}, [[]], [0], [-1, -1], [2**40, 2**40], ["a", "a"], {"a": None}]
HEADER_BYTES = len(state.pack(None)) - 1


def damaged(data, value):
    """`value` with some bytes replaced, added, removed or cut off."""
    at, size = data.draw(st.integers(0, len(value))), data.draw(st.sampled_from([0, 1, 1, 4, len(value)]))
    return bytes(value[:at]) + data.draw(st.binary(max_size=4)) + bytes(value[at + size :])


def changed(data, value):
    """`value` with one part, at any depth, replaced, removed or repeated, even inside stored bytes."""
    choose = lambda options: data.draw(st.sampled_from(options))  # noqa: E731
    deeper = choose([True] * 7 + [False])
    if isinstance(value, bytes) and deeper:
        if value.startswith(b"RPST"):
            return bytes(state.pack(changed(data, msgspec.msgpack.decode(value[HEADER_BYTES:]))))
        with suppress(ValueError):
            return msgspec.msgpack.encode(changed(data, msgspec.msgpack.decode(value)))
        return damaged(data, value)
    if not (isinstance(value, list | dict) and value and deeper):
        return choose(ODD)
    key, copy, how = (
        choose(list(value) if isinstance(value, dict) else range(len(value))),
        value.copy(),
        choose(range(9)),
    )
    if how == 8:
        del copy[key]
    elif how == 7 and isinstance(value, list):
        copy.append(value[key])
    else:
        copy[key] = changed(data, value[key])
    return copy


FRAME = pack_frame("car", T0, 100, ["a", "b"], np.ones((30, 2)), "ana", "trip")
BODY_AT = len(FRAME) - 30 * 2 * 4


@thorough
@given(st.data(), st.booleans())
def test_a_damaged_frame_is_used_or_rejected_and_the_next_message_goes_on(data, as_bytes):
    if as_bytes:
        frame = damaged(data, FRAME)
    else:
        header = msgspec.json.encode(changed(data, msgspec.json.decode(FRAME[8:BODY_AT])))
        frame = MARKER + struct.pack("<I", len(header)) + header + FRAME[BODY_AT:]
    results = run(sensors=[frame, *samples(np.ones((15, 1)), ["a"], vehicle_id="next")])
    assert "next" in {second.vehicle_id for second in results.alertness}
    try:
        _, names, body = unpack_frame(frame)
    except MessageError as error:
        assert [reject.reason for reject in results.rejects] in ([error.reason], ["malformed"])
    else:
        assert len(body) % (4 * len(names)) == 0


@pytest.fixture(scope="module")
def stateful():
    """An engine in mid-trip and a learner with something on its shelves, and how to make new ones."""
    engine, learner = new_engine(), Learner(Models())
    fixes = drive(np.array([20.0] * 300 + [12, 4]), driver_id="ana")
    rows = samples(np.random.default_rng(0).normal(size=(1500, 1)), ["a"], period_ms=200)
    results = engine.process(batch("gps", fixes[:100] + fixes[102:] + fixes[100:102]), batch("sensors", rows))
    learner.add_examples([*results.examples, *run(fixes).examples])
    spans = [(T0, T0 + 100_000, True), (T0 + 200_000, T0 + 900_000, False)]
    feedback = [{"kind": "drowsiness", "from_ms": a, "to_ms": b, "drowsy": drowsy} for a, b, drowsy in spans]
    feedback += [{"kind": "weather", "ts_ms": T0}, {"kind": "rating", "trip_id": "1", "negative": True}]
    learner.add_feedback(batch("feedback", [message | {"vehicle_id": "car"} for message in feedback]))
    learner.learn()
    return {
        "engine": (engine.snapshot(), new_engine),
        "learner": (learner.snapshot(), lambda: Learner(Models())),
    }


@pytest.mark.parametrize("kind", ["engine", "learner"])
@given(st.data())
def test_state_whose_bytes_changed_is_always_refused(stateful, kind, data):
    snapshot, new = stateful[kind]
    if (other := damaged(data, snapshot)) != snapshot:
        with pytest.raises(StateError):
            new().restore_snapshot(other)


@pytest.mark.parametrize("kind", ["engine", "learner"])
@thorough
@given(st.data())
def test_changed_state_under_a_valid_checksum_is_refused_or_can_be_stored_again(stateful, kind, data):
    snapshot, new = stateful[kind]
    other, subject = changed(data, snapshot), new()
    try:
        subject.restore_snapshot(other if isinstance(other, bytes) else b"")
    except StateError as error:
        assert "state" in str(error)
    else:
        assert subject.snapshot().startswith(b"RPST")


@pytest.mark.parametrize("shelf", ["examples", "spans"])
def test_a_learners_shelf_that_holds_something_else_is_refused(shelf):
    learner = Learner(Models())
    learner.shelves[shelf].put(("car", 0), msgspec.msgpack.encode({"vehicle_id": 7}))
    with pytest.raises(StateError, match="damaged"):
        Learner(Models()).restore_snapshot(learner.snapshot())


@thorough
@given(st.data())
def test_a_changed_track_is_refused_or_assembled(data):
    other = changed(data, msgspec.msgpack.encode(run(drive(np.full(30, 20.0))).tracks[0]))
    try:
        part = decode_track(other if isinstance(other, bytes) else b"")
    except StateError as error:
        assert "track" in str(error)
    else:
        assert all(len(whole.points) for whole in assemble([part]))


def sound_artifacts():
    stump = [([0], "i4"), ([0, -1, -1], "i4"), ([0.5, -1, 1], "f8"), ([2, 0, 0], "i4"), ([1, 0, 0], "?")]
    trees, number = Trees(*(np.array(*column) for column in stump)), Number("distance_m", "log", (0, 9), 1)
    terms = [Term([number], [1]), Term([Curve(number, [0, 1], [[0], [1]]), Gap("a")], [1])]
    group = {"columns": ["driver_id"], "levels": [["ana"]], "sd": 1, "effects": [0.1], "precisions": [2]}
    rating = {"link": "logit", "intercept": 0, "terms": msgspec.to_builtins(terms), "groups": [group]}
    return [
        drowsiness.to_artifact(["a", "b"], drowsiness.Params(drivers={"ana": 1}), trees=trees),
        Artifact(
            "signature/ana", FEATURES, {}, {"threshold": 0.1}, trees.to_arrays() | {"calibration": np.ones(4)}
        ),
        Artifact("rating", params=rating),
        Artifact("norms", params={"per_km": [1, 1, 1, 1], "mean_score": 80}),
        Artifact("profile/ana", params={"trips": 9, "means": [1, 1, 1, 1], "score": 80}),
        Artifact("weather/car", params={"reports": [{"kind": "weather", "vehicle_id": "car", "ts_ms": T0}]}),
    ]


@pytest.mark.parametrize("sound", sound_artifacts(), ids=lambda artifact: artifact.name)
@settings(max_examples=2 * settings().max_examples)
@given(st.data(), st.sampled_from(["file", "body", "content", "content", "content", "array"]))
def test_a_changed_model_is_refused_or_opened(sound, data, level):
    assert open_model(Artifact.from_bytes(sound.to_bytes())).version == sound.version
    content = msgspec.json.decode(sound.to_bytes())["model"]
    if level == "array" and sound.arrays:
        name = data.draw(st.sampled_from(list(sound.arrays)))
        raw = sound.arrays[name].tobytes()
        content["arrays"][name]["data"] = damaged(data, raw).ljust(len(raw), b"\xff")[: len(raw)]
    body = msgspec.json.encode(changed(data, content) if level == "content" else content)
    body = damaged(data, body) if level == "body" else body
    stored = b'{"format":%d,"sha256":"%s","model":%s}' % (
        FORMAT,
        hashlib.sha256(body).hexdigest().encode(),
        body,
    )
    try:
        artifact = Artifact.from_bytes(damaged(data, stored) if level == "file" else stored)
        assert open_model(artifact).version == artifact.version
    except ArtifactError as error:
        assert "model" in str(error)


@given(st.data())
def test_a_changed_pointer_is_refused_or_names_a_version_that_is_no_path(data):
    sound = msgspec.json.encode(Pointer.to(Artifact("norms"), None))
    for stored in (damaged(data, sound), msgspec.json.encode(changed(data, msgspec.json.decode(sound)))):
        with suppress(ArtifactError):
            assert Pointer.from_bytes(stored).current.isalnum()


LINES = [
    b"$GPRMC,123519,A,4807.038,N,01131.000,E,022.4,084.4,230394,003.1,W*6A",
    b'{"class":"TPV","mode":3,"time":"2024-06-04T10:00:00.000Z","lat":48,"lon":11,"speed":3,"eph":19}',
    b'{"vehicle_id":"car","ts_ms":1700000000000,"period_ms":100,"channels":{"a":[1,2]}}',
    b'{"ts_ms":1700000000000,"lat":48,"lon":11,"driver_id":"ana"}',
]


@thorough
@given(st.data(), st.sampled_from(LINES), st.booleans())
def test_a_damaged_line_in_the_vehicle_is_skipped_rejected_or_used(data, line, as_bytes):
    as_bytes |= line.startswith(b"$")
    other = damaged(data, line) if as_bytes else msgspec.json.encode(changed(data, msgspec.json.decode(line)))
    messages = LiveInput("car", "ana").messages([other])
    results = run(*([m.value for m in messages if m.topic == topic] for topic in ("gps", "sensors")))
    assert len(results.rejects) <= len(messages) <= 1
