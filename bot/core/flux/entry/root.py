"""Works out a cluster's root Kustomization and its source. A root usually renders, and so redefines, itself."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from bot.core.flux.artifact.addresses import same_repository
from bot.core.flux.artifact.archiver import Archiver
from bot.core.flux.build.builder import build
from bot.core.flux.build.kustomize import Kustomize
from bot.core.flux.entry.guess import is_manifest
from bot.core.flux.entry.point import DEFAULT_SOURCE, Basis, Entry
from bot.core.flux.objects import FLUX_SOURCES, Kustomization, Object, Reference, shown
from bot.core.flux.variables.envsubst import SubstitutionError, substitute
from bot.core.flux.variables.post_build import before_substitution, settled_spec
from bot.core.source.tree import ROOT, YAML_SUFFIXES, Tree, clamp, is_within, parent
from bot.core.source.values import Data, mapping_at, text_at


class Root(Struct, frozen=True):
    kustomization: Kustomization
    source: Reference
    source_spec: Data
    is_source_guessed: bool = False


def find_root(entry: Entry, archiver: Archiver, kustomize: Kustomize, urls: Sequence[str]) -> Root:
    spec = entry.spec | {"path": entry.path}
    first = Kustomization(entry.directory, entry.namespace, entry.name, spec, entry.location, is_root=True)
    first = replace(first, is_assumed=entry.basis is not Basis.DECLARED)
    if entry.basis is Basis.LOOSE:
        return Root(replace(first, namespace="", name=entry.directory, is_tentative=True), DEFAULT_SOURCE, {}, True)
    artifact = archiver.archive(entry.source_spec)
    objects = list(before_substitution(replace(first, built=build(kustomize, artifact, entry.path, spec))))
    children = [each for each in objects if each.is_flux_kustomization and not each.in_doubt]
    sources = {each.reference: mapping_at(each.data, "spec") for each in objects if each.group == FLUX_SOURCES}
    if own := next((each for each in children if _is_root(each, entry, sources, urls)), None):
        spec = settled_spec(own) | {"path": entry.path}
        root = Kustomization(entry.directory, own.namespace or entry.namespace, own.name, spec, own, is_root=True)
        source = entry.source or root.source
        return Root(root, source, sources.get(source, entry.source_spec))
    if entry.source:
        return Root(first, entry.source, sources.get(entry.source, entry.source_spec))
    is_tentative = entry.basis is Basis.GUESSED and not looks_like_cluster(entry.directory)
    source, is_guessed = _guess_source(children, sources, artifact, urls)
    return Root(replace(first, is_tentative=is_tentative), source, sources.get(source, {}), is_guessed)


def looks_like_cluster(directory: str) -> bool:
    return bool({"cluster", "clusters"}.intersection(directory.split("/")))


def only_manifests(artifact: Tree, directory: str) -> Tree:
    """For a directory that Flux may never scan: leave out the YAML files that only a scan would stumble on."""

    def is_kept(name: str) -> bool:
        if not name.endswith(YAML_SUFFIXES) or not is_within(name, directory):
            return True
        is_near = directory != ROOT or parent(name) == ROOT
        return is_near and is_manifest(artifact.files[name]) and "{{" not in artifact.files[name].text.chars

    return replace(artifact, files={name: file for name, file in artifact.files.items() if is_kept(name)})


def _is_root(child: Object, entry: Entry, sources: dict[Reference, Data], urls: Sequence[str]) -> bool:
    if entry.basis is Basis.DECLARED and (child.namespace, child.name) != (entry.namespace, entry.name):
        return False
    path, variables = shown(child.data, "spec", "path"), mapping_at(child.data, "spec", "postBuild", "substitute")
    with suppress(SubstitutionError):
        path = substitute(path, lambda name: text_at(variables, name))
    source = _source_of(child)
    # Most repositories can be built from their top, so there an equal path is no evidence.
    is_ours = entry.path != ROOT or source in (entry.source, DEFAULT_SOURCE) or _is_at(sources.get(source), urls)
    return clamp(path) == entry.path and is_ours and source.kind != "ExternalArtifact"


def _guess_source(
    children: list[Object], sources: dict[Reference, Data], artifact: Tree, urls: Sequence[str]
) -> tuple[Reference, bool]:
    """The source that stands for this repository, and whether only the paths that it is asked for suggest so."""
    used = [_source_of(child) for child in children]
    if DEFAULT_SOURCE in used or any(_is_at(sources.get(source), urls) for source in used):
        return DEFAULT_SOURCE, False
    votes = Counter(
        source
        for child, source in zip(children, used, strict=True)
        if source.kind != "ExternalArtifact" and not (urls and source in sources and source.kind == "GitRepository")
        if (path := clamp(text_at(child.data, "spec", "path"))) != ROOT and artifact.is_directory(path)
        if source not in sources
        or any(
            name.endswith(YAML_SUFFIXES) and is_manifest(artifact.files[name]) for name in artifact.names_below(path)
        )
    )
    return (votes.most_common(1)[0][0], True) if votes else (DEFAULT_SOURCE, False)


def _source_of(child: Object) -> Reference:
    return Reference.read(mapping_at(child.data, "spec", "sourceRef"), child.namespace or DEFAULT_SOURCE.namespace)


def _is_at(source_spec: Data | None, urls: Sequence[str]) -> bool:
    return any(same_repository(text_at(source_spec, "url"), url) for url in urls)
