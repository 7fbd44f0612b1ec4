import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadpulse.replay.pacing import TICK_S, paced
from roadpulse.replay.timeline import in_order, side_by_side
from roadpulse.replay.wire import PLACES_PER_MS
from roadpulse.telemetry.errors import RoadpulseError


@given(st.lists(st.lists(st.integers(0, 50), min_size=1), min_size=1, max_size=6), st.sampled_from([1, 400]))
def test_sorting_through_the_spool_loses_nothing(parts, copies):
    frames = [pl.DataFrame({"place": part * copies}) for part in parts]
    assert pl.concat(in_order(frames)).equals(pl.concat(frames).sort("place"))


@given(st.lists(st.integers(2, 9), min_size=1, max_size=12), st.integers(1, 4), st.integers(1, 30))
def test_as_many_trips_as_allowed_are_under_way(lengths, concurrency, per_bundle):
    trips = [
        pl.DataFrame(
            {"key": str(trip), "topic": "gps", "place": [n * 1000 * PLACES_PER_MS for n in range(length)]}
        )
        for trip, length in enumerate(lengths)
    ]
    bundles = [pl.concat(trips[at : at + per_bundle]) for at in range(0, len(trips), per_bundle)]
    played = pl.concat(side_by_side(bundles, concurrency))
    assert played["place"].is_sorted() and played.height == sum(lengths)
    spans = played.group_by("key").agg(a=pl.col("place").min(), b=pl.col("place").max()).drop("key").rows()
    assert max(sum(a <= start <= b for a, b in spans) for start, _ in spans) == min(concurrency, len(lengths))


@given(st.lists(st.integers(0, 3000), min_size=1), st.sampled_from([0.5, 1, 60]), st.integers(1, 9))
def test_messages_go_out_on_time(steps, speed, frame_rows):
    now, sent = [100.0], []
    whole = pl.DataFrame({"due_ms": steps}).select(pl.all().cum_sum())
    for part in paced(
        whole.iter_slices(frame_rows), speed, lambda: now[0], lambda s: now.append(now.pop() + s)
    ):
        for due_ms in part["due_ms"]:
            assert -1e-6 <= now[0] - 100 - (due_ms - steps[0]) / 1000 / speed <= TICK_S + 1e-6
            sent.append(due_ms)
    assert sent == whole["due_ms"].to_list()


def test_full_speed_never_sleeps_and_no_speed_is_refused():
    frames = [pl.DataFrame({"due_ms": [0, 9000]})]
    assert next(paced(frames, None, sleep=pytest.fail)) is frames[0]
    with pytest.raises(RoadpulseError, match="above 0"):
        next(paced(frames, 0))
