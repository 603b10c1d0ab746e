"""Where a pod may run: affinities, tolerations and spread."""

from __future__ import annotations

from bot.core.kube.validation.basics import at_least, between, formed, never_blank, one_of, required
from bot.core.kube.validation.forms import DNS_LABEL, SUBDOMAIN
from bot.core.kube.validation.metadata import label_key, label_map, label_selector, label_value, requirement
from bot.core.kube.validation.part import Part, Violations, given
from bot.core.message import msg

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def scheduling(pod: Part) -> Violations:
    yield from label_map(pod["nodeSelector"])
    for affinity in pod["affinity"].present("nodeAffinity"):
        for selector in affinity.present(_REQUIRED):
            yield from node_selector(selector)
        for preferred in affinity[_PREFERRED]:
            yield from _weight(preferred["weight"])
            yield from _node_term(preferred["preference"])
    for affinity in pod["affinity"].present("podAffinity", "podAntiAffinity"):
        for term in affinity[_REQUIRED]:
            yield from _pod_term(term)
        for preferred in affinity[_PREFERRED]:
            yield from _weight(preferred["weight"])
            yield from _pod_term(preferred["podAffinityTerm"])
    for toleration in pod["tolerations"]:
        yield from _toleration(toleration)
    for constraint in pod["topologySpreadConstraints"]:
        yield from _spread(constraint)


def node_selector(selector: Part) -> Violations:
    if (terms := selector["nodeSelectorTerms"]).is_empty:
        yield terms.missing("must have at least one node selector term")
    for term in terms:
        yield from _node_term(term)
        for expression in term["matchExpressions"]:
            doubt = msg("Kubernetes refuses it from 1.33 on, and only in a new object")
            yield from (each.doubted(doubt) for value in expression["values"] for each in label_value(value))


def _weight(weight: Part) -> Violations:
    yield from required(weight)
    yield from between(1, 100, weight)


def _node_term(term: Part) -> Violations:
    for expression in term["matchExpressions"]:
        operator, values = expression["operator"], expression["values"]
        if not operator.text.startswith("Semver"):  # behind a gate of the newest releases
            yield from one_of(operator, "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", needed=True)
        yield from requirement(expression)
        if operator.text in ("Gt", "Lt") and (values.is_empty or len(list(values)) > 1):
            yield given(operator, values.invalid("must be specified single value when `operator` is 'Lt' or 'Gt'"))
    for expression in term["matchFields"]:
        yield from one_of(expression["key"], "metadata.name", needed=True)
        yield from one_of(expression["operator"], "In", "NotIn", needed=True)
        yield from required(expression["values"])
        for position, value in enumerate(expression["values"]):
            yield from [value.invalid("must be only one value")] if position else formed(value, SUBDOMAIN, needed=True)


def _pod_term(term: Part) -> Violations:
    yield from label_selector(term["labelSelector"])
    yield from label_selector(term["namespaceSelector"])
    yield from label_key(term["topologyKey"], needed=True)
    for namespace in term["namespaces"]:
        yield from formed(namespace, DNS_LABEL, needed=True)


def _toleration(toleration: Part) -> Violations:
    key, operator, value, effect = (toleration[name] for name in ("key", "operator", "value", "effect"))
    yield from label_key(key)
    yield from one_of(effect, "NoSchedule", "PreferNoSchedule", "NoExecute")
    if operator.text not in ("Gt", "Lt") and not operator.text.startswith("Semver"):  # behind gates
        yield from one_of(operator, "Equal", "Exists")
    if operator.text_or("Equal") == "Equal" and toleration["expression"].is_absent:
        yield from label_value(value)
        if key.is_empty and operator.is_empty and value.is_empty:
            yield operator.missing("operator must be Exists when `key` is empty").meaning("Exists")
        elif key.is_empty:
            yield given(operator, key.missing("operator must be Exists when `key` is empty"))
    if operator.text == "Exists" and value.text:
        yield given(value, operator.invalid("value must be empty when `operator` is 'Exists'")).meaning("Equal")
    if (seconds := toleration["tolerationSeconds"]).is_present and effect.text_or("") not in (None, "NoExecute"):
        yield given(seconds, effect.invalid("effect must be 'NoExecute' when `tolerationSeconds` is set"))


def _spread(constraint: Part) -> Violations:
    fallback, domains = constraint["whenUnsatisfiable"], constraint["minDomains"]
    yield from required(constraint["maxSkew"], constraint["topologyKey"])
    yield from at_least(1, constraint["maxSkew"], domains)
    yield from one_of(fallback, "DoNotSchedule", "ScheduleAnyway", needed=True)
    yield from label_selector(constraint["labelSelector"])
    for policy in constraint.present("nodeAffinityPolicy", "nodeTaintsPolicy"):
        yield from never_blank(policy, "Honor", "Ignore")
    if domains.is_present and fallback.text == "ScheduleAnyway":
        yield given(fallback, domains.invalid("can only use minDomains if whenUnsatisfiable=DoNotSchedule"))
