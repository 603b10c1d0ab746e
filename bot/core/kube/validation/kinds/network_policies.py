"""NetworkPolicies."""

from __future__ import annotations

from bot.core.kube.validation.addresses import CIDR, network
from bot.core.kube.validation.basics import PROTOCOLS, formed, never_blank, one_of, port_number, port_or_name
from bot.core.kube.validation.labels import label_selector
from bot.core.kube.validation.part import Part, Violations, given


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
