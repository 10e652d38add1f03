"""Compare the time to certify an RBF model with the time that scikit-learn-intelex took to fit it.

    python benchmarks/certify_cost.py

It needs the ``peers`` extra. The exit status is 1 if certifying is the slower.
"""

import argparse
import time
import tracemalloc
from statistics import median

from sklearn.datasets import make_classification
from sklearnex.svm import SVC

from svmref.oracle import certify_estimator


def seconds(work, repeats):
    """Return the median time of ``work``, after one run that loads and compiles."""
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=30_000)
    parser.add_argument("--features", type=int, nargs="+", default=[20, 100])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| Rows | Features | Support vectors | Fit (s) | Certify (s) | Certify (MB) | Gap |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    slower = False
    for d in options.features:
        X, y = make_classification(options.rows, d, n_informative=d // 2, random_state=0)
        model = SVC()
        fit = seconds(lambda X=X, y=y, model=model: model.fit(X, y), options.repeats)
        judge = seconds(
            lambda X=X, y=y, model=model: certify_estimator(model, X, y), options.repeats
        )
        tracemalloc.start()  # it sees the arrays of NumPy and of Numba
        gap = certify_estimator(model, X, y).relative_gap
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        sizes = f"{options.rows:,} | {d} | {len(model.support_):,}"
        print(f"| {sizes} | {fit:.2f} | {judge:.2f} | {peak:.0f} | {gap:.0e} |")
        slower |= judge > fit
    raise SystemExit(int(slower))


if __name__ == "__main__":
    main()
