"""Flux applies an object as a service account that lacks the right to do so.

Flux acts as `serviceAccountName`, or under multi-tenant lockdown as the default account of the object's namespace.
preflux follows the roles and bindings in Git and in charts. An account that none of them names is reported only with
evidence, such as a near spelling, since it may be bound by hand.

The account needs `patch` on each object, `create` on a new one and `delete` on one that the change removes. A chart
also needs Secrets in its storage namespace, and a role or binding needs every right that it grants. It is a warning
where something that preflux could not see may hold a binding. Not checked are a `kubeConfig`, bindings that an operator
such as Capsule makes, and the rights for health checks and `createNamespace`.

With no base, a right that only a new or changed object needs gives a warning. The accounts of Flux's own controllers
may do anything. The right to delete what a chart no longer renders is not checked. If you make bindings by hand, list
them under [`external`](settings.md#objects-made-outside-git): a refusal is then listed as not checked.

Bad:

    # apps/access.yaml
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: team, namespace: default}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
    subjects: [{kind: ServiceAccount, name: team, namespace: default}]

    # apps/team.yaml
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: team, namespace: default}
    spec:
      interval: 10m
      path: ./team
      prune: true
      sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}
      serviceAccountName: taem  # <- error, fixable

    # team/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: default}

Good:

    @@ apps/team.yaml
    -  serviceAccountName: taem
    +  serviceAccountName: team
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.message import msg
from bot.core.model.change import ClusterChange, cluster_changes
from bot.core.model.inventory import inventory_of
from bot.core.rules.finding import Finding
from bot.core.rules.rule import Rule
from bot.core.source.values import value_at


def check(cluster: Cluster, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    if _may_impersonate(cluster):
        from bot.core.rules.admission.support.missing_rights import Judge  # most clusters have no tenants

        change = cluster_changes(fleet, base).get(cluster.name) if base else None
        yield from Judge(cluster, fleet, change if change and not change.is_new else None).findings()


def check_change(change: ClusterChange) -> Iterator[Finding]:
    if _may_impersonate(change.after.cluster):
        from bot.core.rules.admission.support.missing_rights import Judge

        yield from Judge(change.after.cluster, change.after.fleet, change).findings_of_change()


def _may_impersonate(cluster: Cluster) -> bool:
    by_kind = inventory_of(cluster).by_kind
    holders = (each for kind in ("Kustomization", "HelmRelease") for each in by_kind.get(kind, ()))
    is_locked = any("default-service-account" in each for each in cluster.installation.flags.values())
    return (
        is_locked or "ResourceSet" in by_kind or any(value_at(it.data, "spec", "serviceAccountName") for it in holders)
    )


RULE = Rule(
    "missing-permission",
    msg("Flux applies a tenant's objects with the rights of its service account, and no others."),
    cluster_with_base=check,
    change=check_change,
)
