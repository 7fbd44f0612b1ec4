import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from roadpulse.features.track import Track
from roadpulse.features.trip.describe import Description
from roadpulse.features.trip.motion import motion_of
from roadpulse.features.trip.ngrams import movement_words, ngram_counts, second_words
from roadpulse.features.trip.vector import FEATURES, trip_vector
from roadpulse.training.signature.members import whole_trip
from roadpulse.training.signature.train import looks

seeds = st.integers(0, 2**32 - 1)


def driven(speed_mps, heading_rad=0.0):
    path = np.append(0, np.cumsum(np.asarray(speed_mps) * np.exp(1j * np.asarray(heading_rad))))
    return Track(np.arange(len(path), dtype=float), path.real, path.imag)


def wandering(seed, seconds=300):
    rng = np.random.default_rng(seed)
    return driven(np.abs(8 + rng.normal(0, 0.8, seconds).cumsum()), rng.normal(0, 0.1, seconds).cumsum())


def features(track):
    return dict(zip(FEATURES, trip_vector(motion_of(track)).tolist(), strict=True))


# As printed by Asano, Schmeier, Lardeux, Adler, Pradeep and Liu (2015): mean, deviation and quartiles.
PUBLISHED = {
    1: {
        "whole": (863, 14255.43575, 1152.29004),
        "speed": (16.5269897, 7.3031741, 0, 12.8328489, 19.4476219, 21.9151763, 26.6582070),
        "accel": (-0.0239120, 1.0470719, -7.6550614, -0.6650304, 0, 0.4913697, 8.6398292),
        "jerk": (0.0012745, 1.5630364, -9.7110110, -0.8664182, 0.0247681, 0.9110451, 16.2948906),
    },
    2: {
        "whole": (561, 7708.45550, 4959.40394),
        "speed": (13.7737964, 10.2274250, 0, 5.3806345, 12.3808319, 24.4537616, 33.3736423),
        "accel": (-0.0189848, 0.7272993, -2.9983628, -0.3454761, 0, 0.3383717, 2.5751495),
        "jerk": (0.0022697, 0.8253277, -3.8323903, -0.3463520, 0.0249957, 0.3726525, 3.5378436),
    },
}


@pytest.mark.parametrize("trip", PUBLISHED)
def test_the_first_real_trips_have_their_published_statistics(datasets, trip):
    x, y = np.loadtxt(datasets / f"axa/drivers/1/{trip}.csv", delimiter=",", skiprows=1).T
    found = features(Track(np.arange(len(x), dtype=float), x, y))
    assert (found["seconds"], found["distance_m"], found["direct_distance_m"]) == approx(
        PUBLISHED[trip]["whole"]
    )
    for series in ("speed", "accel", "jerk"):
        statistics = [found[f"{series}_{name}"] for name in ("mean", "sd", "p0", "p25", "p50", "p75", "p100")]
        assert statistics == approx(PUBLISHED[trip][series], abs=1e-5)


@given(seeds, st.integers(2, 40))
def test_descriptions_equal_numpy(seed, length):
    rng = np.random.default_rng(seed)
    values = np.append(rng.normal(50, 3, length), [np.nan] * 3)
    described = Description(["a", "b"], (0, 10, 50, 100))(
        np.array([rng.permutation(values), values * np.nan])
    )
    expected = [np.nanmean(values), np.nanstd(values, ddof=1), *np.nanpercentile(values, [0, 10, 50, 100])]
    assert described[:6] == approx(expected, abs=1e-4)
    assert np.isnan(described[6:]).all()


@given(seeds)
def test_histograms_and_habits_equal_numpy(seed):
    track = wandering(seed)
    found, speed = features(track), np.hypot(np.diff(track.x_m), np.diff(track.y_m))
    moving, accel = speed[1:] > 2, np.diff(speed).clip(-4, 4)
    assert found["accel_1s_share_0.3_to_0.5"] == approx(
        np.mean((accel[moving] >= 0.3) & (accel[moving] < 0.5))
    )
    assert found["accel_3s_p90"] == approx(
        np.percentile((speed[3:] - speed[:-3])[speed[3:] > 2] / 3, 90), 1e-4
    )
    jerk = np.diff(speed, 2)[(speed[2:] > 6) & (speed[2:] <= 11)].clip(-4, 4)
    assert found["jerk_rms_at_6_to_11"] == approx(np.sqrt(np.mean(jerk**2)), 1e-4)
    now, before = accel[1:][speed[2:] > 6], accel[:-1][speed[2:] > 6]
    assert found["accel_autocorrelation_1s"] == approx(2 * now @ before / (now @ now + before @ before), 1e-4)


