"""Artifacts in a folder: a file per version, and a pointer to the one in service."""

import functools
import hashlib
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Self

import msgspec

from ..telemetry.errors import ArtifactError
from .artifact import Artifact

KEPT_VERSIONS = 10

Version = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{12}\Z")]


class Pointer(msgspec.Struct, frozen=True):
    """Which version of a model is in service, among those kept, oldest first."""

    name: str
    current: Version
    versions: tuple[Version, ...]
    changed_ms: int

    def __post_init__(self) -> None:
        if self.current not in self.versions:
            raise ValueError("the current version is not among the versions")

    @classmethod
    def to(cls, artifact: Artifact, before: Self | None) -> Self:
        older = [version for version in (before.versions if before else ()) if version != artifact.version]
        return cls(artifact.name, artifact.version, (*older, artifact.version)[-KEPT_VERSIONS:], _now_ms())

    def rolled_back(self, version: str | None = None) -> "Pointer":
        """Point at `version`, by default the one before the current."""
        if version is None:
            if self.current == self.versions[0]:
                raise ArtifactError(f"model {self.name!r} has no version before {self.current}")
            version = self.versions[self.versions.index(self.current) - 1]
        if version not in self.versions:
            raise ArtifactError(f"model {self.name!r} has no version {version}: {', '.join(self.versions)}")
        return Pointer(self.name, version, self.versions, _now_ms())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            return msgspec.json.decode(data, type=cls)
        except (ValueError, RecursionError) as error:
            raise ArtifactError(f"not a model pointer: {error}") from None


class ModelFolder:
    """Safe to read while another process publishes: every file appears whole."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def publish(self, artifact: Artifact) -> Pointer:
        """Store a model and put it in service."""
        pointer = Pointer.to(artifact, self.pointer(artifact.name))
        self.store(artifact)
        self.point(pointer)
        return pointer

    def store(self, artifact: Artifact) -> None:
        self._write(self._home(artifact.name) / f"{artifact.version}.json", artifact.to_bytes())

    def point(self, pointer: Pointer) -> None:
        """Put a stored version in service, and delete those that the pointer has dropped."""
        before, home = self.pointer(pointer.name), self._home(pointer.name)
        self._write(home / "current", msgspec.json.encode(pointer))
        for version in set(before.versions if before else ()) - set(pointer.versions):
            (home / f"{version}.json").unlink(missing_ok=True)

    def pointer(self, name: str) -> Pointer | None:
        path = f"{self.path}/{_home_name(name)}/current"  # asked for each driver, so without a slow `Path`
        return Pointer.from_bytes(Path(path).read_bytes()) if os.access(path, os.F_OK) else None

    def changed_s(self) -> float:
        """When something was last published here, as a time of day."""
        return self.path.stat().st_mtime if self.path.exists() else 0

    def pointers(self) -> Iterator[Pointer]:
        return (Pointer.from_bytes(path.read_bytes()) for path in sorted(self.path.glob("*/current")))

    def load(self, name: str, version: str | None = None) -> Artifact:
        """Read a version of a model, by default the one in service."""
        if version is None:
            if (pointer := self.pointer(name)) is None:
                raise ArtifactError(f"{self.path} holds no model named {name!r}")
            version = pointer.current
        path = self._home(name) / f"{version}.json"
        try:
            artifact = Artifact.from_bytes(path.read_bytes())
        except (ArtifactError, OSError) as error:
            raise ArtifactError(f"{path}: {error}") from None
        if artifact.name != name:
            raise ArtifactError(f"{path}: holds model {artifact.name!r}, not {name!r}")
        return artifact

    def _home(self, name: str) -> Path:
        return self.path / _home_name(name)

    def _write(self, path: Path, data: bytes) -> None:
        """The draft is made at the top of the folder, which moves `changed_s`."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.path) as scratch:
            draft = Path(scratch, "draft")
            draft.write_bytes(data)
            draft.replace(path)


@functools.lru_cache(maxsize=2**16)
def _home_name(name: str) -> str:
    """Names hold drivers' ids, which must never become paths: only the letters of the kind are used."""
    kind = "".join(letter for letter in name.partition("/")[0][:32] if "a" <= letter <= "z")
    return kind if kind == name else f"{kind}-{hashlib.sha256(name.encode()).hexdigest()[:20]}"


def _now_ms() -> int:
    return time.time_ns() // 10**6
