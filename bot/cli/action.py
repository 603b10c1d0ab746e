"""What action.yml runs. One analysis gives the log, the annotations, the job's summary and the step's status."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

import click

from bot.cli.checkout import context_of, place_in_checkout, top_of_checkout
from bot.cli.commands import print_for_a_workflow, status_of
from bot.cli.ending import NO_VERDICT, reason_for
from bot.cli.event import Workspace
from bot.core.analysis.analyse import analyse
from bot.core.analysis.report import Report
from bot.core.errors import PrefluxError
from bot.core.source.directory import is_checkout
from bot.report.markdown.quoting import block
from bot.report.markdown.summary import as_markdown
from bot.report.workflow import command


def main(root: Path) -> int:
    try:
        report = _analyse(root)
        print_for_a_workflow(report, root)
        _summarise(as_markdown(report))
        # An organisation may run it in every repository. But a `path` that is set says that there is a cluster.
        return status_of(report, allow_empty=root == Path())
    except Exception as error:
        reason = reason_for(error)
        click.echo(command("error", reason, title="preflux: no verdict"))
        _summarise(f"## preflux: no verdict\n\n{block(reason, 'text')}")
        return NO_VERDICT


def _analyse(root: Path) -> Report:
    """Commits are read, as Flux reads them, so what earlier steps left in the directory does not count."""
    _trust_checkout(root)
    if not root.is_dir() or not (is_checkout(root) or place_in_checkout(root)):
        raise PrefluxError(f"{root} is not a directory of a Git checkout; run actions/checkout first, and check `path`")
    workspace = Workspace(root)
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    head, base, fork = workspace.commits(os.environ["GITHUB_EVENT_NAME"], event).trees(workspace.repository)
    return analyse(head, base, context_of((), workspace.repository.remote_urls(), offline=False), fork=fork)


def _trust_checkout(root: Path) -> None:
    """In a `container:` job another user owns the checkout, and Git refuses such a one unless it is told where it is.

    `safe.directory` would have to go into the runner's own configuration, since an older Git reads it nowhere else.
    """
    if top := top_of_checkout(root):
        os.environ.update(GIT_DIR=str(top / ".git"), GIT_WORK_TREE=str(top))


def _summarise(markdown: str) -> None:
    with Path(os.environ["GITHUB_STEP_SUMMARY"]).open("a", encoding="utf-8") as summary:
        print(markdown, file=summary)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
