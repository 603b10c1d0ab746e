"""The findings for what house rules deny. Nothing fails in the cluster, so each carries its own level."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import source_file_of
from bot.core.kube.admission.policies import Outcome
from bot.core.kube.admission.request import DELETE, resource_of
from bot.core.memo import digest_of, grouped
from bot.core.message import listing, msg
from bot.core.model.change import ClusterChange
from bot.core.model.inventory import inventory_of
from bot.core.model.mutations import doubt_of_defaults
from bot.core.model.violations import violations_of
from bot.core.rules.admission.support.denials import Denial
from bot.core.rules.admission.support.house_judge import NAME, HouseJudge, blamed_field, blamed_item, units_of
from bot.core.rules.admission.support.house_policies import House
from bot.core.rules.admission.support.policy_findings import doubt_of_object
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.settings.model import FILE_NAME, HOUSE_RULE
from bot.core.source.text import Span
from bot.core.source.values import dotted, has, text_at

_LONGEST_QUOTE = 300
_PRIVATE = msg("a private house rule of the organisation")


def findings_in_cluster(house: House, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    yield from _findings(units_of(cluster).denials(house), house, cluster, fleet)
    yield from _in_crds(house, cluster)
    for name, (first, *_) in house.mistakes.items():
        message = msg("the house rule {} has a mistake, so it was not run", name)
        message = message if name else msg("house rules with a mistake were not run")
        yield Finding(Consequence.UNCHECKED, message, Span(first.span.path), cluster.kustomizations[0], field=name)


def findings_once_merged(house: House, names: Container[str], cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    """Of policies that a change proposes. They may be a stranger's, so the whole cluster has one budget."""
    judge = HouseJudge(house, [each for each in house.policies if each.name in names], cluster)
    objects = [each for each in inventory_of(cluster).objects if each.is_applied]
    return _findings(judge.of_objects(objects), house, cluster, fleet)


def findings_of_change(house: House, change: ClusterChange) -> Iterator[Finding]:
    cluster = change.after.cluster
    return _findings(HouseJudge(house, house.policies, cluster).of_change(change), house, cluster, change.after.fleet)


