"""One finding: in full, or as a line of a list."""

from __future__ import annotations

from collections.abc import Sequence

from bot.core.analysis.report import Deletion, Diagnostic, ProvedFix
from bot.core.message import Message
from bot.report.markdown.explanation import explanation, ways_past
from bot.report.markdown.quoting import block, fitting, folded, inline, paragraphs, span
from bot.report.wording import count, detail, removal, sentence_case

_MOST_BYTES = 50_000
_MOST_IN_FULL = 20


def in_full(
    finding: Diagnostic, *, suggestion: str | None = None, parts: int = 1, placed: bool = False, label: str = ""
) -> str:
    """`suggestion`, the first of `parts`, is shown in place of the patch. `placed` leaves out the file and line.

    `label` is the emergency label, where that counts.
    """
    advice = [finding.help and _sentence(finding.help), finding.example and block(finding.example, "yaml")]
    sections = [
        " ".join([f"**{_sentence(finding.message)}**", *map(_sentence, filter(None, [finding.impact]))]),
        finding.chart_says and f"The chart says:\n\n{block(finding.chart_says, 'text')}",
        _removed(finding.deletion) if finding.deletion else _at(finding, placed=placed),
        " ".join(map(_sentence, finding.notes)),
        *(_fix(finding.fix, suggestion, parts) if finding.fix else advice),
        folded("Why it matters", explanation(finding)),
        folded("If preflux is wrong", ways_past(finding, label)),
    ]
    present = [section for section in sections if section]
    kept = fitting(present, _MOST_BYTES)
    # Whether an error blocks is for the check to say: it may be advisory.
    effect = "an error" if finding.severity == "error" else "a warning: does not block the merge"
    cut = "The rest did not fit." if len(kept) < len(present) else None
    return paragraphs(*kept, cut, f"<sub>{finding.rule} · {effect}</sub>")


def later_part(finding: Diagnostic, suggestion: str, number: int, parts: int) -> str:
    """For a fix that takes several suggestions. The first stands in the finding's full text."""
    return paragraphs(f"**{_sentence(finding.message)}**", suggestion, _part(number, parts))


def in_brief(finding: Diagnostic) -> str:
    says = f". The chart says {span(finding.chart_says)}" if finding.chart_says else ""
    place = f"in {span(finding.deletion.path)}" if finding.deletion else f"at {_place(finding)}"
    return f"- {finding.severity} {place}: {inline(finding.message)}{says} ({finding.rule})"


def listed(findings: Sequence[Diagnostic], room: int, label: str = "") -> str:
    """The first in full, then a line each, then a count, within `room` bytes."""
    full = fitting([f"---\n\n{in_full(finding, label=label)}" for finding in findings[:_MOST_IN_FULL]], room * 2 // 3)
    rest = [in_brief(finding) for finding in findings[len(full) :]]
    return paragraphs(*full, "---" if full and rest else None, bullets(rest, room - len(paragraphs(*full).encode())))


def bullets(lines: Sequence[str], room: int) -> str:
    kept = fitting(lines, room)
    left_out = len(lines) - len(kept)
    return paragraphs("\n".join(kept), f"{left_out} more did not fit." if left_out else "")


def tally(findings: Sequence[Diagnostic]) -> str:
    """Such as "2 errors and 1 warning"."""
    counts = {severity: sum(finding.severity == severity for finding in findings) for severity in ("error", "warning")}
    return " and ".join(count(number, severity) for severity, number in counts.items() if number)


def _sentence(words: Message) -> str:
    return sentence_case(inline(words))


def _fix(fix: ProvedFix, suggestion: str | None, parts: int) -> list[str]:
    remarks = ["preflux tried this change: it clears the finding and brings no new one."]
    if parts > 1:
        remarks.insert(0, _part(1, parts))
    if not fix.safe:
        remarks.append("It is a good guess: confirm that it is what you meant.")
    if fix.masked:
        remarks.append("A Secret's value is shown as `***`: keep the real one when you make the edit.")
    return [_sentence(fix.title).removesuffix(".") + ":", suggestion or block(fix.patch, "diff"), " ".join(remarks)]


def _part(number: int, parts: int) -> str:
    return f"This is part {number} of {parts} of the fix: add all to one batch, and commit that."


def _removed(deletion: Deletion) -> str:
    lines = "\n".join(f"-{line}" for line in deletion.lines)
    return paragraphs(_sentence(removal(deletion)), lines and block(lines, "diff"))


def _at(finding: Diagnostic, *, placed: bool) -> str | None:
    if label := detail(finding):
        return sentence_case(f"At {'this line' if placed else _place(finding)}: {inline(label)}")
    return None if placed else f"At {_place(finding)}."


def _place(finding: Diagnostic) -> str:
    return span(f"{finding.path}:{finding.line}")
