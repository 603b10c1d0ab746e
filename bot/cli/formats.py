"""Prints a report in a `--format` other than text. Each format is imported only if it is asked for."""

from __future__ import annotations

from pathlib import Path

import click

from bot.cli.checkout import place_in_checkout
from bot.cli.terminal import show, show_json
from bot.core.analysis.report import Report
from bot.core.source.tree import Tree
from bot.report.paths import under
from bot.report.text.quoting import not_checked
from bot.report.text.summary import as_text


def print_as(form: str, report: Report, root: Path, tree: Tree) -> None:
    match form:
        case "json":
            from bot.report.json_format import as_json

            show_json(as_json(report))
        case "github":
            print_for_a_workflow(report, root)
        case "markdown":
            from bot.report.markdown.summary import as_markdown

            show(as_markdown(report))
        case "sarif":
            from importlib.metadata import version

            from bot.core.rules.registry import DOCS
            from bot.report.sarif import Sarif

            show_json(Sarif(tree, place_in_checkout(root)).log(report, DOCS, version("preflux")))
            if report.unchecked:  # code scanning puts only results before a reader
                show(not_checked(report.unchecked), err=True)


def print_for_a_workflow(report: Report, root: Path) -> None:
    """The log gets every finding, since GitHub shows only some annotations."""
    from bot.report.workflow import as_commands

    report = under(place_in_checkout(root), report)
    show(as_text(report, show_advice=True, show_existing=True))
    for command in as_commands(report):
        click.echo(command)
