"""A replay for a terminal, and as JSON, whose keys are part of the stable interface."""

from __future__ import annotations

import json
from collections.abc import Iterator
from statistics import median_low

from click import style
from msgspec.structs import asdict

from bot.core.analysis.report import Diagnostic
from bot.core.commands.replay.result import Fault, Replay, day_of
from bot.core.memo import grouped
from bot.core.source.history import Commit
from bot.report.text.finding import one_line
from bot.report.text.quoting import not_checked
from bot.report.visible import for_a_log
from bot.report.wording import checked_share, count

_LONGEST_SUBJECT = 72
_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))


def replay_as_json(replay: Replay) -> str:
    faults = [
        {
            **_finding(fault.error),
            "introduced": fault.introduced and fault.introduced.sha,
            "repaired": fault.repaired and fault.repaired.sha,
            "seconds": fault.seconds,
        }
        for fault in replay.faults
    ]
    document = {
        "faults": faults,
        "commits": len(replay.commits),
        "stopped": [commit.sha for commit in replay.stopped],
        "no_verdict": [{"commit": each.commit.sha, "reason": each.reason} for each in replay.undecided],
        "warnings": [{"commit": each.commit.sha, **_finding(each.warning)} for each in replay.warnings],
        "coverage": asdict(replay.total_coverage),
        "not_fully_checked": [
            {"commit": commit.sha, **asdict(each)} for commit, each in replay.coverage.items() if not each.is_whole
        ],
        "unchecked": [{"path": each.path, "reason": str(each.reason)} for each in replay.unchecked],
    }
    return json.dumps(document, indent=2)


def _finding(finding: Diagnostic) -> dict[str, object]:
    place = {"rule": finding.rule, "path": finding.path, "line": finding.line}
    return {**place, "message": str(finding.message), "clusters": finding.clusters}


def replay_as_text(replay: Replay) -> str:
    brought, warned = grouped(replay.faults, lambda it: it.introduced), grouped(replay.warnings, lambda it: it.commit)
    blocks, stopped = [], set(replay.stopped)
    if older := brought.get(None):
        blocks.append([style("older than the commits replayed:", bold=True), *_faults(older, replay)])
    for commit in replay.commits:
        warnings = [f"  {one_line(each.warning)}" for each in warned.get(commit, ())]
        if (faults := brought.get(commit, [])) or commit in stopped:
            verdict = style("stopped", "red", bold=True) if commit in stopped else style("missed", "yellow", bold=True)
            again = [f"  again: {one_line(fault.error)}" for fault in replay.faults if commit in fault.returns]
            blocks.append([f"{verdict} {_commit(commit)}", *_faults(faults, replay), *again, *warnings])
        elif warnings:
            blocks.append([f"{style('warned', 'yellow', bold=True)} {_commit(commit)}", *warnings])
    for failed in replay.undecided:
        heading = f"{style('no verdict', 'yellow', bold=True)} {_commit(failed.commit)}"
        blocks.append([heading, f"  {for_a_log(failed.reason)}"])
    if replay.unchecked:
        blocks.append([not_checked(replay.unchecked, "not checked at the last commit")])
    return "\n\n".join("\n".join(block) for block in [*blocks, list(_summary(replay))])


def _faults(faults: list[Fault], replay: Replay) -> Iterator[str]:
    for fault in faults:
        yield f"  {one_line(fault.error)}"
        if fault.was_hidden:
            yield "    hidden at first by a build that was already broken"
        yield f"    {_fate(fault, replay)}"


def _fate(fault: Fault, replay: Replay) -> str:
    if fault.repaired:
        after = "" if fault.seconds is None else f" after {_duration(fault.seconds)}"
        return f"{style('repaired', 'green')}{after} by {_commit(fault.repaired)}"
    later = f", {_duration(replay.commits[-1].time - fault.introduced.time)} later" if fault.introduced else ""
    is_latest = fault.introduced is not None and fault.introduced == replay.commits[-1]
    return f"{style('still there', 'red')} at the last commit{'' if is_latest else later}"


def _summary(replay: Replay) -> Iterator[str]:
    undecided = f" {len(replay.undecided)} got no verdict." if replay.undecided else ""
    empty = f" {replay.without_cluster} held nothing to check." if replay.without_cluster else ""
    stopped = f"{len(replay.stopped) or 'none'} would have been stopped"
    yield f"{count(len(replay.commits), 'commit')} replayed: {stopped}.{undecided}{empty}"
    if replay.faults:
        repaired = sum(fault.repaired is not None for fault in replay.faults)
        stays = [fault.seconds for fault in replay.faults if fault.seconds is not None]
        typical = f" (median stay: {_duration(median_low(stays))})" if len(stays) > 1 else ""
        left = len(replay.faults) - repaired
        yield f"{count(len(replay.faults), 'fault')}: {repaired} repaired{typical}, {left} still there."
    if commits := {each.commit for each in replay.warnings}:
        yield f"{count(len(replay.warnings), 'warning')} in {count(len(commits), 'commit')}."
    if (total := replay.total_coverage).changed:
        blind = sum(not each.checked for each in replay.coverage.values())
        share = checked_share(total)
        yield f"{share}, counted once for each cluster" + (f"; none in {count(blind, 'commit')}." if blind else ".")
    if replay.has_fleet:
        yield "Each commit was judged in the fleet as that is today, so a fault of an old one may not have been real."
    if replay.is_cut_short:
        yield "This is a shallow clone; `git fetch --unshallow` brings the older commits."


def _commit(commit: Commit) -> str:
    subject = commit.subject[:_LONGEST_SUBJECT] + "..." * (len(commit.subject) > _LONGEST_SUBJECT)
    return f"{style(commit.sha[:8], 'yellow')} {day_of(commit)} {for_a_log(subject)}".rstrip()


def _duration(seconds: int) -> str:
    return next((count(seconds // size, unit) for unit, size in _UNITS if seconds >= size), "less than a minute")
