"""The two trials: repositories that run must pass, and commits that people had to repair should be flagged."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.builds import Build, Finding
from benchmarks.checkout import Checkout

_ADVICE = {"deprecated-field", "remote-base", "outdated-flag", "deleted-data", "moved-object", "two-owners"}
"""These stand on a commit whether or not it is broken, so they do not count as flagging it."""

Row = dict[str, str]


@dataclass(frozen=True)
class Outcome:
    holds: bool
    summary: str
    findings: list[Finding] = field(default_factory=list)
    objects: int = 0
    schemaless: int = 0
    """Of the objects, those that have no schema."""


def rows_of(path: Path) -> list[Row]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def healthy(row: Row, checkout: Checkout, build: Build) -> Outcome:
    """The list's `first_sight` is the result before preflux was corrected on the repository, or `-` if none was kept.

    The errors were judged by a model, from the files and their history.
    """
    checkout.switch(row["commit"])
    report = build.check(checkout.path)
    errors, stats = sum(each.severity == "error" for each in report.findings), report.stats
    summary = (
        f"errors: {errors} (true: {row['true_errors']}), warnings: {len(report.findings) - errors},"
        f" clusters: {stats.clusters}, objects: {stats.objects} (at least {row['objects']})"
    )
    holds = errors == int(row["true_errors"]) and stats.objects >= int(row["objects"])
    counts = (re.fullmatch(r"no schema for .* \((\d+) objects?\)", each.reason) for each in report.unchecked)
    return Outcome(holds, summary, report.findings, stats.objects, sum(int(each[1]) for each in counts if each))


def breakage(row: Row, checkout: Checkout, build: Build) -> Outcome:
    """A finding flags the commit if it stands in a file that the repair edits, or if the repair clears it."""
    base = checkout.switch(f"{row['commit']}^")
    options = ["--base", base, *(f"--entry={each}" for each in row["entries"].split() if each != "-")]

    def new_at(revision: str) -> list[Finding]:
        checkout.switch(revision)
        return build.check(checkout.path, *options).findings

    brought = new_at(row["commit"])
    suspects = [each for each in brought if each.rule not in _ADVICE]
    edited = checkout.files_changed_by(row["repair"])
    flags = [each for each in suspects if each.path in edited]
    if suspects and not flags:
        before, after = (
            {(each.rule, each.path, each.message) for each in new_at(revision)}
            for revision in (f"{row['repair']}^", row["repair"])
        )
        cleared = {(rule, path) for rule, path, _ in before - after}
        flags = [each for each in suspects if (each.rule, each.path) in cleared]
    said = ", ".join(sorted({f"{each.severity} {each.rule}" for each in flags}))
    return Outcome(bool(flags), f"{row['kind']}: {said or 'missed'}", brought)


def differences(before: Outcome, after: Outcome) -> Iterator[str]:
    """The findings that went and came. One that is only reworded is the same finding."""
    old, new = (
        {(each.severity, each.rule, each.path, each.line): each for each in outcome.findings}
        for outcome in (before, after)
    )
    yield from (f"- {old[key]}" for key in sorted(old.keys() - new.keys()))
    yield from (f"+ {new[key]}" for key in sorted(new.keys() - old.keys()))
