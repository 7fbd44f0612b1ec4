"""The one form in which every model is stored and sent: checksummed JSON, never pickle."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self, TypeVar

import msgspec
import numpy as np

from ..telemetry.errors import ArtifactError

FORMAT = 1
MAX_ARTIFACT_BYTES = 64 * 2**20

T = TypeVar("T")


class _Array(msgspec.Struct):
    dtype: Literal["<f8", "<f4", "<i8", "<i4", "<i2", "<u8", "<u4", "<u2", "|u1", "|i1", "|b1"]
    shape: list[int]
    data: bytes


class _Body(msgspec.Struct):
    name: str
    features: list[str]
    metrics: dict[str, float | None]
    params: dict[str, Any]
    arrays: dict[str, _Array]


class _Envelope(msgspec.Struct):
    format: int
    sha256: str = ""
    model: msgspec.Raw = msgspec.Raw()


@dataclass(frozen=True, eq=False)
class Artifact:
    """A model's parameters. `name` is a kind, or `kind/driver_id` for a model of one driver."""

    name: str
    features: list[str] = field(default_factory=list)
    metrics: dict[str, float | None] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)

    @cached_property
    def _body(self) -> bytes:
        arrays: dict[str, Any] = {
            name: {"dtype": array.dtype.str, "shape": array.shape, "data": array.tobytes()}
            for name, array in self.arrays.items()
        }
        body = _Body(self.name, self.features, self.metrics, self.params, arrays)
        return msgspec.json.encode(body, enc_hook=lambda number: number.tolist(), order="deterministic")

    @cached_property
    def version(self) -> str:
        """The start of the checksum, so that equal models have equal versions wherever they were made."""
        return hashlib.sha256(self._body).hexdigest()[:12]

    def params_as(self, kind: type[T]) -> T:
        """Return `params` as a msgspec type, or refuse the model."""
        try:
            return msgspec.convert(self.params, kind)
        except msgspec.ValidationError as error:
            raise ArtifactError(f"model {self.name!r}: {error}") from None

    def array(self, name: str, dtype: type, *shape: int | None) -> np.ndarray:
        """Return an array of this type and shape (None for any length), or refuse the model."""
        array = self.arrays.get(name)
        if (
            array is None
            or array.dtype != dtype
            or array.ndim != len(shape)
            or any(want not in (None, have) for want, have in zip(shape, array.shape, strict=True))
        ):
            raise ArtifactError(f"model {self.name!r}: array {name!r} is missing or has the wrong shape")
        if not np.isfinite(array).all():
            raise ArtifactError(f"model {self.name!r}: array {name!r} is not finite")
        return array

    def to_bytes(self) -> bytes:
        checksum = hashlib.sha256(self._body).hexdigest()
        return msgspec.json.encode(_Envelope(FORMAT, checksum, msgspec.Raw(self._body)))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        if len(data) > MAX_ARTIFACT_BYTES:
            raise ArtifactError(f"a model is at most {MAX_ARTIFACT_BYTES >> 20} MiB")
        try:
            envelope = msgspec.json.decode(data, type=_Envelope)
            if envelope.format != FORMAT:
                raise ArtifactError(f"model format {envelope.format} is unknown to this version of roadpulse")
            if hashlib.sha256(envelope.model).hexdigest() != envelope.sha256:
                raise ArtifactError("the model's checksum does not match its content")
            body = msgspec.json.decode(envelope.model, type=_Body)
            arrays = {
                name: np.frombuffer(array.data, array.dtype).reshape(array.shape).copy()
                for name, array in body.arrays.items()
            }
        except (ValueError, OverflowError, RecursionError) as error:
            raise ArtifactError(f"not a model artifact: {error}") from None
        artifact = cls(body.name, body.features, body.metrics, body.params, arrays)
        vars(artifact).update(_body=bytes(envelope.model), version=envelope.sha256[:12])  # as stored
        return artifact
