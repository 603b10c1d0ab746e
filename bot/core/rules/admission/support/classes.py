"""What the API server refuses because of a PriorityClass or a RuntimeClass."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from bot.core.fixes.fields.editor import FieldEditor
from bot.core.fixes.fix import Fix
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import Object
from bot.core.kube.admission.reason import Reason
from bot.core.kube.admission.resources import amount_of
from bot.core.kube.violation import Remove
from bot.core.message import Message, msg
from bot.core.model.admission import Admitted, admission_of
from bot.core.model.inventory import inventory_of, is_applied_here
from bot.core.rules.admission.support.refusals import Refusal
from bot.core.source.values import Data, Field, holds_unknown, mapping_at, text_at, value_at

_PRIORITY, _RUNTIME = ("scheduling.k8s.io", "PriorityClass"), ("node.k8s.io", "RuntimeClass")
_STOCK_PRIORITIES = {"": 0, "system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


def class_refusals(workloads: list[Object], cluster: Cluster) -> Iterator[Refusal]:
    inventory, admission = inventory_of(cluster), admission_of(cluster)
    classes = filter(is_applied_here, inventory.of_kind(*_PRIORITY))
    defaults = list({each.name: each for each in classes if each.data.get("globalDefault") is True}.values())
    for other in defaults[1:]:
        said = f"PriorityClass {defaults[0].name} is already marked as default. Only one default can exist"
        reason = Reason(("globalDefault",), msg("only one may be the default"), said, ("globalDefault",))
        advice = msg("remove {} from one of them", "globalDefault")
        yield Refusal(admission.of(other), defaults[0], defaults[0].title, [reason], help=advice, spares_existing=False)
    for pod in filter(None, map(admission.pod_of, workloads)):
        spec = mapping_at(pod.source.data, *pod.field_in_source(("spec",)))
        yield from [*_of_priority(pod, spec, defaults, cluster), *_of_runtime(pod, spec, cluster)][:1]


def _of_priority(pod: Admitted, spec: Data, defaults: list[Object], cluster: Cluster) -> Iterator[Refusal]:
    inventory, name = inventory_of(cluster), spec.get("priorityClassName") or ""
    holder = inventory.get(inventory.key_for(*_PRIORITY, "", text_at(name))) if name else next(iter(defaults), None)
    if holder or (isinstance(name, str) and name in _STOCK_PRIORITIES):
        fields = holder.data if holder else {"value": _STOCK_PRIORITIES[name]}
        given = {
            "priority": (("value",), fields.get("value") or 0),
            "preemptionPolicy": (("preemptionPolicy",), fields.get("preemptionPolicy") or "PreemptLowerPriority"),
        }
        doubt = None if name or holder else msg("the cluster may have a default class that gives just that")
        title = holder.title if holder else msg("PriorityClass {}", name) if name else msg("the API server")
        reasons = [it for key in given for it in _differing(spec, (key,), *given[key], doubt)]
        yield from _refusal(pod, holder, title, reasons, cluster)


def _of_runtime(pod: Admitted, spec: Data, cluster: Cluster) -> Iterator[Refusal]:
    inventory, reasons = inventory_of(cluster), list[Reason]()
    holder = inventory.get(inventory.key_for(*_RUNTIME, "", text_at(spec, "runtimeClassName")))
    selector: Field = ("scheduling", "nodeSelector")
    for key, value in mapping_at(holder and holder.data, *selector).items():
        reasons += _differing(spec, ("nodeSelector", key), (*selector, key), value)
    has_none = not holder.data.get("overhead") if holder else not spec.get("runtimeClassName")
    stated, given = mapping_at(spec, "overhead"), mapping_at(holder and holder.data, "overhead", "podFixed")
    if has_none and stated:
        what = msg("the pod has {}, which only a RuntimeClass may give it", "overhead")
        said = "pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead"
        reasons.append(Reason(("spec", "overhead"), what, said, ("overhead",)))
    elif stated and given and not holds_unknown([stated, given]) and _amounts(stated) != _amounts(given):
        what = msg("the pod has another {} than it would be given", "overhead")
        said = "pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead"
        reasons.append(Reason(("spec", "overhead"), what, said, ("overhead",)))
    yield from _refusal(pod, holder, holder.title if holder else msg("the API server"), reasons, cluster)


def _amounts(overhead: Data) -> Data:
    return {name: amount_of(value) for name, value in overhead.items()}


def _differing(spec: Data, field: Field, setting: Field, given: Any, doubt: Message | None = None) -> Iterator[Reason]:
    if (stated := value_at(spec, *field)) not in (None, given) and not holds_unknown([stated, given]):
        what = msg("the pod has {}, and would be given {}", f"{field[-1]}: {stated}", str(given))
        yield Reason(("spec", *field), what, "", setting, doubt=doubt)


def _refusal(
    pod: Admitted, holder: Object | None, title: Message, reasons: list[Reason], cluster: Cluster
) -> Iterator[Refusal]:
    def fixes(fleet: Fleet) -> tuple[Fix, ...]:
        removals = [Remove(pod.field_in_source(each.field)) for each in reasons]
        return (
            () if isinstance(pod.source, ChartObject) else FieldEditor(pod.source, cluster, fleet).joint_fix(removals)
        )

    if reasons:
        yield Refusal(
            pod,
            holder or pod.source,
            title,
            reasons,
            help=msg("remove the field, and leave it to the class"),
            fixes=fixes,
        )
