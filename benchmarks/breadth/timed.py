"""Runs a command and writes its cost to a file: `timed.py FILE COMMAND...`.

Linux starts a child's peak memory at its parent's size, so the parent has to be this small.
"""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path

began_s = time.monotonic()
code = subprocess.call(sys.argv[2:])
wall_s, used = time.monotonic() - began_s, resource.getrusage(resource.RUSAGE_CHILDREN)
cost = {"wall_s": wall_s, "cpu_s": used.ru_utime + used.ru_stime, "peak_mb": used.ru_maxrss / 1024}
Path(sys.argv[1]).write_text(json.dumps(cost))
sys.exit(code)
