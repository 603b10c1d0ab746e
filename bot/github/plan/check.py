"""Plans how a check run ends, and what it says once its "Apply fixes" button has been pressed."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from bot.core.analysis.report import Diagnostic, ProvedFix, Report
from bot.github.state.check_runs import NOT_EXAMINED_YET, CheckRun
from bot.github.state.pulls import EMERGENCY_LABEL, Label
from bot.report.advice import to_annotate
from bot.report.markdown.basis import BaseMove, Basis, basis_section, blame
from bot.report.markdown.explanation import emergency_pass
from bot.report.markdown.quoting import block, paragraphs, shortened, span
from bot.report.markdown.summary import summary, title
from bot.report.visible import visible
from bot.report.wording import annotated_place, count, plain

Conclusion = Literal["success", "neutral", "failure", "cancelled"]


class Annotation(Struct, frozen=True):
    """The fields have GitHub's names, and hold plain text."""

    path: str
    start_line: int
    end_line: int
    annotation_level: Literal["failure", "warning"]
    title: str
    message: str


class Button(Struct, frozen=True):
    """The fields have GitHub's names, and at most 20, 40 and 20 characters."""

    label: str
    description: str
    identifier: str


class UpdateCheck(Struct, frozen=True):
    id: int
    title: str
    summary: str
    annotations: tuple[Annotation, ...] = ()
    """GitHub adds them to those that the run has."""
    conclusion: Conclusion | None = None
    """It completes the run, for good."""
    buttons: tuple[Button, ...] | None = None
    """They replace those that the run has."""


APPLY_FIXES = Button("Apply fixes", "Commit every proved fix to this branch", "apply-fixes")

_MARKER = "<!-- preflux:fixes -->\n"
_EARLIER_ANSWER = re.compile(rf"\A{_MARKER}.*\n\n")
_APPLIED = "**Fixes applied**"
SHARED_HEAD_TITLE = "The same commit fails in"
MOST_ANNOTATIONS = 1000
_BATCH = 50
_MESSAGE_CHARACTERS = 10_000


class CheckPolicy(Struct, frozen=True):
    """What decides a check's conclusion besides its findings, and how the check says so."""

    is_advisory: bool = False
    label: Label | None = None
    fails_in: int | None = None
    """Another pull request with the same head, which a pass here would pass too."""
    may_commit: bool = False
    basis: Basis | None = None
    broken_by: BaseMove | None = None

    @property
    def is_waived(self) -> bool:
        return self.label is not None and self.label.passes

    def blocks(self, report: Report) -> bool:
        return bool(self.fails_in) or (report.fails and not self.is_advisory and not self.is_waived)

    def title(self, result: str) -> str:
        if self.fails_in:
            return f"{SHARED_HEAD_TITLE} #{self.fails_in} · {result}"
        if self.label and self.label.passes:
            return f"Emergency pass by {visible(self.label.setter)} · {result}"
        return f"Advisory · {result}" if self.is_advisory else result

    def way_past(self) -> str | None:
        """For a check that blocks. Only a pull request has labels."""
        is_offered = self.basis and self.basis.merged_into and not self.label
        return f"### If this cannot wait\n\n{emergency_pass(EMERGENCY_LABEL)}" if is_offered else None

    def remarks(self) -> list[str]:
        said = [blame(self.broken_by)] if self.broken_by else []
        said += [_remark_on(self.label)] if self.label else []
        if self.fails_in:
            said.append(
                f"**This commit is also the head of #{self.fails_in}, where it fails.** GitHub keeps one verdict for a"
                " commit, so this check fails too. Push a commit here, or close that one and choose **Re-run**."
            )
        elif self.is_advisory:
            said.append("**This check is advisory:** `.preflux.yaml` has `advisory: true`, so errors do not block.")
        return said


