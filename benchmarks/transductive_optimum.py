"""How often each heuristic finds the proved optimum, and what the proof costs.

Each problem has 4 labelled and 30 unlabelled points from two overlapping Gaussians in the plane.
Run: python benchmarks/transductive_optimum.py
"""

import argparse
import time

import numpy as np
import pandas as pd

from svmref import RBF, Linear, solve
from svmref.formulations import RampTransductive, Transductive
from svmref.solvers.transductive import PRESETS, Switching

COUNTED = {"switching": Switching(), "switching, one pair": Switching(max_switches=1)}


def compare(seed, kernel, u):
    """Yield, for each method, how far J at its labels is above the optimum."""
    y = np.resize([1, -1], 4 + u)
    X = np.random.default_rng(seed).normal(size=(4 + u, 2)) + np.outer(y, [1, 0])
    data = X[:4], y[:4], X[4:]
    for count, searches in ((None, COUNTED), ("free", {s: s for s in ("flipping", *PRESETS)})):
        problem = Transductive(*data, n_positive=count, kernel=kernel)
        start = time.perf_counter()
        best = solve(problem, "fast", search="global")
        proof = {"seconds": time.perf_counter() - start, "nodes": best.history.nodes.iloc[-1]}
        if best.status != "global":
            raise SystemExit(f"Seed {seed} was not proved: {best.stop_reason}.")
        found = {name: solve(problem, "fast", search=search) for name, search in searches.items()}
        if count:
            found["cccp"] = solve(RampTransductive(*data, C_star=1, s=0, kernel=kernel), "fast")
        for name, solution in found.items():
            excess = solve(problem.at(solution.labels), "fast").objective / best.objective - 1
            yield {"count": count or "fixed", "method": name, "excess": 100 * excess, **proof}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=50)
    parser.add_argument("--unlabelled", type=int, default=30)
    given = parser.parse_args()
    for kernel in (Linear(), RBF(gamma=0.5)):
        seeds = range(given.problems)
        rows = pd.DataFrame(row for s in seeds for row in compare(s, kernel, given.unlabelled))
        excess = rows.groupby(["count", "method"], sort=False).excess
        table = excess.agg(reached=lambda e: (e < 1e-4).sum(), median="median", worst="max")
        print(f"\n{kernel}: optima reached of {given.problems}, and excess in %")
        print(table.round(1).to_string())
        print(rows.groupby("count")[["nodes", "seconds"]].agg(["median", "max"]).round(2))


if __name__ == "__main__":
    main()
