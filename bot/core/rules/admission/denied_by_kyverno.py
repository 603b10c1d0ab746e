"""An enforcing Kyverno policy of the cluster denies an object, or the pods that a workload will make.

preflux runs ClusterPolicy, Policy, ValidatingPolicy and NamespacedValidatingPolicy, with their exceptions and the rules
that Kyverno generates for workloads. It is a warning if a mutation may cure the fault, if Kyverno's own installation is
not in Git, or if the object may exist already, since Kyverno lets such an object keep its fault. What needs the cluster
or a registry is listed as not checked: `apiCall`, `imageRegistry`, `verifyImages`, `subjects`, `roles` and the
functions for time. Rules that only audit are not run. A deletion is judged only by a rule that names `DELETE`.

preflux does not run ImageValidatingPolicy, `validate.manifests`, `validate.assert` or a `$(./reference)`. A `context`
may read ConfigMaps in Git. A variable with no value gives a warning. Kyverno's resource filters and webhook selectors
come from its rendered ConfigMap, else from its release's values, else from its chart's defaults.

Bad:

    # apps/kyverno.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: kyverno, namespace: kube-system}
    data: {resourceFilters: "[*/*,kube-system,*]"}

    # apps/policy.yaml
    apiVersion: kyverno.io/v1
    kind: ClusterPolicy
    metadata: {name: no-latest}
    spec:
      rules:
        - name: pinned
          match: {any: [{resources: {kinds: [Pod]}}]}
          validate:
            failureAction: Enforce
            message: Pin the image to a version.
            pattern: {spec: {containers: [{image: "!*:latest"}]}}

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
              image: example.com/web:latest  # <- error

Good:

    @@ apps/web.yaml
    -          image: example.com/web:latest
    +          image: example.com/web:1.4.2
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.memo import once_for_each
from bot.core.message import msg
from bot.core.model.change import ClusterChange
from bot.core.model.inventory import inventory_of
from bot.core.rules.admission.support.denials import BoundPolicy
from bot.core.rules.admission.support.policy_findings import findings_in_cluster, findings_of_change
from bot.core.rules.finding import Finding
from bot.core.rules.rule import Rule

_KINDS = (
    *(("kyverno.io", kind) for kind in ("ClusterPolicy", "Policy")),
    *(("policies.kyverno.io", f"{scope}{of}ValidatingPolicy") for scope in ("", "Namespaced") for of in ("", "Image")),
)


def check(cluster: Cluster, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    return findings_in_cluster(_rules, cluster, fleet, base)


def check_change(change: ClusterChange) -> Iterator[Finding]:
    return findings_of_change(_rules(change.after.cluster), change)


@once_for_each
def _rules(cluster: Cluster) -> list[BoundPolicy]:
    inventory = inventory_of(cluster)
    policies = [it for kind in _KINDS for it in inventory.of_kind(*kind) if it.is_applied and it.is_local]
    if not policies:
        return []
    from bot.core.rules.admission.support.kyverno_policies import bound_rules  # most clusters have no Kyverno

    return list(bound_rules(list({inventory.key(each): each for each in policies}.values()), cluster))


RULE = Rule(
    "denied-by-kyverno",
    msg("Kyverno's webhook runs the cluster's policies on each object that the API server is sent."),
    cluster_with_base=check,
    change=check_change,
)
