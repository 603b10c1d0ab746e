"""An object's own name and namespace. The form of a name depends on the kind."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from bot.core.kube.schemas.releases import Range
from bot.core.kube.validation.forms import DNS_1035_LABEL, DNS_LABEL, PATH_SEGMENT, SUBDOMAIN, TextForm
from bot.core.kube.violation import Check, ErrorType, Violation
from bot.core.message import Message, msg
from bot.core.source.values import Data, Field, text_at, value_at

NAME: Field = ("metadata", "name")
NAMESPACE: Field = ("metadata", "namespace")

_FIRST_RELAXED = (1, 36)
"""From this Kubernetes on, a Service's name may start with a digit."""


class NameForm(Struct, frozen=True):
    form: TextForm
    forbidden: str
    """A pattern for one character that a name may not hold."""
    longest: int | None
    in_words: Message

    def flaw(self, name: str) -> tuple[Message, str] | None:
        """In our words, and in the server's."""
        if self.longest and len(name) > self.longest:
            label = msg("{} characters once rendered; the most is {}", len(name), self.longest)
            return label, f"must be no more than {self.longest} characters"
        fault = self.form.fault(name)
        return (msg("it may hold {}", self.in_words), fault.render(str)) if fault else None

    def clean(self, text: str) -> str:
        return re.sub(self.forbidden, "-", text.lower() if re.match(self.forbidden, "A") else text)


_END = msg("with a letter or digit at each end")
LABEL_NAME = NameForm(DNS_LABEL, "[^-a-z0-9]", 63, msg("lower-case letters, digits and {}, {}", "-", _END))
_SUBDOMAIN_NAME = NameForm(SUBDOMAIN, "[^-.a-z0-9]", 253, msg("lower-case letters, digits, {} and {}, {}", *"-.", _END))
# A digit at the start is checked apart, since new releases accept it.
_SERVICE_NAME = replace(LABEL_NAME, form=TextForm(lambda name: DNS_LABEL.fault(name) and DNS_1035_LABEL.fault(name)))
_SEGMENT_NAME = NameForm(PATH_SEGMENT, "[/%]", None, msg("anything but {} and {}", "/", "%"))
_FORMS = {
    ("", "Namespace"): LABEL_NAME,
    ("", "Service"): _SERVICE_NAME,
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
