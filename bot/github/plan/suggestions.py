"""Cuts a fix into suggestions that GitHub's page will commit."""

from __future__ import annotations

from dataclasses import dataclass
from difflib import SequenceMatcher

from bot.core.analysis.report import Hunk, ProvedFix
from bot.github.state.diff import Diff, Lines
from bot.report.markdown.quoting import suggestion


@dataclass(frozen=True)
class Suggestion:
    lines: Lines
    block: str


def suggestions_for(fix: ProvedFix | None, diff: Diff) -> list[Suggestion]:
    """All of the fix or nothing. It takes several where deleted lines lie within it: no suggestion may span those."""
    # A fix was proved whole, and of suggestions far from each other a reader could miss one.
    if not fix or fix.masked or len(fix.hunks) != 1:
        return []
    [hunk] = fix.hunks
    if not hunk.old or not suggestion(hunk.new):
        return []
    replacements = dict(enumerate(_replacements(hunk), hunk.line))
    runs: list[Lines] = []
    for line, old in enumerate(hunk.old, hunk.line):
        if replacements[line] == [old]:
            continue
        if runs and not diff.deletes_within(joined := Lines(hunk.path, runs[-1].first, line)):
            runs[-1] = joined
        else:
            runs.append(Lines(hunk.path, line, line))
    return [
        Suggestion(run, block)
        for run in runs
        if (block := suggestion([new for line in range(run.first, run.last + 1) for new in replacements[line]]))
    ]


def _replacements(hunk: Hunk) -> list[list[str]]:
    """What each old line becomes. Together they are the new lines."""
    if len(hunk.old) == len(hunk.new):
        return [[line] for line in hunk.new]
    becomes: list[list[str]] = [[] for _ in hunk.old]
    for _, start, end, new_start, new_end in SequenceMatcher(None, hunk.old, hunk.new).get_opcodes():
        for at, line in enumerate(hunk.new[new_start:new_end], start):
            becomes[max(min(at, end - 1), 0)].append(line)
    return becomes
