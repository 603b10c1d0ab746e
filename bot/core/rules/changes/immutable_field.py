"""A change edits a field that cannot change once the object exists, such as a Deployment's selector.

It covers the built-in kinds, such as a Deployment's selector, a Job's template, a claim's class and a binding's role,
and the transition rules (`oldSelf`) of the cluster's CRDs. Writing out a default, or a quantity in another unit, is no
change. Nor is the repair of an object that was invalid, or an edit to a Job that deletes itself when it ends.

Under `spec.force`, or the `force` annotation on the object or its ResourceSet, it is a warning, since Flux deletes the
object and recreates it. Helm's `upgrade.force` does not do that. It is a warning too where the live object may differ
from the base's: its Kustomization was suspended or failing, a controller may have filled the field in, or a chart's
hook, or the Kustomization that it moves out of, may delete it.

preflux sees only the base, not the cluster. So the revert of a change that Flux never applied is reported too, as is a
change for which you will delete the object yourself. Say so in an ignore comment on that line.

Before:

    # apps/binding.yaml
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: team, namespace: default}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}

Bad:

    @@ apps/binding.yaml
    -roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
    +roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}  # <- error

Good:

    @@ apps/binding.yaml
    -metadata: {name: team, namespace: default}
    +metadata: {name: team-edit, namespace: default}
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, partial

from msgspec.structs import replace

from bot.core.flux.gaps import source_file_of
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import FLUX_KUSTOMIZE, MadeObject, Object
from bot.core.flux.resource_sets.member import OPERATOR
from bot.core.kube.immutable.kinds import RefusedEdit
from bot.core.message import Message, listing, msg
from bot.core.model.change import ClusterChange
from bot.core.rules.changes.support.data_loss import data_in, uninstalled_with
from bot.core.rules.changes.support.locate_change import line_of_field
from bot.core.rules.changes.support.updates import doubt_of_base, recreated_by, refused_edits, shown_value, updates
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.rule import Rule
from bot.core.source.values import dotted

_UNLESS = msg("this does not apply if the old value never reached the cluster, or if you delete the object by hand")


def check(change: ClusterChange) -> Iterator[Finding]:
    for old, new in updates(change):
        if edits := refused_edits(old, new, change):
            yield _finding(old, new, edits, change)


def _finding(old: Object, new: Object, edits: Sequence[RefusedEdit], change: ClusterChange) -> Finding:
    edit = min(edits, key=lambda each: each.doubt is not None)
    name, doubt = dotted(edit.frozen), edit.doubt or doubt_of_base(old, new, change)
    others = [each for each in dict.fromkeys(dotted(each.frozen) for each in edits) if each != name]
    notes = [each for each in (edit.rule, others and msg("{} cannot be changed either", listing(others))) if each]
    kind = ".".join(filter(None, (new.kind, new.group)))
    line = cache(partial(line_of_field, old, new, edit.field, change))
    finding = Finding(
        Consequence.NOT_READY if isinstance(new, ChartObject) else Consequence.FAILURE,
        msg("{} of {} cannot be changed{}", name, new.title, msg(" in this way" if edit.rule else " once it exists")),
        lambda: line().span,
        new.owner,
        new.id,
        name,
        label=shown_value(old, edit.field),
        removed=lambda: line().removed,
        outcome=msg("the upgrade of {} will fail", new.maker.title) if isinstance(new, ChartObject) else None,
        flux_says=f'{kind} "{new.name}" is invalid: {edit.server_says}',
        notes=(*notes, _UNLESS),
        help=_advice(old, new, change),
        merge_key=(),  # one label of a kustomization, or one version of a chart, reaches many objects
        depends_on_kustomization_spec=not isinstance(new, MadeObject),
    ).doubted(doubt)
    if (setting := recreated_by(old, new)) is None:
        return finding
    if isinstance(old, ChartObject):
        at_risk = [each.words for each in uninstalled_with(old.maker, change.before)]
    else:
        at_risk = [words] if (words := data_in(old, change.before)) else []
    return replace(
        finding,
        consequence=Consequence.MISTAKE,
        message=msg("{} will be deleted and recreated, since its {} cannot be changed", new.title, name),
        outcome=msg("because of {}, Flux will delete {}", setting, listing(at_risk or [new.title])),
        flux_says="",
        notes=tuple(notes),
        help=msg("keep the old value, unless {}", msg("the data can go" if at_risk else "it can be away for a moment")),
    )


def _advice(old: Object, new: Object, change: ClusterChange) -> Message:
    if isinstance(new, ChartObject):
        return msg("keep the old value or chart version in {}, or follow the chart's upgrade notes", new.maker.title)
    if new.kind != "StatefulSet" and data_in(old, change.before):
        return msg("keep the old value: to recreate {} would lose its data", new.title)
    force = f"{OPERATOR if isinstance(new, MadeObject) else FLUX_KUSTOMIZE}/force: enabled"
    edit = msg("add the annotation {} to {} in {}", force, new.title, source_file_of(new))
    return msg("keep the old value; or, in this same change, {}, and Flux will delete and recreate it", edit)


RULE = Rule(
    "immutable-field",
    msg("The manifest is valid for a new object, but Kubernetes refuses it as an update of the one that runs."),
    change=check,
)
