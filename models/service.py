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
from .folder import ModelFolder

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
    epoch: int


class Models:
    """Models from `folders`, where the latest change to a name wins, and over those any given to `serve`."""

    def __init__(self, *folders: ModelFolder) -> None:
        self.folders = folders
        self._served: dict[str, Any] = {}
        self._cache: OrderedDict[str, _Entry] = OrderedDict()
        self._bytes = self._epoch = self.refused = 0
        self._changed_s: list[float] | None = None
        self._refreshed_s = 0.0

    def get(self, name: str) -> Any:
        """The model of this name, or None."""
        return self._served[name] if name in self._served else self.stored(name)

    def stored(self, name: str) -> Any:
        """The folders' model of this name, or None, even where a served one hides it."""
        if not self.folders:
            return None
        entry = self._cache.get(name)
        if entry is None or entry.epoch != self._epoch:
            self._bytes -= entry.size if entry else 0
            self._cache[name] = entry = self._look_up(name, entry or _Entry(None, None, 0, 0))
            self._bytes += entry.size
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
            self._changed_s, self._refreshed_s = changed_s if is_settled else None, now_s
            self._epoch += 1

    def _look_up(self, name: str, old: _Entry) -> _Entry:
        """A bad model leaves the old one in service or, failing that, the newest sound version."""
        old = old._replace(epoch=self._epoch)
        try:
            found = [(pointer, folder) for folder in self.folders if (pointer := folder.pointer(name))]
        except ArtifactError as error:
            if old.wanted != "":
                self._refuse(name, error)
            return old._replace(wanted="")
        if not found:
            return old
        pointer, folder = max(found, key=lambda pair: pair[0].changed_ms)
        if pointer.current == old.wanted:
            return old
        earlier = pointer.versions[: pointer.versions.index(pointer.current)] if old.model is None else ()
        for version in (pointer.current, *reversed(earlier)):
            try:
                artifact = folder.load(name, version)
                size = 2 * sum(array.nbytes for array in artifact.arrays.values())
                return _Entry(open_model(artifact), pointer.current, size, self._epoch)
            except ArtifactError as error:
                self._refuse(name, error)
        return old._replace(wanted=pointer.current)

    def _refuse(self, name: str, error: ArtifactError) -> None:
        self.refused += 1
        log.warning("refused a version of model %r: %s", name, error)
