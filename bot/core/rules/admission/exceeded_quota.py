"""An object does not fit the ResourceQuota of its namespace, so the cluster refuses it or its pods.

That is so if a container lacks a request or a limit that the quota counts and no LimitRange fills in, if one object
alone needs more than the quota, or if all that Git declares needs more. That sum is the least that is certain: it
leaves out DaemonSets, Jobs, hooks and rolling updates, and takes an autoscaler's minimum. Scopes count.

It is a warning if the workload has no replicas, or if a VerticalPodAutoscaler or a LimitRange that preflux could not
see may give it other amounts. Injected sidecars and the pods of operators are not counted.

Bad:

    # apps/quota.yaml
    apiVersion: v1
    kind: ResourceQuota
    metadata: {name: team, namespace: default}
    spec:
      hard: {requests.memory: 16Gi}

    # apps/web.yaml
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: default}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers:
            - name: web  # <- error
              image: example.com/web:1

Good:

    @@ apps/web.yaml
               image: example.com/web:1
    +          resources: {requests: {memory: 1Gi}}
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.message import msg
from bot.core.model.inventory import inventory_of
from bot.core.rules.finding import Finding
from bot.core.rules.rule import Rule
from bot.core.source.values import value_at


def check(cluster: Cluster, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    if not all(map(_is_of_flux, inventory_of(cluster).of_kind("", "ResourceQuota"))):
        from bot.core.rules.admission.support.quota_usage import quota_findings  # most clusters have none

        yield from quota_findings(cluster, fleet, base)


def _is_of_flux(quota: Object) -> bool:
    """Flux ships a quota that is never reached, since GKE allows a critical priority only where one covers it."""
    return quota.name.startswith("critical-pods") and value_at(quota.data, "spec", "hard") == {"pods": "1000"}


RULE = Rule(
    "exceeded-quota", msg("The API server refuses what a ResourceQuota has no room for."), cluster_with_base=check
)
