"""`preflux replay`. The faults of the past are its result, not a failure, so it exits 0 whatever it finds."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from bot.cli.checkout import context_of
from bot.cli.options import entry_option, format_option, offline_option, path_argument, show
from bot.core.analysis.replay import run
from bot.core.errors import PrefluxError
from bot.core.source.history import History, read_history
from bot.core.source.tree import ROOT, join
from bot.report.replay import replay_as_json, replay_as_text


def _count_of_commits(_context: click.Context, _option: click.Parameter, written: str | None) -> int | None:
    if written is None:
        return None
    if not written.isdecimal() or not written.strip("0"):
        raise PrefluxError(f"--last takes a number of commits, 1 or more, not {written!r}")
    return int(written.lstrip("0")[:18])


@click.command()
@path_argument
@click.option("--last", metavar="N", callback=_count_of_commits, help="Only the last N commits, not all of them.")
@entry_option
@format_option
@offline_option
def replay(path: Path, last: int | None, entries: tuple[str, ...], form: str, offline: bool) -> int:
    """Show which past commits would have been stopped, why, and how long each fault stayed."""
    history = read_history(path, last)
    context = context_of(_directories(history, path, entries), history.repository.remote_urls(), offline)
    with click.progressbar(
        length=len(history.commits), label="Replaying", show_pos=True, file=sys.stderr, hidden=not sys.stderr.isatty()
    ) as bar:
        result = run.replay(history, context, lambda: bar.update(1))
    words = replay_as_json(result) if form == "json" else replay_as_text(result)
    show(words)
    return 0


def _directories(history: History, path: Path, entries: tuple[str, ...]) -> list[str]:
    """Git also answers for an untracked directory inside some other checkout, whose history would be all empty."""
    repository = history.repository
    if repository.lines("rev-parse", "--show-prefix") not in ([], [""]) and not repository.lines("ls-tree", "HEAD"):
        raise PrefluxError(f"{path} is not a checkout, and the one around it tracks nothing there")
    directories = [join(ROOT, written) or "" for written in entries]
    for written, directory in zip(entries, directories, strict=True):
        if not repository.tree("HEAD").is_directory(directory):
            raise PrefluxError(f"the entry point {written} is not a directory in the last commit of {path}")
    return directories
