"""The baseline: tells the faults that a change brings from those that were there before.

A finding is new if the base lacks its identity, or has it only as a warning. It is new too if the change rewrites the
wrong value, or moves the fault to where it stops more. One that a repair only brings into view is old:
`minimal_repair.py` tells which.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Set
from functools import cached_property
from itertools import product

from msgspec import Struct
from msgspec.structs import replace

from bot.core.analysis.minimal_repair import AnalyseTree, RepairedBase, with_builds_repaired, within_the_limits
from bot.core.analysis.tree_result import TreeResult
from bot.core.flux.fleet import Cluster
from bot.core.flux.gaps import source_file_of
from bot.core.flux.objects import Kustomization
from bot.core.memo import grouped, once_for_each
from bot.core.model.change import cluster_changes
from bot.core.rules.finding import Finding, Identity
from bot.core.rules.syntax import yaml_syntax
from bot.core.source.alignment import line_diff
from bot.core.source.renames import origins
from bot.core.source.text import Span, Text
from bot.core.source.tree import Tree

OwnerKey = tuple[str, str]
"""A Kustomization, by its cluster and its id."""


class Comparison(Struct, frozen=True):
    old: frozenset[Finding] = frozenset()
    """Of the head's findings. All others are new."""
    repaired_base: TreeResult | None = None
    """Where a change repairs the base and does more: the base with only that repair."""
    undecided: tuple[Finding, ...] = ()
    """They count as old, but only since the repair was too large to be told from the rest of the change."""


def compare(
    head: TreeResult, base: TreeResult, analyse_tree: AnalyseTree, *, wants_repaired_base: bool = True
) -> Comparison:
    baseline = Baseline(head, base)
    old, cured = baseline.old(), baseline.cured_failures()
    if not (repaired := owners_of(cured) | _restored_roots(head, base)):
        return Comparison(old)
    owners = {
        owner
        for cluster in head.fleet.affected
        for owner in cluster.kustomizations
        if _was_hidden(baseline.in_base(owner), base, repaired)
    }
    new = (each for each in head.findings if each not in old and each.owner in owners)
    uncovered = baseline.unedited(
        each for each in new if each.owner and not _was_seen(each, baseline.in_base(each.owner), base)
    )
    if not uncovered and not (owners and wants_repaired_base):
        return Comparison(old)
    repair = with_builds_repaired(head, base, cured, owners, analyse_tree)
    if uncovered and not repair.is_minimal:  # fewer builds need fewer parts of the change
        owners = {each.owner for each in uncovered if each.owner}
        repair = with_builds_repaired(head, base, cured, owners, analyse_tree)
    return _compared(head, repair, uncovered, old)


def compare_with_unseen(head: TreeResult, base: TreeResult, analyse_tree: AnalyseTree) -> Comparison:
    """Of a base that passes a limit, only the tree is known."""
    uncovered = Baseline(head, base).unedited(head.findings)
    return _compared(head, within_the_limits(head, base, analyse_tree), uncovered, frozenset())


def owners_of(findings: Iterable[Finding]) -> set[OwnerKey]:
    return {(owner.cluster, owner.id) for each in findings if (owner := each.owner)}


def is_uncovered(finding: Finding, before: TreeResult, repaired: Set[OwnerKey]) -> bool:
    """Whether a build that has now been repaired kept the finding's place from view."""
    owner = finding.owner
    return owner is not None and _was_hidden(owner, before, repaired) and not _was_seen(finding, owner, before)


def _compared(head: TreeResult, repair: RepairedBase, uncovered: list[Finding], old: frozenset[Finding]) -> Comparison:
    repaired_base = None if repair.result is head else repair.result
    known = Baseline(head, repaired_base).old() if repaired_base else set(uncovered)
    shown = tuple(each for each in uncovered if each in known)
    return Comparison(old.union(shown), repaired_base, () if repair.is_minimal else shown)


