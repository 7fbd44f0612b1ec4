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
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

Record = Any  # one row of a structured array; kernels read its fields as attributes
Records = Any  # a structured array in a kernel, whose rows are `Record`s
F = TypeVar("F", bound=Callable[..., Any])
CACHE_LINE = 64
_TO_WRITE_AND_KEEP = (1, 3, 1)  # llvm.prefetch's flags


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


def _prefetch(_: Any, row: Any, offset: Any) -> Any:
    def build(_: Any, builder: ir.IRBuilder, __: Any, args: Any) -> None:
        place = cgutils.pointer_add(builder, *args, return_type=cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        flags = map(cgutils.int32_t, _TO_WRITE_AND_KEEP)
        builder.call(builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind), [place, *flags])

    return numba.void(row, numba.intp), build


# In a kernel, has the `CACHE_LINE` at an offset into a record brought from memory while other work goes on.
prefetch = cast(Callable[[Record, int], None], intrinsic(_prefetch))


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
