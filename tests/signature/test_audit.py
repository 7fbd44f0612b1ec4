import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from roadpulse.cli.main import app
from roadpulse.features.track import NamedTrack, Track
from roadpulse.telemetry.errors import RoadpulseError
from roadpulse.telemetry.settings import Settings
from roadpulse.training.signature import ensemble, fleet
from roadpulse.training.signature.audit import audit
from roadpulse.training.signature.fleet import Negatives, Trip
from roadpulse.training.signature.inputs import all_tracks, axa_tracks
from roadpulse.training.signature.members import MEMBERS
from roadpulse.training.signature.protocols import local, planted
from roadpulse.training.signature.settings import MEMBER_NAMES, AuditSettings

QUICK = AuditSettings(members=("svm",), ratios=(4,), jobs=1)


def named_fleet(drivers, trips=20):
    return {
        str(d): [Trip(str(d), f"{d}_{t}", f"{d}_{t}".encode()) for t in range(trips)] for d in range(drivers)
    }


def test_the_command_finds_impostors_and_answers_for_every_file(axa_fleet, genuine, tmp_path, caplog):
    drivers = shutil.copytree(axa_fleet / "drivers", tmp_path / "drivers")
    (drivers / "1/31.csv").write_text("x,y\n")
    (drivers / "1/32.csv").write_text("x,y\n" + "0,0\n" * 200)
    (drivers / "1/33.csv").touch()
    (drivers / "5").mkdir()
    shutil.copy(drivers / "2/1.csv", drivers / "5")
    arguments = ["signature", "audit", str(drivers), "--out", str(tmp_path / "out.csv"), "--jobs", "1"]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    header, *rows = (line.split(",") for line in (tmp_path / "out.csv").read_text().splitlines())
    scores = {trip: float(p) for trip, p in rows}
    assert header == ["driver_trip", "prob"]
    assert [scores.pop(trip) for trip in ("1_31", "1_32", "1_33", "5_1")] == [0.5] * 4
    assert scores.keys() == genuine.keys()
    assert roc_auc_score([genuine[trip] for trip in scores], [*scores.values()]) > 0.8
    assert "driver '5' scored 0.5: needs 5 moving trips of their own, has 1" in caplog.text
    assert "too little driving" in caplog.text


def test_a_lone_driver_gets_neutral_scores_and_a_reason(filed, caplog):
    assert {score.p_driver for score in audit(filed[:30], QUICK)} == {0.5}
    assert "trips of other drivers, has 0" in caplog.text


def test_drivers_who_cannot_be_told_apart_get_no_confident_scores(filed):
    mixed = [trip._replace(driver_id="ab"[i % 2]) for i, trip in enumerate(filed[:60])]
    assert all(0.2 < score.p_driver < 0.8 for score in audit(mixed, QUICK))


def test_scores_depend_on_neither_order_nor_processes(filed):
    assert sorted(audit(filed[::-1], replace(QUICK, jobs=2))) == sorted(audit(filed, QUICK))


def test_a_driver_with_very_many_trips_is_audited_in_parts(filed, monkeypatch):
    monkeypatch.setattr("roadpulse.training.signature.audit.MAX_TRIPS", 12)
    assert np.median([score.p_driver for score in audit(filed[:60], QUICK)]) > 0.6


def test_a_rerun_fits_only_what_changed(filed, tmp_path, monkeypatch):
    fits, fit = [], ensemble._out_of_fold
    monkeypatch.setattr(ensemble, "_out_of_fold", lambda *inputs: fits.append(inputs[0]) or fit(*inputs))
    monkeypatch.setattr(fleet, "MAX_OTHER_DRIVERS", 1)
    settings = replace(QUICK, cache=tmp_path, purify=False)
    still = filed[0]._replace(trip_id="still", track=filed[0].track._make(np.zeros((3, 9))))
    assert audit([still, *filed], settings) == audit([still, *filed], settings)
    assert len(fits) == 4
    audit(filed, replace(settings, members=("svm", "lasso")))
    assert fits[4:] == [MEMBERS["lasso"]] * 4
    audit(filed[1:], settings)
    assert len(fits) == 10


def test_a_damaged_cache_is_named(filed, tmp_path):
    (tmp_path / "signatures.sqlite").write_text("no database" * 99)
    with pytest.raises(RoadpulseError, match=r"signatures\.sqlite: .* may be deleted"):
        audit(filed, replace(QUICK, cache=tmp_path))