def _findings(denials: Iterable[Denial], house: House, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    def is_reported(denial: Denial) -> bool:
        """An invalid object is another rule's to report. But that one may be off, and must not hide a locked one."""
        if denial.operation == DELETE or fleet.settings.locks((HOUSE_RULE, f"{HOUSE_RULE}/{denial.policy.name}")):
            return True
        return not any(each.certain for each in violations_of(denial.admitted.source, cluster))

    def cause(denial: Denial) -> Hashable:
        """Several bindings or parameters may lead to one validation."""
        admitted, item = denial.admitted, blamed_item(denial)
        return admitted.source, denial.policy.name, denial.verdict.expression, item and admitted.field_in_source(item)

    by_outcome = grouped(denials, lambda each: Outcome.DENIED if each.denies else each.verdict.outcome)
    refusals = filter(is_reported, by_outcome.get(Outcome.DENIED, ()))
    for alike in grouped(refusals, cause).values():
        yield max((_breach(each, house, cluster, fleet) for each in alike), key=lambda each: bool(each.level))
    left = by_outcome.get(Outcome.NOT_RUN, []) + by_outcome.get(Outcome.NO_PARAMS, [])
    for group in grouped(left, lambda each: (each.policy.name, each.verdict.reason)).values():
        yield from _not_checked(group, house)


def _breach(denial: Denial, house: House, cluster: Cluster, fleet: Fleet) -> Finding:
    policy, admitted, verdict = denial.policy, denial.admitted, denial.verdict
    source, said = admitted.source, " ".join(verdict.said.split())
    blamed = blamed_field(denial)
    field = admitted.field_in_source(blamed)
    what = msg("deleting {}", source.title) if denial.operation == DELETE else source.title
    home = msg("the organisation's {}" if house.rules.is_of_organisation else "{}", policy.path)
    notes = [msg("the policy is in {}", home)]
    if verdict.outcome is Outcome.FAILED:
        said += f": {blamed[-1]}" * (said == "no such key" and not has(admitted.data, blamed))
        message = msg("an expression of {} fails on {}: {}", policy.title, what, said)
        notes.insert(0, msg("a policy counts an error as a denial, unless its {} is {}", "failurePolicy", "Ignore"))
    else:
        quote = said if len(said) <= _LONGEST_QUOTE else f"{said[:_LONGEST_QUOTE]}..."
        message = msg("{} breaks {}: {}", what, policy.title, quote)
    denies = "Deny" in policy.actions
    doubt = denial.doubt or doubt_of_object(source) or doubt_of_defaults(admitted, cluster, verdict.fields)
    found = Finding(
        Consequence.MISTAKE,
        message,
        at_field(source, field, fleet),
        source.owner,
        source.id,
        f"{policy.name} {dotted(verdict.expression[1:-1])}",
        outcome=msg("{} would be deployed against the team's policy", source.title)
        if denial.operation != DELETE
        else None,
        notes=tuple(notes),
        help=msg("keep {}", source.title)
        if denial.operation == DELETE
        else msg("change {} as the policy asks", source.title),
        depends_on_kustomization_spec=not has(source.data, field),
        policy=policy.name,
        level="error" if denies and not doubt else None,
    ).doubted(doubt if denies else None)
    if house.rules.is_hidden:  # even the field would tell what the policy reads
        found = replace(
            found,
            message=msg("{} breaks {}", what, _PRIVATE),
            place=at_field(source, NAME, fleet),
            field=digest_of(found.field, house.rules.digest),
            group_key=source.id,
            notes=(),
            doubts=(),
            help=msg("ask a member of the organisation which rule it is"),
        )
    if denial.operation == DELETE:  # the head has no line of the object
        own = None if house.rules.is_of_organisation else house.named[policy.name].root.nearest(verdict.expression)
        owner = next((it for it in cluster.kustomizations if it.id == source.owner.id), cluster.kustomizations[0])
        place = own.span if own else Span(source_file_of(source))
        found = replace(found, place=place, owner=owner, group_key=source.id)
    return found


def _in_crds(house: House, cluster: Cluster) -> Iterator[Finding]:
    """Or a chart could get any object past a policy by putting it there."""
    from bot.core.kube.admission.pods import MAKES  # many runs meet no policy

    made = {resource_of(kind) for _, kind, _ in MAKES.values()}
    for release in (each for each in cluster.releases if each.others_in_crds):
        holder, kinds = release.declaration, {text_at(each, "kind") for each in release.others_in_crds}
        resources = {"*", *map(resource_of, kinds), *(made if any(kind in kinds for _, kind in MAKES) else ())}
        message = msg("no house rule was run on the {} in the {} of {}", listing(sorted(kinds)), "crds/", holder.title)
        place = Span(source_file_of(holder))
        for name in dict.fromkeys(each.name for each in house.policies if each.resources & resources):
            yield Finding(Consequence.UNCHECKED, message, place, holder.owner, holder.id, "crds", policy=name)


def _not_checked(denials: Sequence[Denial], house: House) -> Iterator[Finding]:
    """The report lists them as one. Each object has its own, so that a changed one does not count as checked."""
    policy, sources = denials[0].policy, dict.fromkeys(each.admitted.source for each in denials)
    titles = listing(dict.fromkeys(each.title for each in sources), 3)
    reason = denials[0].verdict.reason or msg("it has no parameters for that namespace")
    message, field = msg("{} was not checked for {}: {}", policy.title, titles, reason), policy.name
    if house.rules.is_hidden:
        message, field = msg("{} was not checked for {}", _PRIVATE, titles), digest_of(field, house.rules.digest)
    place = Span(FILE_NAME if house.rules.is_of_organisation else policy.path)
    for each in sources:
        yield Finding(Consequence.UNCHECKED, message, place, each.owner, each.id, field, policy=policy.name)
