"""A Flux object uses a source, such as a GitRepository, in another namespace, and the cluster forbids that.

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
      imageRepositoryRef: {name: web, namespace: flux-system}  # <- error
      policy: {semver: {range: 1.x}}

Good:

    @@ apps/policy.yaml
    -metadata: {name: web, namespace: default}
    +metadata: {name: web, namespace: flux-system}
     spec:
    -  imageRepositoryRef: {name: web, namespace: flux-system}
    +  imageRepositoryRef: {name: web}
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.shared_edits import set_field
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.message import msg
from bot.core.model.flux_objects import controller_of
from bot.core.model.inventory import inventory_of
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.references.support.refs import LOCKDOWN_FLAG, ObjectRef, refs_of
from bot.core.rules.rule import Rule
from bot.core.source.values import value_at


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    refs, inventory = refs_of(cluster), inventory_of(cluster)
    for ref in refs.required:
        user, target = ref.user, ref.target
        if target.namespace == user.namespace:
            continue
        repository = inventory.get(target) if user.kind == "ImagePolicy" else None
        if refs.is_locked_out(ref):
            reason = msg("{} runs with {}", controller_of(user), f"--{LOCKDOWN_FLAG}")
            said = f"can't access '{target}', cross-namespace references have been blocked"
            if user.kind == "HelmRelease":
                said = f"cross-namespace references are not allowed: cannot access {target}"
        elif repository and not value_at(repository.data, "spec", "accessFrom"):
            reason = msg("the ImageRepository has no {}", "spec.accessFrom")
            said = f"access denied: '{target.namespace}/{target.name}' can't be accessed due to missing ACL labels"
        else:
            continue
        is_needed = ref.row.consequence is not Consequence.MISTAKE
        has_own = is_needed and inventory.has(target._replace(namespace=user.namespace))
        yield ref.finding(
            msg("{} is in the namespace {}, and may not use {}", user.title, user.namespace, str(target)),
            at_field(user, ref.beside("namespace"), fleet),
            flux_says=said if is_needed else "",
            notes=(reason,),
            help=msg("put both in one namespace"),
            fixes=partial(_use_own, ref, fleet) if has_own else (),
        )


def _use_own(ref: ObjectRef, fleet: Fleet) -> tuple[Fix, ...]:
    user = ref.user
    edit = set_field(user, ref.beside("namespace"), user.namespace, fleet)
    return fix_of(msg("use the one in {}", user.namespace), edit, changes=[user], adds_objects=True)


RULE = Rule(
    "forbidden-reference",
    msg("This cluster lets a Flux object use only the sources in its own namespace."),
    cluster=check,
    beyond_example=("fix",),
)
