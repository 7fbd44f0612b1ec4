"""Installs the peers into benchmarks/.peers, once for each version of their sources."""

import hashlib
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from .processes import call

SOURCES = Path(__file__).with_name("peers")
HOME = Path(__file__).with_name(".peers")


def python_peer(module: str, requirement: str) -> list[object]:
    """Return its command. Each framework is installed alone, so that one's failure is only its own."""
    pins, python = SOURCES / "constraints.txt", HOME / "venv/bin/python"
    if not python.exists():
        call(sys.executable, "-m", "venv", HOME / "venv")
    install = (python, "-m", "pip", "install", "-c", pins, requirement, "msgspec", "numpy", "uvloop")
    _once(module, [pins], lambda: call(*install))
    return [python, "-m", f"benchmarks.peers.{module}"]


def java_peer() -> list[object]:
    pom, sources = SOURCES / "streams/pom.xml", sorted(SOURCES.glob("streams/*.java"))
    jars, classes = HOME / "jars", HOME / "classes"

    def fetch() -> None:
        shutil.rmtree(jars, ignore_errors=True)
        call("mvn", "-q", "-B", "-f", pom, "dependency:copy-dependencies", f"-DoutputDirectory={jars}")

    _once("jars", [pom], fetch)
    _once("classes", [pom, *sources], lambda: call("javac", "-cp", jars / "*", "-d", classes, *sources))
    return ["java", "-Xms2g", "-Xmx2g", "-XX:+UseSerialGC", "-cp", f"{classes}:{jars / '*'}", "Core"]


def _once(name: str, sources: list[Path], make: Callable[[], None]) -> None:
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:12]
    if not (done := HOME / f"{name}-{digest}.done").exists():
        print(f"Installing {name} ...", file=sys.stderr)
        HOME.mkdir(exist_ok=True)
        make()
        done.touch()
