import json

import msgspec
import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from roadpulse.replay.simulator import Fleet, write_axa, write_ford, write_jsonl
from roadpulse.replay.simulator.cabin import sense
from roadpulse.replay.sources import axa_trips
from roadpulse.replay.tables import read_table
from roadpulse.telemetry.errors import RoadpulseError
from roadpulse.telemetry.frames import unpack_frame
from roadpulse.telemetry.messages import Feedback, Gps, Sensors


def decoded(played, topic):
    return pl.read_ndjson(b"\n".join(played.filter(topic=topic)["value"]), infer_schema_length=None)


def test_messages_are_valid_in_order_and_end_their_trips():
    fleet = Fleet(3, 8, trip_minutes=2, channels=30)
    played = pl.concat(fleet)
    assert played["due_ms"].is_sorted() and fleet.progress == 1
    types = {"gps": Gps, "sensors": Sensors, "feedback": Feedback}
    sent = [(topic, msgspec.json.decode(value, type=types[topic])) for _, topic, _, value in played.rows()]
    order = [(m.ts_ms, topic) for topic, m in sent if topic != "feedback"]
    assert order == sorted(order)
    assert {len(m.channels) for topic, m in sent if topic == "sensors"} == {30}
    trips = sorted(fleet.truth().trips.select("trip_id", "end_ms").rows())
    assert len(trips) > 6
    for wanted in ("gps", "sensors"):
        assert sorted((m.trip_id, m.ts_ms) for topic, m in sent if topic == wanted and m.trip_end) == trips


@pytest.mark.parametrize("packed", [False, True])
def test_a_vehicle_depends_on_the_seed_and_not_on_the_size_of_the_fleet(packed):
    def first(vehicles, seed):
        return pl.concat(Fleet(vehicles, 3, seed, packed=packed)).filter(key="car-1")["value"].to_list()

    assert first(1, 5) == first(40, 5) != first(1, 6)


def test_packed_frames_hold_as_many_samples():
    frames = pl.concat(Fleet(2, 2, packed=True)).filter(topic="sensors")["value"]
    assert (
        sum(len(unpack_frame(f)[2]) // 32 for f in frames)
        == pl.concat(Fleet(2, 2)).filter(topic="sensors").height
    )


def test_true_events_show_in_the_gps_and_nothing_else_does():
    fleet = Fleet(30, 30, channels=0)
    fixes = decoded(pl.concat(fleet), "gps").with_columns(change=pl.col("speed_mps").diff().over("trip_id"))
    events = fleet.truth().events
    assert set(events["kind"]) == {"harsh_brake", "harsh_acceleration", "harsh_corner", "speeding"}
    for kind, seen in {
        "harsh_brake": pl.col("change") < -3.73,
        "harsh_acceleration": pl.col("change") > 3.63,
        "speeding": pl.col("speed_mps") > 34,
    }.items():
        true, hits = events.filter(kind=kind), fixes.filter(seen)
        pairs = hits.join(true, "trip_id").filter(
            pl.col("ts_ms").is_between("from_ms", pl.col("to_ms") + 1000)
        )
        assert pairs.height >= 0.98 * hits.height
        assert pairs.n_unique(["trip_id", "from_ms"]) >= 0.97 * true.height


def test_no_true_event_is_too_brief_for_gps_to_show():
    truth = Fleet(100, 60).truth()
    whole = truth.events.join(truth.trips, "trip_id").filter(pl.col("to_ms") < pl.col("end_ms"))
    assert (whole["to_ms"] - whole["from_ms"]).min() >= 1500


def test_a_trip_starts_where_the_last_one_ended_and_routes_repeat():
    trips = list(Fleet(1, 200).trips())[:-1]
    ends = [trip.origin_m + np.array([trip.motion.x_m[-1], trip.motion.y_m[-1]]) for trip in trips]
    assert max(np.hypot(*(end - trips[0].origin_m)) for end in ends[1::2]) < 30
    assert len({tuple((end / 120).round()) for end in ends[::2]}) < 0.8 * len(ends[::2])


def test_drowsiness_can_be_learned_but_not_perfectly():
    rows, labels = [], []
    for trip in Fleet(24, 25, drowsy_share=0.7).trips():
        whole = len(trip.drowsy) // 300 * 300
        windows = sense(trip.motion, trip.driver, trip.drowsy, 8, np.random.default_rng(trip.keys))[
            :whole, 6:
        ]
        windows = windows.reshape(-1, 300, 2)
        rows += [*np.hstack([windows.mean(1), windows.std(1)]) * 20]
        labels += [*trip.drowsy[299:whole:300]]
    half = len(rows) // 2
    scores = LogisticRegression().fit(rows[:half], labels[:half]).decision_function(rows[half:])
    assert 0.75 < roc_auc_score(labels[half:], scores) < 0.97


def test_feedback_agrees_with_the_truth():
    fleet = Fleet(4, 15, drowsy_share=1, trip_minutes=3)
    feedback, truth = decoded(pl.concat(fleet), "feedback"), fleet.truth()
    samples = ((pl.col("to_ms") - pl.col("from_ms")) // 100 + 1).sum()
    assert (
        feedback.filter(drowsy=True).select(samples).item() == truth.drowsy_spells.select(samples).item() > 0
    )
    ratings = feedback.filter(kind="rating").select("trip_id", "negative")
    assert sorted(ratings.rows()) == sorted(truth.trips.filter("rated").select("trip_id", "negative").rows())


def test_bad_trips_are_rated_more_often_and_some_trips_are_swapped_or_claimed():
    truth = Fleet(60, 60).truth()
    assert (
        truth.trips.filter("negative")["rated"].mean()
        > truth.trips.filter(negative=False)["rated"].mean() + 0.2
    )
    assert 0.03 < truth.trips["swapped"].mean() < 0.15
    assert 0 < (truth.claims["loss"] > 0).mean() < 0.1


def test_written_messages_replay_as_they_were(tmp_path, frame):
    fleet = Fleet(2, 3)
    write_jsonl(fleet, tmp_path)
    assert frame(tmp_path).drop("due_ms").equals(pl.concat(fleet).drop("due_ms"))
    assert read_table(tmp_path / "truth/trips.csv").height == fleet.truth().trips.height


def test_the_axa_layout_plants_impostors(tmp_path):
    write_axa(tmp_path, drivers=2, trips=10)
    truth, trips = read_table(tmp_path / "truth.csv"), list(axa_trips([tmp_path]))
    assert truth["driver_trip"].to_list() == [f"{trip.driver}_{trip.trip}" for trip in trips]
    assert truth["genuine"].sum() == 18
    assert {(trip.x[0], trip.y[0]) for trip in trips} == {(0, 0)}


def test_the_ford_layout_hides_the_test_labels(tmp_path, frame):
    write_ford(tmp_path, train_trials=3, test_trials=2)
    assert (tmp_path / "fordTest.csv").read_bytes().split(b"\r\n")[1].startswith(b"0,0,?,")
    assert read_table(tmp_path / "Solution.csv").height == 2 * 1209
    played = frame(tmp_path)
    assert set(played.filter(topic="feedback")["key"]) == {"fordTrain_0", "fordTrain_1", "fordTrain_2"}
    assert len(json.loads(played["value"][0])["channels"]) == 30


@pytest.mark.parametrize(
    "settings", [{"vehicles": 0}, {"minutes": float("nan")}, {"channels": 31}, {"seed": -1}]
)
def test_settings_out_of_range_are_refused(settings):
    with pytest.raises(RoadpulseError, match="must be from"):
        Fleet(**settings)
