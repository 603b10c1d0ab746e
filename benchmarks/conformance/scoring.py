"""Compares the two verdicts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from benchmarks.conformance.mistakes import Mistake
from benchmarks.conformance.prediction import Prediction
from benchmarks.conformance.repository import MANIFEST
from benchmarks.conformance.truth import Fate, Truth

LEAST_CAUGHT, LEAST_AT_LINE = 0.98, 0.95


class Result(StrEnum):
    RIGHT_LINE = "right-line"
    """It fails, and an error overlaps the edited lines. For a dropped field, those are its parent's."""
    WRONG_LINE = "wrong-line"
    MISS = "miss"
    """It fails, and gets no error. A warning is a miss too."""
    PASSED = "passed"
    FALSE_ERROR = "false-error"
    NEVER_READY = "never-ready"
    """It applies, and its errors only say that it never becomes ready. No API server can confirm or refute that."""
    NO_VERDICT = "no-verdict"
    """The real programs cannot speak for the controller, as `routes.py` explains. It is in no percentage."""
    CRASH = "crash"


@dataclass(frozen=True)
class Trial:
    mistake: Mistake
    truth: Truth
    prediction: Prediction

    @property
    def result(self) -> Result:
        errors = self.prediction.errors
        if self.prediction.crash:
            return Result.CRASH
        if self.truth.fate is Fate.UNKNOWN:
            return Result.NO_VERDICT
        if not errors:
            return Result.MISS if self.truth.fails else Result.PASSED
        if self.truth.fails:
            at_line = any(each.path == MANIFEST and set(each.lines) & set(self.mistake.lines) for each in errors)
            return Result.RIGHT_LINE if at_line else Result.WRONG_LINE
        dangles = self.mistake.text != self.mistake.sample.text and all(each.is_of_readiness for each in errors)
        return Result.NEVER_READY if dangles else Result.FALSE_ERROR


class Score:
    def __init__(self, trials: Sequence[Trial]) -> None:
        self.results = Counter(trial.result for trial in trials)
        self.mistakes = len(trials)
        self.failures = sum(trial.truth.fails for trial in trials)
        self.beyond_schema = sum(trial.truth.fate is Fate.BEYOND_SCHEMA for trial in trials)
        self.at_line = self.results[Result.RIGHT_LINE]
        self.caught = self.at_line + self.results[Result.WRONG_LINE]

    def shortfalls(self) -> list[str]:
        goals = {
            f"fewer than {LEAST_CAUGHT:.0%} caught": self.caught < LEAST_CAUGHT * self.failures,
            f"fewer than {LEAST_AT_LINE:.0%} at the right line": self.at_line < LEAST_AT_LINE * self.caught,
            "a false error": self.results[Result.FALSE_ERROR],
            "a crash": self.results[Result.CRASH],
        }
        return [words for words, is_missed in goals.items() if is_missed]
