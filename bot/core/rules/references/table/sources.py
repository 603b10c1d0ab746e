"""The certificates, proxies and signing keys of Flux's objects, and the repositories that a GitRepository includes."""

from __future__ import annotations

from bot.core.flux.helm.release import FLUX_HELM
from bot.core.flux.objects import FLUX_KUSTOMIZE, FLUX_SOURCES
from bot.core.model.flux_objects import FLUX_IMAGES
from bot.core.rules.finding import Consequence
from bot.core.rules.references.table.flux import credential
from bot.core.rules.references.table.row import OutsideGit, RefField, in_group

_GIT, _OCI, _HELM, _CHART, _BUCKET = in_group(
    FLUX_SOURCES, "GitRepository", "OCIRepository", "HelmRepository", "HelmChart", "Bucket"
)
_IMAGES, _AUTOMATION = in_group(FLUX_IMAGES, "ImageRepository", "ImageUpdateAutomation")
_RELEASE = f"HelmRelease.{FLUX_HELM}"


ROWS: tuple[RefField, ...] = (
    credential((_OCI, _HELM, _BUCKET, _IMAGES), "spec.certSecretRef.name"),
    credential((_GIT, _OCI, _BUCKET, _IMAGES), "spec.proxySecretRef.name"),
    credential((_GIT, _OCI, _CHART), "spec.verify.secretRef.name"),
    credential(_OCI, "spec.verify.trustedRootSecretRef.name"),
    credential(_BUCKET, "spec.sts.secretRef.name", "spec.sts.certSecretRef.name"),
    credential(_AUTOMATION, "spec.git.commit.signingKey.secretRef.name"),
    credential(_RELEASE, *(f"spec.chart.spec.{each}.name" for each in ("certSecretRef", "proxySecretRef"))),
    credential(_RELEASE, "spec.chart.spec.verify.secretRef.name"),
    RefField(
        "Provider.notification.toolkit.fluxcd.io",
        ("spec.certSecretRef.name", "spec.proxySecretRef.name"),
        ("Secret",),
        OutsideGit.USUALLY,
        Consequence.MISTAKE,
        "{} will send no notification",
    ),
    RefField(
        (_RELEASE, f"Kustomization.{FLUX_KUSTOMIZE}"),
        ("spec.kubeConfig.configMapRef.name",),
        ("ConfigMap",),
        OutsideGit.OFTEN,
    ),
    RefField(_GIT, ("spec.include[].repository.name",), (_GIT,), OutsideGit.RARELY),
)
