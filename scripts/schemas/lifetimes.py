"""Which releases serve each API version of each kind."""

from __future__ import annotations

from bot.core.source.values import Data
from scripts.schemas.kubernetes import kinds_of

_IMAGE_KINDS = "ImagePolicy ImageRepository ImageUpdateAutomation"
_SOURCE_KINDS = "Bucket GitRepository HelmChart HelmRepository"
_RBAC_KINDS = "ClusterRole ClusterRoleBinding Role RoleBinding"

# API version, kinds, the first minor release that serves them (0: any) and the first that does not.
_GONE_BEFORE_THE_OLDEST_SCHEMAS = [
    ("admissionregistration.k8s.io/v1beta1", "MutatingWebhookConfiguration ValidatingWebhookConfiguration", 0, 22),
    ("apiextensions.k8s.io/v1beta1", "CustomResourceDefinition", 0, 22),
    ("apiregistration.k8s.io/v1beta1", "APIService", 0, 22),
    ("apps/v1beta1", "ControllerRevision Deployment StatefulSet", 0, 16),
    ("apps/v1beta2", "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet", 0, 16),
    ("auditregistration.k8s.io/v1alpha1", "AuditSink", 0, 19),
    ("autoscaling/v2beta1", "HorizontalPodAutoscaler", 0, 25),
    ("batch/v1beta1", "CronJob", 0, 25),
    ("certificates.k8s.io/v1beta1", "CertificateSigningRequest", 0, 22),
    ("coordination.k8s.io/v1beta1", "Lease", 0, 22),
    ("discovery.k8s.io/v1beta1", "EndpointSlice", 0, 25),
    ("events.k8s.io/v1beta1", "Event", 0, 25),
    ("extensions/v1beta1", "DaemonSet Deployment NetworkPolicy PodSecurityPolicy ReplicaSet", 0, 16),
    ("extensions/v1beta1", "Ingress", 0, 22),
    ("networking.k8s.io/v1beta1", "Ingress IngressClass", 0, 22),
    ("node.k8s.io/v1beta1", "RuntimeClass", 0, 25),
    ("policy/v1beta1", "PodDisruptionBudget PodSecurityPolicy", 0, 25),
    ("rbac.authorization.k8s.io/v1beta1", _RBAC_KINDS, 0, 22),
    ("scheduling.k8s.io/v1beta1", "PriorityClass", 0, 22),
    ("settings.k8s.io/v1alpha1", "PodPreset", 0, 20),
    ("storage.k8s.io/v1beta1", "CSIDriver CSINode StorageClass VolumeAttachment", 0, 22),
]
# The same, in minor releases of Flux 2.
_FLUX = [
    ("helm.toolkit.fluxcd.io/v2", "HelmRelease", 3, None),
    ("helm.toolkit.fluxcd.io/v2beta1", "HelmRelease", 0, 7),
    ("helm.toolkit.fluxcd.io/v2beta2", "HelmRelease", 2, 8),
    ("image.toolkit.fluxcd.io/v1", _IMAGE_KINDS, 7, None),
    ("image.toolkit.fluxcd.io/v1beta1", _IMAGE_KINDS, 0, 7),
    ("image.toolkit.fluxcd.io/v1beta2", "ImagePolicy ImageRepository", 0, 9),
    ("image.toolkit.fluxcd.io/v1beta2", "ImageUpdateAutomation", 3, 9),
    ("kustomize.toolkit.fluxcd.io/v1", "Kustomization", 0, None),
    ("kustomize.toolkit.fluxcd.io/v1beta1", "Kustomization", 0, 7),
    ("kustomize.toolkit.fluxcd.io/v1beta2", "Kustomization", 0, 8),
    ("notification.toolkit.fluxcd.io/v1", "Alert Provider", 10, None),
    ("notification.toolkit.fluxcd.io/v1", "Receiver", 0, None),
    ("notification.toolkit.fluxcd.io/v1beta1", "Alert Provider Receiver", 0, 7),
    ("notification.toolkit.fluxcd.io/v1beta2", "Alert Provider Receiver", 0, 9),
    ("notification.toolkit.fluxcd.io/v1beta3", "Alert Provider", 2, None),
    ("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", 7, None),
    ("source.toolkit.fluxcd.io/v1", "Bucket", 4, None),
    ("source.toolkit.fluxcd.io/v1", "ExternalArtifact", 7, None),
    ("source.toolkit.fluxcd.io/v1", "GitRepository", 0, None),
    ("source.toolkit.fluxcd.io/v1", "HelmChart HelmRepository", 3, None),
    ("source.toolkit.fluxcd.io/v1", "OCIRepository", 6, None),
    ("source.toolkit.fluxcd.io/v1beta1", _SOURCE_KINDS, 0, 7),
    ("source.toolkit.fluxcd.io/v1beta2", f"{_SOURCE_KINDS} OCIRepository", 0, 8),
]


def lifetimes(releases: dict[int, Data], scopes: Data) -> Data:
    """`releases` holds the definitions of each minor release of Kubernetes."""
    found: Data = {}
    for api_version, kinds, since, until in [*_GONE_BEFORE_THE_OLDEST_SCHEMAS, *_FLUX]:
        found.setdefault(api_version, {}).update(dict.fromkeys(kinds.split(), (since, until)))
    serving: dict[tuple[str, str], list[int]] = {}
    for release, definitions in sorted(releases.items()):
        for node in definitions.values():
            for key in kinds_of(node, scopes):
                serving.setdefault(key, []).append(release)
    for (api_version, kind), minors in serving.items():
        since, until = minors[0], minors[-1] + 1
        lifetime = since if since > min(releases) else 0, until if until <= max(releases) else None
        found.setdefault(api_version, {})[kind] = lifetime
    return found
