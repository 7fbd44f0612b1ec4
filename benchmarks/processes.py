"""The processes under measure, and what Linux says they cost."""

import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).parent.parent
ROADPULSE = (sys.executable, "-m", "roadpulse")


class Failure(Exception):
    """Why a contender has no figure."""


def environment(**variables: str) -> dict[str, str]:
    """The user's own roadpulse settings are left out."""
    return {name: text for name, text in os.environ.items() if not name.startswith("ROADPULSE_")} | variables


def call(*command: object) -> None:
    try:
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment())
    except OSError as error:
        raise Failure(str(error)) from None
    if done.returncode:
        raise Failure(f"{Path(str(command[0])).name} failed: {last_words(done.stdout + done.stderr)}")


def last_words(output: str) -> str:
    return " ".join(output.split())[-400:]


class Process:
    def __init__(
        self, command: Sequence[object], variables: dict[str, str], log: Path, cwd: Path = ROOT
    ) -> None:
        self._log = log
        with log.open("w") as output:
            self._child = subprocess.Popen(
                list(map(str, command)), cwd=cwd, env=environment(**variables), stdout=output, stderr=output
            )
        self.pid = self._child.pid

    def cpu_s(self) -> float:
        """User and system time of all its threads, and of children that have ended."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    def peak_mb(self) -> float:
        return int(Path(f"/proc/{self.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024

    def check(self) -> None:
        if self._child.poll() is not None:
            raise Failure(f"it exited with {self._child.returncode}: {self.said()}")

    def said(self) -> str:
        return last_words(self._log.read_text())

    def stop(self) -> None:
        self._child.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(30)

    def close(self) -> None:
        self._child.kill()
        self._child.wait()


@contextmanager
def paused(processes: Sequence[Process]) -> Iterator[None]:
    for process in processes:
        os.kill(process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for process in processes:
            os.kill(process.pid, signal.SIGCONT)


@contextmanager
def profiled(command: str | None, process: Process) -> Iterator[None]:
    """Run a profiler, with the process's id in place of `{pid}`, and interrupt it afterwards."""
    profiler = command and subprocess.Popen(shlex.split(command.replace("{pid}", str(process.pid))))
    try:
        yield
    finally:
        if profiler:
            profiler.send_signal(signal.SIGINT)
            profiler.wait(60)


def machine_cpu_s() -> float:
    """The time that all cores have been busy."""
    user, nice, system, _, _, irq, soft_irq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + soft_irq) / os.sysconf("SC_CLK_TCK")
