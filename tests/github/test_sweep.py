import json
import time
from dataclasses import replace

import pytest

from bot.github.job import QUIET_SECONDS, Job
from bot.github.state.check_runs import NOT_EXAMINED_YET, for_pull, start_run
from bot.github.state.pulls import EMERGENCY_LABEL
from bot.github.sweep.budget import Budget
from bot.github.sweep.sweeper import PAUSE_SECONDS, POLL_SECONDS, Sweeper
from bot.github.webhooks import job_for
from bot.server.jobs.fairness import Flow, Priority
from bot.server.jobs.queue import Queue
from standin.author import Author
from standin.state import INSTALLATION_ID, Pull


class Bench:
    def __init__(self, world, directory):
        self.world, self.queue = world, Queue(directory)
        world.repository.git.pushed_at = 0
        self.restart()

    def restart(self):
        self.sweeper = Sweeper(self.world.github.api_url, self.world.credentials, self.queue)

    def sweep(self):
        """The jobs that wait after it, which then end."""
        self.world.state.requests.clear()
        self.result = self.sweeper.sweep()
        entries = [self.queue.entry(key) for key in self.queue.job_keys()]
        for entry in entries:
            entry.end()
        return [entry.job for entry in entries]

    def of_kind(self, kind):
        return [job for job in self.sweep() if job.kind == kind]

    def pulls(self):
        return sorted(job.subject for job in self.of_kind("review"))

    def groups(self):
        return sorted((job.branch, job.subject, job.base, job.withdrawn) for job in self.of_kind("group"))

    def moved(self):
        return sorted(job.branch for job in self.of_kind("moved"))

    def pushes(self):
        return [(job.subject, job.branch, job.base) for job in self.of_kind("push")]

    def job(self, pull):
        return Job(INSTALLATION_ID, self.world.repository.id, self.world.repository.full_name, pull.number)

    def judge(self, pull, conclusion="success", label=None):
        return self.run(pull.head, for_pull(pull.number, "request", pull.base_branch, label), conclusion)

    def run(self, commit, external_id, conclusion):
        repository = self.world.repository
        with self.world.app.access(INSTALLATION_ID, repository.id) as access:
            run = start_run(access.api, repository.full_name, commit, external_id)
            if conclusion:
                path = f"/repos/{repository.full_name}/check-runs/{run.id}"
                access.api.send("PATCH", path, {"conclusion": conclusion})
        return repository.check_runs[-1]


@pytest.fixture
def bench(world, tmp_path, monkeypatch):
    monkeypatch.setattr("bot.github.sweep.budget.PACE_SECONDS", 0)
    yield Bench(world, tmp_path)
    assert [refusal for refusal in world.state.refusals if "/app/hook/config: 404" not in refusal] == []


@pytest.fixture(params=["webhook", "no webhook"])
def _either_way(world, request):
    if request.param == "no webhook":
        world.github.app.hook_url = None


def open_pull(world, author=None):
    author = author or world.author
    return author.open_pull({"a": str(len(author.repository.pulls))})


def add_pulls(world, count, **fields):
    head = world.repository.git.resolve("main")
    for number in range(len(world.repository.pulls) + 1, len(world.repository.pulls) + count + 1):
        world.repository.pulls[number] = Pull(number, "branch", head, head, **fields)


@pytest.mark.parametrize(
    ("conclusions", "is_wanted"),
    [
        ([], True),
        (["success"], False),
        (["cancelled", "failure"], False),
        (["failure", "cancelled"], True),
        ([None], True),
        ([None, "success"], True),
    ],
)
def test_a_head_needs_a_verdict_and_no_unfinished_run(world, bench, conclusions, is_wanted):
    pull = open_pull(world)
    for conclusion in conclusions:
        bench.judge(pull, conclusion)
    assert bench.of_kind("review") == [bench.job(pull)] * is_wanted


def test_a_closed_pull_request_needs_none_and_the_verdict_of_another_does_not_count(world, bench):
    world.author.close(open_pull(world))
    bench.judge(pull := open_pull(world))
    twin = world.author.propose(pull.branch, "main")
    bench.run(pull.head, "v1:push::main:request", "success")
    assert bench.pulls() == [twin.number]


