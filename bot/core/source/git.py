"""Reads commits of a local Git repository, byte for byte. Nothing is checked out, so no attribute or filter runs."""

from __future__ import annotations

import io
import os
import subprocess
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from subprocess import PIPE
from weakref import WeakValueDictionary

from bot.core.errors import PrefluxError
from bot.core.source import limits
from bot.core.source.tree import YAML_SUFFIXES, Blob, File, Tree

_LINK, _SUBMODULE = "120000", "160000"
_MOST_LISTED_BYTES = 64 << 20


class GitError(PrefluxError):
    """A git command failed."""


class Repository:
    """A checkout, a directory inside one, or a bare repository."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # Trees share their blobs, and a blob goes with the last tree that holds it.
        self._blobs: WeakValueDictionary[str, Blob] = WeakValueDictionary()

    def __reduce__(self) -> tuple[type[Repository], tuple[Path]]:
        return Repository, (self._path,)

    def commit(self, ref: str) -> str:
        """The SHA that `ref` names."""
        self._git("rev-parse", "--git-dir")
        try:
            return self._line("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        except GitError:
            raise GitError(f"{ref} is not a commit in {self._path.absolute()}; fetch it first") from None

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
            raise PrefluxError(f"commit {commit} holds a path that Git itself refuses to check out: {unsafe!r}")
        regular = {name: digest for name, (mode, digest) in names.items() if mode not in (_LINK, _SUBMODULE)}
        yaml = [digest for name, digest in regular.items() if name.endswith(YAML_SUFFIXES)]
        read = self._read_at_once(yaml)
        limits.check_size(yaml_bytes=sum(len(blob.data) for digest in yaml if (blob := read[digest])))
        return Tree(
            {name: File(name, read.get(digest) or self._blob(digest)) for name, digest in regular.items()},
            links=frozenset(name for name, (mode, _) in names.items() if mode == _LINK),
            unseen=frozenset(name for name, (mode, _) in names.items() if mode == _SUBMODULE),
        )

    def work_tree_names(self) -> list[str]:
        """What a commit of everything would hold: tracked files, and new ones that Git does not ignore."""
        return self._rows("ls-files", "-z", "--cached", "--others", "--exclude-standard")

    def untracked_names(self) -> list[str]:
        return self._rows("ls-files", "-z", "--others", "--exclude-standard")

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
        asked, room = "".join(f"{digest}\n" for digest in wanted).encode(), limits.MOST_YAML_BYTES + 100 * len(wanted)
        stream, total = io.BytesIO(self._git("cat-file", "--batch", stdin=asked, most_bytes=room)), 0
        for digest in wanted:
            size = stream.readline().split()[-1]
            if not size.isdigit():
                raise GitError(f"the repository at {self._path} lacks the object {digest}")
            limits.check_size(yaml_bytes=(total := total + int(size)))
            blobs[digest] = self._blobs[digest] = Blob(partial(bytes, stream.read(int(size) + 1)[:-1]), digest)
        return blobs

    def _rows(self, *arguments: str) -> list[str]:
        """A row for each file. Trees that share subtrees can hold billions in a few kilobytes."""
        listing = self._git(*arguments, most_bytes=_MOST_LISTED_BYTES)
        limits.check_size(files=listing.count(b"\0"))
        if len(listing) == _MOST_LISTED_BYTES:
            raise PrefluxError(f"the names of the repository's files pass the limit of {_MOST_LISTED_BYTES >> 20} MB")
        return [os.fsdecode(row) for row in listing.split(b"\0") if row]

    def _line(self, *arguments: str) -> str:
        return os.fsdecode(self._git(*arguments)).strip()

    def _git(self, *arguments: str, stdin: bytes = b"", most_bytes: int = -1) -> bytes:
        """What git prints, cut off at `most_bytes`."""
        with tempfile.TemporaryFile() as asked, tempfile.TemporaryFile() as errors:
            asked.write(stdin)
            asked.seek(0)
            try:
                git = subprocess.Popen(["git", "-C", self._path, *arguments], stdin=asked, stdout=PIPE, stderr=errors)
            except FileNotFoundError:
                raise GitError("git is not installed") from None
            with git:
                assert git.stdout
                output: bytes = git.stdout.read(most_bytes)
            if git.returncode and len(output) != most_bytes:
                errors.seek(0)
                reason = os.fsdecode(errors.read()).strip().partition("\n")[0].removeprefix("fatal: ")
                raise GitError(f"git cannot read {self._path}: {reason}")
        return output
