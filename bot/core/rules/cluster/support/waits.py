"""What each Kustomization and HelmRelease waits for, and the rings in that."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from bot.core.flux.fleet import Cluster
from bot.core.flux.objects import MadeObject, Object, Reference
from bot.core.model.flux_objects import is_release
from bot.core.rules.references.support.census import census_of, is_judged
from bot.core.rules.references.support.links import Link, Role
from bot.core.source.values import Field, list_at, text_at, value_at


class Reason(Enum):
    DEPENDS_ON = auto()
    HEALTH = auto()
    """`wait` or `healthChecks`."""
    CREATION = auto()
    """Its parent has to apply it first. That is no obstacle where it exists already."""


class State(NamedTuple):
    of: Object
    is_ready: bool
    """Otherwise it has only applied its objects."""


class Wait(Struct, frozen=True):
    waiter: Object
    awaited: Object
    reason: Reason
    field: Field = ()


def waits_in(cluster: Cluster) -> list[Wait]:
    census = census_of(cluster)
    nodes = {each.reference: each for each in cluster.objects if _is_node(each)}
    waits = [
        Wait(link.by, nodes[link.target], Reason.DEPENDS_ON, link.field)
        for link in census.links
        if link.slot.role is Role.DEPENDENCY and link.target in nodes and nodes.get(link.by.reference) is link.by
        if _needs_ready(link, cluster)
    ]
    for node in nodes.values():
        declaration = node.owner.declaration
        parent = nodes.get(declaration.reference) if isinstance(declaration, Object) else None
        if parent and parent is not node:
            # Whoever applied the root by hand usually applied the objects beside it too.
            waits += [] if node.owner.is_root else [Wait(node, parent, Reason.CREATION)]
            is_skipped = "ifnotpresent" in node.switch("ssa") or isinstance(node, MadeObject)
            if value_at(parent.data, "spec", "wait") is True and not is_skipped and _checks_ready(parent, node):
                waits.append(Wait(parent, node, Reason.HEALTH, ("spec", "wait")))
        checks = [] if value_at(node.data, "spec", "wait") else list_at(node.data, "spec", "healthChecks")
        for position, check in enumerate(checks):
            checked = nodes.get(Reference.read(check, ""))
            if checked and checked is not node and _checks_ready(node, checked):
                waits.append(Wait(node, checked, Reason.HEALTH, ("spec", "healthChecks", position, "name")))
    return waits


def rings(waits: Sequence[Wait]) -> Iterator[list[Wait]]:
    """Rings that share a member give only one, since one wrong entry usually closes them all."""
    needs: dict[State, dict[State, Wait | None]] = defaultdict(dict)
    for wait in waits:
        start = State(wait.waiter, wait.reason is Reason.HEALTH)
        needs[start][State(wait.awaited, wait.reason is not Reason.CREATION)] = wait
        needs[State(wait.waiter, True)][State(wait.waiter, False)] = None
    while cycle := _cycle(needs):
        ring = [step for start, end in pairwise(cycle) if (step := needs[start][end])]
        yield ring
        for state in cycle:
            needs.pop(state, None)


def likely_culprit(ring: Sequence[Wait], waits: Sequence[Wait]) -> Wait:
    """The `dependsOn` entry that points away from the foundations: at what the fewest others depend on."""
    dependents = Counter(wait.awaited for wait in waits if wait.reason is Reason.DEPENDS_ON)
    return min(ring, key=lambda wait: (wait.reason.value, dependents[wait.awaited], wait.waiter.id))


def _cycle(needs: dict[State, dict[State, Wait | None]]) -> list[State]:
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def _is_node(rendered: Object) -> bool:
    is_placed = text_at(rendered.data, "metadata", "namespace") and text_at(rendered.data, "metadata", "name")
    return (rendered.is_flux_kustomization or is_release(rendered)) and bool(is_placed) and is_judged(rendered)


def _needs_ready(link: Link, cluster: Cluster) -> bool:
    controller = "helm-controller" if is_release(link.by) else "kustomize-controller"
    is_additive = cluster.installation.gate(controller, "AdditiveCELDependencyCheck")
    return bool(is_additive) or not value_at(link.by.data, *link.beside("readyExpr"))


def _checks_ready(parent: Object, child: Object) -> bool:
    """An expression of the parent's own may take anything for healthy."""
    expressions = list_at(parent.data, "spec", "healthCheckExprs")
    return not any(
        text_at(each, "apiVersion").startswith(child.group) and text_at(each, "kind") in ("", child.kind)
        for each in expressions
    )