@pytest.mark.usefixtures("_either_way")
def test_a_job_that_is_under_way_is_superseded_only_by_news_that_no_webhook_brings(world, bench):
    bench.queue.add(job := bench.job(pull := open_pull(world)))
    entry = bench.queue.entry(job.key)
    bench.sweeper.sweep()
    assert not entry.is_superseded()
    world.author.push(pull, {"b": "b"})
    bench.sweeper.sweep()
    assert entry.is_superseded() == (world.github.app.hook_url is None)


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize("restarts", [False, True])
def test_a_push_another_base_and_the_emergency_label_are_noticed(world, bench, restarts):
    world.author.push_to("release", {"r": "r"})
    pulls = [open_pull(world) for _ in range(4)]
    for pull in pulls:
        bench.judge(pull)
    assert bench.pulls() == []
    world.author.push(pulls[0], {"b": "b"})
    world.author.change_base(pulls[1], "release")
    world.author.set_label(pulls[2], EMERGENCY_LABEL)
    world.author.set_label(pulls[3], "other")
    if restarts:
        bench.restart()
    assert bench.pulls() == [1, 2, 3]


def test_a_label_that_did_not_pass_is_looked_at_when_it_may_have_been_set_anew(world, bench):
    world.author.set_label(pull := open_pull(world), EMERGENCY_LABEL)
    bench.judge(pull, "failure", label=0)
    assert bench.pulls() == []
    pull.updated_at += 60
    assert bench.pulls() == [pull.number]


def test_an_unchanged_installation_costs_only_conditional_requests(world, bench, monkeypatch):
    bench.judge(open_pull(world))
    open_pull(world)  # its job will end with no verdict
    world.repository.git.pushed_at = 0
    assert bench.pulls() == [2]
    statuses, pace = [], Budget.pace
    monkeypatch.setattr(Budget, "pace", lambda *given: (reply := pace(*given), statuses.append(reply[0]))[0])
    assert (bench.sweep(), statuses, world.count("POST", "access_tokens")) == ([], [304, 304], 0)
    monkeypatch.setattr("time.time", lambda now=time.time: now() + 3601)
    monkeypatch.setattr("jwt.decode", lambda *_, **__: {"iss": world.github.app.id, "exp": 0})
    assert bench.pulls() == [2]


def test_every_page_is_read_also_when_the_first_is_unchanged(world, bench):
    add_pulls(world, 101)
    world.repository.pulls[1].state = "closed"
    assert len(bench.pulls()) == 100
    world.repository.pulls[1].state = "open"
    assert bench.pulls() == [1]


def test_old_pull_requests_are_quiet_and_spread_out_behind_new_ones(world, bench):
    add_pulls(world, 40, updated_at=1e9)
    add_pulls(world, 2)
    assert bench.sweeper.sweep().jobs == 2 + PAUSE_SECONDS // QUIET_SECONDS
    due = [bench.queue.entry(key).job for key in bench.queue.storage.oldest_keys(time.time())]
    assert [(job.subject > 40, job.quiet) for job in due] == [(True, False), (True, False), (False, True)]


@pytest.mark.parametrize("lack", ["", "hook", "secret"])
def test_with_no_webhook_it_polls_often(world, bench, lack):
    world.github.app.hook_url = None if lack == "hook" else world.github.app.hook_url
    world.credentials = replace(world.credentials, webhook_secret="" if lack == "secret" else "hush")
    bench.restart()
    assert bench.sweeper.sweep().pause_seconds == (POLL_SECONDS if lack else PAUSE_SECONDS)


def repository_with_a_pull(world, installation_id=INSTALLATION_ID):
    author = Author(world.github, world.github.create_repository(installation_id))
    author.commit_to_main({"a": ""})
    open_pull(world, author)
    return author.repository


