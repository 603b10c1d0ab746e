"""Which branches of a repository Flux follows. It builds nothing, since every push of every branch asks."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence

from msgspec import Struct

from bot.core.flux.artifact.source_spec import same_repository
from bot.core.flux.entry.point import FLUX_SYSTEM
from bot.core.settings.read import settings_of
from bot.core.source.location import roots_of
from bot.core.source.nodes import to_data
from bot.core.source.tree import File, Tree
from bot.core.source.values import Data, mapping_at, text_at

_FLUX_DEFAULT = "master"


class _Source(Struct, frozen=True):
    url: str
    branch: str
    """Empty if it follows a tag or a commit."""
    is_root: bool
    """A cluster's root source is this repository, by whatever address."""


def followed_branches(tree: Tree, urls: Sequence[str]) -> set[str]:
    """Those that the settings list, and those that a source for this repository, which is at `urls`, names."""
    sources = [source for file in tree.yaml_files() for source in _sources_in(file)]
    ours = [*urls, *(source.url for source in sources if source.is_root)]
    named = {each.branch for each in sources if each.is_root or any(same_repository(each.url, url) for url in ours)}
    return {*named, *settings_of(tree).branches} - {""}


def _sources_in(file: File) -> Iterator[_Source]:
    text = file.text.chars
    if "GitRepository" not in text and not ("sync" in text and "url" in text):
        return
    for root in roots_of(file):
        data = to_data(root.node)
        kind, spec = text_at(data, "kind"), mapping_at(data, "spec")
        if kind == "GitRepository":
            url, ref = text_at(spec, "url"), mapping_at(spec, "ref")
            # With no address it is a patch, which changes the branch only if it names one.
            is_patch_of_root = not url and text_at(data, "metadata", "name") == FLUX_SYSTEM
            is_root = is_patch_of_root or posixpath.basename(file.path) == "gotk-sync.yaml"
            yield _Source(url, _branch(ref) if url or ref else "", is_root)
        elif (sync := _sync(kind, data)) and text_at(sync, "kind") in ("", "GitRepository") and text_at(sync, "url"):
            yield _Source(text_at(sync, "url"), _branch_named(text_at(sync, "ref")), is_root=True)


def _sync(kind: str, data: Data) -> Data:
    """Of a FluxInstance, of the release of its chart, or of a file of that chart's values."""
    places = {"FluxInstance": ("spec",), "HelmRelease": ("spec", "values", "instance"), "": ("instance",)}
    return mapping_at(data, *places[kind], "sync") if kind in places else {}


def _branch(ref: Data) -> str:
    """In Flux's order of precedence."""
    if ref.get("commit"):
        return ""
    if name := text_at(ref, "name"):
        return _branch_named(name)
    return "" if ref.get("semver") or ref.get("tag") else text_at(ref, "branch") or _FLUX_DEFAULT


def _branch_named(name: str) -> str:
    return name.removeprefix("refs/heads/") if name.startswith("refs/heads/") else ""
