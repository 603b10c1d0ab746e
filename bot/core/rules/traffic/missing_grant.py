"""A route or a Gateway uses a Service or Secret of another namespace, and no ReferenceGrant there allows it.

The Gateway API follows a `backendRef` or a `certificateRef` into another namespace only with that namespace's consent.
It is an error if the change takes the grant away. Otherwise it is a warning, since a grant may be made outside Git, and
nothing is said if a part that preflux could not see may hold a grant. A route of a service mesh, whose parent is a
Service, needs no grant. This follows the Gateway API's specification.

Bad:

    # apps/gateway.yaml
    apiVersion: gateway.networking.k8s.io/v1
    kind: Gateway
    metadata: {name: public, namespace: default}
    spec:
      gatewayClassName: example
      listeners:
        - name: https
          port: 443
          protocol: HTTPS
          tls:
            certificateRefs:
              - {name: wildcard, namespace: kube-system}  # <- warning

Good:

    # apps/grant.yaml
    apiVersion: gateway.networking.k8s.io/v1beta1
    kind: ReferenceGrant
    metadata: {name: gateways, namespace: kube-system}
    spec:
      from: [{group: gateway.networking.k8s.io, kind: Gateway, namespace: default}]
      to: [{group: "", kind: Secret}]
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, filterfalse
from typing import Any, NamedTuple

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.selectors import is_known
from bot.core.memo import grouped
from bot.core.message import msg
from bot.core.model.change import ClusterChange
from bot.core.model.inventory import Likelihood, inventory_of
from bot.core.model.key import LOCAL, ObjectKey
from bot.core.model.makers import ANY
from bot.core.model.pruning import is_surely_pruned
from bot.core.model.routes import BACKENDS, GATEWAY_API, is_used_backend
from bot.core.rules.finding import Finding
from bot.core.rules.rule import Rule
from bot.core.rules.traffic.support.findings import finding_at
from bot.core.rules.traffic.support.judged import exact_copies, is_exact, judged, target_key
from bot.core.rules.traffic.support.listeners import may_equal
from bot.core.source.values import Field, Unknown, list_at, value_at, values_at

_GRANT = "ReferenceGrant"
_REFERENCES = (
    *((GATEWAY_API, kind, "spec.listeners[].tls.certificateRefs[]", "Secret") for kind in ("Gateway", "ListenerSet")),
    *((*holder, path, "Service") for holder, paths in BACKENDS.items() for path in paths if "backendRefs" in path),
)
"""The group and kind of a holder, the path to its references, and the kind that they name by default."""
_Grants = dict[str, list[Object]]
"""ReferenceGrants, by each namespace that they allow references from. An unknown namespace is filed as `ANY`."""


class _CrossNamespaceRef(NamedTuple):
    user: Object
    field: Field
    target: ObjectKey

    @property
    def grant(self) -> ObjectKey:
        """The key of the grant that is needed. Its name is empty, since any name will do."""
        return ObjectKey(LOCAL, GATEWAY_API, _GRANT, self.target.namespace, "")

    def allowing(self, grants: _Grants) -> Iterator[Object]:
        """Of the grants in the target's namespace, those that may allow this reference."""
        return filter(self._may_be_allowed_by, chain(grants.get(self.user.namespace, ()), grants.get(ANY, ())))

    def _may_be_allowed_by(self, grant: Object) -> bool:
        def has(key: str, **wanted: str) -> bool:
            def fits(entry: Any) -> bool:
                written = {"group": value_at(entry, "group") or "", "name": value_at(entry, "name") or self.target.name}
                return all(may_equal(written.get(it, value_at(entry, it)), value) for it, value in wanted.items())

            entries = value_at(grant.data, "spec", key)
            return isinstance(entries, Unknown) or any(map(fits, list_at(entries)))

        user, target = self.user, self.target
        is_from = has("from", group=user.group, kind=user.kind, namespace=user.namespace)
        return is_from and has("to", group=target.group, kind=target.kind, name=target.name)

    def finding(self, fleet: Fleet, edited_grant: Object | None = None) -> Finding:
        user, target = self.user, self.target
        return finding_at(
            user,
            (*self.field, "namespace"),
            [edited_grant] if edited_grant else [],
            msg("{} refers to {}, and no ReferenceGrant in {} allows that", user.title, str(target), target.namespace),
            fleet,
            field=str(target),
            outcome=msg("{} will be unable to use it", user.title),
            help=msg("add a ReferenceGrant to {}, with this spec", target.namespace),
            example=f"from: [{{group: {user.group}, kind: {user.kind}, namespace: {user.namespace}}}]\n"
            f'to: [{{group: "{target.group}", kind: {target.kind}, name: {target.name}}}]',
        )


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for each in _refused(cluster, fleet):
        yield each.finding(fleet).doubted(msg("this is fine if one is made outside Git"))


