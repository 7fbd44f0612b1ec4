"""Results as files: `<topic>.jsonl` in a folder."""

from contextlib import ExitStack
from pathlib import Path
from typing import Self

import msgspec

from ..telemetry.results import PUBLIC_TOPICS, Results

_encode_lines = msgspec.json.Encoder().encode_lines


class ResultFiles(ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder

    def __enter__(self) -> Self:
        self.folder.mkdir(parents=True, exist_ok=True)
        self._files = {
            topic: self.enter_context((self.folder / f"{topic}.jsonl").open("wb")) for topic in PUBLIC_TOPICS
        }
        return self

    def write(self, results: Results) -> None:
        for topic, records in results.by_topic():
            if topic in self._files:
                self._files[topic].write(_encode_lines(records))
                self._files[topic].flush()
