import msgspec
import numpy as np
import pytest
from driving import T0, batch

from roadpulse.features.sensors import feature_names
from roadpulse.models.drowsiness import NAME, Drowsiness
from roadpulse.models.folder import ModelFolder
from roadpulse.models.service import Models
from roadpulse.models.trees import probability
from roadpulse.replay.simulator import Fleet
from roadpulse.stream.learning.drowsiness import DrowsinessLearner
from roadpulse.stream.learning.learner import Learner
from roadpulse.stream.learning.pupil import Pupil
from roadpulse.stream.learning.recent import Row, auc, log_losses, margins
from roadpulse.telemetry.settings import Settings
from roadpulse.training.drowsiness.drives import drives_of


@pytest.fixture(scope="module")
def flow():
    """An hour of another fleet's labelled rows, in order of time."""
    fleet = Fleet(vehicles=14, minutes=60, drowsy_share=0.6, seed=6, packed=True)
    rows = [
        (example, bool(label))
        for drive in drives_of(fleet, Settings())
        for example, label in zip(drive.examples, drive.labels, strict=True)
        if example.ts_ms % 10_000 == 0 and label == label
    ]
    return sorted(rows, key=lambda row: row[0].ts_ms)


def taught(rows, start=None, step=70):
    """The models in service, after these rows."""
    models = Models()
    if start:
        models.serve(start)
    learner = DrowsinessLearner(models)
    for at in range(0, len(rows), step):
        for artifact in learner.learn(rows[at : at + step]):
            models.serve(artifact)
    return models.get(NAME), learner


def grades(model, rows):
    drowsy, scores = np.array([label for _, label in rows]), margins(model, [example for example, _ in rows])
    return auc(drowsy, scores), log_losses(drowsy, scores).mean()


def rescaled(rows, factor, channels, vehicles=None):
    """As if these sensors read `factor` times as much. Movements are roots, and shares have no unit."""
    powers = []
    for name in feature_names(rows[0][0].windows_s, rows[0][0].channels):
        channel, kind = name.split(":")
        is_share, is_root = (
            "vs" in kind or kind.endswith(("burst", "coverage")),
            kind.endswith(("_20s", "_60s")),
        )
        powers.append(0 if channel not in channels or is_share else 0.5 if is_root else 1)
    gains = (factor ** np.array(powers)).astype("<f4")
    return [
        (msgspec.structs.replace(e, row=(np.frombuffer(e.row, "<f4") * gains).tobytes()), label)
        if vehicles is None or e.vehicle_id in vehicles
        else (e, label)
        for e, label in rows
    ]


def test_served_scores_equal_river_s(flow, batch_model):
    pupil, rows = Pupil(Drowsiness(batch_model)), [Row(*row, 0.0) for row in flow[:800]]
    pupil.choose_features(rows)
    pupil.learn(rows, reweigh_trees=True)
    examples = [example for example, _ in rescaled(flow[800:1000], np.nan, ["eye_closure"], ["car-1"])]
    rivers = [pupil.river.predict_proba_one(x)[True] for x in pupil.inputs(examples)]
    served = Drowsiness(pupil.artifact())
    assert served.params.drivers and served.linear.weights.any()
    assert probability(margins(served, examples)) == pytest.approx(rivers, abs=1e-9)


def test_it_learns_from_nothing_and_reports_how_it_does(flow):
    model, learner = taught(flow[:1800])
    assert grades(model, flow[2400:])[0] > 0.85
    assert learner.metrics()["examples"] == 1800 and learner.metrics()["auc"] > 0.85
    assert model.artifact.metrics["auc"] > 0.8


def test_it_recovers_from_a_shift_in_scale_and_a_frozen_model_does_not(flow):
    frozen, _ = taught(flow[:1400])
    shifted = rescaled(flow[1400:], 4, ["eye_closure", "lane_offset_m"])
    online, learner = taught(flow[:1400] + shifted[:-700])
    before, stuck, after = (
        grades(frozen, flow[-700:]),
        grades(frozen, shifted[-700:]),
        grades(online, shifted[-700:]),
    )
    print(f"AUC and log-loss: unshifted {before}, frozen {stuck}, online {after}")
    assert stuck[1] > 3 * before[1]
    assert after[1] < 1.2 * before[1] and after[0] > before[0] - 0.02
    assert learner.metrics()["drifts"] >= 1


def test_it_recovers_from_a_shift_in_the_drowsy_share_and_a_frozen_model_does_not(flow):
    rare = [row for i, row in enumerate(flow[:1800]) if not row[1] or i % 8 == 0]
    common = [row for i, row in enumerate(flow[1800:]) if row[1] or i % 3 == 0]
    frozen, online, reference = (taught(rows)[0] for rows in (rare, rare + common[:-400], common[:-400]))
    stuck, after, best = (grades(model, common[-400:]) for model in (frozen, online, reference))
    print(f"AUC and log-loss: taught after the shift {best}, frozen {stuck}, online {after}")
    assert stuck[1] > 1.5 * best[1]
    assert after[1] < 1.2 * best[1]