def check_change(change: ClusterChange) -> Iterator[Finding]:
    grants = [each.old for each in change.objects if each.old and each.old.kind == _GRANT and not each.unseen_because]
    grants = [each for each in grants if change.later(each) or is_surely_pruned(each, change)]
    earlier = {
        namespace: _by_allowed_namespace(its) for namespace, its in grouped(grants, lambda it: it.namespace).items()
    }
    for each in _refused(change.after.cluster, change.after.fleet) if grants else ():
        lost = each.allowing(earlier.get(each.target.namespace, {}))
        if (grant := next(lost, None)) and not change.new_unseen_parts(each.grant):
            note = msg("{} allowed it before this change", grant.title)
            yield each.finding(change.after.fleet, change.later(grant)).noted(note).doubted(change.doubt)


def _refused(cluster: Cluster, fleet: Fleet) -> Iterator[_CrossNamespaceRef]:
    for place, refs in grouped(_cross_namespace_refs(cluster), lambda each: each.grant).items():
        copies = [exact_copies(key, cluster) for key in inventory_of(cluster).beside(place)]
        grants = _by_allowed_namespace(chain.from_iterable(copies))
        refused = [each for each in refs if not any(each.allowing(grants))]
        if refused and all(copies) and not _may_be_unseen(place, cluster, fleet):
            yield from refused


def _by_allowed_namespace(grants: Iterable[Object]) -> _Grants:
    found = defaultdict(list)
    for each in grants:
        entries = value_at(each.data, "spec", "from")
        origins = (value_at(it, "namespace") for it in (entries if isinstance(entries, list) else [entries]))
        for origin in {it if is_known(it) else ANY for it in origins}:
            found[origin].append(each)
    return found


def _may_be_unseen(grant: ObjectKey, cluster: Cluster, fleet: Fleet) -> bool:
    inventory = inventory_of(cluster)
    for part in inventory.unseen.that_may_hold(grant):
        # An unrendered chart is taken to make a grant only if its values mention one: it must be told the namespaces.
        if not (part.is_chart and isinstance(part.holder, Object)) or "grant" in str(part.holder.data).lower():
            return True
    if inventory.unseen.is_partial or inventory.unseen.broken:
        return True
    has_inexact_grant = not all(map(is_exact, inventory.of_kind(GATEWAY_API, _GRANT)))
    is_declared = any(each.startswith(f"{_GRANT}/") for each in fleet.settings.stated_for(cluster.name).external)
    return has_inexact_grant or is_declared or inventory.look_up(grant, fleet.tree).likelihood >= Likelihood.PRESUMED


def _cross_namespace_refs(cluster: Cluster) -> Iterator[_CrossNamespaceRef]:
    for group, kind, path, default_kind in _REFERENCES:
        for user in filterfalse(_is_mesh_route, judged(cluster, group, kind)):
            for field, reference in values_at(user.data, path):
                to = value_at(reference, "group") or "", value_at(reference, "kind") or default_kind
                target = target_key(user, reference, *to) if all(map(is_known, to)) else None
                if target and target.namespace != user.namespace and is_used_backend(user.data, reference):
                    yield _CrossNamespaceRef(user, field, target)


def _is_mesh_route(route: Object) -> bool:
    kinds = [value_at(each, "kind") for each in list_at(route.data, "spec", "parentRefs")]
    return bool(kinds) and all(each in ("Service", "ServiceEntry") for each in kinds)


RULE = Rule(
    "missing-grant",
    msg("A namespace must consent before a route or a Gateway of another may use its objects."),
    cluster=check,
    change=check_change,
    beyond_example=("error",),
)
