"""Notes what is asked of a Tree, so that another tree can be told to give the same answers."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import cached_property

from msgspec import Struct, field

from bot.core.source.tree import File, Tree


class Dependencies(Struct, frozen=True):
    read: tuple[str, ...]
    probed: tuple[str, ...]
    """Names of which it only mattered whether they are a file, a directory or absent."""
    listed: tuple[str, ...]

    def answers_in(self, tree: Tree) -> str:
        """Equal for two trees that cannot be told apart by these questions."""
        files = tree.files
        answers = (
            [files[name].blob.digest if name in files else "" for name in self.read],
            [name in files or (tree.is_directory(name) and "/") for name in self.probed],
            [[(child, child in files) for child in tree.children(name)] for name in self.listed],
            sorted(tree.links),
            sorted(tree.unseen),
        )
        return hashlib.sha256(ascii(answers).encode()).hexdigest()


class ReadTracker(Struct, eq=False):
    """One watch may observe several trees that use the same names, such as a repository and its archives."""

    read: set[str] = field(default_factory=set)
    probed: set[str] = field(default_factory=set)
    listed: set[str] = field(default_factory=set)
    sees_everything: bool = False
    _views: dict[Tree, Tree] = field(default_factory=dict)

    def over(self, tree: Tree) -> Tree:
        view = _View(_Files(tree, self), tree.links, tree.unseen, tree.kept_directories, self)
        return self._views.setdefault(tree, view)

    def footprint(self) -> Dependencies | None:
        """None if any change at all may matter."""
        if self.sees_everything:
            return None
        return Dependencies((*sorted(self.read),), (*sorted(self.probed),), (*sorted(self.listed),))


class _Files(Mapping[str, File]):
    def __init__(self, tree: Tree, watch: ReadTracker) -> None:
        self.tree, self._watch = tree, watch

    def __getitem__(self, name: str) -> File:
        self._watch.read.add(name)
        return self.tree.files[name]

    def __contains__(self, name: object) -> bool:
        if isinstance(name, str):
            self._watch.probed.add(name)
        return name in self.tree.files

    def __iter__(self) -> Iterator[str]:
        self._watch.sees_everything = True
        return iter(self.tree.files)

    def __len__(self) -> int:
        self._watch.sees_everything = True
        return len(self.tree.files)


class _View(Tree, frozen=True, eq=False, dict=True):
    watch: ReadTracker = field(default_factory=ReadTracker)

    @property
    def _watched(self) -> Tree | None:
        """None if `replace` has changed this view."""
        return self.files.tree if isinstance(self.files, _Files) and self.unseen is self.files.tree.unseen else None

    @cached_property
    def _children(self) -> dict[str, set[str]]:
        return (self._watched or Tree(self.files, self.links, self.unseen, self.kept_directories))._children

    @property
    def directories(self) -> Iterable[str]:
        self.watch.sees_everything = True
        return super().directories

    def with_more(self, files: Mapping[str, File], unseen: Set[str]) -> Tree:
        """Copying this view would count as reading all of it."""
        if self._watched:
            return self.watch.over(self._watched.with_more(files, unseen))
        return super().with_more(files, unseen)

    def is_directory(self, name: str) -> bool:
        self.watch.probed.add(name)
        return super().is_directory(name)

    def children(self, directory: str) -> list[str]:
        self.watch.listed.add(directory)
        return super().children(directory)
