"""Prints what a pull request's page would show."""

from __future__ import annotations

import re

import click

from bot.github.state.conversation import unmarked
from bot.report.visible import visible
from standin.state import Json, Pull

_COLOURS = {"success": "green", "failure": "red"}
_FINDINGS = re.compile(r"\n\n---\n.*?(?=\n\n### |\Z)", re.DOTALL)
_LAYOUT_TAGS = re.compile(r"^(<details><summary>|</details>|<sub>)(.*?)(</summary>|</sub>)?$", re.MULTILINE)


def step(text: str) -> None:
    click.secho(f"\n== {visible(text)}", bold=True)


def say(text: str) -> None:
    click.echo(visible(text))


def show_conversation(pull: Pull) -> None:
    for review in pull.reviews:
        _show(f"Review by {review['user']['login']}", review["body"])
    for comment in pull.comments:
        lines = "-".join(str(line) for line in (comment["start_line"], comment["line"]) if line) or "outdated"
        _show(f"Comment on {comment['path']}:{lines}", comment["body"])
    if not pull.comments:
        click.echo("\nNo inline comments." if pull.reviews else "\nNo review and no comments.")


def show_check(run: Json) -> None:
    conclusion = click.style(run["conclusion"], fg=_COLOURS.get(run["conclusion"]), bold=True)
    click.echo(f"\nCheck {run['name']}: {conclusion} ({run['output']['title']})")
    _quote(_FINDINGS.sub("\n\n(Here the summary repeats the review's findings.)", run["output"]["summary"], count=1))
    for annotation in run["annotations"]:
        headline = annotation["message"].partition("\n")[0]
        say(f"  {annotation['annotation_level']} at {annotation['path']}:{annotation['start_line']}: {headline}")


def _show(heading: str, markdown: str) -> None:
    click.echo(f"\n{visible(heading)}")
    _quote(unmarked(markdown))


def _quote(markdown: str) -> None:
    for line in re.sub(r"\n{3,}", "\n\n", _LAYOUT_TAGS.sub(r"\2", markdown)).split("\n"):
        say(f"  | {line.expandtabs()}".rstrip())
