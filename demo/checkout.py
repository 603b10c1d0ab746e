"""Copies a change out of a real checkout, which is only read."""

from __future__ import annotations

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bot.core.errors import PrefluxError
from bot.core.source.git import Repository
from standin.git import Git


@dataclass(frozen=True)
class Change:
    """From where HEAD left the base, to HEAD."""

    root: Path
    base: str
    head: str
    url: str
    """Of the remote that the base is on, else of `origin`; empty if there is neither."""

    @classmethod
    def of(cls, path: Path, base_ref: str) -> Change:
        if not path.is_dir():
            raise PrefluxError(f"{path} is not a directory")
        repository = Repository(path)
        base, head = repository.merge_base(base_ref, "HEAD"), repository.commit("HEAD")
        urls = dict(row.split()[:2] for row in repository.lines("remote", "--verbose") if "(fetch)" in row)
        return cls(path, base, head, urls.get(base_ref.partition("/")[0]) or urls.get("origin", ""))

    def has_uncommitted_files(self) -> bool:
        return self._git("rev-parse", "--is-inside-work-tree").strip() == b"true" and bool(self._git("status", "-s"))

    def copy_tree(self, commit: str, target: Git) -> str:
        """Only the files are copied, so a shallow clone will do. Returns the tree's id."""
        tree = self._git("rev-parse", f"{commit}^{{tree}}")
        target.run(
            "index-pack", "--stdin", stdin=self._git("pack-objects", "--quiet", "--revs", "--stdout", stdin=tree)
        )
        return tree.decode().strip()

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        # Else `status` would refresh the index, and a partial clone would fetch what it lacks.
        environment = os.environ | {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}
        command = ["git", "-C", str(self.root), *arguments]
        run = subprocess.run(command, env=environment, input=stdin, capture_output=True, check=False)
        if run.returncode:
            reason = os.fsdecode(run.stderr).strip().rpartition("\n")[2].removeprefix("fatal: ")
            raise PrefluxError(f"git cannot read {self.root}: {reason}")
        return run.stdout
