"""A health check, a ResourceSet's dependency or a Receiver names an object in a way that Flux can never find.

Health checks and dependencies have no default namespace, not even `targetNamespace`. The cluster must serve their kind
in the stated API group, and for a dependency in the stated version too. Under `wait: true` Flux does not read
`healthChecks`, so they are left alone.

A Receiver's only wildcard is `name: '*'` with `matchLabels`. Any other is a warning, since the object still reconciles
at its interval. The facts come from the source of the controllers and the operator. `missing-reference` checks whether
the object exists.

Bad:

    @@ clusters/prod/apps.yaml
       prune: true
    +  healthChecks:
    +    - {apiVersion: v1, kind: ConfigMap, name: web}  # <- error, fixable

    # apps/web.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: web, namespace: default}

Good:

    @@ clusters/prod/apps.yaml
    -    - {apiVersion: v1, kind: ConfigMap, name: web}
    +    - {apiVersion: v1, kind: ConfigMap, name: web, namespace: default}
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bot.core.fixes.shared_edits import field_fix
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import FLUX_KUSTOMIZE, Object, Reference
from bot.core.flux.resource_sets.member import OPERATOR
from bot.core.kube.schemas.catalog import Scope
from bot.core.kube.schemas.serving import Apis
from bot.core.kube.schemas.stock import shipped
from bot.core.kube.selectors import is_known
from bot.core.kube.violation import Violation, Write
from bot.core.message import Message, msg
from bot.core.model.flux_objects import FLUX_NOTIFICATIONS, is_malformed_ref, reads_health_checks
from bot.core.model.inventory import inventory_of, is_applied_here
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.rule import Rule
from bot.core.source.values import Field, has, list_at, mapping_at, value_at


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    inventory = inventory_of(cluster)
    checkers = filter(reads_health_checks, inventory.of_kind(FLUX_KUSTOMIZE, "Kustomization"))
    for holders, key in ((checkers, "healthChecks"), (inventory.of_kind(OPERATOR, "ResourceSet"), "dependsOn")):
        for holder in filter(is_applied_here, holders):
            for position in range(len(list_at(holder.data, "spec", key))):
                yield from _check_entry(holder, ("spec", key, position), cluster, fleet)
    for receiver in filter(is_applied_here, inventory.of_kind(FLUX_NOTIFICATIONS, "Receiver")):
        yield from _check_wildcards(receiver, fleet)


def _check_wildcards(receiver: Object, fleet: Fleet) -> Iterator[Finding]:
    for position, entry in enumerate(list_at(receiver.data, "spec", "resources")):
        ref, named, said = ("spec", "resources", position), Reference.read(entry, receiver.namespace), ""
        if "*" in named.namespace:
            key, advice = "namespace", msg("write one entry for each namespace, since a wildcard does not work there")
        elif "*" in named.name and (named.name != "*" or value_at(entry, "matchLabels") is None):
            key, advice = "name", msg("name one object, or write {} together with {}", "name: '*'", "matchLabels")
            said = "matchLabels field not set when using wildcard '*' as name" if named.name == "*" else ""
        else:
            continue
        if not is_malformed_ref(receiver, ref):
            yield Finding(
                Consequence.MISTAKE,
                msg("this wildcard of {} matches no {}", receiver.title, named.kind),
                at_field(receiver, (*ref, key), fleet),
                receiver.owner,
                receiver.id,
                str(named),
                outcome=msg("its webhook will trigger nothing for this entry"),
                flux_says=said,
                help=advice,
            )


def _check_entry(holder: Object, ref: Field, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    entry, is_health_check = mapping_at(holder.data, *ref), holder.is_flux_kustomization
    api_version = entry.get("apiVersion") or ("apps/v1" if is_health_check else "")
    kind, name = entry.get("kind", ""), entry.get("name", "")
    if not all(each and is_known(each) for each in (api_version, kind, name)) or is_malformed_ref(holder, ref):
        return
    group, inventory = api_version.rpartition("/")[0], inventory_of(cluster)

    def finding(message: Message, key: str, said: str, meant: list[str], doubt: Message | None) -> Finding:
        field = (*ref, key)
        return Finding(
            Consequence.NOT_READY,
            message,
            at_field(holder, field if has(holder.data, field) else (*ref, "name"), fleet),
            holder.owner,
            holder.id,
            f"{kind}/{name} {key}",
            outcome=msg("{} will never become ready", holder.title),
            flux_says=f"health check failed: {said}" if is_health_check else f"dependency not found: {said}",
            help=msg("write {}", f"{key}: {meant[0]}") if meant else msg("give this entry the right {}", key),
            fixes=partial(field_fix, holder, field, meant[0], fleet, names_key=True) if meant else (),
        ).doubted(doubt)

    if unserved := _unserved(api_version, kind, cluster, ignores_version=is_health_check):
        meant = [str(each.value) for each in unserved.remedies if isinstance(each, Write)]
        # kubectl's name for a kind: `deployments`, `deployments.apps`.
        resource = kind.lower().partition(".")[0]
        kinds = [
            each for each in shipped().get(group, ()) if resource in (f"{each.lower()}{s}" for s in ("", "s", "es"))
        ]
        key = str(unserved.field[0])
        message = msg("{} waits for {}, and {}", holder.title, name, unserved.detail)
        said = f'no matches for kind "{kind}" in group "{group}"'
        yield finding(message, key, said, (kinds if key == "kind" else []) or meant, unserved.doubt)
    elif not entry.get("namespace"):
        namespaces = [each.namespace for each in inventory.named(kind, name) if each.group == group]
        scope = cluster.catalog.scope(api_version, kind)
        if scope is Scope.NAMESPACED or (scope is None and any(namespaces) and inventory.is_namespaced(group, kind)):
            own = [each.namespace for each in inventory.below(holder) if (each.kind, each.name) == (kind, name)]
            message = msg("{} waits for {}, and does not say in which namespace", holder.title, f"{kind}/{name}")
            said = f"resource {kind} {name} is namespace scoped, but namespace is not set"
            meant = next((each for each in (own, namespaces) if len(each) == 1 and each[0]), [])
            doubt = None if scope else msg("preflux could not see its CRD, and the kind may have no namespace")
            yield finding(message, "namespace", said, meant, doubt)


def _unserved(api_version: str, kind: str, cluster: Cluster, *, ignores_version: bool) -> Violation | None:
    group, catalog = api_version.rpartition("/")[0], cluster.catalog
    # Go's client also knows each kind in lower case.
    if kind.islower() and kind in (each.lower() for each in shipped().get(group, ())):
        return None
    if ignores_version and ((group, kind) in catalog.own_kinds or kind in shipped().get(group, ())):
        return None
    if kind.islower() and any(each == group and own.lower() == kind for each, own in catalog.own_kinds):
        return None
    return Apis(catalog, cluster.installation.releases).unserved(api_version, kind)


RULE = Rule(
    "invalid-reference",
    msg("Flux cannot look the object up, whether it exists or not."),
    cluster=check,
)
