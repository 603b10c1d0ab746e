"""A whole report: its title, and a summary that fits a check run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bot.core.analysis.report import Diagnostic, Ignored, Report, Unchecked
from bot.report.advice import advice_apart, group_advice
from bot.report.markdown.basis import Basis, basis_section
from bot.report.markdown.explanation import terms_in
from bot.report.markdown.finding import bullets, in_brief, listed, tally
from bot.report.markdown.quoting import folded, inline, paragraphs, span
from bot.report.markdown.rendered_diff import changes_section, risks_section
from bot.report.wording import checked_objects, count, entry_points, known_risks, sentence_case, shortfall

# GitHub takes 65,535 bytes, and the check adds words of its own. A long section cannot crowd out another.
_MOST_BYTES = 61_500
_FINDINGS_BYTES = 32_000
_SECTION_BYTES = 3_500
_ADVICE_BYTES = 14_000
"""Only a report with no base has these, so they take the room of the sections that need one."""
_CHANGES_BYTES = 40_000
_RISKS_BYTES = 16_000
_TERMS_BYTES = 700
_READ_THEM = "preflux could not look at these, so a fault in them would go unnoticed. Review them yourself."


def title(report: Report) -> str:
    """Plain text, with none of an author's."""
    coverage = report.coverage
    found, lack = tally(report.findings), shortfall(report)
    is_blind = report.is_base_unseen or report.is_empty  # the counts below do not show that
    parts = [part for part in (found, lack if is_blind or not found else None) if part]
    parts = parts or ["No new faults" if coverage else "No faults"]
    if risks := known_risks(report):
        parts.append(count(risks, "risk"))
    if ignored := sum(each.is_new for each in report.ignored):
        parts.append(f"{ignored} ignored by comment")
    if report.settings_changes:
        parts.append("settings changed")
    if is_blind:
        parts.append("no cluster is left" if report.lost_every_cluster else "")
    elif coverage and coverage.changed:
        parts.append(checked_objects(report))
    elif coverage and not report.errors:  # the objects of a file that does not parse cannot be counted
        parts.append("no object changed")
    return " · ".join(filter(None, parts))


def summary(report: Report, reserved: int = 0) -> str:
    """`reserved` is the size in bytes of what the caller adds to it."""
    stats = report.stats
    findings, advice = advice_apart(report)
    old, old_advice = group_advice(report.existing)
    extent = (
        f"preflux built {count(stats.objects, 'object')} from {count(stats.kustomizations, 'Kustomization')}"
        f" {'on' if stats.clusters else 'in'} {entry_points(stats)}."
    )
    # Beside an error it is not said that the risks are unknown, since the error is usually the reason.
    has_risks = bool(known_risks(report)) or not report.errors
    risks = risks_section(report.changes, _RISKS_BYTES) if report.changes and has_risks else None
    leads = bool(risks and report.changes and report.changes.risks)
    opening = [
        None if leads else extent,
        "The base has a cluster, and after this change preflux finds none." if report.lost_every_cluster else None,
        *(_around_risks(findings, risks) if risks and leads else [listed(findings, _FINDINGS_BYTES)]),
        None if findings or leads else risks,
        *_advice("Advice", advice, _ADVICE_BYTES),
    ]
    old_gaps = [_gap(each) for each in report.unchecked if each.is_preexisting]
    new_gaps = [_gap(each) for each in report.unchecked if not each.is_preexisting]
    closing = [
        _section("Changes to the settings", [f"- {sentence_case(inline(each))}" for each in report.settings_changes]),
        _section("Not checked", new_gaps, _READ_THEM),
        _section("Ignored by comment", [_ignored(each) for each in report.ignored if each.is_new]),
        # An old error stays in view, since it may keep this change from being deployed.
        (_section if any(each.severity == "error" for each in old) else _aside)(
            "Already on the base branch, so not blocking", [in_brief(each) for each in old]
        ),
        *_advice("Advice that the base branch has too", old_advice, _SECTION_BYTES),
        _aside("Already ignored on the base branch", [_ignored(old) for old in report.ignored if not old.is_new]),
        _aside("Not checked on the base branch either", old_gaps),
        _aside("Assumed", [f"- {sentence_case(inline(each))}" for each in report.assumptions]),
        extent if leads else None,
    ]
    room = min(_CHANGES_BYTES, _MOST_BYTES - reserved - len(paragraphs(*opening, *closing).encode()))
    text = paragraphs(
        *opening, changes_section(report.changes, room - _TERMS_BYTES) if report.changes else None, *closing
    )
    terms = terms_in(" ".join(new_gaps))  # each finding explains its own
    return paragraphs(text, folded("Terms", "\n".join(f"- {each}" for each in terms)) if terms else None)


def _around_risks(findings: Sequence[Diagnostic], risks: str) -> list[str]:
    """What breaks comes first, and then what is risky, before warnings can bury it."""
    first = [each for each in findings if each.severity == "error" or each.chart_says]
    room = _FINDINGS_BYTES - len(risks.encode())
    above = listed(first, room * 3 // 4 if findings[len(first) :] else room).removeprefix("---\n\n")
    return [above, risks, listed(findings[len(first) :], room - len(above.encode()))]


def _advice(label: str, groups: Sequence[Sequence[Diagnostic]], room: int) -> Iterator[str]:
    for group in groups:
        lines = [f"- {span(f'{each.path}:{each.line}')}: {inline(each.message)}" for each in group]
        yield folded(f"{label}: {group[0].rule} ({len(group)})", bullets(lines, room // len(groups)))


def _gap(gap: Unchecked) -> str:
    return f"- {span(gap.path)}: {inline(gap.reason)}"


def _ignored(ignored: Ignored) -> str:
    return f"{in_brief(ignored.finding)}. Reason: {span(ignored.reason)}"


def _section(heading: str, lines: Sequence[str], lead: str = "") -> str | None:
    return paragraphs(f"### {heading} ({len(lines)})", lead, bullets(lines, _SECTION_BYTES)) if lines else None


def _aside(label: str, lines: Sequence[str]) -> str | None:
    """For what every pull request would repeat."""
    return folded(f"{label} ({len(lines)})", bullets(lines, _SECTION_BYTES)) if lines else None


def as_markdown(report: Report, basis: Basis | None = None) -> str:
    """The title and the summary as one document."""
    return paragraphs(f"## preflux: {title(report)}", summary(report), basis_section(basis, report))
