"""An object's own name and namespace. The form of a name depends on the kind."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from bot.core.kube.schemas.releases import Range
from bot.core.kube.violation import Check, ErrorType, Violation
from bot.core.message import Message, msg
from bot.core.source.values import Data, Field, text_at, value_at

NAME: Field = ("metadata", "name")
NAMESPACE: Field = ("metadata", "namespace")

_FIRST_RELAXED = (1, 36)
"""From this Kubernetes on, a Service's name may start with a digit."""


class NameForm(Struct, frozen=True):
    pattern: str
    forbidden: str
    """One character that a name may not hold."""
    longest: int | None
    in_words: Message
    server_says: str

    def flaw(self, name: str) -> tuple[Message, str] | None:
        """In our words, and in the server's."""
        if self.longest and len(name) > self.longest:
            label = msg("{} characters once rendered; the most is {}", len(name), self.longest)
            return label, f"must be no more than {self.longest} characters"
        return None if re.fullmatch(self.pattern, name) else (msg("it may hold {}", self.in_words), self.server_says)

    def clean(self, text: str) -> str:
        return re.sub(self.forbidden, "-", text.lower() if re.match(self.forbidden, "A") else text)


_WORD = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
LABEL_NAME = NameForm(
    _WORD,
    "[^-a-z0-9]",
    63,
    msg("lower-case letters, digits and {}, with a letter or digit at each end", "-"),
    "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-'",
)
_SUBDOMAIN_NAME = NameForm(
    rf"{_WORD}(\.{_WORD})*",
    "[^-.a-z0-9]",
    253,
    msg("lower-case letters, digits, {} and {}, with a letter or digit at each end", "-", "."),
    "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.'",
)
_SEGMENT_NAME = NameForm(
    r"(?!\.\.?$)[^/%]+", "[/%]", None, msg("anything but {} and {}", "/", "%"), "may not contain '/' or '%'"
)
_FORMS = {
    ("", "Namespace"): LABEL_NAME,
    ("", "Service"): replace(
        LABEL_NAME, server_says="a DNS-1035 label must consist of lower case alphanumeric characters or '-'"
    ),
    ("apps", "StatefulSet"): LABEL_NAME,
    ("batch", "CronJob"): replace(_SUBDOMAIN_NAME, longest=52),
    ("batch", "Job"): replace(_SUBDOMAIN_NAME, longest=63),
    ("", "Event"): _SEGMENT_NAME,
    ("policy", "PodDisruptionBudget"): _SEGMENT_NAME,
    ("storage.k8s.io", "CSIDriver"): _SEGMENT_NAME,
    ("networking.k8s.io", "IPAddress"): _SEGMENT_NAME,
    ("coordination.k8s.io", "LeaseCandidate"): _SEGMENT_NAME,
}
_FREE_GROUPS = ("rbac.authorization.k8s.io", "certificates.k8s.io", "apiregistration.k8s.io")


def name_violations(data: Data, runs: Range) -> Iterator[Violation]:
    name, kind = text_at(data, *NAME), text_at(data, "kind")
    if name and (flaw := name_form(data).flaw(name)):
        says = f'{kind} "{name}" is invalid: metadata.name: Invalid value: "{name}": {flaw[1]}'
        yield Violation(NAME, ErrorType.INVALID, flaw[0], says, Check.NAME)
    elif name[:1].isdigit() and (_group(data), kind) == ("", "Service") and runs.oldest < _FIRST_RELAXED:
        doubt = msg("Kubernetes {}.{} and later accept it", *_FIRST_RELAXED)
        yield Violation(NAME, ErrorType.INVALID, msg("it starts with a digit"), "", Check.NAME, doubt)


def namespace_violations(data: Data) -> Iterator[Violation]:
    """For an object of a namespaced kind."""
    namespace = value_at(data, *NAMESPACE)
    if namespace in (None, ""):
        says = "namespace not specified: the server could not find the requested resource"
        yield Violation(NAMESPACE, ErrorType.REQUIRED, msg("it has no namespace"), says, Check.NAMESPACE)
    elif isinstance(namespace, str) and (flaw := LABEL_NAME.flaw(namespace)):
        yield Violation(NAMESPACE, ErrorType.INVALID, flaw[0], f'namespaces "{namespace}" not found', Check.NAME)


def name_form(data: Data) -> NameForm:
    group, kind = _group(data), text_at(data, "kind")
    # Only the labels that the server would derive from a Job's name limit its length.
    if (group, kind) == ("batch", "Job") and value_at(data, "spec", "manualSelector") not in (None, False):
        return _SUBDOMAIN_NAME
    # Servers of their own, such as OpenShift's, set their own rules.
    if group in _FREE_GROUPS or group.endswith(".openshift.io"):
        return _SEGMENT_NAME
    return _FORMS.get((group, kind), _SUBDOMAIN_NAME)


def _group(data: Data) -> str:
    return text_at(data, "apiVersion").rpartition("/")[0]
