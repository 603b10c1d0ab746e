"""A pod's spec, alone or in a template, with where it may run: affinities, tolerations and spread."""

from __future__ import annotations

from collections.abc import Sequence

from bot.core.kube.validation import metadata
from bot.core.kube.validation.forms import DNS_LABEL, IP, QUALIFIED_NAME, SUBDOMAIN
from bot.core.kube.validation.part import Part, Violations, at_least, between, formed, given, required, unique
from bot.core.kube.validation.pods.containers import all_containers, containers, pod_security
from bot.core.kube.validation.pods.volumes import mounts, volumes
from bot.core.message import msg

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def pod(root: Part) -> Violations:
    spec = root["spec"]
    yield from _pod_spec(spec, [])
    for container in all_containers(spec):
        if (image := container["image"]).text != image.text.strip():
            yield image.invalid("must not have leading or trailing whitespace").meaning(image.text.strip())


def pod_template(template: Part, claimed: Sequence[Part] = ()) -> Violations:
    """The restart policy is left to the kind that holds the template."""
    yield from metadata.template_metadata(template["metadata"])
    yield from _pod_spec(template["spec"], list(claimed))


def _pod_spec(spec: Part, claimed: list[Part]) -> Violations:
    yield from containers(spec)
    # A claim template replaces the volume of its name.
    replaced = {name.text for name in claimed if name.text}
    yield from volumes([volume for volume in spec["volumes"] if volume["name"].text not in replaced])
    yield from mounts(spec, claimed)
    yield from _scheduling(spec)
    yield from pod_security(spec)
    yield from _name_resolution(spec)
    account = spec["serviceAccount" if spec["serviceAccountName"].is_empty else "serviceAccountName"]
    yield from formed(SUBDOMAIN, account, *spec.present("nodeName", "priorityClassName", "runtimeClassName"))
    yield from between(1, 2**31 - 1, spec["activeDeadlineSeconds"])
    for system in spec.present("os"):
        yield from system["name"].one_of("linux", "windows", needed=True)
    gates = spec["schedulingGates"].each("name")
    yield from formed(QUALIFIED_NAME, *spec["readinessGates"].each("conditionType"), *gates, needed=True)
    yield from unique(gates)
    if (debuggers := spec["ephemeralContainers"]).is_filled:
        yield debuggers.forbidden("ephemeral containers cannot be set on create or in a pod template")


def _name_resolution(spec: Part) -> Violations:
    policy, servers = spec["dnsPolicy"], spec["dnsConfig"]["nameservers"]
    yield from formed(DNS_LABEL, spec["hostname"], spec["subdomain"])
    if policy.text == "None" and servers.is_empty:
        yield given(servers, policy.invalid("must provide at least one DNS nameserver when `dnsPolicy` is None"))
    if len(list(servers)) > 3:
        yield servers.invalid("must not have more than 3 nameservers")
    yield from formed(IP, *servers, *spec["hostAliases"].each("ip"), needed=True)
    for search in spec["dnsConfig"]["searches"]:
        # Newer releases take underscores, and a lone dot.
        if search.text != "." and not SUBDOMAIN.fits(search.text.removesuffix(".").replace("_", "a")):
            yield from formed(SUBDOMAIN, search, needed=True)
    yield from required(*spec["dnsConfig"]["options"].each("name"))
    for alias in spec["hostAliases"]:
        yield from formed(SUBDOMAIN, *alias["hostnames"], needed=True)


def _scheduling(pod: Part) -> Violations:
    yield from metadata.label_map(pod["nodeSelector"])
    for affinity in pod["affinity"].present("nodeAffinity"):
        for selector in affinity.present(_REQUIRED):
            yield from node_selector(selector)
        for preferred in affinity[_PREFERRED]:
            yield from _node_term(preferred["preference"])
    for affinity in pod["affinity"].present("podAffinity", "podAntiAffinity"):
        for term in affinity[_REQUIRED]:
            yield from _pod_term(term)
        for preferred in affinity[_PREFERRED]:
            yield from _pod_term(preferred["podAffinityTerm"])
    for affinity in pod["affinity"].present("nodeAffinity", "podAffinity", "podAntiAffinity"):
        yield from required(*affinity[_PREFERRED].each("weight"))
        yield from between(1, 100, *affinity[_PREFERRED].each("weight"))
    for toleration in pod["tolerations"]:
        yield from _toleration(toleration)
    for constraint in pod["topologySpreadConstraints"]:
        yield from _spread(constraint)


def node_selector(selector: Part) -> Violations:
    yield from required(selector["nodeSelectorTerms"], words="must have at least one node selector term")
    for term in selector["nodeSelectorTerms"]:
        yield from _node_term(term)
        for expression in term["matchExpressions"]:
            doubt = msg("Kubernetes refuses it from 1.33 on, and only in a new object")
            yield from (each.doubted(doubt) for each in metadata.label_value(*expression["values"]))


def _node_term(term: Part) -> Violations:
    for expression in term["matchExpressions"]:
        operator, values = expression["operator"], expression["values"]
        yield from required(operator)
        yield from metadata.requirement(expression)
        if operator.text in ("Gt", "Lt") and (values.is_empty or len(list(values)) > 1):
            yield given(operator, values.invalid("must be specified single value when `operator` is 'Lt' or 'Gt'"))
    for expression in term["matchFields"]:
        yield from expression["key"].one_of("metadata.name", needed=True)
        yield from expression["operator"].one_of("In", "NotIn", needed=True)
        yield from required(expression["values"])
        for position, value in enumerate(expression["values"]):
            yield from [value.invalid("must be only one value")] if position else formed(SUBDOMAIN, value, needed=True)


def _pod_term(term: Part) -> Violations:
    yield from metadata.label_selector(term["labelSelector"], term["namespaceSelector"])
    yield from metadata.label_key(term["topologyKey"], needed=True)
    yield from formed(DNS_LABEL, *term["namespaces"], needed=True)


def _toleration(toleration: Part) -> Violations:
    key, operator, value, effect = (toleration[name] for name in ("key", "operator", "value", "effect"))
    yield from metadata.label_key(key)
    if operator.text_or("Equal") == "Equal" and toleration["expression"].is_absent:
        yield from metadata.label_value(value)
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
    yield from required(constraint["maxSkew"], constraint["topologyKey"], fallback)
    yield from at_least(1, constraint["maxSkew"], domains)
    yield from metadata.label_selector(constraint["labelSelector"])
    if domains.is_present and fallback.text == "ScheduleAnyway":
        yield given(fallback, domains.invalid("can only use minDomains if whenUnsatisfiable=DoNotSchedule"))
