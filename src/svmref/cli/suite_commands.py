"""``svmref conform`` and ``svmref export``."""

from collections import Counter
from pathlib import Path
from typing import Annotated
from xml.etree import ElementTree

import typer

from svmref import checks, oracle
from svmref.cli.output import plain, print_table, progress, say
from svmref.errors import InputError
from svmref.io import file_error, write_atomically

Tags = Annotated[
    list[str] | None,
    typer.Option("--tags", "--tag", metavar="TAG,...", help="Only the cases with all these tags."),
]
Exclude = Annotated[
    list[str] | None,
    typer.Option(metavar="TAG,...", help="Leave out cases with any of these tags."),
]
MaxRows = Annotated[int | None, typer.Option(min=1, help="Leave out larger cases.")]

#: With several kinds of failure, the first of these decides.
EXIT_STATUS = {"wrong": 1, "malformed": 3, "crashed": 3, "timed out": 4}
JUNIT_ELEMENTS = {"wrong": "failure", "skipped": "skipped", "undecided": "skipped"}


def _chosen(tags: Tags, exclude: Exclude, max_rows: MaxRows) -> list[oracle.Case]:
    wanted, unwanted = (
        ",".join(given or ()).replace(",", " ").split() for given in (tags, exclude)
    )
    chosen = oracle.cases(wanted, max_rows, exclude=unwanted)
    if not chosen:
        raise InputError("No case matches these tags and this size.")
    return chosen


def junit(outcomes: list[oracle.Outcome]) -> bytes:
    """Return the outcomes as JUnit XML."""
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", name="svmref conform", tests=str(len(outcomes))
    )
    for case, result, detail, _ in outcomes:
        test = ElementTree.SubElement(suite, "testcase", classname="svmref.conform", name=case.name)
        if result != "passed":
            # XML has no way to write control characters or non-characters.
            message = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in plain(detail))
            ElementTree.SubElement(
                test, JUNIT_ELEMENTS.get(result, "error"), type=result, message=message
            )
    for count, element in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(count, str(len(suite.findall(f"testcase/{element}"))))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def conform(
    command: Annotated[
        str,
        typer.Option(
            help="The solver, as in './solver {data} {out}'. Other placeholders: {problem}, "
            "{method}, {kernel}, any parameter such as {C} or {gamma}, and {libsvm} for "
            "svm-train's options."
        ),
    ],
    tags: Tags = None,
    exclude: Exclude = None,
    max_rows: MaxRows = None,
    tol: Annotated[float, typer.Option(help="The largest relative gap that passes.")] = 1e-6,
    timeout: Annotated[float, typer.Option(help="Seconds allowed for each case.")] = 10.0,
    junit_path: Annotated[
        Path | None, typer.Option("--junit", metavar="FILE", help="Write JUnit XML here.")
    ] = None,
) -> None:
    """Run a solver in any language on problems whose optimum is known.

    The exit status is 1 for a wrong answer, else 3 for a malformed answer or a crash, else 4 for a
    time-out. It is 2 if nothing could be judged.
    """
    checks.positive(tol, "--tol")
    if junit_path is not None and not junit_path.parent.is_dir():
        raise file_error(junit_path, "cannot write: its folder does not exist.")
    program, chosen = oracle.Program(command, timeout), _chosen(tags, exclude, max_rows)
    outcomes = []
    with progress("Running the solver", len(chosen)) as step:
        for case in chosen:
            outcomes.append(program.grade(case, tol))
            step(case.name)

    notable = [o for o in outcomes if o.failed or o.result == "undecided"]
    if notable:
        print_table(["case", "result", "detail"], [(o.case.name, *o[1:3]) for o in notable])
        say()
    counts = Counter(outcome.result for outcome in outcomes)
    results = ["passed", "undecided", "skipped", *EXIT_STATUS]
    print_table(
        ["result", "cases"], [(r, counts[r]) for r in results if counts[r]], right=["cases"]
    )
    if junit_path is not None:
        write_atomically(junit_path, junit(outcomes))
    for result, status in EXIT_STATUS.items():
        if counts[result]:
            raise typer.Exit(status)
    if not counts["passed"]:
        raise InputError("Nothing was judged: every case was skipped or undecided.")


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    tags: Tags = None,
    exclude: Exclude = None,
    max_rows: MaxRows = None,
) -> None:
    """Write the conformance cases as LIBSVM text, with a JSON manifest of their optima."""
    chosen = _chosen(tags, exclude, max_rows)
    with progress("Proving and writing the cases"):
        manifest = oracle.export(folder, chosen)
    say(f"Wrote {len(chosen)} cases. Their manifest is {manifest}.")