@given(seeds, st.floats(0, 7))
def test_only_compass_features_change_when_a_trip_is_rotated(seed, angle):
    track = wandering(seed)
    path = (track.x_m + 1j * track.y_m) * np.exp(1j * angle) + 5000
    turned = Track(track.t_s + 99, path.real, path.imag)
    kept = [not name.startswith(("vx", "vy", "heading", "bearing")) for name in FEATURES]
    before, after = (trip_vector(motion_of(each))[kept] for each in (track, turned))
    assert after == approx(before, rel=1e-3, abs=1e-4, nan_ok=True)


def test_turns_are_wrapped_and_counted_only_while_moving():
    westwards = np.pi + 0.05 * (-1) ** np.arange(20)
    jitter = np.arange(20) * 2.0
    found = features(driven([10] * 20 + [0.3] * 20 + [10] * 20, [*westwards, *jitter, *[3] * 10, *[4] * 10]))
    assert (found["turns_left_1s"], found["turns_right_1s"], found["turns_left_3s"]) == (1, 0, 3)


def test_starts_and_stops_are_measured_around_a_halt_that_creeping_does_not_end():
    found = features(driven([12, 12, 9, 6, 3, 0, 0, 1, 0, 0, 2, 4.5, 6, 8, 10, 22, 23]))
    assert [found[f"stop_speed_{s}s_mean"] for s in (1, 2, 4)] == [3, 6, 12]
    assert [found[f"start_speed_{s}s_mean"] for s in (1, 2, 4)] == [2, 4.5, 8]
    assert (found["halt_seconds_p100"], found["high_speed_speed_mean"]) == (5, 22.5)
    assert np.isnan([found["start_speed_8s_mean"], found["turn_speed_mean"]]).all()


@pytest.mark.parametrize("rate_hz", [0.2, 0.7, 1, 10])
def test_any_rate_gives_a_row_a_second(rate_hz):
    t_s = np.arange(100 * rate_hz + 1) / rate_hz
    assert motion_of(Track(t_s, 9 * t_s, 12 * t_s)).speed_mps[1:] == approx(np.full(100, 15))


def test_gaps_and_jumps_are_not_driving():
    t_s, x_m, y_m = driven([10] * 60)
    found = features(Track(t_s + 1e9 * (t_s > 20), x_m + 1e7 * (t_s > 40), y_m))
    assert (found["distance_m"], found["speed_p100"], found["accel_sd"]) == (580, 10, 0)


@given(
    st.lists(st.tuples(st.sampled_from([0, 0.1, 1, 1, 1, 5, 900]), *[st.floats(-90, 90)] * 2), max_size=80)
)
@pytest.mark.filterwarnings("error")
def test_any_track_gives_features_or_none(steps):
    track = Track(*np.reshape(steps, (-1, 3)).cumsum(0).T)
    assert not np.isinf(trip_vector(motion_of(track))).any()
    assert bool(whole_trip(track)) == bool(looks(track)) == motion_of(track).moves


@given(st.lists(st.lists(st.integers(0, 3), max_size=12), min_size=1, max_size=4))
def test_ngrams_are_counted_within_each_text(texts):
    counts = ngram_counts([np.array(text, np.uint16) for text in texts], 5)
    grams = [[tuple(t[i : i + n]) for n in range(1, 6) for i in range(len(t) - n + 1)] for t in texts]
    shared = [[sum(map(b.count, a)) for b in grams] for a in grams]
    assert (counts @ counts.T).toarray().tolist() == shared


def test_smoothing_hides_the_jitter_that_the_unsmoothed_words_keep():
    steady, jittery = motion_of(driven([11] * 60)), motion_of(driven([10.5, 11.5] * 30))
    assert set(movement_words(jittery)) == set(movement_words(steady))
    assert not set(second_words(jittery)) & set(second_words(steady))
