"""A container's environment, and the downward API."""

from __future__ import annotations

import re

from bot.core.kube.schemas.spelling import closest
from bot.core.kube.validation.forms import ANY_CASE_NAME, CONFIG_KEY, QUALIFIED_NAME, SUBDOMAIN
from bot.core.kube.validation.part import Part, Violations, formed, given, required
from bot.core.kube.validation.quantities import amount
from bot.core.message import listing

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


def environment(container: Part) -> Violations:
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
            if not SUBDOMAIN.fits(re.sub(".-$", "a", reference["name"].text)):
                yield from formed(SUBDOMAIN, reference["name"], needed=True)


def field_reference(reference: Part, fields: tuple[str, ...]) -> Violations:
    path = reference["fieldPath"]
    yield from reference["apiVersion"].one_of("v1")
    if found := re.fullmatch(r"metadata\.(labels|annotations)\['(.*)'\]", path.text):
        if fault := (QUALIFIED_NAME if found[1] == "labels" else ANY_CASE_NAME).fault(found[2]):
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
        yield from formed(SUBDOMAIN, reference["name"], needed=True)
        yield from formed(CONFIG_KEY, reference["key"], needed=True)
