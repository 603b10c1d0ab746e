"""A container's name, image, ports, resources, environment, probes, hooks and security context, and the pod's."""

from __future__ import annotations

import re

from msgspec.structs import replace

from bot.core.kube.validation import forms
from bot.core.kube.validation.part import Part, Violations, at_least, between, formed, given, required, unique
from bot.core.kube.validation.quantities import CONTAINER_RESOURCES, amount, exceeds, is_extended, resource_list
from bot.core.kube.violation import ErrorType
from bot.core.message import listing, msg
from bot.core.suggest import closest

_FEW_BYTES = 65536
_DEFAULT_GRACE = 30
_PROBES = ("livenessProbe", "readinessProbe", "startupProbe")
_COUNTS = ("initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold")
_HIGHEST_ID = 2**31 - 1
_SEGMENT = "[a-z0-9]([-_a-z0-9]*[a-z0-9])?"
_SYSCTL = f"({_SEGMENT}[./])*{_SEGMENT}"
_SEVERAL = "may not have more than one field specified at a time"
_SOURCES = ("fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef", "fileKeyRef")
_IDENTITY = ("metadata.name", "metadata.namespace", "metadata.uid")
_VARIABLE_FIELDS = (
    *_IDENTITY,
    *("spec.nodeName", "spec.host", "spec.serviceAccountName"),
    *("status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs"),
)
FILE_FIELDS = (*_IDENTITY, "metadata.labels", "metadata.annotations")
_SIZE_UNITS = ("1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei")
_RESOURCES = [f"{end}.{name}" for end in ("limits", "requests") for name in ("cpu", "memory", "ephemeral-storage")]


def all_containers(pod: Part) -> list[Part]:
    return [*pod["containers"], *pod["initContainers"]]


def containers(pod: Part) -> Violations:
    yield from required(pod["containers"])
    every = all_containers(pod)
    yield from unique(each["name"] for each in every)
    for container in every:
        yield from formed(forms.DNS_LABEL, container["name"], needed=True)
        yield from required(container["image"])
        for violation in container["restartPolicy"].never_blank("Always", "Never", "OnFailure"):
            yield violation.dropped_in(34)
        yield from unique(container["ports"].each("name"))
        yield from formed(forms.PORT_NAME, *container["ports"].each("name"))
        for port in container["ports"]:
            yield from port["containerPort"].port_number(needed=True)
            yield from port["hostPort"].port_number()
        yield from _resources(container["resources"])
        yield from _environment(container)
        yield from _probes_and_hooks(container, pod["terminationGracePeriodSeconds"])
        yield from _container_security(container["securityContext"])
    yield from _host_ports(pod)
    if pod["resources"].is_filled:
        yield from (replace(each, since=(1, 34)) for each in _pod_resources(pod))
    for container in pod["initContainers"]:
        if (policy := container["restartPolicy"]).is_absent:
            for part in container.present("lifecycle", *_PROBES):
                yield given(policy, part.forbidden("may not be set for init containers without restartPolicy=Always"))


def _host_ports(pod: Part) -> Violations:
    taken = set()
    for port in (port for container in pod["containers"] for port in container["ports"]):
        outer, inner = port["hostPort"], port["containerPort"]
        if not outer.number:
            continue
        identity = (outer.number, port["protocol"].text_or("TCP"), port["hostIP"].text_or(""))
        if identity in taken and None not in identity:
            yield outer.refused(ErrorType.DUPLICATE)
        taken.add(identity)
        if pod["hostNetwork"].value is True and inner.number and inner.number != outer.number:
            yield given(inner, outer.invalid("must match `containerPort` when `hostNetwork` is true"))


def _pod_resources(pod: Part) -> Violations:
    """The pod's own amounts must cover those that its containers state. Defaults and sidecars are not counted."""
    own, inner = pod["resources"], pod["containers"].each("resources")
    yield from _resources(own)
    for key, request in own["requests"].entries():
        needed = sum(amount(each["requests"][key.text]) or 0 for each in inner)
        if (number := amount(request)) is not None and number < needed:
            yield request.invalid("must be greater than or equal to aggregate container requests")
    for key, limit in own["limits"].entries():
        for above in (it for each in inner if exceeds(it := each["limits"][key.text], limit)):
            yield given(limit, above.invalid("must be less than or equal to pod limits of {}", str(limit.value)))


