"""Pairs the objects of a cluster that ask for one thing, and decides which of them to blame."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from bot.core.flux.entry.point import Basis
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import source_file_of
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import Object, shown
from bot.core.memo import grouped
from bot.core.message import Message, msg
from bot.core.model.change import cluster_changes
from bot.core.model.inventory import NAMESPACE_NAME, inventory_of
from bot.core.model.key import helm_release_name, release_target
from bot.core.rules.finding import Consequence, Effect, Finding, at_field
from bot.core.source.text import Span
from bot.core.source.values import Field, value_at

_MOST_CLAIMS = 1000
"""Per object. An HTTPRoute makes a claim for each parent, host and match, so a short file could make millions."""


class Claim(NamedTuple):
    by: Object
    field: Field
    what: Hashable
    """The thing that only one object can have, such as a node port. Claims conflict if this is equal."""
    purpose: Hashable = None
    """Such as a route's backend. If it is set and equal for two claims, it does not matter which of them wins."""


class StoredRelease(NamedTuple):
    target: str
    namespace: str
    name: str


def rival_claims(
    objects: Iterable[Object],
    claims_of: Callable[[Object], Iterable[Claim]],
    cluster: Cluster,
    fleet: Fleet,
    base: Fleet | None,
) -> Iterator[tuple[Claim, Claim]]:
    """Pairs the first claim to a thing with each later one. A claim that the base already had counts as first."""

    def first_claims(rendered: Object) -> Iterator[Claim]:
        return islice(claims_of(rendered), _MOST_CLAIMS)

    @cache
    def claimed_in_base(rendered: Object) -> set[Hashable]:
        earlier = cluster_changes(fleet, base)[cluster.name].earlier(rendered) if base else None
        return {each.what for each in first_claims(earlier)} if earlier else set()

    def order(claim: Claim) -> tuple[bool, str]:
        return claim.what not in claimed_in_base(claim.by), claim.by.id

    key = inventory_of(cluster).key
    claims = (claim for each in objects for claim in first_claims(each) if is_surely_applied(each, cluster))
    for same in grouped(claims, lambda each: each.what).values():
        # An object is no rival of itself, nor of its copy in another Kustomization.
        if len(same) > 1 and len(distinct := {key(each.by): each for each in reversed(same)}) > 1:
            first, *later = sorted(distinct.values(), key=order)
            yield from ((first, each) for each in later if each.purpose is None or each.purpose != first.purpose)


def conflict(first: Claim, late: Claim, message: Message, field: str, fleet: Fleet) -> Finding:
    """After the merge, either object may get the blame, so an ignore comment on either one silences the finding."""
    blamed, other = late.by, source_file_of(first.by)

    def place() -> Span:
        """If two releases of one chart conflict, editing the chart changes both. So point at the later release."""
        span = at_field(blamed, late.field, fleet)()
        if isinstance(blamed, ChartObject) and isinstance(first.by, ChartObject):
            is_in_both = all(span.path in (file.path for file in each.files) for each in (blamed, first.by))
            if is_in_both and blamed.maker is not first.by.maker:
                return at_field(blamed.maker, ("metadata", "name"), fleet)()
        return span

    return Finding(
        Consequence.MISTAKE,
        message,
        place,
        blamed.owner,
        blamed.id,
        field,
        notes=(msg("{} is in {}", first.by.title, other),) if other != source_file_of(blamed) else (),
        effects=(Effect(blamed.id, at_field(first.by, first.field, fleet)),),
    )


def is_surely_applied(rendered: Object, cluster: Cluster) -> bool:
    if rendered.in_doubt or not rendered.is_applied or (isinstance(rendered, ChartObject) and rendered.is_hook):
        return False
    return not (rendered.owner.is_root and cluster.root.entry.basis is Basis.BY_HAND)


def is_rewritten(rendered: Object, cluster: Cluster) -> bool:
    """Whether Flux keeps applying the object, and does not merely create it."""
    is_idle = rendered.owner.is_suspended or any(value_at(it.data, "spec", "suspend") for it in rendered.made_from())
    return is_surely_applied(rendered, cluster) and not is_idle and "ifnotpresent" not in rendered.switch("ssa")


def may_differ(rendered: Object) -> bool:
    """Whether its chart may render it otherwise, or not at all, in the live cluster."""
    return isinstance(rendered, ChartObject) and (rendered.asks_cluster or rendered.may_test_unknowns)


def stored_release(release: Object) -> StoredRelease | None:
    """The cluster, namespace and name under which Helm stores a HelmRelease. None if a part is not known."""
    namespace, name = shown(release.data, "spec", "storageNamespace") or release.namespace, helm_release_name(release)
    is_known = NAMESPACE_NAME.fullmatch(namespace) and NAMESPACE_NAME.fullmatch(name.replace(".", "-")[:63])
    return StoredRelease(release_target(release), namespace, name) if is_known else None


def full_title(rendered: Object) -> Message:
    """With the namespace, since conflicting objects often have the same name."""
    return msg("{} in {}", rendered.title, rendered.namespace) if rendered.namespace else rendered.title
