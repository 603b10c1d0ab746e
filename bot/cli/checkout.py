"""The repository that a command was pointed at, and where its root is."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from bot.cli.terminal import progress, show
from bot.core.analysis.context import Context
from bot.core.analysis.report import NotInGit
from bot.core.disk_cache import cache_directory, trim_now_and_then
from bot.core.errors import PrefluxError
from bot.core.remote.access import read_access
from bot.core.settings.model import FILE_NAME, Organisation
from bot.core.settings.organisation import organisation_at
from bot.core.source.directory import is_checkout, read_directory
from bot.core.source.git import GitError, Repository
from bot.core.source.history import last_tree_with
from bot.core.source.tree import ROOT, Tree, join
from bot.report.text.summary import not_in_git
from bot.report.visible import visible

_DEEPEN = "this clone is shallow, so run `git remote set-branches origin '*' && git fetch --unshallow`"


class Base(Struct, frozen=True):
    """What `--base` names."""

    commit: str
    tip: Tree
    merge_base: Tree | None


class Checkout:
    def __init__(self, path: Path | None, entries: Sequence[str], offline: bool, organisation: Path | None) -> None:
        if path and not path.is_dir():
            fault = "is not a directory" if path.exists() else "does not exist"
            raise PrefluxError(f"{path} {fault}; give the root of the repository, or no PATH from anywhere inside it")
        self.arguments = (
            *([] if path is None else [f"./{path}" if str(path).startswith("-") else str(path)]),
            *(word for each in entries for word in ("--entry", each)),
            *(["--organisation", str(organisation)] if organisation else []),
            *(["--offline"] if offline else []),
        )
        """With these, a command that preflux suggests checks the same repository in the same way."""
        self._organisation = organisation_at(organisation) if organisation else None
        self.root, self.is_named, self._offline = path or _find_root(), bool(path or entries), offline
        self.repository = Repository(self.root)
        self.way_to_root = way = "" if path or self.root == Path() else self.root.as_posix()
        """From the current directory, such as `../..`, if preflux went up to find the root."""
        # Below the root, what the shell completes comes first, so that `--entry .` means here.
        self._entries = [os.path.relpath(each, way) if way and Path(each).is_dir() else each for each in entries]

    def remind(self, files: Sequence[NotInGit], *, err: bool) -> None:
        """Lists the files that a commit would lack, with a command to add them that works where preflux was run."""
        if files:
            is_elsewhere = top_of_checkout(Path()) != top_of_checkout(self.root)
            show(not_in_git(files, self.root.as_posix(), is_elsewhere=is_elsewhere) + "\n", err=err)

    @contextmanager
    def open(self, *, tracked: bool = False, commit: str | None = None) -> Iterator[tuple[Tree, Context]]:
        """The work tree, or a commit. A terminal shows the progress of the builds until the block ends."""
        repository, is_top = self.repository, is_checkout(self.root)
        tree, has_git = (repository.tree(commit), False) if commit else self._work_tree(tracked=tracked)
        entries = [self._entry(written, tree, f"with files in {self.root.resolve()}") for written in self._entries]
        urls = repository.remote_urls() if is_top or commit else ()
        history = cache(partial(last_tree_with, repository, head=commit or "HEAD"))
        context = replace(
            context_of(entries, urls, self._offline, self._organisation),
            history=history if is_top and (has_git or commit) else None,
            checkout=self.root if has_git else None,
        )
        with progress("Checking", "Kustomizations") as reach:
            yield tree, replace(context, on_build=lambda name, *counts: reach(f"Checking {visible(name)}", *counts))

    def _work_tree(self, *, tracked: bool) -> tuple[Tree, bool]:
        """The files, and whether they are in a Git checkout."""
        if tracked:
            self._require_git("--tracked")
        has_git = tracked or is_checkout(self.root) or (bool(place_in_checkout(self.root)) and not self._git_failure())
        tree = read_directory(self.root, is_in_checkout=has_git)
        if tracked:
            tree = replace(tree, files={name: it for name, it in tree.files.items() if name not in tree.untracked})
        return tree, has_git

    def context_of_history(self) -> Context:
        repository, where = self.repository, f"in the last commit of {self.root}"
        # Git also answers for an untracked directory inside some other checkout, whose history would be all empty.
        if repository.lines("rev-parse", "--show-prefix") not in ([], [""]) and not repository.lines("ls-tree", "HEAD"):
            raise PrefluxError(f"{self.root} is not a checkout, and the one around it tracks nothing there")
        entries = [self._entry(written, repository.tree("HEAD"), where) for written in self._entries]
        return context_of(entries, repository.remote_urls(), self._offline, self._organisation)

    def base(self, ref: str, head: Tree, commit: str | None = None, *, merges: bool = True) -> Base:
        """The tip of `ref`, and its merge base with `commit`, which is HEAD by default."""
        tip = self.commit(ref, "--base")
        fork = self._merge_base(ref, tip, commit or "HEAD") if merges else tip
        trees = {each: self.repository.tree(each, head) for each in {tip, fork}}
        return Base(tip, trees[tip], trees[fork] if merges else None)

    def commit(self, ref: str, flag: str) -> str:
        try:
            return self.repository.commit(ref)
        except GitError:
            self._require_git(flag)
        from bot.core.suggest import nearest

        if not self.repository.lines("rev-list", "-1", "--all"):
            raise PrefluxError(f"{flag} needs a commit, and {self.root.resolve()} has none yet")
        refs = self.repository.lines("for-each-ref", "--format=%(refname:short)")
        trunks = [it for it in refs if {it.rpartition("/")[2], ref.rpartition("/")[2]} <= {"main", "master"}]
        near = [it for it in refs if it.endswith(f"/{ref}")] or nearest(ref, refs) or trunks[::-1]
        advice = f"did you mean `{near[0]}`?" if near else "`git fetch` may bring it, and `git branch --all` lists them"
        advice = _DEEPEN if self.repository.is_shallow() and not near else advice
        raise PrefluxError(f"{flag} names `{ref}`, which is no branch, tag or commit of this clone; {advice}")

    def _merge_base(self, ref: str, tip: str, head: str) -> str:
        try:
            return self.repository.merge_base(tip, head)
        except GitError:
            advice = _DEEPEN if self.repository.is_shallow() else "name the branch that this one was made from"
            raise PrefluxError(f"`{ref}` and {head} have no commit in common here; {advice}") from None

    def _require_git(self, flag: str) -> None:
        if not (error := self._git_failure()):
            return
        if "not a git repository" not in str(error):
            raise error
        raise PrefluxError(f"{flag} needs a Git checkout, and {self.root.resolve()} is not in one; run it in a clone")

    def _git_failure(self) -> GitError | None:
        try:
            self.repository.lines("rev-parse", "--git-dir")
        except GitError as error:
            return error
        return None

    def _entry(self, written: str, tree: Tree, where: str) -> str:
        """An entry point is given from the repository's root, or as the shell completes it."""
        typed, root = Path(written).resolve(), self.root.resolve()
        from_shell = typed.relative_to(root).as_posix() if typed.is_relative_to(root) else None
        for directory in (join(ROOT, written), from_shell):
            if directory is not None and tree.is_directory(directory):
                return directory
        raise PrefluxError(f"the entry point {written} is not a directory {where}")


