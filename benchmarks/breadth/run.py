"""Runs the cases, and sets them against their targets."""

import json
import os
import secrets
import shlex
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from roadpulse.cli.main import app

from ..contenders import PATIENCE_S, Bench
from ..processes import ROADPULSE, Failure, environment, last_words
from ..report import Rows, cell
from ..targets import target
from ..topics import Topics, own_topics
from . import cases
from .servers import SERVERS, serve

HERE = Path(__file__).parent
HELP_S = 0.3
REPLAY_OVER_PARSE = 3


async def run_breadth(bench: Bench, groups: Sequence[str], sizes: Sequence[str]) -> dict[str, Rows]:
    rows = []
    for size in sizes:
        (folder := bench.folder / size).mkdir()
        cases.write_tables(folder, cases.SIZES[size], bench.seed)
        lines = [line for group in groups for line in cases.GROUPS.get(group, () if rows else cases.ONCE)]
        values = cases.SIZES[size]._asdict() | {"seed": bench.seed, "broker": bench.broker}
        async with own_topics(bench.broker, "alerts") as topics:
            for line in lines:
                cost = await _cost(shlex.split(line.format(**values)), topics, folder)
                rows.append({"command": line, "size": None if line in cases.ONCE else size} | cost)
                print(
                    f"{size}: {line}: {cost.get('failure') or cell(cost['wall_s']) + ' s'}", file=sys.stderr
                )
    targets = list(_targets(rows))
    for row in rows:
        row["command"] = _short(row["command"])
    return {
        "commands": rows + [{"command": name, "failure": "it has no case"} for name in _untimed()],
        "targets": targets,
    }


async def _cost(arguments: list[str], topics: Topics, folder: Path) -> dict[str, Any]:
    variables = {"ROADPULSE_PREFIX": topics.settings.prefix, "ROADPULSE_WEBHOOK_SECRET": secrets.token_hex()}
    if arguments[0] in ("worker", "tail", "webhook", "python"):
        variables["ROADPULSE_BROKER"] = topics.settings.broker
    try:
        if arguments[0] in SERVERS:
            return await serve(arguments, topics, variables, folder)
        return _timed(arguments, variables, folder)
    except Failure as failure:
        return {"failure": str(failure)}


def _timed(arguments: list[str], variables: dict[str, str], folder: Path) -> dict[str, float]:
    program = [sys.executable, HERE / "programs.py", *arguments[1:]]
    command = program if arguments[0] == "python" else [*ROADPULSE, *arguments]
    with Path(folder / "fleet/telemetry.jsonl" if arguments == ["edge"] else os.devnull).open("rb") as given:
        child = subprocess.Popen(
            [sys.executable, "-S", HERE / "timed.py", "cost.json", *command],
            cwd=folder,
            env=environment(**variables),
            stdin=given,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,
        )
    try:
        errors = child.communicate(timeout=PATIENCE_S)[1]
    except subprocess.TimeoutExpired:
        raise Failure(f"not done after {PATIENCE_S} s") from None
    finally:
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGKILL)
    if child.returncode:
        raise Failure(last_words(errors))
    return json.loads((folder / "cost.json").read_text())


def _targets(rows: Rows) -> Iterator[dict[str, Any]]:
    done = {(row["command"], row["size"]): row for row in rows if "failure" not in row}
    for (line, size), row in done.items():
        if line == cases.HELP:
            yield target("--help, in s", row["wall_s"], HELP_S, most=True)
        elif line == cases.TO_FILES and (parse := done.get((cases.PARSE, size))):
            ratio = row["cpu_s"] / parse["cpu_s"]
            yield target(
                f"{size}: CPU time of a replay to files / parsing", ratio, REPLAY_OVER_PARSE, most=True
            )
        elif line == cases.TO_KAFKA and (worker := done.get((cases.WORKER, size), {})).get("messages_per_s"):
            row["messages_per_s"] = worker["messages"] / row["wall_s"]
            yield target(
                f"{size}: rate of a replay to Kafka / a worker's",
                row["messages_per_s"] / worker["messages_per_s"],
                1,
            )


def _untimed() -> list[str]:
    """The commands of `roadpulse --help` that no case runs."""
    apps = [("", app), *((group.name, group.typer_instance) for group in app.registered_groups)]
    names = [
        f"{group} {c.name or c.callback.__name__}".strip()
        for group, own in apps
        for c in own.registered_commands
    ]
    lines = [*cases.ONCE, *(line for group in cases.GROUPS.values() for line in group)]
    return [name for name in names if not any(line.startswith(name) for line in lines)]


def _short(line: str) -> str:
    return line if len(line) < 60 else f"{line[:56]} ..."
