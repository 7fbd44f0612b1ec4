import pytest
from cluster import Cluster


@pytest.fixture
def cluster(kafka, tmp_path):
    with Cluster(kafka, tmp_path) as cluster:
        yield cluster
