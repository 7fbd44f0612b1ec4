import json
import re
import signal
import socket
import subprocess
import sys
import time
import tomllib
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pynmea2
import pytest
from broker import free_port
from cluster import PATIENCE_S, Cluster
from driving import drive, on_earth, run, samples
from programs import program

from roadpulse.models.artifact import Artifact
from roadpulse.models.folder import ModelFolder
from roadpulse.models.service import KINDS
from roadpulse.stream.kafka.model_topic import publish_folder
from roadpulse.stream.kafka.reading import stored_tracks
from roadpulse.telemetry.units import KNOT

SPEEDS = np.array([20.0] * 60 + [14, 8, 2] + [0] * 8)
HEAVY = {"faust", "lightgbm", "polars", "river", "scipy", "sklearn"}


def nmea(speeds, start_ms):
    """What a receiver says each second of a drive to the east."""
    for fix, speed in zip(on_earth(drive(speeds, start_ms=start_ms))[1:], speeds, strict=True):
        at = datetime.fromtimestamp(fix["ts_ms"] / 1000, UTC)
        place = ("4800.0000", "N", f"011{(fix['lon'] - 11) * 60:08.5f}", "E")
        clock, motion = f"{at:%H%M%S}.00", (f"{speed / KNOT:.2f}", "90.0")
        yield str(pynmea2.GGA("GP", "GGA", (clock, *place, "1", "09", "0.9", "500", "M", "47", "M", "", "")))
        yield str(pynmea2.RMC("GP", "RMC", (clock, "A", *place, *motion, f"{at:%d%m%y}", "", "", "A")))


def recently():
    return 1000 * (int(time.time()) - len(SPEEDS))


def test_nmea_on_standard_input_alerts_before_the_input_ends_and_loads_no_heavy_library(new_box):
    report = "import atexit, sys; atexit.register(lambda: print('loaded:', *sys.modules, file=sys.stderr))"
    box = new_box("--vehicle", "van", "--driver", "ana", "--print", "alerts,trips", prelude=report)
    box.write([*nmea(SPEEDS, recently()), "{broken"])
    alert = box.until(box.printed, "an alert")[0]
    assert (alert["vehicle_id"], alert["driver_id"], alert["kind"]) == ("van", "ana", "harsh_brake")
    assert box.end() == 0
    assert box.printed()[-1]["distance_m"] == pytest.approx(SPEEDS[1:].sum(), rel=0.02)
    assert "rejecting input as malformed" in box.log()
    loaded = set(box.log().partition("loaded:")[2].split())
    assert "numba" in loaded
    assert not loaded & HEAVY


def test_the_light_install_has_the_full_ones_versions_and_is_enough_for_every_kind_of_model():
    root = Path(__file__).parents[2]
    full = tomllib.loads((root / "pyproject.toml").read_text())["project"]["dependencies"]
    light = (root / "stream/edge/requirements.txt").read_text().splitlines()[1:]
    assert set(light) <= {re.sub(r"\[.*]", "", requirement) for requirement in full}
    left_out = [*HEAVY, "aiohttp", "joblib", "orjson", "prometheus_client", "threadpoolctl", "uvloop"]
    modules = {f"models.{path.partition('.')[0]}" for path in KINDS.values()}
    modules |= {"cli.main", "replay.live", "stream.edge.forwarding"}
    code = f"import sys; sys.modules.update(dict.fromkeys({left_out}))"
    code += "".join(f"; import roadpulse.{module}" for module in modules)
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr == ""


