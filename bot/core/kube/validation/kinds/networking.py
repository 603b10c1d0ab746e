"""Services, their endpoints, Ingresses, their classes, and NetworkPolicies."""

from __future__ import annotations

from bot.core.kube.validation import forms
from bot.core.kube.validation.metadata import label_map, label_selector
from bot.core.kube.validation.part import Part, Violations, between, formed, given, required, unique
from bot.core.kube.violation import ErrorType
from bot.core.memo import grouped
from bot.core.message import msg

_TYPES = ("ClusterIP", "ExternalName", "LoadBalancer", "NodePort")
_USUAL_NODE_PORTS = range(30000, 32768)
_NOT_IN_A_PATH = ("//", "/./", "/../", "%2f", "%2F")


def service(root: Part) -> Violations:
    spec = root["spec"]
    yield from label_map(spec["selector"])
    yield from _named_ports(spec["ports"])
    for port in spec["ports"]:
        yield from port["targetPort"].port_or_name()
        if (port["nodePort"].number or 0) > 0:
            yield from port["nodePort"].port_number()
    yield from _distinct(spec["ports"], "port")
    yield from _distinct(spec["ports"], "nodePort")
    if spec["sessionAffinity"].text == "ClientIP":
        yield from between(1, 86400, spec["sessionAffinityConfig"]["clientIP"]["timeoutSeconds"])
    yield from unique(spec["ipFamilies"])
    for family in spec["ipFamilies"]:
        yield from family.one_of("IPv4", "IPv6", needed=True)
    for each in (spec["clusterIP"], *spec["clusterIPs"]):
        if each.text != "None":
            yield from (one.meaning("None") if each.text.lower() == "none" else one for one in formed(forms.IP, each))
    yield from _reachable(*spec["externalIPs"])
    if (type_ := spec["type"].text_or("ClusterIP") or "") in _TYPES:
        yield from _suits_its_type(spec, type_)


def endpoints(root: Part) -> Violations:
    for subset in root["subsets"]:
        if subset["addresses"].is_empty and subset["notReadyAddresses"].is_empty:
            yield subset["addresses"].missing("must specify `addresses` or `notReadyAddresses`")
        yield from _reachable(*subset["addresses"].each("ip"), *subset["notReadyAddresses"].each("ip"))
        yield from _named_ports(subset["ports"], are_unique=False)


def _reachable(*ips: Part) -> Violations:
    yield from formed(forms.IP, *ips, needed=True)
    for ip in ips:
        if (found := forms.address(ip.text)) and (found.is_unspecified or found.is_loopback or found.is_link_local):
            yield ip.invalid("may not be unspecified, or in the loopback or link-local range")


def _named_ports(ports: Part, are_unique: bool = True) -> Violations:
    listed = list(ports)
    yield from unique(ports.each("name") if are_unique else ())
    yield from formed(forms.DNS_LABEL, *ports.each("name"))
    for port in listed:
        if len(listed) > 1 and port["name"].is_empty:
            protocol, number = port["protocol"].text_or("TCP"), port["port"].number
            yield port["name"].missing().meaning(f"{protocol.lower()}-{number}" if protocol and number else None)
        yield from port["port"].port_number(needed=True)
        yield from formed(forms.QUALIFIED_NAME, port["appProtocol"], needed=port["appProtocol"].is_present)


def _distinct(ports: Part, name: str) -> Violations:
    identified = grouped(ports, lambda port: (port[name].number, port["protocol"].text_or("TCP")))
    for port in (port for identity, alike in identified.items() if all(identity) for port in alike[1:]):
        yield given(port["protocol"], port[name].refused(ErrorType.DUPLICATE))


def _suits_its_type(spec: Part, type_: str) -> Violations:
    stated, cluster_ip = spec["type"], spec["clusterIP"]
    if type_ == "ExternalName":
        if not forms.SUBDOMAIN.fits(spec["externalName"].text.removesuffix(".")):
            yield from (given(stated, each) for each in formed(forms.SUBDOMAIN, spec["externalName"], needed=True))
        for part in spec.present("clusterIP", "ipFamilies", "ipFamilyPolicy"):
            if part.is_filled:
                yield given(stated, part.forbidden("may not be set for ExternalName services")).removable()
    elif cluster_ip.text == "None" and type_ != "ClusterIP":
        yield given(stated, cluster_ip.invalid("may not be set to 'None' for {} services", type_))
    elif (
        spec["ports"].is_empty
        and (cluster_ip.is_empty or forms.IP.fits(cluster_ip.text))
        and spec["clusterIPs"].is_empty
    ):
        yield spec["ports"].missing()
    for port in (each["nodePort"] for each in spec["ports"] if 0 < (each["nodePort"].number or 0) < 65536):
        if type_ == "ClusterIP":
            yield given(stated, port.forbidden("may not be used when `type` is 'ClusterIP'"))
        elif type_ != "ExternalName" and port.number not in _USUAL_NODE_PORTS:
            violation = port.invalid("provided port is not in the valid range. The range of valid ports is 30000-32767")
            yield violation.doubted(msg("the server's {} may allow it", "--service-node-port-range"))
    policy = spec["externalTrafficPolicy"]
    if policy.text and (type_ == "ExternalName" or (type_ == "ClusterIP" and spec["externalIPs"].is_empty)):
        yield given(stated, policy.invalid("may only be set for externally-accessible services")).removable()
    if type_ == "LoadBalancer":
        yield from formed(forms.QUALIFIED_NAME, spec["loadBalancerClass"], needed=spec["loadBalancerClass"].is_present)
        for each in spec["loadBalancerSourceRanges"]:
            yield from () if forms.CIDR.fits(each.text.strip()) else formed(forms.CIDR, each, needed=True)
        return
    for part in spec.present("loadBalancerSourceRanges", "loadBalancerClass", "allocateLoadBalancerNodePorts"):
        if part.is_filled:
            yield given(stated, part.forbidden("may only be used when `type` is 'LoadBalancer'"))


