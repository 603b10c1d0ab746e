"""With no webhook, from the sweep through the jobs to the checks."""

import pytest

from bot.github.reviewer import Reviewer
from bot.github.sweep.sweeper import Sweeper
from bot.server.jobs.queue import Queue
from bot.server.workers.retries import work_on
from tests.app.fleet import FAULT, MAIN, SYNC, listing

SYNC_FILE = "clusters/edge/flux-system/gotk-sync.yaml"


class Polling:
    def __init__(self, bench):
        self.world, self.queue = bench.world, Queue(bench.directory)
        self.reviewer = Reviewer(self.world.app, bench.directory / "repositories", bench.policy)
        self.world.github.app.hook_url = None
        self.restart()

    def restart(self):
        self.sweeper = Sweeper(self.world.github.api_url, self.world.credentials, self.queue)

    def sweep(self):
        assert self.sweeper.sweep().failures == 0
        while keys := self.queue.job_keys():
            assert work_on(self.queue.entry(keys[0]), self.reviewer) in ("done", "postponed")


@pytest.fixture
def polling(bench, monkeypatch):
    monkeypatch.setattr("bot.github.sweep.budget.PACE_SECONDS", 0)
    return Polling(bench)


@pytest.mark.parametrize("restarts", [False, True])
def test_every_followed_branch_is_checked_once_and_no_other(bench, author, polling, restarts):
    author.commit_to_main({".preflux.yaml": "branches: [listed]\n"})
    author.push_to("listed", {"a": ""})
    author.push_to("names-itself", {SYNC_FILE: MAIN[SYNC_FILE].replace(SYNC, SYNC.replace("main", "names-itself"))})
    polling.sweep()
    tips = [author.push_to(branch, FAULT) for branch in ("feature", "listed", "names-itself")]
    if restarts:
        polling.restart()
    polling.sweep()
    polling.restart()
    polling.sweep()
    assert [bench.checks(tip) for tip in tips] == [[], *[[("preflux (push)", "failure")]] * 2]


def test_a_stacked_group_is_not_blamed_for_the_one_ahead(bench, author, polling):
    ahead = author.enqueue(author.open_pull(FAULT))
    behind = author.enqueue(author.open_pull({"README.md": "More\n"}), behind=ahead)
    polling.sweep()
    polling.restart()
    polling.sweep()
    checks = [bench.checks(group["head_sha"]) for group in (ahead, behind)]
    assert checks == [[("preflux", "failure")], [("preflux", "success")]]


@pytest.mark.parametrize("restarts", [False, True])
def test_a_green_pull_request_turns_red_when_its_base_takes_a_file_away(bench, author, polling, restarts):
    author.commit_to_main({"parts/flags.yaml": FAULT["workloads/flags.yaml"]})
    pull = author.open_pull({"workloads/shop/kustomization.yaml": listing("../../parts/flags.yaml")})
    polling.sweep()
    assert bench.verdict(pull)["conclusion"] == "success"
    author.commit_to_main({"parts/flags.yaml": None})
    if restarts:
        polling.restart()
    polling.sweep()
    polling.restart()
    polling.sweep()
    assert bench.checks(pull.head) == [("preflux", "success"), ("preflux", "failure")]
