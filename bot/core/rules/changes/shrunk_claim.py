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
from functools import partial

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
        effect = msg("the API server refuses less than the volume has, and Flux then applies nothing beside it")
        if setting := recreated_by(old, new):
            effect = msg("under {}, Flux then deletes the claim and its data, and makes an empty one", setting)
        yield Finding(
            Consequence.MISTAKE,
            msg("{} shrinks, and a volume can only grow", new.title),
            partial(line_of_field, old, new, _SIZE, change),
            new.owner,
            new.id,
            dotted(_SIZE),
            label=shown_value(old, _SIZE),
            notes=(effect,),
            help=msg("unless the volume never got that large, keep the size, or copy the data to a new claim"),
        ).doubted(change.doubt)


RULE = Rule("shrunk-claim", msg("Kubernetes cannot make a volume smaller."), change=check)
