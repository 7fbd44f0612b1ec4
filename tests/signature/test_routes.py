import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from roadpulse.features.trip.matching import match_scores
from roadpulse.features.trip.motion import motion_of
from roadpulse.features.trip.path import aligned, path_of
from roadpulse.features.trip.segments import direction_words, segment_words, simplified
from roadpulse.training.signature.inputs import axa_tracks
from roadpulse.training.signature.routes import CHANCE, GRADES, pooled


def road(seed, steps=500):
    rng = np.random.default_rng(seed)
    bends = rng.normal(0, 0.9, steps) * (np.arange(steps) % 25 == 0) + rng.normal(0, 0.02, steps)
    return np.append(0, np.cumsum(10 * np.exp(1j * bends.cumsum())))


@given(st.integers(0, 999), st.floats(0, 7), st.booleans(), st.sampled_from([1, -1]), st.integers(0, 150))
def test_a_match_survives_rotation_reflection_reversal_trimming_and_noise(seed, angle, mirror, way, trim):
    path = road(seed)
    noise = np.random.default_rng(seed).normal(0, 1, 2 * len(path)).view(complex)
    other = ((path.conj() if mirror else path) * np.exp(1j * angle) + noise)[trim:-40][::way]
    same, unrelated = match_scores([other - other[0]], [path, road(seed + 1)])[0]
    assert same > GRADES[-1] * CHANCE > unrelated


def test_a_longer_shared_stretch_scores_higher_and_a_straight_one_nothing():
    path, straight = road(0), np.arange(500) * 10 + 0j
    scores = match_scores([path[:100], path[:250], path, straight, path[:1]], [path, straight]).max(1)
    assert 0 < scores[0] < scores[1] < scores[2]
    assert scores[3:].tolist() == [0, 0]


def test_real_repeats_of_a_trip_match_and_other_trips_do_not(datasets):
    files = [datasets / f"axa/drivers/1/{trip}.csv" for trip in (141, 164, 49, 76, 182)]
    paths = [path_of(motion_of(trip.track)) for trip in axa_tracks(files)]
    route = np.array([0, 0, 0, 1, 1])
    assert np.array_equal(match_scores(paths, paths) > GRADES[-1] * CHANCE, route[:, None] == route)


def test_rotated_and_mirrored_trips_align():
    assert aligned(road(1).conj() * np.exp(2j)) == approx(aligned(road(1)))


@given(st.integers(0, 999), st.floats(1, 100))
def test_a_simplified_path_stays_within_its_tolerance(seed, tolerance_m):
    path = road(seed, 150)
    corners = simplified(path, tolerance_m)
    start, chord = corners[:-1], np.diff(corners)
    along = ((path[:, None] - start) / chord).real.clip(0, 1)
    assert np.abs(path[:, None] - start - along * chord).min(1).max() <= tolerance_m + 1e-6
    assert (corners[0], corners[-1]) == (path[0], path[-1])
    assert len(corners) < len(path) / 2


def test_a_route_reads_as_segments_and_as_left_and_right_turns():
    path = np.cumsum(np.repeat([10, 10j, 10, -10j], [30, 100, 30, 30]))
    assert len(segment_words(path)) == 3
    assert segment_words(path).tolist() == segment_words(path.conj()).tolist()
    assert (direction_words(path) % 2).tolist() == [1, 0, 0]
    assert (direction_words(path.conj()) % 2).tolist() == [0, 1, 1]


def test_a_group_shares_its_evidence_and_a_lone_trip_keeps_its_own():
    scores = np.array([1.4, 1.3, 0.5, 0.3, 0.2, 0.5, 0.5])
    result = pooled(scores, np.array([[0, 0, 0, 1, 1, 1, 2]]))
    assert result[2] > result[6] == 0.5 > result[5]
