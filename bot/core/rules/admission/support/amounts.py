"""The amounts that a LimitRange refuses, and why a pod may have other requests and limits than Git shows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.admission.limit_ranges import out_of_range
from bot.core.kube.admission.reason import Reason
from bot.core.kube.schemas.releases import KUBERNETES
from bot.core.memo import once_for_each
from bot.core.message import Message, msg
from bot.core.model.admission import Admitted, admission_of
from bot.core.model.inventory import inventory_of, is_applied_here
from bot.core.model.mutations import may_ask_for_sidecar
from bot.core.model.pods import POD_TEMPLATES
from bot.core.rules.admission.support.refusals import CLAIM, Refusal, applied_in, findings_for, with_claims
from bot.core.rules.finding import Finding
from bot.core.source.values import Field, Unknown, has, list_at, mapping_at, text_at, value_at, values_at

_FIRST_WITH_POD_RESOURCES = (1, 34)
_MAKERS = ("ClusterPolicy", "Policy", "GeneratingPolicy", "NamespacedGeneratingPolicy", "Tenant", "TenantResource")


def range_findings(cluster: Cluster, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    return findings_for(_refusals, cluster, fleet, base)


def _refusals(cluster: Cluster) -> Iterator[Refusal]:
    namespaces = {each.namespace for each in inventory_of(cluster).of_kind("", "LimitRange")}
    for rendered in applied_in(cluster, namespaces, [*POD_TEMPLATES, ("", CLAIM)]):
        for admitted in (each for each in with_claims(rendered, cluster) if each.kind in ("Pod", CLAIM)):
            written, found = mapping_at(rendered.data, *admitted.field_in_source(("spec",))), []
            for limits in admission_of(cluster).limit_ranges(admitted.namespace):
                if reasons := doubted_reasons(out_of_range(admitted.data, limits.data, written), admitted, cluster):
                    refusal = Refusal(admitted, limits.source, limits.source.title, reasons)
                    found.append(replace(refusal, spares_existing=rendered.kind != CLAIM))
            yield from sorted(found, key=lambda it: all(each.doubt or each.is_unknown for each in it.reasons))[:1]


def doubted_reasons(reasons: Iterable[Reason], admitted: Admitted, cluster: Cluster) -> list[Reason]:
    return [each._replace(doubt=_doubt(each, admitted, cluster)) for each in reasons]


def _doubt(reason: Reason, pod: Admitted, cluster: Cluster) -> Message | None:
    if pod.kind != "Pod" or "resources" not in reason.field:
        return None
    may_be_old = cluster.installation.releases.oldest(KUBERNETES) < _FIRST_WITH_POD_RESOURCES
    if may_be_old and value_at(pod.data, "spec", "resources"):
        return msg("before Kubernetes 1.34, the API server drops a pod's own {}", "resources")
    is_upper_bound = "max" in reason.setting and value_at(pod.data, *reason.field) is not None
    if " per Pod " in reason.said and not is_upper_bound and may_ask_for_sidecar(pod):
        return msg("a sidecar may be injected, whose amounts count too")
    fields = [reason.field]
    if "default" in reason.setting or "maxLimitRequestRatio" in reason.setting:
        fields = [(*reason.field[:-2], side, reason.field[-1]) for side in ("requests", "limits")]
    defaulted = (each for each in fields if not has(pod.source.data, pod.field_in_source(each)))
    return next(filter(None, (_doubt_of_default(each, pod, cluster) for each in defaulted)), None)


def _doubt_of_default(field: Field, pod: Admitted, cluster: Cluster) -> Message | None:
    """For an amount that the manifest leaves to the namespace's LimitRanges."""
    key, inventory = "default" if field[-2] == "limits" else "defaultRequest", inventory_of(cluster)
    ranges = admission_of(cluster).limit_ranges(pod.namespace)
    hidden = next((each.source for each in ranges if _may_hide_default(each.source, str(field[-1]))), None)
    if hidden and value_at(pod.data, *field) is None:
        return msg("a part of {} is not known, and may give it a default", hidden.title)
    given = (value_at(it, field[-1]) for each in ranges for _, it in values_at(each.data, f"spec.limits[].{key}"))
    if len(defaults := {str(each) for each in given if each is not None}) > 1:
        return msg("several LimitRanges have a default for it, and the API server takes any of them")
    if defaults:
        return None
    for each in inventory.of_kind("", "LimitRange"):
        if not is_applied_here(each) and each.is_local and (each.in_doubt or each.namespace == pod.namespace):
            return msg("{} may give it a default", each.title)
        if not text_at(each.data, "metadata", "namespace") or "$" in each.namespace:
            return msg("{} may be in its namespace, and give it a default", each.title)
    unseen = inventory.why_it_may_be_unseen(inventory.key_for("", "LimitRange", pod.namespace, ""))
    return _maker_of_ranges(cluster) or (unseen and msg("a LimitRange may give it a default, as {}", unseen))


def _may_hide_default(limit_range: Object, name: str) -> bool:
    """A bound stands in for a default that is not set."""
    items = value_at(limit_range.data, "spec", "limits")
    amounts = (value_at(it, key, name) for it in list_at(items) for key in ("default", "defaultRequest", "min", "max"))
    return any(isinstance(each, Unknown) for each in (items, *amounts))


@once_for_each
def _maker_of_ranges(cluster: Cluster) -> Message | None:
    found = (each for kind in _MAKERS for each in inventory_of(cluster).by_kind.get(kind, ()))
    maker = next((each for each in found if "limitrange" in str(each.data.get("spec")).lower()), None)
    return msg("{} may make a LimitRange that gives it a default", maker.title) if maker else None
