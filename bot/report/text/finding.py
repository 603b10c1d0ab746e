"""One finding: in full, in the manner of rustc, or in one line."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import SequenceMatcher

from click import style
from msgspec.structs import replace

from bot.core.analysis.report import Deletion, Diagnostic, Excerpt, Hunk
from bot.core.message import Message
from bot.report.text.quoting import COLOURS, HELP, code, inline
from bot.report.visible import for_a_log
from bot.report.wording import (
    ignore_comment,
)


def diagnostic(finding: Diagnostic) -> str:
    ends = [hunk.line + len(hunk.new) for hunk in finding.fix.hunks] if finding.fix else []
    gone = finding.deletion
    width = len(str(max([finding.end_line, *ends, gone.line + len(gone.lines) if gone else 0])))
    head = style(f"{finding.severity}[{finding.rule}]", COLOURS[finding.severity], bold=True)
    head += style(f": {inline(finding.message)}", bold=True)
    shown = _deletion(gone, finding.label, width) if gone else _excerpt(finding, width)
    return "\n".join([head, *_chart_says(finding), *shown, *_notes(finding), *_help(finding, width)])


def one_line(finding: Diagnostic) -> str:
    return f"{for_a_log(finding.path)}:{finding.line}: {finding.severity}[{finding.rule}]: {inline(finding.message)}"


def _chart_says(finding: Diagnostic) -> Iterator[str]:
    if finding.chart_says:
        yield f"{style('the chart says', bold=True)}:"
        yield from (f"  > {for_a_log(line.expandtabs())}".rstrip() for line in finding.chart_says.split("\n"))


def _deletion(gone: Deletion, label: Message | None, width: int) -> Iterator[str]:
    gutter = _frame(f"{' ' * width} |")
    what = " (deleted)" if gone.is_whole_file else f":{gone.line} (as it was in the base)"
    yield from (f"{' ' * width}{_frame('-->')} {for_a_log(gone.path)}{what}", gutter)
    yield from _hunk(Hunk(gone.path, gone.line, gone.lines, ()), width)
    yield f"{gutter} {inline(label)}" if label else gutter


def _excerpt(finding: Diagnostic, width: int) -> Iterator[str]:
    gutter = _frame(f"{' ' * width} |")
    yield f"{' ' * width}{_frame('-->')} {for_a_log(finding.path)}:{finding.line}:{finding.column}"
    if finding.end_line == finding.end_column == 1:  # it is about the whole file, and not its first line
        finding = replace(finding, excerpt=Excerpt(1, ()))
    if finding.excerpt.lines:
        yield gutter
    for number, line in enumerate(finding.excerpt.lines, finding.excerpt.line):
        is_one_of_many = finding.line < finding.end_line and number >= finding.line
        mark = style(">", COLOURS[finding.severity], bold=True) if is_one_of_many else _frame("|")
        yield f"{_frame(f'{number:>{width}}')} {mark} {code(line)}".rstrip()
    label = inline(finding.label) if finding.label and not finding.chart_says else ""
    if finding.excerpt.lines and finding.line == finding.end_line:
        line = finding.excerpt.lines[-1]
        before, marked = code(line[: finding.column - 1]), code(line[finding.column - 1 : finding.end_column - 1])
        label = f"{' ' * len(before)}{'^' * max(1, len(marked))} {label}".rstrip()
    if label:
        yield f"{gutter} {style(label, COLOURS[finding.severity], bold=True)}"
    if finding.excerpt.lines:
        yield gutter


def _notes(finding: Diagnostic) -> Iterator[str]:
    note = style("note", bold=True)
    says = "" if finding.chart_says else finding.flux_says
    if finding.impact or says:
        yield f"{note}: {inline(finding.impact) if finding.impact else 'Flux would report'}"
    if says:
        yield f"      {for_a_log(says).lstrip(': ')}"
    yield from (f"{note}: {inline(each)}" for each in finding.notes)


def _help(finding: Diagnostic, width: int) -> Iterator[str]:
    if advice := finding.fix.title if finding.fix else finding.help:
        yield f"{HELP}: {inline(advice)}"
    for hunk in finding.fix.hunks if finding.fix else ():
        if hunk.path != finding.path:
            yield f"{' ' * width}{_frame('-->')} {for_a_log(hunk.path)}:{hunk.line}"
        yield from _hunk(hunk, width)
    yield from (f"{_frame(' ' * width + ' |')} {code(line)}" for line in finding.example.splitlines())
    if finding.deletion and finding.severity == "error" and (excuse := finding.excuse) and excuse.takes_comment:
        place = f"{for_a_log(finding.path)}:{finding.line}"
        yield f"{HELP}: if this is meant, write `{code(ignore_comment(excuse))}` above {place}"


def _hunk(hunk: Hunk, width: int) -> Iterator[str]:
    def rows(lines: tuple[str, ...], start: int, end: int, mark: str, colour: str | None) -> Iterator[str]:
        for at in range(start, end):
            yield f"{_frame(f'{hunk.line + at:>{width}}')} {style(f'{mark} {code(lines[at])}'.rstrip(), colour)}"

    for change, old_start, old_end, start, end in SequenceMatcher(None, hunk.old, hunk.new).get_opcodes():
        if change == "equal":
            yield from rows(hunk.new, start, end, "|", None)
        else:
            yield from rows(hunk.old, old_start, old_end, "-", "red")
            yield from rows(hunk.new, start, end, "+", "green")


def _frame(text: str) -> str:
    return style(text, "blue", bold=True)
