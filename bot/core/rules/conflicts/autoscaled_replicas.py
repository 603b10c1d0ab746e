"""A workload sets `replicas` although an autoscaler scales it, so Flux keeps undoing the autoscaler's work.

Flux puts the stated number back at every interval, which stops the pods that the autoscaler added, or starts those that
it stopped. It covers HorizontalPodAutoscalers and KEDA's ScaledObjects. What a chart renders counts only if its
HelmRelease corrects drift. A workload is left alone if Flux is told to ignore the field, or if it is scaled to zero.

When the field is removed, Kubernetes scales the workload to one replica until the autoscaler next acts.

Bad:

    # apps/web.yaml
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: default}
    spec:
      replicas: 1  # <- warning, fixable
      selector:
        matchLabels: {app: web}
      template:
        metadata:
          labels: {app: web}
        spec:
          containers: [{name: web, image: example.com/web:1, resources: {requests: {cpu: 100m}}}]

    # apps/autoscaler.yaml
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: web, namespace: default}
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
      minReplicas: 3
      maxReplicas: 12

Good:

    @@ apps/web.yaml
    -  replicas: 1
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from bot.core.fixes.fields.editor import FieldEditor
from bot.core.fixes.fix import Fix
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import Object, shown
from bot.core.kube.violation import Remove
from bot.core.message import msg
from bot.core.model.inventory import inventory_of
from bot.core.rules.conflicts.claims import is_rewritten
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.rule import Rule
from bot.core.source.values import leaves, mapping_at, value_at

_REPLICAS = ("spec", "replicas")


class _Autoscaler(NamedTuple):
    group: str
    kind: str
    least: str
    most: str
    default_least: int


_AUTOSCALERS = (
    _Autoscaler("autoscaling", "HorizontalPodAutoscaler", "minReplicas", "maxReplicas", 1),
    _Autoscaler("keda.sh", "ScaledObject", "minReplicaCount", "maxReplicaCount", 0),
)


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    inventory = inventory_of(cluster)
    scalers = [(row, each) for row in _AUTOSCALERS for each in inventory.of_kind(row.group, row.kind)]
    for row, scaler in scalers:
        spec = mapping_at(scaler.data, "spec")
        target = mapping_at(spec, "scaleTargetRef")
        group, kind = (shown(target, "apiVersion") or "apps/").rpartition("/")[0], shown(target, "kind") or "Deployment"
        workload = inventory.get(inventory.key(scaler)._replace(group=group, kind=kind, name=shown(target, "name")))
        if workload is None or scaler.in_doubt or not scaler.is_applied or not _is_reset_by_flux(workload, cluster):
            continue
        replicas = value_at(workload.data, *_REPLICAS)
        has_fixed_size = spec.get(row.least, row.default_least) == spec.get(row.most)
        if type(replicas) is not int or replicas == 0 or has_fixed_size:
            continue
        yield Finding(
            Consequence.MISTAKE,
            msg("{} sets {}, although {} scales it", workload.title, "replicas", scaler.title),
            at_field(workload, _REPLICAS, fleet),
            workload.owner,
            workload.id,
            outcome=msg("whatever the load, Flux will keep scaling it back to {}", replicas),
            help=msg("remove {} from {}, and leave it to the autoscaler", "replicas", workload.title),
            fixes=() if isinstance(workload, ChartObject) else partial(_remove, workload, cluster, fleet),
        )


def _is_reset_by_flux(workload: Object, cluster: Cluster) -> bool:
    settings = workload.owner.spec
    if isinstance(workload, ChartObject):
        settings = mapping_at(workload.maker.data, "spec", "driftDetection")
        is_exempt = "helm.toolkit.fluxcd.io/driftDetection" in str(workload.data.get("metadata"))
        if settings.get("mode") != "enabled" or is_exempt:
            return False
    ignored = (path for field, path in leaves(settings.get("ignore")) if "paths" in field)
    return is_rewritten(workload, cluster) and not any(path in ("", "/spec", "/spec/replicas") for path in ignored)


def _remove(workload: Object, cluster: Cluster, fleet: Fleet) -> tuple[Fix, ...]:
    return FieldEditor(workload, cluster, fleet).joint_fix([Remove(_REPLICAS)])


RULE = Rule("autoscaled-replicas", msg("Flux and an autoscaler that set one field undo each other."), cluster=check)
