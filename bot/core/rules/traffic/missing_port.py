"""A route, a Service, a probe or a monitor names a port that the other end does not have.

- An Ingress, a Gateway API route or a Traefik route must name a port of its Service, and not the pod's. It is an error.
  For the `sectionName` of a policy it is a warning.
- A probe that names a port needs it in that very container. It is an error for a readiness or a startup probe, and a
  warning for a liveness probe, which then never runs.
- A Service's named `targetPort` must be a port of a pod that it selects. It is an error for a typo, or if the change
  renames the port or takes the only one away. Otherwise it is a warning, since a webhook may add a container. A pod
  need not list a port that is given by number, so a number gets a warning only if the change alters it at one end.
- The `port` of a ServiceMonitor or a PodMonitor, or of their VictoriaMetrics equivalents, must be the name of a port
  of what the monitor selects. It is a warning.

The other end must be in Git or a chart. A mismatch within a third-party chart counts only if your values set it. What
a probe, a route and a monitor do is known from the source of the kubelet and of the controllers, not from a run.

Bad:

    # apps/service.yaml
    apiVersion: v1
    kind: Service
    metadata: {name: web, namespace: default}
    spec:
      ports: [{name: http, port: 80}]

    # apps/ingress.yaml
    apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: web, namespace: default}
    spec:
      defaultBackend:
        service: {name: web, port: {name: www}}  # <- error, fixable

Good:

    @@ apps/ingress.yaml
    -    service: {name: web, port: {name: www}}
    +    service: {name: web, port: {name: http}}
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator
from itertools import product
from typing import Any, NamedTuple

from bot.core.fixes.fix import Fix
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.selectors import is_known
from bot.core.message import Message, listing, msg
from bot.core.model.change import ClusterChange
from bot.core.model.pods import POD_TEMPLATES, Selection, containers_of, pods_of, services_of
from bot.core.model.routes import BACKENDS, is_service, is_used_backend
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.rule import Rule
from bot.core.rules.traffic.support.base import in_base
from bot.core.rules.traffic.support.findings import finding_at, write
from bot.core.rules.traffic.support.judged import (
    exact_copies,
    has_invalid_ports_or_labels,
    is_exact,
    is_internal_to_chart,
    is_one_release,
    is_set_by_values,
    judged,
    target_key,
)
from bot.core.rules.traffic.support.listeners import parent_refs
from bot.core.rules.traffic.support.monitors import monitors
from bot.core.source.values import Field, Unknown, list_at, mapping_at, text_at, value_at, values_at
from bot.core.suggest import is_typo

_PROBES = ("startupProbe", "readinessProbe", "livenessProbe")
_INJECTED = ("http-envoy-prom", "linkerd-admin", "linkerd-proxy", "dapr-grpc", "dapr-http", "dapr-metrics")
"""The ports of the sidecars that Istio, Linkerd and Dapr add."""
_TLS = ("https", "grpcs", 443, 8443)
_NOT_TYPOS = ({"http", "https"}, {"grpc", "grpcs"})
"""Pairs of real port names that are only one letter apart."""


class _Port(NamedTuple):
    name: Any
    number: Any
    target: Any
    protocol: Any

    @property
    def title(self) -> str:
        return f"{self.name} ({self.number})" if self.name else str(self.number)


def _ports_in(*holders: Any) -> list[_Port]:
    """The ports of containers, or of the specs of Services."""
    lists = (value_at(each, "ports") or [] for each in holders)
    ports = (port for each in lists for port in (each if isinstance(each, list) else [each]))
    return [
        _Port(
            value_at(each, "name") or "",
            value_at(each, "port") or value_at(each, "containerPort"),
            value_at(each, "targetPort"),
            value_at(each, "protocol") or "TCP",
        )
        for each in ports
    ]


def _ports_of(holder: Object) -> list[_Port]:
    if holder.kind == "Service":
        return _ports_in(holder.data.get("spec"))
    written = value_at(holder.data, *POD_TEMPLATES[holder.group, holder.kind], "spec", "containers")
    unknown = (each for each in (written, *list_at(written)) if isinstance(each, Unknown))
    return _ports_in(*unknown, *(container for _, container in containers_of(holder)))


class _PortRef(NamedTuple):
    """A field that names a port: by its number if that is an `int`, and else by its name."""

    user: Object
    field: Field
    port: Any
    holders: list[Object]
    """The Services or workloads, of which at least one must have the port."""
    ports_of: Callable[[Object], list[_Port]] = _ports_of
    taken: Collection[Any] = ()
    """All ports that the same object names. A fix that has to guess avoids these."""

    def offered(self, holders: list[Object] | None = None) -> list[_Port]:
        return [port for each in (self.holders if holders is None else holders) for port in self.ports_of(each)]

    def name_or_number(self, port: _Port) -> Any:
        return port.number if type(self.port) is int else port.name

    def is_missing(self) -> bool:
        """Whether the port is certainly missing, and the cause is not inside a third-party chart."""
        offered = [self.name_or_number(each) for each in self.offered()]
        if self.port in offered or self.port in _INJECTED or not self.holders:
            return False
        is_name = is_known(self.port) and re.fullmatch(r"[-\w]+", self.port)
        is_sure = all(map(is_known, offered)) if is_name else all(type(each) is int for each in (self.port, *offered))
        return (
            is_sure
            and all(map(is_exact, self.holders))
            and not is_internal_to_chart(self.user, self.field, self.holders)
        )

    def mistyped(self) -> list[_Port]:
        """The offered ports whose name is a typo away from the one that is written."""
        written = str(self.port)
        return [
            it for it in self.offered() if is_typo(written, str(it.name)) and {written, str(it.name)} not in _NOT_TYPOS
        ]

    def finding(
        self, message: Message, fleet: Fleet, base: Fleet | None, help: Message | None = None, **details: Any
    ) -> Finding:
        ports = list(dict.fromkeys(each.title for each in self.offered()))
        note = msg("the ports there are {}", listing(ports)) if ports else msg("no port is listed there")
        advice = msg("name a port that {} has, or add this one there", _titles(self.holders))
        if isinstance(self.port, str) and ports and not any(each.name for each in self.offered()):
            note = msg("no port there has a name; give one to {}", listing(ports))
        return finding_at(
            self.user,
            self.field,
            self.holders,
            message,
            fleet,
            notes=(note,),
            fixes=lambda: self._fixes(fleet, base),
            help=help or advice,
            **details,
        )

    def _fixes(self, fleet: Fleet, base: Fleet | None) -> tuple[Fix, ...]:
        offered, written = self.offered(), str(self.port)
        earlier = self.offered(in_base(self.holders, fleet, base))
        was = [each for each in earlier if self.name_or_number(each) == self.port]
        # A fix must not replace a removed port with one that the base already had, nor a TLS port with a plain one.
        free = [
            each for each in offered if self.name_or_number(each) not in self.taken and not (was and each in earlier)
        ]
        free = [each for each in free if self.port not in _TLS or each.name in _TLS or each.number in _TLS]
        for likely in (
            [each for each in offered for old in was if each.number == old.number or "" != each.name == old.name],
            [each for each in offered if written in (str(each.number), str(each.target))],
            self.mistyped(),
            free,
        ):
            if meant := {self.name_or_number(each) for each in likely}:
                return write(self.user, self.field, meant.pop(), fleet) if len(meant) == 1 and all(meant) else ()
        return ()


def check(cluster: Cluster, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    yield from _backends(cluster, fleet, base)
    yield from _policy_ports(cluster, fleet, base)
    yield from _probes(cluster, fleet, base)
    yield from _scraped_ports(cluster, fleet, base)
    for use in filter(_PortRef.is_missing, _target_ports(cluster, str)):
        doubt = msg("this is fine if a webhook adds a container with that port, or other pods have it")
        yield _target_finding(use, fleet, base).doubted(None if use.mistyped() else doubt)


def check_change(change: ClusterChange) -> Iterator[Finding]:
    """Reports a `targetPort` that matched in the base. The pods listed that port, so no webhook supplies it."""
    holders = (it for it in change.edited if (it[1].group, it[1].kind) in (("", "Service"), *POD_TEMPLATES))
    if all(_ports_of(old) == _ports_of(new) for old, new in holders):
        return
    cluster, fleet, base = change.after.cluster, change.after.fleet, change.before.fleet
    for use in filter(_PortRef.is_missing, _target_ports(cluster, str | int)):
        earlier, offered = use.offered(in_base(use.holders, fleet, base)), use.offered()
        lost = [each.number for each in earlier if use.name_or_number(each) == use.port]
        if isinstance(use.port, str) and lost and not use.mistyped():
            may_be_unused = len(use.taken) > 1 and not any(each.number in lost for each in offered)
            finding = _target_finding(use, fleet, base).noted(msg("this change takes that port away"))
            yield finding.doubted(
                msg("the Service's other ports may be all that is used") if may_be_unused else change.doubt
            )
        elif isinstance(use.port, int):
            pods_have_new_port = any(each not in earlier for each in offered)
            is_renumbered = pods_have_new_port if lost else _was_listed(use, change.earlier(use.user))
            if not is_renumbered:
                continue
            finding = _target_finding(use, fleet, base).noted(
                msg("the Service and its pods agreed on the port before this change")
            )
            yield finding.doubted(msg("this is fine if the pods listen on it without listing it"))


def _was_listed(use: _PortRef, old_service: Object | None) -> bool:
    """Whether this Service port used to target a port that the pods still list, and that nothing targets now."""
    name, old = text_at(use.user.data, *use.field[:-1], "name"), _ports_of(old_service) if old_service else []
    targets = [each.target or each.number for each in old if each.name == name]
    listed = (it for each in use.offered() for it in (each.name, each.number))
    return any(isinstance(each, str | int) and each in targets and each not in use.taken for each in listed)


def _backends(cluster: Cluster, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    routes = ((route, path) for kind, paths in BACKENDS.items() for route in judged(cluster, *kind) for path in paths)
    for route, path in routes:
        for field, backend in values_at(route.data, path):
            if not isinstance(backend, dict) or not is_service(backend) or not is_used_backend(route.data, backend):
                continue
            # An ExternalName Service need not list its ports. Nor need a manifest that only patches a live Service.
            services = exact_copies(target_key(route, backend, "", "Service"), cluster)
            if not any(map(_ports_of, services)) or any(value_at(it.data, "spec", "externalName") for it in services):
                continue
            within = ("port", *[key for key, value in mapping_at(backend, "port").items() if value][:1])
            use = _PortRef(route, (*field, *within), value_at(backend, *within), services)
            if not use.is_missing() or (isinstance(use.port, str) and use.port.isdigit()):
                continue
            is_target_port = route.kind == "Ingress" and any(each.target == use.port for each in use.offered())
            if is_target_port and _may_be_for_nginx(route):
                continue
            yield use.finding(
                msg("{} names the port {}, which {} lacks", route.title, str(use.port), services[0].title),
                fleet,
                base,
                field=f"{services[0].name}:{use.port}",
                outcome=msg("{} will have nowhere to send these requests", route.title),
            ).doubted(
                msg("this is the Service's {}, which ingress-nginx accepts too", "targetPort")
                if is_target_port
                else None
            )


def _policy_ports(cluster: Cluster, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    for user, field, target in parent_refs(cluster):
        if target.get("kind") == "Service" and is_service(target) and (port := text_at(target, "sectionName")):
            services = exact_copies(target_key(user, target, "", "Service"), cluster)
            if (use := _PortRef(user, (*field, "sectionName"), port, services)).is_missing():
                yield use.finding(
                    msg("{} attaches to the port named {}, which {} lacks", user.title, port, services[0].title),
                    fleet,
                    base,
                    consequence=Consequence.MISTAKE,
                    field=f"{services[0].name}:{port}",
                    outcome=msg("{} will have no effect", user.title),
                )


def _may_be_for_nginx(ingress: Object) -> bool:
    signs = value_at(ingress.data, "spec", "ingressClassName"), value_at(ingress.data, "metadata", "annotations")
    return "nginx" in str(signs)


def _probes(cluster: Cluster, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    for workload in (each for kind in POD_TEMPLATES for each in judged(cluster, *kind)):
        for field, container in containers_of(workload):
            for probe, action in product(filter(container.get, _PROBES), ("httpGet", "tcpSocket")):
                port = text_at(container, probe, action, "port")
                # The API server refuses a number in quotes. With no image, the manifest only patches a live workload.
                if port and not port.isdigit() and "image" in container:
                    yield from _probe(workload, (*field, probe, action, "port"), fleet, base)


def _probe(workload: Object, field: Field, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    name, probe = text_at(workload.data, *field[:-3], "name"), str(field[-3])

    def ports_of(holder: Object) -> list[_Port]:
        return _ports_in(*(each for _, each in containers_of(holder) if each.get("name") == name))

    use = _PortRef(workload, field, value_at(workload.data, *field), [workload], ports_of)
    if name and use.is_missing():
        is_fatal = probe != "livenessProbe" and "Job" not in workload.kind
        yield use.finding(
            msg("the {} of {} names the port {}, which its container {} lacks", probe, workload.title, use.port, name),
            fleet,
            base,
            field=f"{name}:{probe}:{use.port}",
            consequence=Consequence.NOT_READY if is_fatal else Consequence.MISTAKE,
            outcome=msg("its pods will never become ready") if is_fatal else msg("the probe will never run"),
        )


def _scraped_ports(cluster: Cluster, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    for monitor, of_pods, selector, namespaces in monitors(cluster):
        found = _selected((pods_of if of_pods else services_of)(cluster).select(selector, namespaces), cluster)
        path = "spec.podMetricsEndpoints[].port" if of_pods else "spec.endpoints[].port"
        ports = {field: port for field, port in values_at(monitor.data, path) if isinstance(port, str)}
        taken = set(ports.values())
        for field, port in ports.items():
            if (use := _PortRef(monitor, field, port, found, taken=taken)).is_missing():
                yield use.finding(
                    msg("{} scrapes the port named {}, which {} lacks", monitor.title, port, _titles(found)),
                    fleet,
                    base,
                    consequence=Consequence.MISTAKE,
                    field=port,
                    outcome=msg("no metrics will be collected from it"),
                    help=msg("write the port's name, and not its number") if port.isdigit() else None,
                )


def _target_ports(cluster: Cluster, types: Any) -> Iterator[_PortRef]:
    for service in judged(cluster, "", "Service"):
        selector, uses, taken = mapping_at(service.data, "spec", "selector"), [], set()
        for position, port in enumerate(list_at(service.data, "spec", "ports") if selector else ()):
            key = "targetPort" if value_at(port, "targetPort") else "port"
            if isinstance(value := value_at(port, key), str | int):
                taken.add(value)
            if isinstance(value, types) and not (isinstance(value, str) and value.isdigit()):
                uses.append((("spec", "ports", position, key), value, value_at(port, "protocol") or "TCP"))
        if not uses:
            continue
        found = _selected(pods_of(cluster).select({"matchLabels": selector}, [service.namespace]), cluster)
        ports = [_PortRef(service, field, value, found, _ports_for(protocol), taken) for field, value, protocol in uses]
        # Many charts always list a port whose container is optional, such as that of an exporter.
        is_optional = len(list_at(service.data, "spec", "ports")) > 1 and is_one_release(service, found)
        for each in ports:
            if not (is_optional and each.is_missing()) or each.mistyped() or is_set_by_values(service, each.field):
                yield each


def _selected(selection: Selection, cluster: Cluster) -> list[Object]:
    """The selected objects, or none unless the ports of every possible match are known."""
    if selection.is_open or any(has_invalid_ports_or_labels(each, cluster) for each in selection.found):
        return []
    return selection.found


def _ports_for(protocol: Any) -> Callable[[Object], list[_Port]]:
    def may_serve(port: _Port) -> bool:
        return port.protocol == protocol or not is_known(port.protocol) or not is_known(protocol)

    return lambda holder: list(filter(may_serve, _ports_of(holder)))


def _target_finding(use: _PortRef, fleet: Fleet, base: Fleet | None) -> Finding:
    title, protocol = use.user.title, text_at(use.user.data, *use.field[:-1], "protocol") or "TCP"
    return use.finding(
        msg(
            "{} sends requests to the {} port {}, which {} lacks", title, protocol, str(use.port), _titles(use.holders)
        ),
        fleet,
        base,
        field=f"{protocol}:{use.port}",
        outcome=msg("requests to this port of {} will reach no pod", title),
    )


def _titles(holders: list[Object]) -> Message:
    return holders[0].title if len(holders) == 1 else msg("each of {}", listing(each.title for each in holders))


RULE = Rule(
    "missing-port",
    msg("The API server accepts any port, and does not look at the other end."),
    cluster_with_base=check,
    change=check_change,
)
