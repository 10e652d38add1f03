"""How the hand-written loops are compiled."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

#: Sums may be reordered, which vectorises them. Infinities keep their meaning: bounds use them.
REORDER = {"reassoc", "contract", "nsz"}
#: Numba renews a cached loop only when its own file changes. Loops in other files include these
#: two, so their checksum is part of every name in the cache.
_SHARED = crc32(
    b"".join(Path(__file__).with_name(n).read_bytes() for n in ("lanes.py", "panels.py"))
)


def compiled(function: Function, fastmath: set[str] | bool = False) -> Function:
    """Compile on first call, cache on disk, and release the GIL while running."""
    dispatcher = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    name, function.__qualname__ = function.__qualname__, f"{function.__qualname__}_{_SHARED:x}"
    with suppress(RuntimeError):  # no folder is writable: compile in each process instead
        dispatcher.enable_caching()
    function.__qualname__ = name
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
