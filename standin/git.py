"""The bare repository behind a stand-in repository."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_STATUS = {"A": "added", "D": "removed", "R": "renamed"}
_LONGEST_PATCH_LINES = 20_000


@dataclass(frozen=True)
class Link:
    target: str


@dataclass(frozen=True)
class Executable:
    text: str


Content = str | bytes | Link | Executable | None
Files = Mapping[str, Content]
"""None deletes a file."""


class Git:
    def __init__(self, path: Path) -> None:
        self.path, self.pushed_at = path, time.time()
        # The user's own configuration could sign commits or reshape diffs.
        self.environment = {
            "PATH": os.environ["PATH"],
            "GIT_DIR": str(path),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_LITERAL_PATHSPECS": "1",
        }
        self.run("init", "--bare", "--template=", "--initial-branch=main")
        self.run("config", "uploadpack.allowAnySHA1InWant", "true")
        self.run("config", "uploadpack.allowFilter", "true")

    def run(self, *arguments: str, stdin: bytes = b"", **variables: str) -> bytes:
        command, environment = ["git", *arguments], self.environment | variables
        return subprocess.run(command, env=environment, input=stdin, capture_output=True, check=True).stdout

    def resolve(self, ref: str) -> str | None:
        return self._answer("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")

    def merge_base(self, one: str, other: str) -> str | None:
        return self._answer("merge-base", "--end-of-options", one, other)

    def log(self, *revisions: str) -> list[dict[str, Any]]:
        """Oldest first."""
        text = self.run(
            "log", "-z", "--reverse", "--topo-order", "--format=%H%n%T%n%P%n%an%n%ae%n%aI%n%B", *revisions, "--"
        )
        commits = []
        for record in text.decode(errors="replace").split("\0")[:-1]:
            sha, tree, parents, name, email, date, message = record.split("\n", 6)
            commit = {"sha": sha, "tree": tree, "parents": parents.split(), "message": message.strip()}
            commits.append(commit | {"author": {"name": name, "email": email, "date": date}})
        return commits

    def describe(self, sha: str) -> dict[str, Any]:
        return self.log("-1", sha)[0]

    def read(self, commit: str, path: str) -> bytes | None:
        try:
            return self.run("cat-file", "blob", f"{commit}:{path}")
        except subprocess.CalledProcessError:
            return None

    def lines(self, commit: str, path: str) -> list[bytes]:
        return lines_of(self.read(commit, path) or b"")

    def kind_of(self, sha: str) -> str | None:
        return self._answer("cat-file", "-t", "--end-of-options", sha)

    def store(self, data: bytes) -> str:
        return self.run("hash-object", "-w", "--stdin", stdin=data).decode().strip()

    def make_tree(self, base: str | None, entries: Iterable[tuple[str, str, str]]) -> str:
        """Each entry is a mode, a blob and a path."""
        listing = "".join(f"{mode} {blob}\t{path}\0" for mode, blob, path in entries).encode()
        with tempfile.TemporaryDirectory() as scratch:
            index = f"{scratch}/index"
            self.run("read-tree", base or "--empty", GIT_INDEX_FILE=index)
            self.run("update-index", "-z", "--index-info", stdin=listing, GIT_INDEX_FILE=index)
            return self.run("write-tree", GIT_INDEX_FILE=index).decode().strip()

    def make_commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        """No branch holds it."""
        identity = ["-c", "user.name=stand-in", "-c", "user.email=stand-in@example.com"]
        options = [f"-p{parent}" for parent in parents]
        return self.run(*identity, "commit-tree", *options, tree, stdin=message.encode()).decode().strip()

    def commit(self, branch: str, files: Files, parent: str | None, tree: str | None = None, message: str = "") -> str:
        """Point `branch` at a new commit: `tree`, or else the parent's, with `files` changed."""
        script = [f"commit refs/heads/{branch}", "committer stand-in <stand-in@example.com> now"]
        script += [f"data {len(message.encode())}\n{message}"]
        script += [f"from {self.resolve(parent)}"] if parent else []
        script += [f'M 040000 {tree} ""'] if tree else []
        stream = "\n".join([*script, ""]).encode() + b"".join(_change(*item) for item in files.items())
        self.run("fast-import", "--force", "--date-format=now", stdin=stream)
        self.pushed_at = time.time()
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


def lines_of(data: bytes) -> list[bytes]:
    return re.findall(rb"[^\n]*\n|[^\n]+", data)


def _change(path: str, content: Content) -> bytes:
    name = b'"%b"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
    if content is None:
        return b"D %b\n" % name
    mode, content = (b"120000", content.target) if isinstance(content, Link) else (b"100644", content)
    if isinstance(content, Executable):
        mode, content = b"100755", content.text
    data = content.encode() if isinstance(content, str) else content
    return b"M %b inline %b\ndata %d\n%b\n" % (mode, name, len(data), data)
