"""What extends the API server: CustomResourceDefinitions, APIServices and admission webhooks."""

from __future__ import annotations

import re
from typing import LiteralString

from bot.core.kube.schemas.shape import INT_OR_STRING, ITEM_KEYS, LIST_TYPE, PRESERVES
from bot.core.kube.schemas.traverse import has_type
from bot.core.kube.validation.forms import ABSOLUTE_PATH, DNS_1035_LABEL, QUALIFIED_NAME, SUBDOMAIN
from bot.core.kube.validation.metadata import label_selector
from bot.core.kube.validation.part import Part, Violations, between, formed, given, required, unique
from bot.core.kube.violation import Violation
from bot.core.message import msg
from bot.core.suggest import closest

_COLUMN_TYPES = ("boolean", "date", "integer", "number", "string")
_TYPES = ("array", "boolean", "integer", "number", "object", "string")
_SHORT_FOR = {"int": "integer", "bool": "boolean", "str": "string", "list": "array", "map": "object", "float": "number"}
# Most nodes of a large definition are plain leaves, which need no closer look.
_HARMLESS = {"type", "description", "format", "enum", "pattern", "minimum", "maximum", "maxLength"}


def definition(root: Part) -> Violations:
    spec = root["spec"]
    yield from _names(root["metadata"], spec["group"], spec["names"])
    yield from spec["scope"].one_of("Cluster", "Namespaced", needed=True)
    yield from _versions(spec["versions"], spec["preserveUnknownFields"])
    if (preserves := spec["preserveUnknownFields"]).value is True:
        words = "cannot set to true, set x-kubernetes-preserve-unknown-fields in the schema instead"
        yield preserves.invalid(words).doubted(msg("a definition that already has it may keep it"))
    for conversion in spec.present("conversion"):
        strategy, webhook = conversion["strategy"], conversion["webhook"]
        yield from strategy.one_of("None", "Webhook", needed=True)
        if strategy.text == "Webhook":
            yield from _client_config(webhook["clientConfig"])
            yield from _review_versions(webhook["conversionReviewVersions"])
        elif strategy.text == "None" and webhook["clientConfig"].is_present:
            yield given(strategy, webhook.forbidden("should not be set when strategy is not set to Webhook"))


def api_service(root: Part) -> Violations:
    spec, name = root["spec"], root["metadata"]["name"]
    version, group = spec["version"], spec["group"]
    malformed = [
        *formed(DNS_1035_LABEL, version, needed=True),
        *formed(SUBDOMAIN, group, needed=version.text not in ("", "v1")),
    ]
    yield from malformed
    if not malformed and name.text and version.text and group.text and name.text != f"{version.text}.{group.text}":
        yield given(group, name.invalid('must be `spec.version+"."+spec.group`: {}', f"{version.text}.{group.text}"))
    yield from required(spec["groupPriorityMinimum"], spec["versionPriority"])
    yield from between(1, 20000, spec["groupPriorityMinimum"])
    yield from between(1, 1000, spec["versionPriority"])
    for service in spec.present("service"):
        yield from required(service["name"], service["namespace"])
        yield from between(1, 65535, service["port"])


def _names(metadata: Part, group: Part, names: Part) -> Violations:
    name, plural = metadata["name"], names["plural"]
    wanted = f"{plural.text}.{group.text}"
    malformed = [*formed(SUBDOMAIN, group, needed=True), *formed(DNS_1035_LABEL, plural, needed=True)]
    yield from malformed
    if SUBDOMAIN.fits(group.text) and "." not in group.text:
        yield group.invalid("should be a domain with at least one dot")
    elif not malformed and group.text and plural.text and SUBDOMAIN.fits(name.text) and name.text != wanted:
        yield given(plural, name.invalid('must be spec.names.plural+"."+spec.group').meaning(wanted))
    approval = metadata["annotations"]["api-approved.kubernetes.io"]
    if re.search(r"(^|\.)(k8s|kubernetes)\.io$", group.text) and approval.is_empty:
        yield approval.missing("protected groups must have approval annotation")
    yield from formed(DNS_1035_LABEL, names["singular"])
    yield from formed(DNS_1035_LABEL, *names["shortNames"], *names["categories"], needed=True)
    yield from required(names["kind"])
    for kind in names.present("kind", "listKind"):
        if kind.text and (fault := DNS_1035_LABEL.fault(kind.text.lower())):
            yield kind.invalid("may have mixed case, but should otherwise match: {}", fault)
    if names["kind"].text and names["kind"].text == names["listKind"].text:
        yield names["listKind"].invalid("kind and listKind may not be the same")


