import http.client
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from showing import append, score

from roadpulse.dashboard.server import serving
from roadpulse.dashboard.sources import LocalSource
from roadpulse.dashboard.widgets import Tiles
from roadpulse.telemetry.errors import RoadpulseError

TOKEN = "correct-horse-battery"
SOCKET = "/_nicegui_ws/socket.io/?EIO=4&transport=websocket"
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
    "Sec-WebSocket-Version": "13",
}


def get(address, path="/", headers=None):
    with closing(http.client.HTTPConnection(urlsplit(address).netloc, timeout=60)) as connection:
        connection.request("GET", path, headers=headers or {})
        return connection.getresponse()


def test_without_a_token_only_the_pages_own_origin_under_a_loopback_name_is_answered(dashboard, tmp_path):
    with dashboard(tmp_path) as address:
        assert address.startswith("http://127.0.0.1:")
        assert "frame-ancestors 'none'" in get(address).headers["content-security-policy"]
        assert get(address, headers={"Host": "localhost:1"}).status == 200
        assert get(address, SOCKET, UPGRADE | {"Origin": address}).status == 101
        for foreign in (
            {"Host": "other.example"},
            {"Host": "[broken"},
            {"Host": "other.example", "Origin": "http://other.example"},
            {"Origin": "http://other.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"},
        ):
            assert get(address, headers=foreign).status in (400, 403), foreign
            assert get(address, SOCKET, UPGRADE | foreign).status in (400, 403), foreign


def test_a_token_is_asked_for_once_and_leaves_the_address_bar(dashboard, tmp_path, page):
    with dashboard(tmp_path, ROADPULSE_DASHBOARD_TOKEN=TOKEN) as address:
        assert [get(address, path).status for path in ("/", "/?token=wrong", "/?token=")] == [401] * 3
        assert get(address, SOCKET, UPGRADE).status == 403
        welcome = get(address, f"/?token={TOKEN}")
        cookie = {"Cookie": welcome.headers["set-cookie"].partition(";")[0]}
        assert get(address, SOCKET, UPGRADE | cookie).status == 101
        assert get(address, SOCKET, UPGRADE | cookie | {"Origin": "http://other.example"}).status == 403
        page.goto(f"{address}/?token={TOKEN}")
        expect(page.get_by_role("status")).to_have_text("Following")
        assert page.url == f"{address}/"


class Blank(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(204)
        self.end_headers()


def test_tiles_come_from_the_server_that_is_opted_into(dashboard, tmp_path, browser):
    append(tmp_path, scores=[score()])
    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as tiles, browser.new_page() as page:
        threading.Thread(target=tiles.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{tiles.server_port}"
        with dashboard(
            tmp_path, "--tiles", origin + "/{z}/{x}/{y}.png", "--tiles-credit", "<b>Us"
        ) as address:
            with page.expect_response(f"{origin}/16/*/*.png", timeout=60_000):
                page.goto(address, timeout=60_000)
            expect(page.get_by_text("<b>Us")).to_be_visible()
        tiles.shutdown()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"host": "0.0.0.0"}, "set a token"),
        ({"host": ""}, "set a token"),
        ({"token": "short"}, "at least 16"),
        ({"tiles": Tiles("tiles.example", "")}, "--tiles takes"),
    ],
)
def test_unsafe_or_mistaken_options_are_refused_before_listening(options, cause):
    with pytest.raises(RoadpulseError, match=cause), serving(LocalSource("test"), **options):
        pass
