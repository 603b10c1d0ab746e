"""The results of `check` and `fix`."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from itertools import chain

from click import style
from msgspec import Struct

from bot.core.analysis.report import Diagnostic, NotInGit, Report
from bot.core.memo import grouped
from bot.core.settings.model import FILE_NAME
from bot.report.advice import advice_apart, group_advice
from bot.report.paths import path_under
from bot.report.text.finding import diagnostic, one_line
from bot.report.text.quoting import COLOURS, HELP, SHOW_EXISTING, code, inline, not_checked, titled_list
from bot.report.text.rendered_diff import risks
from bot.report.visible import for_a_log
from bot.report.wording import checked_objects, count, entry_points, ignore_comment, known_risks, shortfall

_PLACES_OF_ADVICE = 3
_MOST_TO_ADD = 10


class Invocation(Struct, frozen=True):
    """What the command line asked to have checked."""

    head: str = "the work tree"
    base: str | None = None
    """As it was typed."""
    base_commit: str = ""
    has_organisation: bool = False
    arguments: tuple[str, ...] = ()
    """PATH, and the options that `fix` needs to find the same faults."""
    is_commit: bool = False
    """The head is a commit, which must be checked out before `fix` can edit it."""


def as_text(
    report: Report, *, show_advice: bool = False, show_existing: bool = False, invocation: Invocation | None = None
) -> str:
    """What the base has too is only counted. `show_existing` lists all of it, and `show_advice` its advice."""
    findings, advice = advice_apart(report)
    if show_advice:
        findings, advice = [*findings, *chain(*advice)], ()
    ignored = [each for each in report.ignored if each.is_new or show_existing]
    assumed = [each for each in report.assumptions if each not in report.old_assumptions or show_existing]
    lists = [
        risks(report.changes) if report.changes and known_risks(report) else "",
        *map(_advice, advice),
        _existing(report.existing, show_advice=show_advice, show_existing=show_existing),
        titled_list("ignored", [f"{one_line(each.finding)} ({code(each.reason)})" for each in ignored]),
        not_checked([each for each in report.unchecked if show_existing or not each.is_preexisting]),
        titled_list("assumed", [inline(each) for each in assumed]),
        titled_list("changes to the settings", [inline(each) for each in report.settings_changes]),
    ]
    ending = [
        _way_past(report),
        "" if show_existing else _also_in_base(report),
        _based_on(invocation, report) if invocation else "",
    ]
    ending.append(_last_line(report, invocation or Invocation(base="BASE" if report.coverage else None)))
    return "\n\n".join(filter(None, [*map(diagnostic, findings), *lists, "\n".join(filter(None, ending))]))


def fixes_as_text(fixed: Sequence[Diagnostic], report: Report, invocation: Invocation, *, is_written: bool) -> str:
    """`report` is that of the repaired tree."""
    verb = "fixed" if is_written else "would fix"
    lines = []
    for each in fixed:
        lines += [f"{verb} {one_line(each)}", *([f"  {inline(each.fix.title)}"] if each.fix else [])]
    lines += [f"left {one_line(each)}" for each in report.findings]
    if invocation.base is not None or report.is_empty:
        lines.append(not_checked([each for each in report.unchecked if not each.is_preexisting]))
    left = _verdict(report, invocation)
    if fixed or report.findings:
        left = f"{verb.capitalize()} {count(len(fixed), 'finding')}. Left: {left}"
    elif not report.is_empty:
        left = f"Nothing to fix. {left}"
    return "\n".join(filter(None, [*lines, left]))


def _advice(group: Sequence[Diagnostic]) -> str:
    first, shown = group[0], group[:_PLACES_OF_ADVICE]
    head = style(f"warning[{first.rule}]", COLOURS["warning"], bold=True)
    lines = [head + style(f": advice in {len(group)} places", bold=True)]
    lines += [f"  - {for_a_log(each.path)}:{each.line}: {inline(each.message)}" for each in shown]
    lines += [f"  - and {len(group) - len(shown)} more"] if len(shown) < len(group) else []
    return "\n".join([*lines, f"{HELP}: `--show-advice` shows each in full"])


def _existing(findings: Sequence[Diagnostic], *, show_advice: bool, show_existing: bool) -> str:
    listed = [each for each in findings if show_existing or (show_advice and each.is_advice)]
    single, groups = (listed, ()) if show_advice else group_advice(listed)
    counts = [f"advice from {each[0].rule} in {len(each)} places (`--show-advice` lists them)" for each in groups]
    return titled_list("already in the base, so not blocking", [*map(one_line, single), *counts])


def _way_past(report: Report) -> str:
    """Shows an ignore comment for the first error. An error for removed text shows its own, with the place."""
    for each in report.errors:
        if each.excuse and each.excuse.takes_comment and not each.deletion:
            return f"If preflux is wrong, write a comment above the line: `{code(ignore_comment(each.excuse))}`."
    return ""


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
    return parts and f"Already in the base: {parts} ({SHOW_EXISTING})."


def _based_on(invocation: Invocation, report: Report) -> str:
    own = [FILE_NAME if invocation.base is None else f"its {FILE_NAME}"] if report.settings_files else []
    shared = ["the organisation's settings"] if invocation.has_organisation else []
    settings = " and ".join([*own, *shared]) or "the default settings"
    if invocation.base is None:
        return f"Based on {invocation.head}, with {settings}."
    named = "" if invocation.base_commit.startswith(invocation.base) else f"`{code(invocation.base)}` at "
    return f"Based on {invocation.head} against {named}{invocation.base_commit[:8]}, with {settings}."


def _verdict(report: Report, invocation: Invocation) -> str:
    findings, errors = report.findings, len(report.errors)
    passed = "No new errors" if any(each.severity == "error" for each in report.existing) else "No errors"
    parts = [count(errors, "error") if errors else shortfall(report) or passed]
    if warnings := len(findings) - errors:
        parts.append(count(warnings, "warning"))
    if fixes := [each.fix for each in findings if each.fix]:
        flags = [
            *(["--base", invocation.base] if invocation.base else []),
            *([] if all(fix.safe for fix in fixes) else ["--unsafe"]),
        ]
        command = for_a_log(shlex.join(["preflux", "fix", *invocation.arguments, *flags]))
        where = " with that commit checked out" if invocation.is_commit else ""
        parts.append(f"{count(len(fixes), 'fix', 'fixes')} available (`{command}`{where})")
    return ", ".join(parts) + "."


def _last_line(report: Report, invocation: Invocation) -> str:
    stats, lack = report.stats, shortfall(report)
    found = _verdict(report, invocation)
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
        blocks.append("\n".join([style(head, "yellow", bold=True), *lines, f"{HELP}: {advice}"]))
    return "\n\n".join(blocks)