def _versions(versions: Part, preserves: Part) -> Violations:
    yield from required(versions)
    yield from unique(versions.each("name"))
    marks = versions.each("storage")
    stored = [mark for mark in marks if mark.value is True]
    if len(stored) > 1 or (marks and all(mark.is_off for mark in marks)):
        yield (stored or marks)[-1].invalid("must have exactly one version marked as storage version")
    for version in versions:
        yield from formed(DNS_1035_LABEL, version["name"], needed=True)
        # A definition from the days of v1beta1 may keep a loose schema, or none.
        if preserves.is_off:
            yield from _root_schema(version["schema"]["openAPIV3Schema"])
        for column in version["additionalPrinterColumns"]:
            yield from required(column["name"])
            yield from column["type"].one_of(*_COLUMN_TYPES, needed=True)
            yield from _json_path(column["jsonPath"])
        for scale in version["subresources"].present("scale"):
            yield from _json_path(scale["specReplicasPath"], ".spec.")
            yield from _json_path(scale["statusReplicasPath"], ".status.")


def _json_path(path: Part, start: str = ".") -> Violations:
    yield from required(path)
    if path.text and not path.text.startswith(start):
        violation = path.invalid("must be a simple json path starting with {}", start)
        yield violation.meaning(f".{path.text}" if f".{path.text}".startswith(start) else None)


def _root_schema(schema: Part) -> Violations:
    if schema.is_absent:
        yield schema.missing("schemas are required")
        return
    if schema["type"].text in _TYPES and schema["type"].text != "object":
        yield schema["type"].invalid("must be object at the root").meaning("object")
    waiting = [schema]
    while waiting:
        node = waiting.pop()
        if isinstance(node.value, dict) and node.value.keys() <= _HARMLESS and node.value.get("type") in _TYPES[1:]:
            continue
        yield from _node(node)
        waiting += reversed([child for _, child in node["properties"].entries()])
        waiting += [each for each in node.present("items", "additionalProperties") if isinstance(each.value, dict)]


def _node(node: Part) -> Violations:
    if node.is_present and not isinstance(node.value, dict):
        yield node.invalid("a schema must be a mapping")
    type_, extra = node["type"], node["additionalProperties"]
    yield from (each.meaning(_SHORT_FOR.get(type_.text)) for each in type_.one_of(*_TYPES))
    if type_.is_empty and node[INT_OR_STRING].is_off and node[PRESERVES].is_off:
        meant = "object" if node["properties"].is_filled else "array" if node["items"].is_filled else None
        yield _missing(type_, node, "must not be empty for specified fields", meant)
    if type_.text == "array" and node["items"].is_absent:
        yield given(type_, _missing(node["items"], node, "must be specified"))
    if node["properties"].is_filled and extra.is_present and extra.value is not True:
        yield given(node["properties"], extra.forbidden("additionalProperties and properties are mutual exclusive"))
    if (default := node["default"]).is_present and type_.text in _TYPES and not has_type(default.value, (type_.text,)):
        yield given(type_, default.invalid("must be of type {}", type_.text))
    for part in node.present("$ref", "uniqueItems", PRESERVES, LIST_TYPE):
        if part.name == LIST_TYPE:
            yield from part.never_blank("atomic", "set", "map")
            yield from _item_keys(node) if part.text == "map" else ()
        elif part.name == "$ref":
            yield part.forbidden("$ref is not supported")
        elif part.name == "uniqueItems" and part.value is True:
            yield part.forbidden("uniqueItems cannot be set to true since the runtime complexity becomes quadratic")
        elif part.name == PRESERVES and part.value is False:
            yield part.invalid("must be true or undefined").removable()


