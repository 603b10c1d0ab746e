"""Reads commits of a local Git repository, byte for byte. Nothing is checked out, so no attribute or filter runs."""

from __future__ import annotations

import io
import os
import re
import subprocess
import tempfile
from collections.abc import Collection
from functools import partial
from pathlib import Path
from subprocess import PIPE
from weakref import WeakValueDictionary

from bot.core.errors import PrefluxError
from bot.core.source.tree import MOST_YAML_BYTES, YAML_SUFFIXES, Blob, File, Tree, check_size

_LINK, _SUBMODULE = "120000", "160000"
_UNSAFE_PATH = re.compile(r"/\.{0,2}/")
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
        try:
            return self._line("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        except GitError:
            self._git("rev-parse", "--git-dir")  # if this is no repository, Git's own words say so
            raise GitError(f"{ref} is not a commit in {self._path.absolute()}; fetch it first") from None

    def merge_base(self, ref: str, other: str) -> str:
        try:
            return self._line("merge-base", "--end-of-options", ref, other)
        except GitError:
            for each in (ref, other):
                self.commit(each)
            raise GitError(f"{ref} and {other} share no history here; in a shallow clone, fetch more") from None

    def remote_urls(self) -> tuple[str, ...]:
        return tuple(row.split()[1] for row in self._line("remote", "--verbose").splitlines() if row.split()[1:])

    def tree(self, commit: str, similar: Tree | None = None) -> Tree:
        """Its files are read on demand, so the repository must outlive it.

        Files that `similar` has too, such as those of the work tree, are taken from there, and so are parsed only once.
        """
        regular, links, submodules = {}, set(), {}
        for row in self._rows("ls-tree", "-r", "-z", commit):
            header, _, name = row.partition("\t")
            mode, _, digest = header.split()
            if _UNSAFE_PATH.search(f"/{name}/"):
                raise PrefluxError(f"commit {commit} holds a path that Git itself refuses to check out: {name!r}")
            if mode == _LINK:
                links.add(name)
            elif mode == _SUBMODULE:
                submodules[name] = digest
            else:
                regular[name] = digest
        known = similar.files if similar else {}
        yaml = {name: digest for name, digest in regular.items() if name.endswith(YAML_SUFFIXES)}
        for name in yaml.keys() & known.keys():
            self._blobs.setdefault(known[name].blob.digest, known[name].blob)
        read = self._read_at_once(yaml.values())
        check_size(yaml_bytes=sum(len(read[digest].data) for digest in yaml.values()))
        files = {name: File(name, read.get(it) or self._blob(it, known.get(name))) for name, it in regular.items()}
        return Tree(files, frozenset(links), frozenset(submodules), submodules=submodules)

    def work_tree_names(self) -> dict[str, bool]:
        """What a commit of everything would hold, and whether Git tracks each already. Ignored files are left out."""
        rows = self._rows("ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard")
        return {row[2:]: row[0] != "?" for row in rows}

    def staged_submodules(self) -> dict[str, str]:
        rows = (row.partition("\t") for row in self._rows("ls-files", "-z", "--stage"))
        return {name: header.split()[1] for header, _, name in rows if header.startswith(_SUBMODULE)}

    def untracked_names(self, places: Collection[str]) -> list[str]:
        """The files at or below these that Git does not track, also those that it ignores."""
        return self._rows("--literal-pathspecs", "ls-files", "-z", "--others", "--", *places)

    def is_shallow(self) -> bool:
        return self.lines("rev-parse", "--is-shallow-repository") == ["true"]

    def lines(self, *arguments: str) -> list[str]:
        """What a git command that only reads prints. It may be a stranger's text, in any encoding."""
        return self._git(*arguments).decode(errors="replace").split("\n")[:-1]

    def _blob(self, digest: str, similar: File | None) -> Blob:
        def load() -> bytes:
            if similar and similar.blob.digest == digest:
                return similar.blob.data
            return self._git("cat-file", "blob", digest)

        return self._blobs.setdefault(digest, Blob(load, digest))

    def _read_at_once(self, digests: Collection[str]) -> dict[str, Blob]:
        blobs = {digest: blob for digest in digests if (blob := self._blobs.get(digest))}
        if not (wanted := sorted(set(digests) - blobs.keys())):
            return blobs
        asked, room = "".join(f"{digest}\n" for digest in wanted).encode(), MOST_YAML_BYTES + 100 * len(wanted)
        stream, total = io.BytesIO(self._git("cat-file", "--batch", stdin=asked, most_bytes=room)), 0
        for digest in wanted:
            size = stream.readline().split()[-1]
            if not size.isdigit():
                raise GitError(f"the repository at {self._path} lacks the object {digest}")
            check_size(yaml_bytes=(total := total + int(size)))
            blobs[digest] = self._blobs[digest] = Blob(partial(bytes, stream.read(int(size) + 1)[:-1]), digest)
        return blobs

    def _rows(self, *arguments: str) -> list[str]:
        """A row for each file. Trees that share subtrees can hold billions in a few kilobytes."""
        listing = self._git(*arguments, most_bytes=_MOST_LISTED_BYTES)
        check_size(files=listing.count(b"\0"))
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
                raise GitError(
                    "git is not installed, and preflux needs it to read a checkout; put it on PATH"
                ) from None
            with git:
                assert git.stdout
                output: bytes = git.stdout.read(most_bytes)
            if git.returncode and len(output) != most_bytes:
                errors.seek(0)
                reason = reason_in(os.fsdecode(errors.read()))
                if reason.startswith("detected dubious ownership"):
                    reason += (
                        "; run preflux as its owner, or trust it with `git config --global --add safe.directory PATH`"
                    )
                raise GitError(f"git cannot read {self._path}: {reason}")
        return output


def reason_in(stderr: str) -> str:
    """Why git failed."""
    return stderr.strip().partition("\n")[0].removeprefix("fatal: ")
