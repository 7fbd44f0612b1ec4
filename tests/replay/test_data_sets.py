import json
import shutil

import numpy as np
import polars as pl
import pytest

from roadpulse.replay.options import START_MS
from roadpulse.replay.sources import axa_trips, open_recording
from roadpulse.telemetry.errors import RoadpulseError
from roadpulse.telemetry.frames import unpack_frame


@pytest.fixture
def drivers(write, tmp_path):
    for driver, trip, fixes in [(1, 1, 5), (1, 2, 3), (1, 10, 8), (2, 1, 4)]:
        write(f"drivers/{driver}/{trip}.csv", "x,y\n" + "".join(f"{n}.5,{-n}\n" for n in range(fixes)))
    return tmp_path / "drivers"


def ford(labels, trials=(0,)):
    rows = (f"{trial},{n},{label},{n},0.5\r\n" for trial in trials for n, label in enumerate(labels))
    return "TrialID,ObsNum,IsAlert,P1,V11\r\n" + "".join(rows)


def test_an_axa_trip_is_its_own_vehicle_and_ends(drivers, messages):
    first, _, last = messages(drivers / "1" / "2.csv")
    ids = {"vehicle_id": "1_2", "trip_id": "1_2", "driver_id": "1"}
    assert first == {**ids, "ts_ms": START_MS, "x_m": 0.5, "y_m": 0}
    assert last == {**ids, "ts_ms": START_MS + 2000, "x_m": 2.5, "y_m": -2, "trip_end": True}


def test_a_zip_and_driver_folders_read_like_the_whole_folder(drivers, frame, tmp_path):
    shutil.make_archive(tmp_path / "all", "zip", tmp_path, "drivers")
    assert frame(tmp_path / "all.zip").equals(frame(drivers))
    assert frame(drivers / "1", drivers / "2", drivers / "2").equals(frame(drivers))


def test_concurrency_changes_the_interleaving_and_no_message(drivers, frame):
    alone, together = frame(drivers, concurrency=1), frame(drivers)
    assert alone["key"].rle().struct.field("value").to_list() == ["1_1", "1_2", "1_10", "2_1"]
    assert together["due_ms"].max() == 7000
    by_vehicle = [f.drop("due_ms").sort("key", maintain_order=True) for f in (alone, together)]
    assert by_vehicle[0].equals(by_vehicle[1])


def test_axa_arrays_come_in_numeric_order(drivers, write):
    write("drivers/2/1.csv", "Y;X;Remarks\n2,5;1;ok\n")
    trips = list(axa_trips([drivers]))
    assert [trip[:2] for trip in trips] == [("1", "1"), ("1", "2"), ("1", "10"), ("2", "1")]
    assert (trips[-1].x.tolist(), trips[-1].y.tolist()) == ([1], [2.5])


def test_a_bad_axa_row_is_named(drivers, write, frame):
    write("drivers/2/1.csv", "x,y\n0,0\n1,north\n")
    with pytest.raises(RoadpulseError, match=r"1\.csv, row 3: 'north'"):
        frame(drivers)


def test_ford_labels_become_delayed_spans(write, frame):
    played = frame(write("train.csv", ford("1110011??")), feedback_delay_s=5)
    feedback = played.filter(topic="feedback")
    spans = [
        (m["from_ms"] - START_MS, m["to_ms"] - START_MS, m["drowsy"])
        for m in map(json.loads, feedback["value"])
    ]
    assert spans == [(0, 299, False), (300, 499, True), (500, 699, False)]
    assert feedback["due_ms"].to_list() == [5299, 5499, 5699]


def test_ford_files_never_share_a_vehicle(write, messages):
    paths = [write(name, ford("??")) for name in ("a/ford.csv", "b/ford.csv", "test.csv")]
    sent = messages(*paths)
    assert {m["vehicle_id"] for m in sent} == {"a/ford.csv_0", "b/ford.csv_0", "test_0"}
    assert {m["trip_id"] for m in sent} == {"0"}
    assert sum(m.get("trip_end", False) for m in sent) == 3


def test_a_ford_trial_that_returns_is_refused(write, frame):
    with pytest.raises(RoadpulseError, match=r"row 6: '0' in column 'TrialID' returns"):
        frame(write("f.csv", ford("11", trials=(0, 1, 0))))


def test_ford_trials_stay_whole_across_batches(write, frame):
    played = frame(write("f.csv", ford("1" * 1200, range(130))), feedback=False, concurrency=7)
    assert played["key"].value_counts()["count"].to_list() == [1200] * 130
    assert played["value"].bin.contains(b"trip_end").sum() == 130
    assert played["due_ms"].is_sorted()


def test_packed_frames_hold_the_same_samples(write, frame):
    path = write("f.csv", ford("1" * 25).replace("0,13,1,13,0.5\r\n", ""))
    seen = []
    for value in frame(path, packed=True, feedback=False, leave_out=["V11"])["value"]:
        header, names, body = unpack_frame(value)
        assert names == ("P1",)
        seen += [(header.ts_ms + n * header.period_ms, v) for n, v in enumerate(np.frombuffer(body, "<f4"))]
    assert seen == [(START_MS + 100 * n, n) for n in range(25) if n != 13]
    assert header.trip_end


@pytest.mark.parametrize(
    ("name", "labels"), [("20151110175712-1km-D3-DROWSY-MOTORWAY", {True}), ("trip", set())]
)
def test_uah_is_resampled_causally_and_labelled_by_its_folder(write, messages, name, labels):
    path = write(f"{name}/RAW_GPS.txt", "1.00 36.0 40.5 -3.4 600 4 5 -1 0 \n")
    write(
        f"{name}/RAW_ACCELEROMETERS.txt", "".join(f"{t} 1 0 0 {t} 0 0 0 0 0 0\n" for t in (0.95, 1.05, 1.15))
    )
    write(f"{name}/PROC_LANE_DETECTION.txt", "0.95 -9 -9 -9 -9\n1.01 0.4 0.1 3.5 2\n")
    fix, *rest = messages(path.parent)
    assert (fix["trip_id"], fix["speed_mps"], fix["heading_deg"]) == (name, 10, None)
    samples = [m["channels"] for m in rest if "channels" in m]
    assert [s["accel_x_mps2"] for s in samples] == pytest.approx(
        9.80665 * np.array([0.95, 1.05, 1.15]), abs=1e-3
    )
    assert [s["lane_offset_m"] for s in samples] == [None, 0.4, 0.4]
    assert {m["drowsy"] for m in rest if "kind" in m} == labels


def test_the_real_axa_trips_replay_whole(datasets):
    recording = open_recording([datasets / "axa/drivers"])
    progress, frames = zip(*((recording.progress, frame) for frame in recording), strict=True)
    played = pl.concat(frames)
    assert (played.height, played["key"].n_unique()) == (635_049, 1000)
    assert played["due_ms"].is_sorted()
    assert list(progress) == sorted(progress) and 0.3 < progress[len(progress) // 2] < 0.7
