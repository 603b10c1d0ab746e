"""Decides each finding's severity. A rule says what would happen and what it doubts; all else is weighed here.

A finding is an error if it makes something fail and nothing casts doubt on that: a suspension, a source that may
change with the merge, a guessed root. The settings may then raise or lower it, and an ignore comment may excuse it.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator, Set
from functools import cache

from msgspec.structs import replace

from bot.core.analysis.relocate import Relocator, subject_of
from bot.core.analysis.tree_result import TreeResult
from bot.core.flux.artifact.archiver import is_ignored_by_git
from bot.core.flux.build.layout import Blocker
from bot.core.flux.build.result import BlockedStep
from bot.core.flux.entry.directory_names import is_shared, is_unused
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.helm.release import ChartObject, Release
from bot.core.flux.objects import Kustomization, MadeObject, Object
from bot.core.flux.resource_sets.member import OPERATOR, SetMember, operator_switch
from bot.core.memo import once_for_each
from bot.core.message import Message, msg
from bot.core.model.change import cluster_changes
from bot.core.model.inventory import inventory_of
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.registry import OF_CHANGES
from bot.core.settings.ignore_comments import IgnoreComment, comments_at, comments_in, written_since
from bot.core.settings.levels import LEVELS, Levels
from bot.core.settings.model import FILE_NAME, HOUSE_RULE, Organisation, Settings
from bot.core.settings.read import proposed_settings, settings_of
from bot.core.source.location import Location
from bot.core.source.text import Span
from bot.core.source.tree import YAML_SUFFIXES, Tree, is_external, parent
from bot.core.source.values import Unknown, mapping_at, text_at, value_at

_OF_KUSTOMIZE_CONTROLLER = ("unreadable-name", "missing-decryption")
"""These rules depend on that controller's version or settings."""
_ONLY_FLUX_REFUSES = ("must specify --enable-helm", "external plugins disabled")
_OFTEN_GENERATED = re.compile(r"^gotk-|secret|credential")
_PLACEHOLDER = re.compile(
    r"(?i:replace|change.?(me|this)|overlay|overrid|overwrit|placeholder|patch(ed|.?me)|kustomiz)"
    r"|(?i:todo|tbd|fixme|your[-_ ])"
    r"|<[^<>]+>|\{\{|\$\(|%\w+%|@\w+@|__\w+__|\b[A-Z]+_[A-Z_]+\b|^\W*[A-Z][A-Z0-9]*([-_][A-Z0-9]+)*\W*$"
)
_ORGANISATION = msg("the organisation")
_LOCKED = msg("the organisation has locked this rule, so no setting or ignore comment here excuses it")
_ONLY_METADATA = {"apiVersion", "kind", "metadata", "sops"}


def both_settings(tree: Tree, base: Fleet | None, organisation: Organisation | None) -> tuple[Settings, Settings]:
    """Those in force, and the tree's own."""
    if base is None:
        return (own := settings_of(tree).under(organisation)), own
    return settings_of(base.tree).under(organisation), proposed_settings(tree, base.tree).under(organisation)


def with_severities(found: list[Finding], fleet: Fleet, base: Fleet | None) -> TreeResult:
    """Of the levels that both settings give a rule, the higher counts. It looks only at the findings' clusters."""
    reported, ignored, turned_off = [], {}, []
    settings = both_settings(fleet.tree, base, fleet.settings.organisation) if found else ()
    written = cache(lambda: written_since(fleet.tree, base.tree if base else Tree()))
    for finding in _with_doubts(found, fleet, base):
        if finding.rule == "invalid-settings":  # broken settings cannot turn off the rule that says so
            reported.append(finding)
            continue
        if is_locked := fleet.settings.locks(finding.names):
            finding = replace(finding, is_locked=True)
        elif _is_left_out(finding.cluster, fleet.settings):
            continue
        level, why = max((_level(finding, each) for each in settings), key=lambda each: LEVELS.index(each[0]))
        if finding.consequence is Consequence.UNCHECKED:  # it has no level, and no comment excuses it
            reported += [finding] if level != "off" else []
            continue
        if level == "off":
            turned_off.append(finding)
            continue
        reason, why_not = _excuse(comments_on(finding, fleet), finding, written)
        if reason and not is_locked:
            ignored[finding] = reason
            continue
        if level != finding.severity:
            finding = replace(finding, level="error" if level == "error" else "warning")
        reported.append(finding.noted(why, _LOCKED if reason and not why else why_not))
    return TreeResult(fleet, tuple(reported), base, ignored, tuple(turned_off))


