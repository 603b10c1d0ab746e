"""Each command's result for a terminal. Colours are ANSI codes, which `click.echo` drops from a pipe."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import chain
from textwrap import shorten
from typing import TYPE_CHECKING

from click import style
from msgspec import Struct
from msgspec.structs import replace

from bot.core.analysis.diff.changes import Change, Changes
from bot.core.analysis.report import Deletion, Diagnostic, Excerpt, Hunk, NotInGit, Report, Unchecked
from bot.core.memo import grouped
from bot.core.message import Message
from bot.core.settings.model import FILE_NAME
from bot.report.advice import advice_apart, group_advice
from bot.report.paths import path_under
from bot.report.visible import for_a_log
from bot.report.wording import (
    RISK_LABELS,
    Wording,
    aside,
    checked_objects,
    count,
    diff_lines,
    entry_points,
    headline,
    ignore_comment,
    known_risks,
    shortfall,
)

if TYPE_CHECKING:
    from bot.core.commands.doctor.observation import Section

_COLOURS = {"error": "red", "warning": "yellow", "ok": "green", "note": "yellow", "mend": "red"}
_ACTION_COLOURS = {"added": "green", "changed": "yellow", "orphaned": "magenta", "removed": "red"}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_HELP = style("help", "cyan", bold=True)
_LONGEST_LINE = 200
_PLACES_OF_ADVICE = 3
_MOST_TO_ADD = 10
_NARROWEST_HEADLINE = 30
_SHOW_EXISTING = "`--show-existing` lists them"


class Basis(Struct, frozen=True):
    """What the command line asked to have checked."""

    head: str = "the work tree"
    base: str | None = None
    """As it was typed."""
    base_commit: str = ""
    has_organisation: bool = False
    arguments: tuple[str, ...] = ()
    """PATH, and the options that `fix` needs to find the same faults."""
    is_commit: bool = False


def as_text(
    report: Report, *, show_advice: bool = False, show_existing: bool = False, basis: Basis | None = None
) -> str:
    """With a base, what that has too is only counted, unless `show_existing`. Its advice shows with `show_advice`."""
    findings, advice = advice_apart(report)
    if show_advice:
        findings, advice = [*findings, *chain(*advice)], ()
    ignored = [each for each in report.ignored if each.is_new or show_existing]
    assumed = [each for each in report.assumptions if each not in report.old_assumptions or show_existing]
    lists = [
        _risks(report.changes) if report.changes and known_risks(report) else "",
        *map(_advice, advice),
        _existing(report.existing, show_advice=show_advice, show_existing=show_existing),
        titled_list("ignored", [f"{one_line(each.finding)} ({_code(each.reason)})" for each in ignored]),
        not_checked([each for each in report.unchecked if show_existing or not each.is_preexisting]),
        titled_list("assumed", [_words(each) for each in assumed]),
        titled_list("changes to the settings", [_words(each) for each in report.settings_changes]),
    ]
    ending = [
        _way_past(report),
        "" if show_existing else _also_in_base(report),
        _based_on(basis, report) if basis else "",
    ]
    ending.append(_last_line(report, basis or Basis(base="BASE" if report.coverage else None)))
    return "\n\n".join(filter(None, [*map(diagnostic, findings), *lists, "\n".join(filter(None, ending))]))


def _way_past(report: Report) -> str:
    """The first error serves as an example. A deletion says its own, since nothing else shows where."""
    for each in report.errors:
        if each.excuse and each.excuse.takes_comment and not each.deletion:
            return f"If preflux is wrong, write a comment above the line: `{_code(ignore_comment(each.excuse))}`."
    return ""


def _existing(findings: Sequence[Diagnostic], *, show_advice: bool, show_existing: bool) -> str:
    listed = [each for each in findings if show_existing or (show_advice and each.is_advice)]
    single, groups = (listed, ()) if show_advice else group_advice(listed)
    counts = [f"advice from {each[0].rule} in {len(each)} places (`--show-advice` lists them)" for each in groups]
    return titled_list("already in the base, so not blocking", [*map(one_line, single), *counts])


def _also_in_base(report: Report) -> str:
    errors = sum(each.severity == "error" for each in report.existing)
    numbers = [
        (errors, "error", ""),
        (len(report.existing) - errors, "warning", ""),
        (sum(not each.is_new for each in report.ignored), "ignored finding", ""),
        (sum(each.is_preexisting for each in report.unchecked), "part not checked", "parts not checked"),
        (len(report.old_assumptions.intersection(report.assumptions)), "assumption", ""),
    ]
    parts = ", ".join(count(*each) for each in numbers if each[0])
    return parts and f"Already in the base: {parts} ({_SHOW_EXISTING})."


def _based_on(basis: Basis, report: Report) -> str:
    own = [FILE_NAME if basis.base is None else f"its {FILE_NAME}"] if report.settings_files else []
    settings = " and ".join([*own, *["the organisation's settings"] * basis.has_organisation]) or "the default settings"
    if basis.base is None:
        return f"Based on {basis.head}, with {settings}."
    named = "" if basis.base_commit.startswith(basis.base) else f"`{_code(basis.base)}` at "
    return f"Based on {basis.head} against {named}{basis.base_commit[:8]}, with {settings}."


def not_in_git(files: Sequence[NotInGit], root: str, *, is_elsewhere: bool) -> str:
    """`root` is the way to the repository's root. If preflux was run `is_elsewhere`, Git must be sent there."""
    blocks, git = [], for_a_log(shlex.join(["git", "-C", root])) if is_elsewhere else "git"
    for (is_ignored, is_checked), alike in grouped(files, lambda each: (each.is_ignored, each.is_checked)).items():
        paths = [path_under("" if is_elsewhere else root, each.path) for each in alike]
        words = for_a_log(shlex.join(f"./{it}" if it.startswith(("-", ":")) else it for it in paths[:_MOST_TO_ADD]))
        number, them = count(len(paths), "file"), "them" if paths[1:] else "it"
        if is_ignored:
            head = f"ignored by Git: {number} that Flux or preflux would read, so no commit will have {them}"
            advice = (
                f"if that is not meant, change the pattern that `{git} check-ignore -v {words}` shows, and add {them}"
            )
        else:
            head = f"not added to Git: {number} that Flux or preflux would read"
            head += f"; this check includes {them}, but a commit would not" if is_checked else ""
            advice = f"add them; `{git} status` lists all" if paths[_MOST_TO_ADD:] else f"run `{git} add {words}`"
        rest = [f"  - and {len(paths) - _MOST_TO_ADD} more"] if paths[_MOST_TO_ADD:] else []
        lines = [*(f"  - {for_a_log(each)}" for each in paths[:_MOST_TO_ADD]), *rest]
        blocks.append("\n".join([style(head, "yellow", bold=True), *lines, f"{_HELP}: {advice}"]))
    return "\n\n".join(blocks)


