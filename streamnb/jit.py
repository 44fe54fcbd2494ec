"""Compiles hot loops with numba, once per installation."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])


def kernel(function: FunctionT) -> FunctionT:
    """Compile `function` on first use.

    numba invalidates its cache only when the function's own file changes, so a kernel calls only kernels of that file.
    """
    compiled = numba.njit(error_model="numpy")(function)
    try:
        compiled.enable_caching()
    except RuntimeError:
        _log_once("no cache directory is writable, so every start recompiles; set NUMBA_CACHE_DIR to a writable one")
    return cast(FunctionT, compiled)


@cache
def enable_compile_notice() -> None:
    """Log the first compilation. The listener is process-wide, so only a command registers it."""
    event.register("numba:compile", _CompileListener())


@cache
def _log_once(message: str) -> None:
    logging.getLogger("streamnb").info(message)


class _CompileListener(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        _log_once("compiling for this machine; it takes some seconds, and later runs skip it")

    def on_end(self, _: object) -> None:
        pass
