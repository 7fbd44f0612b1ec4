import json

import msgspec
import polars as pl
import pytest

from roadpulse.models.folder import ModelFolder
from roadpulse.models.mixed import MixedModel
from roadpulse.replay.options import ReadOptions
from roadpulse.telemetry.errors import RoadpulseError
from roadpulse.telemetry.messages import RatingFeedback, WeatherFeedback
from roadpulse.telemetry.results import Trip
from roadpulse.telemetry.units import HOUR_MS
from roadpulse.training.mixed.trips import Trips

NEW_YEAR_MS = 1_767_225_600_000  # 2026, in UTC


def trip(name, after_ms=0, vehicle_id="v", driver_id="d", **fields):
    start_ms = NEW_YEAR_MS + after_ms
    fields = {"duration_s": 600.0, "events": {}, "vehicle_class": "car", "distance_m": 5000.0} | fields
    return Trip(name, 1, vehicle_id, driver_id, name, start_ms, {}, start_ms, start_ms + 600_000, **fields)


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        lines = content.encode() if isinstance(content, str) else msgspec.json.Encoder().encode_lines(content)
        (tmp_path / name).write_bytes(lines)
        return tmp_path / name

    return save


def test_the_last_revision_counts_and_a_merged_trip_hands_on_its_claims(save):
    records = [
        trip("a", revision=1, distance_m=2000.0),
        trip("a"),
        trip("b"),
        trip("b", revision=1, merged_into="a"),
    ]
    trips = Trips(save("t.jsonl", [*records, trip("c"), trip("c"), trip("parked", distance_m=0.0)]))
    trips.add_claims(save("c.csv", "trip_id,amount\na,100\nb,300\nlost,5\n"), "distance_m")
    assert trips.table.select("trip_id", "claim_amount", "loss_cost").rows() == [("a", 400, 0.2), ("c", 0, 0)]
    assert trips.notes == [
        "1 of 3 claims name no trip in the table, such as 'lost'",
        "left out 1 trips with no distance_m and no claim",
    ]


def test_feedback_gives_each_vehicles_trip_its_last_rating_and_its_weather(save):
    trips = Trips(save("t.jsonl", [trip("1", HOUR_MS), trip("1", HOUR_MS, "w"), trip("2", 9 * HOUR_MS)]))
    ratings = [
        RatingFeedback("v", "1", False),
        RatingFeedback("v", "1", True),
        RatingFeedback("w", "1", False),
    ]
    weather = [
        WeatherFeedback("v", NEW_YEAR_MS, wind_mps=3.0),
        WeatherFeedback("v", NEW_YEAR_MS + HOUR_MS + 1, wind_mps=9.0),
    ]
    trips.add_feedback(save("f.jsonl", ratings + weather))
    assert trips.table.select("negative", "weather_wind_mps").rows() == [
        (True, 3),
        (False, None),
        (None, None),
    ]
    with pytest.raises(RoadpulseError, match="several trips share one trip_id"):
        trips.add_claims(save("c.csv", "trip_id,amount\n1,100\n"), None)


def test_a_weather_table_joins_by_time_and_sums_four_hours_of_rain(save):
    trips = Trips(save("t.jsonl", [trip("a", int(4.5 * HOUR_MS)), trip("b", 0, weather={"rain_mm": 7.0})]))
    hours = "".join(f"2026-01-01 0{hour + 1}:00+01:00,{hour}\n" for hour in range(6))
    trips.add_weather(save("w.csv", "time,rain_mm\n" + hours))
    assert trips.table.select("weather_rain_mm", "weather_rain_4h_mm").rows() == [(4, 10), (7, 0)]
    with pytest.raises(RoadpulseError, match="is not an ISO 8601"):
        trips.add_weather(save("w.csv", "time,rain_mm\n01/02/2026 08:00,1\n"))


