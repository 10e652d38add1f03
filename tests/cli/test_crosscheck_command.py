"""``crosscheck`` and its command. Faults are planted, to show that they are reported."""

import os
import subprocess
import sys
from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest
from typer.testing import CliRunner

from svmref import RBF, NotCertifiedError, NotSeparableError, solve
from svmref.cli import app
from svmref.cli.output import print_table, progress, say
from svmref.cli.sample import sample_of
from svmref.formulations import HardMargin, SoftMargin
from svmref.formulations.semi_supervised import Transductive
from svmref.io import read_data
from svmref.solvers.crosscheck import crosscheck
from svmref.solvers.exact import available, backends, driver

routes = import_module("svmref.solvers.crosscheck")
METHODS = ["hard margin", "soft margin", "Weston-Watkins", "least squares", "twin", "transductive"]


def command(*arguments):
    return CliRunner().invoke(app, ["crosscheck", *map(str, arguments)], catch_exceptions=False)


def words(text):
    return " ".join(text.split())


@pytest.fixture
def problem(rng):
    X = rng.normal(size=(30, 2))
    return SoftMargin(X, np.sign(X[:, 0] + rng.normal(size=30)), C=3, kernel=RBF(0.5))


@pytest.fixture
def table(tmp_path, rng):
    """Three overlapping classes with awkward names, on features of very different sizes."""
    names = ["[bold]猫[/]"] * 14 + ["\x1b[2Jdog"] * 10 + ["eel"] * 6
    lines = [f"{name};{1e4 * rng.normal():.1f};{rng.normal():.4f}" for name in names]
    path = tmp_path / "table.csv"
    path.write_text("\n".join(["kind;a;b", *lines]).replace(".", ","), encoding="utf-8")
    return path


def plant(monkeypatch, fault, route="smo"):
    def faulty(problem, solver, **options):
        solution = solve(problem, solver, **options)
        return fault(solution) if route in (solver, "all") else solution

    monkeypatch.setattr(routes, "solve", faulty)


def wrong_objective(solution):
    primal = solution.objective * (1 + 1e-8)
    return replace(solution, certificate=replace(solution.certificate, primal=primal))


def wrong_function(solution):
    return replace(solution, machine=replace(solution.machine, coef=1.001 * solution.machine.coef))


def not_separable(solution):
    raise NotSeparableError("planted")


def not_certified(solution):
    raise NotCertifiedError("planted")


def test_each_route_has_a_row(problem):
    found = crosscheck(problem)
    assert list(found.index) == list(found.solver) == [*available()[:2], "smo"]
    assert set(found.status) == {"agrees"}
    assert found.objective.to_numpy() == pytest.approx(solve(problem).objective, rel=1e-12)
    assert (found[["gap", "disagreement"]] < 1e-11).all(axis=None)
    assert (found.unpolished.iloc[:2] < 1e-6).all()


@pytest.mark.parametrize("fault", [wrong_objective, wrong_function, not_separable])
def test_a_wrong_route_is_a_disagreement(problem, monkeypatch, fault):
    plant(monkeypatch, fault)
    assert crosscheck(problem).status["osqp"] == "disagrees"


def test_a_refusal_is_neither_agreement_nor_disagreement(problem, monkeypatch):
    plant(monkeypatch, not_certified, "osqp")
    assert list(crosscheck(problem).status) == ["not certified", "agrees", "agrees"]
    monkeypatch.setattr(routes, "available", lambda: ("osqp",))
    assert list(crosscheck(problem).status) == ["not certified", "unconfirmed"]


def test_a_miswritten_model_shows_although_the_crossover_repairs_it(problem, monkeypatch):
    for name in ("primal", "dual"):
        right = getattr(SoftMargin, name)
        monkeypatch.setattr(SoftMargin, name, lambda self, right=right: right(self.changed(C=1)))
    row = crosscheck(problem).loc["osqp"]
    assert row.unpolished > 0.1
    assert row.pivots > 5


def test_overlapping_classes_have_no_hard_margin():
    assert set(crosscheck(HardMargin([[0], [1], [2]], [1, -1, 1])).status) == {"not separable"}


def test_a_transductive_problem_is_compared_at_its_final_labels():
    found = crosscheck(Transductive([[2], [-2]], [1, -1], [[1], [-1], [0.2]], n_positive=2))
    assert found.objective.to_numpy() == pytest.approx(1.28, rel=1e-12)


def test_the_bundled_data_fits_80_columns_and_agrees():
    result = command()
    lines = result.stdout.splitlines()
    assert result.exit_code == 0
    assert [line[:14].strip() for line in lines if " osqp " in line] == METHODS
    assert max(map(len, lines)) <= 80
    assert lines[-1] == "The solvers agree on all 6 methods."


