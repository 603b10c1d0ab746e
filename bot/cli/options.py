"""What several commands share."""

from __future__ import annotations

import os
from pathlib import Path

import click

path_argument = click.argument("path", default=".", type=click.Path(path_type=Path, readable=False))
entry_option = click.option(
    "--entry",
    "entries",
    multiple=True,
    metavar="DIR",
    help="Where a cluster starts. Repeat it for each; by default they are found.",
)
format_option = click.option("--format", "form", type=click.Choice(["text", "json"]), default="text", show_default=True)
offline_option = click.option("--offline", is_flag=True, help="Contact no host that the repository names.")


def show(words: str, *, err: bool = False) -> None:
    click.echo(words, err=err, color=False if os.environ.get("NO_COLOR") else None)
