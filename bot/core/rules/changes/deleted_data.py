"""A change makes Flux delete something that may hold data.

Flux prunes what a Kustomization no longer builds, so a new name or namespace is a deletion too. A removed Flux
Kustomization takes all that it applied, and so on down. Helm deletes what a chart no longer renders, and uninstalls a
release whose `releaseName`, `targetNamespace`, `storageNamespace` or chart name changes.

These count: a Namespace, a PersistentVolumeClaim, a StatefulSet, a CRD or a Crossplane definition, a HelmRelease whose
chart renders one of them or was not rendered, and a custom resource that looks like a database, a bucket or a volume.
A claim on a retained PersistentVolume that is written in Git does not.

`prune: disabled`, `helm.sh/resource-policy: keep`, `deletionPolicy` and the suspension of what is removed are read from
the live object, so they count only if the base has them. What a broken or unseen build hides is not taken to be gone.

Before:

    # apps/claim.yaml
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: uploads, namespace: default}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}

Bad:

    # apps/claim.yaml
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: web-uploads, namespace: default}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}

Good:

    # apps/claim.yaml
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      name: uploads
      namespace: default
      annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from bot.core.flux.fleet import Fleet
from bot.core.flux.objects import Object
from bot.core.message import Message, listing, msg
from bot.core.model.change import ClusterChange, changes, holder_title
from bot.core.model.flux_objects import is_suspended
from bot.core.rules.changes.support.data_loss import DataAtRisk, how_to_keep, stakes_in_chart, stakes_of_uninstall
from bot.core.rules.changes.support.locate_change import Blame, blame_release, blame_removal, renamed_to
from bot.core.rules.changes.support.removals import Removal, caveats, removals
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.rules.rule import Rule
from bot.core.source.text import Span
from bot.core.source.values import value_at

_MOST_NAMED = 12


def check(head: Fleet, base: Fleet) -> Iterator[Finding]:
    for change in changes(head, base):
        by_line: dict[Span, list[tuple[Blame, Removal]]] = defaultdict(list)
        for removal in (each for each in removals(change) if each.stakes):
            blame = blame_removal(removal, change)
            by_line[blame.span].append((blame, removal))
        for group in by_line.values():
            yield _pruned([removal for _, removal in group], group[0][0], change)
        for old, new in change.releases():
            yield from _by_helm(old, new, change)


def _pruned(group: Sequence[Removal], blame: Blame, change: ClusterChange) -> Finding:
    first, stakes = group[0], [stake for removal in group for stake in removal.stakes]
    owner, gone = first.owner, listing(each.object.title for each in group)
    if renamed_to(first):
        cause = msg("Flux cannot rename or move an object: it makes a new, empty one, and prunes {}", gone)
    elif not change.after.held_by(owner.id):
        cause = msg("Kustomization {} now builds nothing, so it prunes all that it applied", owner.id)
    else:
        cause = msg(
            "{} no longer has {}, and so prunes it" if len(group) == 1 else "{} no longer has {}, and so prunes them",
            holder_title(first.object),
            gone,
        )
    advice = how_to_keep([each.object for each in group])
    return _finding(stakes, blame, first.object, (cause, *caveats(first, change)), advice, change)


def _by_helm(old: Object, new: Object, change: ClusterChange) -> Iterator[Finding]:
    if field := change.reinstalled_by(old, new):
        stakes = list(stakes_of_uninstall(old, change.before))
        cause = msg("with another {}, Flux uninstalls {} and installs it anew", field[-1], new.title)
    else:
        was, now = change.before.charted(old), change.after.charted(new)
        if was is None or now is None or any(each.in_doubt or "${" in each.name for each in now.values()):
            return
        gone = (each for key, each in was.items() if key not in now and not each.in_doubt and "${" not in each.name)
        stakes = [stake for each in gone for stake in stakes_in_chart(each, change.before)]
        cause = msg("Helm deletes what the chart of {} no longer renders", new.title)
    if not stakes:
        return
    if field and value_at(new.data, *field):
        blame = Blame(span_of(change.after.fleet.locate.field(new, field), new))
    else:
        blame = blame_release(old, new, change, field or ())
    delay = msg("it is suspended, so this happens once it is resumed") if is_suspended(new) else None
    notes = [each for each in (cause, delay, change.doubt) if each]
    advice = msg(
        "to keep an object, first merge a change that has the chart annotate it with {}",
        "helm.sh/resource-policy: keep",
    )
    yield _finding(stakes, blame, new, notes, advice, change)


def _finding(
    stakes: Sequence[DataAtRisk],
    blame: Blame,
    subject: Object,
    notes: Sequence[Message],
    advice: Message,
    change: ClusterChange,
) -> Finding:
    return Finding(
        Consequence.MISTAKE,
        msg("this deletes {}, which may hold data", listing((each.object.title for each in stakes), 3)),
        blame.span,
        change.after.owners[subject.owner.id],
        subject.id,
        label=blame.label,
        notes=(msg("at risk: {}", listing((each.words for each in stakes), _MOST_NAMED)), *notes, *blame.notes),
        help=advice,
    )


RULE = Rule(
    "deleted-data", msg("The change is valid, so Flux stays green, and no revert brings data back."), fleet_change=check
)
