"""Finds an object in the repository's files, whether anything applies them or not."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from bot.core.flux.objects import Reference
from bot.core.memo import once_for_each
from bot.core.source.location import Location, roots_of
from bot.core.source.tree import File, Tree

_NAME = re.compile(r"""name["']?: +(?:&\S+ +)?["']?([\w.-]+)""")
_GENERATORS = {"ConfigMap": "configMapGenerator", "Secret": "secretGenerator"}
_SECRET_MAKERS = ("ExternalSecret", "SealedSecret")


class Written(Struct, frozen=True):
    file: File
    namespace: str
    """Empty if the document states none."""


def documents_for(target: Reference, tree: Tree) -> Iterator[Written]:
    """Those with its kind and name. A kustomization may give them any namespace."""
    kinds = (target.kind, *(_SECRET_MAKERS if target.kind == "Secret" else ()))
    for file in _files_by_name(tree).get(target.name, ()):
        for root in roots_of(file):
            if _text(root, "kind") in kinds and _text(root, "metadata", "name") == target.name:
                yield Written(file, _text(root, "metadata", "namespace"))


def files_that_may_hold(target: Reference, tree: Tree) -> list[File]:
    """Also those that cannot be read, and kustomizations that may generate it."""
    generator = _GENERATORS.get(target.kind)
    return [each.file for each in documents_for(target, tree)] + [
        file
        for file in _files_by_name(tree).get(target.name, ())
        if (generator and generator in file.text.chars)
        or any(each.problem and target.kind in file.text.chars[each.start : each.end] for each in file.blob.documents)
    ]


@once_for_each
def _files_by_name(tree: Tree) -> dict[str, list[File]]:
    found = defaultdict(list)
    for file in tree.yaml_files():
        for name in set(_NAME.findall(file.text.chars)):
            found[name].append(file)
    return found


def _text(root: Location, *field: str) -> str:
    found = root.find(*field)
    return found.scalar.text if found and found.scalar else ""
