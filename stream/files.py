"""Results as files in a folder: `<topic>.jsonl`, or `<topic>.parquet`."""

import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Literal, Self

import msgspec
import polars as pl
from msgspec import inspect

from ..telemetry.results import PUBLIC_TOPICS, Results
from ..telemetry.schemas import RESULT_TYPES

Format = Literal["jsonl", "parquet"]

_encode_lines = msgspec.json.Encoder().encode_lines
_FIELDS = {
    topic: {field.name: inspect.type_info(field.type) for field in msgspec.structs.fields(kind)}
    for topic, kind in RESULT_TYPES.items()
}
_SCALARS = {inspect.IntType: pl.Int64, inspect.FloatType: pl.Float64, inspect.BoolType: pl.Boolean}


class ResultFiles(ExitStack):
    """Parquet is made from JSON lines on leaving, when the keys of every mapping are known."""

    def __init__(self, folder: Path, format_: Format = "jsonl") -> None:
        super().__init__()
        self.folder, self._parquet = folder, format_ == "parquet"
        self._keys: defaultdict[tuple[str, str], dict[str, object]] = defaultdict(dict)

    def __enter__(self) -> Self:
        self.folder.mkdir(parents=True, exist_ok=True)
        lines = self.folder
        if self._parquet:
            lines = Path(self.enter_context(tempfile.TemporaryDirectory(prefix=".", dir=self.folder)))
            for topic in PUBLIC_TOPICS:
                self.callback(self._convert, topic, lines / f"{topic}.jsonl")
        self._files = {
            topic: self.enter_context((lines / f"{topic}.jsonl").open("wb")) for topic in PUBLIC_TOPICS
        }
        return self

    def write(self, results: Results) -> None:
        for topic, records in results.by_topic():
            if topic in self._files:
                self._files[topic].write(_encode_lines(records))
                self._files[topic].flush()
                for name in _mappings(topic) if self._parquet else ():
                    keys = self._keys[topic, name]
                    for record in records:
                        keys.update(getattr(record, name))

    def _convert(self, topic: str, lines: Path) -> None:
        """A mapping becomes a struct or, since Parquet has no empty struct, a column of nulls."""
        keyless = [name for name in _mappings(topic) if not self._keys[topic, name]]
        schema = {
            name: _dtype(kind, list(self._keys[topic, name]))
            for name, kind in _FIELDS[topic].items()
            if name not in keyless
        }
        with lines.open("rb") as source, (self.folder / f"{topic}.parquet").open("wb") as target:
            table = (
                pl.scan_ndjson(source, schema=schema) if lines.stat().st_size else pl.LazyFrame(None, schema)
            )
            table.with_columns(**dict.fromkeys(keyless)).select(*_FIELDS[topic]).sink_parquet(target)


def _mappings(topic: str) -> list[str]:
    return [name for name, kind in _FIELDS[topic].items() if isinstance(kind, inspect.DictType)]


def _dtype(kind: inspect.Type, keys: list[str]) -> pl.DataType:
    if isinstance(kind, inspect.UnionType):
        return _dtype(kind.types[0], keys)
    if isinstance(kind, inspect.ListType):
        return pl.List(_dtype(kind.item_type, keys))
    if isinstance(kind, inspect.DictType):
        return pl.Struct(dict.fromkeys(keys, _dtype(kind.value_type, [])))
    return _SCALARS.get(type(kind), pl.String)()
