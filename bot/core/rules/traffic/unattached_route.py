"""A route names a Gateway, but no listener of that Gateway accepts it, so it gets no requests.

A listener admits only routes of its own namespace, unless `allowedRoutes` says otherwise; only the kinds that fit its
protocol; and only a route that shares a hostname with it. It is an error for a route that has no other parent. It is a
warning for any other route, and where the cause is a label of the Namespace or a hostname, since a controller may add a
label or a listener. This follows the Gateway API's specification.

Bad:

    # apps/gateway.yaml
    apiVersion: gateway.networking.k8s.io/v1
    kind: Gateway
    metadata: {name: public, namespace: flux-system}
    spec:
      gatewayClassName: example
      listeners:
        - name: web
          port: 80
          protocol: HTTP

    # apps/route.yaml
    apiVersion: gateway.networking.k8s.io/v1
    kind: HTTPRoute
    metadata: {name: shop, namespace: default}
    spec:
      parentRefs:
        - {name: public, namespace: flux-system}  # <- error

Good:

    @@ apps/gateway.yaml
           protocol: HTTP
    +      allowedRoutes: {namespaces: {from: All}}
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object, shown
from bot.core.kube.selectors import is_known, selects
from bot.core.message import Message, listing, msg
from bot.core.model.inventory import inventory_of, is_applied_here
from bot.core.model.key import namespace_key
from bot.core.model.pods import labels_of
from bot.core.model.routes import ROUTES
from bot.core.rules.finding import Finding
from bot.core.rules.rule import Rule
from bot.core.rules.traffic.support.findings import finding_at
from bot.core.rules.traffic.support.listeners import Attachment, attachments, may_equal
from bot.core.source.values import Field, Unknown, list_at, mapping_at, text_at, value_at

_KINDS = {
    "HTTP": ("HTTPRoute", "GRPCRoute"),
    "HTTPS": ("HTTPRoute", "GRPCRoute"),
    "TLS": ("TLSRoute", "TCPRoute"),
    "TCP": ("TCPRoute",),
    "UDP": ("UDPRoute",),
}


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for each in attachments(cluster):
        route, gateway = each.user, each.gateways[0]
        if route.kind not in ROUTES or not (chosen := each.chosen("sectionName", "port")):
            continue
        at_parent, hostnames = (*each.field, "name"), list_at(route.data, "spec", "hostnames")
        of_kind = [it for it in chosen if _admits_kind(it, route.kind)]
        of_host = [it for it in of_kind if _admits_hosts(it, hostnames)]
        if any(_admits_namespace(it, route.namespace, gateway, cluster) for it in of_host):
            continue
        of_namespace = [it for it in of_kind if _admits_namespace(it, route.namespace, gateway, cluster)]
        if not of_kind:
            reason = msg("no listener that it may use takes a {}", route.kind)
            advice = msg("add a listener for that kind to {}, or name another Gateway", gateway.title)
            yield _finding(each, at_parent, "kind", reason, fleet, advice)
        elif of_namespace and not any(value_at(it, "hostname") for it in of_host):
            served = listing(dict.fromkeys(shown(it, "hostname") for it in of_namespace))
            reason = msg("the listeners that it may use serve only {}", served)
            advice = msg("use such a hostname, or add a listener for this one to {}", gateway.title)
            finding = _finding(each, ("spec", "hostnames", 0), "hostnames", reason, fleet, advice)
            yield finding.doubted(msg("this is fine if a controller adds a listener for each hostname"))
        else:
            refusing = max(of_host or of_kind, key=lambda it: len(shown(it, "hostname")))
            is_by_label = any(value_at(it, "allowedRoutes", "namespaces", "from") == "Selector" for it in of_kind)
            reason = msg("the listener {} admits no routes from {}", shown(refusing, "name"), route.namespace)
            advice = msg(
                "in {}, admit that namespace under the listener's {}", gateway.title, "allowedRoutes.namespaces"
            )
            finding = _finding(each, at_parent, "namespace", reason, fleet, advice)
            yield finding.doubted(
                msg("this is fine if the Namespace gets a label outside Git") if is_by_label else None
            )


def _finding(
    attachment: Attachment, field: Field, cause: str, reason: Message, fleet: Fleet, advice: Message
) -> Finding:
    route, gateway = attachment.user, attachment.gateways[0]
    return finding_at(
        route,
        field,
        attachment.gateways,
        msg("{} will not take {}: {}", gateway.title, route.title, reason),
        fleet,
        consequence=attachment.consequence,
        field=f"{gateway.name}:{cause}",
        outcome=msg("{} will get no requests from it", route.title),
        help=advice,
    )


def _admits_kind(listener: Any, kind: str) -> bool:
    allowed = [value_at(each, "kind") for each in list_at(listener, "allowedRoutes", "kinds")]
    return any(may_equal(each, kind) for each in allowed or _KINDS.get(text_at(listener, "protocol"), [kind]))


def _admits_hosts(listener: Any, hostnames: list[Any]) -> bool:
    own = value_at(listener, "hostname")
    if not own or not hostnames or not all(map(is_known, (own, *hostnames))):
        return True
    return any(_covers(own, each) or _covers(each, own) for each in hostnames)


def _covers(pattern: str, hostname: str) -> bool:
    """A wildcard stands for one label or more. A final dot is left by an unset variable, which another rule reports."""
    return (
        pattern in (hostname, "*") or pattern.endswith(".") or (pattern[:1] == "*" and hostname.endswith(pattern[1:]))
    )


def _admits_namespace(listener: Any, namespace: str, gateway: Object, cluster: Cluster) -> bool:
    allowed = value_at(listener, "allowedRoutes", "namespaces")
    if (origin := value_at(allowed, "from") or "Same") != "Selector":
        return origin != "Same" or namespace == gateway.namespace
    copies = inventory_of(cluster).copies(namespace_key(namespace))
    labels = {key: value for each in copies for key, value in mapping_at(each.data, "metadata", "labels").items()}
    is_selected = selects(value_at(allowed, "selector"), labels | {"kubernetes.io/metadata.name": namespace})
    is_seen = copies and all(is_applied_here(each) and not isinstance(labels_of(each), Unknown) for each in copies)
    return is_selected is not False or not is_seen


RULE = Rule("unattached-route", msg("A route works only if a listener of its Gateway admits it."), cluster=check)
