import os
import re
import subprocess
import sys

import polars as pl
from rich.console import Console

from roadpulse import dashboard
from roadpulse.cli.demo import fleets, run
from roadpulse.dashboard.sources import LocalSource


def test_the_demo_tells_its_story_ends_and_leaves_nothing_behind(tmp_path):
    command = [sys.executable, "-m", "roadpulse", "demo", "--speed", "max", "--minutes", "20"]
    home = {"TMPDIR": str(tmp_path), "HOME": str(tmp_path)}
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=os.environ | home)
    assert (done.returncode, done.stderr) == (0, "")
    for expected in (
        r"http://127\.0\.0\.1:\d+",
        r"alert +car-",
        r"score +car-",
        "hot-loaded",
        "are simulated",
    ):
        assert re.search(expected, done.stdout)
    first, *_, last = map(float, re.findall(r"drowsiness \w+: AUC ([\d.]+)", done.stdout))
    assert first < last
    assert "\x1b" not in done.stdout
    assert list(tmp_path.iterdir()) == []


def test_without_the_extra_the_demo_says_how_to_get_the_page(monkeypatch):
    monkeypatch.setattr(dashboard, "find_spec", lambda _: None)
    console = Console(record=True, markup=False, width=200)
    assert not run._serve(LocalSource("test"), 0, None, console)
    assert "pip install '.[dashboard]'" in console.export_text()


def test_a_dispatchers_verdict_joins_the_simulated_messages():
    frame = next(iter(fleets.today(1)))
    joined = run._with_feedback(frame, [b"verdict"])
    assert joined.head(-1).equals(frame)
    assert joined.filter(pl.col("value") == b"verdict")["topic"].to_list() == ["feedback"]
