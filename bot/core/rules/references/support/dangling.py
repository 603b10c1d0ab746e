"""Weighs each reference that leads nowhere: what speaks for a mistake, and what may still supply the object."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import home_of
from bot.core.flux.objects import Reference
from bot.core.message import Message, listing, msg
from bot.core.model.flux_objects import is_suspended, owner_id
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.rules.references.support.blind_spots import blind_spots_of
from bot.core.rules.references.support.census import census_of, is_judged
from bot.core.rules.references.support.evidence import Evidence, Inquiry
from bot.core.rules.references.support.links import Link, Role
from bot.core.rules.references.support.makers import outlives

LinksOf = Callable[[Cluster], Iterable[Link]]

_NO_SIGN = Evidence(
    False,
    msg("nothing that this cluster applies defines it"),
    msg("add it, unless it is made outside Git"),
)


class Absence(Struct, frozen=True):
    links: Sequence[Link]
    evidence: Evidence | None
    is_certain: bool


def check_cluster(links_of: LinksOf, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for absence in absences(links_of(cluster), cluster, fleet):
        yield from _findings(absence, fleet)


def check_change(links_of: LinksOf, head: Fleet, base: Fleet) -> Iterator[Finding]:
    """A removal may turn a doubt into an error. Both stand at one place, and so are shown as one."""
    earlier = {cluster.name: cluster for cluster in base.affected}
    for cluster in head.affected:
        if before := earlier.get(cluster.name):
            lost = [link for link in links_of(cluster) if census_of(before).present.get(link.target)]
            for absence in absences(lost, cluster, head):
                if not absence.is_certain and (removed := _removal(absence, cluster, before)):
                    yield from _findings(removed, head)


def absences(links: Iterable[Link], cluster: Cluster, fleet: Fleet) -> Iterator[Absence]:
    census, blind = census_of(cluster), blind_spots_of(cluster)
    wanted: dict[tuple[Reference, Role], list[Link]] = defaultdict(list)
    for link in links:
        if link.target not in census.present:
            wanted[link.target, link.slot.role].append(link)
    for (target, _), group in wanted.items():
        if not census.may_have(target) and not blind.hides_in_tree(target, fleet.tree):
            yield _weighed(sorted(group, key=lambda link: (home_of(link.by), link.by.position)), cluster, fleet)


def _weighed(links: Sequence[Link], cluster: Cluster, fleet: Fleet) -> Absence:
    target, role, blind = links[0].target, links[0].slot.role, blind_spots_of(cluster)
    evidence = Inquiry(links, cluster, fleet).best_evidence()
    if evidence is None:
        is_worth_a_word = role in (Role.SOURCE, Role.DEPENDENCY) and not blind.may_hold(target)
        return Absence(links, _NO_SIGN if is_worth_a_word else None, False)
    is_asked_for = census_of(cluster).may_be_asked_for(target)
    is_expected = is_asked_for or blind.probably_hold(target, {home_of(link.by) for link in links})
    if (is_expected and not evidence.is_strong) or (
        is_asked_for and role is not Role.NAMESPACE and not evidence.unlisted
    ):
        return Absence(links, None, False)
    if is_expected:
        evidence = replace(evidence, note=msg("{}; but something that was not seen may make it", evidence.note))
    return Absence(links, evidence, evidence.is_strong and not is_expected and role is not Role.NOTICE)


def _removal(absence: Absence, cluster: Cluster, before: Cluster) -> Absence | None:
    link, blind = absence.links[0], blind_spots_of(cluster)
    gone = census_of(before).present[link.target]
    assert gone
    lineage = list(gone.owner.lineage())
    built = {each.id for each in cluster.kustomizations if each.built}
    declared = {owner_id(each) for each in cluster.objects if each.is_flux_kustomization}
    if any(each.id in blind.broken or each.id in declared - built for each in lineage):
        return None  # it is only out of sight
    if not is_judged(gone):
        return None
    known = {each.id for each in blind_spots_of(before).unseen}
    may_have_moved = blind.is_partial or any(each.id not in known for each in blind.that_may_hold(link.target))
    stays = outlives(link.target, gone)
    note = msg("this change takes it out of the cluster; it came from {}", home_of(gone))
    if stays:
        note = msg("{}, and may not be deleted, so perhaps only a new cluster will lack it", note)
    # With a chart or an operator that speaks of it, the change may be handing it over.
    is_handed_over = [census_of(each).may_be_asked_for(link.target) for each in (before, cluster)] == [False, True]
    is_certain = not (stays or may_have_moved or is_handed_over or link.slot.role is Role.NOTICE)
    advice = msg("keep it, or change what still needs it")
    evidence = replace(absence.evidence or _NO_SIGN, note=note, help=advice)
    return Absence(absence.links, evidence, is_certain)


def _findings(absence: Absence, fleet: Fleet) -> Iterator[Finding]:
    """One for each user, so that a new user of an old fault is new. Those that share a place are shown as one."""
    if (evidence := absence.evidence) is None:
        return
    for links in [absence.links] if evidence.is_shared else [[link] for link in absence.links]:
        first = links[0]
        span = span_of(fleet.locate.field(first.by, first.field), first.by)
        fixes = evidence.fixes(links) if evidence.fixes else ()
        users = {link.by: link for link in links}
        others = [each.title for each in users if each is not first.by]
        notes = (evidence.note, *([msg("also needed by {}", listing(others))] if others else []))
        for user, link in users.items():
            is_put_off = link.slot.role is not Role.NAMESPACE and is_suspended(user)
            yield Finding(
                Consequence.FAILURE if absence.is_certain and not is_put_off else Consequence.MISTAKE,
                _message(first),
                span,
                user.owner,
                user.id,
                str(link.target),
                outcome=None if link.field[0] == "metadata" else msg("{} will never become ready", user.title),
                flux_says=link.flux_says,
                notes=notes,
                help=evidence.help,
                fixes=fixes,
                depends_on_kustomization_spec=True,
            )


def _message(link: Link) -> Message:
    kind, namespace, name = link.target
    if link.slot.role is Role.NAMESPACE:
        return msg("{} needs the namespace {}, which nothing creates", link.by.title, name)
    return msg("{} refers to {} {}, which is not in {}", link.by.title, Message((kind,)), name, namespace)
