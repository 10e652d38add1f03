"""How the hand-written loops are compiled. Numba is imported only when one of them is called."""

from collections.abc import Callable, Iterator
from dis import get_instructions
from functools import cache, cached_property, update_wrapper
from hashlib import sha256
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from svmref import limits
from svmref.errors import SVMError

#: Sums may be reordered, which vectorises them. Infinities keep their meaning: bounds use them.
REORDER = ("contract", "nsz", "reassoc")


class Loop[**Arguments, Result]:
    """A function that is compiled on its first call, kept on disk, and run without the GIL.

    ``plain`` is the function as written. The reference side calls that, and so needs no Numba.
    """

    def __init__(
        self, plain: Callable[Arguments, Result], fastmath: tuple[str, ...], allocates: bool = True
    ) -> None:
        update_wrapper(self, plain)
        self.plain, self.fastmath, self.allocates = plain, fastmath, allocates
        self._pays, self._plain_seconds = False, 0.0
        # Read now: by the first call an upgrade may have replaced the file.
        self._source = _digest(plain.__code__.co_filename)

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return self.dispatcher(*args, **kwargs)  # type: ignore[no-any-return]

    def __reduce__(self) -> str:
        return self.plain.__qualname__

    @cached_property
    def dispatcher(self) -> Any:
        """Numba's object, which holds a compiled version for each set of argument types."""
        import numba

        from svmref._runtime.jit_cache import DiskCache

        if numba.config.DISABLE_JIT:
            return self._interpreted
        options = {"fastmath": set(self.fastmath), "_nrt": self.allocates, "no_cfunc_wrapper": True}
        made = numba.njit(nogil=True, error_model="numpy", **options)(self.plain)
        made._cache = DiskCache(self.plain.__name__, self.fingerprint)
        return vars(self).setdefault("dispatcher", made)  # of two threads, the first wins

    def pays(self, seconds: float) -> bool:
        """Say whether to use this loop for work that takes about so many ``seconds`` without it.

        Compiling takes seconds too. So until it is on disk, small jobs do without it, up to
        ``limits.PLAIN_SECONDS`` in each process.
        """
        if not self._pays:
            self._plain_seconds += seconds
            self._pays = self._plain_seconds >= limits.PLAIN_SECONDS or self._is_on_disk
        return self._pays

    @cached_property
    def _is_on_disk(self) -> bool:
        from svmref._runtime.jit_cache import DiskCache

        return DiskCache(self.plain.__name__, self.fingerprint).has_versions()

    @property
    def _numba_type_(self) -> Any:
        """Numba's hook, by which one loop can call another."""
        return self.dispatcher._numba_type_

    def _interpreted(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return self.plain(*args, **kwargs)
        except NotImplementedError:  # vector instructions have no Python form
            raise SVMError(
                "The fast path cannot run while NUMBA_DISABLE_JIT is set. Use solver='exact'."
            ) from None

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that is compiled into this loop. It has no path or date in it."""
        function = self.plain
        parts = [function.__module__, function.__qualname__, self._source, _OWN]
        parts.append(repr((self.fastmath, self.allocates)))
        for code in _nested(function.__code__):
            constants = [value for value in code.co_consts if not isinstance(value, CodeType)]
            parts += [code.co_code.hex(), repr(constants)]
            parts += map(_described, _globals_of(code, function.__globals__))
        return sha256("\n".join(parts).encode()).hexdigest()


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for value in code.co_consts:
        if isinstance(value, CodeType):
            yield from _nested(value)


def _globals_of(code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
    """Yield what some code takes from its module, and from our other modules as ``module.name``."""
    value = None
    for step in get_instructions(code):
        is_ours = isinstance(value, ModuleType) and value.__name__.startswith("svmref.")
        if step.opname == "LOAD_GLOBAL":
            value = namespace.get(step.argval)
        elif step.opname != "EXTENDED_ARG":
            value = getattr(value, step.argval) if is_ours else None
        if value is not None and not isinstance(value, ModuleType):
            yield value


def _described(value: Any) -> str:
    """Identify another loop, an intrinsic or a constant."""
    if isinstance(value, Loop):
        return value.fingerprint
    if hasattr(value, "__wrapped__"):
        return _digest(value.__wrapped__.__code__.co_filename)
    return repr(value)


@cache
def _digest(file: str) -> str:
    path = Path(file)
    return sha256(path.read_bytes()).hexdigest() if path.is_file() else ""


_OWN = _digest(__file__)


def compiled[**Arguments, Result](function: Callable[Arguments, Result]) -> Loop[Arguments, Result]:
    """Make a :class:`Loop` whose arithmetic is done as written."""
    return Loop(function, ())


def vectorised[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Loop[Arguments, Result]:
    """Make a :class:`Loop` whose sums may be taken in any order."""
    return Loop(function, REORDER)


def in_place[**Arguments, Result](function: Callable[Arguments, Result]) -> Loop[Arguments, Result]:
    """Like :func:`compiled`, for a short loop that makes no array and returns none.

    It counts no references to its arguments, which would take longer than its work.
    """
    return Loop(function, (), allocates=False)


def vectorised_in_place[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Loop[Arguments, Result]:
    """Like :func:`in_place`, with sums in any order."""
    return Loop(function, REORDER, allocates=False)
