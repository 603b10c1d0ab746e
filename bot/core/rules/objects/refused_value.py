"""The Kubernetes API server refuses a value, such as a port name that is too long or a request above its limit.

This covers the names of containers, ports and volumes, port numbers, probes, environment variables, requests above
limits, Services, Ingresses, storage, RBAC, the keys and sizes of ConfigMaps and Secrets, autoscalers, network policies,
disruption budgets, quotas, webhooks and CustomResourceDefinitions. No schema shows these rules, so schema checkers
pass such a manifest. Where a patch sets one of two fields that exclude each other, such as `value` and `valueFrom`, the
fix has it clear the other.

It is a warning where only some clusters refuse the value: a node port outside the usual range, or what a feature gate
allows. Kubernetes checks a StatefulSet's pods from 1.34 on, and before that fails to create them, so a fault there is a
warning where the settings state an older version.

Bad:

    # apps/service.yaml
    apiVersion: v1
    kind: Service
    metadata:
      name: web
      namespace: default
    spec:
      ports:
        - port: 80
          targetPort: "8080"  # <- error, fixable

Good:

    @@ apps/service.yaml
    -      targetPort: "8080"
    +      targetPort: 8080
"""

from __future__ import annotations

from bot.core.kube.violation import Topic
from bot.core.message import msg
from bot.core.rules.objects.support.built_in_findings import check_for
from bot.core.rules.rule import Rule

RULE = Rule(
    "refused-value", msg("The API server checks values by rules that no schema shows."), invalid=check_for(Topic.OTHER)
)
