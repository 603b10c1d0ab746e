"""A value holds the address of a Service, or of a port, that the cluster will not have.

It reads `NAME.NAMESPACE.svc`, with or without `.cluster.local` and a port, and `NAME.NAMESPACE` in a URL. They may
stand in any value of a manifest, of a HelmRelease or of a chart in this repository. In a workload, a ConfigMap or a
release's values, a URL may also have the `NAME` alone. Secrets, comments and the names on certificates are not read.

It is always a warning, since the value may be unused. A Service may also be made outside Git, so its absence counts
only with evidence:

- The change removes it.
- A Service has a similar name, or has that name in another namespace.
- Its name starts with that of a release, whose chart renders no such Service.
- Its namespace holds only plain manifests.
- Its namespace is not in Git, although all other namespaces are.

For a `NAME` alone, only a removal or a typo counts.

Bad:

    # apps/cache.yaml
    apiVersion: v1
    kind: Service
    metadata: {name: cache, namespace: default}
    spec:
      ports: [{port: 6379}]

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: default}
    data:
      CACHE_URL: redis://cahce.default.svc:6379  # <- warning, fixable

Good:

    @@ apps/settings.yaml
    -  CACHE_URL: redis://cahce.default.svc:6379
    +  CACHE_URL: redis://cache.default.svc:6379
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache

from bot.core.fixes.fields.editor import FieldEditor
from bot.core.fixes.fix import Fix
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import Object
from bot.core.memo import grouped
from bot.core.message import Message, listing, msg
from bot.core.model.change import ClusterChange
from bot.core.model.inventory import Likelihood, inventory_of
from bot.core.model.key import ObjectKey, namespace_key
from bot.core.model.makers import made_by
from bot.core.model.pruning import is_surely_pruned
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.rules.rule import Rule
from bot.core.rules.traffic.support.addresses import Address, addresses
from bot.core.rules.traffic.support.judged import exact_copies
from bot.core.rules.traffic.support.namespaces import namespaces_of
from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.values import mapping_at, value_at, values_at
from bot.core.suggest import Speller, is_typo

_OPERATOR_SUFFIXES = ("-rw", "-ro", "-r", "-operated")
"""The endings of Services that CloudNativePG and the Prometheus operator make, perhaps for a hand-made resource."""
_Evidence = tuple[Message, list[ObjectKey]]
"""Why the absence of a Service is likely a mistake, and which ones may be meant."""


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    inventory = inventory_of(cluster)
    speller = cache(lambda place: Speller(each.name for each in inventory.beside(place)))
    evidence = cache(lambda address: _evidence(address, speller, cluster, fleet))
    for user, address in addresses(cluster):
        if inventory.has(address.service):
            yield from _wrong_port(user, address, cluster, fleet)
        elif found := evidence(address._replace(field=())):
            yield from _absent(user, address, found, cluster, fleet)


def check_change(change: ClusterChange) -> Iterator[Finding]:
    cluster, fleet = change.after.cluster, change.after.fleet
    before, after = change.before.inventory, change.after.inventory
    removed = (each.old for each in change.objects if each.old and not each.new and not each.unseen_because)
    gone = {key: each for each in removed for key in (before.key(each), *made_by(each)) if key.kind == "Service"}
    added = [after.key(each.new) for each in change.objects if each.new and not each.old and each.new.kind == "Service"]
    by_name, by_namespace = grouped(added, lambda key: key.name), grouped(added, lambda key: key.namespace)
    for user, address in addresses(cluster) if gone else ():
        if not (old := gone.get(key := address.service)) or not is_surely_pruned(old, change):
            continue
        is_moved = change.new_unseen_parts(key)
        is_taken_over = after.asker_of(key) and not before.asker_of(key)
        if not is_moved and not is_taken_over and after.look_up(key, fleet.tree).likelihood < Likelihood.PRESUMED:
            meant = by_name.get(key.name) or by_namespace.get(key.namespace, [])
            yield from _absent(user, address, (msg("this change removes that Service"), meant), cluster, fleet)


def _evidence(
    address: Address, speller_of: Callable[[ObjectKey], Speller], cluster: Cluster, fleet: Fleet
) -> _Evidence | None:
    key, inventory, namespaces = address.service, inventory_of(cluster), namespaces_of(cluster)
    if address.is_short and not inventory.beside(key):
        return None
    speller = speller_of(key._replace(name=""))
    near = speller.mistyped_as(key.name)
    if not near and "." not in address.written:
        return None
    if not near and (inventory.why_it_may_be_unseen(key) or (address.is_short and not address.port)):
        return None
    if inventory.asker_of(key) or inventory.look_up(key, fleet.tree).likelihood >= Likelihood.PRESUMED:
        return None
    has_operator_suffix = key.name.endswith(_OPERATOR_SUFFIXES)
    if not near and not has_operator_suffix and not namespaces.likely_hides_objects(key.namespace):
        # A much shorter name is more likely the app itself than another spelling of its missing database.
        reworded = [each for each in speller.reworded_as(key.name) if key.name.count("-") - each.count("-") < 2]
        near = speller.reordered_as(key.name) or speller.resembling(key.name) or reworded
    if near:
        return msg("the nearest name is {}", listing(near)), [key._replace(name=each) for each in near]
    namesakes = [each for each in inventory.named(key.kind, key.name) if each[:2] == key[:2]]
    elsewhere = (
        (msg("there is one in {}", listing(each.namespace for each in namesakes)), namesakes) if namesakes else None
    )
    if inventory.has(namespace_key(key.namespace)) or inventory.beside(key):
        if key.namespace == "kube-system":
            return None
        return elsewhere or (None if has_operator_suffix else _owner_lacks_it(key, cluster))
    if any(is_typo(key.namespace, each.namespace) for each in namesakes):
        return elsewhere
    if (
        namespaces.are_all_in_git
        and inventory.look_up(namespace_key(key.namespace), fleet.tree).likelihood is Likelihood.NONE
    ):
        return elsewhere or (msg("nor is there such a namespace, and this cluster keeps all its others in Git"), [])
    return None


def _owner_lacks_it(key: ObjectKey, cluster: Cluster) -> _Evidence | None:
    """Evidence that preflux saw all of the release that the Service is named after, or else all of its namespace."""
    inventory = inventory_of(cluster)
    of_charts = (each for each in map(inventory.get, inventory.beside(key)) if isinstance(each, ChartObject))
    if own := [each for each in of_charts if f"{key.name}-".startswith(f"{each.maker.name}-")]:
        note = msg("the chart of {} renders {}", own[0].maker.title, listing(each.name for each in own))
        return note, list(map(inventory.key, own))
    if namespaces_of(cluster).shows_all_objects(key.namespace):
        others = sorted(each.name for each in inventory.beside(key))
        return msg("that namespace has {}", listing(others) if others else msg("no Service at all")), []
    return None


def _wrong_port(user: Object, address: Address, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    """A headless or an ExternalName Service is skipped: its name resolves straight to hosts, so any port may work."""
    services = exact_copies(address.service, cluster) if address.port else []
    specs = [mapping_at(each.data, "spec") for each in services]
    ports = [port for spec in specs for _, port in values_at(spec, "ports[]")]
    numbers = [value_at(each, "port") for each in ports]
    if not ports or address.port in numbers or not all(type(each) is int for each in numbers):
        return
    if any(each.get("externalName") or each.get("clusterIP") or each.get("clusterIPs") for each in specs):
        return
    meant = [value_at(each, "port") for each in ports if value_at(each, "targetPort") == address.port] or numbers
    yield _finding(
        user,
        address,
        msg("{} has no such port", services[0].title),
        msg("its ports are {}", listing(map(str, dict.fromkeys(numbers)))),
        {f"{address.written.rpartition(':')[0]}:{each}" for each in meant},
        fleet,
    )


def _absent(user: Object, address: Address, evidence: _Evidence, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    key, (note, meant) = address.service, evidence
    if not fleet.settings.stated_for(cluster.name).is_external(key.kind, key.namespace, key.name):
        meant = [each for each in meant if _may_replace(each, address, user, cluster)]
        fault = msg("there is no Service {} in {}", key.name, key.namespace)
        yield _finding(user, address, fault, note, set(map(address.at, meant)), fleet)


def _may_replace(service: ObjectKey, address: Address, user: Object, cluster: Cluster) -> bool:
    """Whether a fix may suggest the Service: it has the port, and is not the user's own, as `web` is for `web-db`."""
    numbers = [it for each in exact_copies(service, cluster) for _, it in values_at(each.data, "spec.ports[].port")]
    is_own = service.name == user.name and not is_typo(address.service.name, service.name)
    return not is_own and (not address.port or not numbers or address.port in numbers)


