"""Tells the faults that a change brings from those that were there before."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property

from msgspec import Struct

from bot.core.analysis.minimal_repair import Examine, Repaired, with_builds_repaired, within_the_limits
from bot.core.analysis.tree_result import TreeResult
from bot.core.flux.gaps import home_of
from bot.core.flux.objects import Kustomization
from bot.core.model.counterparts import counterparts
from bot.core.rules.finding import Finding, Identity
from bot.core.rules.syntax import yaml_syntax
from bot.core.source.renames import line_matcher, most_like
from bot.core.source.text import Span
from bot.core.source.tree import File, Tree


class Comparison(Struct, frozen=True):
    old: frozenset[Finding] = frozenset()
    """Of the head's findings. All others are new."""
    repaired_base: TreeResult | None = None
    """Where a change repairs the base and does more: the base with only that repair."""
    undecided: tuple[Finding, ...] = ()
    """They count as old, but only since the repair was too large to be told from the rest of the change."""


def compare(
    head: TreeResult, base: TreeResult, analyse_tree: Examine, *, wants_repaired_base: bool = True
) -> Comparison:
    pairing = _Pairing(head, base)
    still = set(map(pairing.identity, head.findings))
    hid = [each for each in base.findings if each.hides_others and each.identity not in still]
    repaired = owners_of(hid) | _restored_roots(head, base)
    old = pairing.old()
    owners = {
        owner
        for cluster in head.fleet.affected
        for owner in cluster.kustomizations
        if _was_hidden(owner, base, repaired)
    }
    uncovered = pairing.untouched(it for it in head.findings if it not in old and is_uncovered(it, base, repaired))
    if not uncovered and not (owners and wants_repaired_base):
        return Comparison(old)
    repair = with_builds_repaired(head, base, hid, owners, analyse_tree)
    if uncovered and not repair.is_minimal:  # fewer builds need fewer parts of the change
        owners = {each.owner for each in uncovered if each.owner}
        repair = with_builds_repaired(head, base, hid, owners, analyse_tree)
    return _compared(head, repair, uncovered, old)


def compare_with_unseen(head: TreeResult, base: TreeResult, analyse_tree: Examine) -> Comparison:
    """Of a base that passes a limit, only the tree is known."""
    uncovered = _Pairing(head, base).untouched(head.findings)
    return _compared(head, within_the_limits(head, base, analyse_tree), uncovered, frozenset())


def _compared(head: TreeResult, repair: Repaired, uncovered: list[Finding], old: frozenset[Finding]) -> Comparison:
    repaired_base = None if repair.verdict is head else repair.verdict
    known = _Pairing(head, repaired_base).old() if repaired_base else set(uncovered)
    shown = tuple(each for each in uncovered if each in known)
    return Comparison(old.union(shown), repaired_base, () if repair.is_minimal else shown)