def _missing(part: Part, node: Part, words: LiteralString, meant: str | None = None) -> Violation:
    near = closest(part.name, [key.text for key, _ in node.entries() if key.text != part.name], 0.7)
    return part.missing(words).misspelt_as(node[near].field) if near else part.missing(words).meaning(meant)


def _item_keys(node: Part) -> Violations:
    yield from required(node[ITEM_KEYS])
    fields = node["items"]["properties"]
    for key in node[ITEM_KEYS]:
        if key.text and fields[key.text].is_absent:
            yield given(fields[key.text], key.invalid("entries must all be names of item properties"))


def webhook_configuration(root: Part) -> Violations:
    yield from unique(hook["name"] for hook in root["webhooks"])
    for hook in root["webhooks"]:
        yield from formed(SUBDOMAIN, name := hook["name"], needed=True)
        if SUBDOMAIN.fits(name.text) and name.text.count(".") < 2:
            yield name.invalid("should be a domain with at least three segments separated by dots")
        yield from _client_config(hook["clientConfig"])
        yield from hook["sideEffects"].one_of("None", "NoneOnDryRun", needed=True)
        if root["kind"].text.startswith("Mutating"):
            yield from hook["reinvocationPolicy"].never_blank("IfNeeded", "Never")
        yield from between(1, 30, hook["timeoutSeconds"])
        yield from label_selector(hook["namespaceSelector"], hook["objectSelector"])
        yield from _review_versions(hook["admissionReviewVersions"])
        for rule in hook["rules"]:
            yield from _rule(rule)
        for condition in hook["matchConditions"]:
            yield from formed(QUALIFIED_NAME, condition["name"], needed=True)
            yield from required(condition["expression"])


def _client_config(config: Part) -> Violations:
    words = "exactly one of url or service is required"
    yield from config.exactly_one(("service", "url"), words, words)
    url = config["url"]
    if isinstance(url.value, str) and not re.fullmatch("(?i:https)://[^/?#@]+(/[^?#]*)?[?]?#?", url.text):
        yield url.forbidden("'https' is the only allowed URL scheme, with a host and no user, query or fragment")
    for service in config.present("service"):
        yield from required(service["name"], service["namespace"])
        yield from service["port"].port_number(needed=service["port"].is_present)
        yield from formed(ABSOLUTE_PATH, path := service["path"])
        segments = path.text[1:].removesuffix("/").split("/")
        if path.text.startswith("/") and path.text != "/" and not all(map(SUBDOMAIN.fits, segments)):
            yield path.invalid("each segment must be a lowercase RFC 1123 subdomain")


def _review_versions(versions: Part) -> Violations:
    yield from required(versions)
    yield from unique(versions)
    malformed = list(formed(DNS_1035_LABEL, *versions, needed=True))
    yield from malformed
    texts = {version.text for version in versions}
    if texts and not malformed and not texts & {"v1", "v1beta1", ""}:
        yield next(iter(versions)).invalid("must include at least one of v1, v1beta1")


def _rule(rule: Part) -> Violations:
    yield from required(*(rule[name] for name in ("operations", "apiGroups", "apiVersions", "resources")))
    yield from required(*rule["operations"], *rule["apiVersions"], *rule["resources"])
    yield from rule["scope"].never_blank("*", "Cluster", "Namespaced")
    for listed in rule.present("operations", "apiGroups", "apiVersions"):
        for each in listed:
            if each.text == "*" and len(listed.value) > 1:
                yield each.invalid("if '*' is present, must not specify others")
