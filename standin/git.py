"""The bare repository behind a stand-in repository."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_STATUS = {"A": "added", "D": "removed", "R": "renamed"}
_LONGEST_PATCH_LINES = 20_000


@dataclass(frozen=True)
class Link:
    target: str


Files = Mapping[str, str | bytes | Link | None]
"""None deletes a file."""


class Git:
    def __init__(self, path: Path) -> None:
        self.path = path
        # The user's own configuration could sign commits or reshape diffs.
        self.environment = {
            "PATH": os.environ["PATH"],
            "GIT_DIR": str(path),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_LITERAL_PATHSPECS": "1",
        }
        self.run("init", "--bare", "--template=", "--initial-branch=main")
        self.run("config", "uploadpack.allowAnySHA1InWant", "true")

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        command = ["git", *arguments]
        return subprocess.run(command, env=self.environment, input=stdin, capture_output=True, check=True).stdout

    def resolve(self, ref: str) -> str | None:
        return self._answer("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")

    def merge_base(self, one: str, other: str) -> str | None:
        return self._answer("merge-base", "--end-of-options", one, other)

    def read(self, commit: str, path: str) -> bytes | None:
        try:
            return self.run("cat-file", "blob", f"{commit}:{path}")
        except subprocess.CalledProcessError:
            return None

    def commit(self, branch: str, files: Files, parent: str | None, tree: str | None = None) -> str:
        """Point `branch` at a new commit: `tree`, or else the parent's, with `files` changed."""
        script = [f"commit refs/heads/{branch}", "committer stand-in <> now", "data 0"]
        script += [f"from {self.resolve(parent)}"] if parent else []
        script += [f'M 040000 {tree} ""'] if tree else []
        stream = "\n".join([*script, ""]).encode() + b"".join(_change(*item) for item in files.items())
        self.run("fast-import", "--force", "--date-format=now", stdin=stream)
        return self.run("rev-parse", f"refs/heads/{branch}").decode().strip()

    def changed_files(self, base: str, head: str) -> Iterator[dict[str, Any]]:
        """As GitHub lists them: a patch starts at its first hunk, and a large one is left out."""
        fields = map(os.fsdecode, self.run("diff", "--name-status", "-M", "-z", base, head).split(b"\0")[:-1])
        for code in fields:
            names = [next(fields) for _ in range(2 if code[0] == "R" else 1)]
            file = {"filename": names[-1], "status": _STATUS.get(code[0], "modified")}
            _, hunk, patch = self.run("diff", "-M", base, head, "--", *names).partition(b"\n@@")
            if hunk and patch.count(b"\n") <= _LONGEST_PATCH_LINES:
                file["patch"] = "@@" + patch.decode(errors="replace").removesuffix("\n")
            yield file | ({"previous_filename": names[0]} if names[1:] else {})

    def _answer(self, *arguments: str) -> str | None:
        try:
            return self.run(*arguments).decode().strip()
        except subprocess.CalledProcessError:
            return None


def _change(path: str, content: str | bytes | Link | None) -> bytes:
    name = b'"%b"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
    if content is None:
        return b"D %b\n" % name
    mode, content = (b"120000", content.target) if isinstance(content, Link) else (b"100644", content)
    data = content.encode() if isinstance(content, str) else content
    return b"M %b inline %b\ndata %d\n%b\n" % (mode, name, len(data), data)
