"""Run every peer on the conformance suite, and write the tables of docs/scoreboard.md.

    python benchmarks/scoreboard.py

It needs the ``peers`` extra and a system with fork. Each fit runs in its own process, on one
thread, and is killed after a limit of CPU time, so a busy machine changes no result.
"""

import argparse
import multiprocessing
import os
import re
import signal
import sys
import tempfile
import warnings
from collections import Counter
from functools import partial
from importlib.metadata import version
from pathlib import Path

import daal4py
import numpy as np
import sklearn.svm
import sklearnex.svm
from liblinear import liblinearutil
from libsvm import svmutil
from scipy import sparse
from threadpoolctl import threadpool_limits

import svmref
from svmref import formulations as F
from svmref import oracle
from svmref.arrays import dense
from svmref.io import write_atomically
from svmref.oracle import Answer
from svmref.oracle.adapters import machines_of
from svmref.oracle.machines import from_libsvm_scale
from svmref.oracle.model_text import entries
from svmref.oracle.names import KERNELS, name_of
from svmref.oracle.programs import libsvm_options, read_answer
from svmref.threads import cores

PAGE = Path(__file__).parents[1] / "docs" / "scoreboard.md"
TOL, COARSE_TOL, PEER_TOL = 1e-6, 1e-3, 1e-9
COLUMNS = ["passed", "undecided", "inexact", "wrong", "gave up", "hung"]
UNSUPPORTED = Answer(status="unsupported")
#: What the peers print or warn when they know that they have not converged.
ADMISSION = re.compile("reaching max number of iterations|ConvergenceWarning|may be inaccurate")


def estimator(module, problem):
    given, weight = vars(problem), getattr(problem, "sample_weight", None)
    unweighted = problem if weight is None else problem.changed(sample_weight=None)
    if libsvm_options(unweighted) is None:
        return UNSUPPORTED
    arguments = {name: given[name] for name in ("C", "nu", "epsilon") if name in given}
    if isinstance(problem, F.WeightedMargin):
        arguments["class_weight"] = {1: problem.C_positive, -1: problem.C_negative}
    names = {F.NuMargin: "NuSVC", F.EpsilonRegression: "SVR", F.OneClass: "OneClassSVM"}
    kind = getattr(module, names.get(type(problem), "SVC"), None)
    kernel = name_of(problem.kernel, KERNELS)
    # scikit-learn-intelex hands these to scikit-learn, so they would not test its own solver.
    if kind is None or (module is sklearnex.svm and kernel == "precomputed"):
        return UNSUPPORTED
    X, y = dense(problem.X).copy(), np.array(given.get("y", np.ones(problem.n)))
    fitted = kind(kernel=kernel, tol=PEER_TOL, **vars(problem.kernel), **arguments)
    fitted.fit(X, y, None if weight is None else weight.copy())
    return next(machines_of(fitted, X, y, weight)).answer


def libsvm(problem):
    options = libsvm_options(problem)
    if options is None:
        return UNSUPPORTED
    rows, y = list(entries(problem.X)), getattr(problem, "y", np.ones(problem.n))
    precomputed = isinstance(problem.kernel, svmref.Precomputed)
    if precomputed:
        rows = [[i + 1, *row] for i, row in enumerate(dense(problem.X).tolist())]
    data = svmutil.svm_problem(y.tolist(), rows, isKernel=precomputed)
    model = svmutil.svm_train(data, svmutil.svm_parameter([*options, "-e", str(PEER_TOL)]))
    coef, b = np.zeros(problem.n), -model.rho[0]
    coef[np.array(model.get_sv_indices(), int) - 1] = np.ravel(model.get_sv_coef())
    if isinstance(problem, F.OneClass | F.EpsilonRegression):
        return from_libsvm_scale(problem, coef, b)
    first = model.get_labels()[0]
    return from_libsvm_scale(problem, first * y * coef, first * b)


def liblinear(problem):
    if not problem.gram.is_linear or getattr(problem, "sample_weight", None) is not None:
        return UNSUPPORTED
    if isinstance(problem, F.OneClass):
        options = f"-s 21 -n {problem.nu!r}"
    elif not isinstance(problem, F.SoftMargin | F.CrammerSinger) or problem.bias == "free":
        return UNSUPPORTED
    else:
        kind = {"hinge": 3, "squared_hinge": 2}.get(getattr(problem, "loss", None), 4)
        C = problem.C / 2 if kind == 2 else problem.C
        options = f"-s {kind} -c {C!r} -B {1 if problem.bias == 'penalized' else -1}"
    y = np.array(getattr(problem, "y", np.ones(problem.n)), float)
    model = liblinearutil.train(y, sparse.csr_matrix(problem.X), f"{options} -e {PEER_TOL}")
    with tempfile.TemporaryDirectory() as folder:
        liblinearutil.save_model(f"{folder}/model", model)
        return read_answer(Path(folder, "model"), problem)


