"""`preflux check`. Each part is imported where it is needed, to keep `--help` and a warm run quick."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli.ending import FOUND_ERRORS
from bot.cli.options import entry_option, format_option, offline_option, path_argument, show, show_json, way_to_root
from bot.core.errors import PrefluxError

if TYPE_CHECKING:
    from bot.core.analysis.report import Report
    from bot.core.source.tree import Tree


@click.command()
@path_argument
@click.option("--base", metavar="REF", help="Report only what merging into REF would bring.")
@entry_option
@format_option("text", "json", "sarif", "github", "markdown")
@click.option("--tracked", is_flag=True, help="Leave out the files that have not been added to Git.")
@click.option("--allow-empty", is_flag=True, help="Pass a repository that has no cluster and nothing to build.")
@offline_option
def check(
    path: Path, base: str | None, entries: tuple[str, ...], form: str, tracked: bool, allow_empty: bool, offline: bool
) -> int:
    """Check the repository at PATH, by default the one that you are in."""
    from bot.cli.checkout import base_and_merge_base, open_checkout, with_progress
    from bot.core.analysis.analyse import analyse
    from bot.core.source.git import Repository

    checkout = open_checkout(path, entries, offline, tracked=tracked)
    tip, fork = (None, None) if base is None else base_and_merge_base(path, base, checkout.tree)
    with with_progress(checkout.context) as context:
        report = analyse(checkout.tree, tip, context, fork=fork)
    _print(report, form, path, checkout.tree)
    if tracked and report.errors and Repository(path).untracked_names():
        show("note: files that are not added to Git were left out; `git status` lists them", err=True)
    return status_of(report, allow_empty=allow_empty)


def status_of(report: Report, *, allow_empty: bool) -> int:
    """Raises PrefluxError if nothing was checked: a wrong path must not pass for good."""
    if report.errors:
        return FOUND_ERRORS
    if report.lost_every_cluster:
        raise PrefluxError("the base has a cluster, and after this change preflux finds none")
    if report.is_empty and not allow_empty:
        raise PrefluxError("found no cluster and nothing to build, so there is no verdict")
    return 0


def _print(report: Report, form: str, root: Path, tree: Tree) -> None:
    match form:
        case "text":
            from bot.report.paths import under
            from bot.report.text import as_text

            show(as_text(under(way_to_root(), report)))
        case "json":
            from bot.report.json_format import as_json

            show_json(as_json(report))
        case "markdown":
            from bot.report.markdown.summary import as_markdown

            show(as_markdown(report))
        case "github":
            print_for_a_workflow(report, root)
        case "sarif":
            _print_sarif(report, root, tree)


def print_for_a_workflow(report: Report, root: Path) -> None:
    """The log has all, since GitHub shows only some annotations."""
    from bot.cli.root import place_in_checkout
    from bot.report.paths import under
    from bot.report.text import as_text
    from bot.report.workflow import as_commands

    report = under(place_in_checkout(root), report)
    show(as_text(report))
    for command in as_commands(report):
        click.echo(command)


def _print_sarif(report: Report, root: Path, tree: Tree) -> None:
    from importlib.metadata import version

    from bot.cli.root import place_in_checkout
    from bot.core.rules.registry import DOCS
    from bot.report.sarif import Sarif
    from bot.report.text import not_checked

    show_json(Sarif(tree, place_in_checkout(root)).log(report, DOCS, version("preflux")))
    if report.unchecked:  # code scanning puts only results before a reader
        show(not_checked(report.unchecked), err=True)
