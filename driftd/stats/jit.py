"""The one way that driftd compiles a loop. Sums may be reordered, but NaN and infinity keep their meaning."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

FAST_MATH = ("reassoc", "contract", "nsz")
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": set(FAST_MATH)}


def jit(function: F) -> F:
    """Compile once and cache on disk."""
    return cast(F, numba.njit(cache=True, **_OPTIONS)(function))


def inlined(function: F) -> F:
    """For a step of a compiled loop. It may make no array, and so need not count references to any, which is slow."""
    options = {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(**options, **_OPTIONS)(function))
