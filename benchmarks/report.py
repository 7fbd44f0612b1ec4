"""Prints figures as tables, and then as one line of JSON."""

import os
import platform
from pathlib import Path
from typing import Any

import orjson

from roadpulse.cli.mixed import print_rows

Rows = list[dict[str, Any]]


def print_report(tables: dict[str, Rows], out: Path | None, **facts: Any) -> None:
    """A column that is empty throughout is left out of its table."""
    cpu = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0].strip("\t: ")
    facts |= {"cpu": cpu, "cores": len(os.sched_getaffinity(0)), "python": platform.python_version()}
    print(", ".join(f"{name} {value}" for name, value in facts.items()), end="\n\n")
    for title, rows in tables.items():
        names = dict.fromkeys(name for row in rows for name, value in row.items() if value is not None)
        if names:
            print(f"{title.capitalize()}:")
            print_rows(list(names), ([cell(row.get(name)) for name in names] for row in rows))
    text = orjson.dumps(facts | tables).decode()
    print(text)
    if out:
        out.write_text(text + "\n")


def cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "NO"
    if isinstance(value, int | float):
        return f"{value:,.0f}" if isinstance(value, int) or value >= 100 else f"{value:.2f}"
    return "-" if value is None else value
