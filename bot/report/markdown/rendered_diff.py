"""The rendered diff, as a section of a summary."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from bot.core.analysis.diff.changes import DEFINITION, Affected, Change, Changes
from bot.core.memo import grouped
from bot.core.message import Message
from bot.report.markdown.quoting import block, fitting, folded, inline, paragraphs, shortened
from bot.report.visible import visible
from bot.report.wording import NO_RISKS, RISK_LABELS, Wording, aside, count, diff_lines

_MOST_NAMES = 8
_MOST_IN_VIEW = 6
_MOST_OF_A_RISK = 5
_MOST_LINES, _MOST_OF_A_DEFINITION = 40, 12
_LONGEST_LINE = 240
_MOST_NODES = 12
_LONGEST_NODE = 48
_FRAME_BYTES = 500


def risks_section(changes: Changes, room: int) -> str | None:
    """Each kind has its share of the room, so that many of one kind cannot hide another."""
    if not changes.risks:
        return NO_RISKS if changes.bumps else None
    wording, by_kind, lines = Wording(changes, _MOST_NAMES), grouped(changes.risks, lambda each: each.kind), []
    for kind, risks in by_kind.items():
        label = f"- **{RISK_LABELS[kind][0].upper()}{RISK_LABELS[kind][1:]}:**"
        items = [inline(wording.risk(each)) for each in risks[:_MOST_OF_A_RISK]]
        kept = list(fitting(items, (room - _FRAME_BYTES) // len(by_kind) - 100))
        if left_out := len(risks) - len(kept):
            kept.append(f"{left_out} {'more' if kept else 'did not fit'}")
        lines.append("\n  - ".join([label, *kept]) if kept[1:] else f"{label} {kept[0]}")
    return paragraphs("### Risks", "\n".join(lines))


def changes_section(changes: Changes, room: int) -> str | None:
    if not (changes.objects or changes.bumps or changes.relabelled or changes.unseen):
        return None
    wording, longer = Wording(changes, _MOST_NAMES), Wording(changes, _MOST_NAMES + 1)
    unseen = [each for each in changes.unseen if not each.is_unchecked]
    opening = [
        "### What changes",
        *(fitting([f"{inline(wording.tally())}."], room // 8) or ["Objects change on many clusters."]),
        _listed(map(wording.bump, changes.bumps), room // 6),
        "Not compared:" if unseen else None,
        _listed(map(wording.remark, unseen), room // 6),
        *fitting([_picture(changes.kustomizations)], room // 4),
    ]
    room -= len(paragraphs(*opening).encode()) + _FRAME_BYTES
    # Each entry takes more than 50 bytes, so the others need not be written.
    full = fitting([_entry(each, wording) for each in changes.objects[: room // 50]], room * 3 // 4)
    rest = changes.objects[len(full) :]
    room -= len(paragraphs(*full).encode())
    brief = fitting([f"- {_heading(each, wording, '; ')}" for each in rest[: room // 20]], room)
    left_out = f"The lines of {count(len(rest), 'change')} did not fit" if rest else ""
    left_out += f", and {len(rest) - len(brief)} of those are not listed" if len(brief) < len(rest) else ""
    if not left_out and any(wording.subjects(each) != longer.subjects(each) for each in changes.objects):
        left_out = "Long lists of names are cut short"
    hidden = paragraphs(*full[_MOST_IN_VIEW:], "\n".join(brief))
    more = len(full[_MOST_IN_VIEW:]) + len(brief)
    return paragraphs(
        *opening,
        *full[:_MOST_IN_VIEW],
        folded(count(more, "more change"), hidden) if hidden else None,
        f"{inline(wording.relabelled())}." if changes.relabelled else None,
        f"{left_out}." if left_out else None,
    )


def _listed(items: Iterable[Message], room: int) -> str:
    lines = [f"- {inline(each)}" for each in items]
    kept = fitting(lines[:_MOST_LINES], room)
    return "\n".join([*kept, *([f"- {len(lines) - len(kept)} more"] if kept != lines else [])])


def _entry(change: Change, wording: Wording) -> str:
    lines = list(diff_lines(change))
    is_definition = change.subjects[0].kind == DEFINITION
    kept = [shortened(line, _LONGEST_LINE) for line in lines[: _MOST_OF_A_DEFINITION if is_definition else _MOST_LINES]]
    return paragraphs(
        _heading(change, wording, "\n- "),
        inline(words) if (words := aside(change)) else None,
        # A line break in a key must not start a line of the diff.
        block("\n".join(line.replace("\n", "\\n") for line in kept), "diff") if kept else None,
        f"{count(len(lines) - len(kept), 'more line')} did not fit." if len(kept) < len(lines) else None,
    )


def _heading(change: Change, wording: Wording, separator: str) -> str:
    subjects = list(map(inline, wording.subjects(change)))
    lead = separator if len(subjects) > 1 and "\n" in separator else " "
    return f"**{change.action.capitalize()}**{lead}{separator.join(subjects)}"


def _picture(affected: Sequence[Affected]) -> str:
    if len(affected) < 2:
        return ""
    numbers = {each.name: number for number, each in enumerate(affected[:_MOST_NODES])}
    lines = ["flowchart LR"]
    for number, each in enumerate(affected[:_MOST_NODES]):
        lines.append(f'  k{number}["{_label(each.name)}<br>{count(each.objects, "object")}"]')
        lines += [f"  k{numbers[name]} --> k{number}" for name in each.after if name in numbers]
    if rest := affected[_MOST_NODES:]:
        lines.append(f'  rest(["{count(len(rest), "more Kustomization")}"])')
    return "\n".join(["```mermaid", *lines, "```"])


def _label(name: str) -> str:
    """Mermaid reads its own syntax, Markdown and HTML in a label, but none of them in a character's code."""
    short = name if len(name) <= _LONGEST_NODE else f"…{name[-_LONGEST_NODE:]}"
    return re.sub(r"[^A-Za-z0-9/-]", lambda found: f"#{ord(found[0])};", visible(short))
