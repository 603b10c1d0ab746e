"""What the peers and the edits need to know of a checkout. It comes from preflux's own walk."""

from __future__ import annotations

import itertools
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from random import Random

import yaml

from benchmarks.speed.fleet import Files
from bot.core.analysis.analyser import Analyser
from bot.core.analysis.context import OFFLINE
from bot.core.errors import PrefluxError
from bot.core.flux.build.layers import kustomization_files
from bot.core.flux.build.layout import Blocker
from bot.core.flux.build.remote_entry import parse_remote
from bot.core.flux.fleet import Fleet
from bot.core.flux.objects import FLUX_KUSTOMIZE, Kustomization, Object
from bot.core.source.round_trip import as_json
from bot.core.source.tree import Tree
from bot.core.source.values import list_at

_WORKLOADS = ("HelmRelease", "Deployment", "StatefulSet", "DaemonSet", "CronJob")
_METADATA = re.compile(rb"^metadata:(\r?\n)( +)", re.MULTILINE)


@dataclass(frozen=True)
class FluxBuild:
    name: str
    namespace: str
    directory: str
    manifest: bytes


@dataclass(frozen=True)
class Subject:
    entries: tuple[str, ...]
    builds: tuple[FluxBuild, ...]
    names: frozenset[tuple[str, str]]
    """The kind and name of each object that a peer should print."""
    editable: tuple[str, ...]
    """Manifests that a build reads, and that can take an annotation: those of workloads, if there are any."""

    @classmethod
    def of(cls, files: Mapping[str, bytes]) -> Subject:
        fleet = Analyser(OFFLINE).analyse_tree(Tree.of(files)).fleet
        owners = [owner for cluster in fleet.affected for owner in cluster.kustomizations if owner.built]
        if not owners:
            raise PrefluxError("preflux finds nothing to build in the checkout")
        if path := next(_with_remote_bases(fleet), None):
            raise PrefluxError(f"{path} names a remote base, which the peers would fetch")
        # flux-local prints no Secret and no CRD, nor what an entry point holds that is not in Git as a Kustomization.
        objects = [each for each in fleet.objects() if each.kind not in ("Secret", "CustomResourceDefinition")]
        editable = [each for each in objects if _takes_annotation(files.get(each.printed.origin, b""))]
        editable = [each for each in editable if each.kind in _WORKLOADS] or editable
        return cls(
            tuple(cluster.name for cluster in fleet.affected),
            tuple(map(_flux_build, owners)),
            frozenset((each.kind, each.name) for each in objects if isinstance(each.owner.declaration, Object)),
            tuple(sorted({each.printed.origin for each in editable})),
        )

    def edits(self, files: Mapping[str, bytes], seed: int) -> Iterator[Files]:
        """Each adds an annotation to one manifest, and no two give the same bytes."""
        if not self.editable:
            raise PrefluxError("the checkout has no manifest of one object, with no annotations, to edit")
        paths = Random(seed).sample(self.editable, len(self.editable))
        added = rb"metadata:\1\2annotations:\1\2\2example.com/edit: number-%d\1\2"
        return (
            {path: _METADATA.sub(added % number, files[path])} for number, path in enumerate(itertools.cycle(paths))
        )


def _takes_annotation(data: bytes) -> bool:
    found = _METADATA.findall(data)
    return len(found) == 1 and not re.search(rb"^(%sannotations|sops):" % found[0][1], data, re.MULTILINE)


def _flux_build(owner: Kustomization) -> FluxBuild:
    assert owner.built
    directory, name = posixpath.join(".", owner.built.layout.directory), owner.name or "root"
    source = {"kind": "GitRepository", "name": "flux-system"}
    manifest = {
        "apiVersion": f"{FLUX_KUSTOMIZE}/v1",
        "kind": "Kustomization",
        "metadata": {"name": name, "namespace": owner.namespace or "flux-system"},
        "spec": {"interval": "10m", "prune": True, "sourceRef": source, **owner.spec, "path": directory},
    }
    return FluxBuild(name, owner.namespace or "flux-system", directory, as_json(manifest))


def _with_remote_bases(fleet: Fleet) -> Iterator[str]:
    for owner in (owner for cluster in fleet.affected for owner in cluster.kustomizations):
        for step in owner.built.layout.steps if owner.built else ():
            if step.obstacle and step.obstacle.blocker is Blocker.REMOTE:
                yield step.directory
    # flux-local takes every GitRepository for this one, so it can enter a directory that no cluster reaches.
    for directory in fleet.tree.directories:
        for name in kustomization_files(fleet.tree, directory):
            try:
                data = yaml.safe_load(fleet.tree.files[name].blob.data)
            except yaml.YAMLError:
                continue
            entries = [entry for field in ("resources", "bases", "components") for entry in list_at(data, field)]
            if any(parse_remote(str(entry)) for entry in entries):
                yield name
