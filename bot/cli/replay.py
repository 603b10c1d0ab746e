"""`preflux replay`. The faults of the past are its result, not a failure, so it exits 0 whatever it finds."""

from __future__ import annotations

from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli.options import entry_option, format_option, offline_option, path_argument, show, show_json
from bot.core.errors import PrefluxError

if TYPE_CHECKING:
    from bot.core.source.history import History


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
@format_option("text", "json")
@offline_option
def replay(path: Path, last: int | None, entries: tuple[str, ...], form: str, offline: bool) -> int:
    """Show which past commits would have been stopped, why, and how long each fault stayed."""
    from bot.cli.checkout import context_of
    from bot.cli.progress import progress
    from bot.core.commands.replay import run
    from bot.core.source.history import read_history
    from bot.report.replay import replay_as_json, replay_as_text

    history = read_history(path, last)
    context = context_of(_directories(history, path, entries), history.repository.remote_urls(), offline)
    with progress("Replaying", "commits") as reach:
        done = count(1)
        result = run.replay(history, context, lambda: reach("Replaying", next(done), len(history.commits)))
    if form == "json":
        show_json(replay_as_json(result))
    else:
        show(replay_as_text(result))
    return 0


def _directories(history: History, path: Path, entries: tuple[str, ...]) -> list[str]:
    """Git also answers for an untracked directory inside some other checkout, whose history would be all empty."""
    from bot.core.source.tree import ROOT, join

    repository = history.repository
    if repository.lines("rev-parse", "--show-prefix") not in ([], [""]) and not repository.lines("ls-tree", "HEAD"):
        raise PrefluxError(f"{path} is not a checkout, and the one around it tracks nothing there")
    directories = [join(ROOT, written) or "" for written in entries]
    for written, directory in zip(entries, directories, strict=True):
        if not repository.tree("HEAD").is_directory(directory):
            raise PrefluxError(f"the entry point {written} is not a directory in the last commit of {path}")
    return directories
