"""Finds the file that should set a variable, and does not: an earlier version or another cluster's copy sets it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import source_file_of
from bot.core.flux.objects import Kustomization, Object
from bot.core.flux.variables.gather import holders_of
from bot.core.model.change import cluster_changes
from bot.core.model.inventory import inventory_of
from bot.core.source.removed_lines import RemovedLines, removed_at
from bot.core.source.text import Span
from bot.core.source.tree import ROOT, File

_MOST_COPIES = 20


class Definitions:
    """Where the Kustomizations of one cluster get their variables. It reads text, and neither traces nor builds."""

    def __init__(self, cluster: Cluster, fleet: Fleet, base: Fleet | None) -> None:
        self._cluster, self._fleet, self._base = cluster, fleet, base
        names = cluster.name.split("/")
        words = "|".join(map(re.escape, names[1:] or names))
        self._own_name = re.compile(rf"(?<![^/_.-])(?:{words})(?![^/_.-])")
        self._own_files, self._copies = cache(self._own_files_of), cache(self._copies_of)

    def is_changed(self, path: str) -> bool:
        if self._base is None:
            return False
        old, new = self._base.tree.files.get(path), self._fleet.tree.files.get(path)
        return new is not None and (old is None or old.blob.digest != new.blob.digest)

    def holders(self, owner: Kustomization) -> list[Object]:
        """The ConfigMaps and Secrets of its `substituteFrom`, and then the Flux Kustomization itself."""
        inventory = inventory_of(self._cluster)
        keys = (inventory.key_for("", each.kind, each.namespace, each.name) for each in holders_of(owner))
        found = [*map(inventory.get, keys), owner.declaration]
        return [each for each in found if isinstance(each, Object)]

    def file_that_lacks(self, name: str, owner: Kustomization, *, only_changed: bool) -> File | None:
        holders = self.holders(owner)
        homes = set(map(source_file_of, holders))
        files = [
            file
            for builder in dict.fromkeys(each.owner for each in holders)
            for file in self._own_files(builder, only_changed)
            if file.path in homes or any(key_in(file, each) for each in owner.variables)
        ]
        lacking = (each for each in files if not key_in(each, name) and self.is_in_a_copy(name, each))
        if found := min(lacking, key=lambda each: not self.is_changed(each.path), default=None):
            return found
        # The change may have dropped an entry of `substituteFrom`.
        if self._base and self.is_changed(path := source_file_of(owner)):
            earlier = cluster_changes(self._fleet, self._base)[self._cluster.name].before.owner_like(owner)
            if earlier and name in earlier.variables:
                return self._fleet.tree.files[path]
        return None

    def removal_of(self, name: str, file: File) -> RemovedLines | None:
        """The lines of the base that set it."""
        earlier = self._base and self._base.tree.files.get(file.path)
        key = earlier and key_in(earlier, name)
        return removed_at(earlier, earlier.text.line_of(key.start), self._fleet.tree) if earlier and key else None

    def is_in_a_copy(self, name: str, file: File) -> bool:
        return any(key_in(each, name) for each in self._copies(file.path))

    def place_in(self, file: File, owner: Kustomization) -> Span:
        """The key that the variables stand under, or else the first of them. This one traces."""
        for holder in self.holders(owner):
            is_inline = holder is owner.declaration
            fields = [("spec", "postBuild", "substitute")] if is_inline else [("data",), ("stringData",)]
            for place in (self._fleet.locate.written(holder, field) for field in fields):
                if place and place.file.path == file.path and place.key and place.key.text != "spec":
                    return place.key_span
        return min(filter(None, (key_in(file, each) for each in owner.variables)), default=Span(file.path))

    def _own_files_of(self, builder: Kustomization, only_changed: bool) -> list[File]:
        """Of a build's files, those that have a copy: the change edits them, or their path has the cluster's name."""
        files = builder.built.layout.files.values() if builder.built else ()
        return [
            each
            for each in files
            if not each.is_external and not each.derived
            if self.is_changed(each.path) or (not only_changed and self._own_name.search(each.path))
        ]

    def _copies_of(self, path: str) -> list[File]:
        """For `clusters/eu/vars.yaml`: the base's version, and `clusters/us/vars.yaml` and its like."""
        tree = self._fleet.tree
        earlier = self._base and self._base.tree.files.get(path)
        others = (tree.files[each] for each in self._paths_like(path) if each != path and each in tree.files)
        return [*([earlier] if earlier else []), *islice(others, _MOST_COPIES)]

    def _paths_like(self, path: str) -> Iterator[str]:
        for own in self._own_name.finditer(path):
            above, prefix = posixpath.split(path[: own.start()])
            suffix, slash, below = path[own.end() :].partition("/")
            for sibling in self._fleet.tree.children(above or ROOT):
                if posixpath.basename(sibling).startswith(prefix) and sibling.endswith(suffix):
                    yield sibling + slash + below


def key_in(file: File, name: str) -> Span | None:
    """Where the file sets it: in a mapping, in a generator's literal or on a line of an env file."""
    text = file.text
    for key in re.finditer(rf"""{re.escape(name)}(?=["']?(:\s|=))""", text.chars):
        before = text.chars[text.start_of(text.line_of(key.start())) : key.start()]
        if before[-1:] in " \t{,\"'" and "#" not in before:
            return Span(file.path, *key.span())
    return None
