"""A scratch checkout of a clone's commits. The clone itself is only read."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

_ISOLATED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_NO_LAZY_FETCH": "1"}
_AUTHOR = ("-c", "user.name=preflux", "-c", "user.email=preflux@example.com")


class CloneError(Exception):
    pass


def git(directory: Path, *arguments: str, check: bool = True) -> str:
    command = ["git", "-C", str(directory), *_AUTHOR, *arguments]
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
    def __init__(self, repository: str, clones: Path, path: Path) -> None:
        self.path, self._clone = path, clone_of(repository, clones)
        git(path, "init", "--quiet")
        git(path, "remote", "add", "origin", f"https://github.com/{repository}")
        (path / ".git/objects/info/alternates").write_text(f"{self._clone / 'objects'}\n")
        (path / ".git/info").mkdir(exist_ok=True)
        # Flux reads each file as it is stored.
        (path / ".git/info/attributes").write_text("* -text -filter -ident -working-tree-encoding\n")

    def switch(self, revision: str) -> str:
        """Commits the files of `revision` on top of the last, and gives the new commit."""
        tree = git(self._clone, "rev-parse", "--verify", f"{revision}^{{tree}}").strip()
        git(self.path, "read-tree", "--empty")
        git(self.path, "clean", "-ffdxq")
        git(self.path, "read-tree", tree)
        # A partial clone may lack its largest files. They are left empty.
        git(self.path, "checkout-index", "--all", check=False)
        for name in filter(None, git(self.path, "ls-files", "--deleted", "-z").split("\0")):
            (self.path / name).touch()
        git(self.path, "commit", "--all", "--allow-empty", "--quiet", "--message", revision)
        return git(self.path, "rev-parse", "HEAD").strip()

    def files_changed_by(self, commit: str) -> set[str]:
        names = git(self._clone, "diff", "--name-only", "--no-renames", "-z", f"{commit}^", commit)
        return set(filter(None, names.split("\0")))
