"""Plans how a check run ends."""

from __future__ import annotations

from bot.core.analysis.report import Diagnostic, Report
from bot.github.check_runs import CheckRun
from bot.github.writes import Annotation, Conclusion, UpdateCheck
from bot.report.markdown.finding import sentence_case
from bot.report.markdown.quoting import block, paragraphs, shortened
from bot.report.markdown.summary import summary, title
from bot.report.visible import visible

MOST_ANNOTATIONS = 1000
_BATCH = 50
_MESSAGE_CHARACTERS = 10_000


def plan_verdict(report: Report, run: CheckRun) -> list[UpdateCheck]:
    """The last write completes the run. Annotations that an earlier attempt sent are not sent again."""
    capped = len(report.findings) > MOST_ANNOTATIONS
    text = paragraphs([summary(report), f"Only the first {MOST_ANNOTATIONS} findings are annotated." if capped else ""])
    unsent = tuple(map(_annotation, report.findings[run.annotation_count : MOST_ANNOTATIONS]))
    *earlier, last = [unsent[start : start + _BATCH] for start in range(0, len(unsent), _BATCH)] or [()]
    return [
        *(UpdateCheck(run.id, title(report), text, batch) for batch in earlier),
        UpdateCheck(run.id, title(report), text, last, _conclusion(report)),
    ]


def plan_failure(reason: str, run: CheckRun) -> UpdateCheck:
    """Not `neutral`, which would let an unexamined change through a required check."""
    text = [
        "preflux itself failed, so this change was not examined.",
        block(reason, "text"),
        "Choose **Re-run** to try again. The server's log has the details.",
    ]
    return UpdateCheck(run.id, "preflux could not finish", paragraphs(text), conclusion="failure")


def plan_cancellation(run: CheckRun) -> UpdateCheck:
    text = "The pull request was closed, or a newer run took this one's place."
    return UpdateCheck(run.id, "No longer needed", text, conclusion="cancelled")


def _conclusion(report: Report) -> Conclusion:
    if report.errors:
        return "failure"
    return "neutral" if report.coverage and report.coverage.changed and not report.coverage.checked else "success"


def _annotation(finding: Diagnostic) -> Annotation:
    remedy = finding.fix.title if finding.fix else finding.help
    lines = [sentence_case(str(words)) for words in (finding.message, finding.impact, *finding.notes, remedy) if words]
    if finding.flux_says:
        lines.append(f"Flux would report: {finding.flux_says}")
    return Annotation(
        visible(finding.path),
        finding.line,
        finding.end_line,
        "failure" if finding.severity == "error" else "warning",
        finding.rule,
        shortened("\n".join(map(visible, lines)), _MESSAGE_CHARACTERS),
    )
