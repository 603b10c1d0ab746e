"""A scratch checkout of a clone's commits. The clone itself is only read."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from bot.core.source.git import Repository

_ISOLATED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_NO_LAZY_FETCH": "1"}
_OPTIONS = ("-c", "user.name=preflux", "-c", "user.email=preflux@example.com")


class CloneError(Exception):
    pass


def git(directory: Path, *arguments: str, check: bool = True) -> str:
    command = ["git", "-C", str(directory), *_OPTIONS, *arguments]
    run = subprocess.run(command, capture_output=True, env=os.environ | _ISOLATED)
    if check and run.returncode:
        raise CloneError(f"git {arguments[0]}: {os.fsdecode(run.stderr).strip()}")
    return os.fsdecode(run.stdout)


def clone_of(repository: str, clones: Path) -> Path:
    """`OWNER+NAME` or `OWNER+NAME/repo`, bare or not."""
    top = clones / repository.replace("/", "+")
    for directory in (top / ".git", top, top / "repo" / ".git", top / "repo"):
        if (directory / "HEAD").is_file() and (directory / "objects").is_dir():
            return directory.resolve()
    raise CloneError(f"no clone; make one with: git clone --bare https://github.com/{repository} {top}")


class Checkout:
    def __init__(self, clone: Path, urls: Iterable[str], path: Path) -> None:
        """`clone` is a Git directory. By `urls`, preflux tells which GitRepositories are this repository."""
        self.path, self._clone, self._head = path, clone, ""
        git(path, "init", "--quiet")
        for number, url in enumerate(urls):
            git(path, "remote", "add", f"remote-{number}", url)
        (path / ".git/objects/info/alternates").write_text(f"{self._clone / 'objects'}\n")
        (path / ".git/info").mkdir(exist_ok=True)
        # Flux reads each file as it is stored.
        (path / ".git/info/attributes").write_text("* -text -filter -ident -working-tree-encoding\n")

    @classmethod
    def copy_of(cls, repository: Path, path: Path) -> Checkout:
        """With the remotes that `repository` has."""
        clone = git(repository, "rev-parse", "--path-format=absolute", "--git-common-dir").strip()
        return cls(Path(clone), dict.fromkeys(Repository(repository).remote_urls()), path)

    def tree_of(self, revision: str) -> str:
        return git(self._clone, "rev-parse", "--verify", f"{revision}^{{tree}}").strip()

    def switch(self, revision: str) -> str:
        """Commits the files of `revision` on top of the last, and gives the new commit."""
        tree = self.tree_of(revision)
        git(self.path, "read-tree", "--empty")
        git(self.path, "clean", "-ffdxq")
        git(self.path, "read-tree", tree)
        # A partial clone may lack its largest files. They are left empty.
        git(self.path, "checkout-index", "--all", "--index", check=False)
        if lacking := git(self.path, "ls-files", "--deleted", "-z").split("\0")[:-1]:
            for name in lacking:
                (self.path / name).touch()
            git(self.path, "add", "--update")
            tree = git(self.path, "write-tree").strip()
        # `git commit` would write the clone's objects again, which changes their times.
        parents = ["-p", self._head] if self._head else []
        self._head = git(self.path, "commit-tree", tree, "-m", revision, *parents).strip()
        git(self.path, "update-ref", "HEAD", self._head)
        return self._head

    def files_changed_by(self, commit: str) -> set[str]:
        names = git(self._clone, "diff", "--name-only", "--no-renames", "-z", f"{commit}^", commit)
        return set(filter(None, names.split("\0")))