def gaps_as_text(unchecked: Sequence[Unchecked], *, show_existing: bool) -> str:
    """For the rendered diff."""
    shown = [each for each in unchecked if show_existing or not each.is_preexisting]
    rest = count(len(unchecked) - len(shown), "part")
    old = f"Not rendered in the base either: {rest} ({_SHOW_EXISTING})." if len(shown) < len(unchecked) else ""
    return "\n".join(filter(None, [not_checked(shown), old]))


def fixes_as_text(fixed: Sequence[Diagnostic], report: Report, basis: Basis, *, is_written: bool) -> str:
    """`report` is that of the repaired tree."""
    verb = "fixed" if is_written else "would fix"
    lines = []
    for each in fixed:
        lines += [f"{verb} {one_line(each)}", *([f"  {_words(each.fix.title)}"] if each.fix else [])]
    lines += [f"left {one_line(each)}" for each in report.findings]
    if basis.base is not None or report.is_empty:
        lines.append(not_checked([each for each in report.unchecked if not each.is_preexisting]))
    left = _verdict(report, basis)
    if fixed or report.findings:
        left = f"{verb.capitalize()} {count(len(fixed), 'finding')}. Left: {left}"
    elif not report.is_empty:
        left = f"Nothing to fix. {left}"
    return "\n".join(filter(None, [*lines, left]))


def _advice(group: Sequence[Diagnostic]) -> str:
    first, shown = group[0], group[:_PLACES_OF_ADVICE]
    head = style(f"warning[{first.rule}]", _COLOURS["warning"], bold=True)
    lines = [head + style(f": advice in {len(group)} places", bold=True)]
    lines += [f"  - {for_a_log(each.path)}:{each.line}: {_words(each.message)}" for each in shown]
    lines += [f"  - and {len(group) - len(shown)} more"] if len(shown) < len(group) else []
    return "\n".join([*lines, f"{_HELP}: `--show-advice` shows each in full"])


def diagnostic(finding: Diagnostic) -> str:
    """In the manner of rustc."""
    ends = [hunk.line + len(hunk.new) for hunk in finding.fix.hunks] if finding.fix else []
    gone = finding.deletion
    width = len(str(max([finding.end_line, *ends, gone.line + len(gone.lines) if gone else 0])))
    head = style(f"{finding.severity}[{finding.rule}]", _COLOURS[finding.severity], bold=True)
    head += style(f": {_words(finding.message)}", bold=True)
    shown = _deletion(gone, finding.label, width) if gone else _excerpt(finding, width)
    return "\n".join([head, *_chart_says(finding), *shown, *_notes(finding), *_help(finding, width)])