class _Pairing:
    """Pairs each of the head's findings with at most one of the base's."""

    def __init__(self, head: TreeResult, base: TreeResult) -> None:
        self._head, self._base = head, base
        self._removed = [file for path, file in base.fleet.tree.files.items() if path not in head.fleet.tree.files]
        self._earlier_path = cache(self._most_like)
        self._earlier_names = {new.name: old.name for old, new in counterparts(head.fleet, base.fleet) if old and new}

    def _most_like(self, path: str) -> str:
        """For a new file, the removed one that it most resembles. It is slow, so it is asked only where it matters."""
        file = None if path in self._base.fleet.tree.files else self._head.fleet.tree.files.get(path)
        return old.path if file and (old := most_like(file, self._removed)) else path

    def identity(self, judged: Finding) -> Identity:
        """As the base would have it."""
        now = judged.identity
        cluster = self._earlier_names.get(now.cluster, now.cluster)
        return now._replace(cluster=cluster, subject=self._earlier_path(now.subject))

    def is_edited(self, judged: Finding) -> bool:
        path = judged.span.path
        earlier = self._base.fleet.tree.files.get(self._earlier_path(path))
        return _is_on_edited_lines(judged, self._head.fleet.tree, earlier)

    def untouched(self, findings: Iterable[Finding]) -> list[Finding]:
        """Those that a repair may merely have brought into view."""
        return [each for each in findings if not each.needs_base and not self.is_edited(each)]

    def old(self) -> frozenset[Finding]:
        return frozenset(
            now for now, was in self._pairs if not self._is_another(now, was) and not self._stops_more(now, was)
        )

    @cached_property
    def _pairs(self) -> list[tuple[Finding, Finding]]:
        now, before = defaultdict(list), defaultdict(list)
        for each in self._head.findings:
            now[self.identity(each)].append(each)
        for each in sorted(self._base.findings, key=_gravity):
            before[each.identity].append(each)
        pairs = []
        for identity, group in now.items():
            # Where one identity has become more frequent, the old ones have the same owner and untouched lines.
            waiting = sorted(group, key=self.is_edited) if group[1:] else group
            for is_owner_kept in (True, False):
                for judged in list(waiting):
                    fitting = (
                        each
                        for each in before[identity]
                        if _is_no_worse(judged, each) and (not is_owner_kept or _owner(each) == _owner(judged))
                    )
                    if was := next(fitting, None):
                        pairs.append((judged, was))
                        before[identity].remove(was)
                        waiting.remove(judged)
        return pairs

    def _is_another(self, now: Finding, was: Finding) -> bool:
        """The change rewrites the very thing that was wrong, and gets it wrong in another way."""
        if now.hook == "release":  # its words and its line follow the chart's version
            return False
        if now.rule == yaml_syntax.RULE.name and self._is_reindented(now, was):
            return True
        differs = now.message != was.message
        if now.hook == "object" and not differs:
            marked = _marked(now.span, self._head.fleet.tree), _marked(was.span, self._base.fleet.tree)
            differs = all(marked) and marked[0] != marked[1] and now.span.path == was.span.path
        return differs and _owner(now) == _owner(was) and self._is_rewritten(now, was)

    def _is_rewritten(self, now: Finding, was: Finding) -> bool:
        """Not merely moved, as to another file."""
        trees = self._head.fleet.tree, self._base.fleet.tree
        return _lines_at(now.span, trees[0]) != _lines_at(was.span, trees[1]) and self.is_edited(now)

    def _is_reindented(self, now: Finding, was: Finding) -> bool:
        """Its line is, and the one above it is not."""
        trees = self._head.fleet.tree, self._base.fleet.tree
        new, old = _with_line_above(now.span, trees[0]), _with_line_above(was.span, trees[1])
        return new != old and new[0] == old[0] and new[1].strip() == old[1].strip()

    def _stops_more(self, now: Finding, was: Finding) -> bool:
        """It has moved to another Kustomization, and stops what that would otherwise apply."""
        outcome = now.outcome
        if _owner(now) == _owner(was) or not now.fails or (outcome and outcome == was.outcome):
            return False
        return _owner(now) in self._with_applied_objects and _owner(now) not in self._still_stopped

    @cached_property
    def _still_stopped(self) -> set[tuple[str, str]]:
        return owners_of(now for now, was in self._pairs if _stops_its_owner(was) and _owner(now) == _owner(was))

    @cached_property
    def _with_applied_objects(self) -> set[tuple[str, str]]:
        """The head's Kustomizations that the base has too, and new ones that take over objects which Flux applied."""
        stopped = owners_of(filter(_stops_its_owner, self._base.findings))
        applied = {(cluster, id_) for cluster, owner, id_ in self._base.objects if (cluster, owner) not in stopped}
        known = {(each.cluster, each.id) for cluster in self._base.fleet.affected for each in cluster.kustomizations}
        return known | {(cluster, owner) for cluster, owner, id_ in self._head.objects if (cluster, id_) in applied}


