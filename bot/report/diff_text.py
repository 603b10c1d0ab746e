"""The rendered diff for a terminal. It leaves nothing out."""

from __future__ import annotations

import sys

from click import style

from bot.core.analysis.diff.changes import Change, Changes
from bot.core.message import Message
from bot.report.change_words import Wording, diff_lines, staying
from bot.report.text import titled_list
from bot.report.visible import for_a_log

_ACTION_COLOURS = {"added": "green", "changed": "yellow", "orphaned": "magenta", "removed": "red"}
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def changes_as_text(changes: Changes) -> str:
    wording = Wording(changes, sys.maxsize)
    blocks = [
        titled_list("versions", [_words(wording.bump(each)) for each in changes.bumps]),
        *(_change(each, wording) for each in changes.objects),
        f"{_words(wording.relabelled())}." if changes.relabelled else "",
        titled_list("not compared", [_words(wording.remark(each)) for each in changes.unseen]),
        f"{_words(wording.tally())}.",
    ]
    return "\n\n".join(filter(None, blocks))


def _change(change: Change, wording: Wording) -> str:
    action = style(change.action, _ACTION_COLOURS[change.action], bold=True)
    lines = [f"{action} {style(_words(each), bold=True)}" for each in wording.subjects(change)]
    lines += [_words(staying(change.why_it_stays))] if change.why_it_stays else []
    for line in diff_lines(change):
        # In a GitHub Actions log, `::` starts a command even after spaces.
        shown = for_a_log(line.expandtabs()) if not line.lstrip().startswith("::") else f"|{for_a_log(line[1:])}"
        lines.append(style(shown, _COLOURS[line[0]]) if line[:1] in _COLOURS else shown)
    return "\n".join(lines)


def _words(message: Message) -> str:
    return for_a_log(str(message))
