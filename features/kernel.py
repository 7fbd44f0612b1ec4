"""What the Numba kernels share."""

import inspect
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np

Record = Any  # one row of a structured array; kernels read its fields as attributes
Records = Any  # a structured array in a kernel, whose rows are `Record`s
F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile once and cache on disk. Dividing by zero gives NaN or infinity, as in NumPy.

    Numba's cache sees changes to the kernel's own file only, so those that it calls into go in its name.
    """
    files = sorted(_files_behind(sys.modules[function.__module__], set()))
    function.__qualname__ += f"_{zlib.crc32(b''.join(Path(file).read_bytes() for file in files)):08x}"
    return cast(F, numba.njit(cache=True, error_model="numpy")(function))


def _files_behind(module: ModuleType, files: set[str]) -> set[str]:
    files.add(str(module.__file__))
    for value in list(vars(module).values()):
        source = inspect.getmodule(getattr(value, "py_func", value))
        if source and source.__package__ == __package__ and source.__file__ not in files:
            _files_behind(source, files)
    return files


def part(function: F) -> F:
    """Compile a function that only kernels call and that makes no array.

    With no wrapper for Python and no reference counting, it compiles sooner and runs several times faster.
    """
    lean: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    compiled: Any = numba.njit(error_model="numpy", **lean)(function)
    template = compiled.get_call_template  # Numba would compile it again for each constant that it is given
    compiled.get_call_template = lambda args, kws: template(tuple(map(numba.types.unliteral, args)), kws)
    return compiled


def record(**fields: Any) -> np.dtype:
    """A structured type from named fields, each a type or a (type, shape) pair."""
    return np.dtype(list(fields.items()), align=True)


def columns(records: np.ndarray, *paths: str) -> Iterator[tuple[Any, ...]]:
    """These fields of each record as Python values, far sooner than record by record. Paths may be dotted."""
    return zip(*[_field(records, path).tolist() for path in paths], strict=True)


def _field(records: np.ndarray, path: str) -> np.ndarray:
    for name in path.split("."):
        records = records[name]
    return records