def test_a_real_gpsd_that_starts_late_gives_the_drive_beside_sensors_on_standard_input(new_box):
    gpsd_path, port, start_ms = program("gpsd"), free_port(), recently()
    box = new_box("--gpsd", f"127.0.0.1:{port}", "--print", "alerts,alertness,trips")
    box.logged("waiting for gpsd")
    with socket.create_server(("127.0.0.1", 0)) as receiver:
        receiver.settimeout(PATIENCE_S)
        source = f"tcp://127.0.0.1:{receiver.getsockname()[1]}"
        gpsd = subprocess.Popen([gpsd_path, "-N", "-b", "-S", str(port), source], stderr=subprocess.DEVNULL)
        try:
            with receiver.accept()[0] as wire:  # gpsd opens its source once a client watches
                for sentence in nmea(SPEEDS, start_ms):
                    wire.sendall(f"{sentence}\r\n".encode())
                    time.sleep(0.005)  # a receiver speaks a sentence at a time
                alerts = box.until(box.printed, "an alert")
        finally:
            gpsd.kill()
            gpsd.wait()
    assert (alerts[0]["kind"], alerts[0]["vehicle_id"]) == ("harsh_brake", socket.gethostname())
    assert 0 < alerts[0]["start_ms"] - start_ms - 58_000 < 5000
    assert alerts[0]["lat"] == pytest.approx(48)
    box.write(samples([[1.0]] * 30, ["steering_deg"], start_ms + 70_000, vehicle_id=socket.gethostname()))
    box.until(lambda: any("p_drowsy" in result for result in box.printed()), "alertness")
    box.process.send_signal(signal.SIGTERM)
    assert box.end() == 0
    assert "trips" not in box.waiting()


def test_no_spooled_result_is_lost_to_kill_9_or_to_a_broker_that_is_away(new_box, new_broker, tmp_path):
    lap = [*SPEEDS, *range(2, 20, 2)]
    fixes, broker = drive(np.array(lap * 3), start_ms=recently() - 3_600_000), new_broker()
    cluster = Cluster(broker, tmp_path, checkpoint_s=0.1)
    expected = run(fixes)

    def drive_lap(box, number):
        box.write(fixes[number * len(lap) : (number + 1) * len(lap) + (number == 2)])
        last = [alert.id for alert in expected.alerts if alert.phase == "end"][number]
        box.until(lambda: last in [alert["id"] for alert in box.printed()], "the lap's alerts")

    box = new_box(env=cluster.environment())
    drive_lap(box, 0)
    box.logged("spooling until the broker is there")
    box.kill()
    assert box.waiting()["alerts"] == len(box.printed())

    box = new_box(env=cluster.environment())
    with broker:
        box.until(lambda: not box.waiting(), "the spool to empty")
        broker.kill()
    drive_lap(box, 1)
    assert box.waiting()["alerts"] == len(box.printed())
    with broker:
        box.until(lambda: not box.waiting(), "the spool to empty again")
        drive_lap(box, 2)
        assert box.end() == 0
        assert not box.waiting()
        for topic in ("alerts", "scores", "trips"):
            assert {sent["id"] for sent in cluster.read(topic)} == {r.id for r in getattr(expected, topic)}
        assert [part.points for part in stored_tracks(cluster.settings)] == [
            t.points for t in expected.tracks
        ]


def test_a_connected_box_serves_the_fleets_models_and_keeps_them_offline(new_box, kafka, tmp_path):
    cluster, fixes = Cluster(kafka, tmp_path), drive(np.full(100, 20.0))
    version = ModelFolder(tmp_path / "new").publish(Artifact("norms", params={"mean_score": 80})).current
    box = new_box(env=cluster.environment())
    box.logged("forwarding to")
    publish_folder(cluster.settings, tmp_path / "new")
    box.until(lambda: ModelFolder(box.state / "models").pointer("norms"), "the model")
    box.kill()
    box = new_box("--print", "trips")
    box.write(fixes)
    assert box.end() == 0
    assert [trip["models"] for trip in box.printed()] == [{"norms": version}]
    status = json.loads(cluster.command("edge", "--status", "--state", box.state).stdout)
    assert (status["trips"]["waiting"], status["trips"]["dropped"]) == (1, 0)


def test_an_alert_that_grew_old_in_the_spool_arrives_as_stale(new_box, kafka, tmp_path):
    cluster, box = Cluster(kafka, tmp_path), new_box(env={"ROADPULSE_STALE_S": "86400"})
    box.write(drive(SPEEDS, start_ms=recently() - 600_000))
    assert box.end() == 0
    assert {alert["stale"] for alert in box.printed()} == {False}
    assert new_box(env=cluster.environment()).end() == 0
    assert {alert["stale"] for alert in cluster.read("alerts")} == {True}


@pytest.mark.parametrize("flags", [("--gpsd", "here:there"), ("--print", "tracks"), ("--status",)])
def test_a_wrong_flag_is_one_line(new_box, flags):
    box = new_box(*flags)
    assert box.end() == 1
    assert len(box.log().splitlines()) == 1