def test_an_untidy_file_of_overlapping_classes(table):
    result = command(table, "--label", "kind", "--kernel", "linear")
    assert result.exit_code == 0
    assert r"class [bold]猫[/] against class \x1b[2Jdog." in words(result.stdout)
    assert result.stdout.count("not separable") == 3
    assert "agree on 5 of the 6" in result.stdout


def test_a_disagreement_sets_the_exit_status(table, monkeypatch):
    plant(monkeypatch, wrong_objective)
    result = command(table, "--label", "kind", "--scale")
    assert result.exit_code == 1
    assert "DISAGREE on: hard margin, soft margin" in result.stdout


def test_comparing_nothing_is_not_success(table, monkeypatch):
    plant(monkeypatch, not_certified, "all")
    result = command(table, "--label", "kind", "--scale")
    assert result.exit_code == 2
    assert "No method had two certified answers" in result.stderr


def test_a_failed_solver_is_named_and_its_noise_is_kept_out(table, monkeypatch):
    def noisy_failure(model, solver, *rest, **options):
        print("chatter")
        return solver != "osqp" and backends.run_model(model, solver, *rest, **options)

    monkeypatch.setattr(driver, "run_model", noisy_failure)
    result = command(table, "--label", "kind", "--scale")
    assert result.stdout.count("osqp*") == result.stdout.count("(osqp failed)") > 0
    assert "chatter" not in result.stdout


def test_clarabel_stands_in_for_ecos(table, monkeypatch):
    monkeypatch.setattr(backends, "find_spec", lambda name: name != "ecos")
    result = command(table, "--label", "kind", "--scale")
    assert result.exit_code == 0
    assert result.stdout.count(" clarabel ") == 6
    assert "ECOS is not installed" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "line 2: column 1"),
        (["--label", "kind", "-C", "0"], "-C must be positive"),
        (["--label", "kind", "--gamma", "nan"], "gamma must be"),
        (["--label", "kind", "--kernel", "precomputed"], "--kernel must be one of"),
        (["--label", "kind", "--unlabeled", "fish"], "No row has the label 'fish'"),
    ],
)
def test_bad_input_gets_one_line_on_standard_error(table, arguments, message):
    result = command(table, *arguments)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr


def test_label_zero_is_unlabelled_only_in_svmlight_text(tmp_path):
    (tmp_path / "text").write_text("1 1:1\n-1 2000000000:1\n0 1:2\n0 1:3\n")
    X, y = read_data(tmp_path / "text")
    sample = sample_of(X, y, 200, None, scale=False)
    assert (sample.X.shape, sample.classes) == ((4, 2), ["-1", "1"])
    assert sorted(sample.partly_labelled()[2].sum(axis=1)) == [2, 3]
    assert sample_of(np.eye(4), y, 200, None, scale=False).classes == ["0", "-1", "1"]


def test_a_sample_keeps_rows_with_their_labels_and_says_what_it_left_out():
    y = np.repeat(np.arange(6), [3, 900, 80, 10, 5, 1])
    sample = sample_of(y[:, None] * 1.0, y, 100, None, scale=False)
    assert np.bincount(sample.y).tolist() == [90, 8, 2, 2]
    assert [sample.classes[i] for i in sample.y] == [f"{x:g}" for x in sample.X[:, 0]]
    assert words(" ".join(sample.notes)).startswith("Using the 4 largest of 6 classes. Using a")


def test_features_of_any_size_are_standardised():
    X = np.array([[1e200, 1e-200, 0.1, 0], [-1e200, 3e-200, 0.1, 0]])
    sample = sample_of(X, np.array([0, 1]), 200, None, scale=True)
    np.testing.assert_allclose(sample.X, [[1, -1, 0, 0], [-1, 1, 0, 0]], atol=1e-14)


@pytest.mark.parametrize(("y", "message"), [(np.ones(20), "fewer"), (np.arange(20), "measure")])
def test_labels_that_are_not_classes(y, message):
    with pytest.raises(ValueError, match=message):
        sample_of(np.eye(20), y, 200, None, scale=False)


def test_text_stays_text_in_tables(capsys):
    print_table(["[b]"], [["[/x] :smile: \x07"], ["w" * 150]])
    say("\x1b]0;title\x07")
    lines = [line.strip() for line in capsys.readouterr().out.splitlines()]
    assert [lines[0], *lines[2:]] == ["[b]", r"[/x] :smile: \x07", "w" * 150, r"\x1b]0;title\x07"]


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal(capsys, monkeypatch, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    with progress("[working]", 2) as step:
        step()
    out, err = capsys.readouterr()
    assert (out, "[working]" in err, bool(err)) == ("", terminal, terminal)


@pytest.mark.slow
def test_python_m_in_an_ascii_pipe(table):
    arguments = [sys.executable, "-m", "svmref", "crosscheck", table, "--label", "kind"]
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    result = subprocess.run(arguments, capture_output=True, env=environment, check=True)
    assert rb"\u732b" in result.stdout
