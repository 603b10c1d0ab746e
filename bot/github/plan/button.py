"""The "Apply fixes" button: which files it may write, and what the check says once it has been pressed."""

from __future__ import annotations

import re
from dataclasses import dataclass

from bot.github.plan.writes import Button, UpdateCheck
from bot.github.state.check_runs import CheckRun
from bot.report.wording import count

APPLY_FIXES = Button("Apply fixes", "Commit every proved fix to this branch", "apply-fixes")

_MARKER = "<!-- preflux:fixes -->\n"
_EARLIER_ANSWER = re.compile(rf"\A{_MARKER}.*\n\n")
_APPLIED = "**Fixes applied**"


@dataclass(frozen=True)
class Answer:
    text: str
    """One line of Markdown."""
    keeps_button: bool = False


def is_writable(path: str) -> bool:
    """A workflow needs a permission that the App never has, and JSON cannot spell a name that is not UTF-8."""
    return not path.startswith(".github/workflows/") and path.encode(errors="replace").decode() == path


def applied(commit: str, left_out: int = 0) -> Answer:
    rest = f" The App may not write {count(left_out, 'more file')}; `preflux fix --unsafe` can." if left_out else ""
    return Answer(f"{_APPLIED} in {commit}.{rest}")


def not_applied(reason: str, *, may_retry: bool = False) -> Answer:
    return Answer(f"**No fixes were applied:** {reason}", may_retry)


def plan_answer(answer: Answer, run: CheckRun) -> UpdateCheck:
    """It stands first in the summary, in place of an earlier answer. That the fixes were applied stays true."""
    if run.summary.startswith(_MARKER + _APPLIED):
        return UpdateCheck(run.id, run.title, run.summary, buttons=())
    summary = f"{_MARKER}{answer.text}\n\n{_EARLIER_ANSWER.sub('', run.summary)}"
    return UpdateCheck(run.id, run.title, summary, buttons=(APPLY_FIXES,) if answer.keeps_button else ())
