"""Independent fits: on this machine's threads, or on the joblib backend that the user chose."""

from collections.abc import Callable, Sequence
from typing import Any

import joblib

from svmref.threads import cores, share


def run_jobs(
    function: Callable[..., Any],
    common: tuple[Any, ...],
    tasks: Sequence[Any],
    n_jobs: int | None = None,
    *,
    brief: bool = False,
) -> list[Any]:
    """Return ``function(*common, task)`` for each task.

    ``brief`` tasks spend most of their time in Python, where threads only get in each other's way.
    """
    if len(tasks) > 1:
        backend, _ = joblib.parallel.get_active_backend(prefer="threads")
        if not getattr(backend, "supports_sharedmem", False):
            parallel = joblib.Parallel(n_jobs=-1 if n_jobs is None else n_jobs)
            return list(parallel(joblib.delayed(function)(*common, task) for task in tasks))
    with cores(n_jobs) as count:
        if brief or len(tasks) < 2 * count:  # a few large fits do better with all the cores each
            return [function(*common, task) for task in tasks]
        return share(lambda task: function(*common, task), tasks)
