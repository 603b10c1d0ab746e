"""Kustomizations or HelmReleases wait for each other, so none of them becomes ready.

The cycle may be of `dependsOn` entries alone, or pass through a Kustomization that waits, by `wait` or `healthChecks`,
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
        - name: stack  # <- error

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

from collections import Counter
from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import home_of
from bot.core.message import Message, listing, msg
from bot.core.rules.cluster.support.waits import Reason, Wait, cycles, waits_in
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.rule import Rule

_MOST_STEPS_SHOWN = 8


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    waits = waits_in(cluster)
    if not any(cycles(waits)):
        return
    permanent = list(cycles([wait for wait in waits if wait.reason is not Reason.CREATION]))
    stuck = {wait.waiter for cycle in permanent for wait in cycle}
    dependents = Counter(wait.awaited for wait in waits if wait.reason is Reason.DEPENDS_ON)
    for cycle in [*permanent, *cycles([wait for wait in waits if wait.waiter not in stuck])]:
        # The wrong entry is likely the `dependsOn` that points at what the fewest others depend on.
        culprit = min(cycle, key=lambda wait: (wait.reason.value, dependents[wait.awaited], wait.waiter.id))
        yield _finding(cycle, culprit, fleet)


def _finding(cycle: list[Wait], culprit: Wait, fleet: Fleet) -> Finding:
    start, waiter, awaited = cycle.index(culprit), culprit.waiter, culprit.awaited
    others, members = cycle[start + 1 :] + cycle[:start], [wait.waiter for wait in cycle]
    message = msg("{} waits for {}, which in turn waits for it", waiter.title, awaited.title)
    needs_creation = any(wait.reason is Reason.CREATION for wait in cycle)
    return Finding(
        Consequence.NOT_READY,
        message if others else msg("{} depends on itself", waiter.title),
        at_field(waiter, culprit.field, fleet),
        waiter.owner,
        min(each.id for each in members),
        outcome=msg("{} will never become ready", listing(sorted({each.name for each in members}))),
        flux_says=f"dependency '{awaited.namespace}/{awaited.name}' is not ready"
        if culprit.reason is Reason.DEPENDS_ON
        else "health check failed: timeout waiting for",
        notes=tuple(map(_in_words, others[:_MOST_STEPS_SHOWN])),
        help=msg("remove one dependency of the cycle") if others else msg("remove the entry, or name what was meant"),
        doubts=(msg("this works where they exist already, but a new cluster never starts them"),) * needs_creation,
        suspended_by=tuple(members),
    )


def _in_words(wait: Wait) -> Message:
    waiter, awaited, home = wait.waiter.title, wait.awaited.title, home_of(wait.waiter)
    if wait.reason is Reason.DEPENDS_ON:
        return msg("{} depends on {}, in {}", waiter, awaited, home)
    if wait.reason is Reason.HEALTH:
        return msg("{} waits for {} to be healthy, by {} in {}", waiter, awaited, str(wait.field[1]), home)
    return msg("{} exists only once {} has applied it", waiter, awaited)


RULE = Rule("dependency-cycle", msg("Flux does not detect a cycle; its members wait for ever."), cluster=check)
