"""Finds an object in the repository's files, whether anything applies them or not."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from bot.core.memo import once_for_each
from bot.core.model.key import ObjectKey
from bot.core.source.location import Location, roots_of
from bot.core.source.tree import File, Tree

_NAME = re.compile(r"""name["']?: +(?:&\S+ +)?["']?([\w.-]+)""")
_GENERATORS = {"ConfigMap": "configMapGenerator", "Secret": "secretGenerator"}
_SECRET_MAKERS = ("ExternalSecret", "SealedSecret")


def documents_for(key: ObjectKey, tree: Tree) -> Iterator[tuple[File, str]]:
    """The file and the stated namespace of each document with its kind and name. A build may change the namespace."""
    kinds = (key.kind, *(_SECRET_MAKERS if key.kind == "Secret" else ()))
    for file in _files_by_name(tree).get(key.name, ()):
        for root in roots_of(file):
            if written_text(root, "kind") in kinds and written_text(root, "metadata", "name") == key.name:
                yield file, written_text(root, "metadata", "namespace")


def files_that_may_hold(key: ObjectKey, tree: Tree) -> list[File]:
    """Also those that cannot be parsed, and kustomizations that may generate it."""
    generator = _GENERATORS.get(key.kind)
    return [file for file, _ in documents_for(key, tree)] + [
        file
        for file in _files_by_name(tree).get(key.name, ())
        if (generator and generator in file.text.chars)
        or any(each.problem and key.kind in file.text.chars[each.start : each.end] for each in file.blob.documents)
    ]


@once_for_each
def _files_by_name(tree: Tree) -> dict[str, list[File]]:
    found = defaultdict(list)
    for file in tree.yaml_files():
        for name in set(_NAME.findall(file.text.chars)):
            found[name].append(file)
    return found


def written_text(root: Location, *field: str) -> str:
    found = root.find(*field)
    return found.scalar.text if found and found.scalar else ""
