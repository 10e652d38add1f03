"""Who uses the cores: our threads split the work, and BLAS runs serially inside each."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (loads the BLAS that Numba calls, so that it can be limited)
from threadpoolctl import ThreadpoolController

from svmref.errors import InputError

Item = TypeVar("Item")


class _Local(threading.local):
    count: int | None = None  # threads that this thread may use; None outside `cores`
    cancelled: threading.Event | None = None


_local = _Local()


class _SerialBlas:
    """Holds BLAS, a process-wide setting, to one thread while any fit is running."""

    def __init__(self) -> None:
        self.libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        self.lock = threading.Lock()
        self.users = 0
        self.before: list[int] = []

    def set(self, counts: Sequence[int]) -> None:
        for library, count in zip(self.libraries, counts, strict=True):
            library.set_num_threads(count)
            # threadpoolctl ignores every thread but the first to set OpenBLAS, until that lets go.
            if hasattr(library, "clear_controlling_thread"):
                library.clear_controlling_thread()

    def __enter__(self) -> int:
        """Return the threads that BLAS had, which joblib's workers and users' limits lower."""
        with self.lock:
            if self.users == 0:
                self.before = [library.get_num_threads() for library in self.libraries]
                self.set([1] * len(self.libraries))
            self.users += 1
            return min([*self.before, _cpu_count()])

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.users -= 1
            if self.users == 0:
                self.set(self.before)


_blas = cache(_SerialBlas)
_cpu_count: Callable[[], int] = cache(joblib.cpu_count)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process: threads do not survive a fork."""
    return ThreadPoolExecutor(_cpu_count(), thread_name_prefix="svmref")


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
    with _blas() as allowed:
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
        blas = _blas()
        if count > 1:
            blas.set([count] * len(blas.libraries))
        try:
            yield
        finally:
            blas.set([1] * len(blas.libraries))


def checkpoint() -> None:
    """Stop a helper thread whose caller was interrupted. Long loops call this every round."""
    if _local.cancelled is not None and _local.cancelled.is_set():
        raise KeyboardInterrupt


def share(work: Callable[[Item], Any], items: Sequence[Item]) -> list[Any]:
    """Return ``work(item)`` for each item, computed on this thread and its helpers."""
    if len(items) <= 1:
        checkpoint()
        return [work(item) for item in items]
    results: list[Any] = [None] * len(items)
    queue = enumerate(items)
    cancelled = _local.cancelled or threading.Event()
    errors: list[BaseException] = []

    def drain() -> None:
        outer = _local.count, _local.cancelled
        _local.count, _local.cancelled = 1, cancelled
        try:
            for index, item in queue:
                checkpoint()
                results[index] = work(item)
        except BaseException as error:
            errors.append(error)
            cancelled.set()
        finally:
            _local.count, _local.cancelled = outer

    with cores() as count:
        helpers = [_pool(os.getpid()).submit(drain) for _ in range(min(count, len(items)) - 1)]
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