def plain_cvxpy(solver, options, problem):
    model = problem.dual()
    model.problem.solve(solver=solver, **options)
    if model.problem.status.startswith("unbounded"):
        return Answer(status="infeasible")
    return Answer(problem.read(model))  # it is granted the best b for its multipliers


OSQP = {"eps_abs": 1e-12, "eps_rel": PEER_TOL, "max_iter": 100_000, "polishing": True}
ECOS = {"abstol": 1e-20, "reltol": PEER_TOL, "feastol": PEER_TOL, "max_iters": 500}
#: Each solver's package and its function.
SOLVERS = {
    "svmref, exact": ("svmref", svmref.solve),
    "svmref, fast": ("svmref", partial(svmref.solve, solver="fast", tol=TOL / 10)),
    "scikit-learn": ("scikit-learn", partial(estimator, sklearn.svm)),
    "LIBSVM": ("libsvm-official", libsvm),
    "scikit-learn-intelex": ("scikit-learn-intelex", partial(estimator, sklearnex.svm)),
    "LIBLINEAR": ("liblinear-official", liblinear),
    "CVXPY with OSQP": ("osqp", partial(plain_cvxpy, "OSQP", OSQP)),
    "CVXPY with ECOS": ("ecos", partial(plain_cvxpy, "ECOS", ECOS)),
}


def child(solver, problem, seconds, log, pipe):
    for stream in (1, 2):
        os.dup2(log.fileno(), stream)
    warnings.simplefilter("always")
    daal4py.daalinit(1)
    signal.setitimer(signal.ITIMER_PROF, seconds)  # nothing handles the signal, so it kills
    answer = Answer.from_solver(solver, problem)
    signal.setitimer(signal.ITIMER_PROF, 0)
    pipe.send(answer)


def run(solver, case, seconds):
    """Return the case's column, or None if the solver does not claim it, and the detail."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    with tempfile.TemporaryFile() as log:
        process = context.Process(target=child, args=(solver, case.problem, seconds, log, sender))
        process.start()
        sender.close()
        try:
            answer = receiver.recv()
        except EOFError:
            answer = None
        process.join()
        log.seek(0)
        said = log.read().decode(errors="replace")
    if answer is None:
        return "hung" if process.exitcode == -signal.SIGPROF else "gave up", said[-120:].strip()
    if answer.status == "unsupported":
        return None, ""
    outcome = oracle.grade(case, answer, TOL)
    if outcome.result in COLUMNS[:2]:
        return outcome.result, outcome.detail
    if answer.status == "refused" or outcome.result == "malformed" or ADMISSION.search(said):
        return "gave up", outcome.detail
    near = outcome.report is not None and outcome.report.verdict(COARSE_TOL) != "suboptimal"
    return "inexact" if near else "wrong", outcome.detail


def table(counts):
    lines = [["Solver", "Version", "Cases", *map(str.capitalize, COLUMNS)]]
    lines.append(["---", "---", *["--:"] * (len(COLUMNS) + 1)])
    for name, found in counts.items():
        cells = [found.total(), *(found[column] for column in COLUMNS)]
        lines.append([name, version(SOLVERS[name][0]), *map(str, cells)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=5, help="CPU seconds for each fit")
    parser.add_argument("--page", type=Path, default=PAGE, help="the page whose tables to replace")
    options = parser.parse_args()
    cases = oracle.cases()
    counts = {part: {name: Counter() for name in SOLVERS} for part in ("within", "beyond")}
    with cores(1), threadpool_limits(1):
        for _, solver in list(SOLVERS.values())[:2]:  # compile our loops before any fork
            oracle.conform(solver, oracle.cases(max_rows=300))
        for name, (_, solver) in SOLVERS.items():
            for case in cases:
                column, detail = run(solver, case, options.seconds)
                if column is not None:
                    counts["beyond" if "beyond-float64" in case.tags else "within"][name][column] += 1
                if column not in (None, "passed"):
                    print(f"{name}: {case.name}: {column}: {detail!r}", file=sys.stderr, flush=True)
    page = options.page.read_text(encoding="utf-8")
    for part, found in counts.items():
        print(table(found))
        marked = rf"(?<=<!-- {part} -->\n\n).*?(?=\n<!-- end -->)"
        page = re.sub(marked, table(found), page, count=1, flags=re.DOTALL)
    write_atomically(options.page, page)


if __name__ == "__main__":
    main()
