"""Tells the faults that a change brings from those that were there before."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from bot.core.analysis.judging.verdict import Identity, Judged, Verdict
from bot.core.flux.objects import FLUX_KUSTOMIZE
from bot.core.source.renames import line_matcher, most_like
from bot.core.source.tree import File, Tree


def split(head: Verdict, base: Verdict) -> tuple[list[Judged], list[Judged]]:
    """The head's findings: the new ones, and the old ones."""
    earlier_paths = _renames(head, base.fleet.tree)

    def identity(judged: Judged) -> Identity:
        now = judged.identity
        return now._replace(subject=earlier_paths.get(now.subject, now.subject))

    def is_edited(judged: Judged) -> bool:
        path = judged.finding.span.path
        return _is_on_edited_lines(judged, head.fleet.tree, base.fleet.tree.files.get(earlier_paths.get(path, path)))

    still = {identity(each) for each in head.findings}
    repaired = owners_of(each for each in base.findings if _hides_others(each) and each.identity not in still)
    unmatched = Counter((each.identity, each.finding.severity) for each in base.findings)
    counts = Counter(map(identity, head.findings))
    new: list[Judged] = []
    old: list[Judged] = []
    # Where one identity has become more frequent, the findings on untouched lines are the old ones.
    for judged in sorted(head.findings, key=lambda each: counts[identity(each)] > 1 and is_edited(each)):
        severities = dict.fromkeys((judged.finding.severity, "error"))
        match = next((key for severity in severities if unmatched[key := (identity(judged), severity)]), None)
        if match:
            unmatched[match] -= 1
        is_old = match is not None or (is_uncovered(judged, base, repaired) and not is_edited(judged))
        (old if is_old else new).append(judged)
    return new, old


def _hides_others(judged: Judged) -> bool:
    is_refused_child = judged.finding.severity == "error" and judged.finding.subject.startswith(FLUX_KUSTOMIZE)
    return judged.stops_build or is_refused_child


def owners_of(findings: Iterable[Judged]) -> set[tuple[str, str]]:
    return {(owner.cluster, owner.id) for each in findings if (owner := each.finding.owner)}


def is_uncovered(judged: Judged, before: Verdict, repaired: set[tuple[str, str]]) -> bool:
    """Whether a build that has now been repaired kept the finding's place from view."""
    owner = judged.finding.owner
    if owner is None or before.saw(owner, judged.finding.subject):
        return False
    clusters = [cluster for cluster in before.fleet.clusters if cluster.name == owner.cluster]
    was_built = any(each.id == owner.id and each.built for cluster in clusters for each in cluster.kustomizations)
    had_failed = any(failure.owner.id == owner.id for cluster in clusters for failure in cluster.failures)
    if (was_built and not had_failed) or _was_read_whole(judged, before):
        return False
    return any((each.cluster, each.id) in repaired for each in owner.lineage())


def _was_read_whole(judged: Judged, before: Verdict) -> bool:
    """A kustomization that the base could read showed its own faults, such as an entry whose file is gone."""
    path = judged.finding.span.path
    return not judged.finding.subject and any(
        layer.file and layer.file.path == path
        for cluster in before.fleet.clusters
        if cluster.name == judged.cluster
        for each in cluster.kustomizations
        for layer in (each.built.layout.layers.values() if each.built else ())
    )


def _is_on_edited_lines(judged: Judged, head: Tree, earlier: File | None) -> bool:
    span = judged.finding.span
    file = head.files.get(span.path)
    if file is None or earlier is None:
        return file is not None
    first, last = file.text.lines_of(span)
    matcher = line_matcher(earlier, file)
    kept = matcher.get_matching_blocks()
    # Lines that were taken out right below count too: a field that is gone has no line of its own.
    removed = {start for change, _, _, start, _ in matcher.get_opcodes() if change == "delete"}
    return last in removed or not any(block.b < first and last <= block.b + block.size for block in kept)


def _renames(head: Verdict, base: Tree) -> dict[str, str]:
    """For each new file with a finding, the removed file that it most resembles."""
    tree = head.fleet.tree
    removed = [file for path, file in base.files.items() if path not in tree.files]
    added = {each.finding.span.path for each in head.findings} & tree.files.keys() - base.files.keys()
    return {path: old.path for path in added if (old := most_like(tree.files[path], removed))}
