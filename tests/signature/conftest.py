import csv

import pytest

from roadpulse.replay.simulator.layouts import write_axa
from roadpulse.training.signature.inputs import axa_tracks


@pytest.fixture(scope="session")
def axa_fleet(tmp_path_factory):
    """Four simulated drivers with 30 short trips each, three of them by impostors."""
    folder = tmp_path_factory.mktemp("fleet")
    write_axa(folder, drivers=4, trips=30, trip_minutes=4)
    return folder


@pytest.fixture(scope="session")
def filed(axa_fleet):
    return list(axa_tracks([axa_fleet / "drivers"]))


@pytest.fixture(scope="session")
def genuine(axa_fleet):
    with (axa_fleet / "truth.csv").open() as file:
        return {row["driver_trip"]: row["genuine"] == "1" for row in csv.DictReader(file)}