def ingress(root: Part) -> Violations:
    spec = root["spec"]
    if spec["rules"].is_empty and spec["defaultBackend"].is_absent:
        yield spec["rules"].missing("either `defaultBackend` or `rules` must be specified")
    for backend in spec.present("defaultBackend"):
        yield from _backend(backend)
    for rule in spec["rules"]:
        if forms.address((host := rule["host"]).text):
            yield host.invalid("must be a DNS name, not an IP address")
        else:
            yield from formed(forms.HOST, host)
        for http in rule.present("http"):
            yield from required(http["paths"])
            for path in http["paths"]:
                yield from _path(path)
    for tls in spec["tls"]:
        yield from formed(forms.HOST, *tls["hosts"], needed=True)
        yield from formed(forms.SUBDOMAIN, tls["secretName"])
    named, annotated = spec["ingressClassName"], root["metadata"]["annotations"]["kubernetes.io/ingress.class"]
    yield from formed(forms.SUBDOMAIN, named, needed=named.is_present)
    if named.text and annotated.text and named.text != annotated.text and forms.SUBDOMAIN.fits(named.text):
        violation = annotated.invalid("must match `ingressClassName` when both are specified")
        yield given(named, violation).doubted(msg("the server refuses it only in a new Ingress"))


def ingress_class(root: Part) -> Violations:
    controller = root["spec"]["controller"]
    yield from required(controller)
    domain, _, path = controller.text.partition("/")
    if controller.text and not (path and forms.SUBDOMAIN.fits(domain)):
        yield controller.invalid('must be a domain-prefixed path (such as "acme.io/foo")')
    for parameters in root["spec"].present("parameters"):
        yield from _resource(parameters)
        yield from (scope := parameters["scope"]).one_of("Cluster", "Namespace")
        if scope.text == "Namespace":
            yield from formed(forms.DNS_LABEL, parameters["namespace"], needed=True)


def _resource(reference: Part) -> Violations:
    yield from formed(forms.SUBDOMAIN, reference["apiGroup"], needed=reference["apiGroup"].is_present)
    yield from formed(forms.PATH_SEGMENT, reference["kind"], reference["name"], needed=True)


def _path(entry: Part) -> Violations:
    path, type_ = entry["path"], entry["pathType"]
    yield from required(type_)
    yield from formed(forms.ABSOLUTE_PATH, path)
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
    yield from backend.exactly_one(("service", "resource"), none, both)
    for resource in backend.present("resource"):
        yield from _resource(resource)
    for service in backend.present("service"):
        yield from formed(forms.DNS_LABEL, service["name"], needed=True)
        if service["name"].text[:1].isdigit() and forms.DNS_LABEL.fits(service["name"].text):
            violation = service["name"].invalid("a DNS-1035 label must start with an alphabetic character")
            yield violation.allowed_from(36, "RelaxedServiceNameValidation")
        name, number = service["port"]["name"], service["port"]["number"]
        if name.text and number.number:
            yield given(number, name.forbidden("cannot set both port name & port number"))
        elif name.is_empty and number.value in (None, 0):
            yield number.missing("port name or number is required")
        yield from formed(forms.PORT_NAME, name)
        yield from number.port_number()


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
    yield from required(*types)


def _port(entry: Part) -> Violations:
    port, end = entry["port"], entry["endPort"]
    if malformed := [*port.port_or_name(needed=port.is_present), *end.port_number(needed=end.is_present)]:
        yield from malformed
    elif end.number is not None and (port.is_absent or port.text):
        yield given(port, end.invalid("may not be specified when `port` is not specified or is non-numeric"))
    elif end.number is not None and end.number < (port.number or 0):
        yield given(port, end.invalid("must be greater than or equal to `port`"))


def _peer(peer: Part) -> Violations:
    selectors = peer.present("podSelector", "namespaceSelector")
    if all(peer[name].is_absent for name in ("podSelector", "namespaceSelector", "ipBlock")):
        yield peer.missing("must specify a peer")
    yield from label_selector(*selectors)
    for block in peer.present("ipBlock"):
        if selectors:
            yield given(selectors[0], block.forbidden("may not specify both ipBlock and another peer"))
        yield from formed(forms.CIDR, block["cidr"], needed=True)
        outer = forms.network(block["cidr"].text)
        for exception in block["except"]:
            yield from formed(forms.CIDR, exception, needed=True)
            inner = forms.network(exception.text)
            if outer and inner and (inner.network_address not in outer or inner.prefixlen <= outer.prefixlen):
                yield given(block["cidr"], exception.invalid("must be a strict subset of `cidr`"))
