"""A Flux Kustomization, which tells Flux what directory to deploy, no longer finds any object there.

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
    resources: []  # <- warning

Good:

    # apps/kustomization.yaml
    resources:
      - account.yaml
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.message import listing, msg
from bot.core.model.change import ClusterChange
from bot.core.model.pruning import why_kept
from bot.core.rules.changes.support.locate_change import line_of_removal
from bot.core.rules.changes.support.removals import Removal, doubts_of, removals
from bot.core.rules.finding import Finding
from bot.core.rules.rule import Rule


def check(change: ClusterChange) -> Iterator[Finding]:
    before, after = change.before, change.after
    reported = {each.owner for each in removals(change) if each.at_risk or each.moves}
    for owner in after.owners.values() if change.objects else ():
        if not owner.built or owner.built.unseen or after.fails(owner) or after.held_by(owner.id) or owner in reported:
            continue
        if not (lost := [each for each in before.held_by(owner.id) if not after.copies(before.key(each))]):
            continue
        removal = Removal(lost[0], owner)
        if pruned := [each.title for each in lost if not why_kept(each, change)]:
            effect = msg("Flux will delete {}", listing(pruned))
        else:
            effect = msg("Flux will leave {} running, with no further updates", listing(each.title for each in lost))
        message, line = msg("Flux Kustomization {} now builds nothing", owner.id), line_of_removal(removal, change)
        advice = msg(
            "check its {} and the {} listed there; if it is no longer needed, remove it too", "path", "resources"
        )
        doubts = doubts_of(removal, change) if pruned else ()
        yield line.warning(message, owner, lost[0], outcome=effect, help=advice, doubts=doubts)


RULE = Rule(
    "empty-build",
    msg("Flux counts an empty build as a success, and deletes all that the earlier build deployed."),
    change=check,
)
