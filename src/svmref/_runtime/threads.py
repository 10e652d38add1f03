"""Who uses the cores: our threads split the work, and BLAS runs serially inside each."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import chain, repeat
from numbers import Integral
from typing import Any

import joblib
import scipy.linalg  # noqa: F401  (loads the BLAS that Numba calls, so that it can be limited)
from threadpoolctl import ThreadpoolController

from svmref.errors import InputError


class _Local(threading.local):
    count: int | None = None  # threads that this thread may use; None outside `cores`
    cancelled: threading.Event | None = None


_local = _Local()
_cpu_count: Callable[[], int] = cache(joblib.cpu_count)
_lock = threading.Lock()  # guards the process-wide limits of BLAS, and `_holders`
#: The threads that are inside `_serial_blas`, each with the limits from before the first came.
_holders: dict[int, list[int]] = {}


@cache
def _blas() -> tuple[list[Any], list[Any]]:
    """The BLAS libraries whose limit is the process's, and those where each thread has its own."""
    shared: list[Any] = []
    own: list[Any] = []
    for library in ThreadpoolController().select(user_api="blas").lib_controllers:
        scope = library.info(debugging_info=True)["thread_limit_scope"]
        (own if scope == "current_thread" else shared).append(library)
    return shared, own


def _limit(libraries: list[Any], counts: Iterable[int]) -> list[int]:
    """Set each library's threads, and return what it had."""
    before = [library.get_num_threads() for library in libraries]
    for library, count in zip(libraries, counts, strict=False):
        library.set_num_threads(count)
        # threadpoolctl ignores every thread but the first to set OpenBLAS, until that lets go.
        if hasattr(library, "clear_controlling_thread"):
            library.clear_controlling_thread()
    return before


@contextmanager
def _serial_blas() -> Iterator[int]:
    """Hold BLAS to one thread. Yield what it had, which a joblib worker or the user may lower."""
    thread = threading.get_ident()
    with _lock:
        shared, own = _blas()
        outermost = thread not in _holders
        before = next(iter(_holders.values())) if _holders else _limit(shared, repeat(1))
        _holders[thread], own_before = before, _limit(own, repeat(1))
    try:
        yield min([*before, *own_before, _cpu_count()])
    finally:
        with _lock:
            _limit(own, own_before)
            if outermost:
                del _holders[thread]
            if not _holders:
                _limit(shared, before)


@cache
def _pool() -> ThreadPoolExecutor:
    serial = partial(_limit, _blas()[1], repeat(1))
    return ThreadPoolExecutor(_cpu_count(), thread_name_prefix="svmref", initializer=serial)


def _forget_other_threads() -> None:
    """Only the thread that forked lives on in the child."""
    _pool.cache_clear()
    for thread in _holders.keys() - {threading.get_ident()}:
        before = _holders.pop(thread)
        if not _holders:
            _limit(_blas()[0], before)
    _lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_forget_other_threads
    )


def _in_worker_thread() -> bool:
    if threading.current_thread() is threading.main_thread():
        return False
    return bool(joblib.parallel.get_active_backend()[0].nesting_level)


@contextmanager
def cores(n_jobs: int | None = None) -> Iterator[int]:
    """Let the enclosed work use ``n_jobs`` threads, counted as joblib counts them.

    ``None`` means all cores, unless an enclosing ``cores``, joblib worker or BLAS limit says less.
    """
    outer = _local.count
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs != 0):
        raise InputError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}.")
    if outer is not None and n_jobs is None:
        yield outer
        return
    with _serial_blas() as allowed:
        if n_jobs is None:
            count = 1 if _in_worker_thread() else allowed
        else:
            count = max(1, n_jobs if n_jobs > 0 else _cpu_count() + 1 + n_jobs)
        _local.count = count
        try:
            yield count
        finally:
            _local.count = outer


@contextmanager
def threaded_blas() -> Iterator[None]:
    """Hand this thread's cores to BLAS, for one large factorisation."""
    with cores() as count:
        libraries = [*chain(*_blas())] if count > 1 else []
        with _lock:
            _limit(libraries, repeat(count))
        try:
            yield
        finally:
            with _lock:
                _limit(libraries, repeat(1))


def checkpoint() -> None:
    """Stop a helper thread whose caller was interrupted. Long loops call this every round."""
    if _local.cancelled is not None and _local.cancelled.is_set():
        raise KeyboardInterrupt


def share[Item](work: Callable[[Item], Any], items: Sequence[Item]) -> list[Any]:
    """Return ``work(item)`` for each item, computed on this thread and its helpers."""
    if len(items) <= 1:
        checkpoint()
        return [work(item) for item in items]
    results: list[Any] = [None] * len(items)
    queue = deque(enumerate(items))  # unlike an iterator, safe to share with no GIL
    cancelled = _local.cancelled or threading.Event()
    errors: list[BaseException] = []

    def drain() -> None:
        outer = _local.count, _local.cancelled
        _local.count, _local.cancelled = 1, cancelled
        try:
            while True:
                try:
                    index, item = queue.popleft()
                except IndexError:
                    return
                checkpoint()
                results[index] = work(item)
        except BaseException as error:
            errors.append(error)
            cancelled.set()
        finally:
            _local.count, _local.cancelled = outer

    with cores() as count:
        helpers = []
        with suppress(RuntimeError):  # once the main thread has ended, this one works alone
            for _ in range(min(count, len(items)) - 1):
                helpers.append(_pool().submit(drain))
        try:
            drain()
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
        except BaseException:
            cancelled.set()
            raise
    if errors:
        raise errors[0]
    return results
