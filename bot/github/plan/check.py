"""Plans how a check run ends."""

from __future__ import annotations

from collections.abc import Sequence

from bot.core.analysis.report import Diagnostic, ProvedFix, Report
from bot.github.plan.button import APPLY_FIXES, is_writable
from bot.github.plan.check_policy import CheckPolicy
from bot.github.plan.writes import Annotation, Conclusion, UpdateCheck
from bot.github.state.check_runs import NOT_EXAMINED_YET, CheckRun
from bot.report.markdown.finding import sentence_case
from bot.report.markdown.quoting import block, paragraphs, shortened
from bot.report.markdown.summary import summary, title
from bot.report.visible import visible
from bot.report.wording import count

MOST_ANNOTATIONS = 1000
_BATCH = 50
_MESSAGE_CHARACTERS = 10_000


def plan_verdict(report: Report, run: CheckRun, policy: CheckPolicy) -> list[UpdateCheck]:
    """The last write completes the run. Annotations that an earlier attempt sent are not sent again."""
    fixes = [finding.fix for finding in report.findings if finding.fix] if policy.may_commit else []
    fixes = [fix for fix in fixes if all(is_writable(hunk.path) for hunk in fix.hunks)]
    parts = [
        *policy.remarks(),
        None if report.coverage else "There is no commit before this one to compare with, so every fault is listed.",
        _offer(fixes) if fixes else None,
        summary(report),
        f"Only the first {MOST_ANNOTATIONS} findings are annotated." if report.findings[MOST_ANNOTATIONS:] else None,
    ]
    heading, text = policy.title(title(report)), paragraphs(parts)
    unsent = tuple(map(_annotation, report.findings[run.annotation_count : MOST_ANNOTATIONS]))
    *earlier, last = [unsent[start : start + _BATCH] for start in range(0, len(unsent), _BATCH)] or [()]
    return [
        *(UpdateCheck(run.id, heading, text, batch) for batch in earlier),
        UpdateCheck(run.id, heading, text, last, _conclusion(report, policy), (APPLY_FIXES,) if fixes else None),
    ]


def plan_failure(reason: str, run: CheckRun, policy: CheckPolicy) -> UpdateCheck:
    """`neutral` would let an unexamined change through a required check, which only the emergency label may do."""
    text = [
        *policy.remarks(),
        "preflux itself failed, so this change was not examined.",
        block(reason, "text"),
        "Choose **Re-run** to try again. The server's log has the details.",
    ]
    conclusion: Conclusion = "neutral" if policy.is_waived else "failure"
    return UpdateCheck(run.id, policy.title("preflux could not finish"), paragraphs(text), conclusion=conclusion)


def plan_early_pass(run: CheckRun, policy: CheckPolicy) -> UpdateCheck:
    """The emergency may be that the analysis hangs. GitHub lets a completed run take its findings later."""
    text = [*policy.remarks(), "The findings will be listed here when the analysis ends."]
    return UpdateCheck(run.id, policy.title(NOT_EXAMINED_YET), paragraphs(text), conclusion="neutral")


def plan_cancellation(run: CheckRun) -> UpdateCheck:
    text = "The pull request was closed or left the merge queue, or a newer run took this one's place."
    return UpdateCheck(run.id, "No longer needed", text, conclusion="cancelled")


def _conclusion(report: Report, policy: CheckPolicy) -> Conclusion:
    """`neutral` passes a required check, and is not green."""
    if policy.blocks(report):
        return "failure"
    return "neutral" if report.errors or report.is_unexamined or report.lost_every_cluster else "success"


def _offer(fixes: Sequence[ProvedFix]) -> str:
    guesses = sum(not fix.safe for fix in fixes)
    caution = f" That includes a good guess for {guesses}: read the patches first." if guesses else ""
    return f"**{APPLY_FIXES.label}** commits the fixes for {count(len(fixes), 'finding')} to this branch.{caution}"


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