@pytest.mark.parametrize("restarts", [False, True])
def test_old_pull_requests_are_quiet_too_in_a_repository_that_is_added_later(world, bench, restarts):
    installation = world.state.installations[INSTALLATION_ID]
    installation.created_at = 1e9
    bench.sweep()
    added = repository_with_a_pull(world)
    added.pulls[1].updated_at = added.git.pushed_at = time.time() - 60
    if restarts:
        installation.updated_at = time.time()
        bench.restart()
    else:
        open_pull(world).updated_at = time.time() - 60
    quiet = {job.repository_id: job.quiet for job in bench.sweep()}
    assert quiet == {added.id: True} | ({} if restarts else {world.repository.id: False})


@pytest.mark.parametrize(("answer", "status"), [("<html>", 502), ({"message": "Gone"}, 404), ([{}], 200)])
def test_trouble_in_one_place_does_not_stop_the_rest(world, bench, answer, status):
    suspended, removed, sound = (world.github.install() for _ in range(3))
    suspended.suspended_at = time.time()
    world.fail(f"{removed.id}/access_tokens", {"message": "Not Found"}, 404)
    open_pull(world)
    for _ in range(3 if status == 502 else 1):
        world.fail(f"{world.repository.full_name}/pulls", answer, status)
    repository_with_a_pull(world).archived = True
    repository_with_a_pull(world, suspended.id)
    wanted = [repository_with_a_pull(world, each).id for each in (INSTALLATION_ID, sound.id)]
    assert ([job.repository_id for job in bench.sweep()], bench.result.failures) == (wanted, 2)
    assert bench.result.pause_seconds == (POLL_SECONDS if status == 502 else PAUSE_SECONDS)
    assert [job.repository_id for job in bench.sweep() if job.kind == "review"] == [world.repository.id]


@pytest.mark.parametrize("status", [200, 429])
def test_a_low_budget_is_left_to_reviews(world, bench, status):
    budget = {"limit": 5000, "remaining": 999 if status == 200 else 0, "reset": int(time.time()) + 900}
    world.fail("/pulls$", [], status, {f"X-RateLimit-{name}": value for name, value in budget.items()})
    repository_with_a_pull(world)
    other = repository_with_a_pull(world, world.github.install().id)
    assert [job.repository_id for job in bench.sweep()] == [other.id]
    bench.sweep()
    assert world.count("GET", "/installation/repositories") == 1


@pytest.mark.parametrize(("remaining", "groups"), [(999, 1), (99, 0)])
def test_with_no_webhook_a_merge_group_is_found_until_the_budget_is_nearly_spent(world, bench, remaining, groups):
    world.github.app.hook_url = None
    budget = {"limit": 5000, "remaining": remaining, "reset": int(time.time()) + 900}
    world.fail("/pulls$", [], 200, {f"X-RateLimit-{name}": value for name, value in budget.items()})
    bench.sweep()
    enqueue(world, open_pull(world), world.repository.git.resolve("main"))
    assert len(bench.groups()) == groups


def test_an_early_pass_whose_job_was_lost_gets_its_analysis(world, bench):
    world.author.set_label(pull := open_pull(world), EMERGENCY_LABEL)
    bench.judge(pull, "neutral", label=7)["output"]["title"] = f"Emergency pass · {NOT_EXAMINED_YET}"
    assert bench.pulls() == [pull.number]


def test_with_no_webhook_pushes_are_checked_against_the_last_tip_seen(world, bench):
    world.github.app.hook_url = None
    assert bench.pushes() == []  # untouched since the installation
    first, second = world.repository.git.resolve("main"), world.author.commit_to_main({"a": "1"})
    assert (bench.pushes(), bench.pushes()) == ([(second, "main", first)], [])
    world.author.commit_to_main({"a": "2"})
    fourth = world.author.commit_to_main({"a": "3"})
    world.repository.git.pushed_at += 5
    assert bench.pushes() == [(fourth, "main", second)]


@pytest.mark.parametrize(("conclusions", "base"), [([], "parent"), ([None], "a" * 40), (["failure"], None)])
def test_a_push_gets_one_sweep_of_time_for_its_webhook(world, bench, conclusions, base):
    parent, tip = world.repository.git.resolve("main"), world.author.commit_to_main({"a": "1"})
    assert bench.pushes() == []
    for conclusion in conclusions:
        bench.run(tip, f"v1:push:{'a' * 40}:main:request", conclusion)
    assert bench.pushes() == ([(tip, "main", base.replace("parent", parent))] if base else [])