def _chart_says(finding: Diagnostic) -> Iterator[str]:
    if finding.chart_says:
        yield f"{style('the chart says', bold=True)}:"
        yield from (f"  > {for_a_log(line.expandtabs())}".rstrip() for line in finding.chart_says.split("\n"))


def one_line(finding: Diagnostic) -> str:
    return f"{for_a_log(finding.path)}:{finding.line}: {finding.severity}[{finding.rule}]: {_words(finding.message)}"


def not_checked(unchecked: Sequence[Unchecked], title: str = "not checked") -> str:
    return titled_list(title, [f"{for_a_log(each.path)}: {_words(each.reason)}" for each in unchecked])


def _verdict(report: Report, basis: Basis) -> str:
    findings, errors = report.findings, len(report.errors)
    passed = "No new errors" if any(each.severity == "error" for each in report.existing) else "No errors"
    parts = [count(errors, "error") if errors else shortfall(report) or passed]
    if warnings := len(findings) - errors:
        parts.append(count(warnings, "warning"))
    if fixes := [each.fix for each in findings if each.fix]:
        flags = [
            *(["--base", basis.base] if basis.base else []),
            *([] if all(fix.safe for fix in fixes) else ["--unsafe"]),
        ]
        command = for_a_log(shlex.join(["preflux", "fix", *basis.arguments, *flags]))
        where = " with that commit checked out" * basis.is_commit
        parts.append(f"{count(len(fixes), 'fix', 'fixes')} available (`{command}`{where})")
    return ", ".join(parts) + "."


def _last_line(report: Report, basis: Basis) -> str:
    stats, lack = report.stats, shortfall(report)
    found = _verdict(report, basis)
    if report.errors and (report.is_base_unseen or report.is_empty):
        found = f"{found} {lack}."
    if report.is_empty:
        return found
    rendered = f"{count(stats.kustomizations, 'Kustomization')}, {count(stats.objects, 'object')}"
    extent = f"{found} {entry_points(stats)} checked ({rendered})."
    if not report.coverage or report.is_base_unseen:
        return extent
    if not report.coverage.changed:  # the objects of a file that does not build cannot be counted
        return extent if report.errors else f"{extent} No object changed."
    return f"{extent} {checked_objects(report)}."


def _deletion(gone: Deletion, label: Message | None, width: int) -> Iterator[str]:
    gutter = _frame(f"{' ' * width} |")
    what = " (deleted)" if gone.is_whole_file else f":{gone.line} (as it was in the base)"
    yield from (f"{' ' * width}{_frame('-->')} {for_a_log(gone.path)}{what}", gutter)
    yield from _hunk(Hunk(gone.path, gone.line, gone.lines, ()), width)
    yield f"{gutter} {_words(label)}" if label else gutter


def _excerpt(finding: Diagnostic, width: int) -> Iterator[str]:
    gutter = _frame(f"{' ' * width} |")
    yield f"{' ' * width}{_frame('-->')} {for_a_log(finding.path)}:{finding.line}:{finding.column}"
    if finding.end_line == finding.end_column == 1:  # it is about the whole file, and not its first line
        finding = replace(finding, excerpt=Excerpt(1, ()))
    if finding.excerpt.lines:
        yield gutter
    for number, line in enumerate(finding.excerpt.lines, finding.excerpt.line):
        is_one_of_many = finding.line < finding.end_line and number >= finding.line
        mark = style(">", _COLOURS[finding.severity], bold=True) if is_one_of_many else _frame("|")
        yield f"{_frame(f'{number:>{width}}')} {mark} {_code(line)}".rstrip()
    label = _words(finding.label) if finding.label and not finding.chart_says else ""
    if finding.excerpt.lines and finding.line == finding.end_line:
        line = finding.excerpt.lines[-1]
        before, marked = _code(line[: finding.column - 1]), _code(line[finding.column - 1 : finding.end_column - 1])
        label = f"{' ' * len(before)}{'^' * max(1, len(marked))} {label}".rstrip()
    if label:
        yield f"{gutter} {style(label, _COLOURS[finding.severity], bold=True)}"
    if finding.excerpt.lines:
        yield gutter


def _notes(finding: Diagnostic) -> Iterator[str]:
    note = style("note", bold=True)
    says = "" if finding.chart_says else finding.flux_says
    if finding.impact or says:
        yield f"{note}: {_words(finding.impact) if finding.impact else 'Flux would report'}"
    if says:
        yield f"      {for_a_log(says).lstrip(': ')}"
    yield from (f"{note}: {_words(each)}" for each in finding.notes)


