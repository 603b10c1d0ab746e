"""An object uses a source in another namespace, and the cluster forbids that.

A controller refuses it under `--no-cross-namespace-refs`, which a FluxInstance with `multitenant: true` also sets.
`dependsOn` stays free. Even without the flag, an ImageRepository serves other namespaces only if it has `accessFrom`.

Bad:

    # apps/repository.yaml
    apiVersion: image.toolkit.fluxcd.io/v1
    kind: ImageRepository
    metadata: {name: web, namespace: flux-system}
    spec: {interval: 5m, image: registry.example.com/web}

    # apps/policy.yaml
    apiVersion: image.toolkit.fluxcd.io/v1
    kind: ImagePolicy
    metadata: {name: web, namespace: default}
    spec:
      imageRepositoryRef: {name: web, namespace: flux-system}
      policy: {semver: {range: 1.x}}

Good:

    # apps/policy.yaml
    apiVersion: image.toolkit.fluxcd.io/v1
    kind: ImagePolicy
    metadata: {name: web, namespace: flux-system}
    spec:
      imageRepositoryRef: {name: web}
      policy: {semver: {range: 1.x}}
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.message import msg
from bot.core.rules.finding import Consequence, Finding, fix_of, span_of
from bot.core.rules.references.support.census import census_of
from bot.core.rules.references.support.links import Link, Role
from bot.core.rules.rule import Rule
from bot.core.rules.shared.edits import set_field
from bot.core.source.values import value_at

_FLAG = "no-cross-namespace-refs"
_CONTROLLERS = {
    "Kustomization": "kustomize-controller",
    "HelmRelease": "helm-controller",
    "ImagePolicy": "image-reflector-controller",
    "Alert": "notification-controller",
    "Receiver": "notification-controller",
}


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    census = census_of(cluster)
    for link in census.links:
        user, target = link.by, link.target
        if target.namespace == user.namespace:
            continue
        if is_locked_out(link, cluster):
            reason = msg("{} runs with {}", _CONTROLLERS[user.kind], f"--{_FLAG}")
            said = f"can't access '{target}', cross-namespace references have been blocked"
            if user.kind == "HelmRelease":
                said = f"cross-namespace references are not allowed: cannot access {target}"
        elif _is_private(link, cluster):
            reason = msg("the ImageRepository has no {}", "spec.accessFrom")
            said = f"access denied: '{target.namespace}/{target.name}' can't be accessed due to missing ACL labels"
        else:
            continue
        is_notice, field = link.slot.role is Role.NOTICE, link.beside("namespace")
        has_own = target._replace(namespace=user.namespace) in census.present and not is_notice
        edit = set_field(user, field, user.namespace, fleet) if has_own else None
        title = msg("use the one in {}", user.namespace)
        yield Finding(
            Consequence.MISTAKE if is_notice or value_at(user.data, "spec", "suspend") else Consequence.FAILURE,
            msg("{} is in {}, and may not use {}", user.title, user.namespace, str(target)),
            span_of(fleet.locate.field(user, field), user),
            user.owner,
            user.id,
            str(target),
            outcome=msg("{} will never become ready", user.title),
            flux_says="" if is_notice else said,
            notes=(reason,),
            help=msg("put both in one namespace"),
            fixes=fix_of(title, edit, changes=[user], adds_objects=True),
        )


def is_locked_out(link: Link, cluster: Cluster) -> bool:
    user = link.by
    if link.target.namespace == user.namespace or link.slot.role is Role.DEPENDENCY:
        return False
    # A shard's controller has flags of its own.
    is_sharded = value_at(user.data, "metadata", "labels", "sharding.fluxcd.io/key")
    return not is_sharded and cluster.installation.is_on(_CONTROLLERS.get(user.kind, ""), _FLAG)


def _is_private(link: Link, cluster: Cluster) -> bool:
    repository = census_of(cluster).rendered(link.target) if link.by.kind == "ImagePolicy" else None
    return repository is not None and not value_at(repository.data, "spec", "accessFrom")


RULE = Rule(
    "forbidden-reference",
    msg("A cluster that is locked down for tenants keeps each to its own namespace."),
    cluster=check,
)