@pytest.mark.parametrize("bad", [{"members": ("forest",)}, {"members": ()}, {"ratios": (0,)}])
def test_bad_settings_are_refused(bad):
    with pytest.raises(RoadpulseError, match="must be"):
        AuditSettings(**bad)


def test_negatives_are_spread_evenly_over_the_other_drivers():
    sample = Negatives(named_fleet(5)).sample("2", 12)
    assert sorted(trip.driver_id for trip in sample) == sorted("0134" * 3)


def test_planted_impostors_have_no_folder_and_are_used_once():
    folders, genuine = planted(named_fleet(5), ["3", "4"], seed=0)
    false = [trip.trip_id for trip, true in genuine.items() if not true]
    assert {driver: len(trips) for driver, trips in folders.items()} == {"0": 20, "1": 20, "2": 20}
    assert len(set(false)) == 6 and all(trip_id[0] in "34" for trip_id in false)
    with pytest.raises(RoadpulseError, match="two drivers besides"):
        planted(named_fleet(2), [], seed=0)


def test_the_local_protocol_never_fits_a_trip_that_it_marks():
    folders, genuine = local(named_fleet(5, 40), seed=0)
    fitted = {trip.key for trips in folders.values() for trip in fleet.usable(trips)}
    assert len(fitted) == 180 and not fitted & {trip.key for trip in genuine}
    assert sorted(genuine.values()) == [False] * 20 + [True] * 20


def test_evaluation_shows_each_member_and_each_stage(axa_fleet):
    drivers = [str(axa_fleet / "drivers" / driver) for driver in "123"]
    arguments = ["signature", "evaluate", *drivers, "--impostor", "3", "--ratio", "1", "--jobs", "1"]
    result = json.loads(CliRunner().invoke(app, [*arguments, "--json"], catch_exceptions=False).stdout)
    assert [*result["members"]] == [*MEMBERS] == [*MEMBER_NAMES]
    assert all(member["cpu_s"] > 0 for member in result["members"].values())
    assert result["auc"] == result["stages"]["+ purifying"]["auc"] > 0.7
    assert sum(result["importance"].values()) == pytest.approx(1)


def test_real_impostors_are_found(datasets):
    filed = {}
    for trip in axa_tracks([datasets / "axa/drivers"]):
        filed.setdefault(trip.driver_id, []).append(trip)
    strangers = filed.pop("4")[:30] + filed.pop("5")[:30]
    trips = [trip for own in filed.values() for trip in own[20:]]
    false = [trip._replace(driver_id="123"[i % 3]) for i, trip in enumerate(strangers)]
    scores = audit(trips + false, AuditSettings(jobs=1))
    assert roc_auc_score([s.trip_id[0] == s.driver_id for s in scores], [s.p_driver for s in scores]) > 0.9


@pytest.mark.filterwarnings("error")
def test_trips_without_a_bend_or_with_a_wild_position_are_scored():
    t_s = np.arange(90.0)
    straight = [
        NamedTrack(driver, str(i), Track(t_s, (speed_mps + i / 9) * t_s, 1e12 * (t_s > 80 + 5 * i)))
        for driver, speed_mps in (("slow", 8), ("fast", 20))
        for i in range(6)
    ]
    assert all(score.p_driver > 0.5 for score in audit(straight, AuditSettings(jobs=1)))


def test_messages_are_audited_and_trips_without_a_driver_are_read(filed, tmp_path):
    fixes = [
        {"vehicle_id": trip.trip_id, "ts_ms": 1000 * int(1.7e9 + t_s), "x_m": x_m, "y_m": y_m}
        | ({"driver_id": trip.driver_id} if trip is not filed[0] else {})
        for trip in filed[:7] + filed[30:36]
        for t_s, x_m, y_m in np.array(trip.track).T.tolist()
    ]
    (tmp_path / "gps.jsonl").write_text("\n".join(map(json.dumps, fixes)))
    tracks = list(all_tracks([tmp_path / "gps.jsonl"], Settings()))
    assert sorted(track.driver_id for track in tracks) == ["", *"111111222222"]
    assert sorted(score.driver_id for score in audit(tracks, QUICK)) == [*"111111222222"]
