"""The objects that a change updates in place, the edits that the API server refuses, and what Flux does then."""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.helm.chart.revision import REVISION
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.helm.rendering.target_cluster import NO_DIGESTS
from bot.core.flux.objects import MadeObject, Object
from bot.core.flux.resource_sets.member import OPERATOR, SetMember, operator_switch
from bot.core.kube.immutable.kinds import STRATEGY, RefusedEdit, built_in_refusals
from bot.core.kube.immutable.transitions import broken_transitions
from bot.core.kube.violation import Check
from bot.core.memo import once_for_each
from bot.core.message import Message, msg
from bot.core.model.change import ClusterChange, Pair
from bot.core.model.flux_objects import is_suspended
from bot.core.model.key import target_of
from bot.core.model.pruning import reinstalled_by
from bot.core.model.side import Side, holder_of, holder_title
from bot.core.model.violations import violations_of
from bot.core.rules.changes.support.data_loss import CLAIM
from bot.core.rules.changes.support.removals import removals
from bot.core.source.values import Field, is_within, text_at, value_at

_DEFAULT = "storageclass.kubernetes.io/is-default-class"
_MAY_HOLD_SECRETS = ("Secret", "ConfigMap", "Job", "Pod")


@once_for_each
def updates(change: ClusterChange) -> list[Pair]:
    """The objects that Flux or Helm edits in place, each as it was and as it is."""
    upgraded = {pair for pair in applied_releases(change) if not reinstalled_by(*pair, change)}

    def is_update(old: Object, new: Object) -> bool:
        if isinstance(old, ChartObject) and isinstance(new, ChartObject):
            is_sure = not any(each.is_hook or each.in_doubt for each in (old, new))
            return (old.maker, new.maker) in upgraded and is_sure and not _rests_on_digest(old, new, change)
        return not isinstance(old, ChartObject) and not isinstance(new, ChartObject) and _is_applied(old, new)

    in_place = ((old, new) for old, new in change.edited if target_of(old) == target_of(new))
    return [(old, new) for old, new in in_place if old.data != new.data and is_update(old, new)]


def _rests_on_digest(old: ChartObject, new: ChartObject, change: ClusterChange) -> bool:
    """Only one side has a digest in the chart's version, and a gate that Git does not show may keep it out."""
    was, now = change.before.releases[old.maker].wanted, change.after.releases[new.maker].wanted
    is_known = change.after.cluster.installation.lacks_gate("helm-controller", NO_DIGESTS)
    return was.follows_digest != now.follows_digest and not is_known and REVISION in repr((old.data, new.data))


def applied_releases(change: ClusterChange) -> list[Pair]:
    """The edited HelmReleases that Flux keeps up to date."""
    return [pair for pair in change.edited_releases if _is_applied(*pair)]


def _is_applied(old: Object, new: Object) -> bool:
    """Whether Flux writes `new` over the live object that `old` made."""
    is_written = old.is_applied and new.is_applied and "ifnotpresent" not in new.switch("ssa")
    is_same_object = (old.name, target_of(old)) == (new.name, target_of(new))
    return is_written and is_same_object and not old.in_doubt and not new.in_doubt


def refused_edits(old: Object, new: Object, change: ClusterChange) -> list[RefusedEdit]:
    cluster = change.after.cluster
    schema = cluster.catalog.schema(new.api_version, new.kind)
    if schema is None or old.api_version != new.api_version:
        return []
    if schema.builtin:
        edits = list(built_in_refusals(schema, old.data, new.data, cluster.installation.kubernetes))
    else:
        edits = list(broken_transitions(schema.shape, old.data, new.data))
    if isinstance(new, ChartObject):  # unless it applies on the server's side, Helm replaces the whole strategy
        edits = [each for each in edits if each.frozen != STRATEGY]
    if (new.group, new.kind) == CLAIM:
        edits += _other_than_default_class(old, new, change)
    if not edits or not is_valid(old, change.before):
        return []
    # A value that is wrong in itself has its own finding.
    wrong = list(filter(None, _invalid_fields(new, change.after)))
    return [
        each for each in edits if not any(is_within(each.field, one) or is_within(one, each.field) for one in wrong)
    ]


def _other_than_default_class(old: Object, new: Object, change: ClusterChange) -> Iterator[RefusedEdit]:
    """A claim with no class got the cluster's default, and may only write that one out."""
    field = ("spec", "storageClassName")
    if value_at(old.data, *field) is None and (now := text_at(new.data, *field)):
        classes = change.before.inventory.of_kind("storage.k8s.io", "StorageClass")
        defaults = [each.name for each in classes if text_at(each.data, "metadata", "annotations", _DEFAULT) == "true"]
        if defaults and now not in defaults:
            doubt = msg("the claim presumably has the cluster's default class, {}", defaults[0])
            yield RefusedEdit(field, field, "spec: Forbidden: spec is immutable after creation", doubt)


