"""Time svmref against its peers, and print the ratios as Markdown, worst first.

    SVMREF_DATA=folder python benchmarks/speed [WORD ...]

Words select the jobs whose group or name contains one. Contestants take turns on the same float64
input with all cores, and each one's best time counts. Run it on a quiet Linux machine.
"""

import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import groupby
from typing import NamedTuple

import numpy as np
import psutil
import worker
from jobs import JOBS

#: A peer is stopped after this many seconds, or when another peer has beaten it twice over.
PATIENCE = 60
#: A peer whose gap is over our promise is timed again, at the first of these that meets it.
TIGHTER = (1e-4, 1e-5, 1e-6)


class Contestant:
    def __init__(self):
        self.pool = None

    def __call__(self, function, *arguments, limit=None):
        self.pool = self.pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        time.sleep(0.03)  # lets the last contestant's threads stop spinning
        process = self.pool.submit(os.getpid).result()
        try:
            return self.pool.submit(function, *arguments).result(limit)
        except TimeoutError:
            psutil.Process(process).kill()
            self.pool = None
            raise


class Row(NamedTuple):
    group: str
    ratio: float
    text: str


def measure(index, contestants):
    """Return each contestant's seconds and megabytes, and those that were stopped."""
    seconds, memory, stopped = {}, {}, {}
    for name, call in contestants.items():
        rivals = [taken for other, taken in seconds.items() if other != "svmref"]
        limit = None if name == "svmref" else min([PATIENCE, *(3 + 2 * taken for taken in rivals)])
        call(worker.prepare, index, name)
        try:
            seconds[name], memory[name] = call(worker.run, 1, limit=limit)
        except TimeoutError:
            stopped[name] = limit
    for turn in range(3):
        for name, taken in seconds.items():
            if taken < 1 or (taken < 4 and turn == 0):
                again, size = contestants[name](worker.run, int(np.clip(0.1 / taken, 1, 200)))
                seconds[name], memory[name] = min(taken, again), max(size, memory[name])
    return seconds, memory, stopped


def quality(found):
    return "" if found is None else f"{found[0]:.0e} / {found[1]:.0e}".replace("nan", "–")


def compare(index, pool):
    job = JOBS[index]
    contestants = {name: pool.setdefault(name, Contestant()) for name in ("svmref", *job.peers)}
    seconds, memory, stopped = measure(index, contestants)
    ours, mine = seconds.pop("svmref"), contestants["svmref"]
    peer = min(seconds or stopped, key=(seconds or stopped).get)
    theirs, mark, note, judged = (seconds or stopped)[peer], "" if seconds else "> ", "", None
    if seconds:
        judged = contestants[peer](worker.judge)
        for tol in TIGHTER if judged and judged[0] > 1e-3 and "fits" in job.group else ():
            try:
                contestants[peer](worker.tighten, tol)
                taken, _ = contestants[peer](worker.run, 1, limit=3 + 3 * theirs)
            except TimeoutError:
                break
            gap = contestants[peer](worker.judge)[0]
            note = f"; {taken:.3g} s at tol={tol:g}, gap {gap:.0e}"
            if gap <= 1e-3:
                break
        if mine(worker.scores) is not None:
            difference = np.abs(mine(worker.scores) - contestants[peer](worker.scores)).max()
            note = f"; scores differ by at most {difference:.0e}"
    cells = [
        job.name,
        f"{mark}{theirs / ours:.2f}",
        f"{ours:.3g}",
        f"{mark}{theirs:.3g} ({peer}{note})",
        quality(mine(worker.judge)),
        quality(judged),
        f"{memory['svmref']:.0f} / {memory.get(peer, np.nan):.0f}",
    ]
    return Row(job.group, theirs / ours, f"| {' | '.join(cells)} |")


def main(words):
    rows, pool = [], {}
    for index, job in enumerate(JOBS):
        if not words or any(word in f"{job.group}|{job.name}" for word in words):
            rows.append(compare(index, pool))
            print(rows[-1].text, file=sys.stderr, flush=True)
    for group, members in groupby(rows, lambda row: row.group):
        members = sorted(members, key=lambda row: row.ratio)
        mean = np.exp(np.mean(np.log([row.ratio for row in members])))
        print(f"\n### {group[0].upper()}{group[1:]}: {mean:.2f}× in geometric mean\n")
        print(
            "| Job | Ratio | Ours, s | Best peer, s | Our gap / KKT | Theirs | MB, ours / theirs |"
        )
        print("|---|--:|--:|---|---|---|--:|")
        print(*(row.text for row in members), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
