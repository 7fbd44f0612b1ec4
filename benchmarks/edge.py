"""What `edge` costs for one vehicle in real time, on Linux: `python benchmarks/edge.py HZ [EDGE FLAGS...]`.

It sends a fix a second and HZ samples of 30 channels a second, for a minute.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SETTLE_S, MEASURED_S = 15, 45


def cpu_s(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def main(sensor_hz: int, flags: list[str], state: str) -> None:
    command, began_s = [sys.executable, "-m", "roadpulse", "edge", "--state", state, *flags], time.time()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as box:
        while "ready" not in (line := box.stderr.readline()):
            if not line:
                sys.exit("edge did not start")
        print(f"ready after {cpu_s(box.pid):.2f} s of CPU, {time.time() - began_s:.2f} s in all")
        began_s, hz = int(time.time()) + 1, max(sensor_hz, 1)
        for tick in range((SETTLE_S + MEASURED_S) * hz):
            time.sleep(max(began_s + tick / hz - time.time(), 0))
            if tick == SETTLE_S * hz:
                settled_s = cpu_s(box.pid)
            messages = [{"lat": 48 + 20 * tick / hz / 111_195, "lon": 11}] * (tick % hz == 0)
            messages += [{"channels": {f"c{i}": round(random.random(), 3) for i in range(30)}}] * bool(
                sensor_hz
            )
            for message in messages:
                print(json.dumps(message | {"ts_ms": 1000 * began_s + 1000 * tick // hz}), file=box.stdin)
            box.stdin.flush()
        peak_kb = int(Path(f"/proc/{box.pid}/status").read_text().partition("VmHWM:")[2].split()[0])
        print(
            f"{(cpu_s(box.pid) - settled_s) / MEASURED_S:.2%} of a core, {peak_kb * 1.024e-3:.0f} MB at most"
        )
        print(box.communicate()[1], end="")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(int(sys.argv[1]), sys.argv[2:], folder)
