"""With no webhook, from the sweep through the jobs to the checks."""

import pytest

from bot.github.sweep.sweeper import Sweeper
from tests.app.fleet import FAULT, MAIN, SYNC, listing

SYNC_FILE = "clusters/edge/flux-system/gotk-sync.yaml"


class Polling:
    def __init__(self, bench):
        self.bench, bench.world.github.app.hook_url = bench, None
        self.restart()

    def restart(self):
        self.sweeper = Sweeper(self.bench.world.github.api_url, self.bench.world.credentials, self)

    def sweep(self):
        assert self.sweeper.sweep().failures == 0
        self.bench.run()

    def add(self, job, delivery="", *, delay=0):
        self.bench.add(job)

    def has(self, job):
        return job.key in self.bench.waiting

    def pause_of(self, installation_id):
        return 0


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
