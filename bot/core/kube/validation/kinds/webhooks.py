"""Admission webhook configurations."""

from __future__ import annotations

import re

from bot.core.kube.validation.basics import (
    between,
    exactly_one,
    formed,
    never_blank,
    one_of,
    port_number,
    required,
    unique,
)
from bot.core.kube.validation.forms import ABSOLUTE_PATH, DNS_1035_LABEL, QUALIFIED_NAME, SUBDOMAIN
from bot.core.kube.validation.metadata import label_selector
from bot.core.kube.validation.part import Part, Violations


def webhook_configuration(root: Part) -> Violations:
    yield from unique(hook["name"] for hook in root["webhooks"])
    for hook in root["webhooks"]:
        yield from formed(name := hook["name"], SUBDOMAIN, needed=True)
        if SUBDOMAIN.fits(name.text) and name.text.count(".") < 2:
            yield name.invalid("should be a domain with at least three segments separated by dots")
        yield from client_config(hook["clientConfig"])
        yield from one_of(hook["sideEffects"], "None", "NoneOnDryRun", needed=True)
        yield from never_blank(hook["failurePolicy"], "Fail", "Ignore")
        yield from never_blank(hook["matchPolicy"], "Equivalent", "Exact")
        if root["kind"].text.startswith("Mutating"):
            yield from never_blank(hook["reinvocationPolicy"], "IfNeeded", "Never")
        yield from between(1, 30, hook["timeoutSeconds"])
        yield from label_selector(hook["namespaceSelector"])
        yield from label_selector(hook["objectSelector"])
        yield from review_versions(hook["admissionReviewVersions"])
        for rule in hook["rules"]:
            yield from _rule(rule)
        for condition in hook["matchConditions"]:
            yield from formed(condition["name"], QUALIFIED_NAME, needed=True)
            yield from required(condition["expression"])


def client_config(config: Part) -> Violations:
    words = "exactly one of url or service is required"
    yield from exactly_one(config, ("service", "url"), words, words)
    url = config["url"]
    if isinstance(url.value, str) and not re.fullmatch("(?i:https)://[^/?#@]+(/[^?#]*)?[?]?#?", url.text):
        yield url.forbidden("'https' is the only allowed URL scheme, with a host and no user, query or fragment")
    for service in config.present("service"):
        yield from required(service["name"], service["namespace"])
        yield from port_number(service["port"], needed=service["port"].is_present)
        yield from formed(path := service["path"], ABSOLUTE_PATH)
        segments = path.text[1:].removesuffix("/").split("/")
        if path.text.startswith("/") and path.text != "/" and not all(map(SUBDOMAIN.fits, segments)):
            yield path.invalid("each segment must be a lowercase RFC 1123 subdomain")


def review_versions(versions: Part) -> Violations:
    yield from required(versions)
    yield from unique(versions)
    malformed = [each for version in versions for each in formed(version, DNS_1035_LABEL, needed=True)]
    yield from malformed
    texts = {version.text for version in versions}
    if texts and not malformed and not texts & {"v1", "v1beta1", ""}:
        yield next(iter(versions)).invalid("must include at least one of v1, v1beta1")


def _rule(rule: Part) -> Violations:
    yield from required(*(rule[name] for name in ("operations", "apiGroups", "apiVersions", "resources")))
    yield from required(*rule["apiVersions"], *rule["resources"])
    yield from never_blank(rule["scope"], "*", "Cluster", "Namespaced")
    for operation in rule["operations"]:
        yield from one_of(operation, "*", "CONNECT", "CREATE", "DELETE", "UPDATE", needed=True)
    for listed in rule.present("operations", "apiGroups", "apiVersions"):
        if len(list(listed)) > 1:
            yield from (
                each.invalid("if '*' is present, must not specify others") for each in listed if each.text == "*"
            )
