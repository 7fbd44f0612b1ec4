import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def datasets():
    if "ROADPULSE_DATASETS" not in os.environ:
        pytest.skip("ROADPULSE_DATASETS does not name the folder of real data")
    return Path(os.environ["ROADPULSE_DATASETS"]).resolve()
