"""What the API server's own validation would say of an object, once Flux has dropped its unknown fields."""

from __future__ import annotations

from collections.abc import Callable

from msgspec.structs import replace

from bot.core.passes import remembers_passes
from bot.core.prose import say
from bot.core.rules.server.checks import (
    autoscalers,
    config,
    definitions,
    ingresses,
    jobs,
    namespaces,
    network_policies,
    pods,
    policies,
    rbac,
    services,
    storage,
    webhooks,
    workloads,
)
from bot.core.rules.server.checks.metadata import finalizers_of_core_kind, object_metadata
from bot.core.rules.server.checks.part import Part, Refusals
from bot.core.rules.server.checks.refusal import Refusal
from bot.core.schemas.fit import is_marked, may_be_partial
from bot.core.schemas.shape import is_known_key
from bot.core.source.values import Data, Field, mapping_at, text_at

__all__ = ["Refusal", "complaints", "refusals"]

_CHECKS: dict[str, dict[str, Callable[[Part], Refusals]]] = {
    "v1": {
        "ConfigMap": config.config_map,
        "Endpoints": services.endpoints,
        "LimitRange": policies.limit_range,
        "Namespace": namespaces.namespace,
        "PersistentVolume": storage.persistent_volume,
        "PersistentVolumeClaim": storage.claim,
        "Pod": pods.pod,
        "ResourceQuota": policies.quota,
        "Secret": config.secret,
        "Service": services.service,
    },
    "admissionregistration.k8s.io/v1": {
        "MutatingWebhookConfiguration": webhooks.webhook_configuration,
        "ValidatingWebhookConfiguration": webhooks.webhook_configuration,
    },
    "apiextensions.k8s.io/v1": {"CustomResourceDefinition": definitions.definition},
    "apiregistration.k8s.io/v1": {"APIService": definitions.api_service},
    "apps/v1": {
        "DaemonSet": workloads.daemon_set,
        "Deployment": workloads.deployment,
        "ReplicaSet": workloads.replica_set,
        "StatefulSet": workloads.stateful_set,
    },
    "autoscaling/v1": {"HorizontalPodAutoscaler": autoscalers.autoscaler_v1},
    "autoscaling/v2": {"HorizontalPodAutoscaler": autoscalers.autoscaler_v2},
    "batch/v1": {"CronJob": jobs.cron_job, "Job": jobs.job},
    "networking.k8s.io/v1": {
        "Ingress": ingresses.ingress,
        "IngressClass": ingresses.ingress_class,
        "NetworkPolicy": network_policies.network_policy,
    },
    "node.k8s.io/v1": {"RuntimeClass": policies.runtime_class},
    "policy/v1": {"PodDisruptionBudget": policies.disruption_budget},
    "rbac.authorization.k8s.io/v1": {
        "ClusterRole": rbac.role,
        "ClusterRoleBinding": rbac.binding,
        "Role": rbac.role,
        "RoleBinding": rbac.binding,
    },
    "scheduling.k8s.io/v1": {"PriorityClass": policies.priority_class},
    "storage.k8s.io/v1": {"StorageClass": storage.storage_class},
}
_PREINSTALLED = ("coredns", "kube-dns", "kube-proxy", "aws-node")


def refusals(data: Data) -> list[Refusal]:
    """Those that prove an error. Some of them a schema shows too."""
    return [each for each in complaints(data) if each.doubt is None]


@remembers_passes
def complaints(data: Data) -> list[Refusal]:
    """Also those that only some clusters make."""
    found: dict[tuple[Field, bool], Refusal] = {}
    for each in _validate(Part(data)):
        if (weighed := _allowing_for_the_unseen(each, data)) is not None:
            found.setdefault((each.field, each.is_about_key), _as_said(weighed, data))
    return list(found.values())


def _validate(root: Part) -> Refusals:
    api_version = root["apiVersion"].text
    yield from object_metadata(root["metadata"])
    if check := _CHECKS.get(api_version, {}).get(root["kind"].text):
        yield from check(root)
        if api_version in ("v1", "apps/v1", "batch/v1"):
            yield from finalizers_of_core_kind(root["metadata"])


def _allowing_for_the_unseen(refusal: Refusal, data: Data) -> Refusal | None:
    """What seems absent may stand under a key that a variable hides, or in a live object that this one adds to."""
    if (lacks := refusal.lacks) is None:
        return refusal
    if not all(is_known_key(key) for depth in range(len(lacks) + 1) for key in mapping_at(data, *lacks[:depth])):
        return None
    if is_marked(data, "ssa", "merge"):
        return None
    metadata = mapping_at(data, "metadata")
    is_preinstalled = metadata.get("namespace") == "kube-system" and metadata.get("name") in _PREINSTALLED
    if is_preinstalled or may_be_partial(data):
        return refusal.doubted(say("that is fine if the manifest only adds to an object that is made outside Git"))
    return refusal


def _as_said(refusal: Refusal, data: Data) -> Refusal:
    if refusal.verdict.value not in refusal.flux_says:  # it comes before validation
        return refusal
    kind = ".".join(filter(None, (text_at(data, "kind"), text_at(data, "apiVersion").rpartition("/")[0])))
    return replace(refusal, flux_says=f'{kind} "{text_at(data, "metadata", "name")}" is invalid: {refusal.flux_says}')
