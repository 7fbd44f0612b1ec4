import pytest
from cluster import Cluster


@pytest.fixture(scope="package")
def working(kafka, tmp_path_factory):
    """Topics with a worker on them."""
    with Cluster(kafka, tmp_path_factory.mktemp("working"), learn=False) as cluster:
        cluster.start().ready()
        yield cluster