def is_valid(rendered: Object, side: Side) -> bool:
    """Whether the API server would create it. A partial manifest, which only adds to a live object, is not valid."""
    return not _invalid_fields(rendered, side)


def doubt_of_base(old: Object, new: Object, change: ClusterChange) -> Message | None:
    """Why the live object may not be the base's."""
    if change.doubt:
        return change.doubt
    pruned = _pruned_on_the_way(change)
    if old in pruned or (isinstance(old, MadeObject) and old.maker in pruned):
        return msg("it moves too, so this fails only until its old Flux Kustomization has deleted it")
    if old in change.dropped and "${" in old.namespace + old.name:
        return msg("its name has a variable that is set outside Git, so it may be another object")
    if isinstance(new, ChartObject) and (doubt := _doubt_of_chart(new, change)):
        return doubt
    while not _holder_fails(change.before.held_by(holder_of(old))[0], change.before):
        if old.owner.is_suspended or "ifnotpresent" in old.switch("ssa"):
            return msg("Flux was not updating it, so the object in the cluster may differ from the one in Git")
        if not isinstance(old, ChartObject):
            return None
        if is_suspended(old := old.maker):
            return msg("{} was suspended, so the object in the cluster may differ from the one in Git", old.title)
    return msg("{} already fails, so the old value may never have been applied", holder_title(old))


def recreated_by(old: Object, new: Object) -> str | None:
    """The setting under which Flux answers a refusal by deleting the object."""
    if isinstance(new, ChartObject):
        remediation = value_at(new.maker.data, "spec", "upgrade", "remediation")
        acts = value_at(remediation, "retries") or value_at(remediation, "remediateLastFailure")
        return "strategy: uninstall" if acts and value_at(remediation, "strategy") == "uninstall" else None
    if "enabled" in old.switch("force") | new.switch("force"):
        return "force: enabled"
    if isinstance(new, SetMember) and operator_switch(new.maker, "force").lower() == "enabled":
        return f"{OPERATOR}/force: enabled"
    return "spec.force" if new.owner.spec.get("force") and not isinstance(new, MadeObject) else None


def shown_value(old: Object, field: Field) -> Message | None:
    """A label with the old value, if the base writes it out. A variable or a chart may bring a Secret's value."""
    value = value_at(old.data, *field)
    is_plain = not isinstance(old, MadeObject) and value == value_at(old.printed.data, *field)
    is_shown = is_plain and old.kind not in _MAY_HOLD_SECRETS and type(value) in (str, int)
    return msg("it was {}", str(value)) if is_shown else None


@once_for_each
def _pruned_on_the_way(change: ClusterChange) -> set[Object]:
    return {old for removal in removals(change) for old, _ in removal.moves}


def _doubt_of_chart(new: ChartObject, change: ClusterChange) -> Message | None:
    if new.asks_cluster:
        return msg("its template looks at the live cluster, and may keep the old value there")
    if new.kind in ("Job", "Pod"):
        return msg("that does not apply if the chart puts the release's revision in the name")
    jobs = (each.data for each in change.after.held_by(new.maker.id) if each.kind == "Job")
    if any("pre-upgrade" in str(value_at(each, "metadata", "annotations", "helm.sh/hook")) for each in jobs):
        return msg("the chart runs a Job before each upgrade, which may delete the object first")
    return None


@once_for_each
def _holder_fails(first: Object, side: Side) -> bool:
    """Whether the holder of `first` fails. It is asked of the first object, so that all of them share the answer."""
    if isinstance(first, ChartObject):
        return not all(is_valid(each, side) for each in side.chart_objects(first.maker) or ())
    held = (each for each in side.held_by(holder_of(first)) if each.is_applied and not each.in_doubt)
    has_failed = any(each.owner is first.owner for each in side.cluster.failures)
    return has_failed or any(_stops_apply(each, side) for each in held)


def _stops_apply(rendered: Object, side: Side) -> bool:
    """An object that lacks a field may only add to a live one, which has it."""
    built_in = (each for each in violations_of(rendered, side.cluster) if each.source is Check.BUILT_IN)
    is_partial = any(each.doubt and not each.since and not each.dropped_by for each in built_in)
    return not is_partial and not is_valid(rendered, side)


def _invalid_fields(rendered: Object, side: Side) -> list[Field]:
    is_release_known = side.cluster.installation.releases.kubernetes.exact
    may_be_served = isinstance(rendered, ChartObject) and rendered.asks_for_apis
    found = (each for each in violations_of(rendered, side.cluster) if not (may_be_served and each.source is Check.API))
    # What only one release accepts may well be refused, unless the cluster is known to run that one.
    refused = (
        each for each in found if each.certain or each.lacks is not None or (each.dropped_by and not is_release_known)
    )
    return [field for each in refused for field in (each.field, each.rival) if field is not None]
