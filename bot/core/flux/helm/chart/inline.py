"""From Flux 2.10, a HelmRelease may hold the spec of an OCIRepository in place of a HelmChart's."""

from __future__ import annotations

from bot.core.flux.artifact.addresses import ref_forms
from bot.core.flux.objects import FLUX_SOURCES, Object
from bot.core.source.values import Field, mapping_at, value_at

_CHART_LAYER = {"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "operation": "copy"}
# The two kinds share one schema, so the API server fills these in for both.
_HELM_CHART_DEFAULTS = ("version", "reconcileStrategy")


def inline_source(release: Object) -> Object | None:
    """From Flux 2.10, a HelmRelease may hold an OCIRepository's spec. This is what helm-controller makes of it."""
    if value_at(release.data, "spec", "chart", "kind") != "OCIRepository":
        return None
    written = mapping_at(release.data, "spec", "chart", "spec")
    spec = {key: value for key, value in written.items() if key not in _HELM_CHART_DEFAULTS}
    data = {
        "apiVersion": f"{FLUX_SOURCES}/v1",
        "kind": "OCIRepository",
        "metadata": {"name": f"{release.namespace}-{release.name}", "namespace": release.namespace},
        "spec": {"layerSelector": _CHART_LAYER} | spec,
    }
    return Object(data, release.owner, release.position, release.in_doubt)


def version_field(release: Object) -> Field:
    """The field of a HelmRelease that chooses its chart's version."""
    if source := inline_source(release):
        spec = source.data["spec"]
        form = next((form for form in ref_forms(spec) if value_at(spec, "ref", form)), None)
        return ("spec", "chart", "spec", *(("ref", form) if form else ("url",)))
    has_reference = "chartRef" in mapping_at(release.data, "spec")
    return ("spec", "chartRef") if has_reference else ("spec", "chart", "spec", "version")