def test_with_no_webhook_a_push_to_any_branch_gets_the_job_that_its_webhook_would_give(world, bench):
    world.github.app.hook_url = None
    first, _ = world.author.push_to("staging", {"a": "1"}), world.author.push_to("gone", {"a": "1"})
    bench.sweep()
    world.author.push_to("staging", {"a": "2"})
    third, new = world.author.push_to("staging", {"a": "3"}), world.author.push_to("env/new", {"n": "1"})
    world.repository.git.run("update-ref", "-d", "refs/heads/gone")
    assert sorted(bench.pushes()) == sorted([(third, "staging", first), (new, "env/new", "")])
    assert bench.sweep() == []


def test_a_promoted_commit_is_checked_on_its_second_branch_too(world, bench):
    world.github.app.hook_url = None
    old, tip = world.repository.git.resolve("main"), world.author.push_to("staging", {"a": "1"})
    bench.run(tip, f"v1:push:{old}:staging:request", "success")
    bench.sweep()
    world.repository.git.run("update-ref", "refs/heads/main", tip)
    assert bench.pushes() == [(tip, "main", old)]


def test_git_is_not_asked_about_a_repository_with_no_push_and_no_pull_request(world, bench):
    def listings():
        bench.sweep()
        return world.count("GET", "/info/refs")

    assert [listings() for _ in range(3)] == [1, 1, 0]
    world.author.commit_to_main({"a": "1"})
    assert listings() == 1


@pytest.mark.usefixtures("_either_way")
def test_pull_requests_are_rechecked_when_their_base_has_moved_or_may_have(world, bench):
    for branch in ("release", "unwanted"):
        world.author.push_to(branch, {"r": "r"})
    pulls = [open_pull(world), world.author.open_pull({"b": "b"}, base="release")]
    assert bench.moved() == []  # their reviews are yet to come
    for pull in pulls:
        bench.judge(pull)
    for branch in ("release", "unwanted"):
        world.author.push_to(branch, {"r": "moved"})
    assert (bench.moved(), bench.moved()) == (["release"], [])
    bench.restart()
    assert (bench.moved(), bench.moved()) == (["main", "release"], [])


def test_a_pull_request_is_rechecked_if_its_base_moved_while_it_was_closed(world, bench):
    world.github.app.hook_url = None
    bench.judge(pull := open_pull(world))
    bench.sweep()
    pull.state = "closed"
    world.author.commit_to_main({"b": "1"})
    assert bench.moved() == []
    pull.state = "open"
    assert (bench.moved(), bench.moved()) == (["main"], [])


def test_a_moved_base_is_not_forgotten_while_the_pull_requests_cannot_be_listed(world, bench):
    bench.judge(open_pull(world))
    bench.sweep()
    world.author.commit_to_main({"b": "1"})
    world.fail("/pulls$", {"message": "Not Found"}, 404)
    assert (bench.moved(), bench.moved()) == ([], ["main"])


def enqueue(world, pull, parent, commits=1):
    """As a queue that rebases would."""
    branch, head = f"gh-readonly-queue/{pull.base_branch}/pr-{pull.number}-{parent}", parent
    for number in range(commits):
        head = world.repository.git.commit(branch, {f"{pull.number}-{number}": ""}, head)
    return branch, head, parent


@pytest.mark.usefixtures("_either_way")
def test_each_merge_group_is_compared_with_what_it_is_stacked_on_and_ended_when_it_leaves(world, bench):
    tip = world.author.push_to("release/1.0", {"r": "r"})
    pulls = [world.author.open_pull({name: ""}, base="release/1.0") for name in "ab"]
    bench.sweep()
    first = enqueue(world, pulls[0], tip)
    second = enqueue(world, pulls[1], first[1], commits=3)
    world.author.push_to("gh-readonly-queue/unlike-a-group", {"a": ""})
    assert (bench.groups(), bench.sweep()) == ([(*first, False), (*second, False)], [])
    for branch, _, _ in (first, second):
        world.repository.git.run("update-ref", "-d", f"refs/heads/{branch}")
    rebuilt = enqueue(world, pulls[1], tip)
    assert bench.groups() == sorted([(*first, True), (*second, True), (*rebuilt, False)])
    assert bench.sweep() == []