def _resources(resources: Part) -> Violations:
    limits, requests = resources["limits"], resources["requests"]
    malformed = [*resource_list(limits, CONTAINER_RESOURCES), *resource_list(requests, CONTAINER_RESOURCES)]
    yield from malformed
    for key, request in requests.entries() if not malformed else ():
        limit = limits[key.text]
        if not (is_extended(key.text) or key.text.startswith("hugepages-")):
            if exceeds(request, limit):
                words = msg("must be less than or equal to {} limit of {}", key.text, str(limit.value))
                violation = given(limit, request.invalid("{}", words))
                # A limit of nothing, or of a few bytes, is the likelier mistake.
                is_absurd = (amount(limit) or 0) <= (0 if key.text == "cpu" else _FEW_BYTES)
                yield replace(violation, field=limit.field, rival=request.field) if is_absurd else violation
        elif key.text not in limits.value if isinstance(limits.value, dict) else limits.is_absent:
            yield given(request, limit.missing("Limit must be set for non overcommitable resources"))
        elif None not in (amount(request), amount(limit)) and amount(request) != amount(limit):
            yield given(limit, request.invalid("must be equal to {} limit of {}", key.text, str(limit.value)))


def _probes_and_hooks(container: Part, pod_grace: Part) -> Violations:
    for probe in container.present(*_PROBES):
        yield from _handler(probe, "grpc")
        yield from at_least(0, *probe.present(*_COUNTS))
        grace, successes = probe["terminationGracePeriodSeconds"], probe["successThreshold"]
        if probe.name != "readinessProbe":
            yield from at_least(1, grace)
            if (successes.number or 1) > 1:
                yield successes.invalid("must be 1").meaning(1)
        elif grace.is_present:
            yield grace.invalid("must not be set for readinessProbes").removable()
    for hook in container["lifecycle"].present("postStart", "preStop"):
        yield from _handler(hook, "sleep")
        seconds, longest = hook["sleep"]["seconds"], _DEFAULT_GRACE if pod_grace.is_absent else pod_grace.number
        if longest is not None and 0 <= longest < (seconds.number or 0):
            yield given(pod_grace, seconds.invalid("must be less than terminationGracePeriodSeconds ({})", longest))


def _handler(handler: Part, own_type: str) -> Violations:
    types = ("exec", "httpGet", "tcpSocket", own_type)
    yield from handler.exactly_one(types, "must specify a handler type", "may not specify more than 1 handler type")
    for action in handler.present(*types)[:1]:
        if action.name == "exec":
            yield from required(action["command"])
        elif action.name == "grpc":
            yield from action["port"].port_number(needed=True)
        elif action.name == "sleep":
            yield from at_least(0, action["seconds"])
        else:
            yield from action["port"].port_or_name(needed=True)
        if action.name == "httpGet":
            yield from formed(forms.HEADER_NAME, *action["httpHeaders"].each("name"), needed=True)


def pod_security(pod: Part) -> Violations:
    context = pod["securityContext"]
    yield from _identity_and_profiles(context)
    yield from between(0, _HIGHEST_ID, context["fsGroup"], *context["supplementalGroups"])
    names = context["sysctls"].each("name")
    yield from required(*names)
    yield from unique(names)
    for name in names:
        if name.text and (len(name.text) > 253 or not re.fullmatch(_SYSCTL, name.text)):
            yield name.invalid("must have at most 253 characters and match regex {}", f"^{_SYSCTL}$")
    if pod["shareProcessNamespace"].value is True and pod["hostPID"].value is True:
        violation = pod["shareProcessNamespace"].invalid("ShareProcessNamespace and HostPID cannot both be enabled")
        yield given(pod["hostPID"], violation)


def _container_security(context: Part) -> Violations:
    yield from _identity_and_profiles(context)
    yield from context["procMount"].one_of("Default", "Unmasked")
    if (escalation := context["allowPrivilegeEscalation"]).value is False:
        if context["privileged"].value is True:
            violation = escalation.invalid("cannot set `allowPrivilegeEscalation` to false and `privileged` to true")
            yield given(context["privileged"], violation)
        for capability in context["capabilities"]["add"]:
            if capability.text == "CAP_SYS_ADMIN":
                words = "cannot set `allowPrivilegeEscalation` to false and `capabilities.Add` CAP_SYS_ADMIN"
                yield given(escalation, capability.invalid(words))


