"""The result of `diff`."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from click import style

from bot.core.analysis.diff.changes import Change, Changes
from bot.core.analysis.report import Diagnostic, Unchecked
from bot.report.text.finding import diagnostic
from bot.report.text.quoting import SHOW_EXISTING, in_full, not_checked, titled_list
from bot.report.visible import for_a_log
from bot.report.wording import (
    RISK_LABELS,
    Wording,
    aside,
    count,
    diff_lines,
)

_ACTION_COLOURS = {"added": "green", "changed": "yellow", "orphaned": "magenta", "removed": "red"}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def changes_as_text(changes: Changes, refusals: Sequence[Diagnostic] = ()) -> str:
    """It leaves nothing out, since a terminal has no limit on size."""
    wording = Wording(changes, sys.maxsize)
    blocks = [
        *map(diagnostic, refusals),
        risks(changes),
        titled_list("versions", [in_full(wording.bump(each)) for each in changes.bumps]),
        *(_change(each, wording) for each in changes.objects),
        f"{in_full(wording.relabelled())}." if changes.relabelled else "",
        titled_list("not compared", [in_full(wording.remark(each)) for each in changes.unseen]),
        f"{in_full(wording.tally())}.",
    ]
    return "\n\n".join(filter(None, blocks))


def gaps_as_text(unchecked: Sequence[Unchecked], *, show_existing: bool) -> str:
    shown = [each for each in unchecked if show_existing or not each.is_preexisting]
    rest = count(len(unchecked) - len(shown), "part")
    old = f"Not rendered in the base either: {rest} ({SHOW_EXISTING})." if len(shown) < len(unchecked) else ""
    return "\n".join(filter(None, [not_checked(shown), old]))


def risks(changes: Changes) -> str:
    wording = Wording(changes, sys.maxsize)
    lines = [f"{style(RISK_LABELS[each.kind], 'yellow')}: {in_full(wording.risk(each))}" for each in changes.risks]
    return titled_list("risks", lines)


def _change(change: Change, wording: Wording) -> str:
    action = style(change.action, _ACTION_COLOURS[change.action], bold=True)
    lines = [f"{action} {style(in_full(each), bold=True)}" for each in wording.subjects(change)]
    lines += [in_full(words)] if (words := aside(change)) else []
    for line in diff_lines(change):
        # In a GitHub Actions log, `::` starts a command even after spaces.
        shown = for_a_log(line.expandtabs()) if not line.lstrip().startswith("::") else f"|{for_a_log(line[1:])}"
        lines.append(style(shown, _DIFF_COLOURS[line[0]]) if line[:1] in _DIFF_COLOURS else shown)
    return "\n".join(lines)