@pytest.mark.parametrize("has_webhook", [True, False])
def test_a_merge_group_waits_a_little_for_its_webhook(world, bench, has_webhook):
    if not has_webhook:
        world.github.app.hook_url = None
    enqueue(world, open_pull(world), world.repository.git.resolve("main"))
    bench.sweeper.sweep()
    [key] = (key for key in bench.queue.job_keys() if "group" in key)
    assert (bench.queue.storage.read(key).due > bench.queue.storage.now()) == has_webhook


@pytest.mark.parametrize(("conclusion", "is_wanted"), [("failure", False), ("cancelled", True), (None, True)])
def test_a_merge_group_keeps_its_verdict_over_a_restart(world, bench, conclusion, is_wanted):
    branch, head, parent = enqueue(world, open_pull(world), world.repository.git.resolve("main"))
    bench.run(head, f"v1:group:{parent}:{branch}:request", conclusion)
    assert bench.groups() == [(branch, head, parent, False)] * is_wanted


def test_the_job_from_the_webhook_of_a_merge_group_is_not_superseded(world, bench):
    group = world.author.enqueue(open_pull(world))
    common = {"repository": world.repository.as_json(), "installation": {"id": INSTALLATION_ID}}
    job = job_for("merge_group", json.dumps(common | {"action": "checks_requested", "merge_group": group}).encode())
    bench.queue.add(job)
    entry = bench.queue.entry(job.key)
    bench.sweeper.sweep()
    assert (entry.is_superseded(), bench.of_kind("group")) == (False, [job])


@pytest.mark.parametrize("restarts", [False, True])
def test_the_emergency_label_and_its_removal_are_urgent(world, bench, restarts):
    labelled, unlabelled, pushed = (open_pull(world) for _ in range(3))
    world.author.set_label(unlabelled, EMERGENCY_LABEL)
    bench.judge(labelled), bench.judge(unlabelled, "neutral", label=7), bench.judge(pushed)
    assert bench.pulls() == []
    world.author.set_label(labelled, EMERGENCY_LABEL)
    world.author.set_label(unlabelled, EMERGENCY_LABEL, on=False)
    world.author.push(pushed, {"b": "b"})
    if restarts:
        bench.restart()
    assert {job.subject: job.relabelled for job in bench.of_kind("review")} == {1: True, 2: True, 3: False}


@pytest.mark.parametrize("status", [401, 404, 501])
@pytest.mark.parametrize(
    ("route", "kinds"),
    [("/info/refs$", {"review"}), ("/pulls$", {"group", "push"})],
)
def test_a_route_that_fails_costs_only_what_needs_it(world, bench, route, kinds, status):
    if status == 401 and route != "/info/refs$":
        status = 403  # the API's 401 is about the token, and so about the whole installation
    world.github.app.hook_url = None
    enqueue(world, open_pull(world), world.repository.git.resolve("main"))
    for _ in range(20):
        world.fail(route, {"message": "No"}, status)
    jobs = bench.sweep()
    assert bench.result.failures == 1
    world.author.commit_to_main({"b": "1"})
    assert {job.kind for job in jobs + bench.sweep()} - {"moved", "branches"} == kinds


def test_a_label_and_a_merge_group_go_before_the_first_checks_of_old_pull_requests(world, bench):
    add_pulls(world, 3, updated_at=1e9)
    add_pulls(world, 1, updated_at=1e9, labels=[EMERGENCY_LABEL])
    world.author.set_label(labelled := open_pull(world), EMERGENCY_LABEL)
    _, group, _ = enqueue(world, queued := open_pull(world), world.repository.git.resolve("main"))
    found = {job.subject: Flow.of(job, lacks_run=False).priority for job in bench.sweep() if job.kind != "branches"}
    assert max(found[labelled.number], found[group]) <= Priority.URGENT < found[queued.number] < Priority.BACKGROUND
    assert {found[number] for number in range(1, 5)} == {Priority.BACKGROUND}
