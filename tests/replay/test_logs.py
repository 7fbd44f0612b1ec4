import gzip
import json
import subprocess
import sys
from functools import reduce

import polars as pl
import pytest

from roadpulse.replay.nmea import NmeaConverter
from roadpulse.replay.options import START_MS, ReadOptions
from roadpulse.telemetry.errors import RoadpulseError

T0 = 1_709_625_600_000  # 2024-03-05 08:00 UTC


def line(vehicle, ts_ms, **fields):
    return json.dumps({"vehicle_id": vehicle, "ts_ms": ts_ms, **(fields or {"lat": 1, "lon": 2})}) + "\n"


def sentence(body):
    return f"${body}*{reduce(int.__xor__, body.encode()):02X}\r\n"


def test_json_lines_pass_untouched_in_file_order(write, frame):
    lines = [line("a", 5, channels={"p": 1}), line("a", 1), line("a", "soon"), line("a", 0, kind="weather")]
    played = frame(write("m.jsonl.gz", gzip.compress("\n".join(lines).encode())))
    assert played["value"].to_list() == [text.strip().encode() for text in lines]
    assert played["topic"].to_list() == ["sensors", "gps", "gps", "feedback"]


def test_json_lines_that_start_with_other_text_are_refused_at_that_row(write, frame):
    with pytest.raises(RoadpulseError, match=r"m\.jsonl, row 1: '# exported'"):
        frame(write("m.jsonl", "# exported\n" + line("a", 1)))


@pytest.mark.parametrize("bad", ["{oops", "[1]", '{"ts_ms": 1}', '{"vehicle_id": "a"}'])
def test_a_line_that_cannot_be_routed_stops_the_replay(write, frame, bad):
    with pytest.raises(RoadpulseError, match=r"m\.jsonl, row 2: "):
        frame(write("m.jsonl", line("a", 1) + bad))


def test_a_wild_time_or_a_long_gap_moves_the_clock_by_ten_seconds_at_most(write, frame):
    times = [T0, T0 + 1000, T0 + 10**12, T0 + 2000, T0 + 3000, T0 + 10**7, T0 + 10**7 + 1000]
    due = frame(write("m.jsonl", "".join(line("a", ts) for ts in times)))["due_ms"]
    assert due.diff().to_list()[1:] == [1000, 10_000, 0, 1000, 10_000, 1000]


def test_vehicles_whose_clocks_disagree_play_at_their_common_pace(write, frame):
    offsets = {"a": 0, "b": 8000, "c": -(10**9)}
    text = "".join(
        line(vehicle, T0 + 1000 * n + offset) for n in range(61) for vehicle, offset in offsets.items()
    )
    assert frame(write("m.jsonl", text))["due_ms"].max() == 60_000


def test_a_vehicle_spread_over_files_is_merged_by_time_with_gps_first(write, frame):
    sensors = write("s.jsonl", "".join(line("a", T0 + n * 500, channels={}) for n in range(4)))
    gps = write("g.csv", f"vehicle,time,lat,lon\na,{T0 + 1000},1,2\na,{T0},1,2\n")
    assert frame(sensors, gps)["topic"].to_list() == ["gps", "sensors", "sensors"] * 2


@pytest.mark.parametrize(
    ("time", "options"),
    [
        ("2024-03-05T08:00:00Z", {}),
        ("2024-03-05 13:30:00.000+0530", {}),
        ("2024/03/05 08:00 UTC", {}),
        ("2024-03-05 09:00:00", {"time_zone": "Europe/Madrid"}),
        ("05/03/2024 08:00", {"time_zone": "UTC", "time_format": "%d/%m/%Y %H:%M"}),
        (T0 // 1000, {}),
        (T0, {}),
        (T0 * 10**6, {}),
    ],
)
def test_usual_names_and_times_are_recognised(write, messages, time, options):
    path = write("van.csv", f"Timestamp,Latitude,lng,Speed (km/h),note\n{time},45.5,13.5,36,x\n")
    fix = {"vehicle_id": "van", "ts_ms": T0, "lat": 45.5, "lon": 13.5, "speed_mps": 10}
    assert messages(path, **options) == [fix]


def test_options_name_columns_and_units(write, messages, tmp_path):
    table = pl.DataFrame({"plate": [7], "when": [T0], "lat": [1.0], "lon": [2.0], "speed": [10]})
    table.with_columns(pl.col("when").cast(pl.Datetime("ms", "UTC"))).write_parquet(tmp_path / "t.parquet")
    (fix,) = messages(
        tmp_path / "t.parquet", columns={"vehicle_id": "Plate", "time": "when"}, speed_unit="mph"
    )
    assert (fix["vehicle_id"], fix["ts_ms"], fix["speed_mps"]) == ("7", T0, 4.4704)


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (f"time,lat,lon,speed\n{T0},1,2,3", {}, "'speed' gives no unit"),
        ("time,lat,lon\n2024-03-05 08:00:00,1,2", {}, "row 2: .* has no offset"),
        ("time,lat,lon\n2024-10-27 02:30:00,1,2", {"time_zone": "Europe/Madrid"}, "row 2: .* twice or never"),
        ("time,lat,lon\n01/02/2024 08:00,1,2", {}, "row 2: .* not an ISO 8601"),
        ("time,lat,lon\n12.5,1,2", {}, "row 2: .* set the time unit"),
        (f"ts_ms,lat,lon\n{T0 // 1000},1,2", {}, "row 2: .* looks like s since 1970"),
        (f"time,lat,lon\n{T0},,", {}, "nothing to replay"),
        ("lat,lon\n1,2", {}, "no time among"),
        (f"time,lat,latitude,lon\n{T0},1,1,2", {}, "could both be lat"),
        (f"time,lat,lon\n{T0},1,2", {"columns": {"speed": "v"}}, "no column 'v'"),
        ("time_s,p,label\n0,1,1", {}, "may be a label"),
    ],
)
def test_nothing_ambiguous_is_guessed(write, frame, content, options, cause):
    with pytest.raises(RoadpulseError, match=rf"t\.csv.*{cause}"):
        frame(write("t.csv", content), **options)


