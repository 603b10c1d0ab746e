"""A pod or a volume claim asks for more or less than a LimitRange of its namespace allows, so it is refused.

preflux checks `min`, `max` and `maxLimitRequestRatio`, once the range's defaults are filled in. A request above the
default limit is refused too. A change that tightens the range gets one finding, at the bound. It is a warning if the
workload has no replicas, or if something may give it other amounts, as a VerticalPodAutoscaler does.

Bad:

    # apps/limits.yaml
    apiVersion: v1
    kind: LimitRange
    metadata: {name: team, namespace: default}
    spec:
      limits:
        - type: Container
          default: {memory: 512Mi}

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
            - name: web
              image: example.com/web:1
              resources:
                requests: {memory: 1Gi}  # <- error

Good:

    @@ apps/web.yaml
                 requests: {memory: 1Gi}
    +            limits: {memory: 1Gi}
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.message import msg
from bot.core.model.inventory import inventory_of
from bot.core.rules.finding import Finding
from bot.core.rules.rule import Rule


def check(cluster: Cluster, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    if inventory_of(cluster).of_kind("", "LimitRange"):
        from bot.core.rules.admission.support.amounts import range_findings  # most clusters have none

        yield from range_findings(cluster, fleet, base)


RULE = Rule(
    "outside-limit-range",
    msg("The API server refuses a pod or a claim that is outside a LimitRange."),
    cluster_with_base=check,
)
