"""One real Apache Kafka node on loopback, from Maven Central. Needs Java 17 and Maven, and no Docker.

`python tools/broker.py [PORT]` runs it until interrupted. The tests and benchmarks use `Broker`.
"""

import contextlib
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self

POM = Path(__file__).with_name("pom.xml")
HOME = Path(__file__).parent.parent / ".kafka"
JARS = HOME / "jars"


class Unavailable(Exception):
    """Java, Maven or Maven Central is missing."""


def fetch_jars() -> None:
    for program in ("java", "mvn"):
        if not shutil.which(program):
            raise Unavailable(f"Apache Kafka needs `{program}`, which is not on PATH")
    if JARS.exists():
        return
    HOME.mkdir(exist_ok=True)
    draft = tempfile.mkdtemp(dir=HOME)
    command = ["mvn", "-q", "-B", "-f", POM, "dependency:copy-dependencies", f"-DoutputDirectory={draft}"]
    maven = subprocess.run(command, capture_output=True, text=True)
    if maven.returncode:
        raise Unavailable(f"Maven could not fetch Apache Kafka: {maven.stdout[:500]}")
    Path(draft).rename(JARS)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Broker:
    """A node that keeps its data in `folder`.

    `secure` adds a SASL_SSL listener, given its properties; `storage` holds more arguments for formatting.
    """

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        secure: dict[str, str] | None = None,
        storage: Sequence[str] = (),
    ) -> None:
        fetch_jars()
        self.folder, self.port, self.secure_port = folder, port or free_port(), free_port()
        self.address = f"127.0.0.1:{self.port}"
        controller = f"127.0.0.1:{free_port()}"
        listeners = f"PLAINTEXT://{self.address}" + (
            f",SASL_SSL://127.0.0.1:{self.secure_port}" if secure else ""
        )
        properties = {
            "node.id": 1,
            "process.roles": "broker,controller",
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": (folder / "data").as_posix(),
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "broker.session.timeout.ms": 3000,
            "broker.heartbeat.interval.ms": 500,
            **(secure or {}),
        }
        folder.mkdir(parents=True, exist_ok=True)
        self.config = folder / "server.properties"
        self.config.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        if not (folder / "data").exists():
            format_ = ["format", "--cluster-id", "cm9hZHB1bHNlLWxvY2FsAA", "--config", str(self.config)]
            subprocess.run(
                [*_java("kafka.tools.StorageTool"), *format_, *storage], check=True, capture_output=True
            )

    def start(self) -> None:
        log = self.folder / "kafka.log"
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [*_java("kafka.Kafka"), self.config], stdout=output, stderr=output
            )
        while "Kafka Server started" not in log.read_text():
            if self.process.poll() is not None:
                raise RuntimeError(f"Apache Kafka did not start: see {log}")
            time.sleep(0.1)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(10)
        self.kill()


def _java(main_class: str) -> list[str]:
    return [
        "java",
        "-Xmx1g",
        "-XX:+UseSerialGC",
        "-XX:TieredStopAtLevel=1",
        "-cp",
        str(JARS / "*"),
        main_class,
    ]


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with Broker(HOME / "node", int(sys.argv[1]) if sys.argv[1:] else 9092) as broker:
            print(f"Apache Kafka is listening on {broker.address}. Ctrl-C stops it.", flush=True)
            broker.process.wait()
    except (Unavailable, RuntimeError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        pass