def plan_verdict(report: Report, run: CheckRun, policy: CheckPolicy) -> list[UpdateCheck]:
    """The last write completes the run. Annotations that an earlier attempt sent are not sent again."""
    fixes = [finding.fix for finding in report.findings if finding.fix] if policy.may_commit else []
    fixes = [fix for fix in fixes if all(is_writable(hunk.path) for hunk in fix.hunks)]
    annotated = list(filter(annotated_place, to_annotate(report)))
    parts = [
        *policy.remarks(),
        None if report.coverage else "There is no commit before this one to compare with, so every fault is listed.",
        _offer(fixes) if fixes else None,
    ]
    closing = [
        f"Only the first {MOST_ANNOTATIONS} findings are annotated." if annotated[MOST_ANNOTATIONS:] else None,
        policy.way_past() if policy.blocks(report) and not policy.fails_in else None,
        basis_section(policy.basis, report),
    ]
    body = summary(report, reserved=len(paragraphs(*parts, *closing).encode()))
    heading, text = policy.title(title(report)), paragraphs(*parts, body, *closing)
    unsent = tuple(map(_annotation, annotated[run.annotations_count : MOST_ANNOTATIONS]))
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
        "Choose **Re-run** to try again. If that fails too, tell whoever runs preflux: its log has the details.",
        policy.way_past(),
        basis_section(policy.basis, None),
    ]
    conclusion: Conclusion = "neutral" if policy.is_waived else "failure"
    return UpdateCheck(run.id, policy.title("preflux could not finish"), paragraphs(*text), conclusion=conclusion)


def plan_early_pass(run: CheckRun, policy: CheckPolicy) -> UpdateCheck:
    """The emergency may be that the analysis hangs. GitHub lets a completed run take its findings later."""
    text = [*policy.remarks(), "The findings will be listed here when the analysis ends."]
    return UpdateCheck(run.id, policy.title(NOT_EXAMINED_YET), paragraphs(*text), conclusion="neutral")


def plan_cancellation(run: CheckRun) -> UpdateCheck:
    text = "The pull request was closed or left the merge queue, or a newer run took this one's place."
    return UpdateCheck(run.id, "No longer needed", text, conclusion="cancelled")


def _conclusion(report: Report, policy: CheckPolicy) -> Conclusion:
    """`neutral` passes a required check, and is not green."""
    if policy.blocks(report):
        return "failure"
    return "neutral" if report.fails or report.is_unexamined else "success"


def _offer(fixes: Sequence[ProvedFix]) -> str:
    guesses = sum(not fix.safe for fix in fixes)
    caution = f" That includes a good guess for {guesses}: read the patches first." if guesses else ""
    return f"**{APPLY_FIXES.label}** commits the fixes for {count(len(fixes), 'finding')} to this branch.{caution}"


def _annotation(finding: Diagnostic) -> Annotation:
    place = annotated_place(finding)
    assert place
    level: Literal["failure", "warning"] = "failure" if finding.severity == "error" else "warning"
    message = shortened(plain(finding), _MESSAGE_CHARACTERS)
    return Annotation(visible(place[0]), *place[1:], level, finding.rule, message)


def _remark_on(label: Label) -> str:
    name, setter = f"`{EMERGENCY_LABEL}`", span(label.setter) if label.setter else "someone unknown"
    if label.flaw is None:
        return (
            f"**Passed in an emergency:** {setter} set the label {name}, so nothing below blocks this commit."
            " The label does not pass a later push. Remove it to restore the verdict."
        )
    reasons = {
        "untraced": "GitHub does not show who set it. Remove it and set it again.",
        "no access": f"it was set by {setter}, and that takes write access.",
        "other head": f"{setter} set it before preflux saw this commit."
        " To pass this one, remove the label and set it again.",
    }
    return f"**The label {name} does not count:** {reasons[label.flaw]}"


class Answer(Struct, frozen=True):
    text: str
    """One line of Markdown."""
    keeps_button: bool = False


def is_writable(path: str) -> bool:
    """A workflow needs a permission that the App never has, and JSON cannot spell a name that is not UTF-8."""
    return not path.startswith(".github/workflows/") and path.encode(errors="replace").decode() == path


def applied(commit: str, left_out: int = 0) -> Answer:
    rest = f" The App may not write {count(left_out, 'more file')}: make those edits by hand." if left_out else ""
    return Answer(f"{_APPLIED} in {commit}.{rest}")


def not_applied(reason: str, *, may_retry: bool = False) -> Answer:
    return Answer(f"**No fixes were applied:** {reason}", may_retry)


def plan_answer(answer: Answer, run: CheckRun) -> UpdateCheck:
    """It stands first in the summary, in place of an earlier answer. That the fixes were applied stays true."""
    if run.summary.startswith(_MARKER + _APPLIED):
        return UpdateCheck(run.id, run.title, run.summary, buttons=())
    summary = f"{_MARKER}{answer.text}\n\n{_EARLIER_ANSWER.sub('', run.summary)}"
    return UpdateCheck(run.id, run.title, summary, buttons=(APPLY_FIXES,) if answer.keeps_button else ())
