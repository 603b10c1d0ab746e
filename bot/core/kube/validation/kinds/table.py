"""The check of each built-in kind, by API version and kind."""

from __future__ import annotations

from collections.abc import Callable

from bot.core.kube.validation.kinds import config, extensions, networking, policies, storage, workloads
from bot.core.kube.validation.part import Part, Violations
from bot.core.kube.validation.pods.spec import pod
from bot.core.kube.validation.pods.volumes import claim_spec

CHECKS: dict[str, dict[str, Callable[[Part], Violations]]] = {
    "v1": {
        "ConfigMap": config.config_map,
        "Endpoints": networking.endpoints,
        "LimitRange": policies.limit_range,
        "Namespace": policies.namespace,
        "PersistentVolume": storage.persistent_volume,
        "PersistentVolumeClaim": lambda root: claim_spec(root["spec"]),
        "Pod": pod,
        "ResourceQuota": policies.quota,
        "Secret": config.secret,
        "Service": networking.service,
    },
    "admissionregistration.k8s.io/v1": {
        "MutatingWebhookConfiguration": extensions.webhook_configuration,
        "ValidatingWebhookConfiguration": extensions.webhook_configuration,
    },
    "apiextensions.k8s.io/v1": {"CustomResourceDefinition": extensions.definition},
    "apiregistration.k8s.io/v1": {"APIService": extensions.api_service},
    "apps/v1": {
        "DaemonSet": workloads.daemon_set,
        "Deployment": workloads.deployment,
        "ReplicaSet": workloads.replica_set,
        "StatefulSet": workloads.stateful_set,
    },
    "autoscaling/v1": {"HorizontalPodAutoscaler": workloads.autoscaler_v1},
    "autoscaling/v2": {"HorizontalPodAutoscaler": workloads.autoscaler_v2},
    "batch/v1": {"CronJob": workloads.cron_job, "Job": workloads.job},
    "networking.k8s.io/v1": {
        "Ingress": networking.ingress,
        "IngressClass": networking.ingress_class,
        "NetworkPolicy": networking.network_policy,
    },
    "node.k8s.io/v1": {"RuntimeClass": policies.runtime_class},
    "policy/v1": {"PodDisruptionBudget": policies.disruption_budget},
    "rbac.authorization.k8s.io/v1": {
        "ClusterRole": policies.role,
        "ClusterRoleBinding": policies.binding,
        "Role": policies.role,
        "RoleBinding": policies.binding,
    },
    "scheduling.k8s.io/v1": {"PriorityClass": policies.priority_class},
    "storage.k8s.io/v1": {"StorageClass": storage.storage_class},
}
