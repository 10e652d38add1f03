"""The commands that judge other libraries' answers."""

import typer

app = typer.Typer()
