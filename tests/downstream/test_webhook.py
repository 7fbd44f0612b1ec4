import base64
import json
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import msgspec
import pytest
from broker import free_port
from cluster import PATIENCE_S, Cluster, until

from roadpulse.stream.alerts import NOWHERE, Moment
from roadpulse.stream.webhook import Cooldown, Webhook, signed_headers, signing_key
from roadpulse.telemetry.errors import RoadpulseError
from roadpulse.telemetry.settings import Secret, Settings

SECRET = "whsec_" + base64.b64encode(b"a secret for the tests alone").decode()


def alert(start_s, phase="start", vehicle_id="car", stale=False, severe=False):
    moment = Moment(vehicle_id, None, None, 1000 * start_s, NOWHERE, stale)
    return moment.alert("harsh_brake", phase, 1000 * start_s, 5.0, 3.7, severe)


class Receiver(ThreadingHTTPServer):
    """Answers with `statuses` in turn, and then with the last."""

    def __init__(self, *statuses):
        self.statuses, self.requests = list(statuses), []
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook?token=hush"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def ids(self, status=None):
        return [unquote(name) for _, name, _, answered in self.requests if status in (None, answered)]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, statuses = (
            json.loads(self.rfile.read(int(self.headers["content-length"]))),
            self.server.statuses,
        )
        status = statuses.pop(0) if len(statuses) > 1 else statuses[0]
        self.server.requests.append((self.path, self.headers["webhook-id"], body, status))
        self.send_response(status)
        self.send_header("location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def cluster(kafka, tmp_path):
    return Cluster(kafka, tmp_path)


@pytest.fixture
def start(cluster, stack):
    def start(*arguments, **options):
        env = cluster.environment(webhook_secret=SECRET, **options)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = stack.enter_context(
            subprocess.Popen([sys.executable, *map(str, arguments)], env=env, **pipes)
        )
        stack.callback(process.kill)
        return process

    return start


def deliver(start, url, *flags, **settings):
    process = start("-m", "roadpulse", "webhook", url, *flags, **settings)
    assert "delivering" in process.stderr.readline()
    return process


def send(cluster, *alerts):
    cluster.send("alerts", msgspec.to_builtins(alerts))


def test_alerts_are_retried_in_order_and_neither_stale_nor_cooling_ones_are_delivered(cluster, start, stack):
    receiver = Receiver(500, 307, 200, 422, 200)
    stack.callback(receiver.shutdown)
    process = deliver(start, receiver.url, "--cooldown", 60)
    first, refused, old, soon, later = (
        alert(0),
        alert(0, "end"),
        alert(100, stale=True),
        alert(30),
        alert(200),
    )
    send(cluster, first, refused, old, soon)
    cluster.send("alerts", [{"vehicle_id": "car"}])
    send(cluster, later)
    until(lambda: later.id in receiver.ids(), "the last alert")
    process.terminate()
    assert process.wait(PATIENCE_S) == 0
    assert receiver.ids() == [first.id] * 3 + [refused.id, later.id]
    assert {path for path, *_ in receiver.requests} == {"/hook?token=hush"}
    assert receiver.requests[-1][2] == msgspec.to_builtins(later)
    log = process.stderr.read()
    assert "status 307" in log
    assert "hush" not in log
    assert SECRET[6:] not in log


def test_an_alert_that_no_receiver_took_outlives_the_process_and_then_comes_as_stale(cluster, start, stack):
    receiver = Receiver(503)
    stack.callback(receiver.shutdown)
    process = deliver(start, receiver.url)
    send(cluster, alert(0))
    until(receiver.ids, "a first attempt")
    process.terminate()
    process.wait(PATIENCE_S)
    receiver.statuses = [200]
    deliver(start, receiver.url, stale_s=0.001)
    assert until(lambda: receiver.ids(200), "the delivery") == [alert(0).id]
    assert [receiver.requests[i][2]["stale"] for i in (0, -1)] == [False, True]


def test_the_example_receiver_believes_the_signature_and_drops_a_repeat(cluster, start):
    port, odd = free_port(), alert(0, vehicle_id="škoda.1\r\nx-evil: 1")
    receiver = start(Path(__file__).parents[2] / "examples/webhook_receiver.py", port)

    def listening():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    until(listening, "the receiver")
    deliver(start, f"http://127.0.0.1:{port}")
    send(cluster, odd, odd, msgspec.structs.replace(odd, id="last"))
    assert [receiver.stdout.readline().split(",")[0] for _ in range(2)] == [
        f"{{'id': {name!r}" for name in (odd.id, "last")
    ]


def test_the_signature_is_that_of_the_standard_webhooks_test_vector():
    key = signing_key(Secret("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"))
    headers = signed_headers(key, "msg_p5jXN8AQM9LWM0D4loKWxJek", b'{"test": 2432232314}', 1614265330)
    assert headers["webhook-signature"] == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


def test_a_cooldown_withholds_whole_episodes_but_never_a_critical_one_or_another_vehicles():
    cooldown = Cooldown(60)
    passing = [alert(0), alert(0, "end"), alert(20, vehicle_id="van"), alert(30, "escalate", severe=True)]
    story = [*passing[:2], alert(10), alert(10, "end"), passing[2], alert(30), passing[3], alert(30, "end")]
    assert list(filter(cooldown.admits, [*story, alert(90)])) == [*passing, alert(30, "end"), alert(90)]


@pytest.mark.parametrize(
    ("url", "secret", "cause"),
    [
        ("http://127.0.0.1", None, "ROADPULSE_WEBHOOK_SECRET"),
        ("http://127.0.0.1", Secret("short"), "16 bytes"),
        ("127.0.0.1:80/hook", Secret(SECRET), "must be http"),
    ],
)
def test_it_does_not_start_without_a_secret_and_a_url(url, secret, cause):
    with pytest.raises(RoadpulseError, match=cause):
        Webhook(Settings(webhook_secret=secret), url, "webhook", 0)
