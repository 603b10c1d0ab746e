"""Decides which of a cluster's sources are this repository, and gives their artifacts."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bot.core.flux.artifact.generator import Refusal, generate
from bot.core.flux.artifact.ignore import without_ignored
from bot.core.flux.objects import FLUX_SOURCES, Foreign, Object, Reference
from bot.core.prose import Prose, say
from bot.core.source.tree import ROOT, Tree, clamp, is_within
from bot.core.source.values import Data, list_at, mapping_at, text_at

_URL = re.compile(r"(?:\w+://)?(?:[^@/]*@)?([^/:]+)(?::\d+(?=/))?[:/]+(.*?)(?:\.git)?/*")


@dataclass(frozen=True)
class Artifact:
    tree: Tree
    assumption: Prose | None = None
    """Set when the source may hold other files than this tree does. A path that is absent then proves nothing."""
    foreign: Foreign | None = None
    """Set when it is, or is made from, another source than this repository."""


@dataclass(frozen=True)
class Elsewhere:
    reason: Prose


class Archiver:
    """The repository as source-controller archives it, made once for each way of filtering it."""

    def __init__(self, repository: Tree) -> None:
        self.repository = repository
        self._made: dict[object, Tree] = {}

    def below(self, directory: str) -> Archiver:
        """For a source that holds one directory of the repository."""
        if directory == ROOT:
            return self
        files = self.repository.files.items()
        return Archiver(Tree({name[len(directory) + 1 :]: file for name, file in files if is_within(name, directory)}))

    def archive(self, spec: Data) -> Tree:
        sparse = tuple(path.removeprefix("./") for path in list_at(spec, "sparseCheckout") if isinstance(path, str))
        included = frozenset(
            clamp(text_at(include, "toPath") or text_at(include, "repository", "name"))
            for include in list_at(spec, "include")
        )
        if spec.get("recurseSubmodules") is True and (listed := self.repository.files.get(".gitmodules")):
            included |= {
                clamp(path.strip()) for path in re.findall(r"^\s*path\s*=(.+)", listed.text.chars, re.MULTILINE)
            }
        key = sparse, included, text_at(spec, "ignore")
        if key not in self._made:
            tree = self.repository
            files = {name: file for name, file in tree.files.items() if not sparse or name.startswith(sparse)}
            checkout = replace(tree, files=files, unseen=tree.unseen | included)
            self._made[key] = without_ignored(checkout, text_at(spec, "ignore"))
        return self._made[key]


class Sources:
    """One cluster's sources. They come to light as the walk renders objects."""

    def __init__(self, archiver: Archiver, root: Reference, root_spec: Data, urls: Sequence[str]) -> None:
        self.root, self._root_spec, self._archiver, self._urls = root, root_spec, archiver, urls
        self._specs: dict[Reference, Data] = {}
        self._generators: list[Object] = []
        self._generated: dict[Reference, Artifact | Elsewhere] = {}

    def learn(self, rendered: Object) -> None:
        if rendered.group == FLUX_SOURCES and not rendered.in_doubt:
            self._specs[rendered.reference] = mapping_at(rendered.data, "spec")
        elif (rendered.group, rendered.kind) == ("source.extensions.fluxcd.io", "ArtifactGenerator"):
            self._generators.append(rendered)

    def resolve(self, source: Reference) -> Artifact | Elsewhere | None:
        """None while nothing defines the source."""
        root_spec = self._specs.get(self.root, self._root_spec)
        spec = root_spec if source == self.root else self._specs.get(source)
        if spec is None or source.kind == "ExternalArtifact":
            return self._generated.get(source)
        if source != self.root and not (self._is_ours(text_at(spec, "url"))):
            return Elsewhere(say("its source is {}, which is not this repository", text_at(spec, "url") or str(source)))
        assumption = None
        if source.kind != "GitRepository":
            assumption = say("{} is taken to hold this tree", str(source))
        elif (pin := _pin(spec)) and (pin != _pin(root_spec) or pin[0] != "branch"):
            assumption = say("{} follows {}, which is taken to hold this tree", str(source), pin[1])
        return Artifact(self._archiver.archive(spec), assumption)

    def run_generators(self, refused: Callable[[Object, Refusal], None], *, last_chance: bool = False) -> bool:
        """Make the artifacts of each ArtifactGenerator whose sources are settled. True if there was one."""
        waiting = len(self._generators)
        for generator in list(self._generators):
            inputs = {
                text_at(source, "alias"): self.resolve(Reference.read(source, generator.namespace))
                for source in list_at(generator.data, "spec", "sources")
            }
            if None in inputs.values() and not last_chance:
                continue
            self._generators.remove(generator)
            seen = {alias: found for alias, found in inputs.items() if isinstance(found, Artifact)}
            assumption = next((found.assumption for found in seen.values() if found.assumption), None)
            trees = {alias: seen[alias].tree if alias in seen else None for alias in inputs}
            for name, made in generate(generator.data, trees):
                if isinstance(made, Refusal) and not assumption and not generator.in_doubt:
                    refused(generator, made)
                self._generated[Reference("ExternalArtifact", generator.namespace, name)] = (
                    Artifact(made, assumption)
                    if isinstance(made, Tree) and not generator.in_doubt
                    else Elsewhere(say("preflux could not make the artifact {} from this tree", name))
                )
        return len(self._generators) < waiting

    def _is_ours(self, url: str) -> bool:
        root_url = text_at(self._specs.get(self.root, self._root_spec), "url")
        return any(same_repository(url, ours) for ours in (root_url, *self._urls))


def same_repository(url: str, other: str) -> bool:
    """Whatever the scheme, user, port, `.git` and letter case."""
    first, second = _URL.fullmatch(url.lower()), _URL.fullmatch(other.lower())
    return first is not None and second is not None and first.groups() == second.groups()


def _pin(spec: Any) -> tuple[str, str] | None:
    """The part of `spec.ref` that decides, in Flux's order of precedence."""
    for form in ("commit", "name", "semver", "tag", "branch"):
        if value := text_at(spec, "ref", form):
            is_branch = form == "name" and value.startswith("refs/heads/")
            return ("branch", value.removeprefix("refs/heads/")) if is_branch else (form, value)
    return None
