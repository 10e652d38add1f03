"""Independent fits: on this machine's threads, or on the joblib backend that the user chose."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import joblib

from svmref.threads import cores, share

#: A task of fewer seconds is mostly Python, where threads only get in each other's way.
BRIEF = 0.0025


@dataclass(eq=False)
class _Job:
    """A function with the arguments that all its tasks share, to be sent once to each worker.

    joblib's Dask backend scatters an argument, and then refers to it, only if it can be weakly
    referenced and reports over a kilobyte. A tuple that holds the data passes neither test.
    """

    function: Callable[..., Any]
    common: tuple[Any, ...]

    def __sizeof__(self) -> int:
        return 2048  # told the true size, Dask would keep all the tasks beside the first copy


def _run(job: _Job, task: Any) -> Any:
    with joblib.parallel_config(backend="threading"):  # a task's own jobs stay beside their data
        return job.function(*job.common, task)


def run_jobs(
    function: Callable[..., Any],
    common: tuple[Any, ...],
    tasks: Sequence[Any],
    n_jobs: int | None = None,
) -> list[Any]:
    """Return ``function(*common, task)`` for each task.

    Data belongs in ``common``, which a Dask worker receives once, and not in the tasks.
    """
    if len(tasks) > 1:
        backend, configured = joblib.parallel.get_active_backend(prefer="threads")
        if not getattr(backend, "supports_sharedmem", False):
            job, parallel = _Job(function, common), joblib.Parallel(n_jobs or configured or -1)
            return list(parallel(joblib.delayed(_run)(job, task) for task in tasks))
    with cores(n_jobs) as count:
        results: list[Any] = []
        # A few large fits do better with all the cores each, and brief ones on a single thread.
        start = time.perf_counter()
        for task in tasks:
            slow = time.perf_counter() - start > BRIEF * len(results) > 0
            if slow and len(tasks) - len(results) >= 2 * count - 1:
                break
            results.append(function(*common, task))
        return results + share(lambda task: function(*common, task), tasks[len(results) :])