class Baseline:
    """Pairs each of the head's findings with at most one of the base's.

    A span may have to be traced, which is slow. So it is read only where nothing else decides, and the base's last.
    """

    def __init__(self, head: TreeResult, base: TreeResult) -> None:
        self._head, self._base, self._trees = head, base, (head.fleet.tree, base.fleet.tree)
        self._changes = cluster_changes(head.fleet, base.fleet)

    def old(self) -> frozenset[Finding]:
        return frozenset(
            now for now, was in self._pairs if not self._is_another(now, was) and not self._stops_more(now, was)
        )

    def cured_failures(self) -> list[Finding]:
        """The base's findings that kept others from view, and that the head no longer has."""
        return [each for each in self._base.findings if each.hides_others and each.identity not in self._by_identity]

    def unedited(self, findings: Iterable[Finding]) -> list[Finding]:
        """Those that a repair may merely have brought into view."""
        return [each for each in findings if not each.needs_base and not self._is_edited(each)]

    def identity_in_base(self, finding: Finding) -> Identity:
        """Across the renames of its cluster and its file."""
        now = finding.identity
        return now._replace(cluster=self._earlier_name(now.cluster), subject=self._earlier_path(now.subject))

    def in_base(self, owner: Kustomization) -> Kustomization:
        """A Kustomization of the head, under the name that its cluster has in the base."""
        name = self._earlier_name(owner.cluster)
        return owner if name == owner.cluster else replace(owner, cluster=name)

    def _earlier_name(self, cluster: str) -> str:
        return self._changes[cluster].before.cluster.name if cluster in self._changes else cluster

    def _earlier_path(self, path: str) -> str:
        head, base = self._trees
        return self._origins.get(path, path) if path in head.files and path not in base.files else path

    @cached_property
    def _origins(self) -> dict[str, str]:
        return origins(*self._trees)

    def _owner_in_base(self, now: Finding) -> OwnerKey:
        return self._earlier_name(now.cluster), _owner(now)[1]

    @cached_property
    def _by_identity(self) -> dict[Identity, list[Finding]]:
        """The head's findings, by the identity that each would have in the base."""
        return grouped(self._head.findings, self.identity_in_base)

    @cached_property
    def _pairs(self) -> list[tuple[Finding, Finding]]:
        now, before = self._by_identity, grouped(self._base.findings, lambda each: each.identity)
        return [pair for identity in now if identity in before for pair in self._pair(now[identity], before[identity])]

    def _pair(self, now: list[Finding], before: list[Finding]) -> Iterator[tuple[Finding, Finding]]:
        """Those of one identity. If there are more than before, the old ones keep their owner and are not edited."""
        current = [(self._owner_in_base(each), _gravity(each), each.message) for each in now]
        if current == [(_owner(each), _gravity(each), each.message) for each in before]:
            yield from zip(now, before, strict=True)
            return
        waiting, free = sorted(now, key=self._is_edited) if now[1:] else now, dict.fromkeys(before)
        for by_owner in (True, False):
            queues = grouped(reversed(free), (lambda was: (_owner(was), _gravity(was))) if by_owner else _gravity)
            unpaired = []
            for each in waiting:
                keys = ((self._owner_in_base(each), gravity) if by_owner else gravity for gravity in _as_grave_as(each))
                if queue := next(filter(None, map(queues.get, keys)), None):
                    del free[queue[-1]]
                    yield each, queue.pop()
                else:
                    unpaired.append(each)
            waiting = unpaired

    def _is_edited(self, finding: Finding) -> bool:
        (head, base), span = self._trees, finding.span
        file, earlier = head.files.get(span.path), base.files.get(self._earlier_path(span.path))
        if file is None or earlier is None:
            return file is not None
        if file.blob.digest == earlier.blob.digest:
            return False
        (first, last), diff = file.text.lines_of(span), line_diff(earlier, file)
        block = diff.around_new(first - 1)
        # Lines that were taken out right below count too: a field that is gone has no line of its own.
        return not (block and block.is_equal and last <= block.new.stop) or last in diff.deletions

    def _is_another(self, now: Finding, was: Finding) -> bool:
        """The change rewrites the very thing that was wrong, and gets it wrong in another way."""
        head, base = self._trees
        if now.hook == "release":  # its words and its line follow the chart's version
            return False
        if now.is_foreign:  # no change here rewrites the fleet
            return False
        if now.rule == yaml_syntax.RULE.name and self._is_reindented(now, was):
            return True
        says_the_same = now.message == was.message
        if says_the_same and (not now.is_about_one_object or (now.cluster, now.subject) not in self._altered):
            return False
        if self._owner_in_base(now) != _owner(was) or not self._is_edited(now):
            return False
        if _lines_at(now.span, head) == _lines_at(was.span, base):  # it has only moved, as to another file
            return False
        values = _value_at(now.span, head), _value_at(was.span, base)
        return not says_the_same or (all(values) and values[0] != values[1] and now.span.path == was.span.path)

    @cached_property
    def _altered(self) -> set[tuple[str, str]]:
        return {(name, each.id) for name, change in self._changes.items() for each in change.altered}

    def _is_reindented(self, now: Finding, was: Finding) -> bool:
        """Its line is, and the one above it is not."""
        new, old = _with_line_above(now.span, self._trees[0]), _with_line_above(was.span, self._trees[1])
        return new != old and new[0] == old[0] and new[1].strip() == old[1].strip()

    def _stops_more(self, now: Finding, was: Finding) -> bool:
        """It has moved to another Kustomization, and stops what that would otherwise apply."""
        if self._owner_in_base(now) == _owner(was) or not now.fails or (now.outcome and now.outcome == was.outcome):
            return False
        return _owner(now) in self._with_live_objects and _owner(now) not in self._still_stopped

    @cached_property
    def _still_stopped(self) -> set[OwnerKey]:
        stopping = ((now, was) for now, was in self._pairs if _stops_its_owner(was))
        return owners_of(now for now, was in stopping if self._owner_in_base(now) == _owner(was))

    @cached_property
    def _with_live_objects(self) -> set[OwnerKey]:
        """The head's Kustomizations that the base has too, and new ones that take over objects which Flux applied."""
        stopped, found = owners_of(filter(_stops_its_owner, self._base.findings)), set()
        for name, change in self._changes.items():
            found |= {(name, each) for each in change.before.owners}
            for old, new in change.edited:
                if not (old.in_doubt or new.in_doubt or (old.owner.cluster, old.owner.id) in stopped):
                    found.add((name, new.owner.id))
        return found