def _gravity(judged: Finding) -> tuple[bool, bool]:
    return judged.severity == "error", judged.fails


def _is_no_worse(now: Finding, was: Finding) -> bool:
    return all(one <= other for one, other in zip(_gravity(now), _gravity(was), strict=True))


def _owner(judged: Finding) -> tuple[str, str]:
    return judged.cluster, judged.owner.id if judged.owner else ""


def _stops_its_owner(judged: Finding) -> bool:
    return judged.fails and (judged.stops_build or not judged.outcome)


def _marked(span: Span, tree: Tree) -> str:
    """Empty unless it is one value."""
    text = tree.files[span.path].text.chars[span.start : span.end] if span.path in tree.files else ""
    return "" if "\n" in text else text.strip("\"'")


def _lines_at(span: Span, tree: Tree) -> list[str]:
    if span.path not in tree.files:
        return []
    text = tree.files[span.path].text
    first, last = text.lines_of(span)
    return [line.strip() for line in text.lines[first - 1 : last]]


def _with_line_above(span: Span, tree: Tree) -> tuple[str, str]:
    if span.path not in tree.files:
        return "", ""
    text = tree.files[span.path].text
    line = text.line_of(span.start)
    return text.content_of(max(line - 1, 1)).rstrip(), text.content_of(line).rstrip()


def _restored_roots(head: TreeResult, base: TreeResult) -> set[tuple[str, str]]:
    """Of the clusters that the base declares, but with a directory that it lacks."""
    homes = {entry.location.file.path for entry in base.fleet.stranded if entry.location}
    roots = [each for cluster in head.fleet.affected for each in cluster.kustomizations if each.is_root]
    known = {each.name for each in base.fleet.summaries}
    return {(each.cluster, each.id) for each in roots if each.cluster not in known and home_of(each) in homes}


def owners_of(findings: Iterable[Finding]) -> set[tuple[str, str]]:
    return {(owner.cluster, owner.id) for each in findings if (owner := each.owner)}


def is_uncovered(judged: Finding, before: TreeResult, repaired: set[tuple[str, str]]) -> bool:
    """Whether a build that has now been repaired kept the finding's place from view."""
    owner = judged.owner
    if owner is None or before.saw(owner, judged.subject):
        return False
    return _was_hidden(owner, before, repaired) and not _was_read_whole(judged, before)


def _was_hidden(owner: Kustomization, before: TreeResult, repaired: set[tuple[str, str]]) -> bool:
    if not any((each.cluster, each.id) in repaired for each in owner.lineage()):
        return False
    clusters = [cluster for cluster in before.fleet.affected if cluster.name == owner.cluster]
    was_built = any(each.id == owner.id and each.built for cluster in clusters for each in cluster.kustomizations)
    return not was_built or any(failure.owner.id == owner.id for cluster in clusters for failure in cluster.failures)


def _was_read_whole(judged: Finding, before: TreeResult) -> bool:
    """A kustomization that the base could read showed its own faults, such as an entry whose file is gone."""
    path = judged.span.path
    return not judged.subject and any(
        layer.file and layer.file.path == path
        for cluster in before.fleet.affected
        if cluster.name == judged.cluster
        for each in cluster.kustomizations
        for layer in (each.built.layout.layers.values() if each.built else ())
    )


def _is_on_edited_lines(judged: Finding, head: Tree, earlier: File | None) -> bool:
    span = judged.span
    file = head.files.get(span.path)
    if file is None or earlier is None:
        return file is not None
    first, last = file.text.lines_of(span)
    matcher = line_matcher(earlier, file)
    kept = matcher.get_matching_blocks()
    # Lines that were taken out right below count too: a field that is gone has no line of its own.
    removed = {start for change, _, _, start, _ in matcher.get_opcodes() if change == "delete"}
    return last in removed or not any(block.b < first and last <= block.b + block.size for block in kept)
