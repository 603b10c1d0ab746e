"""What limits pods: disruption budgets, quotas, limit ranges, priority and runtime classes, and Pod Security levels."""

from __future__ import annotations

import re
from itertools import combinations

from bot.core.kube.schemas.spelling import closest
from bot.core.kube.validation.basics import count_or_percent, formed, never_blank, one_of, required, unique
from bot.core.kube.validation.forms import DNS_LABEL, QUALIFIED_NAME
from bot.core.kube.validation.metadata import label_map, label_selector, non_strings
from bot.core.kube.validation.part import Part, Violations, given
from bot.core.kube.validation.quantities import CONTAINER_RESOURCES, amount, exceeds, resource_list
from bot.core.message import msg

_COUNTED = (
    *("pods", "resourcequotas", "services", "replicationcontrollers", "secrets", "configmaps"),
    *("persistentvolumeclaims", "services.nodeports", "services.loadbalancers"),
)
_QUOTAS = (
    *(f"{end}{name}" for end in ("", "requests.", "limits.") for name in CONTAINER_RESOURCES),
    *("requests.storage", *_COUNTED),
)
_SCOPES = (
    *("Terminating", "NotTerminating", "BestEffort", "NotBestEffort"),
    *("PriorityClass", "CrossNamespacePodAffinity", "VolumeAttributesClass"),
)
_RISING_LIMITS = ("min", "defaultRequest", "default", "max")
_HIGHEST_PRIORITY = 1000000000
_POD_SECURITY = "pod-security.kubernetes.io/"
_MODES = [f"{_POD_SECURITY}{mode}" for mode in ("enforce", "audit", "warn")]
_VERSIONS = [f"{mode}-version" for mode in _MODES]
_LEVELS = ("privileged", "baseline", "restricted")


def disruption_budget(root: Part) -> Violations:
    spec = root["spec"]
    least, most = spec["minAvailable"], spec["maxUnavailable"]
    if least.is_present and most.is_present:
        yield given(least, most.forbidden("minAvailable and maxUnavailable cannot be both set"))
    yield from count_or_percent(least)
    yield from count_or_percent(most)
    yield from label_selector(spec["selector"])
    yield from never_blank(spec["unhealthyPodEvictionPolicy"], "AlwaysAllow", "IfHealthyBudget")


def quota(root: Part) -> Violations:
    spec = root["spec"]
    yield from resource_list(spec["hard"], _QUOTAS)
    for count in spec["hard"].present(*_COUNTED):
        if (amount(count) or 0) % 1:
            yield count.invalid("must be an integer")
    for scope in spec["scopes"]:
        yield from one_of(scope, *_SCOPES, needed=True)
        if scope.text and f"Not{scope.text}" in (each.text for each in spec["scopes"]):
            yield scope.invalid("conflicting scopes")
        yield from _in_scope(spec["hard"], scope)
    for expression in spec["scopeSelector"]["matchExpressions"]:
        yield from one_of(expression["scopeName"], *_SCOPES, needed=True)
        yield from one_of(expression["operator"], "In", "NotIn", "Exists", "DoesNotExist", needed=True)
        yield from _in_scope(spec["hard"], expression["scopeName"])
        if expression["operator"].text in ("In", "NotIn"):
            yield from required(expression["values"])


def _in_scope(hard: Part, scope: Part) -> Violations:
    """A scope of pods can only limit what pods use."""
    if scope.text not in _SCOPES[:-1]:
        return
    tracked = ("pods", "cpu", "memory") if scope.text != "BestEffort" else ("pods",)
    for count in hard.present(*_QUOTAS):
        if count.name.rpartition(".")[2] not in tracked:
            yield given(count, scope.invalid("unsupported scope applied to resource {}", count.name))


def limit_range(root: Part) -> Violations:
    limits = root["spec"]["limits"]
    yield from unique(limit["type"] for limit in limits)
    for limit in limits:
        type_ = limit["type"]
        if "/" in type_.text:
            yield from formed(type_, QUALIFIED_NAME)
        else:
            yield from one_of(type_, "Container", "PersistentVolumeClaim", "Pod", needed=True)
        for bounds in limit.present(*_RISING_LIMITS, "maxLimitRequestRatio"):
            if type_.text in ("Container", "Pod"):
                yield from (each for each in resource_list(bounds, CONTAINER_RESOURCES) if each.is_about_key)
            if type_.text == "Pod" and bounds.name.startswith("default") and bounds.is_filled:
                yield given(type_, bounds.forbidden("may not be specified when `type` is 'Pod'"))
        if type_.text == "PersistentVolumeClaim" and all(limit[end]["storage"].is_absent for end in ("min", "max")):
            yield given(type_, limit["max"]["storage"].missing("either minimum or maximum storage value is required"))
        yield from _in_order(limit)


def _in_order(limit: Part) -> Violations:
    """One violation for each resource, at the bound that is out of line with most others."""
    names = {key.text: None for bounds in limit.present(*_RISING_LIMITS) for key, _ in bounds.entries()}
    for name in names:
        bounds = [limit[each][name] for each in _RISING_LIMITS]
        if clashes := [(low, high) for low, high in combinations(bounds, 2) if exceeds(low, high)]:
            low, high = clashes[0]
            words = msg("{} is greater than {}", *(f"{each.field[-2]} value {each.value}" for each in (low, high)))
            involved = [each for clash in clashes for each in clash]
            blamed, other = (high, low) if involved.count(high) > involved.count(low) else (low, high)
            yield given(other, blamed.invalid("{}", words))
    for _, ratio in limit["maxLimitRequestRatio"].entries():
        if exceeds(Part(1), ratio):
            yield ratio.invalid("ratio {} is less than 1", str(ratio.value))


def priority_class(root: Part) -> Violations:
    name, value = root["metadata"]["name"], root["value"]
    yield from never_blank(root["preemptionPolicy"], "Never", "PreemptLowerPriority")
    if name.text.startswith("system-"):
        if name.text not in ("system-node-critical", "system-cluster-critical"):
            yield name.forbidden("priority class names with 'system-' prefix are reserved for system use only")
    elif name.text and (value.number or 0) > _HIGHEST_PRIORITY:
        yield value.invalid("maximum allowed value of a user defined priority is {}", _HIGHEST_PRIORITY)


def runtime_class(root: Part) -> Violations:
    yield from formed(root["handler"], DNS_LABEL, needed=True)
    yield from label_map(root["scheduling"]["nodeSelector"])


def namespace(root: Part) -> Violations:
    """The server's built-in admission checks the labels that set its Pod Security level."""
    labels = root["metadata"]["labels"]
    for key, value in labels.entries() if not non_strings(labels) else ():
        if key.text in _MODES and value.text and value.text not in _LEVELS:
            yield value.invalid("must be one of privileged, baseline, restricted").meaning(closest(value.text, _LEVELS))
        elif key.text in _VERSIONS and value.text and not re.fullmatch(r"latest|v1\.(0|[1-9][0-9]*)", value.text):
            yield value.invalid('must be "latest" or "v1.x"')
