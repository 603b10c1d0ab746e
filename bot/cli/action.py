"""What action.yml runs. One analysis gives the log, the annotations, the job's summary and the step's status."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from bot.cli.checkout import context_of, place_in_checkout, top_of_checkout
from bot.cli.formats import print_for_a_workflow
from bot.cli.status import NO_VERDICT, reason_for, status_of
from bot.core.analysis.analyse import analyse
from bot.core.analysis.report import Report
from bot.core.errors import PrefluxError
from bot.core.remote.access import read_access
from bot.core.settings.model import Organisation
from bot.core.settings.organisation import organisation_at
from bot.core.source.directory import is_checkout
from bot.core.source.git import GitError, Repository
from bot.core.source.values import text_at, value_at
from bot.github.job import Commits
from bot.report.markdown.basis import Basis, basis_section
from bot.report.markdown.quoting import block, paragraphs
from bot.report.markdown.summary import as_markdown
from bot.report.workflow import command

_DEPTHS = (50, 1000, 2**31 - 1)
"""The last is Git's word for everything."""
_FETCH_SECONDS = 600


def main(root: Path) -> int:
    basis = None
    try:
        event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
        workspace = _workspace(root)
        commits = workspace.commits(os.environ["GITHUB_EVENT_NAME"], event)
        basis = _basis(root, event, commits)
        report = _analyse(root, event, workspace.repository, commits)
        print_for_a_workflow(report, root)
        _summarise(as_markdown(report, basis))
        # An organisation may run it in every repository. But a `path` that is set says that there is a cluster.
        return status_of(report, allow_empty=root == Path())
    except Exception as error:
        reason = reason_for(error)
        click.echo(command("error", reason, title="preflux: no verdict"))
        _summarise(paragraphs("## preflux: no verdict", block(reason, "text"), basis_section(basis, None)))
        return NO_VERDICT


def _workspace(root: Path) -> Workspace:
    # In a `container:` job another user owns the checkout, and Git refuses such a one unless it is told where it is.
    # `safe.directory` would have to go into the runner's own configuration, since an older Git reads it nowhere else.
    if top := top_of_checkout(root):
        os.environ.update(GIT_DIR=str(top / ".git"), GIT_WORK_TREE=str(top))
    if not root.is_dir() or not (is_checkout(root) or place_in_checkout(root)):
        raise PrefluxError(f"{root} is not a directory of a Git checkout; run actions/checkout first, and check `path`")
    return Workspace(root)


def _basis(root: Path, event: Any, commits: Commits) -> Basis:
    arguments = (place_in_checkout(root), "--strict" if commits.base and _is_on("strict") else "")
    return Basis(
        text_at(event, "repository", "full_name"),
        commits.head,
        commits.base,
        text_at(event, "pull_request", "base", "ref"),
        unnamed_settings=bool(os.environ.get("INPUT_ORGANISATION")),
        is_offline=read_access(os.environ).is_offline,
        arguments=tuple(filter(None, arguments)),
    )


def _analyse(root: Path, event: Any, repository: Repository, commits: Commits) -> Report:
    """Commits are read, as Flux reads them, so what earlier steps left in the directory does not count."""
    is_public = value_at(event, "repository", "private") is not True  # and so are its logs
    organisation = _organisation(root, is_hidden=is_public and not _is_on("organisation-is-public"))
    head, base, merge_base = commits.trees(repository)
    context = context_of((), repository.remote_urls(), False, organisation)
    context = replace(context, is_strict=_is_on("strict"), is_public=is_public)
    return analyse(head, base, context, merge_base=merge_base)


def _organisation(root: Path, *, is_hidden: bool) -> Organisation | None:
    if not (written := os.environ.get("INPUT_ORGANISATION")):
        return None
    if top_of_checkout(Path(written).parent) == top_of_checkout(root):
        raise PrefluxError("a change could edit the file in `organisation`; give one from a checkout of its own")
    return organisation_at(Path(written), is_hidden=is_hidden)


