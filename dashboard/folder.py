"""Reads a replay's output folder, while it grows."""

from pathlib import Path

from ..telemetry.errors import RoadpulseError
from ..telemetry.results import PUBLIC_TOPICS

CHUNK_BYTES = 2**20
_HEAD_BYTES = 256


def holds_results(folder: Path) -> bool:
    return all((folder / f"{topic}.jsonl").is_file() for topic in ("alerts", "scores", "trips"))


class ResultFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._paths: dict[str, Path] = {topic: folder / f"{topic}.jsonl" for topic in PUBLIC_TOPICS}
        self._offsets: dict[str, int] = dict.fromkeys(PUBLIC_TOPICS, 0)
        self._heads: dict[str, bytes] = dict.fromkeys(PUBLIC_TOPICS, b"")

    def read(self) -> dict[str, list[bytes]]:
        """The next whole lines: the same share of what is left in each file, to keep them abreast."""
        if not self._folder.is_dir():
            raise RoadpulseError(f"{self._folder} is not a folder")
        left = {topic: self._size(topic) - offset for topic, offset in self._offsets.items()}
        share = CHUNK_BYTES / max(sum(left.values()), 1)
        lines = {topic: self._lines(topic, int(size * share) + 1) for topic, size in left.items() if size > 0}
        return {topic: some for topic, some in lines.items() if some}

    def rewritten(self) -> bool:
        """Whether another replay has started the files again."""
        return any(
            self._size(topic) < offset or not self._head(topic).startswith(self._heads[topic])
            for topic, offset in self._offsets.items()
            if offset
        )

    def _lines(self, topic: str, size: int) -> list[bytes]:
        with self._paths[topic].open("rb") as file:
            file.seek(self._offsets[topic])
            text = file.read(size) + file.readline(CHUNK_BYTES)
        whole = text.rfind(b"\n") + 1 or (len(text) if len(text) > CHUNK_BYTES else 0)
        self._heads[topic] = self._heads[topic] or text[: min(whole, _HEAD_BYTES)]
        self._offsets[topic] += whole
        return text[:whole].splitlines()

    def _head(self, topic: str) -> bytes:
        with self._paths[topic].open("rb") as file:
            return file.read(_HEAD_BYTES)

    def _size(self, topic: str) -> int:
        return self._paths[topic].stat().st_size if self._paths[topic].is_file() else 0
