"""HorizontalPodAutoscalers."""

from __future__ import annotations

from msgspec.structs import replace

from bot.core.kube.validation.forms import DNS_LABEL, PATH_SEGMENT
from bot.core.kube.validation.part import Part, Violations, at_least, between, formed, given, required
from bot.core.kube.validation.quantities import CONTAINER_RESOURCES, positive, resource_name
from bot.core.message import msg

_TYPES = ("ContainerResource", "External", "Object", "Pods", "Resource")
_SOURCES = {type_: type_[0].lower() + type_[1:] for type_ in _TYPES}


def autoscaler_v1(root: Part) -> Violations:
    spec = root["spec"]
    yield from _target_and_bounds(spec)
    yield from at_least(1, spec["targetCPUUtilizationPercentage"])
    if root["metadata"]["annotations"]["autoscaling.alpha.kubernetes.io/metrics"].is_absent:
        yield from at_least(1, spec["minReplicas"])


def autoscaler_v2(root: Part) -> Violations:
    spec = root["spec"]
    yield from _target_and_bounds(spec)
    yield from _scales_to_zero(spec)
    for metric in spec["metrics"]:
        yield from _metric(metric)
    for rules in spec["behavior"].present("scaleUp", "scaleDown"):
        yield from between(0, 3600, rules["stabilizationWindowSeconds"])
        yield from rules["selectPolicy"].never_blank("Disabled", "Max", "Min")
        for policy in rules["policies"]:
            yield from policy["type"].one_of("Percent", "Pods", needed=True)
            yield from required(policy["value"], policy["periodSeconds"])
            yield from at_least(1, policy["value"])
            yield from between(1, 1800, policy["periodSeconds"])


def _target_and_bounds(spec: Part) -> Violations:
    least, most, target = spec["minReplicas"], spec["maxReplicas"], spec["scaleTargetRef"]
    yield from formed(PATH_SEGMENT, target["kind"], target["name"], needed=True)
    version = target["apiVersion"].text_or("")
    if target["kind"].text not in ("", "ReplicationController") and version is not None and "/" not in version:
        violation = target["apiVersion"].invalid("apiVersion must specify API group")
        yield violation.doubted(msg("Kubernetes refuses it from 1.34 on, and only in a new autoscaler"))
    yield from required(most)
    yield from at_least(1, most)
    yield from at_least(0, least)
    if least.number and most.number and 0 < most.number < least.number:
        yield given(least, most.invalid("must be greater than or equal to `minReplicas`"))


def _scales_to_zero(spec: Part) -> Violations:
    least, metrics = spec["minReplicas"], spec["metrics"]
    if least.number != 0:
        return
    types = {metric["type"].text for metric in metrics} or ({"Resource"} if metrics.is_empty else {""})
    if types <= {"Resource", "ContainerResource", "Pods"}:
        violation = least.invalid("must be greater than or equal to 1, unless there is an Object or External metric")
        yield replace(violation, lacks=metrics.field)
    else:
        yield least.invalid("must be greater than or equal to 1").allowed_from(37, "HPAScaleToZero")


def _metric(metric: Part) -> Violations:
    type_ = metric["type"]
    yield from type_.one_of(*_SOURCES, needed=True)
    if type_.text not in _SOURCES:
        return
    source = metric[_SOURCES[type_.text]]
    if source.is_absent:
        yield given(type_, source.missing("must populate information for the given metric source"))
        return
    sources = list(dict.fromkeys([source.name, *_SOURCES.values()]))
    yield from metric.at_most_one(sources, "must populate the given metric source only")
    if type_.text.endswith("Resource"):
        yield from required(source["name"])
    else:
        yield from formed(PATH_SEGMENT, source["metric"]["name"], needed=True)
    if type_.text == "ContainerResource":
        yield from formed(DNS_LABEL, source["container"], needed=True)
        yield from resource_name(source["name"], CONTAINER_RESOURCES)
    if type_.text == "Object":
        described = source["describedObject"]
        yield from formed(PATH_SEGMENT, described["kind"], described["name"], needed=True)
    yield from _target(source["target"], type_.text)


def _target(target: Part, type_: str) -> Violations:
    yield from target["type"].one_of("Utilization", "Value", "AverageValue", needed=True)
    yield from positive(target["value"], target["averageValue"])
    yield from at_least(1, target["averageUtilization"])
    goals = ["averageValue"]
    if type_ != "Pods":
        goals.insert(0, "averageUtilization" if type_.endswith("Resource") else "value")
    if all(target[name].is_absent for name in goals):
        yield target["averageValue" if target["type"].text == "AverageValue" else goals[0]].missing("must set a target")
    elif type_ != "Object":
        yield from target.at_most_one(goals, "may not set two targets for one metric")
