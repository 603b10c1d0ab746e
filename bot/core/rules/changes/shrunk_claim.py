"""A PersistentVolumeClaim asks for less storage than it did.

The API server refuses a request below the volume's real size, and then nothing of the Kustomization is applied. It is a
warning because the earlier request may never have been met. Under `force`, Flux answers the refusal by deleting the
claim.

Before:

    # apps/claim.yaml
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: uploads, namespace: default}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}

Bad:

    @@ apps/claim.yaml
    -spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
    +spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10G}}}  # <- warning

Good:

    @@ apps/claim.yaml
    -spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10G}}}
    +spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10240Mi}}}
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.helm.release import ChartObject
from bot.core.kube.validation.part import Part
from bot.core.kube.validation.quantities import exceeds
from bot.core.message import msg
from bot.core.model.change import ClusterChange
from bot.core.rules.changes.support.data_loss import CLAIM
from bot.core.rules.changes.support.locate_change import line_of_field
from bot.core.rules.changes.support.updates import is_valid, recreated_by, refused_edits, shown_value, updates
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.rule import Rule
from bot.core.source.values import dotted, value_at

_SIZE = ("spec", "resources", "requests", "storage")


def check(change: ClusterChange) -> Iterator[Finding]:
    for old, new in updates(change):
        if (new.group, new.kind) != CLAIM:
            continue
        is_smaller = exceeds(Part(value_at(old.data, *_SIZE)), Part(value_at(new.data, *_SIZE)))
        # A claim that must be recreated in any case may have any size.
        if not is_smaller or not is_valid(old, change.before) or refused_edits(old, new, change):
            continue
        effect = msg("Kubernetes will refuse it, and Flux will stop applying Kustomization {}", new.owner.id)
        if setting := recreated_by(old, new):
            effect = msg("because of {}, Flux will delete the claim and its data, and make an empty one", setting)
        elif isinstance(new, ChartObject):
            effect = msg("Kubernetes will refuse it, and the upgrade of {} will fail", new.maker.title)
        line = line_of_field(old, new, _SIZE, change)
        yield Finding(
            Consequence.MISTAKE,
            msg("{} asks for less storage than before, and a volume can only grow", new.title),
            line.span,
            new.owner,
            new.id,
            dotted(_SIZE),
            label=shown_value(old, _SIZE),
            removed=line.removed,
            outcome=effect,
            help=msg("keep the old size, unless the volume never reached it; or copy the data to a new, smaller claim"),
        ).doubted(change.doubt)


RULE = Rule("shrunk-claim", msg("Kubernetes cannot make a volume smaller."), change=check)
