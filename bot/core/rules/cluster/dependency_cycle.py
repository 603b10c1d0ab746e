"""Kustomizations or HelmReleases wait for each other, so none of them becomes ready.

The ring may be of `dependsOn` entries alone, or pass through a Kustomization that waits, by `wait` or `healthChecks`,
for something that depends on it. A Kustomization that depends on what it applies itself is a warning: it works where
that exists already, and never starts on a new cluster. Which entry should go is for a person to decide.

Bad:

    # clusters/prod/stack.yaml
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: stack, namespace: flux-system}
    spec:
      interval: 10m
      path: ./stack
      prune: true
      sourceRef: {kind: GitRepository, name: flux-system}
      wait: true

    # stack/database.yaml
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: database, namespace: flux-system}
    spec:
      interval: 10m
      path: ./apps
      prune: true
      sourceRef: {kind: GitRepository, name: flux-system}
      dependsOn:
        - name: stack

    # apps/kustomization.yaml
    resources: []

Good:

    # clusters/prod/stack.yaml
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: stack, namespace: flux-system}
    spec:
      interval: 10m
      path: ./stack
      prune: true
      sourceRef: {kind: GitRepository, name: flux-system}
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import home_of
from bot.core.message import Message, listing, msg
from bot.core.rules.cluster.support.waits import Reason, Wait, likely_culprit, rings, waits_in
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.rules.rule import Rule
from bot.core.source.values import value_at

_MOST_STEPS_SHOWN = 8


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    waits = waits_in(cluster)
    lasting = list(rings([wait for wait in waits if wait.reason is not Reason.CREATION]))
    stuck = {wait.waiter for ring in lasting for wait in ring}
    for ring in [*lasting, *rings([wait for wait in waits if wait.waiter not in stuck])]:
        yield _finding(ring, likely_culprit(ring, waits), fleet)


def _finding(ring: list[Wait], culprit: Wait, fleet: Fleet) -> Finding:
    start, waiter, awaited = ring.index(culprit), culprit.waiter, culprit.awaited
    others = ring[start + 1 :] + ring[:start]
    notes = [_in_words(wait) for wait in others[:_MOST_STEPS_SHOWN]]
    doubts = [
        msg("{} is suspended", wait.waiter.title)
        for wait in ring
        if value_at(wait.waiter.data, "spec", "suspend") or wait.waiter.owner.is_suspended
    ]
    if any(wait.reason is Reason.CREATION for wait in ring):
        doubts.append(msg("this works where they exist already, but a new cluster never starts them"))
    message = msg("{} waits for {}, which in turn waits for it", waiter.title, awaited.title)
    members = listing(sorted({wait.waiter.name for wait in ring}))
    return Finding(
        Consequence.MISTAKE if doubts else Consequence.FAILURE,
        message if others else msg("{} depends on itself", waiter.title),
        span_of(fleet.locate.field(waiter, culprit.field), waiter),
        waiter.owner,
        min(wait.waiter.id for wait in ring),
        outcome=msg("{} will never become ready", members),
        flux_says=f"dependency '{awaited.namespace}/{awaited.name}' is not ready"
        if culprit.reason is Reason.DEPENDS_ON
        else "health check failed: timeout waiting for",
        notes=(*notes, *doubts[:1]),
        help=msg("remove one link of the ring") if others else msg("remove the entry, or name what was meant"),
    )


def _in_words(wait: Wait) -> Message:
    waiter, awaited, home = wait.waiter.title, wait.awaited.title, home_of(wait.waiter)
    if wait.reason is Reason.DEPENDS_ON:
        return msg("{} depends on {}, in {}", waiter, awaited, home)
    if wait.reason is Reason.HEALTH:
        return msg("{} waits for {} to be healthy, by {} in {}", waiter, awaited, str(wait.field[1]), home)
    return msg("{} exists only once {} has applied it", waiter, awaited)


RULE = Rule("dependency-cycle", msg("Flux does not detect a cycle; its members wait for ever."), cluster=check)
