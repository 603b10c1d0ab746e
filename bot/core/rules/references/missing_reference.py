"""An object refers to another that the cluster will not have, or to a key that a ConfigMap or Secret lacks.

It covers the sources, dependencies, health checks, values and credentials of Flux's objects and of ResourceSets; a
pod's Secrets, ConfigMaps, account, claims and classes; backends, Gateways, certificates and policy targets; role
bindings, autoscalers, and the resources of common operators. It holds for objects from charts too. What bootstrap, a
chart, a ResourceSet or an operator makes counts as present. What a pod needs in order to start is taken from the
kubelet's source.

An object may also be made outside Git, so its absence is reported only with evidence:

- The change removes it, or what makes it: an error, if Flux will delete it.
- The change rewrites a reference that resolved: a warning. For a kind that is rarely made outside Git, such as a source
  or a Service, it is an error if the whole cluster is in view and keeps all others of that kind in Git.
- The object exists, and lacks the key: an error. SOPS leaves keys readable.
- A claim names a volume that has another storage class: a warning.
- The object exists under a similar name, under a name that kustomize changed, in another namespace, or as a kind that
  is easily confused with it: an error or a warning, depending on how close the match is.
- The object is in a file that no kustomization lists: a warning, since people apply such files by hand. It is an error
  if the change adds the file, or for a Flux source that is unlikely to be applied by hand.
- Its kind is rarely made outside Git, and nothing unseen may hold it: a warning. For a new source or `dependsOn`, it is
  an error if all others of that kind are in Git.
- The reference is new, and all others of that kind are in Git, or another cluster has this object in Git: a warning.

An error becomes a warning where a part that preflux could not see deploys to that namespace, or where a Terraform file
in the repository has a resource of that kind and mentions the name. It is always a warning for `imagePullSecrets`, for
values such as `existingSecret` of a chart that was not rendered (checked only in a change), and for a Kustomization
that reads variables from an object which it applies itself.

Optional references, volumes that no container mounts, and what `.preflux.yaml` lists under `external` are not checked.

Bad:

    # apps/charts.yaml
    apiVersion: source.toolkit.fluxcd.io/v1
    kind: HelmRepository
    metadata: {name: charts, namespace: flux-system}
    spec: {interval: 1h, url: "https://charts.example.com"}

    # apps/release.yaml
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata: {name: web, namespace: default}
    spec:
      interval: 1h
      chart:
        spec:
          chart: web
          sourceRef: {kind: HelmRepository, name: charts}  # <- error, fixable

Good:

    @@ apps/release.yaml
    -      sourceRef: {kind: HelmRepository, name: charts}
    +      sourceRef: {kind: HelmRepository, name: charts, namespace: flux-system}
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.message import msg
from bot.core.model.inventory import inventory_of
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.references.support.dangling import absent_targets
from bot.core.rules.references.support.keys import missing_keys
from bot.core.rules.references.support.refs import refs_of
from bot.core.rules.references.support.since_base import broken_by, lacking_in_new_clusters
from bot.core.rules.references.support.volumes import volumes_of_another_class
from bot.core.rules.rule import Rule


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    yield from absent_targets(refs_of, cluster, fleet)
    yield from missing_keys(cluster, fleet)
    yield from volumes_of_another_class(cluster, fleet)
    yield from _self_applied_variables(cluster, fleet)


def _self_applied_variables(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    """Reports a Kustomization that reads variables from an object which only it, or a descendant, applies."""
    for ref in (each for each in refs_of(cluster).required if "substituteFrom" in each.field):
        holders = inventory_of(cluster).copies(ref.target)
        if len(holders) != 1 or holders[0].in_doubt:
            continue
        # Whoever applied the root Kustomization by hand usually applied its variables too.
        if any(each.declaration is ref.user and not each.is_root for each in holders[0].owner.lineage()):
            yield ref.finding(
                msg("{} reads variables from {}, which only it deploys", ref.user.title, holders[0].title),
                at_field(ref.user, ref.field, fleet),
                consequence=Consequence.MISTAKE,
                outcome=None,
                notes=(msg("Flux reads variables before it deploys anything, so this cannot work on a new cluster"),),
                help=msg("move {} to a Flux Kustomization that runs before this one", holders[0].title),
            )


RULE = Rule(
    "missing-reference",
    msg("Kubernetes accepts an object that names a missing one, and it then never works."),
    cluster=check,
    change=partial(broken_by, refs_of),
    fleet_change=partial(lacking_in_new_clusters, refs_of),
)