def _gravity(finding: Finding) -> tuple[bool, bool]:
    """The settings decide the first, and the cluster the second."""
    return finding.severity == "error", finding.fails


def _as_grave_as(finding: Finding) -> list[tuple[bool, bool]]:
    """The gravities that are no lower than its own in either part, the lowest first."""
    is_error, fails = _gravity(finding)
    return sorted(product({is_error, True}, {fails, True}))


def _owner(finding: Finding) -> OwnerKey:
    return finding.cluster, finding.owner.id if finding.owner else ""


def _stops_its_owner(finding: Finding) -> bool:
    return finding.fails and (finding.stops_build or not finding.outcome)


def _text_at(span: Span, tree: Tree) -> Text:
    return tree.files[span.path].text if span.path in tree.files else Text("")


def _value_at(span: Span, tree: Tree) -> str:
    """Empty unless it is one value."""
    value = _text_at(span, tree).chars[span.start : span.end]
    return "" if "\n" in value else value.strip("\"'")


def _lines_at(span: Span, tree: Tree) -> list[str]:
    first, last = (text := _text_at(span, tree)).lines_of(span)
    return [line.strip() for line in text.lines[first - 1 : last]]


def _with_line_above(span: Span, tree: Tree) -> tuple[str, str]:
    line = (text := _text_at(span, tree)).line_of(span.start)
    return text.content_of(max(line - 1, 1)).rstrip(), text.content_of(line).rstrip()


def _restored_roots(head: TreeResult, base: TreeResult) -> set[OwnerKey]:
    """Of the clusters that the base declares, but with a directory that it lacks."""
    files = {entry.location.file.path for entry in base.fleet.stranded if entry.location}
    roots = [each for cluster in head.fleet.affected for each in cluster.kustomizations if files and each.is_root]
    known = {each.name for each in base.fleet.summaries}
    return {(each.cluster, each.id) for each in roots if each.cluster not in known and source_file_of(each) in files}


def _was_hidden(owner: Kustomization, before: TreeResult, repaired: Set[OwnerKey]) -> bool:
    """Whether it did not build before, and it or a Kustomization above it has been repaired."""
    if not any((owner.cluster, each.id) in repaired for each in owner.lineage()):
        return False
    return not any(owner.id in _built_whole(each) for each in before.fleet.affected if each.name == owner.cluster)


def _was_seen(finding: Finding, owner: Kustomization, before: TreeResult) -> bool:
    """A kustomization file that could be read showed its own faults, such as an entry whose file is gone."""
    clusters = (each for each in before.fleet.affected if each.name == owner.cluster)
    if finding.needs_all_clusters:  # it says that nothing matches, which only a whole build shows
        return False
    if finding.subject:
        return any((owner.id, _without_namespace(finding.subject)) in _seen_for_sure(each) for each in clusters)
    return any(finding.span.path in _kustomization_files(each) for each in clusters)


@once_for_each
def _seen_for_sure(cluster: Cluster) -> set[tuple[str, str]]:
    """By owner and id. The namespace is left out, since a repair may be what sets it."""
    return {(each.owner.id, _without_namespace(each.id)) for each in cluster.objects if not each.in_doubt}


def _without_namespace(object_id: str) -> str:
    parts = object_id.split("/", 3)
    return "/".join(parts[:2] + parts[3:])


@once_for_each
def _built_whole(cluster: Cluster) -> set[str]:
    return {each.id for each in cluster.kustomizations if each.built} - {each.owner.id for each in cluster.failures}


@once_for_each
def _kustomization_files(cluster: Cluster) -> set[str]:
    layouts = (each.built.layout for each in cluster.kustomizations if each.built)
    return {layer.file.path for layout in layouts for layer in layout.layers.values() if layer.file}
