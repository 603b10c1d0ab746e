"""What decides a check's conclusion besides its findings, and how the check says so."""

from __future__ import annotations

from dataclasses import dataclass

from bot.core.analysis.report import Report
from bot.github.state.emergency import Label
from bot.github.state.pulls import EMERGENCY_LABEL
from bot.report.markdown.quoting import span
from bot.report.visible import visible

SHARED_HEAD_TITLE = "The same commit fails in"


@dataclass(frozen=True)
class CheckPolicy:
    is_advisory: bool = False
    label: Label | None = None
    fails_in: int | None = None
    """Another pull request with the same head, which a pass here would pass too."""
    may_commit: bool = False

    @property
    def is_waived(self) -> bool:
        return self.label is not None and self.label.passes

    def blocks(self, report: Report) -> bool:
        is_bad = bool(report.errors) or report.lost_every_cluster
        return bool(self.fails_in) or (is_bad and not self.is_advisory and not self.is_waived)

    def title(self, plain: str) -> str:
        if self.fails_in:
            return f"{SHARED_HEAD_TITLE} #{self.fails_in} · {plain}"
        if self.label and self.label.passes:
            return f"Emergency pass by {visible(self.label.setter)} · {plain}"
        return f"Advisory · {plain}" if self.is_advisory else plain

    def remarks(self) -> list[str]:
        said = [_remark_on(self.label)] if self.label else []
        if self.fails_in:
            said.append(
                f"**This commit is also the head of #{self.fails_in}, where it fails.** GitHub keeps one verdict for a"
                " commit, so this check fails too. Push a commit here, or close that one and choose **Re-run**."
            )
        elif self.is_advisory:
            said.append("**This check is advisory:** `.preflux.yaml` has `advisory: true`, so errors do not block.")
        return said


def _remark_on(label: Label) -> str:
    name, setter = f"`{EMERGENCY_LABEL}`", span(label.setter) if label.setter else "someone unknown"
    match label.flaw:
        case None:
            return (
                f"**Passed in an emergency:** {setter} set the label {name}, so nothing below blocks this commit."
                " The label does not pass a later push. Remove it to restore the verdict."
            )
        case "untraced":
            return f"**The label {name} does not count:** GitHub does not show who set it. Remove it and set it again."
        case "no access":
            return f"**The label {name} does not count:** it was set by {setter}, and that takes write access."
        case "other head":
            return (
                f"**The label {name} does not count:** {setter} set it before preflux saw this commit."
                " To pass this one, remove the label and set it again."
            )