def _finding(user: Object, address: Address, fault: Message, note: Message, meant: set[str], fleet: Fleet) -> Finding:
    @cache
    def place() -> Location | None:
        return fleet.locate.written(user, address.field)

    def fixes() -> tuple[Fix, ...]:
        if len(meant) != 1 or not (found := place()):
            return ()
        before = r"(?:(?<=://)|(?<=@))" if address.is_short else r"(?<![-\w])"
        whole, [new] = re.compile(rf"{before}{re.escape(address.written)}(?![-\w]|\.\w)"), meant
        matches = whole.finditer(found.file.text.chars, found.node.start, found.node.end)
        edits = [Edit(found.file.path, *each.span(), new) for each in matches]
        return FieldEditor(user, fleet.cluster_of(user.owner), fleet).fix(msg("write {}", new), *edits)

    return Finding(
        Consequence.MISTAKE,
        msg("{} has the address {}, but {}", user.title, address.written, fault),
        lambda: span_of(place(), user),
        user.owner,
        user.id,
        address.written,
        outcome=msg("connections to this address will fail"),
        help=msg("write the address of a Service and port that exist, or add them"),
        notes=(note,),
        fixes=fixes,
    )


RULE = Rule(
    "unknown-address",
    msg("A Service's address works only if that Service exists, and has the port."),
    cluster=check,
    change=check_change,
)
