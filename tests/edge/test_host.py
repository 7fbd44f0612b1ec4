import json
import sqlite3

import msgspec
import numpy as np
import pytest
from driving import T0, drive, on_earth, run, samples

from roadpulse.models.artifact import Artifact
from roadpulse.models.folder import ModelFolder
from roadpulse.models.service import Models
from roadpulse.replay.live import LiveInput
from roadpulse.stream.edge import store as storage
from roadpulse.stream.edge.host import EdgeHost
from roadpulse.stream.edge.store import Spooled, Store, spool_totals
from roadpulse.telemetry.errors import RoadpulseError, StateError
from roadpulse.telemetry.results import Results
from roadpulse.telemetry.settings import Settings

STOP_AND_GO = np.array(([20.0] * 90 + [14, 8, 2, 0, 0] + list(range(2, 20, 2))) * 6)


class Rig:
    """A host on a clock of its own."""

    def __init__(self, folder, *model_folders, **settings):
        self.store, self.shown, self.live = Store(folder, 10**8), Results(), LiveInput("car", None)
        self.host = EdgeHost(Settings(**settings), Models(*model_folders), self.store, self.shown.extend)
        self.now_s = 1e9

    def step(self, messages=(), now_ms=0):
        self.now_s += 5
        self.host.step(self.live.messages(map(msgspec.json.encode, messages)), self.now_s, now_ms)

    def spooled(self, topic):
        values = []
        while records := self.store.next_to_send():
            values += [json.loads(record.value) for record in records if record.topic == topic]
            self.store.remove(records)
        return values


@pytest.mark.parametrize("topic", ["alerts", "scores", "trips"])
def test_restarting_again_and_again_spools_the_results_of_an_unbroken_run(tmp_path, monkeypatch, topic):
    monkeypatch.setattr(storage, "MOST_JOURNALS", 3)
    fixes = drive(STOP_AND_GO)
    for start in range(0, len(fixes), 150):
        rig = Rig(tmp_path)
        for at in range(start, start + 150, 30):
            rig.step(fixes[at : at + 30])
        rig.store.close()
    rig = Rig(tmp_path)
    rig.host.finish()
    expected = json.loads(msgspec.json.encode(getattr(run(fixes), topic)))
    assert expected
    assert rig.spooled(topic) == expected


def test_a_trip_cut_off_by_the_power_ends_when_the_box_wakes_next_morning(tmp_path):
    rig = Rig(tmp_path)
    rig.step(drive(np.full(100, 20.0)))
    rig.store.close()
    rig = Rig(tmp_path)
    rig.step(drive(np.zeros(5), start_ms=T0 + 12 * 3_600_000))
    assert [trip.distance_m for trip in rig.shown.trips] == [pytest.approx(2000, rel=0.02)]


def test_silence_ends_a_trip_without_another_message(tmp_path):
    rig = Rig(tmp_path, silence_s=20)
    rig.step(drive(np.full(100, 20.0)))
    assert not rig.shown.trips
    for _ in range(5):
        rig.step()
    assert len(rig.spooled("trips")) == 1


def test_late_fixes_revise_their_trip(tmp_path):
    rig, fixes = Rig(tmp_path), drive(np.full(200, 20.0), turns_dps=1.0)
    rig.step(fixes[:50] + fixes[120:])
    rig.step(fixes[50:120])
    rig.host.finish()
    assert [trip["revision"] for trip in rig.spooled("trips")] == [0, 1]


def test_a_box_whose_clock_is_in_1970_still_alerts(tmp_path):
    rig = Rig(tmp_path)
    rig.step(on_earth(drive(STOP_AND_GO[:100])), now_ms=60_000)
    assert not rig.shown.rejects
    assert {(alert.kind, alert.stale) for alert in rig.shown.alerts} == {("harsh_brake", False)}


def test_a_model_published_to_the_folder_is_served_without_a_restart(tmp_path):
    folder, fixes = ModelFolder(tmp_path / "models"), drive(np.full(100, 20.0))
    rig = Rig(tmp_path / "state", folder)
    rig.step(fixes[:50])
    version = folder.publish(Artifact("norms", params={"mean_score": 80})).current
    rig.step()
    rig.step(fixes[50:])
    assert rig.shown.scores[0].models == {}
    assert rig.shown.scores[-1].models == {"norms": version}


