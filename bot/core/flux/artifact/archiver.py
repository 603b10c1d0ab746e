"""A checkout as source-controller archives it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from bot.core.flux.artifact.ignore import IGNORE_FILE, without_ignored
from bot.core.memo import once_for_each
from bot.core.source.read_tracker import Dependencies, ReadTracker
from bot.core.source.tree import ROOT, Tree, clamp, is_within, parent
from bot.core.source.values import Data, list_at, text_at


class Archiver:
    """It archives once for each way of filtering."""

    def __init__(self, repository: Tree) -> None:
        self.repository = repository
        self._made: dict[object, Tree] = {}

    def below(self, directory: str) -> Archiver:
        """For a source that holds one directory of the repository."""
        if directory == ROOT:
            return self
        files = self.repository.files.items()
        return Archiver(Tree({name[len(directory) + 1 :]: file for name, file in files if is_within(name, directory)}))

    def archive(self, spec: Data, included: Mapping[int, Tree] | None = None) -> Tree:
        """`included` has the artifact for each item of `spec.include` that could be seen."""
        sparse, given = _sparse_paths(spec), included or {}
        includes = tuple(
            (text_at(each, "fromPath"), text_at(each, "toPath") or text_at(each, "repository", "name"), given.get(at))
            for at, each in enumerate(list_at(spec, "include"))
        )
        key = sparse, includes, spec.get("recurseSubmodules") is True, text_at(spec, "ignore")
        if key not in self._made:
            tree = self.repository
            files = {name: file for name, file in tree.files.items() if not sparse or name.startswith(sparse)}
            checkout = replace(tree, files=files, unseen=tree.unseen | self._submodules(spec))
            for start, target, other in includes:
                checkout = _with_included(checkout, clamp(start), clamp(target), other)
            self._made[key] = without_ignored(checkout, text_at(spec, "ignore"))
        return self._made[key]

    def _submodules(self, spec: Data) -> set[str]:
        listed = self.repository.files.get(".gitmodules") if spec.get("recurseSubmodules") is True else None
        paths = re.findall(r"^\s*path\s*=(.+)", listed.text.chars, re.MULTILINE) if listed else []
        return {clamp(path.strip()) for path in paths}


def _sparse_paths(spec: Data) -> tuple[str, ...]:
    return tuple(path.removeprefix("./") for path in list_at(spec, "sparseCheckout") if isinstance(path, str))


class TrackedArchiver(Archiver):
    """One cluster's view of an archiver that all share."""

    def __init__(self, shared: Archiver, tracker: ReadTracker) -> None:
        super().__init__(tracker.over(shared.repository))
        self._shared, self._tracker = shared, tracker

    def archive(self, spec: Data, included: Mapping[int, Tree] | None = None) -> Tree:
        # What is there decides whether the directories above it are in the archive.
        self._tracker.listed.update(map(parent, _sparse_paths(spec)))
        return self._tracker.over(self._shared.archive(spec, included))


def answers_in_archives(dependencies: Dependencies, repository: Tree) -> str:
    """For dependencies that were noted in archives of the repository, too."""
    return dependencies.answers_in(repository) + _filters_of(repository)


def affected_by(tree: Tree, other: Tree) -> Callable[[Dependencies], bool]:
    """Tells whether a result with these dependencies may differ between the two trees."""
    outlines = [(each.files.keys(), each.links, each.unseen, _filters_of(each)) for each in (tree, other)]
    if outlines[0] != outlines[1]:
        return lambda dependencies: answers_in_archives(dependencies, tree) != answers_in_archives(dependencies, other)
    changed = other.changed_since(tree)  # most changes only edit files
    return lambda dependencies: dependencies.reads_any(changed)


@once_for_each
def _filters_of(repository: Tree) -> str:
    """A digest of the files that make an archive differ from the repository."""
    names = sorted(name for name in repository.files if name.endswith((IGNORE_FILE, ".gitmodules")))
    return Dependencies(frozenset(names)).answers_in(repository)


def _with_included(checkout: Tree, start: str, target: str, other: Tree | None) -> Tree:
    def moved(name: str) -> str:
        return clamp(f"{target}/{name if start == ROOT else name.removeprefix(start)}")

    files = {moved(name): file for name, file in other.files.items() if is_within(name, start)} if other else {}
    unseen = {moved(name) for name in other.unseen if is_within(name, start)} if other and files else {target}
    return checkout.with_more(files, unseen)
