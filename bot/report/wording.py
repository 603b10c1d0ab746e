"""The words that all formats share."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from textwrap import shorten

from bot.core.analysis.diff.changes import Bump, Change, Changes, Remark, Risk, RiskKind, Subject
from bot.core.analysis.report import Coverage, Deletion, Diagnostic, Excuse, Report, Stats
from bot.core.message import Message, Quoted, listing, msg
from bot.report.visible import visible

RISK_LABELS: dict[RiskKind, str] = {
    "major-version": "major version",
    "downgrade": "downgrade",
    "prerelease": "prerelease",
    "skips-staging": "skips staging",
    "crd": "CRDs",
    "wider-rbac": "wider RBAC",
    "privileged-pod": "privileged pod",
    "changed-default": "changed default",
    "restart": "restart",
    "clear-secret": "clear Secret",
    "suspend": "suspend",
    "unpinned-version": "unpinned version",
    "unknown": "risks not known",
}
NO_RISKS = "preflux found none of the risks that it looks for."
_NARROWEST_HEADLINE = 30
_PROGRAMS = frozenset({"git", "helm", "kubectl", "kustomize", "preflux"})
_FULL_STOP = re.compile(r"([.:?]|\w\.`)\Z")
"""It also matches the end of a quoted sentence, such as a policy's message."""


def known_risks(report: Report) -> int:
    return sum(each.kind != "unknown" for each in report.changes.risks) if report.changes else 0


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def sentence_case(text: str) -> str:
    # A first word such as `spec.path` or `targetNamespace` is a name, and keeps its spelling.
    word = text.partition(" ")[0].rstrip(",:")
    text = text[0].upper() + text[1:] if word.isalpha() and word.islower() and word not in _PROGRAMS else text
    return text if _FULL_STOP.search(text) else text + "."


def entry_points(stats: Stats) -> str:
    clusters, directories = count(stats.clusters, "cluster"), count(stats.directories, "directory", "directories")
    if not stats.directories:
        return clusters
    return f"{clusters} and {directories}" if stats.clusters else directories


def checked_share(coverage: Coverage) -> str:
    return f"{coverage.checked} of {count(coverage.changed, 'changed object')} checked"


def checked_objects(report: Report) -> str:
    """Such as "2 of 3 changed objects checked". An object counts once, however many clusters have it."""
    assert report.coverage
    objects, images = report.distinct_coverage or report.coverage, report.unchecked_images
    share = checked_share(objects)
    if not report.coverage.checked:
        return share
    share += "" if objects.checked else " on every cluster"
    return f"{share}, but not {count(images, 'image')}" if images else share


def shortfall(report: Report) -> str | None:
    """What to say in place of "No errors" when preflux could not check everything. None if it could."""
    if report.is_empty:
        return "Nothing was checked"
    if report.is_base_unseen:
        return "Not compared with the base"
    if report.coverage and not report.coverage.is_whole:
        return "Partly checked" if report.coverage.checked else "Not checked"
    return None


def removal(deletion: Deletion) -> Message:
    if deletion.is_whole_file:
        return msg("this change deletes {}", deletion.path)
    return msg("this change removes text from {}, at what was line {}", deletion.path, deletion.line)


def annotated_place(finding: Diagnostic) -> tuple[str, int, int] | None:
    """A path, and the first and last line. None for removed lines, as a mark would blame their neighbours."""
    if finding.is_beside_its_cause and (deletion := finding.deletion):
        return (deletion.path, 1, 1) if deletion.is_whole_file else None
    return finding.path, finding.line, finding.end_line


def ignore_comment(excuse: Excuse) -> str:
    return f"# preflux: ignore[{excuse.name}] YOUR REASON"


def detail(finding: Diagnostic) -> Message | None:
    """The label, for a format that has no excerpt to put it beside. None if it only repeats the headline."""
    if not (label := finding.label) or finding.chart_says or finding.deletion:
        return None
    is_only_a_name = isinstance(label.parts[0], Quoted) and label.parts[1:] == (" is missing",)
    return None if is_only_a_name or str(label) in str(finding.message) else label


def plain(finding: Diagnostic) -> str:
    """As plain lines, for an annotation. Its reader already sees the place."""
    remedy = finding.fix.title if finding.fix else finding.help
    here = (label := detail(finding)) and msg("at this line: {}", label)
    cause = removal(finding.deletion) if finding.deletion else here
    said = (finding.message, finding.impact, cause, *finding.notes, remedy)
    lines = [sentence_case(str(words)) for words in said if words]
    if finding.chart_says:
        lines.insert(1, f"The chart says: {finding.chart_says}")
    elif finding.flux_says:
        lines.append(f"Flux would report: {finding.flux_says}")
    if (excuse := finding.excuse) and excuse.takes_comment:
        place = f"line {finding.line} of {finding.path}" if finding.deletion else "the line"
        lines.append(f"If preflux is wrong, add this comment above {place}: {ignore_comment(excuse)}")
    return "\n".join(map(visible, lines))