def test_state_that_cannot_be_read_is_left_behind_and_the_spool_is_kept(tmp_path, caplog):
    rig = Rig(tmp_path)
    rig.step(drive(STOP_AND_GO[:100]))
    rig.store.close()
    later = Rig(tmp_path, windows_s=(10, 60))
    assert "windows_s" in caplog.text
    assert (
        [alert["id"] for alert in later.spooled("alerts")] == [alert.id for alert in rig.shown.alerts] != []
    )


def test_a_disk_that_fails_does_not_silence_an_alert(tmp_path):
    rig = Rig(tmp_path)
    rig.store.close()
    with pytest.raises(StateError, match=str(tmp_path)):
        rig.step(drive(STOP_AND_GO[:100]))
    assert rig.shown.alerts


def test_a_commit_that_fails_changes_neither_state_nor_spool(tmp_path):
    rig = Rig(tmp_path)
    rig.step(samples([[1.0]] * 30, ["steering_deg"]))
    before = spool_totals(tmp_path)
    with pytest.raises(StateError):
        rig.store.commit(Blank(), [Spooled("alerts", None, b"1"), Spooled("alerts", None, object())])
    rig.store.close()
    later = Rig(tmp_path)
    assert spool_totals(tmp_path) == before
    later.host.finish()
    assert len(later.shown.trips) == 1


class Blank:
    def core(self):
        return b""

    def journal(self, everything):
        return b""


def test_a_full_spool_drops_the_oldest_of_the_least_important_and_counts_them(tmp_path):
    store = Store(tmp_path, max_bytes=100)
    for i in range(4):
        topics = ("alertness", "scores", "alerts")
        store.commit(Blank(), [Spooled(topic, b"car", b"%d" % i * 15) for topic in topics])
    kept = [(record.topic, int(record.value[:1])) for record in store.next_to_send()]
    assert kept == [("alerts", 0), ("alerts", 1), ("alerts", 2), ("alerts", 3), ("scores", 2), ("scores", 3)]
    dropped = {topic: totals.dropped for topic, totals in spool_totals(tmp_path).items() if totals.dropped}
    assert dropped == {"alertness": 4, "scores": 2}


def test_a_folder_that_is_in_use_newer_or_damaged_is_refused_by_name(tmp_path):
    store = Store(tmp_path, 100)
    with pytest.raises(RoadpulseError, match="in use"):
        Store(tmp_path, 100)
    store.close()
    db = sqlite3.connect(tmp_path / "edge.db")
    db.execute("PRAGMA user_version = 99")
    db.close()
    with pytest.raises(StateError, match="format 99"):
        spool_totals(tmp_path)
    (tmp_path / "edge.db").write_bytes(b"not SQLite" * 100)
    with pytest.raises(StateError, match="not a database"):
        Store(tmp_path, 100)


def test_lines_go_to_their_topics_and_get_the_names_that_they_lack():
    tpv = (
        b'{"class":"TPV","mode":%d,"status":%d,"time":"2024-06-04T10:00:0%d.000Z","lat":48,"lon":11,"eph":19}'
    )
    lines = [
        b'\xef\xbb\xbf{"ts_ms":5,"lat":1,"lon":2}\r',
        b'{"vehicle_id":"own","driver_id":"bo","ts_ms":5,"channels":{"a":1}}',
        b'{"kind":"rating","trip_id":"t","negative":true}',
        *(tpv % fields for fields in [(1, 1, 0), (3, 1, 1), (3, 1, 1), (3, 5, 2)]),
        b'{"class":"SKY"}',
        b"time,lat,lon",
        b"",
    ]
    messages = LiveInput('a"b', "ana").messages(lines)
    values = [json.loads(message.value) for message in messages]
    assert [message.topic for message in messages] == ["gps", "sensors", "feedback", "gps"]
    assert [value["vehicle_id"] for value in values] == ['a"b', "own", 'a"b', 'a"b']
    assert [value["driver_id"] for value in values] == ["ana", "bo", "ana", "ana"]
    assert (values[-1]["ts_ms"], values[-1]["accuracy_m"]) == (1_717_495_201_000, 9.5)
