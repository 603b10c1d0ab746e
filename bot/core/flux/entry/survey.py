"""Where to start when nothing says: from the directories and files that no kustomization lists."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from posixpath import basename
from typing import Literal

from bot.core.flux.build.layout import FILE_NAMES
from bot.core.flux.entry.guess import FileIndex
from bot.core.flux.entry.layout import fixed_part, is_unused
from bot.core.source.tree import ROOT, ancestors, is_within, parent


class Survey:
    """Which kustomization lists what, without building anything. It starts from the files that are not yet `read`."""

    def __init__(self, index: FileIndex, read: frozenset[str] = frozenset()) -> None:
        self.read, self._index, self._tree = read, index, index.tree
        self._starts_of: dict[str, set[str]] = {}

    @cached_property
    def starts(self) -> dict[str, set[str]]:
        """Each directory that could be an entry point, with files that only a build of it reads."""
        starts: dict[str, set[str]] = {}
        for start, names in self._flux_files_by_start.items():
            if start in self._index.kustomizations:
                names = self._index.kustomizations[start]
            if own := set(names) - self.read:
                starts[start] = own
        return starts

    def starts_of(self, name: str) -> set[str]:
        """The outermost directories whose builds would hold the file."""
        if name not in self._starts_of:
            above, waiting = set(), [name]
            while waiting:
                if (current := waiting.pop()) not in above:
                    above.add(current)
                    waiting += self._listers.get(current, ())
            tops = (each for each in above if each not in self._listers and self._is_outermost(each))
            self._starts_of[name] = {parent(each) if each in self._tree.files else each for each in tops}
        return self._starts_of[name]

    def paths_from(self, start: str) -> Iterator[str]:
        """Where the Flux Kustomizations of a start, or of one file, seem to lead. A patch may still change that."""
        for name in [start] if start in self._tree.files else self._flux_files_by_start.get(start, ()):
            paths = (fixed_part(path) for path, _ in self._index.flux_paths(name))
            yield from (path for path in paths if not is_within(start, path))

    def may_render_itself(self, start: str) -> bool:
        """False only if nothing in its build could give a Flux Kustomization this path."""
        index, below = self._index, self._tree.names_below(start)
        reached = self._reached(parent(name) if basename(name) in FILE_NAMES else name for name in below)
        flux_files = [name for name in reached if name in index.flux_files]
        if any(path == ROOT for name in flux_files for path, _ in index.flux_paths(name)):
            return True  # the directory may be pushed as an artifact of its own
        layers = [name for name in reached if name in index.kustomizations]
        patches = [name for each in layers for name in index.listing(each)["patches"] if name in self._tree.files]
        files = [*flux_files, *patches, *(index.kustomizations[each][0] for each in layers)]
        return any(index.may_name_as_path(name, start) for name in files)

    def outermost_kustomizations(self) -> list[str]:
        unread = (name for name, files in self._index.kustomizations.items() if self.read.isdisjoint(files))
        return sorted(name for name in unread if name not in self._listers and self._is_outermost(name))

    def left_out(self) -> list[str]:
        """The files with a Flux Kustomization that no entry point could bring in."""
        return [name for name in self._unread_flux_files if not self.starts_of(name)]

    def applied_by_hand(self, *, are_others_listed: bool) -> list[str]:
        """The files of Flux Kustomizations that a person applies, as against those of a disabled application.

        It takes two of three signs: the file lies in the directory that it builds; no cluster lists any Flux
        Kustomization; no kustomization in use stands above it, which could have listed it.
        """
        in_use = {parent(name) for name in self.read if name.endswith(FILE_NAMES)}
        found = []
        for name in self._unread_flux_files:
            written = self._index.flux_paths(name)
            if is_unused(parent(name)) or self.is_disabled(name) or any(is_template for _, is_template in written):
                continue
            paths = [path for path, _ in written if path != ROOT and self._tree.is_directory(path)]
            is_inside = any(is_within(name, path) for path in paths)
            signs = (is_inside, not are_others_listed, in_use.isdisjoint(ancestors(name)))
            listers = [each for each in self._listers.get(name, ()) if each not in paths]
            is_as_written = not listers or (not are_others_listed and all(map(self._only_lists, listers)))
            if paths and sum(signs) >= 2 and is_as_written:
                found.append(name)
        return found

    def is_disabled(self, name: str) -> bool:
        """A kustomization has it, or a directory above it, as an entry that is commented out."""
        return not self._index.commented_out.isdisjoint((name, *ancestors(name)))

    def _only_lists(self, directory: str) -> bool:
        return self._index.listing(directory)["only_lists"] and directory not in self._listers

    def _is_outermost(self, name: str) -> bool:
        if name in self._tree.files:  # unlisted beside a kustomization, or a patch, it is never applied
            above = [each for each in ancestors(name) if each != ROOT] or [ROOT]
            return self._index.kustomizations.keys().isdisjoint(above) and name not in self.patchers
        return not self._index.listing(name)["is_component"] and not self._index.is_template(name)

    @cached_property
    def _unread_flux_files(self) -> list[str]:
        return [name for name in self._index.flux_files if name not in self.read and name not in self.patchers]

    @cached_property
    def _flux_files_by_start(self) -> dict[str, list[str]]:
        """A file that one cluster reads counts too, if a kustomization that none reads lists it."""
        found = defaultdict(list)
        for name in self._index.flux_files:
            for start in self.starts_of(name) if name not in self.read or name in self._listers else ():
                found[start].append(name)
        return dict(found)

    @cached_property
    def _unread_and_below(self) -> set[str]:
        """The directories of the kustomizations that are not read, and of those that they list."""
        unread = (name for name, files in self._index.kustomizations.items() if not self.read.issuperset(files))
        return self._reached(unread) & self._index.kustomizations.keys()

    @cached_property
    def _listers(self) -> dict[str, list[str]]:
        return self._users("resources")

    @cached_property
    def patchers(self) -> dict[str, list[str]]:
        """For each file, the kustomizations that use it as a patch."""
        return self._users("patches")

    def _users(self, field: Literal["resources", "patches"]) -> dict[str, list[str]]:
        """For each file or directory, the kustomizations that name it."""
        users = defaultdict(list)
        for directory in self._unread_and_below:
            for name in self._index.listing(directory)[field]:
                users[name].append(directory)
        return dict(users)

    def _reached(self, names: Iterable[str]) -> set[str]:
        """These, and all that the kustomizations among them name, at any depth."""
        reached, waiting = set(), list(names)
        while waiting:
            if (name := waiting.pop()) not in reached:
                reached.add(name)
                if name in self._index.kustomizations:
                    listing = self._index.listing(name)
                    waiting += listing["resources"] + listing["patches"]
        return reached