@pytest.mark.parametrize("factor", [0, 1e12, np.nan])
def test_one_broken_vehicle_does_not_spoil_the_fleet_s_model(flow, factor):
    broken = rescaled(flow[:1800], factor, ["eye_closure", "lane_offset_m", "steering_deg"], ["car-1"])
    sound, spoiled = (grades(taught(rows)[0], flow[2400:])[0] for rows in (flow[:1800], broken))
    assert spoiled > sound - 0.02


def test_random_labels_neither_make_a_model_nor_replace_one(flow, batch_model):
    coins = np.random.default_rng(0).random(1500) < 0.3
    noise = [(example, bool(coin)) for (example, _), coin in zip(flow, coins, strict=False)]
    assert taught(noise)[0] is None
    assert taught(noise, batch_model)[0].version == batch_model.version


def test_it_builds_on_a_batch_model(flow, batch_model):
    model, _ = taught(flow[:2400], batch_model)
    assert model.version != batch_model.version and model.trees
    assert grades(model, flow[2400:])[1] < grades(Drowsiness(batch_model), flow[2400:])[1]


def test_dismissals_alone_quieten_a_model_and_keep_its_ranking(flow, batch_model):
    start = Drowsiness(batch_model)
    scores = margins(start, [example for example, _ in flow])
    dismissed = [row for row, score in zip(flow, scores, strict=True) if score > -1 and not row[1]]
    model, _ = taught(dismissed, batch_model, step=3)
    assert grades(model, dismissed)[1] < grades(start, dismissed)[1]
    assert grades(model, flow)[0] > grades(start, flow)[0] - 0.005


def test_a_long_spell_of_one_label_does_not_dull_a_model_that_is_right(flow, batch_model):
    model, _ = taught([row for row in flow if not row[1]], batch_model)
    assert model.version == batch_model.version


def test_it_follows_the_user_s_publish_and_rollback(flow, batch_model, eyes, tmp_path):
    folder = ModelFolder(tmp_path)
    folder.publish(batch_model)
    models = Models(folder)
    learner = DrowsinessLearner(models)

    def turn(rows=()):
        models.refresh()
        for artifact in learner.learn(list(rows)):
            models.serve(artifact)
        return models.get(NAME).version

    assert turn() == batch_model.version
    online = turn(flow[:2400])
    assert turn() == online != batch_model.version
    pointer = folder.publish(eyes)
    assert turn() == turn() == eyes.version
    folder.point(pointer.rolled_back())
    assert turn() == batch_model.version


def test_its_own_versions_arriving_late_are_not_taken_for_the_user_s(flow, tmp_path):
    folder = ModelFolder(tmp_path)
    models = Models(folder)
    learner, sent = DrowsinessLearner(models), []
    for at in range(0, 1400, 70):
        sent += learner.learn(flow[at : at + 70])
        if len(sent) > 1:
            folder.publish(sent[-2])
            models.refresh()
    assert len(sent) > 2 and sent[-1].version == taught(flow[:1400])[0].version


def feedback(example, drowsy, from_ms, to_ms):
    span = {"from_ms": example.ts_ms + from_ms, "to_ms": example.ts_ms + to_ms}
    return {"kind": "drowsiness", "vehicle_id": example.vehicle_id, "drowsy": drowsy, **span}


def test_a_restart_changes_nothing(flow):
    def versions(restart):
        learner, found = Learner(Models()), []
        for at in range(0, 900, 90):
            learner.add_examples(example for example, _ in flow[at : at + 90])
            learner.add_feedback(batch("feedback", [feedback(*row, -9999, 0) for row in flow[at : at + 90]]))
            found += [artifact.version for artifact in learner.learn() if artifact.name == NAME]
            if restart:
                snapshot, learner = learner.snapshot(), Learner(Models())
                learner.restore_snapshot(snapshot)
        return found

    assert versions(True) == versions(False) != []


@pytest.mark.parametrize(("from_ms", "to_ms", "rows"), [(3000, 3000, 1), (7000, 8000, 1), (-500, 15_000, 2)])
def test_a_lone_span_is_learned_however_short(flow, from_ms, to_ms, rows):
    examples = [msgspec.structs.replace(flow[0][0], ts_ms=T0 + 10_000 * i) for i in range(5)]
    learner = Learner(Models())
    learner.add_examples(examples)
    learner.add_feedback(batch("feedback", [feedback(examples[1], True, from_ms, to_ms)]))
    learner.learn()
    assert learner.drowsiness.metrics()["examples"] == rows
