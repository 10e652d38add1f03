"""``svmref crosscheck``."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from textwrap import fill
from typing import Annotated, Any

import typer
from sklearn.datasets import load_wine

from svmref import checks
from svmref.cli.options import Decimal, Encoding, Header, Label
from svmref.cli.output import print_table, progress, say
from svmref.cli.sample import Sample, sample_of
from svmref.errors import InputError, NotCertifiedError, SVMError
from svmref.estimators.kernel_choice import NAMES, choose_kernel, resolve_gamma
from svmref.formulations import HardMargin, LeastSquares, SoftMargin, Twin, WestonWatkins
from svmref.formulations.semi_supervised import Transductive
from svmref.io import file_error, read_data
from svmref.kernels import Kernel
from svmref.lazy import pd
from svmref.solvers.crosscheck import crosscheck
from svmref.solvers.exact import available

KERNELS = [name for name in NAMES if name != "precomputed"]
FORMATS = {
    "objective": ".10g",
    "gap": ".0e",
    "unpolished": ".0e",
    "pivots": "d",
    "disagreement": ".0e",
    "seconds": ".2f",
}
HEADINGS = ["objective", "gap", "raw", "pivots", "differs", "seconds"]
LEGEND = """\
gap      certified relative duality gap
raw      error of the solver's own value for the CVXPY primal, with no crossover
pivots   steps of the crossover, which polishes the solver's answer
differs  largest difference from another solver, in objective or decision value"""


def run(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="LIBSVM text or CSV (default: the wine data)."),
    ] = None,
    label: Label = None,
    kernel: Annotated[str, typer.Option(metavar="NAME", help=f"{', '.join(KERNELS)}.")] = "rbf",
    C: Annotated[float, typer.Option("-C", help="The cost of slack.")] = 1.0,
    gamma: Annotated[
        float | None, typer.Option(help="The kernel's gamma (default: 1 / (features x variance)).")
    ] = None,
    scale: Annotated[bool, typer.Option("--scale", help="Standardise the features.")] = False,
    rows: Annotated[int, typer.Option(min=4, help="Sample this many rows of a larger file.")] = 200,
    unlabeled: Annotated[
        str | None,
        typer.Option(
            metavar="LABEL",
            help="The label of unlabelled rows (default: 0, in LIBSVM text of -1, 0 and +1).",
        ),
    ] = None,
    header: Header = None,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Solve every core method by OSQP, ECOS and SMO, and compare.

    The exit status is 1 if the solvers disagree, and 2 if nothing could be compared.
    """
    checks.choice(kernel, "--kernel", KERNELS)
    checks.positive(C, "-C")
    if file is None:
        source, (X, y) = "Wine (UCI, from scikit-learn)", load_wine(return_X_y=True)
    else:
        with progress(f"Reading {file}"):
            X, y = read_data(file, label, header=header, decimal=decimal, encoding=encoding)
        source = str(file)
    try:
        sample = sample_of(X, y, rows, unlabeled, scale=scale or file is None)
    except InputError as error:
        raise file_error(source, str(error)) from None
    if gamma is None:
        gamma = float(f"{resolve_gamma('scale', sample.X):.3g}")  # so that it prints in full
    chosen = choose_kernel(kernel, 3, gamma, 0.0, sample.X)
    methods = _methods(sample, chosen, C)

    tables: dict[str, pd.DataFrame] = {}
    refused: dict[str, list[str]] = {}  # the methods that each message stopped
    with progress("Solving", len(methods)) as step:
        for name, state in methods.items():
            try:
                tables[name] = crosscheck(state())
            except SVMError as error:
                refused.setdefault(str(error), []).append(name)
            step()
    remarks = [f"Not checked: {', '.join(names)}. {cause}" for cause, names in refused.items()]
    if not tables:
        raise NotCertifiedError(remarks[0])

    say(f"{source}: {X.shape[0]:,} rows, {X.shape[1]:,} features.")
    pair = "Binary methods set class {} against class {}.".format(*sample.classes)
    _paragraph(*sample.notes, pair, f"The kernel is {chosen!r}, and C is {C:g}.")
    say()
    print_table(["method", "solver", *HEADINGS], _lines(tables), right=HEADINGS)
    say(f"\n{LEGEND}\n")
    for remark in [*_remarks(tables), *remarks]:
        _paragraph(remark)
    _conclude(tables, len(methods))


def _methods(sample: Sample, kernel: Kernel, C: float) -> dict[str, Callable[[], Any]]:
    """Return what states each problem. Stating one can fail, and must not stop the others."""
    pair = sample.pair()
    return {
        "hard margin": lambda: HardMargin(*pair, kernel=kernel),
        "soft margin": lambda: SoftMargin(*pair, C=C, kernel=kernel),
        "Weston-Watkins": lambda: WestonWatkins(*sample.labelled(), C=C, kernel=kernel),
        "least squares": lambda: LeastSquares(*pair, C=C, kernel=kernel),
        "twin": lambda: Twin(*pair, C1=C, C2=C, kernel=kernel),
        "transductive": lambda: Transductive(*sample.partly_labelled(), C, C / 2, kernel=kernel),
    }


def _paragraph(*sentences: str) -> None:
    say(fill(" ".join(sentences), 80, break_on_hyphens=False))


def _lines(tables: dict[str, pd.DataFrame]) -> Iterator[list[str]]:
    for name, table in tables.items():
        for position, (route, row) in enumerate(table.to_dict("index").items()):
            cells = ["" if pd.isna(row[key]) else format(row[key], FORMATS[key]) for key in FORMATS]
            cells = [{"0e+00": "0", "inf": "failed"}.get(cell, cell) for cell in cells]
            cells[0] = cells[0] or row["status"]
            cells[4] += "!" * (row["status"] == "disagrees")
            yield ["" if position else name, route + "*" * (row["solver"] != route), *cells]


def _remarks(tables: dict[str, pd.DataFrame]) -> Iterator[str]:
    if "ecos" not in available():
        yield "ECOS is not installed, so Clarabel takes its place."
    for name, table in tables.items():
        if (table.status == "not separable").all():
            yield f"{name}: the classes overlap, which is proved, so there is nothing to solve."
            continue
        for route in table.index[table.solver != table.index]:
            yield f"* {name}, {route}: the crossover's answer, from {table.solver[route]}."
        for route in table[table.note != ""].drop_duplicates("status").index:
            yield f"{name}, {route}: {table.note[route]}"


def _conclude(tables: dict[str, pd.DataFrame], total: int) -> None:
    def having(status: str) -> list[str]:
        return [name for name, table in tables.items() if (table.status == status).any()]

    if wrong := having("disagrees"):
        _paragraph(f"The solvers DISAGREE on: {', '.join(wrong)}.")
        raise typer.Exit(1)
    agreed = len(having("agrees"))
    if not agreed:
        raise NotCertifiedError("No method had two certified answers to compare.")
    say(f"The solvers agree on {'all' if agreed == total else f'{agreed} of the'} {total} methods.")
