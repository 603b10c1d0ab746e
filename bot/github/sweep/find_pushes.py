"""Finds the followed branches, beside the default one, that were pushed to while no sweeper was looking."""

from __future__ import annotations

from contextlib import suppress

from bot.core.errors import PrefluxError
from bot.github.clones.fetch import list_branches
from bot.github.job import QUEUE_PREFIX, Job
from bot.github.state.repo import read_repo
from bot.github.sweep.branches import unchecked
from bot.github.tasks.task import Task

MOST_SEARCHED = 20
"""Of the branches that the default one does not name, and that may name themselves. A repository can have thousands, so
those with the shortest names are taken: an environment's is a word or two, and a bot's describes its change."""


class FindPushes(Task):
    """It costs one request, and one for each followed branch, however many branches there are."""

    def carry_out(self) -> None:
        repo = read_repo(self.api, self.job.repository_id)
        tips = list_branches(repo.clone_url, self.access.token)
        if not (default_tip := tips.pop(repo.default_branch, None)):
            return
        followed = self.runner.followed_in(repo, [default_tip])
        others = sorted((name for name in tips.keys() - followed if not name.startswith(QUEUE_PREFIX)), key=_by_length)
        with suppress(PrefluxError):  # a branch that is past a limit must not hide those that are known
            if others:
                followed |= self.runner.followed_in(repo, [tips[name] for name in others[:MOST_SEARCHED]])
        for branch in sorted(followed & tips.keys()):
            push = Job(self.job.installation_id, repo.id, repo.name, tips[branch], kind="push", branch=branch)
            if job := unchecked(push, self._runs_on(repo, tips[branch]), repo.clone_url, self.access.token):
                self.attempt.add_job(job)

    def give_up(self, reason: str) -> None:
        """There is no check to end. The next push to each branch is found as usual."""


def _by_length(name: str) -> tuple[int, str]:
    return len(name), name
