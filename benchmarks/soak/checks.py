"""What must hold after a trial."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import median, quantiles

from benchmarks.soak.stories import DependentStory
from benchmarks.soak.trial import Observed

MOST_GROWTH = 0.1
IDLE_SECONDS = 0.1
LOADED_SECONDS = 10


@dataclass(frozen=True)
class Check:
    holds: bool
    text: str


def checks(seen: Observed, pulls: int) -> list[Check]:
    idle, slowest = quantiles(seen.idle_webhooks, n=100)[-1], max(seen.loaded_webhooks)
    return [
        Check(
            len(seen.stories) == pulls and not seen.jobs_left, f"{len(seen.stories)} opened, {seen.jobs_left} jobs left"
        ),
        _none("wrong or missing verdicts", [wrong for story in seen.stories for wrong in story.wrong_verdicts()]),
        _none("comments repeated or missing", [wrong for story in seen.stories for wrong in story.wrong_comments()]),
        _none("needless runs", [wrong for story in seen.stories for wrong in story.needless_runs()]),
        _none(
            "pushes with a wrong, missing or repeated check", [it for base in seen.bases for it in base.wrong_checks()]
        ),
        _none("checks left running", seen.running),
        _level(seen.memory),
        Check(idle <= IDLE_SECONDS, f"webhooks when idle: {idle * 1000:.0f} ms at the 99th percentile"),
        Check(slowest < LOADED_SECONDS, f"webhooks under load: {slowest * 1000:.0f} ms at the most"),
    ]


def turns(seen: Observed) -> str:
    """How many verdicts the pushes to the bases changed. Timing decides that, so it is only reported."""
    found = [turn for story in seen.stories if isinstance(story, DependentStory) for turn in story.turns()]
    pushes = sum(len(base.pushes) for base in seen.bases)
    return f"{pushes} pushes to the bases turned {found.count('failure')} checks red and {found.count('success')} green"


def shown(results: list[Check]) -> str:
    return "\n".join(f"  {'holds' if check.holds else 'FAILS'}  {check.text}" for check in results)


def _none(what: str, found: list[str]) -> Check:
    return Check(not found, "\n         ".join([f"{len(found)} {what}", *found[:10]]))


def _level(samples: list[int]) -> Check:
    if not (part := -(-len(samples) // 4)):
        return Check(False, "memory was not measured")
    early, late = median(samples[:part]), median(samples[-part:])
    return Check(late <= early * (1 + MOST_GROWTH), f"memory: {early / 2**20:.0f} MB, then {late / 2**20:.0f} MB")
