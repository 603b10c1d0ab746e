"""A change leaves a cluster's root Kustomization with a path that is not in the repository.

Flux then applies nothing more, not even a correction. It is an error where the path in `gotk-sync.yaml` or the
FluxInstance has changed. It is a warning where the directory has moved, since a retired cluster is put aside that way.
With no base to show that the cluster was ever here, it is only listed as not checked.

Before:

    # clusters/staging/flux-system/gotk-sync.yaml
    # (another cluster)

Bad:

    # clusters/prod/flux-system/gotk-sync.yaml
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: flux-system, namespace: flux-system}
    spec:
      interval: 10m
      path: ./cluster/prod
      prune: true
      sourceRef: {kind: GitRepository, name: flux-system}

Good:

    # clusters/prod/flux-system/gotk-sync.yaml
    apiVersion: source.toolkit.fluxcd.io/v1
    kind: GitRepository
    metadata: {name: flux-system, namespace: flux-system}
    spec: {interval: 1m, url: https://example.com/team/fleet}
    ---
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: flux-system, namespace: flux-system}
    spec:
      interval: 10m
      path: ./clusters/prod
      prune: true
      sourceRef: {kind: GitRepository, name: flux-system}
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Fleet, MissingPath
from bot.core.prose import say
from bot.core.rules.rule import ChangeRule, Finding


def check(head: Fleet, base: Fleet) -> Iterator[Finding]:
    homes = {home for cluster in base.outlines for home in cluster.root_homes}
    faults = (failure.fault for cluster in head.clusters for failure in cluster.failures)
    reported = {fault.path for fault in faults if isinstance(fault, MissingPath)}
    for entry in (entry for entry in head.stranded if entry.directory not in reported):
        assert entry.location
        place = entry.location.nearest(("spec", "path"))
        is_misspelt = place.file.path in homes
        if is_misspelt or any(cluster.name == entry.directory for cluster in base.outlines):
            yield Finding(
                "error" if is_misspelt else "warning",
                say("this cluster starts from {}, and after this change there is no such directory", entry.directory),
                place.span,
                flux_says=f"kustomization path not found: stat {entry.directory}: no such file or directory",
                help=say("correct the path" if is_misspelt else "unless the cluster is retired, keep its directory"),
            )


RULE = ChangeRule("lost-cluster", say("A root that does not build cannot be repaired through Git."), check)
