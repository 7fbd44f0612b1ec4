import os
from pathlib import Path

import pytest
from broker import Broker, Unavailable
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def datasets():
    if "ROADPULSE_DATASETS" not in os.environ:
        pytest.skip("ROADPULSE_DATASETS does not name the folder of real data")
    return Path(os.environ["ROADPULSE_DATASETS"]).resolve()


@pytest.fixture(scope="session")
def new_broker(tmp_path_factory):
    """Makes real Apache Kafka nodes. Under CI=true, not being able to is a failure."""

    def make(**options):
        try:
            return Broker(tmp_path_factory.mktemp("kafka"), **options)
        except Unavailable as error:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))

    return make


@pytest.fixture(scope="session")
def kafka(new_broker):
    with new_broker() as broker:
        yield broker
