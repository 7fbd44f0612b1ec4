import json
import os
import subprocess
import sys

import pytest
from cluster import PATIENCE_S, until

from roadpulse.stream.edge.store import spool_totals


class Box:
    """A `roadpulse edge` process, whose output goes to files."""

    def __init__(self, folder, name, flags, env, prelude):
        self.state, self._out, self._err = folder / "state", folder / f"{name}.out", folder / f"{name}.err"
        program = f"{prelude}\nfrom roadpulse.cli.main import main; main()"
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                [sys.executable, "-c", program, "edge", "--state", self.state, *map(str, flags)],
                env={k: v for k, v in os.environ.items() if not k.startswith("ROADPULSE_")} | (env or {}),
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=err,
            )

    def log(self):
        return self._err.read_text()

    def printed(self):
        return [json.loads(line) for line in self._out.read_text().split("\n")[:-1]]

    def waiting(self):
        return {topic: totals.waiting for topic, totals in spool_totals(self.state).items() if totals.waiting}

    def until(self, condition, what):
        def alive_and_met():
            assert self.process.poll() is None, self.log()
            return condition()

        return until(alive_and_met, what)

    def logged(self, text):
        self.until(lambda: text in self.log(), text)

    def write(self, lines):
        text = "".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines)
        self.process.stdin.write(text.encode())
        self.process.stdin.flush()

    def end(self):
        self.process.stdin.close()
        return self.process.wait(PATIENCE_S)

    def kill(self):
        self.process.kill()
        self.end()


@pytest.fixture
def new_box(tmp_path):
    boxes = []

    def start(*flags, env=None, prelude=""):
        boxes.append(Box(tmp_path, f"box-{len(boxes)}", flags, env, prelude))
        return boxes[-1]

    yield start
    for box in boxes:
        box.kill()
