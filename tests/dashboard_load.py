"""Measures the page under 2,000 vehicles' results, on Linux: `python tests/dashboard_load.py`."""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright
from showing import alert, alertness, append, score, trip

VEHICLES, LIVE_S, ROUNDS = 2000, 40, 40
PLACES = np.random.default_rng(0).normal((48, 11), 0.1, (VEHICLES, 2)).tolist()
NOTE_REDRAWS = """
window.redraws = [];
const clear = CanvasRenderingContext2D.prototype.clearRect;
CanvasRenderingContext2D.prototype.clearRect = function (...area) {
  if (this.canvas.closest(".map")) redraws.push(performance.now());
  clear.apply(this, area);
};"""


def located(i, second, name):
    return score(f"car-{i}", second, name, lat=PLACES[i][0] + second % 600 / 1e4, lon=PLACES[i][1])


def churn(folder, page, server):
    """A new trip for every vehicle in each round, until well past every bound."""
    for turn in range(1, ROUNDS + 1):
        cars, name, second = [f"car-{i}" for i in range(VEHICLES)], f"t{turn}", -1000 * (ROUNDS + 1 - turn)
        append(
            folder,
            scores=[located(i, second, name) for i in range(VEHICLES)],
            alerts=[alert(car, start=second, trip=name) for car in cars],
            trips=[trip(car, name, ts_ms=score(second=second).ts_ms) for car in cars],
        )
        if turn % 5 == 0:
            page.get_by_text(f"{turn * VEHICLES:,}", exact=True).wait_for(timeout=300_000)
            print(f"after {turn * VEHICLES:,} trips: {server_mb(server):.0f} MB", flush=True)


def live(folder):
    """In tenths of a second: alertness once a second, a score every 10 s, and 10 alerts a second."""
    started = time.monotonic()
    for tenth in range(10 * LIVE_S):
        time.sleep(max(started + tenth / 10 - time.monotonic(), 0))
        second = tenth // 10
        append(
            folder,
            scores=[located(i, second, "live") for i in range(tenth % 100, VEHICLES, 100)],
            alertness=[alertness(f"car-{i}", second, trip="live") for i in range(tenth % 10, VEHICLES, 10)],
            alerts=[alert(f"car-{tenth}", "speeding", start=second, second=second, trip="live", lat=None)],
        )


def server_mb(server):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]) / 1024


def main():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        command = [sys.executable, "-m", "roadpulse", "dashboard", "--port", "0", folder]
        server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        try:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=["--disable-gpu"]
            )
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.add_init_script(NOTE_REDRAWS)
            page.goto(re.search(r"http://\S+", server.stdout.readline())[0], timeout=120_000)
            churn(Path(folder), page, server)
            page.evaluate("redraws = []")
            live(Path(folder))
            gaps_s = np.diff(page.evaluate("redraws")) / 1000
            gaps_s = gaps_s[gaps_s > 0.05]
            page.request_gc()
            print(f"{page.locator('.map').first.get_attribute('data-dots')} vehicles on the map")
            print(f"{len(gaps_s)} redraws in {LIVE_S} s")
            print(f"gaps: median {np.median(gaps_s):.2f} s, longest {gaps_s.max():.2f} s")
            heap_mb = page.evaluate("performance.memory.usedJSHeapSize") / 2**20
            print(f"server {server_mb(server):.0f} MB, browser heap {heap_mb:.0f} MB")
            if sys.argv[1:]:
                page.screenshot(path=sys.argv[1])
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
