import msgspec
import numpy as np
import pytest
from showing import T0, alert, alertness, append, reject, score, trip

from roadpulse.dashboard import board as limits
from roadpulse.dashboard import charts, fleet_view, folder, ranking, trip_view
from roadpulse.dashboard.board import Board
from roadpulse.dashboard.folder import ResultFolder
from roadpulse.dashboard.trip_log import MAX_EPISODES, MAX_POINTS, Curve, feedback_on
from roadpulse.stream.learning.labels import Labels
from roadpulse.telemetry.results import Results, SensorExample


def board_of(**records):
    board = Board()
    board.take(Results(**records))
    return board


def test_a_long_curve_keeps_its_ends_and_stays_even():
    curve = Curve(2)
    for second in range(20_000):
        curve.add(1000 * second, second)
    seconds = curve.rows()[:, 1]
    assert MAX_POINTS / 2 <= len(seconds) <= MAX_POINTS
    assert (seconds[0], seconds[-1]) == (0, 19_999)
    assert np.diff(seconds).max() < 5 * 20_000 / MAX_POINTS


def test_phases_and_repeats_of_an_alert_make_one_row():
    board = board_of(alerts=[alert(), alert(), alert(phase="end", second=50, value=0.97), alert()])
    (row,) = fleet_view.alerts(board.alerts)
    assert (row["what"], row["note"], board.kinds.total()) == ("Drowsiness", "", 1)
    assert row["measure"] == "97% likely"


def test_drowsiness_waits_for_review_however_many_other_alerts_come():
    board = board_of(alerts=[alert(), *(alert(kind="speeding", start=30 + i) for i in range(500))])
    assert [episode.first.kind for episode in board.drowsy] == ["drowsiness"]
    assert len(board.logs["car", "t1"].episodes) == MAX_EPISODES


@pytest.mark.parametrize("start", range(21, 31))
def test_a_verdict_on_even_the_shortest_episode_labels_a_row_for_the_learner(start):
    board, labels = board_of(alerts=[alert(start=start, second=start + 1)]), Labels()
    for second in range(0, 60, 10):
        labels.add_example(SensorExample("car", None, "t1", T0 + 1000 * second, (), (5,), b"", True))
    (episode,) = board.alerts
    labels.add_span(feedback_on(episode, board.log_of(episode), drowsy=True))
    assert {drowsy for _, drowsy, *_ in labels.take()} == {True}


def test_drivers_rank_by_their_score_over_distance():
    trips = [
        trip(name="a", driver="ann", distance_m=3000.0, safety_score=100.0),
        trip(name="b", driver="ann", distance_m=1000.0, safety_score=60.0),
        trip(name="c", driver="bob", safety_score=95.0),
        trip(name="d", driver="cy", safety_score=None),
    ]
    assert board_of(trips=trips).ranking.standings() == [("bob", 1, 1000, 95), ("ann", 2, 4000, 90)]


def test_a_revision_replaces_a_trip_and_a_merge_withdraws_it():
    board = board_of(scores=[score(driver="ann")], trips=[trip(driver="ann"), trip(name="t2", driver="bob")])
    assert len(board.ranking.standings()) == 2
    revised = trip(revision=1, driver="ann", safety_score=50.0)
    merged = trip(name="t2", revision=1, driver="bob", merged_into="t1")
    board.take(Results(trips=[revised, merged, trip(driver="ann")]))
    board.take(Results(scores=[score(driver="ann")]))
    assert board.ranking.standings() == [("ann", 1, 1000, 50)]
    assert [row["Score"] for row in fleet_view.trips(board, "")] == ["50"]


def test_a_trip_id_that_is_used_again_starts_a_new_route():
    board = board_of(scores=[score(second=10), score(second=20, final=True), score(second=900)])
    (log,) = board.vehicles()
    assert (log.driving, len(log.route)) == (True, 1)


def test_what_is_not_known_is_not_drawn():
    board = board_of(alertness=[alertness(p_drowsy=None)])
    (log,) = board.vehicles()
    assert trip_view.drowsiness(log) is trip_view.speed(log) is trip_view.costs(log) is None
    assert trip_view.figures(log)["Safety score"][0] == "\N{EN DASH}"
    assert fleet_view.scene([log], plane=False)["dots"] == []


def test_a_vehicle_stays_on_the_map_until_its_next_trip_has_a_position():
    board = board_of(scores=[score(final=True)], alertness=[alertness(second=100, trip="t2")])
    assert [log.trip_id for log in (*board.vehicles(), *board.vehicles(placed=True))] == ["t2", "t1"]


def test_costs_per_metre_are_not_rounded_away():
    assert charts.pairs([1.23456, 2], [2.34567e-6, np.nan]) == [[1.2346, 2.346e-6], [2, None]]


def test_ever_new_names_do_not_grow_the_board(monkeypatch):
    monkeypatch.setattr(limits, "MAX_TRIPS", 100)
    monkeypatch.setattr(ranking, "MAX_TRIPS", 150)
    names = [str(i) for i in range(1000)]
    board = board_of(
        scores=[score(name, models={name: name}) for name in names],
        alerts=[alert(name, kind=name) for name in names],
        rejects=[reject(reason=name) for name in names],
    )
    assert (len(board.logs), len(board.ranking.standings())) == (100, 150)
    assert (len(board.alerts), len(board.rejects)) == (limits.MAX_ALERTS, limits.MAX_REJECTS)
    assert max(map(len, (board.models, board.kinds, board.reasons))) <= limits.MAX_NAMES + 1
    assert board.reasons.total() == 1000


def test_what_is_not_a_result_is_counted_and_skipped():
    board, good = Board(), msgspec.json.encode(score())
    endless = good.replace(str(score().ts_ms).encode(), b"9" * 400)
    board.read({"scores": [b"{", b"[]", b"\xff", endless, good]})
    assert (board.unreadable, len(board.logs)) == (4, 1)


def test_a_folder_is_read_abreast_and_in_whole_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "CHUNK_BYTES", 20_000)
    append(tmp_path, scores=[score()] * 100, alertness=[alertness()] * 1000)
    with (tmp_path / "alerts.jsonl").open("ab", buffering=0) as alerts:
        alerts.write(b'{"half":')
        files = ResultFolder(tmp_path)
        chunks = list(iter(files.read, {}))
        assert all(abs(len(chunk["alertness"]) / 10 - len(chunk["scores"])) < 3 for chunk in chunks[:-1])
        assert (len(chunks) > 5, sum(len(chunk.get("alertness", ())) for chunk in chunks)) == (True, 1000)
        alerts.write(b"1}\n")
    assert files.read() == {"alerts": [b'{"half":1}']}
    assert not files.rewritten()
    (tmp_path / "scores.jsonl").unlink()
    append(tmp_path, scores=[score("other")] * 200)
    assert files.rewritten()
