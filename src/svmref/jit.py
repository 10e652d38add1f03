"""How the hand-written loops are compiled."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

#: Sums may be reordered, which vectorises them. Infinities keep their meaning: bounds use them.
REORDER = {"reassoc", "contract", "nsz"}


def compiled(function: Function, fastmath: set[str] | bool = False) -> Function:
    """Compile on first call, cache on disk, and release the GIL while running."""
    dispatcher = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    with suppress(RuntimeError):  # no folder is writable: compile in each process instead
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def vectorised(function: Function) -> Function:
    """Like :func:`compiled`, for loops whose sums may be taken in any order."""
    return compiled(function, REORDER)


@cache
def _announce() -> None:
    print("svmref: compiling its loops for this machine, to be kept on disk.", file=sys.stderr)


class _Announcer(event.Listener):
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("svmref."):
            _announce()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
