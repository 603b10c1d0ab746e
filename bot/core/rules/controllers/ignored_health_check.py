"""A Flux Kustomization has a health check that Flux never runs, so what depends on it is deployed too early.

- `healthCheckExprs` only says how to judge a kind. Without `wait` or `healthChecks`, no object is checked.
- `wait` replaces `healthChecks`, so an entry for an object that another Kustomization applies is ignored.

Both are reported only for a Kustomization that another depends on. The facts come from kustomize-controller's source.

Bad:

    @@ clusters/prod/apps.yaml
       prune: true
    +  dependsOn: [{name: database}]

    # clusters/prod/database.yaml
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: database, namespace: flux-system}
    spec:
      interval: 10m
      path: ./database
      prune: true
      sourceRef: {kind: GitRepository, name: flux-system}
      healthCheckExprs:  # <- warning
        - {apiVersion: example.com/v1, kind: Database, current: status.ready}

    # database/main.yaml
    apiVersion: example.com/v1
    kind: Database
    metadata: {name: main, namespace: default}

Good:

    @@ clusters/prod/database.yaml
       prune: true
    +  wait: true
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import FLUX_KUSTOMIZE, Object, Reference
from bot.core.message import Message, listing, msg
from bot.core.model.inventory import inventory_of, is_applied_here
from bot.core.rules.controllers.dependencies import awaited_by
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.rule import Rule
from bot.core.source.values import Field, list_at, mapping_at, text_at, value_at


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    kustomizations = list(filter(is_applied_here, inventory_of(cluster).of_kind(FLUX_KUSTOMIZE, "Kustomization")))
    ignored = [(each, *found) for each in kustomizations for found in _ignored(each, cluster)]
    dependents: dict[Reference, list[str]] = {}
    for each in kustomizations if ignored else ():
        for named, _ in awaited_by(each, cluster):
            dependents.setdefault(named, []).append(each.name)
    for holder, field, name, message, advice in ignored:
        if waiting := dependents.get(holder.reference):
            yield Finding(
                Consequence.MISTAKE,
                message,
                at_field(holder, field, fleet),
                holder.owner,
                holder.id,
                name,
                outcome=msg("{} will be deployed without waiting for that check", listing(sorted(waiting))),
                help=advice,
                is_advice=value_at(holder.data, "spec", "wait") is False,  # its author chose not to wait
            )


def _ignored(holder: Object, cluster: Cluster) -> Iterator[tuple[Field, str, Message, Message]]:
    spec, inventory = mapping_at(holder.data, "spec"), inventory_of(cluster)
    if list_at(spec, "healthCheckExprs") and not spec.get("wait") and not spec.get("healthChecks"):
        kinds = {text_at(each, "kind") for each in spec["healthCheckExprs"]}
        if any(each.kind in kinds for each in inventory.below(holder)):
            message = msg("{} has {}, but no object to run them on", holder.title, "healthCheckExprs")
            advice = msg("set {}, or list the objects in {}", "wait: true", "healthChecks")
            yield ("spec", "healthCheckExprs"), "healthCheckExprs", message, advice
    is_replaced = spec.get("wait") is True and not spec.get("kubeConfig")
    for position, entry in enumerate(list_at(spec, "healthChecks") if is_replaced else ()):
        named, group = Reference.read(entry, ""), (text_at(entry, "apiVersion") or "apps/v1").rpartition("/")[0]
        copies = inventory.copies(inventory.key_for(group, *named))
        if copies and not any(owner.declaration is holder for each in copies for owner in each.owner.lineage()):
            message = msg(
                "{} ignores its health check of {}, since it has {}", holder.title, copies[0].title, "wait: true"
            )
            advice = msg("add Kustomization {} to {}, or remove {}", copies[0].owner.id, "dependsOn", "wait")
            yield ("spec", "healthChecks", position, "name"), str(named), message, advice


RULE = Rule("ignored-health-check", msg("Flux reports as ready what it never checked."), cluster=check)
