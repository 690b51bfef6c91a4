"""Compiling a loop over step functions, and caching it on disk under a hash of all its code."""

import platform
from collections.abc import Callable
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from hydrotrial.keys import digest, package_source
from hydrotrial_conceptual.equations import anywhere, where
from hydrotrial_conceptual.fastmath import FLAGS
from hydrotrial_conceptual.fields import FieldsType, RowType, as_fields, as_row

FLUSH_DENORMALS = 0x8040  # an emptying store passes through them, at a hundredth of the speed

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": set(FLAGS), "_nrt": False}


def compile_loop(loop: Any, signature: str, **bound: Any) -> Callable[..., None]:
    """A copy of `loop` in which the globals named in `bound` have these values.

    A `FieldsType` or `RowType` becomes the function that lays it over an array.
    """
    functions: list[FunctionType] = []
    code = _content((loop, *bound.values()), functions)
    key = digest(code, [*bound], signature, package_source(__package__)[0])
    for function in functions[1:]:
        _make_jitable(function)
    for name, value in bound.items():
        if isinstance(value, FieldsType | RowType):
            bound[name] = as_row(value.number) if isinstance(value, RowType) else as_fields(value)
    # numba files its cache under the function's name and sees no edit to what that calls. With
    # all the code in the name, an edited model cannot be served an old kernel.
    copy = FunctionType(loop.__code__, loop.__globals__ | bound)
    copy.__qualname__ = f"{loop.__name__}_{key}"
    return numba.njit(signature, cache=True, nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(copy)


@intrinsic
def set_float_mode(_: Any, mode: Any) -> Any:
    """Set x86's two flags that flush denormals, and return them as they were."""

    def emit(context: Any, builder: Any, own: Any, values: Any) -> Any:
        if platform.machine().lower() not in ("x86_64", "amd64"):
            return values[0]
        word = ir.IntType(32)
        slot = cgutils.alloca_once(builder, word)

        def call(name: str) -> None:
            access = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
            function = cgutils.get_or_insert_function(
                builder.module, access, f"llvm.x86.sse.{name}"
            )
            builder.call(function, [builder.bitcast(slot, cgutils.voidptr_t)])

        call("stmxcsr")
        before = builder.load(slot)
        builder.store(builder.or_(builder.and_(before, word(~FLUSH_DENORMALS)), values[0]), slot)
        call("ldmxcsr")
        return builder.and_(before, word(FLUSH_DENORMALS))

    return types.int32(types.int32), emit


@cache
def _make_jitable(function: FunctionType) -> None:
    """A cached kernel imports the module of each function in it. That of a plain file or a notebook
    cannot be imported elsewhere, so numba gets a copy that names this one."""
    copy = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    copy.__module__ = __name__
    copy.__qualname__ = f"{function.__module__}.{function.__qualname__}"
    options = _OPTIONS | {"forceinline": True}
    overload(function, jit_options=options, strict=False)(lambda *arguments, **named: copy)


def _content(value: Any, functions: list[FunctionType]) -> Any:
    """All the code and constants that `value` reaches. Adds what it calls to `functions`."""
    if isinstance(value, tuple):
        return [_content(item, functions) for item in value]
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, _content(value.co_consts, functions)]
    function = getattr(value, "py_func", value)
    if not isinstance(function, FunctionType) or function in (where, anywhere):
        return (
            value.tolist() if hasattr(value, "dtype") else getattr(value, "__name__", repr(value))
        )
    if function in functions:
        return functions.index(function)
    functions.append(function)
    code = function.__code__
    used = [function.__globals__[name] for name in code.co_names if name in function.__globals__]
    used += [cell.cell_contents for cell in function.__closure__ or ()]
    modules = [item for item in used if isinstance(item, ModuleType)]
    used += [vars(module)[n] for module in modules for n in code.co_names if n in vars(module)]
    return _content((code, function.__defaults__, *used), functions)
