"""The findings for what the API server's own admission refuses: at the workload, or at the setting that is new."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from bot.core.fixes.fix import Fix
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import source_file_of
from bot.core.flux.helm.release import VALUES, ChartObject
from bot.core.flux.objects import Object
from bot.core.flux.trace.origin import locate_value
from bot.core.kube.admission.reason import Reason
from bot.core.kube.schemas.structure import MAY_BE_PARTIAL, may_be_partial
from bot.core.memo import grouped
from bot.core.message import Message, listing, msg
from bot.core.model.admission import Admitted, admission_of
from bot.core.model.change import ClusterChange, cluster_changes
from bot.core.model.inventory import inventory_of, is_applied_here
from bot.core.model.mutations import doubt_of_mutation
from bot.core.model.violations import violations_of
from bot.core.rules.admission.support.policy_findings import doubt_of_force, doubt_of_object
from bot.core.rules.finding import Consequence, Finding, at_field, span_of
from bot.core.source.text import Span
from bot.core.source.values import Field, dotted, has, text_at, value_at, values_at

CLAIM = "PersistentVolumeClaim"

_CLAIM_TEMPLATES = {
    ("apps", "StatefulSet"): "volumeClaimTemplates[]",
    ("", "Pod"): "volumes[].ephemeral.volumeClaimTemplate",
}
_MOST_NOTES = 6


class Refusal(Struct, frozen=True, eq=False):
    admitted: Admitted
    holder: Object
    """The Namespace, LimitRange, ResourceQuota or class."""
    title: Message
    """Of what refuses."""
    reasons: Sequence[Reason]
    says: str = ""
    """What stands before the reasons in the API server's answer."""
    doubts: Sequence[Message | None] = ()
    help: Message | None = None
    fixes: Callable[[Fleet], tuple[Fix, ...]] | None = None
    spares_existing: bool = True
    """An object that the cluster has already is not judged again."""

    @property
    def source(self) -> Object:
        return self.admitted.source

    @property
    def known(self) -> list[Reason]:
        return [each for each in self.reasons if not each.is_unknown]


def applied_in(cluster: Cluster, namespaces: Iterable[str], kinds: Iterable[tuple[str, str]]) -> Iterator[Object]:
    wanted, inventory = set(namespaces), inventory_of(cluster)
    found = (each for kind in kinds for each in inventory.of_kind(*kind)) if wanted else ()
    return (each for each in found if each.namespace in wanted and is_applied_here(each))


def with_claims(rendered: Object, cluster: Cluster) -> list[Admitted]:
    """The object and all that is made from it, with the claims of a StatefulSet and of ephemeral volumes."""
    chain, inventory = admission_of(cluster).chain(rendered), inventory_of(cluster)
    found = list(chain)
    for maker in (each for each in chain if (each.group, each.kind) in _CLAIM_TEMPLATES):
        # The manifest will do, and the defaults take time.
        spec = value_at(rendered.data, *maker.field_in_source(("spec",)))
        for field, claim in values_at(spec, _CLAIM_TEMPLATES[maker.group, maker.kind]):
            # A StatefulSet takes over a claim that has the right name already.
            first = f"{text_at(claim, 'metadata', 'name')}-{rendered.name}-0"
            if not inventory.copies(inventory.key_for("", CLAIM, rendered.namespace, first)):
                made = replace(maker, group="", kind=CLAIM, resource="persistentvolumeclaims", maker=maker)
                data = {"kind": CLAIM, "spec": value_at(claim, "spec")}
                found.append(replace(made, template=("spec", *field), load=data.copy))
    return found


