"""Compares preflux's report on a bump with what helm showed.

A dead value is found if `dropped-value` names it or a mapping above it, or if `invalid-values` does and helm refuses
the bump too.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import msgspec

from benchmarks.bumps.pairs import Pair, Values, dotted, leaves, metadata_of, without
from benchmarks.bumps.repository import values_after
from benchmarks.bumps.truth import Lines, Release, Truth, Verdict

_DROPPED, _REFUSED = "dropped-value", "invalid-values"


class Fix(msgspec.Struct):
    title: str
    patch: str


class Finding(msgspec.Struct):
    rule: str
    severity: str
    message: str
    notes: list[str]
    fix: Fix | None


class Gap(msgspec.Struct):
    reason: str


class Report(msgspec.Struct):
    findings: list[Finding]
    unchecked: list[Gap]


@dataclass(frozen=True)
class Score:
    truth: Truth
    called_dead: set[str]
    refused: set[str]
    """The values that an error names, where helm refuses the bump too."""
    stopped: bool
    gaps: list[str]
    """What preflux says of the values that its budget did not reach."""
    fixes: list[tuple[str, str]]
    """Each fix's title, and what is amiss with the output after it."""

    def values(self, *verdicts: Verdict) -> set[str]:
        return {name for name, verdict in self.truth.verdicts.items() if verdict in verdicts}

    @property
    def dead(self) -> set[str]:
        return self.values(Verdict.DEAD, Verdict.DEAD_DEFAULT)

    @property
    def missed(self) -> set[str]:
        return self.dead - self.called_dead - self.refused

    @property
    def live_called_dead(self) -> set[str]:
        return self.called_dead & self.values(Verdict.LIVE)

    @property
    def idle_called_dead(self) -> set[str]:
        return self.called_dead & self.values(Verdict.IDLE)


def score(pair: Pair, truth: Truth, report: Report, repository: Path) -> Score:
    def named_by(rule: str) -> set[str]:
        paths = [path for each in report.findings if each.rule == rule for path in _paths(each)]
        return {name for name in truth.verdicts if any(_overlap(name, path) for path in paths)}

    fixes = [each.fix for each in report.findings if each.fix and each.rule in (_DROPPED, _REFUSED)]
    old, new = (Release(pair.old, pair.values), Release(pair.new, pair.values)) if fixes else (None, None)
    return Score(
        truth,
        named_by(_DROPPED),
        named_by(_REFUSED) if truth.refusal else set(),
        any(each.severity == "error" for each in report.findings),
        [each.reason for each in report.unchecked if "not tried" in each.reason],
        [(fix.title, _harm(pair, old, new, values_after(fix.patch, repository))) for fix in fixes if old and new],
    )


def _paths(finding: Finding) -> Iterator[str]:
    """The values that a note lists, or else those that the message names."""
    listed = " ".join(note for note in finding.notes if note.startswith("they are"))
    for quoted in re.findall(r"`([^`]+)`", listed or re.sub(r"HelmRelease `[^`]+`", "", finding.message)):
        yield re.sub(r"\[(?!\d+\])([^\]]+)\]", r".\1", quoted).replace('"', "")  # a key with dots is in brackets


def _overlap(one: str, other: str) -> bool:
    """A mapping's path stands for every value in it."""
    short, long = sorted((one, other), key=len)
    return f"{long}.".startswith((f"{short}.", f"{short}["))


def _harm(pair: Pair, old: Release, new: Release, fixed: Values) -> str:
    """A fix must bring back each line that the values it takes away gave to the old output, and lose no other."""
    after = new.render(fixed)
    if after is None:
        return "" if new.output is None else "the chart fails after it"
    kept = {dotted(keys): value for keys, value in leaves(fixed)}
    taken = [keys for keys, value in leaves(pair.values) if kept.get(dotted(keys), ...) != value]
    before = _texts(old.output)
    given = before - _texts(old.render(reduce(without, taken, pair.values)) or old.output)
    version = str(metadata_of(pair.old)["version"]), str(metadata_of(pair.old).get("appVersion") or "\n")
    lost = (given | (before & _texts(new.output))) - _texts(after)
    lost = {line for line in lost if not any(word in line for word in (*version, "checksum"))}
    return f"the output lacks: {' | '.join(sorted(lost))}" if lost else ""


def _texts(lines: Lines | None) -> set[str]:
    """Without the template, the indentation and the quotes, which a new version may well change."""
    return {re.sub("[\"']", "", line).strip() for _, line in lines or ()}