def _level(finding: Finding, settings: Settings) -> tuple[str, Message | None]:
    """With a note, if it is not the finding's own or not what the repository asks for."""

    def given(levels: Levels, whose: Message, *, is_hidden: bool = False) -> tuple[str, Message | None] | None:
        if not (found := levels.of(finding.names, finding.cluster, finding.path)):
            return None
        level, where = found[0], msg(" for {}", found[1]) if found[1] and not is_hidden else msg("")
        return level, None if level == finding.severity else msg("{} sets this rule to {}{}", whose, level, where)

    organisation, own = settings.organisation, given(settings.levels, msg("{}", FILE_NAME))
    theirs = organisation and given(organisation.settings.levels, _ORGANISATION, is_hidden=organisation.is_hidden)
    theirs = theirs or (finding.severity, None)
    if own and finding.is_locked and LEVELS.index(own[0]) < LEVELS.index(theirs[0]):
        return theirs[0], _LOCKED
    return own or theirs


def _is_left_out(cluster: str, settings: Settings) -> bool:
    """`entries` does not list it, and it was walked only for the rules that are locked."""
    is_listed = not cluster or is_external(cluster) or cluster in (*settings.entries, *settings.more_entries)
    return settings.has_locks and bool(settings.entries) and not is_listed


def comments_on(finding: Finding, fleet: Fleet) -> list[IgnoreComment]:
    """The ignore comments that name its rule: at its line, or at a line of its object where it has an effect."""
    cluster, names = _cluster_of(finding, fleet), set(finding.names)
    spans = [] if callable(finding.place) else [finding.place]
    # Tracing is slow, so it is done only where such a comment exists.
    if (not spans or finding.effects) and (not cluster or names & _rules_in_comments(cluster, fleet.tree)):
        spans = [finding.span, *filter(None, (it.span for it in finding.effects if it.subject == finding.subject))]
    return [comment for span in set(spans) for comment in comments_at(fleet.tree, span, names)]


@once_for_each
def _rules_in_comments(cluster: Cluster, tree: Tree) -> set[str]:
    """The rules that an ignore comment names, in any file to which a field of the cluster can be traced."""
    roots = (each.declaration for each in cluster.kustomizations)
    files = [
        *cluster.files.values(),
        *(each.file for each in roots if isinstance(each, Location)),
        *(file for release in cluster.releases for file in (*release.default_files, *release.files.values())),
    ]
    own = {file.path for file in files if not file.is_external and file.path in tree.files}
    return {rule for path in own for comment in comments_in(tree.files[path]) for rule in comment.rules}


def _excuse(
    comments: list[IgnoreComment], finding: Finding, written: Callable[[], Set[tuple[IgnoreComment, str]]]
) -> tuple[str | None, Message | None]:
    """The reason of a comment that counts, or else why the comment that is there does not."""
    is_lasting = finding.rule not in OF_CHANGES
    current = [each for each in comments if is_lasting or any((each, name) in written() for name in finding.names)]
    if reason := max((each.reason for each in current), default=None):
        return reason, None
    if current:
        return None, msg("an ignore comment counts only with a reason")
    stale = msg("the ignore comment here excused an earlier change; to excuse this one, give it a new reason")
    return None, stale if comments else None


def _cluster_of(finding: Finding, fleet: Fleet) -> Cluster | None:
    """A rule of changes may name a cluster that only the base has."""
    return fleet.cluster_of(finding.owner) if finding.owner and finding.cluster in fleet.entries else None


