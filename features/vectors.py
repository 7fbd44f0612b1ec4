"""Three numbers as a vector, for kernels that may make no array."""

import math

from .kernel import Record, part, record

Vector = tuple[float, float, float]
VECTOR = record(x="f8", y="f8", z="f8")
ZERO = (0.0, 0.0, 0.0)


@part
def load(stored: Record) -> Vector:
    return stored.x, stored.y, stored.z


@part
def store(stored: Record, a: Vector) -> None:
    stored.x, stored.y, stored.z = a


@part
def plus(a: Vector, b: Vector, times: float) -> Vector:
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@part
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@part
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@part
def length(a: Vector) -> float:
    return math.sqrt(dot(a, a))


@part
def unit(a: Vector) -> Vector:
    return plus(ZERO, a, 1 / length(a))
