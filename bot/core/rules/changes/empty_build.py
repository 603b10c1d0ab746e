"""A Flux Kustomization that applied objects now builds none.

Flux reports success, and prunes them all. Where that deletes data or moves objects, `deleted-data` or `moved-object`
says so instead.

Before:

    # apps/kustomization.yaml
    resources:
      - account.yaml

    # apps/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: reporter, namespace: default}

Bad:

    # apps/kustomization.yaml
    resources: []

Good:

    # apps/kustomization.yaml
    resources:
      - account.yaml
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Fleet
from bot.core.message import listing, msg
from bot.core.model.change import changes
from bot.core.rules.changes.support.data_loss import is_prunable
from bot.core.rules.changes.support.locate_change import blame_removal
from bot.core.rules.changes.support.removals import Removal, caveats, is_seen_whole, prunes, removals
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.rule import Rule


def check(head: Fleet, base: Fleet) -> Iterator[Finding]:
    for change in changes(head, base):
        for owner in change.after.owners.values():
            if owner.built is None or owner.built.unseen or change.after.held_by(owner.id):
                continue
            earlier = change.before.owners.get(owner.id)
            lost = [
                each for each in change.before.held_by(owner.id) if change.before.key(each) not in change.after.copies
            ]
            if not (earlier and lost and is_seen_whole(owner, earlier, change)):
                continue
            if any(each.owner is owner and (each.stakes or each.moves) for each in removals(change)):
                continue
            removal = Removal(lost[0], owner, [])
            if pruned := [each for each in lost if is_prunable(each) and (prunes(owner) or prunes(earlier))]:
                notes = (msg("Flux prunes {}", listing(each.title for each in pruned)), *caveats(removal, change))
            else:
                notes = (
                    msg("nothing is pruned, and nothing keeps {} up to date", listing(each.title for each in lost)),
                )
            blame = blame_removal(removal, change)
            yield Finding(
                Consequence.MISTAKE,
                msg("Kustomization {} now builds nothing", owner.id),
                blame.span,
                owner,
                lost[0].id,
                label=blame.label,
                notes=(*notes, *blame.notes),
                help=msg("check its path and its resources; if it is no longer needed, remove it too"),
            )


RULE = Rule(
    "empty-build", msg("To Flux an empty build is a success, so nothing else will tell you."), fleet_change=check
)
