"""A pod breaks the Pod Security level that its Namespace enforces, so the cluster will not create it.

A bare Pod fails the apply. A workload is applied, and no pod is ever made. The level is judged at the Namespace's
`enforce-version`, or else at the cluster's version. A change that tightens it gets one finding, at the label. Taking
the label `privileged` away is a warning, since a cluster may enforce `baseline` by default, as Talos does.

It is a warning where the cluster may exempt the pod (in `kube-system`, or in a sandbox such as gVisor), or where
something may mutate it. The fix adds what `restricted` demands, to the manifest or the chart's values. It is unsafe
unless the manifest shows that it does no harm, since a program may need root, a capability or a system call.
Injected sidecars, the pods of operators and a cluster's default level are not judged.

Bad:

    # apps/namespace.yaml
    apiVersion: v1
    kind: Namespace
    metadata:
      name: shop
      labels: {pod-security.kubernetes.io/enforce: restricted}

    # apps/web.yaml
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: shop}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers:
            - name: web
              image: example.com/web:1
              securityContext:  # <- error, fixable
                runAsNonRoot: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}

Good:

    @@ apps/web.yaml
                 capabilities: {drop: [ALL]}
    +            seccompProfile:
    +              type: RuntimeDefault
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.message import msg
from bot.core.model.change import ClusterChange
from bot.core.model.inventory import inventory_of
from bot.core.rules.finding import Finding
from bot.core.rules.rule import Rule
from bot.core.source.values import value_at

_LEVEL = ("metadata", "labels", "pod-security.kubernetes.io/enforce")


def check(cluster: Cluster, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    namespaces = inventory_of(cluster).of_kind("", "Namespace")
    if any(value_at(each.data, *_LEVEL) not in (None, "privileged") for each in namespaces):
        from bot.core.rules.admission.support.security_levels import level_findings  # most clusters enforce no level

        yield from level_findings(cluster, fleet, base)


def check_change(change: ClusterChange) -> Iterator[Finding]:
    were_free = (new for old, new in change.edited if value_at(old.data, *_LEVEL) == "privileged")
    if bare := [each for each in were_free if each.kind == "Namespace" and value_at(each.data, *_LEVEL) is None]:
        from bot.core.rules.admission.support.security_levels import lost_privileges

        yield from lost_privileges(bare, change.after.cluster, change.after.fleet)


RULE = Rule(
    "denied-by-pod-security",
    msg("The API server makes no pod that breaks the level of its Namespace."),
    cluster_with_base=check,
    change=check_change,
)
