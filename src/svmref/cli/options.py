"""The options of every command that reads a data file. They go to :func:`svmref.read_data`."""

from typing import Annotated

import typer

Label = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN", help="A table's label column, by name or number (default: last)."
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
