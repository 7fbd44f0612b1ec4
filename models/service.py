"""The models in service: loaded on demand, checked, and replaced without a restart."""

import importlib
import logging
import time
from collections import OrderedDict
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

from ..telemetry.errors import ArtifactError
from .artifact import Artifact
from .folder import ModelFolder, Pointer

log = logging.getLogger(__name__)

# What turns each kind of artifact into a model. It is imported when first needed.
KINDS = {
    "drowsiness": "drowsiness.Drowsiness",
    "loss": "mixed.MixedModel",
    "norms": "trip_score.Norms.from_artifact",
    "profile": "trip_score.Profile.from_artifact",
    "rating": "mixed.MixedModel",
    "signature": "signature.Signature",
    "weather": "weather.Weather",
}
CACHED_MODELS = 20_000
CACHED_BYTES = 256 * 2**20
RESCAN_S = 30  # finds files that were copied into a folder, which need not change its time
FILE_CLOCK_S = 0.05  # a second change this soon may leave a folder's time as it is


def open_model(artifact: Artifact) -> Any:
    """Make a model that is ready to score, or refuse the artifact."""
    if (path := KINDS.get(artifact.name.partition("/")[0])) is None:
        raise ArtifactError(f"model {artifact.name!r} is of no known kind: {', '.join(KINDS)}")
    module, *names = path.split(".")
    opener: Callable[[Artifact], Any] = reduce(
        getattr, names, importlib.import_module(f".{module}", __package__)
    )  # type: ignore
    return opener(artifact)


class _Entry(NamedTuple):
    model: Any
    wanted: str | None  # the version that was current, whether or not it could be served
    size: int


_Found = tuple[Pointer, ModelFolder] | None
_NO_ENTRY = _Entry(None, None, 0)


class Models:
    """Models from `folders`, where the latest change to a name wins, and over those any given to `serve`."""

    def __init__(self, *folders: ModelFolder) -> None:
        self.folders = folders
        self._served: dict[str, Any] = {}
        self._found: dict[str, _Found] = {}  # since the last refresh
        self._cache: OrderedDict[str, _Entry] = OrderedDict()
        self._damaged: set[str] = set()
        self._changed_s: list[float] | None = None
        self._refreshed_s, self._bytes, self.refused = 0.0, 0, 0

    def get(self, name: str) -> Any:
        """The model of this name, or None."""
        return self._served[name] if name in self._served else self.stored(name)

    def newest(self, name: str) -> str | None:
        """The version that `get` would try first, found without loading it."""
        if name in self._served:
            return self._served[name].version
        return found[0].current if (found := self._find(name)) else self._cache.get(name, _NO_ENTRY).wanted

    def stored(self, name: str) -> Any:
        """The folders' model of this name, or None, even where a served one hides it."""
        found, entry = self._find(name), self._cache.get(name, _NO_ENTRY)
        if found and found[0].current != entry.wanted:
            self._cache[name] = new = self._load(name, *found, entry)
            self._bytes, entry = self._bytes + new.size - entry.size, new
        if entry is not _NO_ENTRY:
            self._cache.move_to_end(name)
        while self._bytes > CACHED_BYTES or len(self._cache) > CACHED_MODELS:
            self._bytes -= self._cache.popitem(last=False)[1].size
        return entry.model

    def serve(self, artifact: Artifact) -> None:
        self._served[artifact.name] = open_model(artifact)

    def refresh(self) -> None:
        """If a folder has changed, look again for each model when it is next needed."""
        now_s, changed_s = time.time(), [folder.changed_s() for folder in self.folders]
        if changed_s != self._changed_s or not 0 <= now_s - self._refreshed_s < RESCAN_S:
            is_settled = all(abs(now_s - at_s) > FILE_CLOCK_S for at_s in changed_s)
            self._changed_s, self._refreshed_s, self._found = changed_s if is_settled else None, now_s, {}

    def _find(self, name: str) -> _Found:
        if name in self._found or not self.folders:
            return self._found.get(name)
        try:
            found = [(pointer, folder) for folder in self.folders if (pointer := folder.pointer(name))]
            self._damaged.discard(name)
        except ArtifactError as error:
            if name not in self._damaged:
                self._refuse(name, error)
            self._damaged.add(name)
            found = []
        self._found[name] = max(found, key=lambda pair: pair[0].changed_ms, default=None)
        return self._found[name]

    def _load(self, name: str, pointer: Pointer, folder: ModelFolder, old: _Entry) -> _Entry:
        """A bad model leaves the old one in service or, failing that, the newest sound version."""
        earlier = pointer.versions[: pointer.versions.index(pointer.current)] if old.model is None else ()
        for version in (pointer.current, *reversed(earlier)):
            try:
                artifact = folder.load(name, version)
                size = sum(array.nbytes for array in artifact.arrays.values())
                return _Entry(open_model(artifact), pointer.current, size)
            except ArtifactError as error:
                self._refuse(name, error)
        return old._replace(wanted=pointer.current)

    def _refuse(self, name: str, error: ArtifactError) -> None:
        self.refused += 1
        log.warning("refused a version of model %r: %s", name, error)