def headline(doc: str) -> str:
    """The first paragraph of a rule's docs."""
    return " ".join(doc.partition("\n\n")[0].split())


class Wording:
    """The sentences of the rendered diff. `most` is how many names a list may have before the rest are counted."""

    def __init__(self, changes: Changes, most: int) -> None:
        self._changes, self._most = changes, most
        self._clusters = sorted({each.cluster for change in changes.objects for each in change.subjects})

    def tally(self) -> Message:
        """Each object counts once. It names the clusters, so that what follows need not, where it holds for all."""
        subjects = ((it.action, each) for it in self._changes.objects for each in it.subjects)
        objects = {(action, each.manifest or (each.kind, each.name)) for action, each in subjects}
        counts = Counter(action for action, *_ in objects)
        if not counts:
            return msg("No change in what could be compared" if self._changes.unseen else "No object changes")
        (action, number), *rest = sorted(counts.items())
        parts = [f"{count(number, 'object')} {action}", *(f"{number} {action}" for action, number in rest)]
        where = listing(self._clusters, 3 * self._most)
        return msg("{} on {}", listing(Message((part,)) for part in parts), where)

    def bump(self, bump: Bump) -> Message:
        if not bump.elsewhere:
            return msg("{}{}", bump.words, self._on(bump.clusters))
        others = (msg("{} on {}", each.version, listing(each.clusters, self._most)) for each in bump.elsewhere)
        joined = Message(tuple(part for each in islice(others, self._most) for part in ("; ", *each.parts))[1:])
        rest = msg("; {} more", len(bump.elsewhere) - self._most) if bump.elsewhere[self._most :] else msg("")
        return msg("{} on {} (elsewhere: {}{})", bump.words, listing(bump.clusters, self._most), joined, rest)

    def risk(self, risk: Risk) -> Message:
        if risk.kind == "skips-staging":
            return msg("{} on {}", risk.words, listing(risk.clusters, self._most))
        return msg("{}{}", risk.words, self._on(risk.clusters, lead=msg(",")))

    def remark(self, remark: Remark) -> Message:
        return msg("{}{}", remark.words, self._on(remark.clusters, lead=msg(",")))

    def relabelled(self) -> Message:
        objects = Message((count(self._changes.relabelled, "more object"),))
        return msg("{} of charts: only version labels or checksums change", objects)

    def subjects(self, change: Change) -> list[Message]:
        """A line for each set of objects that share their release and their clusters."""
        clusters, names = defaultdict(list), defaultdict(list)
        for each in change.subjects:
            clusters[Subject("", each.kind, each.name, each.release)].append(each.cluster)
        for each, where in clusters.items():
            names[each.release, *dict.fromkeys(where)].append(_title(each))
        lines = []
        for (release, *where), titles in names.items():
            of = msg(" of HelmRelease {}", release) if release else msg("")
            lines.append(msg("{}{}{}", listing(titles, self._most), of, self._on(where)))
        rest = sum(map(len, list(names.values())[self._most :]))
        return [*lines[: self._most], *([Message((count(rest, "more object"),))] if rest else [])]

    def _on(self, clusters: Sequence[str], lead: Message | None = None) -> Message:
        is_implied = sorted(clusters) == self._clusters
        return msg("") if is_implied else msg("{} on {}", lead or msg(""), listing(clusters, self._most))


def aside(change: Change) -> Message | None:
    """What becomes of the objects, where that is not simply what the action says."""
    if change.why_it_stays:
        return msg("Left in the cluster: {}.", change.why_it_stays)
    return change.hook and msg("A Helm hook: {}.", change.hook)


def diff_lines(change: Change) -> Iterator[str]:
    for passage in change.passages:
        yield from [f"@@ {passage.where} @@"] if passage.where else ["@@"] * (passage is not change.passages[0])
        yield from (f"{line[0]} {line[1:]}".rstrip() for line in passage.lines)


def _title(subject: Subject) -> Message:
    is_word = subject.kind.isascii() and subject.kind.isalpha() and len(subject.kind) < 64
    return msg("{} {}", Message((subject.kind,)) if is_word else subject.kind, subject.name)


def rule_list(docs: Mapping[str, str], columns: int) -> str:
    width = max(map(len, docs))
    room = max(columns - width - 2, _NARROWEST_HEADLINE)
    return "\n".join(
        f"{name:<{width}}  {shorten(headline(docs[name]), room, placeholder=' ...')}" for name in sorted(docs)
    )
