"""An object moves from one Flux Kustomization to another, and the old one may delete it on the way.

The two run in no fixed order. If the old one runs first, it prunes the object, and the new one then makes it anew. A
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
    metadata: {name: web, namespace: default}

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

from collections import defaultdict
from collections.abc import Iterator, Sequence

from bot.core.flux.fleet import Fleet
from bot.core.message import listing, msg
from bot.core.model.change import ClusterChange, changes, holder_title
from bot.core.rules.changes.support.data_loss import how_to_keep, stakes_of
from bot.core.rules.changes.support.locate_change import blame_removal
from bot.core.rules.changes.support.removals import Removal, caveats, removals
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.rule import Rule


def check(head: Fleet, base: Fleet) -> Iterator[Finding]:
    for change in changes(head, base):
        by_owner: dict[str, list[Removal]] = defaultdict(list)
        for removal in (each for each in removals(change) if each.moves):
            by_owner[removal.owner.id].append(removal)
        yield from (_finding(group, change) for group in by_owner.values())


def _finding(group: Sequence[Removal], change: ClusterChange) -> Finding:
    moves = [move for removal in group for move in removal.moves]
    stakes = [stake.words for old, _ in moves for stake in stakes_of(old, change.before)]
    sources, targets = (listing(dict.fromkeys(map(holder_title, side)), 3) for side in zip(*moves, strict=True))
    moved, blame = listing((old.title for old, _ in moves), 3), blame_removal(group[0], change)
    race = msg("if the old owner runs first, it deletes what the new one then makes anew")
    at_risk = [msg("at risk: {}", listing(stakes))] if stakes else []
    return Finding(
        Consequence.MISTAKE,
        msg("{} may be deleted on the way from {} to {}", moved, sources, targets),
        blame.span,
        group[0].owner,
        group[0].object.id,
        label=blame.label,
        notes=(race, *at_risk, *caveats(group[0], change), *blame.notes),
        help=how_to_keep([each.object for each in group]),
    )


RULE = Rule(
    "moved-object", msg("Flux has no move: one Kustomization deletes, and another creates."), fleet_change=check
)
