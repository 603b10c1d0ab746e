"""The kinds of networking.k8s.io: Ingresses, their classes, and NetworkPolicies."""

from __future__ import annotations

from bot.core.kube.validation.basics import (
    PROTOCOLS,
    exactly_one,
    formed,
    never_blank,
    one_of,
    port_number,
    port_or_name,
    required,
)
from bot.core.kube.validation.forms import (
    ABSOLUTE_PATH,
    CIDR,
    DNS_LABEL,
    HOST,
    PATH_SEGMENT,
    PORT_NAME,
    SUBDOMAIN,
    address,
    network,
)
from bot.core.kube.validation.metadata import label_selector
from bot.core.kube.validation.part import Part, Violations, given
from bot.core.message import msg

_NOT_IN_A_PATH = ("//", "/./", "/../", "%2f", "%2F")


def ingress(root: Part) -> Violations:
    spec = root["spec"]
    if spec["rules"].is_empty and spec["defaultBackend"].is_absent:
        yield spec["rules"].missing("either `defaultBackend` or `rules` must be specified")
    for backend in spec.present("defaultBackend"):
        yield from _backend(backend)
    for rule in spec["rules"]:
        if address((host := rule["host"]).text):
            yield host.invalid("must be a DNS name, not an IP address")
        else:
            yield from formed(host, HOST)
        for http in rule.present("http"):
            yield from required(http["paths"])
            for path in http["paths"]:
                yield from _path(path)
    for tls in spec["tls"]:
        for host in tls["hosts"]:
            yield from formed(host, HOST, needed=True)
        yield from formed(tls["secretName"], SUBDOMAIN)
    named, annotated = spec["ingressClassName"], root["metadata"]["annotations"]["kubernetes.io/ingress.class"]
    yield from formed(named, SUBDOMAIN, needed=named.is_present)
    if named.text and annotated.text and named.text != annotated.text and SUBDOMAIN.fits(named.text):
        violation = annotated.invalid("must match `ingressClassName` when both are specified")
        yield given(named, violation).doubted(msg("the server refuses it only in a new Ingress"))


def ingress_class(root: Part) -> Violations:
    controller = root["spec"]["controller"]
    yield from required(controller)
    domain, _, path = controller.text.partition("/")
    if controller.text and not (path and SUBDOMAIN.fits(domain)):
        yield controller.invalid('must be a domain-prefixed path (such as "acme.io/foo")')
    for parameters in root["spec"].present("parameters"):
        yield from _resource(parameters)
        yield from one_of(scope := parameters["scope"], "Cluster", "Namespace")
        if scope.text == "Namespace":
            yield from formed(parameters["namespace"], DNS_LABEL, needed=True)


def _resource(reference: Part) -> Violations:
    yield from formed(reference["apiGroup"], SUBDOMAIN, needed=reference["apiGroup"].is_present)
    yield from formed(reference["kind"], PATH_SEGMENT, needed=True)
    yield from formed(reference["name"], PATH_SEGMENT, needed=True)


def _path(entry: Part) -> Violations:
    path, type_ = entry["path"], entry["pathType"]
    yield from one_of(type_, "Exact", "ImplementationSpecific", "Prefix", needed=True)
    yield from formed(path, ABSOLUTE_PATH)
    if type_.text in ("Exact", "Prefix"):
        if path.is_empty:
            yield path.missing("must be an absolute path").meaning("/")
        for piece in [each for each in _NOT_IN_A_PATH if each in path.text][:1]:
            yield path.invalid("must not contain '{}'", piece)
        if path.text.endswith(("/..", "/.")):
            yield path.invalid("cannot end with '/..' or '/.'")
    yield from _backend(entry["backend"])


def _backend(backend: Part) -> Violations:
    none, both = "resource or service backend is required", "cannot set both resource and service backends"
    yield from exactly_one(backend, ("service", "resource"), none, both)
    for resource in backend.present("resource"):
        yield from _resource(resource)
    for service in backend.present("service"):
        yield from formed(service["name"], DNS_LABEL, needed=True)
        if service["name"].text[:1].isdigit() and DNS_LABEL.fits(service["name"].text):
            violation = service["name"].invalid("a DNS-1035 label must start with an alphabetic character")
            yield violation.allowed_from(36, "RelaxedServiceNameValidation")
        name, number = service["port"]["name"], service["port"]["number"]
        if name.text and number.number:
            yield given(number, name.forbidden("cannot set both port name & port number"))
        elif name.is_empty and number.value in (None, 0):
            yield number.missing("port name or number is required")
        yield from formed(name, PORT_NAME)
        yield from port_number(number)


def network_policy(root: Part) -> Violations:
    spec = root["spec"]
    yield from label_selector(spec["podSelector"])
    for direction, side in (("ingress", "from"), ("egress", "to")):
        for rule in spec[direction]:
            for port in rule["ports"]:
                yield from _port(port)
            for peer in rule[side]:
                yield from _peer(peer)
    types = list(spec["policyTypes"])
    if len(types) > 2:
        yield types[2].invalid("may not specify more than two policyTypes")
    for each in types:
        yield from one_of(each, "Ingress", "Egress", needed=True)


def _port(entry: Part) -> Violations:
    port, end = entry["port"], entry["endPort"]
    yield from never_blank(entry["protocol"], *PROTOCOLS)
    if malformed := [*port_or_name(port, needed=port.is_present), *port_number(end, needed=end.is_present)]:
        yield from malformed
    elif end.number is not None and (port.is_absent or port.text):
        yield given(port, end.invalid("may not be specified when `port` is not specified or is non-numeric"))
    elif end.number is not None and end.number < (port.number or 0):
        yield given(port, end.invalid("must be greater than or equal to `port`"))


def _peer(peer: Part) -> Violations:
    selectors = peer.present("podSelector", "namespaceSelector")
    if all(peer[name].is_absent for name in ("podSelector", "namespaceSelector", "ipBlock")):
        yield peer.missing("must specify a peer")
    for selector in selectors:
        yield from label_selector(selector)
    for block in peer.present("ipBlock"):
        if selectors:
            yield given(selectors[0], block.forbidden("may not specify both ipBlock and another peer"))
        yield from formed(block["cidr"], CIDR, needed=True)
        outer = network(block["cidr"].text)
        for exception in block["except"]:
            yield from formed(exception, CIDR, needed=True)
            inner = network(exception.text)
            if outer and inner and (inner.network_address not in outer or inner.prefixlen <= outer.prefixlen):
                yield given(block["cidr"], exception.invalid("must be a strict subset of `cidr`"))