def _identity_and_profiles(context: Part) -> Violations:
    yield from between(0, _HIGHEST_ID, *context.present("runAsUser", "runAsGroup"))
    for profile in context.present("seccompProfile", "appArmorProfile"):
        type_, file = profile["type"], profile["localhostProfile"]
        yield from required(type_)
        if type_.text == "Localhost" and file.is_absent:
            yield given(type_, file.missing("must be set when the type is Localhost"))
        elif type_.text in ("RuntimeDefault", "Unconfined") and file.is_present:
            yield given(type_, file.invalid("can only be set when the type is Localhost"))
        elif profile.name == "seccompProfile":
            yield from formed(forms.RELATIVE_PATH, file)


def _environment(container: Part) -> Violations:
    for variable in container["env"]:
        yield from required(variable["name"])
        yield from _variable_name(variable["name"])
        if (source := variable["valueFrom"]).is_present:
            yield from _value_source(source)
            if variable["value"].text and source.present(*_SOURCES):
                yield given(variable["value"], source.invalid("may not be specified when `value` is not empty"))
    for source in container["envFrom"]:
        yield from _variable_name(source["prefix"])
        none = "must specify one of: `configMapRef` or `secretRef`"
        yield from source.exactly_one(("configMapRef", "secretRef"), none, _SEVERAL)
        for reference in source.present("configMapRef", "secretRef"):
            # The server checks this one as a prefix, which may end in a dash.
            if not forms.SUBDOMAIN.fits(re.sub(".-$", "a", reference["name"].text)):
                yield from formed(forms.SUBDOMAIN, reference["name"], needed=True)


def field_reference(reference: Part, fields: tuple[str, ...]) -> Violations:
    path = reference["fieldPath"]
    yield from reference["apiVersion"].one_of("v1")
    if found := re.fullmatch(r"metadata\.(labels|annotations)\['(.*)'\]", path.text):
        if fault := (forms.QUALIFIED_NAME if found[1] == "labels" else forms.ANY_CASE_NAME).fault(found[2]):
            yield path.invalid("{}", fault)
    elif path.text and path.text not in fields:
        keyed = re.fullmatch(r"""(metadata\.(?:labels|annotations))[.\["]+([^]["']+)["\]]*""", path.text)
        meant = f"{keyed[1]}['{keyed[2]}']" if keyed else closest(path.text, fields, 0.85)
        yield path.invalid("error converting fieldPath: field label not supported").meaning(meant)
    else:
        yield from required(path)


def resource_reference(reference: Part) -> Violations:
    if not re.match(r"(limits|requests)\.hugepages-", reference["resource"].text):
        yield from reference["resource"].one_of(*_RESOURCES, needed=True)
    resource, divisor = reference["resource"], reference["divisor"]
    if resource.text in _RESOURCES and amount(divisor):
        units = ("1m", "1") if resource.text.endswith("cpu") else _SIZE_UNITS
        if amount(divisor) not in [amount(Part(unit)) for unit in units]:
            violation = divisor.invalid("only the divisors {} are supported", listing(units, most=len(units)))
            yield given(resource, violation)


def _variable_name(name: Part) -> Violations:
    if re.search("[^ -<>-~]", name.text):
        words = "a valid environment variable name must consist only of printable ASCII characters other than '='"
        yield name.invalid(words)
    elif name.text and not re.fullmatch("[-._a-zA-Z][-._a-zA-Z0-9]*", name.text):
        violation = name.invalid(
            "a valid environment variable name must consist of alphabetic characters, digits, '_', '-', or '.',"
            " and must not start with a digit"
        )
        yield violation.allowed_from(32, "RelaxedEnvironmentVariableValidation")


def _value_source(source: Part) -> Violations:
    none = "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`"
    for violation in source.exactly_one(_SOURCES, none, _SEVERAL):
        yield violation.dropped_in(34) if violation.field[-1] == "fileKeyRef" else violation
    for reference in source.present("fieldRef"):
        yield from field_reference(reference, _VARIABLE_FIELDS)
    for reference in source.present("resourceFieldRef"):
        yield from resource_reference(reference)
    for reference in source.present("configMapKeyRef", "secretKeyRef"):
        yield from formed(forms.SUBDOMAIN, reference["name"], needed=True)
        yield from formed(forms.CONFIG_KEY, reference["key"], needed=True)