def findings_for(
    refusals_in: Callable[[Cluster], Iterable[Refusal]], cluster: Cluster, fleet: Fleet, base: Fleet | None
) -> Iterator[Finding]:
    """For the hook `cluster_with_base`. The base decides the line, and whether an object is there already."""
    found = [
        each for each in refusals_in(cluster) if _is_valid(each.source, cluster) and _is_valid(each.holder, cluster)
    ]
    change = cluster_changes(fleet, base).get(cluster.name) if base and found else None
    before = {it.source: it for it in refusals_in(change.before.cluster) if it.known} if change else {}
    by_setting = []
    for refusal in found:
        old = change and change.earlier(refusal.source)
        if not refusal.known:
            title, why = refusal.source.title, refusal.reasons[0].what
            yield not_checked(refusal.source, msg("{} was not checked against {}: {}", title, refusal.title, why))
        elif change and old and old not in before and _is_as_it_was(refusal, old, change):
            by_setting.append(refusal)
        else:
            yield _finding(_new_first(refusal, before.get(old) if old else None), cluster, fleet, change)
    for refusals in grouped(by_setting, lambda each: (each.holder, each.known[0].setting)).values():
        yield from _at_setting(refusals, cluster, fleet, change)


def _is_valid(rendered: Object, cluster: Cluster) -> bool:
    """An invalid object neither reaches admission nor takes part in it, and another rule reports it."""
    return not any(each.certain for each in violations_of(rendered, cluster))


def _is_as_it_was(refusal: Refusal, old: Object, change: ClusterChange) -> bool:
    """So it is not the object's own edit that has it refused."""
    new, fields = refusal.source, (refusal.admitted.field_in_source(each.field) for each in refusal.known)
    is_same = all(value_at(old.data, *each) == value_at(new.data, *each) for each in fields)
    return new not in change.altered or (is_same and refusal.holder in change.altered)


def _new_first(refusal: Refusal, earlier: Refusal | None) -> Refusal:
    old = {each.what for each in earlier.reasons} if earlier else ()
    return replace(refusal, reasons=sorted(refusal.reasons, key=lambda each: each.what in old))


def _finding(refusal: Refusal, cluster: Cluster, fleet: Fleet, change: ClusterChange | None) -> Finding:
    admitted, source = refusal.admitted, refusal.source
    doubts = {each.what: doubt_of_reason(admitted, each, cluster) for each in refusal.known}
    first, *others = sorted(refusal.known, key=lambda each: doubts[each.what] is not None)
    mask, written = _mask(source), admitted.field_in_source(first.field)
    said = ", ".join(dict.fromkeys(each.said for each in (first, *others) if each.said))
    return Finding(
        Consequence.NOT_READY if admitted.maker else Consequence.FAILURE,
        msg("{} refuses {}: {}", refusal.title, _subject(admitted), first.what).masked(mask),
        partial(_span, admitted, first.field, fleet),
        source.owner,
        source.id,
        f"{refusal.holder.kind} {admitted.kind}",
        outcome=msg("{} will get no new pods", source.title) if admitted.maker else None,
        flux_says=mask(refusal.says + said),
        notes=_at_most([each.masked(mask) for each in dict.fromkeys(each.what for each in others)]),
        label=None
        if has(source.data, written)
        else msg("{} is not set", dotted(written[-2:] if "resources" in written[:-2] else written[-1:])),
        help=refusal.help or msg("set the amounts in {} to fit {}, or have that changed", source.title, refusal.title),
        fixes=partial(refusal.fixes, fleet) if refusal.fixes else (),
        group_key=source.id if isinstance(source, ChartObject) else "",  # one version brings many workloads
        depends_on_kustomization_spec=True,
    ).doubted(doubts[first.what], *refusal.doubts, doubt_of_force(refusal.holder), *_doubts(refusal, cluster, change))


def _span(admitted: Admitted, field: Field, fleet: Fleet) -> Span:
    """Where a release's values describe whole containers, what one lacks stands at it, and not at the version."""
    source, written = admitted.source, admitted.field_in_source(field)
    if isinstance(source, ChartObject) and _is_in_container(field) and not source.trace(written):
        image = source.trace(admitted.field_in_source((*field[:3], "image"))) or ()
        if image[:2] == VALUES and _is_in_container(image) and "image" in image:
            path = image[2 : image.index("image")]
            return span_of(locate_value(fleet.locate, source.values, path, follows_variables=False), source)
    return at_field(source, written, fleet)()


def _is_in_container(field: Field) -> bool:
    return "containers" in field or "initContainers" in field


