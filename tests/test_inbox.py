from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from roadpulse.stream.kafka.feeding import REPLAY_HEADER
from roadpulse.stream.kafka.inbox import RUSH_S, Fetch, Inbox


def log_of(timestamps, headers=()):
    return [
        SimpleNamespace(offset=i, timestamp=ts, headers=headers) for i, ts in enumerate(sorted(timestamps))
    ]


@given(st.lists(st.integers(0, 50)), st.lists(st.integers(0, 50)), st.data())
def test_a_backlog_is_taken_once_and_in_order_of_time_however_it_is_fetched(gps, sensors, data):
    logs, inbox, taken, newest = (
        {"gps": log_of(gps), "sensors": log_of(sensors)},
        Inbox({"gps": 0, "sensors": 0}),
        [],
        -1,
    )
    for turn in range(200):
        topic = list(logs)[turn % 2]
        if (start := inbox.wanted().get(topic)) is not None:
            records = logs[topic][start : start + data.draw(st.integers(1, 20))]
            inbox.add({topic: Fetch(start, start + len(records), len(logs[topic]), records)}, now_s=0)
        times = [record.timestamp for records in inbox.take(now_s=0).values() for record in records]
        assert min(times, default=99) > newest
        taken, newest = taken + times, max(times, default=newest)
        if inbox.is_caught_up:
            break
    assert sorted(taken) == sorted(gps + sensors)
    assert inbox.offsets == {topic: len(log) for topic, log in logs.items()}


def test_live_messages_wait_for_nothing():
    inbox = Inbox({"gps": 0, "sensors": 0})
    inbox.add({"gps": Fetch(0, 1, 1, log_of([5])), "sensors": Fetch(0, 0, 0, [])}, now_s=0)
    assert len(inbox.take(now_s=0)["gps"]) == 1


def test_a_fast_replay_of_one_topic_waits_for_the_other_only_as_it_begins():
    log, inbox = log_of(range(9), [(REPLAY_HEADER, b"1 fast")]), Inbox({"gps": 0, "sensors": 0})

    def taken(now_s, start, stop):
        inbox.add({"gps": Fetch(start, stop, 9, log[start:stop]), "sensors": Fetch(0, 0, 0, [])}, now_s)
        return len(inbox.take(now_s)["gps"])

    assert [taken(0, 0, 3), taken(RUSH_S + 1, 3, 3), taken(RUSH_S + 1.1, 3, 6)] == [0, 2, 3]


def test_a_fetch_that_comes_twice_counts_once_and_held_records_are_not_committed():
    inbox = Inbox({"gps": 0, "sensors": 0})
    for _ in range(2):
        inbox.add({"gps": Fetch(0, 2, 2, log_of([5, 6]))}, now_s=0)
    assert (len(inbox.lanes["gps"].held), inbox.take(now_s=0)["gps"], inbox.offsets["gps"]) == (2, [], 0)


def test_a_broker_that_does_not_answer_is_not_caught_up_with():
    inbox = Inbox({"gps": 0})
    inbox.add({"gps": Fetch(0, 0, None, [])}, now_s=0)
    assert not inbox.is_caught_up
