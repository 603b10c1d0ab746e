"""Tells, without an analysis, that two trees differ only in files that no analysis reads."""

from __future__ import annotations

import os
import posixpath
import re

from bot.core.flux.build.layout import FILE_NAMES
from bot.core.source.tree import YAML_SUFFIXES, Tree, ancestors, clamp

_READ_ONLY_BY_NAME = re.compile(
    r"(?!.*(dockerfile|containerfile|skaffold|docker-bake|goreleaser))"  # rules search the tree for these
    r".*\.(md|rst|adoc|txt|pdf|png|jpe?g|gif|svg|webp|c|cc|cpp|cs|css|go|h|html|java|jsx?|kt|php|py|rb|rs|tf|tsx?)",
    re.IGNORECASE,
)
"""Documents, pictures and programs. A build reads one only if a manifest names it, or as a part of a chart."""


def differing_files(one: Tree, other: Tree) -> set[str]:
    return {*one.changed_since(other), *(other.files.keys() - one.files.keys())}


def differ_in_unread_files(one: Tree, other: Tree) -> bool:
    """Whether either can stand for the other in an analysis. When in doubt, it says no."""
    paths = differing_files(one, other)
    if not all(map(_READ_ONLY_BY_NAME.fullmatch, paths)) or _outline(one) != _outline(other):
        return False
    if any(clamp(f"{directory}/Chart.yaml") in one.files for path in paths for directory in ancestors(path)):
        return False
    names = (name for name in one.files if name.endswith((*YAML_SUFFIXES, *FILE_NAMES, ".json")))
    # Without the zeros of UTF-16, which Flux reads too.
    text = b"\n".join(one.files[name].blob.data for name in names).replace(b"\0", b"") if paths else b""
    return not any(os.fsencode(_mention(path, one, other)) in text for path in paths)


def _mention(path: str, one: Tree, other: Tree) -> str:
    """The text to search for. A file that is added or deleted may be the template of one with another suffix."""
    name = posixpath.basename(path)
    return name if path in one.files and path in other.files else name.partition(".")[0]


def _outline(tree: Tree) -> object:
    """What a build sees without reading a file. A directory exists for as long as it holds a README."""
    return set(tree.directories), tree.links, tree.submodules