def test_a_labelled_table_gives_sensors_and_feedback(write, messages):
    path = write(
        "lab.csv", "Subject,Eye closure,PULSE,label\nann,0.1,60,alert\nbob,0.2,70,\nann,0.7,NA,drowsy\n"
    )
    ann = [m for m in messages(path) if m["vehicle_id"] == "lab_ann"]
    assert [(m["ts_ms"] - START_MS, m["driver_id"]) for m in ann[:2]] == [(0, "ann"), (100, "ann")]
    assert ann[1]["channels"] == {"eye_closure": 0.7, "pulse": None}
    assert [m["drowsy"] for m in messages(path, topic="feedback")] == [False, True]
    assert messages(path, topic="feedback", feedback=False) == []


def test_a_large_table_written_newest_first_plays_in_order(write, frame):
    rows = "".join(
        f"v{vehicle},{T0 + 1000 * n},45.5,13.5\n" for vehicle in range(3) for n in range(40_000, 0, -1)
    )
    played = frame(write("t.csv", "vehicle,time,lat,lon\n" + rows))
    assert played["due_ms"].to_list() == [1000 * n for n in range(40_000) for _ in range(3)]


def test_nmea_gives_one_fix_an_instant_and_skips_damage():
    rmc = sentence("GPRMC,080000.00,A,4530.000,S,01330.000,W,10.0,90.0,050324,,,A")
    converter = NmeaConverter("box")
    (fix,) = converter.fixes(
        ["noise", rmc.replace("4530", "4531"), rmc, rmc, sentence("GPRMC,,V,,,,,,,,,,N")]
    )
    assert (fix.ts_ms, fix.lat, fix.lon, fix.speed_mps, fix.heading_deg) == (T0, -45.5, -13.5, 5.144, 90)
    assert converter.damaged == 1


def test_gga_takes_its_date_from_zda_across_midnight():
    bodies = ["GPZDA,235959.00,04,03,2024,,", "GPGGA,000001.00,4530.0,N,01330.0,E,1,08,1.0,5,M,5,M,,"]
    (fix,) = NmeaConverter("box").fixes(map(sentence, bodies))
    assert fix.ts_ms == T0 - 8 * 3_600_000 + 1000


def test_the_nmea_converter_and_the_options_do_not_import_polars():
    code = "import sys, roadpulse.replay.nmea, roadpulse.replay.options; print('polars' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_a_gpx_point_without_a_time_is_named(write, frame, messages):
    point = '<trkpt lat="1.5" lon="2"><time>2024-03-05T08:00:00Z</time><speed>3</speed></trkpt>'
    gpx = "<gpx><trk><trkseg>{}</trkseg></trk></gpx>"
    fix = {"vehicle_id": "a", "ts_ms": T0, "lat": 1.5, "lon": 2, "speed_mps": 3}
    assert messages(write("a.gpx", gpx.format(point))) == [fix]
    with pytest.raises(RoadpulseError, match=r"track point 2: .* gives no time"):
        frame(write("a.gpx", gpx.format(point + '<trkpt lat="1" lon="2"/>')))


@pytest.mark.parametrize(
    ("name", "count", "ts_ms", "lat"),
    [
        ("around-visnjan-with-car.gpx", 104, 1_608_272_150_000, 45.273518851),
        ("bt451.log", 13, 1_260_369_186_500, 55 + 46.82983 / 60),
        ("nl2008u.log", 9, 1_444_468_352_000, 48 + 13.0535 / 60),
    ],
)
def test_real_receiver_logs(datasets, messages, name, count, ts_ms, lat):
    fixes = messages(datasets / "gps-logs" / name)
    assert (len(fixes), fixes[0]["ts_ms"], fixes[0]["lat"]) == (count, ts_ms, pytest.approx(lat, abs=1e-7))


@pytest.mark.parametrize(
    "options", [{"concurrency": 0}, {"speed_unit": "fast"}, {"time_zone": "Mars"}, {"columns": {"hue": "a"}}]
)
def test_a_bad_option_is_refused(options):
    with pytest.raises(RoadpulseError):
        ReadOptions(**options)
