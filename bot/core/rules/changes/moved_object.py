"""An object moves from one Flux Kustomization to another, and the old one may delete it on the way.

The two run in no fixed order. If the old one runs first, it prunes the object, and the new one then recreates it. A
renamed Flux Kustomization moves all its objects so. Nothing is said if the old one does not prune the object, if it
already depends on the new one, or if the new one is the parent that removes it.

Before:

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: default}

Bad:

    # apps/settings.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: web, namespace: default}  # <- warning

    # clusters/prod/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: default}

Good:

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: settings
      namespace: default
      annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}

    # clusters/prod/settings.yaml
    # (it moves here in the next change)
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bot.core.memo import grouped
from bot.core.message import listing, msg
from bot.core.model.change import ClusterChange
from bot.core.model.side import holder_title
from bot.core.rules.changes.support.data_loss import deleted_with, how_to_keep
from bot.core.rules.changes.support.locate_change import line_of_removal
from bot.core.rules.changes.support.removals import Removal, doubts_of, removals
from bot.core.rules.finding import Finding
from bot.core.rules.rule import Rule


def check(change: ClusterChange) -> Iterator[Finding]:
    by_owner = grouped((each for each in removals(change) if each.moves), lambda each: each.owner)
    yield from (_finding(group, change) for group in by_owner.values())


def _finding(group: Sequence[Removal], change: ClusterChange) -> Finding:
    moves = [move for removal in group for move in removal.moves]
    data = [each.words for old, _ in moves for each in deleted_with(old, change.before)]
    sources, targets = (listing(dict.fromkeys(map(holder_title, side)), 3) for side in zip(*moves, strict=True))
    moved = listing((old.title for old, _ in moves), 3)
    message = msg("{} may be deleted on the way from {} to {}", moved, sources, targets)
    outcome = msg("if {} runs first, Flux will delete and then recreate {}", sources, moved)
    notes = (msg("that would lose {}", listing(data)),) if data else ()
    first, advice = group[0], msg("to avoid that, {}", how_to_keep([each.object for each in group]))
    line, doubts = line_of_removal(first, change), doubts_of(first, change)
    return line.warning(message, first.owner, first.object, outcome=outcome, notes=notes, help=advice, doubts=doubts)


RULE = Rule(
    "moved-object",
    msg("Flux cannot move an object: one Flux Kustomization deletes it and another creates it, in no fixed order."),
    change=check,
)
