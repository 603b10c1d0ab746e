"""The options that several commands share. `--help` imports it, so it imports little."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from pathlib import Path

import click
from click.decorators import FC


def with_checkout(command: Callable[..., int]) -> Callable[..., int]:
    """Gives a command PATH, `--entry`, `--offline` and `--organisation`, which it receives as one `Checkout`."""
    about_entry = "The directory that a cluster starts from, in place of those that preflux finds. Repeat it for each."
    about_organisation = "A file with the settings that your organisation gives all its repositories."

    @click.argument("path", required=False, type=click.Path(path_type=Path, readable=False))
    @click.option("--entry", "entries", multiple=True, metavar="DIR", help=about_entry)
    @click.option("--offline", is_flag=True, help="Fetch no chart, source or schema. What needs one is not checked.")
    @click.option(
        "--organisation", "--organization", type=click.Path(path_type=Path), metavar="FILE", help=about_organisation
    )
    @wraps(command)
    def run(
        path: Path | None, entries: tuple[str, ...], offline: bool, organisation: Path | None, **options: object
    ) -> int:
        from bot.cli.checkout import Checkout

        return command(Checkout(path, entries, offline, organisation), **options)

    return run


def format_option(about: str, *forms: str) -> Callable[[FC], FC]:
    return click.option("--format", "form", type=click.Choice(forms), default=forms[0], show_default=True, help=about)


def head_option(command: FC) -> FC:
    about = "Read this commit in place of the work tree. Nothing is checked out."
    return click.option("--head", metavar="REF", help=about)(command)
