"""Whether the API server would refuse an update, whether the base can speak for the live object, and what Flux does."""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import MadeObject, Object
from bot.core.flux.resource_sets.member import OPERATOR, SetMember, operator_switch
from bot.core.kube.immutable.custom import broken_transitions
from bot.core.kube.immutable.edit import RefusedEdit
from bot.core.kube.immutable.kinds import STRATEGY, built_in_refusals
from bot.core.message import Message, msg
from bot.core.model.change import ClusterChange, Side, holder_of
from bot.core.rules.changes.support.data_loss import CLAIM
from bot.core.rules.objects import invalid_name, missing_namespace
from bot.core.rules.schema import unserved_api
from bot.core.rules.schema.support.case import Case
from bot.core.rules.server.support.refusals import complaints
from bot.core.rules.server.support.standing import as_of
from bot.core.source.values import Field, is_within, text_at, value_at

_DEFAULT = "storageclass.kubernetes.io/is-default-class"
_MAY_HOLD_SECRETS = ("Secret", "ConfigMap", "Job", "Pod")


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
    wrong = _invalid_fields(new, change.after)
    return [
        each for each in edits if not any(is_within(each.field, one) or is_within(one, each.field) for one in wrong)
    ]


def _other_than_default_class(old: Object, new: Object, change: ClusterChange) -> Iterator[RefusedEdit]:
    """A claim with no class got the cluster's default, and may only write that one out."""
    field = ("spec", "storageClassName")
    if value_at(old.data, *field) is None and (now := text_at(new.data, *field)):
        classes = (each for each in change.before.cluster.objects_with_charts() if each.kind == "StorageClass")
        defaults = [each.name for each in classes if text_at(each.data, "metadata", "annotations", _DEFAULT) == "true"]
        if defaults and now not in defaults:
            doubt = msg("it presumably has the cluster's default class, {}", defaults[0])
            yield RefusedEdit(field, field, "spec: Forbidden: spec is immutable after creation", doubt)


def is_valid(rendered: Object, side: Side) -> bool:
    """Whether the API server would create it as it stands. One that only adds to a live object is not."""
    if _invalid_fields(rendered, side):
        return False
    rules = () if isinstance(rendered, ChartObject) else (missing_namespace, invalid_name, unserved_api)
    found = (each for rule in rules for each in rule.check(rendered, side.cluster, side.fleet))
    return not any(each.fails for each in found)


def doubt_of_base(old: Object, new: Object, change: ClusterChange) -> Message | None:
    """Why the live object may not be the base's."""
    before, owner = change.before, old.owner
    if change.doubt:
        return change.doubt
    if isinstance(old, ChartObject) and isinstance(new, ChartObject):
        if doubt := _doubt_of_chart(old, new, change):
            return doubt
        old = old.maker
    if owner.is_suspended or "ifnotpresent" in old.switch("ssa"):
        return msg("Flux did not keep it up to date, so the live object may differ from the base's")
    has_failed = any(each.owner is owner for each in before.cluster.failures)
    neighbours = (each for each in before.held_by(holder_of(old)) if each.is_applied and not each.in_doubt)
    if has_failed or any(_stops_apply(each, before) for each in neighbours):
        return msg("Kustomization {} fails in the base, so the old value may never have been applied", owner.id)
    return None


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
    """Only one that the base has written in plain, since a variable or a chart may bring a Secret's."""
    value = value_at(old.data, *field)
    is_plain = not isinstance(old, MadeObject) and value == value_at(old.printed.data, *field)
    is_shown = is_plain and old.kind not in _MAY_HOLD_SECRETS and type(value) in (str, int)
    return msg("it was {}", str(value)) if is_shown else None


def _doubt_of_chart(old: ChartObject, new: ChartObject, change: ClusterChange) -> Message | None:
    if any(value_at(each.maker.data, "spec", "suspend") for each in (old, new)):
        return msg("{} is suspended, or was", new.maker.title)
    if new.asks_cluster:
        return msg("its template looks at the live cluster, and may keep the old value there")
    if new.kind in ("Job", "Pod"):
        return msg("that does not apply if the chart puts the release's revision in the name")
    rendered = change.after.releases[change.after.key(new.maker)].objects or ()
    hooks = (
        str(value_at(each.data, "metadata", "annotations", "helm.sh/hook")) for each in rendered if each.kind == "Job"
    )
    if any("pre-upgrade" in hook for hook in hooks):
        return msg("the chart runs a Job before each upgrade, which may delete the object first")
    if not all(is_valid(each, change.before) for each in (change.before.charted(old.maker) or {}).values()):
        return msg("{} fails in the base, so the old value may never have been applied", old.maker.title)
    return None


def _stops_apply(rendered: Object, side: Side) -> bool:
    is_partial = any(each.doubt for each in complaints(rendered.data))
    return not is_partial and not is_valid(rendered, side)


def _invalid_fields(rendered: Object, side: Side) -> list[Field]:
    case = Case.of(rendered, side.cluster, side.fleet)
    runs = side.cluster.installation.releases.kubernetes
    made = filter(None, (as_of(runs, each) for each in complaints(rendered.data)))
    # What only one release lets pass may well be refused, unless the cluster is known to run that one.
    refused = [
        each for each in made if each.lacks is not None or not each.doubt or (each.dropped_by and not runs.exact)
    ]
    return [
        *(each.field for each in (case.misfits if case else ()) if each.certain),
        *(field for each in refused for field in (each.field, each.rival) if field),
    ]
