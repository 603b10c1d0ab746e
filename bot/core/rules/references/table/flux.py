"""The fields in which Flux's own objects name others."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import LiteralString

from msgspec.structs import replace

from bot.core.flux.helm.release import FLUX_HELM
from bot.core.flux.objects import FLUX_KUSTOMIZE, FLUX_SOURCES, Object
from bot.core.flux.resource_sets.member import OPERATOR
from bot.core.model.flux_objects import (
    FLUX_EXTENSIONS,
    FLUX_IMAGES,
    FLUX_NOTIFICATIONS,
    reads_health_checks,
)
from bot.core.rules.finding import Consequence
from bot.core.rules.references.table.row import OutsideGit, RefField, in_group
from bot.core.source.values import Data, text_at

SOURCE_KINDS = ("GitRepository", "OCIRepository", "HelmRepository", "HelmChart", "Bucket", "ExternalArtifact")
_KUSTOMIZATION, _RELEASE = f"Kustomization.{FLUX_KUSTOMIZE}", f"HelmRelease.{FLUX_HELM}"
_IMAGE_REPOSITORY, _IMAGE_POLICY, _IMAGE_UPDATE = in_group(
    FLUX_IMAGES, "ImageRepository", "ImagePolicy", "ImageUpdateAutomation"
)
_ALERT, _PROVIDER, _RECEIVER = in_group(FLUX_NOTIFICATIONS, "Alert", "Provider", "Receiver")
_SOURCES = in_group(FLUX_SOURCES, *SOURCE_KINDS)
_REMOTE_SOURCES = in_group(FLUX_SOURCES, "GitRepository", "OCIRepository", "HelmRepository", "Bucket")
_WATCHED = (*_SOURCES, _KUSTOMIZATION, _RELEASE, _IMAGE_REPOSITORY, _IMAGE_POLICY, _IMAGE_UPDATE)
_CHART_SOURCES = ("HelmRepository", "GitRepository", "Bucket")
_TIMES_OUT = "health check failed: timeout waiting for: [{kind}/{namespace}/{name} status: 'NotFound']"
_SILENT: LiteralString = "{} will send no notification"
_WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet")

CONFUSED_KINDS = (_SOURCES, (_KUSTOMIZATION, _RELEASE), ("ConfigMap", "Secret"), in_group("apps", *_WORKLOADS))
"""People often write one kind of such a set for another."""


def _needed(holder: str, path: str, flux_says: str, *targets: str, crosses_namespaces: bool = True) -> RefField:
    return RefField(
        holder, (path,), targets, OutsideGit.RARELY, crosses_namespaces=crosses_namespaces, flux_says=flux_says
    )


def _source(holder: str, path: str, *kinds: str, crosses_namespaces: bool = True) -> RefField:
    flux_says = '{kind}.source.toolkit.fluxcd.io "{name}" not found'
    return _needed(holder, path, flux_says, *in_group(FLUX_SOURCES, *kinds), crosses_namespaces=crosses_namespaces)


def _data(holder: str, path: str, flux_says: str) -> RefField:
    return RefField(holder, (path,), ("ConfigMap", "Secret"), OutsideGit.OFTEN, flux_says=flux_says)


def _awaited(holder: str, path: str, flux_says: str, default_group: str | None = None) -> Iterator[RefField]:
    """The rows for a health check or a dependency, whose target may be of any kind and has no default namespace."""
    for outside_git in (OutsideGit.RARELY, OutsideGit.OFTEN):
        yield RefField(
            holder,
            (path,),
            (),
            outside_git,
            crosses_namespaces=True,
            flux_says=flux_says,
            default_group=default_group,
            when=partial(_is_awaited, outside_git),
            namespace=lambda *_: "",
        )


def _is_awaited(outside_git: OutsideGit, holder: Object, entry: Data) -> bool:
    """Whether the holder waits for this entry, and the entry belongs to the row with that `outside_git`.

    Flux's objects and workloads are usually in Git. Workloads in `kube-system` and the like often predate Flux.
    """
    is_workload = entry.get("kind") in _WORKLOADS and not text_at(entry, "namespace").endswith("-system")
    is_in_git = is_workload or ".fluxcd.io/" in text_at(entry, "apiVersion")  # a FluxInstance is often from a chart
    is_read = not holder.is_flux_kustomization or reads_health_checks(holder)
    return is_read and is_in_git == (outside_git is OutsideGit.RARELY)


def credential(holder: str | tuple[str, ...], *paths: str) -> RefField:
    return RefField(holder, paths, ("Secret",), OutsideGit.USUALLY, flux_says='secrets "{name}" not found')


def _watched(holder: str, path: str) -> RefField:
    """The row for what an Alert or a Receiver watches. If that is absent, only a notification is lost."""
    outcome: LiteralString = "this entry of {} will do nothing"
    return RefField(holder, (path,), _WATCHED, OutsideGit.OFTEN, Consequence.MISTAKE, outcome, crosses_namespaces=True)


ROWS: tuple[RefField, ...] = (
    _source(_KUSTOMIZATION, "spec.sourceRef.name", "GitRepository", "OCIRepository", "Bucket", "ExternalArtifact"),
    _needed(_KUSTOMIZATION, "spec.dependsOn[].name", "dependency '{namespace}/{name}' not found", _KUSTOMIZATION),
    _data(_KUSTOMIZATION, "spec.postBuild.substituteFrom[].name", "substitute from '{kind}/{name}' error: not found"),
    credential(_KUSTOMIZATION, "spec.decryption.secretRef.name", "spec.kubeConfig.secretRef.name"),
    *_awaited(_KUSTOMIZATION, "spec.healthChecks[].name", _TIMES_OUT, default_group="apps"),
    *_awaited(f"ResourceSet.{OPERATOR}", "spec.dependsOn[].name", "dependency {kind}/{namespace}/{name} not found"),
    _source(_RELEASE, "spec.chart.spec.sourceRef.name", *_CHART_SOURCES),
    _source(_RELEASE, "spec.chartRef.name", "OCIRepository", "HelmChart", "ExternalArtifact"),
    _needed(_RELEASE, "spec.dependsOn[].name", "unable to get '{namespace}/{name}' dependency", _RELEASE),
    replace(
        _data(
            _RELEASE, "spec.valuesFrom[].name", "could not resolve {kind} chart values reference '{namespace}/{name}'"
        ),
        key="valuesKey",
        default_key="values.yaml",
    ),
    credential(_RELEASE, "spec.chart.spec.secretRef.name", "spec.kubeConfig.secretRef.name"),
    credential((*_REMOTE_SOURCES, _IMAGE_REPOSITORY, _RECEIVER), "spec.secretRef.name"),
    _source(f"HelmChart.{FLUX_SOURCES}", "spec.sourceRef.name", *_CHART_SOURCES, crosses_namespaces=False),
    _source(f"ArtifactGenerator.{FLUX_EXTENSIONS}", "spec.sources[].name", *SOURCE_KINDS),
    _needed(_IMAGE_POLICY, "spec.imageRepositoryRef.name", '{kind} "{name}" not found', _IMAGE_REPOSITORY),
    _source(_IMAGE_UPDATE, "spec.sourceRef.name", "GitRepository"),
    RefField(_ALERT, ("spec.providerRef.name",), (_PROVIDER,), OutsideGit.OFTEN, Consequence.MISTAKE, _SILENT),
    _watched(_ALERT, "spec.eventSources[].name"),
    RefField(_PROVIDER, ("spec.secretRef.name",), ("Secret",), OutsideGit.USUALLY, Consequence.MISTAKE, _SILENT),
    _watched(_RECEIVER, "spec.resources[].name"),
)

# These two rows are for `undefined-namespace`, and not for `missing-reference`.
_NO_NAMESPACE = 'namespaces "{name}" not found'
OWN_NAMESPACE = RefField(
    "", ("metadata.namespace",), ("Namespace",), OutsideGit.OFTEN, Consequence.FAILURE, "", flux_says=_NO_NAMESPACE
)
RELEASE_NAMESPACES = RefField(
    _RELEASE,
    ("spec.targetNamespace", "spec.storageNamespace"),
    ("Namespace",),
    OutsideGit.OFTEN,
    flux_says=_NO_NAMESPACE,
)
