"""Flux Kustomizations, HelmReleases or ResourceSets wait for each other, so none of them is ever deployed.

The cycle may be of `dependsOn` entries alone, or pass through a Kustomization that waits, by `wait` or `healthChecks`,
for something that depends on it. Two cases are warnings, since they fail only on a new cluster: a Kustomization that
depends on an object that it applies itself, and a cycle through an ArtifactGenerator, which has to be applied before
anything can use its artifacts. A person must decide which entry to remove.

Bad:

    @@ clusters/prod/apps.yaml
       prune: true
    +  wait: true

    # apps/database.yaml
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: database, namespace: flux-system}
    spec:
      interval: 10m
      path: ./database
      prune: true
      sourceRef: {kind: GitRepository, name: flux-system}
      dependsOn:
        - name: apps  # <- error

    # database/kustomization.yaml
    resources: []

Good:

    @@ clusters/prod/apps.yaml
    -  wait: true
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import pairwise

from msgspec import Struct

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import source_file_of
from bot.core.flux.helm.release import FLUX_HELM, is_helm_release
from bot.core.flux.objects import FLUX_KUSTOMIZE, FLUX_SOURCES, MadeObject, Object, Reference
from bot.core.flux.resource_sets.member import OPERATOR
from bot.core.message import Message, listing, msg
from bot.core.model.flux_objects import FLUX_EXTENSIONS
from bot.core.model.inventory import inventory_of, is_applied_here
from bot.core.rules.controllers.dependencies import awaited_by
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.rule import Rule
from bot.core.source.values import Field, list_at, mapping_at, text_at, value_at

_MOST_STEPS_SHOWN = 8
_WAITERS = ((FLUX_KUSTOMIZE, "Kustomization"), (FLUX_HELM, "HelmRelease"), (OPERATOR, "ResourceSet"))
_State = tuple[Object, bool]
"""A Kustomization or a release that is ready (True), or that has only applied its objects (False)."""


class Reason(Enum):
    DEPENDS_ON = auto()
    HEALTH = auto()
    """`wait` or `healthChecks`."""
    CREATION = auto()
    """The waiter's parent has to apply it first. That is no obstacle where the waiter exists already."""
    SOURCE = auto()
    """The ArtifactGenerator that makes the waiter's source has to be applied first, unless it exists already."""


_ONLY_ON_NEW_CLUSTER = (Reason.CREATION, Reason.SOURCE)
_FLUX_SAYS = {
    Reason.DEPENDS_ON: "dependency '{}' is not ready",
    Reason.HEALTH: "health check failed: timeout waiting for",
}


class Wait(Struct, frozen=True):
    waiter: Object
    awaited: Object
    reason: Reason
    field: Field = ()


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    waits = _waits_in(cluster)
    if not any(_cycles(waits)):
        return
    permanent = list(_cycles([wait for wait in waits if wait.reason not in _ONLY_ON_NEW_CLUSTER]))
    stuck = {wait.waiter for cycle in permanent for wait in cycle}
    dependents = Counter(wait.awaited for wait in waits if wait.reason is Reason.DEPENDS_ON)
    for cycle in [*permanent, *_cycles([wait for wait in waits if wait.waiter not in stuck])]:
        # The wrong entry is likely the `dependsOn` that points at what the fewest others depend on.
        culprit = min(cycle, key=lambda wait: (wait.reason.value, dependents[wait.awaited], wait.waiter.id))
        yield _finding(cycle, culprit, fleet)


def _finding(cycle: list[Wait], culprit: Wait, fleet: Fleet) -> Finding:
    start, waiter, awaited = cycle.index(culprit), culprit.waiter, culprit.awaited
    others, members = cycle[start + 1 :] + cycle[:start], [wait.waiter for wait in cycle]
    message = msg("{} waits for {}, which in turn waits for it", waiter.title, awaited.title)
    advice = msg("remove this dependency, or another one of the cycle")
    if not others and culprit.reason is Reason.SOURCE:
        message = msg("{} applies the ArtifactGenerator that makes its own source", waiter.title)
        advice = msg("move the generator to a Kustomization that has another source")
    elif not others:
        message, advice = msg("{} depends on itself", waiter.title), msg("remove the entry, or name what was meant")
    needs_creation = any(wait.reason in _ONLY_ON_NEW_CLUSTER for wait in cycle)
    return Finding(
        Consequence.NOT_READY,
        message,
        at_field(waiter, culprit.field, fleet),
        waiter.owner,
        min(each.id for each in members),
        outcome=msg("{} will never become ready", listing(sorted({each.name for each in members}))),
        flux_says=_FLUX_SAYS.get(culprit.reason, "").format(f"{awaited.namespace}/{awaited.name}"),
        notes=tuple(map(_in_words, others[:_MOST_STEPS_SHOWN])),
        help=advice,
        doubts=(msg("this works where they exist already, but a new cluster never starts them"),) * needs_creation,
        suspended_by=tuple(members),
    )