def _at_setting(
    refusals: list[Refusal], cluster: Cluster, fleet: Fleet, change: ClusterChange | None
) -> Iterator[Finding]:
    """The report shows them as one. Each keeps its identity, which is the same with and without a base."""
    found = [_finding(each, cluster, fleet, change) for each in refusals]
    ordered = [refusals[at] for at in sorted(range(len(found)), key=lambda at: not found[at].fails)]
    first = ordered[0]
    notes = [msg("{}: {}", it.source.title, it.known[0].what.masked(_mask(it.source))) for it in ordered]
    message = msg("{} now refuses {}", first.title, listing((_subject(each.admitted) for each in ordered), 3))
    place = at_field(first.holder, first.known[0].setting, fleet)
    for refusal, finding in zip(refusals, found, strict=True):
        outcome = msg("running pods stay, but no new pod will start") if refusal.admitted.maker else None
        shared = replace(finding, message=message, place=place, notes=_at_most(notes), group_key="setting")
        advice = msg("change those objects first, or keep the earlier setting")
        yield replace(shared, label=None, outcome=outcome, fixes=(), help=advice)


def not_checked(source: Object, message: Message) -> Finding:
    return Finding(Consequence.UNCHECKED, message, Span(source_file_of(source)), source.owner, source.id)


def _mask(source: Object) -> Callable[[str], str]:
    return source.values.masked if isinstance(source, ChartObject) else str


def _subject(admitted: Admitted) -> Message:
    made = {"Pod": msg("pods"), CLAIM: msg("claims"), "Job": msg("Jobs")}.get(admitted.kind, msg("ReplicaSets"))
    return msg("the {} of {}", made, admitted.source.title) if admitted.maker else admitted.source.title


def _at_most(notes: list[Message]) -> tuple[Message, ...]:
    rest = len(notes) - _MOST_NOTES
    return (*notes[:_MOST_NOTES], msg("and {} more", rest)) if rest > 1 else tuple(notes)


def doubt_of_reason(admitted: Admitted, reason: Reason, cluster: Cluster) -> Message | None:
    source, inventory = admitted.source, inventory_of(cluster)
    sent = admitted.maker if admitted.kind == CLAIM and admitted.maker else admitted
    mutation = doubt_of_mutation(sent, cluster, [reason.field], sidecars_may_cure=False)
    if doubt := reason.doubt or doubt_of_object(source) or mutation:
        return doubt
    is_absent = not has(source.data, admitted.field_in_source(reason.field))
    is_shared = may_be_partial(source.data) or len(inventory.copies(inventory.key(source))) > 1
    return MAY_BE_PARTIAL if is_absent and is_shared else None


def _doubts(refusal: Refusal, cluster: Cluster, change: ClusterChange | None) -> Iterator[Message | None]:
    """Why the API server may not be asked."""
    admitted, source = refusal.admitted, refusal.source
    old = change and change.earlier(source)
    if admitted.maker and 0 in (value_at(source.data, "spec", key) for key in ("replicas", "parallelism")):
        yield msg("it has no replicas, so this shows only once it is scaled up")
    if admitted.maker and value_at(source.data, "spec", "suspend") is True:
        yield msg("it is suspended, so this shows only once it is resumed")
    nodes = text_at(source.data, "spec", "template", "spec", "nodeSelector", "kubernetes.io/os")
    if source.kind == "DaemonSet" and nodes == "windows":
        yield msg("the cluster may have no node that runs {}", nodes)
    is_made_once = source.kind == "Job" or not admitted.maker or admitted.kind not in ("Pod", "Job")
    if isinstance(source, ChartObject) and source.is_hook:
        yield _doubt_of_hook(source, change)
    elif change and old and is_made_once and refusal.spares_existing and _is_as_it_was(refusal, old, change):
        yield msg("the cluster has it already, so this shows only once it is made again")


def _doubt_of_hook(hook: ChartObject, change: ClusterChange | None) -> Message | None:
    events, spec = text_at(hook.data, "metadata", "annotations", "helm.sh/hook"), hook.maker.data.get("spec")
    actions = ["install", "upgrade"] if not change else ["upgrade"] if change.earlier(hook.maker) else ["install"]
    is_sure = all(each in events and not value_at(spec, each, "disableHooks") for each in actions)
    return None if is_sure else msg("it is a hook, which Helm does not apply every time")