@pytest.mark.parametrize(
    ("table", "reading"),
    [
        ("time,rain_mm,wind_mps\n1767225600,2,5\n", {}),
        ("Time,Rain (mm),wind_mps\n2026-01-01 00:00 UTC,2,5\n", {}),
        ("Date;Time;rain_mm;wind_mps\n2026-01-01;01:00;2,0;5\n", {"time_zone": "Europe/Madrid"}),
        ("time,rain_mm,wind_mps\n1/1/26 0:00,2,5\n", {"time_zone": "UTC", "time_format": "%d/%m/%y %H:%M"}),
        ("Vehicle ID,ts_ms,rain_mm,wind_mps\nv,1767225600000,2,5\nw,1767225600001,9,9\n", {}),
    ],
)
def test_weather_as_people_save_it_gives_the_same_readings(save, table, reading):
    trips = Trips(save("t.jsonl", [trip("a", 1000)]))
    trips.add_weather(save("w.csv", table), ReadOptions(**reading))
    assert trips.table.select("weather_rain_mm", "weather_wind_mps").rows() == [(2, 5)]
    assert not trips.notes


def test_a_join_that_finds_nothing_is_refused(save):
    trips = Trips(save("t.jsonl", [trip("a")]))
    with pytest.raises(RoadpulseError, match="no reading from the three hours before any trip"):
        trips.add_weather(save("w.csv", "time,rain_mm\n2025-01-01T00:00Z,1\n"))
    with pytest.raises(RoadpulseError, match="1 of 1 claims name no trip in the table, such as 'A'"):
        trips.add_claims(save("c.csv", "Trip ID,Amount\nA,100\n"), None)


def test_local_time_follows_summer_time(save):
    starts = [trip("winter", 23 * HOUR_MS, local_hour=23.0), trip("summer", (181 * 24 + 23) * HOUR_MS)]
    trips = Trips(save("t.jsonl", starts))
    trips.add_local_time("Europe/Madrid")
    assert trips.table.select("local_hour", "local_weekday").rows() == [(0, 4), (1, 3)]
    assert "set its time_zone" in trips.notes[0]
    with pytest.raises(RoadpulseError, match="looks like s since 1970, not ms"):
        Trips(save("t.csv", "trip_id,start_ms\na,1767225600\n")).add_local_time("UTC")


def test_walks_and_parked_vehicles_are_not_drives_but_a_traffic_jam_is(save):
    slow = {"distance_m": 800.0, "features": {"max_speed_mps": 2.0}}
    jam = trip("jam", distance_m=800.0, features={"max_speed_mps": 12.0})
    trips = Trips(
        save("t.jsonl", [trip("drive"), trip("walk", **slow), trip("parked", distance_m=40.0), jam])
    )
    trips.keep_drives()
    assert trips.table["trip_id"].to_list() == ["drive", "jam"]


def test_the_engines_trips_train_both_models_as_they_stand(save, run, rides, tmp_path):
    rows = rides.to_dicts()
    own = ("driver_id", "distance_m", "duration_s", "local_hour")
    save("t.jsonl", [trip(row["trip_id"], flags=["x"], **{name: row[name] for name in own}) for row in rows])
    save(
        "f.jsonl",
        [RatingFeedback("v", r["trip_id"], r["negative"]) for r in rows if r["negative"] is not None],
    )
    fit = json.loads(
        run("rating", "fit", "t.jsonl", "--feedback", "f.jsonl", "--models", "m", "--json").stdout
    )
    assert fit["rows"] == rides["negative"].count()
    assert fit["formula"] == "negative ~ log(distance_m) + cyclic(local_hour) + (1|driver_id)"

    claims = rides.filter("negative_true").select("trip_id", amount=pl.col("duration_s"))
    loss = ["loss", "fit", "t.jsonl", "--formula", "loss_cost ~ (1|driver_id)", "--weight", "distance_m"]
    with pytest.raises(RoadpulseError, match="--claims"):
        run(*loss, "--models", "m")
    with pytest.raises(RoadpulseError, match="the response is loss_cost"):
        run(*loss, "--models", "m", "--claims", claims, "--formula", "claim_amount ~ 1")
    run(*loss, "--models", "m", "--claims", claims)
    run("loss", "predict", "t.jsonl", "--models", "m", "--out", "out.csv")
    out = pl.read_csv("out.csv")
    assert out["prediction"].dot(out["distance_m"]) == pytest.approx(claims["amount"].sum())
    assert MixedModel(ModelFolder(tmp_path / "m").load("loss")).exposure == "distance_m"