def _help(finding: Diagnostic, width: int) -> Iterator[str]:
    if advice := finding.fix.title if finding.fix else finding.help:
        yield f"{_HELP}: {_words(advice)}"
    for hunk in finding.fix.hunks if finding.fix else ():
        if hunk.path != finding.path:
            yield f"{' ' * width}{_frame('-->')} {for_a_log(hunk.path)}:{hunk.line}"
        yield from _hunk(hunk, width)
    yield from (f"{_frame(' ' * width + ' |')} {_code(line)}" for line in finding.example.splitlines())
    if finding.deletion and finding.severity == "error" and (excuse := finding.excuse) and excuse.takes_comment:
        place = f"{for_a_log(finding.path)}:{finding.line}"
        yield f"{_HELP}: if this is meant, write `{_code(ignore_comment(excuse))}` above {place}"


def _hunk(hunk: Hunk, width: int) -> Iterator[str]:
    def rows(lines: tuple[str, ...], start: int, end: int, mark: str, colour: str | None) -> Iterator[str]:
        for at in range(start, end):
            yield f"{_frame(f'{hunk.line + at:>{width}}')} {style(f'{mark} {_code(lines[at])}'.rstrip(), colour)}"

    for change, old_start, old_end, start, end in SequenceMatcher(None, hunk.old, hunk.new).get_opcodes():
        if change == "equal":
            yield from rows(hunk.new, start, end, "|", None)
        else:
            yield from rows(hunk.old, old_start, old_end, "-", "red")
            yield from rows(hunk.new, start, end, "+", "green")


def titled_list(title: str, items: Sequence[str]) -> str:
    return "\n".join([style(f"{title}:", bold=True), *(f"  - {item}" for item in items)]) if items else ""


def _words(message: Message) -> str:
    return message.render(lambda text: f"`{_code(text)}`")


def _code(text: str) -> str:
    return for_a_log(text[:_LONGEST_LINE]) + "..." * (len(text) > _LONGEST_LINE)


def _frame(text: str) -> str:
    return style(text, "blue", bold=True)


def changes_as_text(changes: Changes, refusals: Sequence[Diagnostic] = ()) -> str:
    """The rendered diff. It leaves nothing out."""
    wording = Wording(changes, sys.maxsize)
    blocks = [
        *map(diagnostic, refusals),
        _risks(changes),
        titled_list("versions", [_in_full(wording.bump(each)) for each in changes.bumps]),
        *(_change(each, wording) for each in changes.objects),
        f"{_in_full(wording.relabelled())}." if changes.relabelled else "",
        titled_list("not compared", [_in_full(wording.remark(each)) for each in changes.unseen]),
        f"{_in_full(wording.tally())}.",
    ]
    return "\n\n".join(filter(None, blocks))


def _risks(changes: Changes) -> str:
    wording = Wording(changes, sys.maxsize)
    lines = [f"{style(RISK_LABELS[each.kind], 'yellow')}: {_in_full(wording.risk(each))}" for each in changes.risks]
    return titled_list("risks", lines)


def _change(change: Change, wording: Wording) -> str:
    action = style(change.action, _ACTION_COLOURS[change.action], bold=True)
    lines = [f"{action} {style(_in_full(each), bold=True)}" for each in wording.subjects(change)]
    lines += [_in_full(words)] if (words := aside(change)) else []
    for line in diff_lines(change):
        # In a GitHub Actions log, `::` starts a command even after spaces.
        shown = for_a_log(line.expandtabs()) if not line.lstrip().startswith("::") else f"|{for_a_log(line[1:])}"
        lines.append(style(shown, _DIFF_COLOURS[line[0]]) if line[:1] in _DIFF_COLOURS else shown)
    return "\n".join(lines)


def _in_full(message: Message) -> str:
    return for_a_log(str(message))


def doctor_text(sections: Sequence[Section]) -> str:
    blocks = ["\n".join(_section(each)) for each in sections]
    faults = sum(section.faults for section in sections)
    return "\n\n".join([*blocks, f"{count(faults, 'thing')} to mend." if faults else "Nothing to mend."])


def _section(section: Section) -> Iterator[str]:
    yield style(section.title, bold=True)
    for each in section.observations:
        yield f"  {style(f'{each.level:<4}', _COLOURS[each.level])}  {_in_full(each.fact)}"
        yield from (f"        - {_in_full(detail)}" for detail in each.details)
        if each.remedy:
            yield f"        {_HELP}: {_in_full(each.remedy)}"


def rule_list(docs: Mapping[str, str], columns: int) -> str:
    width = max(map(len, docs))
    room = max(columns - width - 2, _NARROWEST_HEADLINE)
    return "\n".join(
        f"{name:<{width}}  {shorten(headline(docs[name]), room, placeholder=' ...')}" for name in sorted(docs)
    )
