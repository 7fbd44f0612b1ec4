import numpy as np
import pytest

from roadpulse.models.drowsiness import Linear, Params, to_artifact
from roadpulse.replay.simulator import Fleet
from roadpulse.telemetry.settings import Settings
from roadpulse.training.drowsiness.drives import drives_of
from roadpulse.training.drowsiness.train import train


@pytest.fixture(scope="session")
def eyes():
    """A model that calls a driver drowsy whose eyes were over half shut in the last five seconds."""
    return to_artifact(["eye_closure:mean_5s"], Params(), Linear(*np.array([[0.5], [10.0], [2.0]])))


@pytest.fixture(scope="session")
def drives():
    return drives_of(Fleet(vehicles=12, minutes=25, drowsy_share=0.6, seed=5, packed=True), Settings())


@pytest.fixture(scope="session")
def batch_model(drives):
    return train(drives)
