import asyncio
import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import msgspec
import numpy as np
import polars as pl
import pytest
from broker import free_port
from driving import T0, drive, on_earth, run, samples
from typer.testing import CliRunner

import roadpulse
from roadpulse.cli.main import app
from roadpulse.stream.files import ResultFiles
from roadpulse.telemetry.results import PUBLIC_TOPICS
from roadpulse.telemetry.schemas import TYPES

FIXES = on_earth(drive(np.array([20.0] * 60 + [14, 8, 2] + [0] * 8)))
SAMPLES = samples(np.ones((200, 1)), ["steering_deg"])


def test_importing_the_package_loads_no_library_and_every_name_can_be_had():
    code = "import sys, roadpulse; print(*{'numpy', 'polars', 'msgspec', 'aiokafka'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
    assert [getattr(roadpulse, name).__name__ for name in dir(roadpulse)] == dir(roadpulse)
    assert not hasattr(roadpulse, "nothing")


@pytest.mark.parametrize("form", [pl.DataFrame, pl.LazyFrame, list])
def test_frames_give_what_the_engine_gives_for_their_messages(form):
    tables, expected = roadpulse.run(form(FIXES), form(SAMPLES)), run(FIXES, SAMPLES)
    for topic in ("alerts", "alertness", "scores", "trips"):
        assert getattr(tables, topic)["id"].to_list() == [r.id for r in getattr(expected, topic)] != []
    assert tables.trips["events"][0] == expected.trips[0].events
    assert tables.rejects.columns == list(roadpulse.Reject.__struct_fields__)


def test_settings_and_reading_options_reach_the_run():
    frame = pl.DataFrame(FIXES).rename({"lat": "breite"})
    options = roadpulse.ReadOptions(columns={"lat": "breite"})
    settings = roadpulse.Settings(classes={"car": roadpulse.Limits(speeding_kmh=50, braking_g=2)})
    assert set(roadpulse.run(frame, settings=settings, options=options).alerts["kind"]) == {"speeding"}


def test_a_frame_that_cannot_be_read_is_named_without_a_temporary_path():
    with pytest.raises(roadpulse.RoadpulseError, match=r"^frame1\S*: no time"):
        roadpulse.run(pl.DataFrame(FIXES).drop("ts_ms"))


def test_parquet_holds_keys_that_appear_late_and_all_else_that_json_lines_hold(tmp_path):
    results = run([*FIXES, b"junk"], SAMPLES)
    results.scores[-1].models = {"norms": "abc"}
    with ResultFiles(tmp_path, "parquet") as files:
        files.write(results)
    assert {path.name for path in tmp_path.iterdir()} == {f"{topic}.parquet" for topic in PUBLIC_TOPICS}
    for topic in PUBLIC_TOPICS:
        sent = json.loads(msgspec.json.encode(getattr(results, topic)))
        assert list(map(known, pl.read_parquet(tmp_path / f"{topic}.parquet").to_dicts())) == list(
            map(known, sent)
        )


def known(record):
    fields = {name: known(value) if isinstance(value, dict) else value for name, value in record.items()}
    return {name: value for name, value in fields.items() if value not in (None, {})}


def test_replay_writes_parquet_when_asked(tmp_path):
    pl.DataFrame(FIXES).write_csv(tmp_path / "in.csv")
    arguments = ["replay", str(tmp_path / "in.csv"), "--out", str(tmp_path), "--format", "parquet"]
    assert "trips.parquet" in CliRunner().invoke(app, arguments).output
    assert pl.read_parquet(tmp_path / "trips.parquet")["distance_m"][0] == pytest.approx(1224, rel=0.01)


def test_the_schemas_hold_for_real_messages_and_refuse_what_the_engine_refuses(tmp_path):
    assert CliRunner().invoke(app, ["schema", "--out", str(tmp_path)]).exit_code == 0
    results = json.loads(msgspec.json.encode(run([*FIXES, b"junk"], SAMPLES)))
    rating = {"kind": "rating", "vehicle_id": "car", "trip_id": "1", "negative": True}
    inputs = {"gps": FIXES, "sensors": SAMPLES, "feedback": [rating]}
    for topic, messages in (inputs | {topic: results[topic] for topic in PUBLIC_TOPICS}).items():
        schema = json.loads((tmp_path / f"{topic}.schema.json").read_text())
        jsonschema.Draft202012Validator.check_schema(schema)
        validator = jsonschema.Draft202012Validator(schema)
        assert {validator.is_valid(message) for message in messages} == {True}, topic
        assert not validator.is_valid(messages[0] | {"vehicle_id": 7})
    wrong = [FIXES[0] | {"lat": 91}, FIXES[0] | {"lon": None}]
    assert not any(map(jsonschema.Draft202012Validator(roadpulse.json_schema("gps")).is_valid, wrong))
    assert len(run(wrong).rejects) == len(wrong)


def test_a_client_sends_packed_frames_and_feedback_and_gets_typed_results_inside_an_event_loop(working):
    async def notebook():
        with roadpulse.Client(settings=working.settings) as client:
            seconds = client.subscribe(roadpulse.Alertness)
            frame = roadpulse.pack_frame("cab", T0, 100, ["steering_deg"], np.ones((35, 1)))
            client.send(frame, roadpulse.RatingFeedback("cab", "trip", np.True_))
            live = [next(seconds) for _ in range(3)]
            return live, list(client.subscribe(roadpulse.Alertness, from_start=True, idle_s=0))

    live, again = asyncio.run(notebook())
    assert [(second.vehicle_id, second.ts_ms - T0) for second in live] == [
        ("cab", 1000 * i) for i in (1, 2, 3)
    ]
    assert again == live
    assert working.read("feedback")[0]["negative"] is True


def test_a_client_without_a_broker_says_so():
    with pytest.raises(roadpulse.RoadpulseError, match="is it running"):
        roadpulse.Client(f"127.0.0.1:{free_port()}")


@pytest.mark.parametrize("topic", TYPES)
def test_the_manual_names_every_field(topic):
    manual = (Path(__file__).parents[2] / "docs/messages.md").read_text()
    fields = {name for kind in roadpulse.json_schema(topic)["$defs"].values() for name in kind["properties"]}
    assert [name for name in fields if f"`{name}`" not in manual and f'"{name}"' not in manual] == []
