"""The commits to check for a GitHub Actions event. They are fetched if the runner's checkout is shallow."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path
from typing import Any

from bot.core.errors import PrefluxError
from bot.core.source.git import GitError, Repository
from bot.github.job import Commits

_DEPTHS = (50, 1000, 2**31 - 1)
"""The last is Git's word for everything."""
_FETCH_SECONDS = 600


class Workspace:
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
        return not self._is_shallow() or not self.repository.lines("rev-list", "--max-parents=0", f"{base}...{head}")

    def _present(self, commit: str) -> str:
        if not self._has(commit):
            self._fetch(1, commit)
        return commit

    def _has(self, commit: str) -> bool:
        try:
            return bool(self.repository.commit(commit))
        except GitError:
            return False

    def _is_shallow(self) -> bool:
        return self.repository.lines("rev-parse", "--is-shallow-repository") == ["true"]

    def _fetch(self, depth: int, *commits: str) -> None:
        """With the login that actions/checkout left in the checkout."""
        options = ["--quiet", "--no-tags", "--no-recurse-submodules", *[f"--depth={depth}"] * self._is_shallow()]
        command = ["git", "-C", str(self._path), "fetch", *options, "--", "origin", *commits]
        unattended = os.environ | {"GIT_TERMINAL_PROMPT": "0"}
        try:
            subprocess.run(command, env=unattended, capture_output=True, check=True, timeout=_FETCH_SECONDS)
        except subprocess.SubprocessError:
            raise PrefluxError(
                "the checkout lacks the history to compare with, and `git fetch` could not bring it;"
                " give actions/checkout `fetch-depth: 0`, or let it persist its credentials"
            ) from None
