import lightgbm
import numpy as np
import pytest

from roadpulse.models import service
from roadpulse.models.artifact import Artifact
from roadpulse.models.folder import KEPT_VERSIONS, ModelFolder
from roadpulse.models.service import Models
from roadpulse.models.trees import Trees
from roadpulse.telemetry.errors import ArtifactError


def norms(mean_score):
    return Artifact("norms", params={"mean_score": mean_score})


def test_a_bad_version_leaves_the_last_sound_one_in_service_even_after_a_restart(tmp_path):
    folder = ModelFolder(tmp_path)
    models = Models(folder)
    assert models.get("norms") is None
    for artifact, in_service in [(norms(80), 80), (norms("high"), 80), (norms(70), 70), (norms(-1), 70)]:
        folder.publish(artifact)
        models.refresh()
        assert models.get("norms").mean_score == Models(folder).get("norms").mean_score == in_service
    assert models.refused == 2


def test_versions_roll_back_and_old_ones_are_deleted(tmp_path):
    folder = ModelFolder(tmp_path)
    versions = [folder.publish(norms(score)).current for score in range(KEPT_VERSIONS + 3)]
    assert len(list(tmp_path.glob("*/*.json"))) == KEPT_VERSIONS
    folder.point(folder.pointer("norms").rolled_back())
    assert folder.load("norms").version == versions[-2]
    with pytest.raises(ArtifactError, match="no version"):
        folder.pointer("norms").rolled_back(versions[0])


@pytest.mark.parametrize("driver_id", ["../../up", "/etc/x", "a\\b", "CON", "\0", "é" * 256])
def test_a_drivers_id_never_becomes_a_path(tmp_path, driver_id):
    folder = ModelFolder(tmp_path / "models")
    folder.publish(Artifact(f"profile/{driver_id}"))
    (home,) = folder.path.iterdir()
    assert home.name.replace("-", "").isalnum() and list(tmp_path.iterdir()) == [folder.path]
    assert Models(folder).get(f"profile/{driver_id}")


def test_the_cache_is_bounded_and_a_miss_loads_again(tmp_path, monkeypatch):
    monkeypatch.setattr(service, "CACHED_MODELS", 3)
    folder = ModelFolder(tmp_path)
    for i in range(10):
        folder.publish(Artifact(f"profile/{i}", params={"trips": i}))
    models = Models(folder)
    assert [models.get(f"profile/{i % 10}").trips for i in range(20)] == [*range(10)] * 2
    assert len(models._cache) == 3


def test_served_trees_equal_lightgbm_with_values_missing_in_training_or_only_later():
    rng = np.random.default_rng(0)
    rows, later = rng.normal(size=(2, 500, 4))
    labels = rows[:, 0] + rows[:, 1] * rows[:, 2] > 0
    rows[rng.random(500) < 0.2, 0], later[rng.random(later.shape) < 0.2] = np.nan, np.nan
    booster = lightgbm.train(
        {"objective": "binary", "verbose": -1, "num_threads": 1}, lightgbm.Dataset(rows, labels), 20
    )
    artifact = Artifact.from_bytes(Artifact("x", arrays=Trees.from_lightgbm(booster).to_arrays()).to_bytes())
    np.testing.assert_allclose(
        Trees.from_artifact(artifact, 4).margin(later), booster.predict(later, raw_score=True)
    )
