"""The API server refuses an object's name or namespace, as it does `app_settings` for a ConfigMap.

Schema checkers accept such names. The rule for a name depends on the kind. The fix renames the object together with
the references to it.

Bad:

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: app_settings, namespace: default}

Good:

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: app-settings, namespace: default}
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.schemas.catalog import Scope
from bot.core.message import Message, msg
from bot.core.rules.finding import Consequence, Finding, fix_of, span_of
from bot.core.rules.rule import Rule
from bot.core.rules.shared.rename import cleaned, rename
from bot.core.source.values import text_at, value_at


class _Form(Struct, frozen=True):
    pattern: str
    forbidden: str
    """One character that a name may not hold."""
    longest: int | None
    in_words: Message
    server_says: str

    def clean(self, text: str) -> str:
        return re.sub(self.forbidden, "-", text.lower() if re.match(self.forbidden, "A") else text)


_WORD = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_LABEL = _Form(
    _WORD,
    "[^-a-z0-9]",
    63,
    msg("lower-case letters, digits and {}, with a letter or digit at each end", "-"),
    "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-'",
)
_SUBDOMAIN = _Form(
    rf"{_WORD}(\.{_WORD})*",
    "[^-.a-z0-9]",
    253,
    msg("lower-case letters, digits, {} and {}, with a letter or digit at each end", "-", "."),
    "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.'",
)
_SEGMENT = _Form(
    r"(?!\.\.?$)[^/%]+", "[/%]", None, msg("anything but {} and {}", "/", "%"), "may not contain '/' or '%'"
)
_FORMS = {
    ("", "Namespace"): _LABEL,
    ("", "Service"): replace(
        _LABEL, server_says="a DNS-1035 label must consist of lower case alphanumeric characters or '-'"
    ),
    ("apps", "StatefulSet"): _LABEL,
    ("batch", "CronJob"): replace(_SUBDOMAIN, longest=52),
    ("batch", "Job"): replace(_SUBDOMAIN, longest=63),
    ("", "Event"): _SEGMENT,
    ("policy", "PodDisruptionBudget"): _SEGMENT,
    ("storage.k8s.io", "CSIDriver"): _SEGMENT,
    ("networking.k8s.io", "IPAddress"): _SEGMENT,
    ("coordination.k8s.io", "LeaseCandidate"): _SEGMENT,
}
_FREE_GROUPS = ("rbac.authorization.k8s.io", "certificates.k8s.io", "apiregistration.k8s.io")


def check(rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    form, name = _form_of(rendered), text_at(rendered.data, "metadata", "name")
    if name and (finding := _judge(rendered, "name", form, fleet)):
        renaming = rename(rendered, form.clean, cluster, fleet)
        message = msg("{} has a name that the API server refuses", rendered.title)
        yield replace(finding, message=message, fixes=() if "$" in name else renaming.fixes, causes=renaming.references)
    elif (rendered.group, rendered.kind) == ("", "Service") and name[:1].isdigit() and not _takes_digit_first(cluster):
        message = msg("{} has a name that starts with a digit, which needs Kubernetes 1.36", rendered.title)
        span = span_of(fleet.locate.field(rendered, ("metadata", "name")), rendered)
        yield Finding(Consequence.MISTAKE, message, span, rendered.owner, rendered.id, "name")
    yield from _check_namespace(rendered, cluster, fleet)


def _form_of(rendered: Object) -> _Form:
    if (rendered.group, rendered.kind) == ("batch", "Job") and _has_own_selector(rendered):
        return _SUBDOMAIN
    # Servers of their own, such as OpenShift's, set their own rules.
    if rendered.group in _FREE_GROUPS or rendered.group.endswith(".openshift.io"):
        return _SEGMENT
    return _FORMS.get((rendered.group, rendered.kind), _SUBDOMAIN)


def _takes_digit_first(cluster: Cluster) -> bool:
    stated = cluster.installation.kubernetes
    return stated is not None and stated >= (1, 36)


def _has_own_selector(job: Object) -> bool:
    """Only the labels that the server would derive from a Job's name limit its length."""
    return value_at(job.data, "spec", "manualSelector") not in (None, False)


def _check_namespace(rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    namespace = text_at(rendered.data, "metadata", "namespace")
    if not namespace or cluster.catalog.scope(rendered.api_version, rendered.kind) is not Scope.NAMESPACED:
        return
    if _flaw(namespace, _LABEL) is None:
        return
    if any((each.kind, each.name) == ("Namespace", namespace) for each in cluster.objects):
        return  # the Namespace is the one cause
    if finding := _judge(rendered, "namespace", _LABEL, fleet):
        place = fleet.locate.field(rendered, ("metadata", "namespace"), re.compile(_LABEL.forbidden).search)
        inside = [each for each in cluster.objects if each.namespace == namespace]
        fixes = fix_of(msg("use {}", _LABEL.clean(namespace)), cleaned(place, _LABEL.clean), changes=inside)
        message = msg("{} cannot be the name of a namespace", namespace)
        yield replace(finding, message=message, flux_says=f'namespaces "{namespace}" not found', fixes=fixes)


def _judge(rendered: Object, key: str, form: _Form, fleet: Fleet) -> Finding | None:
    name = text_at(rendered.data, "metadata", key)
    if (flaw := _flaw(name, form)) is None:
        return None
    label, reason = flaw
    blame = re.compile(form.forbidden).search if re.search(form.forbidden, name) else None
    span = span_of(fleet.locate.field(rendered, ("metadata", key), blame), rendered)
    said = _as_said(rendered, name, reason)
    return Finding(Consequence.FAILURE, label, span, rendered.owner, rendered.id, key, label, flux_says=said)


def _flaw(name: str, form: _Form) -> tuple[Message, str] | None:
    """In our words, and in the server's."""
    if form.longest and len(name) > form.longest:
        label = msg("{} characters once rendered; the most is {}", len(name), form.longest)
        return label, f"must be no more than {form.longest} characters"
    return None if re.fullmatch(form.pattern, name) else (msg("it may hold {}", form.in_words), form.server_says)


def _as_said(rendered: Object, name: str, reason: str) -> str:
    return f'{rendered.kind} "{name}" is invalid: metadata.name: Invalid value: "{name}": {reason}'


RULE = Rule("invalid-name", msg("The API server checks names by rules that no schema shows."), object=check)
