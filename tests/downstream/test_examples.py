import subprocess
import sys
from pathlib import Path

from cluster import PATIENCE_S
from programs import program

EXAMPLES = Path(__file__).parents[2] / "examples"


def output_of(name, cluster=None):
    command = ["sh" if name.endswith(".sh") else sys.executable, EXAMPLES / name]
    env = cluster and cluster.environment()
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_data_frame_example_finds_the_emergency_stop():
    assert "van-1      ┆ harsh_brake ┆ start" in output_of("data_frame.py")


def test_the_python_example_gets_its_trip_from_a_worker(working):
    assert output_of("python_api.py", working) == "ana drove 804 m; harsh brakes: 1\n"


def test_the_confluent_kafka_example_gets_its_alert_from_a_worker(working):
    assert output_of("plain_kafka.py", working).startswith("van-2 harsh_brake start")


def test_the_kcat_example_gets_its_alert_from_a_worker(working):
    program("kcat")
    assert '"kind":"harsh_brake"' in output_of("kcat.sh", working)
