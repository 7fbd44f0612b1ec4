import json

import polars as pl
import pytest

from roadpulse.replay.sources import ReadOptions, open_recording


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture(scope="session")
def frame():
    """Everything that a recording of some paths yields, as one frame."""
    return lambda *paths, **options: pl.concat(open_recording(paths, ReadOptions(**options)))


@pytest.fixture(scope="session")
def messages(frame):
    """The decoded messages, of one topic or of all."""

    def messages(*paths, topic=None, **options):
        rows = frame(*paths, **options).iter_rows(named=True)
        return [json.loads(row["value"]) for row in rows if topic in (None, row["topic"])]

    return messages
