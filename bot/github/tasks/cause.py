"""Finds the commit of the base branch with which a pull request began to fail."""

from __future__ import annotations

from bisect import bisect_left

from bot.core.errors import PrefluxError
from bot.github.analysis.runner import AnalysisRunner
from bot.github.client.api import UnavailableError
from bot.github.job import Commits
from bot.github.state.pulls import Pull
from bot.report.markdown.basis import BaseMove


def find_cause(runner: AnalysisRunner, pull: Pull, commits: Commits, passed_at: str | None) -> BaseMove | None:
    """Bisects the base branch from `passed_at`, with which the pull request passed, to the base of `commits`.

    None if it now fails with that base too, as after a change to the organisation's settings or to a chart.
    """
    tip = commits.base
    if not tip or not passed_at or passed_at == tip:
        return None

    def fails(base: str) -> bool:
        return runner.result(pull.repo, history.merging(pull.head, base)).fails

    try:
        history = runner.history(pull.repo, [tip, pull.head])
        if passed_at in (line := history.line_to(tip)):
            start = line.index(passed_at)
            first = bisect_left(line, True, start, len(line) - 1, key=fails)
            return BaseMove(pull.base_branch, line[first]) if first > start else None
    except (PrefluxError, UnavailableError):  # that must not cost the verdict
        pass
    return BaseMove(pull.base_branch, tip, since=passed_at)  # as after a force push
