"""The options that several commands share, and the reading of a data file that they direct."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from svmref.cli.output import note, progress
from svmref.errors import InputError

if TYPE_CHECKING:
    from svmref.io import Dataset

Data = Annotated[Path, typer.Argument(metavar="DATA", help="LIBSVM text, CSV, TSV or ARFF.")]
Cost = Annotated[float | None, typer.Option("-C", "--C", help="The cost of slack.")]
Nu = Annotated[float | None, typer.Option(help="nu, for the nu methods and the one-class SVM.")]
Epsilon = Annotated[float | None, typer.Option(help="The half-width of a regression's tube.")]
Label = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN",
        help="A table's label column, by name or number (default: the only text, or the last).",
    ),
]
Header = Annotated[
    bool | None,
    typer.Option(
        "--header/--no-header",
        help="Whether a table's first row names its columns, if that is unclear.",
        show_default=False,
    ),
]
Decimal = Annotated[
    str | None, typer.Option(metavar=".|,", help="A table's decimal mark, if that is unclear.")
]
Encoding = Annotated[str, typer.Option(metavar="NAME", help="The file's text encoding.")]
Drop = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN", help="A column to leave out, by name or number. Repeat it for more."
    ),
]
ExactLabels = Annotated[
    bool, typer.Option("--exact-labels", help="Take every spelling of a label as a class, even NA.")
]


def read(path: Path, label: str | None, **options: Any) -> Dataset:
    """Read a command's data, and say which column gave the labels."""
    from svmref.io import read_dataset

    with progress(f"Reading {path}"):
        data = read_dataset(path, label, **options)
    if data.label_title:
        note(f"The label is {data.label_title}.")
    return data


def refuse_to_replace(output: Path | None, *inputs: Path | None) -> None:
    """Keep a command from writing over a file that it reads."""
    existing = [path for path in inputs if path is not None and path.exists()]
    if output is not None and output.exists() and any(map(output.samefile, existing)):
        raise InputError(f"{output}: the output would replace the input.")


def value_of(text: str) -> Any:
    """Return the number, truth value or None that a word spells, or else the word."""
    for convert in (int, float):
        with suppress(ValueError):
            return convert(text)
    return {"True": True, "true": True, "False": False, "false": False, "None": None}.get(
        text, text
    )


def assignments(words: list[str] | None, option: str) -> dict[str, Any]:
    """Return the values that repeats of an option give as NAME=VALUE."""
    parts = [word.rpartition("=") for word in words or ()]
    if not all(name for name, _, _ in parts):
        raise InputError(f"{option} takes the form NAME=VALUE.")
    return {name: value_of(value) for name, _, value in parts}
