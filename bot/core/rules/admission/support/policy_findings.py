"""The findings for what policies in CEL deny, and for what they could not judge."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial

from msgspec.structs import replace

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import Object
from bot.core.kube.admission.policies import Outcome
from bot.core.kube.admission.request import CREATE, DELETE, UPDATE
from bot.core.kube.schemas.structure import MAY_BE_PARTIAL, may_be_partial
from bot.core.memo import grouped, once_for_each
from bot.core.message import Message, listing, msg
from bot.core.model.admission import Admitted, admission_of
from bot.core.model.change import ClusterChange, cluster_changes
from bot.core.model.inventory import Presence, inventory_of
from bot.core.model.mutations import doubt_of_defaults, doubt_of_mutation
from bot.core.model.pruning import is_paused, is_surely_pruned
from bot.core.model.violations import violations_of
from bot.core.rules.admission.support.denials import BoundPolicy, Denial, Judge
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.source.text import Span
from bot.core.source.values import Field, dotted, has, leaves, text_at, value_at

_LONGEST_QUOTE = 300
_MOST_NAMED = 3
_NO_BLAME: tuple[Field, ...] = (("kind",), ("apiVersion",), ("metadata",), ("spec",))
_MADE = {"Pod": msg("pods"), "Job": msg("Jobs"), "ReplicaSet": msg("ReplicaSets")}
_NAME: Field = ("metadata", "name")
_ONLY_UPGRADE = msg("only an upgrade of the release is denied")
_FIX_THEM_FIRST = msg("change those objects first, or exempt them from the policy")
_AUTOSCALERS = ("HorizontalPodAutoscaler", "ScaledObject")


def findings_in_cluster(
    policies_of: Callable[[Cluster], Sequence[BoundPolicy]], cluster: Cluster, fleet: Fleet, base: Fleet | None
) -> Iterator[Finding]:
    """For the hook `cluster_with_base`. The base decides the line, and whether Flux creates an object or updates it."""
    if not (policies := policies_of(cluster)):
        return
    denials = list(Judge(policies, cluster).of_objects())
    change = cluster_changes(fleet, base).get(cluster.name) if base and denials else None
    # An object that is there already is not created, so an edit cannot break a policy for new ones.
    edited = {new for _, new in change.edited} if change else ()
    denials = [each for each in denials if each.operation != CREATE or each.admitted.source not in edited]
    refusals = dict(_refusals(denials, cluster, fleet, change, is_of_change=False))
    yield from _blaming_policies(refusals, policies_of, change) if change else refusals
    yield from _undecided(denials, cluster, fleet, change)


def findings_of_change(policies: Sequence[BoundPolicy], change: ClusterChange) -> Iterator[Finding]:
    """For the hook `change`."""
    if policies:
        cluster, fleet = change.after.cluster, change.after.fleet
        denials = list(Judge(policies, cluster).of_change(change))
        yield from dict(_refusals(denials, cluster, fleet, change, is_of_change=True))
        yield from _undecided(denials, cluster, fleet, change)


def _refusals(
    denials: Iterable[Denial], cluster: Cluster, fleet: Fleet, change: ClusterChange | None, *, is_of_change: bool
) -> Iterator[tuple[Finding, Denial]]:
    refusals = (each for each in denials if each.denies and _is_valid(each, cluster))
    # Several bindings or parameters may lead to one validation.
    for alike in grouped(refusals, lambda it: (it.admitted.source, it.policy.name, it.verdict.expression)).values():
        found = (
            _refusal(it, cluster, fleet, change).doubted(_doubt_of_operation(it, change, is_of_change)) for it in alike
        )
        yield max(zip(found, alike, strict=True), key=lambda each: each[0].fails)


def _undecided(
    denials: list[Denial], cluster: Cluster, fleet: Fleet, change: ClusterChange | None
) -> Iterator[Finding]:
    by_outcome = grouped(denials, lambda each: each.verdict.outcome)
    for group in grouped(by_outcome.get(Outcome.NOT_RUN, ()), lambda it: (it.policy.name, it.verdict.reason)).values():
        yield from _not_checked(group, group[0].verdict.reason or msg(""))
    for group in grouped(by_outcome.get(Outcome.NO_PARAMS, ()), lambda each: each.policy).values():
        yield from _without_params(group, cluster, fleet, change)


def _blaming_policies(
    refusals: dict[Finding, Denial], policies_of: Callable[[Cluster], Sequence[BoundPolicy]], change: ClusterChange
) -> Iterator[Finding]:
    """If a change to a policy has objects denied that it leaves alone, the report shows one finding, at the policy."""
    edits_of = cache(partial(_edits, change))
    untouched = {
        finding: (old, cause)
        for finding, denial in refusals.items()
        if (source := denial.admitted.source) not in change.altered
        and (old := change.earlier(source))
        and (cause := _cause(denial, change, edits_of))
    }
    failed_before: dict[tuple[str, str], bool] = {}
    if untouched:
        before, objects = change.before, list(dict.fromkeys(old for old, _ in untouched.values()))
        denials = Judge(policies_of(before.cluster), before.cluster).of_objects(objects)
        for each, _ in _refusals(denials, before.cluster, before.fleet, None, is_of_change=False):
            failed_before[each.subject, each.field] = each.fails or failed_before.get((each.subject, each.field), False)
    new = {it: None for it in untouched if failed_before.get((it.subject, it.field)) not in (True, it.fails)}
    yield from (each for each in refusals if each not in new)
    policies = policies_of(change.after.cluster)
    for group in grouped(new, lambda each: (each.group_key, untouched[each][1])).values():
        found = [(_of_untouched(it, refusals[it], policies, change.after.cluster), refusals[it]) for it in group]
        found.sort(key=lambda each: not each[0].fails)
        message = _message(found[0][1], listing((_denied(denial) for _, denial in found), _MOST_NAMED))
        place = cache(at_field(*untouched[group[0]][1], change.after.fleet))
        for each, _ in found:  # each keeps its identity, which is the same with and without a base
            yield replace(each, message=message, place=place, help=_FIX_THEM_FIRST)


def _cause(
    denial: Denial, change: ClusterChange, edits_of: Callable[[Object], list[Field]]
) -> tuple[Object, Field] | None:
    """The new or edited policy, binding or parameters, and the field to look at."""
    params, expression = denial.verdict.params, denial.verdict.expression
    for each in (*denial.policy.holders, *([params.source] if isinstance(params, Admitted) else ())):
        if each in change.altered:
            own, edits = expression if each is denial.policy.holders[0] else (), edits_of(each)
            return each, next((at for at in edits if at[:3] == own[:3]), edits[0] if edits else own or _NAME)
    return None


def _edits(change: ClusterChange, new: Object) -> list[Field]:
    old = change.earlier(new)
    return (
        [at for at, value in leaves(new.data) if at[0] != "metadata" and value != value_at(old.data, *at)]
        if old
        else []
    )


def _of_untouched(finding: Finding, denial: Denial, policies: Sequence[BoundPolicy], cluster: Cluster) -> Finding:
    """What the cluster has already is judged only when it is sent or made again."""
    admitted, source = denial.admitted, denial.admitted.source
    if finding.consequence is Consequence.MISTAKE:
        return finding
    if admitted.maker and source.kind == "Job":
        return finding.doubted(msg("the cluster has it already, so this shows only once it is made again"))
    if admitted.maker or denial.verdict.note:
        outcome = msg("running pods stay, but no new pod will start")
        return replace(finding, consequence=Consequence.NOT_READY, outcome=outcome)
    pod = admission_of(cluster).pod_of(source)
    denies_pods = pod and any(each.name == denial.policy.name and each.may_match_kind(pod) for each in policies)
    return finding.doubted(_ONLY_UPGRADE) if isinstance(source, ChartObject) and not denies_pods else finding


def _is_valid(denial: Denial, cluster: Cluster) -> bool:
    """The API server validates an object before any policy sees it, and another rule reports that."""
    return denial.operation == DELETE or not any(it.certain for it in violations_of(denial.admitted.source, cluster))


def _denied(denial: Denial) -> Message:
    admitted = denial.admitted
    what = msg("the {} of {}", _MADE[admitted.kind], admitted.source.title) if admitted.maker else admitted.source.title
    return msg("the deletion of {}", what) if denial.operation == DELETE else what


def _blamed(denial: Denial) -> Field:
    return next((each for each in reversed(denial.verdict.fields) if each not in _NO_BLAME), _NAME)


def _said(denial: Denial) -> str:
    said, blamed = " ".join(denial.verdict.said.split()), _blamed(denial)
    return f"{said}: {blamed[-1]}" if said == "no such key" and not has(denial.admitted.data, blamed) else said


def _message(denial: Denial, denied: Message) -> Message:
    policy, said = denial.policy, _said(denial)
    if denial.verdict.outcome is Outcome.FAILED:
        return msg("an expression of {} fails on {}: {}", policy.title, denied, said)
    quote = said if len(said) <= _LONGEST_QUOTE else f"{said[:_LONGEST_QUOTE]}..."
    return msg("{} {} {}: {}", policy.title, msg("denies" if "Deny" in policy.actions else "warns of"), denied, quote)


def _refusal(denial: Denial, cluster: Cluster, fleet: Fleet, change: ClusterChange | None) -> Finding:
    policy, admitted, verdict = denial.policy, denial.admitted, denial.verdict
    source, denies = admitted.source, "Deny" in policy.actions
    field, said = admitted.field_in_source(_blamed(denial)), _said(denial)
    notes = [verdict.note] if verdict.note else []
    if verdict.outcome is Outcome.FAILED:
        notes.append(msg("a policy counts an error as a denial, unless its {} is {}", "failurePolicy", "Ignore"))
        if expression := text_at(policy.spec, *verdict.expression[1:]).strip():
            said = f"expression '{expression}' resulted in error: {said}"
    if isinstance(verdict.params, Admitted):
        notes.append(msg("its parameters are {}", verdict.params.source.title))
    consequence, outcome = Consequence.FAILURE, None
    if not denies:
        consequence, outcome = Consequence.MISTAKE, msg("the API server will accept it with a warning")
    elif admitted.maker:
        consequence, outcome = Consequence.NOT_READY, msg("{} will get no new pods", source.title)
    place, owner = at_field(source, field, fleet), source.owner
    if denial.operation == DELETE:  # the head has no line of the object
        holder = next(iter(policy.holders), None)
        place = at_field(holder, verdict.expression, fleet) if holder else lambda: Span(policy.path)
        owner = next((each for each in cluster.kustomizations if each.id == owner.id), cluster.kustomizations[0])
        outcome = outcome or msg("Flux will fail to delete {}", source.title)
    return Finding(
        consequence,
        _message(denial, _denied(denial)),
        place,
        owner,
        source.id,
        f"{policy.name} {dotted(tuple(step for step in field if isinstance(step, str)))}",
        outcome=outcome,
        flux_says=policy.says + said if policy.says and denies else "",
        notes=(*notes, msg("the policy is in {}", policy.path)),
        help=msg(
            "{} {}, or have it exempted from the policy",
            msg("keep" if denial.operation == DELETE else "correct"),
            source.title,
        ),
        group_key=f"{policy.name} {dotted(verdict.expression)}",
        depends_on_kustomization_spec=True,
    ).doubted(*(_doubts(denial, cluster, change) if denies else ()))


def _doubts(denial: Denial, cluster: Cluster, change: ClusterChange | None) -> Iterator[Message | None]:
    admitted, fields, params = denial.admitted, denial.verdict.fields, denial.verdict.params
    source, inventory = admitted.source, inventory_of(cluster)
    yield denial.doubt or denial.policy.doubt
    yield doubt_of_object(source)
    yield doubt_of_object(params.source) if isinstance(params, Admitted) else None
    if denial.operation == DELETE or not denial.policy.holders:
        return
    yield doubt_of_mutation(admitted, cluster, fields) or doubt_of_defaults(admitted, cluster, fields)
    absent = [each for each in fields if not has(source.data, admitted.field_in_source(each))]
    unset = [each for each in absent if not has(admitted.data, each)]  # the others have a default
    may_exist = denial.operation == UPDATE and not (change and source in _added(change))
    if absent and (may_be_partial(source.data) or len(inventory.copies(inventory.key(source))) > 1):
        yield MAY_BE_PARTIAL
    elif unset and may_exist and not (denial.old and has(denial.old.data, unset[-1])):
        yield msg("the live object may have {}, which its manifest lacks", dotted(unset[-1]))
    elif ("spec", "replicas") in absent and any(map(inventory.by_kind.get, _AUTOSCALERS)):
        yield msg("this is fine if it exists, and an autoscaler has set its {}", "replicas")
    if admitted.maker and value_at(source.data, "spec", "replicas") == 0:
        yield msg("it has no replicas, so this shows only once it is scaled up")


def doubt_of_object(rendered: Object) -> Message | None:
    """Why the cluster may get it in another form, or not at all."""
    if isinstance(rendered, ChartObject) and (rendered.asks_cluster or rendered.may_test_unknowns):
        return msg("the template of {} may give something else in the cluster", rendered.title)
    return msg("something that preflux could not see may change {}", rendered.title) if rendered.in_doubt else None


def doubt_of_force(holder: Object) -> Message | None:
    """Why a policy or a binding may not be in the cluster as preflux sees it."""
    if any(each.is_suspended for each in holder.owner.lineage()) or any(map(is_paused, holder.made_from())):
        return msg("what applies {} is suspended", holder.title)
    if "ifnotpresent" in holder.switch("ssa"):
        return msg("Flux does not keep {} up to date", holder.title)
    return doubt_of_object(holder)


def _doubt_of_operation(denial: Denial, change: ClusterChange | None, is_of_change: bool) -> Message | None:
    """Some denials hold only for a new object, or only at the moment of the change."""
    source = denial.admitted.source
    if not denial.operation or not denial.policy.holders or "Deny" not in denial.policy.actions:
        return None
    if denial.operation == UPDATE and (source.owner.spec.get("force") or "enabled" in source.switch("force")):
        return msg("with {}, Flux may delete it and create it anew instead", "force")
    if denial.operation == UPDATE and not is_of_change:
        return _ONLY_UPGRADE if isinstance(source, ChartObject) else None
    is_added = change and source in _added(change)
    if not change or not (is_of_change or is_added):
        return msg("only its creation is denied, and the cluster may have it already")
    if not change.altered.isdisjoint(denial.policy.holders):
        return msg("the policy comes with this change, so Flux may get to the object first")
    return change.doubt


@once_for_each
def _added(change: ClusterChange) -> set[Object | None]:
    return {each.new for each in change.objects if not each.old and not each.unseen_because}


def _not_checked(denials: Sequence[Denial], reason: Message) -> Iterator[Finding]:
    """The report lists them as one. Each object has its own, so that a changed one does not count as checked."""
    policy, sources = denials[0].policy, dict.fromkeys(each.admitted.source for each in denials)
    titles = listing(dict.fromkeys(each.title for each in sources), _MOST_NAMED)
    message = msg("{} was not checked for {}: {}", policy.title, titles, reason)
    return (Finding(Consequence.UNCHECKED, message, Span(policy.path), it.owner, it.id, policy.name) for it in sources)


def _without_params(
    denials: Sequence[Denial], cluster: Cluster, fleet: Fleet, change: ClusterChange | None
) -> Iterator[Finding]:
    policy, inventory = denials[0].policy, inventory_of(cluster)
    reference, (group, _, _) = (
        policy.binding["paramRef"],
        text_at(policy.spec, "paramKind", "apiVersion").rpartition("/"),
    )
    kind, name = text_at(policy.spec, "paramKind", "kind"), text_at(reference, "name")
    denies = text_at(reference, "parameterNotFoundAction") == "Deny" and policy.spec.get("failurePolicy") != "Ignore"
    by_key = grouped(
        denials,
        lambda it: inventory.key_for(group, kind, text_at(reference, "namespace") or it.admitted.namespace, name),
    )
    absent = [
        key
        for key in by_key
        if denies and policy.holders and inventory.look_up(key, fleet.tree).presence is Presence.ABSENT
    ]
    if unseen := [each for key in by_key if key not in absent for each in by_key[key]]:
        yield from _not_checked(unseen, msg("preflux could not see its parameters"))
    for key in absent:
        binding, old = policy.holders[-1], change and change.before.inventory.get(key)
        titles = listing(dict.fromkeys(each.admitted.source.title for each in by_key[key]), _MOST_NAMED)
        is_pruned = change and old and is_surely_pruned(old, change)
        yield Finding(
            Consequence.FAILURE,
            msg("{} denies all that it matches, since Git has no parameters for it: {}", binding.title, str(key)),
            at_field(binding, ("spec", "paramRef", "name" if name else "selector"), fleet),
            binding.owner,
            binding.id,
            str(key),
            outcome=msg("the API server will refuse {}", titles),
            flux_says=f"{policy.says}failed to configure binding: no params found for policy binding",
            help=msg("add {}, or correct {}", str(key), "paramRef"),
        ).doubted(policy.doubt, None if is_pruned else msg("this is fine if they are made outside Git"))
