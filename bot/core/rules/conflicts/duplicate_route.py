"""Two Ingresses, or two HTTPRoutes, send the same host and path to different places.

Only one gets the requests, as a rule the older, and ingress-nginx's webhook refuses the newer. Ingresses are compared
within one class, and HTTPRoutes under one parent and listener. An Ingress is left alone if an annotation narrows what
it matches, as for a canary, or if its class gives it a load balancer of its own.

Bad:

    # apps/admin.yaml
    apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: admin, namespace: default}
    spec:
      rules:
        - host: admin.example.com
          http:
            paths: [{path: /, pathType: Prefix, backend: {service: {name: admin, port: {number: 80}}}}]

    # apps/shop.yaml
    apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: shop, namespace: default}
    spec:
      rules:
        - host: admin.example.com  # <- warning
          http:
            paths: [{path: /, pathType: Prefix, backend: {service: {name: shop, port: {number: 80}}}}]

    # apps/services.yaml
    apiVersion: v1
    kind: Service
    metadata: {name: admin, namespace: default}
    spec: {ports: [{port: 80}]}
    ---
    apiVersion: v1
    kind: Service
    metadata: {name: shop, namespace: default}
    spec: {ports: [{port: 80}]}

Good:

    @@ apps/shop.yaml
    -    - host: admin.example.com
    +    - host: shop.example.com
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from itertools import product

from msgspec.structs import replace

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object, shown
from bot.core.message import msg
from bot.core.model.inventory import inventory_of
from bot.core.model.key import target_of
from bot.core.rules.conflicts.claims import Claim, conflict, full_title, rival_claims
from bot.core.rules.finding import Finding
from bot.core.rules.rule import Rule
from bot.core.source.values import Field, Unknown, holds_unknown, list_at, mapping_at, value_at

_SHARING_ANNOTATIONS = r"/(canary|conditions|methods|headers|protocols|route-acl|mergeable)|priority|weight|predicate"
"""Annotations by which Ingresses share a host and path on purpose."""
_LISTENER_ANNOTATIONS = r"entry-?points|listen-ports|group\.name|frontend-port|use-private-ip"
"""Annotations that say where the controller listens for an Ingress."""
_OWN_BALANCER = ("alb", "gce", "gce-internal")


def check(cluster: Cluster, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    inventory, reported = inventory_of(cluster), set()
    for group, kind, claims_of in _KINDS:
        for first, late in rival_claims(inventory.of_kind(group, kind), claims_of, cluster, fleet, base):
            route, host = late.by, shown(late.by.data, *late.field)
            if (route, host) in reported:  # a copied object repeats all its paths
                continue
            reported.add((route, host))
            message = msg("{} has the same host and path as {}, but another backend", route.title, full_title(first.by))
            outcome = msg("only one of the two will get the requests to {}", host)
            advice = msg("give one of them another host or path")
            yield replace(conflict(first, late, message, host, fleet), outcome=outcome, help=advice)


def _of_ingress(ingress: Object) -> Iterator[Claim]:
    data, annotations = ingress.data, mapping_at(ingress.data, "metadata", "annotations")
    name_of_class = shown(data, "spec", "ingressClassName") or shown(annotations, "kubernetes.io/ingress.class")
    listeners = sorted(
        f"{key}={value}" for key, value in annotations.items() if re.search(_LISTENER_ANNOTATIONS, str(key))
    )
    has_own_balancer = name_of_class in _OWN_BALANCER and not any("group.name" in each for each in listeners)
    if has_own_balancer or any(re.search(_SHARING_ANNOTATIONS, str(key)) for key in annotations):
        return
    for at, rule in enumerate(list_at(data, "spec", "rules")):
        field = ("spec", "rules", at, "host")
        for path in list_at(rule, "http", "paths") if (host := _host(ingress, field)) else ():
            match = value_at(path, "path") or "/", value_at(path, "pathType") == "Exact"
            if isinstance(match[0], str):
                backend = ingress.namespace, shown(path, "backend", "service", "name")
                yield Claim(ingress, field, (target_of(ingress), name_of_class, *listeners, host, match), backend)


def _of_http_route(route: Object) -> Iterator[Claim]:
    spec = mapping_at(route.data, "spec")
    parents = [
        (shown(each, "namespace") or route.namespace, *(str(each.get(key)) for key in ("name", "sectionName", "port")))
        for each in map(mapping_at, list_at(spec, "parentRefs"))
        if not holds_unknown(each)
    ]
    fields = (("spec", "hostnames", at) for at in range(len(list_at(spec, "hostnames"))))
    hosts = [(field, host) for field in fields if (host := _host(route, field))]
    for rule in list_at(spec, "rules"):
        references = list_at(rule, "backendRefs")
        backends = frozenset((shown(each, "namespace") or route.namespace, shown(each, "name")) for each in references)
        matches = [_with_defaults(each) for each in list_at(rule, "matches") or [{}] if not holds_unknown(each)]
        for match, parent, (field, host) in product(matches, parents, hosts):
            yield Claim(route, field, (target_of(route), parent, host, match), backends)


def _with_defaults(match: object) -> str:
    path = {"type": "PathPrefix", "value": "/"} | mapping_at(match, "path")
    return repr(sorted((mapping_at(match) | {"path": path}).items()))


def _host(route: Object, field: Field) -> Hashable:
    """None if it is not known. Two `shop.${DOMAIN}` are the same host if their `substituteFrom` is the same."""
    host = value_at(route.data, *field)
    if isinstance(host, Unknown) and re.fullmatch(r"[\w-]+\.[\w.-]*\$\{\w+\}", host.written):
        return host.written, repr(value_at(route.owner.spec, "postBuild", "substituteFrom"))
    return host if isinstance(host, str) else None


_KINDS = (("networking.k8s.io", "Ingress", _of_ingress), ("gateway.networking.k8s.io", "HTTPRoute", _of_http_route))

RULE = Rule("duplicate-route", msg("A request can go to only one of the backends."), cluster_with_base=check)
