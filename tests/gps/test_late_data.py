import numpy as np
import pytest
from damage import play, standing
from driving import T0, batch, drive, new_engine, run, started

from roadpulse.stream import reviser
from roadpulse.telemetry.units import DAY_MS, HOUR_MS, MINUTE_MS

CRUISE = [*range(0, 20, 2), *[20] * 100]
SPEEDS = [*CRUISE, 15, 10, 5, *range(5, 20), *CRUISE[::-1]]  # with one harsh brake
TURNS = 0.5
EITHER_WAY = pytest.mark.parametrize("ids", [{}, {"trip_id": "t"}])


def essence(trips):
    return [
        (t.driver_id, t.start_ms, t.end_ms, t.distance_m, t.events, t.safety_score, t.coverage) for t in trips
    ]


ORDERS = {
    "newest first": lambda fixes: fixes[::-1],
    "a backlog newest first": lambda fixes: fixes[:60] + fixes[60:180][::-1] + fixes[180:],
    "a backlog after the trip": lambda fixes: fixes[:60] + fixes[180:] + fixes[60:180],
    "its start last": lambda fixes: fixes[150:] + fixes[:150],
    "shuffled": lambda fixes: fixes[-1:] + np.random.default_rng(0).permutation(fixes[:-1]).tolist(),
}


@EITHER_WAY
@pytest.mark.parametrize("order", ORDERS)
def test_a_backlog_ends_up_as_if_in_order_and_sounds_no_alarm(order, ids):
    fixes = drive(SPEEDS, TURNS, driver_id="ann", **ids)
    in_order, results = run(fixes), play(ORDERS[order](fixes))
    assert started(in_order) == ["harsh_brake"]
    assert essence(standing(results)) == essence(in_order.trips)
    assert not results.alerts and not results.rejects


def test_a_revision_keeps_the_trip_id_and_counts_up():
    fixes = drive(SPEEDS, TURNS)
    first, revised = play(fixes[:60] + fixes[180:] + fixes[60:180]).trips
    assert (first.revision, revised.revision, revised.trip_id) == (0, 1, first.trip_id)
    assert first.id != revised.id and first.unseen_distance_m > 2000 and revised.unseen_distance_m == 0


@EITHER_WAY
def test_an_hour_of_backlog_sent_newest_first_loses_nothing(ids):
    fixes = drive([20] * 4000, **ids)
    results = play(fixes[:200] + fixes[200:3800][::-1] + fixes[3800:])
    assert essence(standing(results)) == essence(run(fixes).trips) and not results.rejects


@EITHER_WAY
def test_an_hour_of_backlog_mixed_with_live_fixes_loses_nothing(ids):
    fixes = drive([20] * 4000, **ids)
    mixed = [fix for i in range(200) for fix in (fixes[3800 + i], *fixes[200 + 18 * i : 218 + 18 * i])]
    results = play(fixes[:200] + mixed + fixes[-1:])
    assert essence(standing(results)) == essence(run(fixes).trips) and not results.rejects


def test_late_fixes_move_no_live_state():
    fixes = drive(SPEEDS, TURNS)
    gappy, results = (
        run(fixes[:60] + fixes[180:]),
        run(fixes[:60] + fixes[180:200] + fixes[60:180] + fixes[200:]),
    )
    assert repr(results) == repr(gappy)


@EITHER_WAY
def test_batches_sent_again_count_once_and_revise_nothing(ids):
    fixes = drive([0] * 20 + SPEEDS + [0] * 300, TURNS, **ids)
    fixes[50]["y_m"] += 9000
    results = play(fixes[:150] + fixes[30:200] + fixes)
    assert (results.trips, results.alerts) == (run(fixes).trips, run(fixes).alerts)


def test_a_round_of_the_yard_sent_again_in_part_is_still_no_trip():
    fixes = drive([8] * 15 + [0] * 5 + [8] * 32 + [0] * 20, [0] * 20 + [180] + [0] * 51)
    assert not play(fixes + fixes[15:]).trips


@pytest.mark.parametrize("named", [{}, {"driver_id": "ann"}, {"driver_id": "bob"}])
def test_a_late_fix_from_before_a_change_of_driver_belongs_to_the_earlier_driver(named):
    path = drive(SPEEDS + SPEEDS, TURNS)
    fixes = [fix | {"driver_id": "ann" if i < len(SPEEDS) else "bob"} for i, fix in enumerate(path)]
    results = play(fixes[:60] + fixes[180:] + [fix | named for fix in path[60:180]])
    assert essence(standing(results)) == essence(run(fixes).trips)
    assert [(trip.driver_id, trip.revision) for trip in standing(results)] == [("ann", 1), ("bob", 0)]


def test_a_whole_trip_that_comes_after_the_next_is_still_recorded():
    morning, noon = drive(SPEEDS), drive(CRUISE, start_ms=T0 + 3 * HOUR_MS)
    results = play(noon + morning)
    assert essence(standing(results)) == essence(run(morning + noon).trips)
    assert not results.alerts and len(results.examples) == 2


@EITHER_WAY
def test_a_trip_that_a_dead_network_cut_in_two_is_joined_again(ids):
    engine, fixes = new_engine(), drive(SPEEDS, TURNS, **ids)
    results = engine.process(batch("gps", fixes[:60]))
    results.extend(engine.elapse(HOUR_MS, 15 * MINUTE_MS))
    results.extend(run(fixes[60:], engine=engine))
    assert len(results.trips) == 2 and not reviser.due(engine)
    engine.elapse(MINUTE_MS, 15 * MINUTE_MS)
    (job,) = reviser.due(engine)
    results.extend(reviser.revise(engine, job, results.tracks))
    assert essence(standing(results)) == essence(run(fixes).trips)
    assert not reviser.due(engine)


def test_a_vehicle_that_gave_its_slot_back_is_still_revised():
    engine, fixes = new_engine(), drive(SPEEDS, TURNS)
    results = engine.process(batch("gps", fixes[:60] + fixes[180:]))
    for _ in range(3):
        results.extend(engine.elapse(DAY_MS, 15 * MINUTE_MS))
    assert not engine.fleet.slots
    engine.process(batch("gps", fixes[60:180]))
    (job,) = reviser.due(engine, settle_ms=0)
    assert essence(reviser.revise(engine, job, results.tracks).trips) == essence(run(fixes).trips)


def test_a_fix_beyond_the_horizon_is_rejected():
    results = play(drive(CRUISE) + drive([], start_ms=T0 - 8 * DAY_MS))
    assert [reject.reason for reject in results.rejects] == ["late"] and len(results.trips) == 1