def _in_words(wait: Wait) -> Message:
    waiter, awaited, home = wait.waiter.title, wait.awaited.title, source_file_of(wait.waiter)
    if wait.reason is Reason.DEPENDS_ON:
        return msg("{} depends on {}, in {}", waiter, awaited, home)
    if wait.reason is Reason.HEALTH:
        return msg("{} waits for {} to be healthy, by {} in {}", waiter, awaited, str(wait.field[1]), home)
    if wait.reason is Reason.SOURCE:
        return msg("{} has no source until {} has applied the ArtifactGenerator", waiter, awaited)
    return msg("{} exists only once {} has applied it", waiter, awaited)


def _waits_in(cluster: Cluster) -> list[Wait]:
    inventory = inventory_of(cluster)
    found = (each for kind in _WAITERS for each in inventory.of_kind(*kind))
    nodes = {each.reference: each for each in found if _is_node(each)}
    waits = [
        Wait(node, nodes[named], Reason.DEPENDS_ON, field)
        for node in nodes.values()
        for named, field in awaited_by(node, cluster)
        if named in nodes
    ]
    if inventory.of_kind(FLUX_EXTENSIONS, "ArtifactGenerator"):
        waits += [wait for node in nodes.values() for wait in _source_wait(node, nodes, cluster)]
    for node in nodes.values():
        if (parent := _parent(node, nodes)) and parent is not node:
            # Whoever applied the root by hand usually applied the objects beside it too.
            waits += [] if node.owner.is_root else [Wait(node, parent, Reason.CREATION)]
            if parent.data["spec"].get("wait") is True and _is_health_checked(node) and _checks_ready(parent, node):
                waits.append(Wait(parent, node, Reason.HEALTH, ("spec", "wait")))
        spec = node.data["spec"]
        for position, check in enumerate([] if spec.get("wait") else list_at(spec, "healthChecks")):
            checked = nodes.get(Reference.read(check, ""))
            if checked and checked is not node and _checks_ready(node, checked):
                waits.append(Wait(node, checked, Reason.HEALTH, ("spec", "healthChecks", position, "name")))
    return waits


def _cycles(waits: Sequence[Wait]) -> Iterator[list[Wait]]:
    """Of cycles that share a member only one is returned, since a single wrong entry usually causes them all."""
    needed_by: dict[_State, dict[_State, Wait | None]] = defaultdict(dict)
    awaited = {wait.awaited for wait in waits}
    for wait in (each for each in waits if each.waiter in awaited):
        needed_by[wait.waiter, False][wait.waiter, True] = None
        needed_by[wait.awaited, wait.reason not in _ONLY_ON_NEW_CLUSTER][wait.waiter, wait.reason is Reason.HEALTH] = (
            wait
        )
    # One depth-first search finds them all. graphlib would start again for each.
    seen = set[_State]()
    for start in list(needed_by):
        path = {} if start in seen else {start: iter(needed_by[start])}
        while path:
            seen.add(last := next(reversed(path)))
            if (state := next(path[last], None)) is None:
                path.popitem()
            elif state in path:
                members = [state]
                while state in path:
                    members.append(path.popitem()[0])
                yield [step for waiter, needed in pairwise(members) if (step := needed_by[needed][waiter])]
            elif state not in seen:
                path[state] = iter(needed_by.get(state, ()))


def _is_node(rendered: Object) -> bool:
    is_placed = text_at(rendered.data, "metadata", "namespace") and text_at(rendered.data, "metadata", "name")
    return bool(is_placed and mapping_at(rendered.data, "spec")) and is_applied_here(rendered)


def _parent(rendered: Object, nodes: dict[Reference, Object]) -> Object | None:
    declaration = rendered.owner.declaration
    return nodes.get(declaration.reference) if isinstance(declaration, Object) else None


def _source_wait(node: Object, nodes: dict[Reference, Object], cluster: Cluster) -> Iterator[Wait]:
    field, inventory = ("spec", "chartRef" if is_helm_release(node) else "sourceRef"), inventory_of(cluster)
    named = Reference.read(value_at(node.data, *field), node.namespace)
    maker = inventory.source_of(inventory.key_for(FLUX_SOURCES, *named)) if named.kind == "ExternalArtifact" else None
    if maker and not maker.owner.is_root and (applier := _parent(maker, nodes)):
        yield Wait(node, applier, Reason.SOURCE, (*field, "name"))


def _is_health_checked(child: Object) -> bool:
    """`wait` covers only what the Kustomization itself keeps applying."""
    return not isinstance(child, MadeObject) and "ifnotpresent" not in child.switch("ssa")


def _checks_ready(parent: Object, child: Object) -> bool:
    """False if the parent has `healthCheckExprs` for the child's kind, which may accept a child that is not ready."""
    expressions = list_at(parent.data, "spec", "healthCheckExprs")
    return not any(
        text_at(each, "apiVersion").startswith(child.group) and text_at(each, "kind") in ("", child.kind)
        for each in expressions
    )


RULE = Rule("dependency-cycle", msg("Flux does not detect a cycle; its members wait for ever."), cluster=check)
