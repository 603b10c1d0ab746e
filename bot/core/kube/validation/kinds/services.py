"""Services, and the endpoints that people write for them."""

from __future__ import annotations

from bot.core.kube.validation.basics import (
    PROTOCOLS,
    between,
    formed,
    never_blank,
    one_of,
    port_number,
    port_or_name,
    unique,
)
from bot.core.kube.validation.forms import CIDR, DNS_LABEL, IP, QUALIFIED_NAME, SUBDOMAIN, address
from bot.core.kube.validation.metadata import label_map
from bot.core.kube.validation.part import Part, Violations, given
from bot.core.kube.violation import ErrorType
from bot.core.message import msg

_TYPES = ("ClusterIP", "ExternalName", "LoadBalancer", "NodePort")
_USUAL_NODE_PORTS = range(30000, 32768)


def service(root: Part) -> Violations:
    spec = root["spec"]
    yield from one_of(spec["type"], *_TYPES)
    yield from label_map(spec["selector"])
    yield from _named_ports(spec["ports"])
    for port in spec["ports"]:
        yield from port_or_name(port["targetPort"])
        if (port["nodePort"].number or 0) > 0:
            yield from port_number(port["nodePort"])
    yield from _distinct(spec["ports"], "port")
    yield from _distinct(spec["ports"], "nodePort")
    yield from one_of(spec["sessionAffinity"], "ClientIP", "None")
    if spec["sessionAffinity"].text == "ClientIP":
        yield from between(1, 86400, spec["sessionAffinityConfig"]["clientIP"]["timeoutSeconds"])
    yield from one_of(spec["externalTrafficPolicy"], "Cluster", "Local")
    yield from never_blank(spec["internalTrafficPolicy"], "Cluster", "Local")
    yield from never_blank(spec["ipFamilyPolicy"], "PreferDualStack", "RequireDualStack", "SingleStack")
    yield from unique(spec["ipFamilies"])
    for family in spec["ipFamilies"]:
        yield from one_of(family, "IPv4", "IPv6", needed=True)
    for each in (spec["clusterIP"], *spec["clusterIPs"]):
        if each.text != "None":
            yield from (one.meaning("None") if each.text.lower() == "none" else one for one in formed(each, IP))
    for each in spec["externalIPs"]:
        yield from _reachable(each)
    if (type_ := spec["type"].text_or("ClusterIP") or "") in _TYPES:
        yield from _suits_its_type(spec, type_)


def endpoints(root: Part) -> Violations:
    for subset in root["subsets"]:
        if subset["addresses"].is_empty and subset["notReadyAddresses"].is_empty:
            yield subset["addresses"].missing("must specify `addresses` or `notReadyAddresses`")
        for each in (*subset["addresses"], *subset["notReadyAddresses"]):
            yield from _reachable(each["ip"])
        yield from _named_ports(subset["ports"], are_unique=False)


def _reachable(ip: Part) -> Violations:
    yield from formed(ip, IP, needed=True)
    if (found := address(ip.text)) and (found.is_unspecified or found.is_loopback or found.is_link_local):
        yield ip.invalid("may not be unspecified, or in the loopback or link-local range")


def _named_ports(ports: Part, are_unique: bool = True) -> Violations:
    listed = list(ports)
    yield from unique(port["name"] for port in listed if are_unique)
    for port in listed:
        yield from formed(port["name"], DNS_LABEL)
        if len(listed) > 1 and port["name"].is_empty:
            protocol, number = port["protocol"].text_or("TCP"), port["port"].number
            yield port["name"].missing().meaning(f"{protocol.lower()}-{number}" if protocol and number else None)
        yield from port_number(port["port"], needed=True)
        yield from one_of(port["protocol"], *PROTOCOLS)
        yield from formed(port["appProtocol"], QUALIFIED_NAME, needed=port["appProtocol"].is_present)


def _distinct(ports: Part, name: str) -> Violations:
    taken = set()
    for port in ports:
        identity = (port[name].number, port["protocol"].text_or("TCP"))
        if all(identity) and identity in taken:
            yield given(port["protocol"], port[name].refused(ErrorType.DUPLICATE))
        taken.add(identity)


def _suits_its_type(spec: Part, type_: str) -> Violations:
    stated, cluster_ip = spec["type"], spec["clusterIP"]
    if type_ == "ExternalName":
        if not SUBDOMAIN.fits(spec["externalName"].text.removesuffix(".")):
            yield from (given(stated, each) for each in formed(spec["externalName"], SUBDOMAIN, needed=True))
        for part in spec.present("clusterIP", "ipFamilies", "ipFamilyPolicy"):
            if part.is_filled:
                yield given(stated, part.forbidden("may not be set for ExternalName services")).removable()
    elif cluster_ip.text == "None" and type_ != "ClusterIP":
        yield given(stated, cluster_ip.invalid("may not be set to 'None' for {} services", type_))
    elif spec["ports"].is_empty and (cluster_ip.is_empty or IP.fits(cluster_ip.text)) and spec["clusterIPs"].is_empty:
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
        yield from formed(spec["loadBalancerClass"], QUALIFIED_NAME, needed=spec["loadBalancerClass"].is_present)
        for each in spec["loadBalancerSourceRanges"]:
            yield from () if CIDR.fits(each.text.strip()) else formed(each, CIDR, needed=True)
        return
    for part in spec.present("loadBalancerSourceRanges", "loadBalancerClass", "allocateLoadBalancerNodePorts"):
        if part.is_filled:
            yield given(stated, part.forbidden("may only be used when `type` is 'LoadBalancer'"))