def _is_on(name: str) -> bool:
    if (value := os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").lower()) not in ("", "true", "false"):
        raise PrefluxError(f"the input `{name}` must be true or false")
    return value == "true"


def _summarise(markdown: str) -> None:
    with Path(os.environ["GITHUB_STEP_SUMMARY"]).open("a", encoding="utf-8") as summary:
        print(markdown, file=summary)


class Workspace:
    """Finds the commits to check for an event. They are fetched if the runner's checkout is shallow."""

    def __init__(self, path: Path) -> None:
        self._path, self.repository = path, Repository(path)

    def commits(self, name: str, event: Any) -> Commits:
        """Events with no change to blame, such as a schedule, have the whole commit checked."""
        if "pull_request" in event:
            return self._pull_request(event["pull_request"])
        if name == "merge_group":
            group = event["merge_group"]
            return Commits(self._present(group["head_sha"]), self._present(group["base_sha"]))
        if name == "push" and event["ref"].startswith("refs/heads/"):
            return self._push(event)
        return Commits(self.repository.commit("HEAD"))

    def _push(self, push: Any) -> Commits:
        head, default = self._present(push["after"]), push["repository"]["default_branch"]
        if push["before"].strip("0"):
            try:
                return Commits(head, self._present(push["before"]))
            except PrefluxError:
                if not push["forced"]:  # what a forced push replaced may be gone
                    raise
        if push["ref"] == f"refs/heads/{default}":
            return Commits(head)
        if not self._has(trunk := f"refs/remotes/origin/{default}"):
            self._fetch(1, f"refs/heads/{default}:{trunk}")
        self._deepen(tip := self.repository.commit(trunk), head)
        try:
            return Commits(head, self.repository.merge_base(tip, head))
        except GitError:  # a branch with a history of its own
            return Commits(head)

    def _pull_request(self, pull: Any) -> Commits:
        """The head is checked, not GitHub's merge commit, since annotations go by the head's lines."""
        head, base = pull["head"]["sha"], pull["base"]["sha"]
        # The event's base may be old. A shallow clone hides a commit's parents, but its text still names them.
        header = self.repository.lines("cat-file", "commit", "HEAD")
        parents = [line.removeprefix("parent ") for line in header[: header.index("")] if line.startswith("parent ")]
        if parents[1:] == [head]:
            base = parents[0]
        self._deepen(base, head)
        return Commits(head, base, self.repository.merge_base(base, head))

    def _deepen(self, base: str, head: str) -> None:
        for depth in _DEPTHS:
            if not self._shows_merge_base(base, head):
                self._fetch(depth, base, head)

    def _shows_merge_base(self, base: str, head: str) -> bool:
        """A shallow clone may show an older common ancestor and hide the true one."""
        if not (self._has(base) and self._has(head)):
            return False
        return not self.repository.is_shallow() or not self.repository.lines(
            "rev-list", "--max-parents=0", f"{base}...{head}"
        )

    def _present(self, commit: str) -> str:
        if not self._has(commit):
            self._fetch(1, commit)
        return commit

    def _has(self, commit: str) -> bool:
        try:
            return bool(self.repository.commit(commit))
        except GitError:
            return False

    def _fetch(self, depth: int, *commits: str) -> None:
        """With the login that actions/checkout left in the checkout."""
        options = ["--quiet", "--no-tags", "--no-recurse-submodules"]
        options += [f"--depth={depth}"] if self.repository.is_shallow() else []
        command = ["git", "-C", str(self._path), "fetch", *options, "--", "origin", *commits]
        unattended = os.environ | {"GIT_TERMINAL_PROMPT": "0"}
        try:
            subprocess.run(command, env=unattended, capture_output=True, check=True, timeout=_FETCH_SECONDS)
        except subprocess.SubprocessError:
            raise PrefluxError(
                "the checkout lacks the history to compare with, and `git fetch` could not bring it;"
                " give actions/checkout `fetch-depth: 0`, or let it persist its credentials"
            ) from None


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
