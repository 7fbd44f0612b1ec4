import shutil
import subprocess
import time

import pytest
from cluster import Cluster
from driving import drive

PASSWORD = "correct-horse-battery"


@pytest.fixture(scope="module")
def secure(new_broker, tmp_path_factory):
    """A broker with a SASL_SSL listener, and the settings that reach it."""
    if not shutil.which("openssl"):
        pytest.skip("making a certificate needs openssl")
    folder = tmp_path_factory.mktemp("tls")
    key, certificate, both = folder / "key.pem", folder / "certificate.pem", folder / "both.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        ["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    both.write_text(key.read_text() + certificate.read_text())
    module = "org.apache.kafka.common.security"
    plain = f'{module}.plain.PlainLoginModule required user_fleet="{PASSWORD}";'
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": both,
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": plain,
        "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": f"{module}.scram.ScramLoginModule required;",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{module}.scram.ScramLoginModule required;",
    }
    users = [f"--add-scram=SCRAM-SHA-{bits}=[name=fleet,password={PASSWORD}]" for bits in (256, 512)]
    with new_broker(secure=properties, storage=users) as broker:
        login = {"tls_ca_file": str(certificate), "sasl_username": "fleet", "sasl_password": PASSWORD}
        yield broker, login | {"broker": f"127.0.0.1:{broker.secure_port}"}


def test_a_worker_runs_over_tls_and_scram_and_logs_no_secret(secure, tmp_path):
    with Cluster(secure[0], tmp_path, **secure[1]) as cluster:
        worker = cluster.start().ready()
        cluster.send("gps", drive([20] * 15, start_ms=int(time.time() - 20) * 1000, trip_id="t"))
        cluster.wait_for("scores")
        for mechanism in ("PLAIN", "SCRAM-SHA-256"):
            assert "car" in cluster.command("tail", "scores", "--no-follow", sasl_mechanism=mechanism).stdout
        assert worker.stop() == 0
        assert PASSWORD not in worker.log.read_text() + repr(cluster.settings)


@pytest.mark.parametrize(
    "wrong",
    [
        {"sasl_password": f"{PASSWORD}-not"},
        {"tls_ca_file": "", "tls": "true"},
        {"tls_ca_file": "", "sasl_mechanism": "PLAIN"},
    ],
    ids=["password", "unknown certificate", "plain without tls"],
)
def test_a_failed_login_is_one_line_without_the_secret(secure, tmp_path, wrong):
    done = Cluster(secure[0], tmp_path, **secure[1]).command("models", "list", **wrong)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1), done.stderr
    assert PASSWORD not in done.stderr
