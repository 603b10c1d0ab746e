"""A Flux Kustomization's `spec.path` is not a directory of its source.

Where that is another source, and a merge here may publish the directory to it, it is a warning.

A directory whose manifests are all excluded from the source still exists. Flux then applies nothing and prunes
everything, which is a warning.

Bad:

    # app/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: reporter, namespace: default}

Good:

    # clusters/prod/apps.yaml
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: apps, namespace: flux-system}
    spec:
      interval: 10m
      path: ./app
      prune: true
      sourceRef: {kind: GitRepository, name: flux-system}
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.entry.guess import is_manifest
from bot.core.flux.fleet import Cluster, Failure, Fleet, MissingPath
from bot.core.prose import say
from bot.core.rules.rule import ClusterRule, FailureRule, Finding, fix_of, span_of
from bot.core.rules.shared.edits import rewrite
from bot.core.rules.shared.paths import is_excluded, let_in, respelt, why_absent
from bot.core.source.tree import ROOT, YAML_SUFFIXES, Tree


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    missing, owner = failure.fault, failure.owner
    if not isinstance(missing, MissingPath):
        return
    place = fleet.locate.spec(owner, ("spec", "path"))
    is_file = missing.path in missing.artifact.files
    repository = Tree() if owner.foreign else fleet.tree
    reason = say("it is a file") if is_file else why_absent(missing.path, repository, missing.artifact)
    notes, is_certain = [reason] if reason else [], True
    if owner.foreign:
        notes.append(say("its source is {}, at {}", owner.foreign.source.title, owner.foreign.revision))
        if fleet.tree.is_directory(missing.path):
            notes.append(say("this repository has the directory; the source may be made from it, or be the wrong one"))
            is_certain = False
    written = place.scalar.text if place and place.scalar else ""
    meant = None if reason or "$" in written else respelt(written, ROOT, list(missing.artifact.directories))
    yield Finding(
        "error" if is_certain else "warning",
        say("Kustomization {} builds {}, and there is no such directory", owner.name, missing.path),
        span_of(place, owner),
        owner,
        owner.id,
        flux_says=f"kustomization path not found: stat {missing.path}: no such file or directory",
        notes=(*notes,),
        help=say("correct the path, or add the directory; Git keeps no empty one"),
        fixes=fix_of(say("write {}", meant or ""), rewrite(place, written, meant)),
    )


def check_excluded(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for owner in cluster.kustomizations:
        if not owner.built or owner.foreign or owner.built.layout.files:
            continue
        directory, artifact = owner.built.layout.directory, owner.built.layout.artifact
        names = (name for name in fleet.tree.names_below(directory) if name.endswith(YAML_SUFFIXES))
        inside = [name for name in names if is_manifest(fleet.tree.files[name])]
        if any(is_excluded(path, fleet.tree, artifact) for path in inside):
            yield Finding(
                "warning",
                say("every manifest in {} is excluded from the source, so {} applies nothing", directory, owner.name),
                span_of(fleet.locate.spec(owner, ("spec", "path")), owner),
                owner,
                owner.id,
                fixes=let_in(directory, fleet.tree),
            )


RULE = FailureRule("missing-path", say("Flux builds from an archive of the repository, not from a checkout."), check)
COMPANION = ClusterRule(RULE.name, RULE.why, check_excluded)
