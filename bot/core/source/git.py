"""Reads commits of a local Git repository, byte for byte. Nothing is checked out, so no attribute or filter runs."""

from __future__ import annotations

import io
import os
import subprocess
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from bot.core.errors import PrefluxError
from bot.core.source.tree import YAML_SUFFIXES, Blob, File, Tree

_LINK, _SUBMODULE = "120000", "160000"


class GitError(PrefluxError):
    """A git command failed."""


class Repository:
    """A checkout, a directory inside one, or a bare repository."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # Trees share their blobs, and a blob goes with the last tree that holds it.
        self._blobs: WeakValueDictionary[str, Blob] = WeakValueDictionary()

    def commit(self, ref: str) -> str:
        """The SHA that `ref` names."""
        self._git("rev-parse", "--git-dir")
        try:
            return self._line("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        except GitError:
            raise GitError(f"{ref} is not a commit in {self._path}; fetch it first") from None

    def merge_base(self, ref: str, other: str) -> str:
        commits = self.commit(ref), self.commit(other)
        try:
            return self._line("merge-base", *commits)
        except GitError:
            raise GitError(f"{ref} and {other} share no history here; in a shallow clone, fetch more") from None

    def remote_urls(self) -> tuple[str, ...]:
        return tuple(row.split()[1] for row in self._line("remote", "--verbose").splitlines() if row.split()[1:])

    def tree(self, commit: str) -> Tree:
        """Its files are read on demand, so the repository must outlive it."""
        names = {}
        for row in self._rows("ls-tree", "-r", "-z", commit):
            header, _, name = row.partition("\t")
            mode, _, digest = header.split()
            names[name] = mode, digest
        if unsafe := next((name for name in names if {"", ".", ".."} & set(name.split("/"))), None):
            raise GitError(f"commit {commit} holds a path that Git itself refuses to check out: {unsafe!r}")
        regular = {name: digest for name, (mode, digest) in names.items() if mode not in (_LINK, _SUBMODULE)}
        read = self._read_at_once(digest for name, digest in regular.items() if name.endswith(YAML_SUFFIXES))
        return Tree(
            {name: File(name, read.get(digest) or self._blob(digest)) for name, digest in regular.items()},
            links=frozenset(name for name, (mode, _) in names.items() if mode == _LINK),
            unseen=frozenset(name for name, (mode, _) in names.items() if mode == _SUBMODULE),
        )

    def work_tree_names(self) -> list[str]:
        """What a commit of everything would hold: tracked files, and new ones that Git does not ignore."""
        return self._rows("ls-files", "-z", "--cached", "--others", "--exclude-standard")

    def lines(self, *arguments: str) -> list[str]:
        """What a git command that only reads prints. It may be a stranger's text, in any encoding."""
        return self._git(*arguments).decode(errors="replace").split("\n")[:-1]

    def _blob(self, digest: str) -> Blob:
        if (blob := self._blobs.get(digest)) is None:
            blob = self._blobs[digest] = Blob(partial(self._git, "cat-file", "blob", digest), digest)
        return blob

    def _read_at_once(self, digests: Iterable[str]) -> dict[str, Blob | None]:
        blobs = {digest: self._blobs.get(digest) for digest in digests}
        wanted = sorted(digest for digest, blob in blobs.items() if blob is None)
        stream = io.BytesIO(self._git("cat-file", "--batch", stdin="".join(f"{d}\n" for d in wanted).encode()))
        for digest in wanted:
            size = stream.readline().split()[-1]
            if not size.isdigit():
                raise GitError(f"the repository at {self._path} lacks the object {digest}")
            blobs[digest] = self._blobs[digest] = Blob(partial(bytes, stream.read(int(size) + 1)[:-1]), digest)
        return blobs

    def _rows(self, *arguments: str) -> list[str]:
        return [os.fsdecode(row) for row in self._git(*arguments).split(b"\0") if row]

    def _line(self, *arguments: str) -> str:
        return os.fsdecode(self._git(*arguments)).strip()

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        try:
            run = subprocess.run(["git", "-C", self._path, *arguments], input=stdin, capture_output=True, check=False)
        except FileNotFoundError:
            raise GitError("git is not installed") from None
        if run.returncode:
            reason = os.fsdecode(run.stderr).strip().partition("\n")[0].removeprefix("fatal: ")
            raise GitError(f"git cannot read {self._path}: {reason}")
        return run.stdout