def context_of(
    entries: Sequence[str], urls: Sequence[str], offline: bool, organisation: Organisation | None
) -> Context:
    cache = cache_directory(os.environ) / "local"
    trim_now_and_then(cache)
    access = read_access(os.environ | ({"PREFLUX_OFFLINE": "1"} if offline else {}))
    return Context(entries, urls, cache, access, organisation=organisation)


def _find_root() -> Path:
    """The nearest directory, from here upwards, that is a checkout or has a settings file. Else here."""
    here = Path.cwd()
    for steps, directory in enumerate([here, *here.parents]):
        if (directory / FILE_NAME).is_file() or is_checkout(directory):
            return Path() if steps and _is_ignored(here) else Path(*[".."] * steps)
    return Path()


def place_in_checkout(root: Path) -> str:
    """Such as `deploy/flux`. It is empty at a checkout's top, and outside any."""
    root = root.resolve()
    top = top_of_checkout(root) or root
    return "" if top == root or _is_ignored(root) else root.relative_to(top).as_posix()


def top_of_checkout(directory: Path) -> Path | None:
    return next(filter(is_checkout, [directory.resolve(), *directory.resolve().parents]), None)


def _is_ignored(directory: Path) -> bool:
    """Then it is no part of the checkout around it, as with a download in a home directory that Git keeps."""
    try:
        return bool(Repository(directory.parent).lines("check-ignore", "--", f"./{directory.name}"))
    except GitError:  # which is also how Git says no
        return False
