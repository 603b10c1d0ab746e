"""How Kyverno is installed in a cluster: which requests it never judges, and which exceptions it honours."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from bot.core.flux.fleet import Cluster
from bot.core.flux.helm.release import Release
from bot.core.flux.objects import Object
from bot.core.kube.admission.kyverno.matching import Subject
from bot.core.kube.admission.kyverno.values import every, known, some
from bot.core.kube.admission.request import Request, matches
from bot.core.kube.cel.values import NotRunError
from bot.core.message import Message, msg
from bot.core.model.inventory import inventory_of
from bot.core.model.key import release_namespace
from bot.core.rules.admission.support.policy_findings import doubt_of_force
from bot.core.source.values import Data, holds_unknown, list_at, mapping_at, text_at, value_at, values_at

_SYSTEM_NAMESPACES = ("kube-system", "kube-public", "kube-node-lease")
_UNJUDGED_KINDS = ("Event", "Node", "APIService", "Binding", "ReplicaSet")
_DEFAULT_FILTERS = [
    *(f"[*,{name},*]" for name in _SYSTEM_NAMESPACES),
    *(f"[{kind},*,*]" for kind in _UNJUDGED_KINDS),
    *(f"[{kind},*,kyverno:*]" for kind in ("ClusterRole", "ClusterRoleBinding")),
]
_EXCLUDED_USERS = ("excludeGroups", "excludeUsernames", "excludeRoles", "excludeClusterRoles")


class KyvernoInstallation:
    """From its rendered ConfigMap, else from its release's values, else as its chart has it by default."""

    def __init__(self, cluster: Cluster) -> None:
        inventory = inventory_of(cluster)
        configs = (it for it in inventory.of_kind("", "ConfigMap") if "resourceFilters" in mapping_at(it.data, "data"))
        releases = (it for it in cluster.releases if it.wanted.chart.rpartition("/")[2] == "kyverno")
        self.doubt: Message | None = msg("preflux could not see Kyverno's own settings, which may exempt it")
        self._settings: Data = {"resourceFilters": [*_DEFAULT_FILTERS, "[*,kyverno,*]"]}
        self._flags: dict[str, str] = {}
        if config := next((each for each in configs if each.is_local), None):
            self._settings, self.doubt = mapping_at(config.data, "data"), doubt_of_force(config)
            controllers = [it for it in inventory.of_kind("apps", "Deployment") if it.namespace == config.namespace]
            self._read_flags(controllers)
        elif release := next((each for each in releases if each.declaration.is_local), None):
            self._settings, self._flags = _settings_of(release), _flags_of(release)
            self.doubt = self.doubt if release.values.open_because else doubt_of_force(release.declaration)
        self.doubt = self.doubt or _doubt_of_settings(self._settings)
        written = re.findall(r"\[([^\[\]]*)\]", " ".join(map(str, _listed(self._settings["resourceFilters"]))))
        self._filters = [(*each.split(","), "", "")[:3] for each in written]
        self._answers: dict[Request, bool] = {}

    @property
    def takes_exceptions(self) -> bool:
        return self._flags.get("--enablePolicyException") != "false"

    @property
    def invites_exceptions(self) -> bool:
        """They are off by default."""
        return self._flags.get("--enablePolicyException") == "true"

    def honours(self, exception: Object) -> bool:
        only_in = self._flags.get("--exceptionNamespace", "") if exception.group == "kyverno.io" else ""
        return self.takes_exceptions and only_in in ("", "*", exception.namespace)

    def judges(self, subject: Subject) -> bool:
        """Whether the request gets past its resource filters and its webhook's selectors."""

        def is_filtered(written: tuple[str, ...]) -> bool:
            kind, namespace, name = written
            is_placed = subject.is_kind(kind) and subject.is_in_namespace(namespace)
            return is_placed and (subject.request.is_namespace or subject.is_named(name))

        def is_sent(webhook: Any) -> bool:
            if (answer := matches(known(webhook), subject.request, subject.operation)) is None:
                raise NotRunError(msg("preflux cannot tell whether it applies, as a label is not known"))
            return answer

        if subject.request not in self._answers:
            webhooks = _listed(_decoded(self._settings.get("webhooks")))
            self._answers[subject.request] = not some(is_filtered, self._filters) and every(is_sent, webhooks)
        return self._answers[subject.request]

    def _read_flags(self, controllers: list[Object]) -> None:
        for each in controllers:
            for _, container in values_at(each.data, "spec.template.spec.containers[]"):
                if text_at(container, "name") == "kyverno":
                    self._flags = dict(text_at(it).partition("=")[::2] for it in list_at(container, "args"))
                    if value_at(each.data, "spec", "replicas") == 0:
                        self.doubt = msg("{} has no replicas", each.title)


def _settings_of(release: Release) -> Data:
    """What the chart would write to its ConfigMap."""
    config = mapping_at(release.values.data, "config")
    namespaces = [release.values.data.get("namespaceOverride") or release_namespace(release.declaration)]
    namespaces += ["kube-system", *list_at(config, "resourceFiltersIncludeNamespaces")]
    filters = [*_listed(config.get("resourceFilters") or _DEFAULT_FILTERS), *list_at(config, "resourceFiltersInclude")]
    return config | {"resourceFilters": [*filters, *(f"[*,{each},*]" for each in namespaces)]}


def _flags_of(release: Release) -> dict[str, str]:
    written = mapping_at(release.values.data, "features", "policyExceptions")
    flags = {"--exceptionNamespace": text_at(written, "namespace")}
    is_stated = isinstance(written.get("enabled"), bool)
    return flags | {"--enablePolicyException": json.dumps(written["enabled"])} if is_stated else flags


def _doubt_of_settings(settings: Data) -> Message | None:
    def users() -> Iterator[Any]:
        for key in _EXCLUDED_USERS:
            yield from (it for each in _listed(settings.get(key)) for it in text_at(each).split(",") if it)

    if holds_unknown(settings):
        return msg("a value in Kyverno's own settings is not known, and may exempt it")
    if any(each != "system:nodes" for each in users()) or _decoded(settings.get("matchConditions")):
        return msg("Kyverno's own settings exempt some users or requests")
    return None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _decoded(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return None