def _with_doubts(found: list[Finding], fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    relocator = cache(lambda cluster: Relocator(cluster, fleet, base))
    for finding in found:
        if cluster := _cluster_of(finding, fleet):
            finding = relocator(cluster).relocated(finding)
        elif finding.consequence is Consequence.UNCHECKED and is_external(finding.span.path):
            finding = replace(finding, place=Span(FILE_NAME))  # an image of the fleet's release, whose chart is here
        if finding.fails and (owner := finding.owner):
            subject = subject_of(finding, cluster) if cluster else None
            finding = finding.doubted(
                _doubt_from_suspension(finding, owner, subject)
                or _doubt_from_operator(finding, subject)
                or (cluster and _doubt_from_chart(finding, subject, cluster, fleet, base))
                or (cluster and subject and _doubt_from_merging(finding, subject, cluster))
                or _doubt_from_source(owner)
                or _doubt_from_root(finding, owner, fleet.tree)
            )
        elif finding.rule == HOUSE_RULE and finding.level and (owner := finding.owner) and cluster:
            # It is broken whether or not Flux gets to the object, so only what may change the object counts.
            doubt = _doubt_from_chart(finding, subject_of(finding, cluster), cluster, fleet, base)
            if doubt := doubt or _doubt_from_source(owner) or _doubt_from_root(finding, owner, fleet.tree):
                finding = replace(finding, level=None).doubted(doubt)
        yield finding


def _doubt_from_suspension(finding: Finding, owner: Kustomization, subject: Object | None) -> Message | None:
    """A suspended object is still applied, so its own suspension puts off only what its controller would do."""
    idle = [*finding.suspended_by, *([subject] if subject and finding.consequence is Consequence.NOT_READY else [])]
    while isinstance(subject, MadeObject):
        idle.append(subject := subject.maker)
    owners = [owner, *(each.owner for each in finding.suspended_by)]
    switches = [(msg("Flux Kustomization {}", each.id), each.spec.get("suspend")) for each in owners]
    switches += [(each.title, value_at(each.data, "spec", "suspend")) for each in idle]
    for title, suspend in switches:
        if suspend is True:
            return msg("{} is suspended; this will fail once it is resumed", title)
    for each in idle:
        if each.group == OPERATOR and operator_switch(each, "reconcile").lower() == "disabled":
            return msg("{} is paused; this will fail once it is resumed", each.title)
    unknown = (title for title, suspend in switches if isinstance(suspend, Unknown))
    return next(
        (msg("{} may be suspended, since preflux cannot see its {}", title, "suspend") for title in unknown), None
    )


def _doubt_from_operator(finding: Finding, subject: Object | None) -> Message | None:
    may_differ = isinstance(subject, SetMember) and finding.rule in _OF_KUSTOMIZE_CONTROLLER
    return msg("the Flux Operator applies it, and may differ from kustomize-controller in this") if may_differ else None


def _doubt_from_chart(
    finding: Finding, subject: Object | None, cluster: Cluster, fleet: Fleet, base: Fleet | None
) -> Message | None:
    """A chart that only the head could render shows faults that may be old.

    They are in its objects, in the builds of the Flux Kustomizations that it renders, or are seen through its CRDs.
    """

    def is_newly_rendered(release: Release) -> bool:
        old = cluster_changes(fleet, base)[cluster.name].earlier_release(release) if base else None
        return old is not None and old.objects is None

    if finding.needs_base or not finding.owner:
        return None
    releases = _indexed_releases(cluster)
    if isinstance(subject, ChartObject) and (doubt := releases[subject.maker][0].doubt):
        return doubt
    declared = (subject, *(each.declaration for each in finding.owner.lineage()))
    makers = (maker for each in declared if isinstance(each, Object) for maker in each.made_from())
    if any(is_newly_rendered(release) for maker in makers for release in releases.get(maker, ())):
        return msg("preflux could not render the chart before this change, so the fault may be old")
    if base and subject and not isinstance(subject, ChartObject) and finding.is_about_one_object:
        definers = releases.get((subject.group, subject.kind), ())
        if any(map(is_newly_rendered, definers)) and subject not in cluster_changes(fleet, base)[cluster.name].altered:
            return msg("preflux could not render the chart with its CRD before this change, so the fault may be old")
    return None


@once_for_each
def _indexed_releases(cluster: Cluster) -> dict[Object | tuple[str, str], list[Release]]:
    """By their HelmRelease, and by the group and kind of each CRD that they bring."""
    found: dict[Object | tuple[str, str], list[Release]] = {each.declaration: [each] for each in cluster.releases}
    for release in cluster.releases:
        for crd in release.crds + release.first_crds:
            kind = text_at(crd, "spec", "group"), text_at(crd, "spec", "names", "kind")
            found.setdefault(kind, []).append(release)
    return found


def _doubt_from_merging(finding: Finding, subject: Object, cluster: Cluster) -> Message | None:
    """The API server validates the merged object, so a manifest that adds to a chart's object may lack fields."""
    if finding.hook != "invalid" or not finding.depends_on_kustomization_spec or not subject.namespace:
        return None
    inventory = inventory_of(cluster)
    key = inventory.key(subject)
    releases = [each.maker.title for each in inventory.copies(key) if isinstance(each, ChartObject)]
    metadata = mapping_at(subject.data, "metadata")
    if subject.data.keys() <= _ONLY_METADATA and (metadata.get("labels") or metadata.get("annotations")):
        holders = (each.holder for each in inventory.unseen.that_may_hold(key) if each.is_chart and each.only_in)
        releases += [each.title for each in holders if isinstance(each, Object)]
    return msg("that is fine if the manifest only adds to an object of {}", releases[0]) if releases else None


def _doubt_from_source(owner: Kustomization) -> Message | None:
    moving = (each.external.source for each in owner.lineage() if each.external and each.external.may_catch_up)
    return next((msg("{} may fetch a newer version once this is merged", each.title) for each in moving if each), None)


def _doubt_from_root(finding: Finding, owner: Kustomization, tree: Tree) -> Message | None:
    """Where nothing shows how a directory is applied, an error stands only if it would under any root."""
    if not any(each.is_tentative for each in owner.lineage()):
        return None
    # In `clusters/`, a name such as `example` or `docs` may well be a cluster's.
    if is_unused(owner.cluster) and "clusters" not in owner.cluster.split("/"):
        return msg("nothing shows that a cluster applies {}, and its name suggests that none does", owner.cluster)
    if finding.stops_build and _is_generated(finding.field, owner, tree):
        return msg("the file seems to be made before the build, and left out of Git")
    is_value = not finding.stops_build and finding.rule != "unknown-field"
    replaced = msg("an overlay outside this repository may replace the value")
    if not owner.is_tentative:
        # An overlay of the base that holds its Flux Kustomization can give that patches.
        return replaced if is_value and is_shared(owner.cluster) and _is_placeholder(finding.span, tree) else None
    if owner.cluster in tree.files:
        return msg("this file seems to be applied by hand, and kubectl may accept what Flux would not")
    if finding.depends_on_kustomization_spec:
        return msg("a Flux Kustomization outside this repository may supply it")
    if any(words in finding.flux_says for words in _ONLY_FLUX_REFUSES):
        return msg("nothing shows that it is Flux that builds {}", owner.cluster)
    return replaced if is_value and (is_shared(owner.cluster) or _is_placeholder(finding.span, tree)) else None


def _is_placeholder(span: Span, tree: Tree) -> bool:
    file = tree.files.get(span.path)
    written = file.text.chars[span.start : span.end] if file else ""
    return "\n" not in written and _PLACEHOLDER.search(written) is not None


def _is_generated(entry: str, owner: Kustomization, tree: Tree) -> bool:
    """Whether a missing file holds secrets or comes from bootstrap, is ignored by Git, or has a template beside it."""
    faults = (each for each in (owner.built.faults if owner.built else ()) if isinstance(each, BlockedStep))
    obstacles = (each.obstacle for each in faults if each.obstacle.blocker is Blocker.MISSING)
    if (name := next((each.name for each in obstacles if each.entry == entry), None)) is None:
        return False
    if _OFTEN_GENERATED.search(posixpath.basename(name)) and name.endswith((*YAML_SUFFIXES, ".env")):
        return True
    stem = posixpath.splitext(name)[0]
    templates = (each for each in tree.children(parent(name)) if each.startswith(f"{stem}.") and each in tree.files)
    return is_ignored_by_git(name, tree) or any(each.count(".") > name.count(".") for each in templates)
