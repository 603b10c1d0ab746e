"""A change makes Flux delete something that may hold data, such as a volume, a database or a namespace.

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

    @@ apps/claim.yaml
    -metadata: {name: uploads, namespace: default}
    +metadata: {name: web-uploads, namespace: default}  # <- warning

Good:

    @@ apps/claim.yaml
    -metadata: {name: web-uploads, namespace: default}
    +metadata:
    +  name: uploads
    +  namespace: default
    +  annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bot.core.flux.gaps import source_file_of
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import Kustomization, Object
from bot.core.memo import grouped
from bot.core.message import Message, listing, msg
from bot.core.model.change import ClusterChange
from bot.core.model.flux_objects import is_suspended
from bot.core.model.pruning import reinstalled_by
from bot.core.model.side import full_name, holder_title
from bot.core.rules.changes.support.data_loss import (
    MOST_NAMED,
    DataAtRisk,
    deleted_by_helm,
    how_to_keep,
    in_two_steps,
    uninstalled_with,
)
from bot.core.rules.changes.support.locate_change import ChangedLine, line_of_release, line_of_removal
from bot.core.rules.changes.support.removals import Removal, doubts_of, removals
from bot.core.rules.changes.support.updates import applied_releases
from bot.core.rules.finding import Finding, span_of
from bot.core.rules.rule import Rule
from bot.core.source.values import dotted, value_at


def check(change: ClusterChange) -> Iterator[Finding]:
    lines = {each: line_of_removal(each, change) for each in removals(change) if each.at_risk}
    for group in grouped(lines, lambda each: lines[each].span).values():
        yield _pruned(group, lines[group[0]], change)
    for old, new in applied_releases(change):
        yield from _by_helm(old, new, change)


def _pruned(group: Sequence[Removal], line: ChangedLine, change: ClusterChange) -> Finding:
    first, removed = group[0], [each.object for each in group]
    owner, gone = first.owner, listing(each.title for each in removed)
    at_risk = [each for removal in group for each in removal.at_risk]
    if removed == [each.object for each in at_risk]:  # the headline names them
        gone = msg("them") if removed[1:] else msg("it")
    advice = msg("to keep the data, {}", how_to_keep(removed))
    if renamed := first.newcomers.renamed_from(first.object):
        was, now = full_name(first.object), full_name(renamed)
        cause = msg("Flux cannot rename or move an object: it deletes {}, and makes {} anew, empty", was, now)
        advice = msg("keep the old name and namespace; or, to keep both objects, {}", how_to_keep(removed))
    elif not change.after.held_by(owner.id):
        cause = msg("Flux Kustomization {} now builds nothing, so Flux deletes all that it deployed", owner.id)
    else:
        cause = msg("{} no longer includes {}, and Flux deletes what is left out", holder_title(first.object), gone)
    return _loss(at_risk, line, owner, first.object, cause, advice).doubted(*doubts_of(first, change))


def _is_dropped(old: Object, change: ClusterChange) -> bool:
    """Helm deletes it also if Git or another chart has it now, or if it has become a hook."""
    is_hook = isinstance(new := change.later(old), ChartObject) and new.is_hook
    return (is_hook or old in change.dropped) and "${" not in old.name and not change.why_unseen(old)


def _by_helm(old: Object, new: Object, change: ClusterChange) -> Iterator[Finding]:
    if field := reinstalled_by(old, new, change):
        gone, at_risk = change.before.chart_objects(old) or (), list(uninstalled_with(old, change.before))
        cause = msg("when {} changes, Flux uninstalls {} and installs it anew", dotted(field), new.title)
    elif any("${" in each.name for each in change.after.chart_objects(new) or ()):
        return
    else:
        gone = [each for each in change.before.chart_objects(old) or () if _is_dropped(each, change)]
        at_risk = list(deleted_by_helm(gone, change.before))
        cause = msg("the chart of {} no longer renders that, and Helm deletes what is left out", new.title)
    if not at_risk:
        return
    if field and value_at(new.data, *field):
        line = ChangedLine(span_of(change.after.fleet.locate.field(new, field), new))
    else:
        line = line_of_release(old, new, change, field or ())
    delay = msg("{} is suspended, so this happens once it is resumed", new.title) if is_suspended(new) else None
    named = [each.title for each in gone if any(deleted_by_helm([each], change.before))]
    objects = listing(named, MOST_NAMED) if named else msg("each PersistentVolumeClaim of the chart")
    how = msg("through the values or the {} of {} in {}", "postRenderers", old.title, source_file_of(old))
    edit = msg("adds the annotation {} to {}, {}", "helm.sh/resource-policy: keep", objects, how)
    advice = msg("to keep the data, {}", in_two_steps(edit))
    yield _loss(at_risk, line, new.owner, new, cause, advice).doubted(delay, change.doubt)


def _loss(
    at_risk: Sequence[DataAtRisk],
    line: ChangedLine,
    owner: Kustomization,
    subject: Object,
    cause: Message,
    advice: Message,
) -> Finding:
    message = msg("this deletes {}, which may hold data", listing((each.object.title for each in at_risk), 3))
    outcome = msg("Flux will delete {}", listing((each.words for each in at_risk), MOST_NAMED))
    return line.warning(message, owner, subject, outcome=outcome, notes=(cause,), help=advice)


RULE = Rule(
    "deleted-data",
    msg("Flux deletes from the cluster what you remove from Git, and a revert does not bring the data back."),
    change=check,
)
