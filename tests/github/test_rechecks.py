"""A base branch moves under open pull requests. The jobs go through the real queue and the real retry policy."""

import time
from contextlib import suppress
from itertools import cycle, repeat
from types import SimpleNamespace

import pytest

from bot.core.errors import PrefluxError
from bot.github.analysis import analyses
from bot.github.analysis.runner import Policy
from bot.github.client.api import Api
from bot.github.client.auth import App
from bot.github.job import Job
from bot.github.reviewer import Reviewer
from bot.github.webhooks import job_for
from bot.server.jobs.queue import LeasedJob, Queue
from bot.server.workers.retries import MOST_FAILURES, work_on
from standin.author import Author
from standin.state import INSTALLATION_ID
from tests.app.fleet import FAULT, cluster, config_map, listing
from tests.hosts import Hosts, chart_files

PART = {"parts/till.yaml": config_map("till")}
NO_PART = dict.fromkeys(PART)
NEEDS_PART = {"workloads/till/kustomization.yaml": listing("../../parts/till.yaml")}
LABEL = "preflux-emergency"
SHARED = config_map("shared", "default")
RELEASE = """\
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {{name: charts, namespace: default}}
spec: {{interval: 1m, url: "{url}"}}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {{name: app, namespace: default}}
spec:
  interval: 1m
  chart: {{spec: {{chart: app, version: {version}, sourceRef: {{kind: HelmRepository, name: charts}}}}}}
"""


def tagged(tag, directory="workloads"):
    start = "apiVersion: v1\nkind: PodTemplate\nmetadata: {name: web, namespace: default}\ntemplate:\n"
    spec = f"  spec: {{containers: [{{name: web, image: 'example.com/web:{tag}'}}]}}\n"
    return {f"{directory}/web.yaml": start + spec}


def adding(name):
    return {f"workloads/{name}/map.yaml": config_map(name, "default")}


class Gate:
    def __init__(self, world, bench):
        self.world, self.bench, self.queue = world, bench, Queue(bench.directory)
        self.reviewer = Reviewer(world.app, bench.directory / "repositories", bench.policy)
        self.workers = repeat(self.reviewer)
        world.github.send = self._receive
        world.author.commit_to_main(PART | tagged(1))

    def _receive(self, event, body, _):
        if job := job_for(event, body):
            self.queue.add(job)
        return SimpleNamespace(status_code=202)

    def step(self):
        """One try, with no wait for its time. A moved base goes last, as on the server."""
        entries = map(self.queue.entry, self.queue.job_keys())
        entry = min(entries, key=lambda each: (each.job.kind == "moved", each.job.recheck))
        return work_on(entry, next(self.workers))

    def run(self):
        while self.queue.job_keys():
            self.step()

    def run_due(self):
        """It leaves what is put off for minutes."""
        while due := self.queue.storage.oldest_keys(time.time() + 15):
            work_on(self.queue.entry(due[0]), self.reviewer)

    def open(self, files, **options):
        pull = self.world.author.open_pull(files, **options)
        self.run()
        return pull

    def push(self, files, branch="main", **options):
        commit = self.world.author.push_to(branch, files, **options)
        self.run()
        return commit

    def conclusions(self, pull):
        return [run["conclusion"] for run in self.world.author.runs_on(pull.head)]

    def summary(self, pull):
        return self.world.author.latest_run(pull)["output"]["summary"]

    def lose_records(self):
        for pull in self.world.repository.pulls.values():
            self.queue.storage.keep(f"verdict/{self.world.repository.id}/{pull.number}/posted", "", 60)

    def forget_activity(self):
        self.world.state.requests.clear()
        self.bench.calls.clear()

    @property
    def requests(self):
        return [asked for asked, _ in self.world.state.requests if "/api/v3/" in asked]

    @property
    def analysed(self):
        return [call.args[1].head for call in self.bench.calls if call.func is analyses.analyse_commits]


@pytest.fixture
def servers(tmp_path_factory):
    with Hosts(tmp_path_factory.mktemp("hosts")) as hosts:
        yield hosts


@pytest.fixture
def gate(world, bench):
    yield Gate(world, bench)
    assert [each for each in world.state.refusals if "example/renamed" not in each] == []


@pytest.mark.parametrize("has_record", [True, False])
def test_a_check_follows_its_base_to_red_and_back_and_names_the_commit(gate, author, has_record):
    pull = gate.open(NEEDS_PART, from_fork=True)
    if not has_record:
        gate.lose_records()
    cause = gate.push(NO_PART)
    assert (gate.conclusions(pull), len(pull.comments)) == (["success", "failure"], 1)
    assert [each["path"] for each in author.latest_run(pull)["annotations"]] == [*NEEDS_PART]
    assert f"until commit {cause}" in gate.summary(pull)
    assert f"until commit {cause}" in pull.reviews[0]["body"]
    gate.push(tagged(2))
    gate.push(PART)
    assert (gate.conclusions(pull), pull.comments, len(pull.reviews)) == (["success", "failure", "success"], [], 1)


def test_a_burst_is_one_pass_and_bisection_finds_the_commit(gate, author):
    pull = gate.open(NEEDS_PART)
    commits = [author.push_to("main", files) for files in (tagged(2), NO_PART, tagged(3), tagged(4))]
    gate.forget_activity()
    gate.run()
    assert (gate.conclusions(pull), gate.world.count("GET", "/pulls")) == (["success", "failure"], 1)
    assert f"until commit {commits[1]}" in gate.summary(pull)


def test_after_a_force_push_it_names_the_range(gate, author):
    root = author.repository.git.resolve("main")
    pull = gate.open(NEEDS_PART)
    passed = gate.push(tagged(2))
    tip = gate.push(NO_PART, parent=root)
    assert f"after {passed}, up to {tip}" in gate.summary(pull)


@pytest.mark.parametrize(
    ("files", "analyses"), [(tagged(2), 1 + 3), ({"workloads/new.yaml": ""}, 1 + 3 + 1), ({"README.md": "New\n"}, 1)]
)
def test_a_push_that_affects_none_costs_a_few_requests_and_no_run(world, gate, files, analyses):
    changes = [adding("a"), adding("b"), FAULT, {"NOTES.md": "a\n"}, {"NOTES.md": "b\n"}]
    pulls = [gate.open(each) for each in changes]
    world.app._tokens.clear()
    gate.forget_activity()
    gate.push(files)
    assert (len(gate.requests), len(gate.analysed)) == (8, analyses)
    assert [len(gate.conclusions(each)) for each in pulls] == [1] * 5


@pytest.mark.parametrize(("has_home", "requests"), [(False, 9), (True, 10)])
def test_two_workers_with_no_tokens_stay_within_ten_requests(world, gate, bench, has_home, requests):
    if has_home:
        home = world.github.create_repository()
        world.github.rename(home, "example/.github")
        Author(world.github, home).commit_to_main({"README.md": "Hello\n"})
    gate.open(adding("a")), gate.open(adding("b")), gate.open(adding("c"))
    first, second = {}, {}  # each process has several threads
    apps = [App(world.github.api_url, world.credentials, tokens=each) for each in (first, second, first, second)]
    gate.workers = cycle([Reviewer(app, bench.directory / "repositories", bench.policy) for app in apps])
    gate.forget_activity()
    gate.push(tagged(2))
    assert len(gate.requests) == requests


def test_a_new_tag_in_one_cluster_analyses_only_the_pull_requests_that_reach_it(gate, author):
    author.commit_to_main(cluster("lab") | tagged(1, "lab"))
    in_edge, in_lab = gate.open(adding("a")), gate.open({"lab/map.yaml": config_map("map", "default")})
    for files, pull in ((tagged(2), in_edge), (tagged(2, "lab"), in_lab), (tagged(3), in_edge)):
        gate.forget_activity()
        tip = gate.push(files)
        assert gate.analysed == [tip, pull.head]


@pytest.mark.parametrize(
    "pushed",
    [
        {"workloads/shared.yaml": "# It shifts every line.\n" + SHARED},
        {"workloads/old.yaml": config_map("old")},
        cluster("lab", "./workloads"),
    ],
    ids=["the same file", "an old fault", "one more cluster"],
)
def test_a_push_that_changes_nothing_for_the_author_writes_nothing(gate, author, pushed):
    author.commit_to_main({"workloads/shared.yaml": SHARED})
    pull = gate.open({"workloads/shared.yaml": SHARED + "  size: large\n"})
    gate.push(pushed)
    assert gate.conclusions(pull) == ["success"]


def test_a_finding_whose_line_shifts_on_the_base_is_not_posted_again(gate, author):
    author.commit_to_main(NEEDS_PART)
    pull = gate.open(NO_PART)
    gate.push({path: f"# It shifts every line.\n{text}" for path, text in NEEDS_PART.items()})
    assert (gate.conclusions(pull), len(pull.reviews)) == (["failure"], 1)


def test_a_review_that_overtakes_the_recheck_names_the_commit_and_so_does_a_re_run(gate, author):
    pull, cause = gate.open(NEEDS_PART), author.commit_to_main(NO_PART)
    for _ in range(2):
        gate.queue.add(Job(INSTALLATION_ID, author.repository.id, author.repository.full_name, pull.number))
        gate.run()
        assert f"until commit {cause}" in gate.summary(pull)
    assert gate.conclusions(pull) == ["success", "failure", "failure"]


def test_an_api_that_still_shows_the_old_base_leaves_no_stale_green(world, gate, author):
    pull, old = gate.open(NEEDS_PART), {"sha": author.repository.git.resolve("main")}
    world.fail("/compare/", {"base_commit": old, "merge_base_commit": old}, 200)
    gate.push(NO_PART)
    assert gate.conclusions(pull) == ["success", "failure"]


def test_only_untouched_pull_requests_with_no_check_wait_their_turn(world, gate, author):
    checked = [gate.open(NEEDS_PART | adding(name)) for name in "ab"]
    unchecked = [author.open_pull(adding(name)) for name in "cd"]
    for key in gate.queue.job_keys():
        gate.queue.entry(key).end()
    for pull in (*checked, *unchecked):
        pull.updated_at -= 3600
    gate.lose_records()
    author.push_to("main", NO_PART)
    gate.run_due()
    assert [gate.conclusions(each) for each in checked] == [["success", "failure"]] * 2
    assert sorted(len(gate.conclusions(each)) for each in unchecked) == [0, 1]


@pytest.mark.parametrize(("version", "verdict"), [("1.0.0", "success"), ("9.9.9", "failure")])
@pytest.mark.parametrize("end", ["it is back", "it lasts", "a new error"])
def test_a_verdict_stands_while_its_chart_host_is_down(gate, author, servers, monkeypatch, version, verdict, end):
    web, directory = servers.web(), gate.bench.directory
    url = web.add_chart(chart_files("app", "1.0.0"))
    gate.reviewer = Reviewer(gate.world.app, directory / "repositories", Policy(directory / "cache", servers.access()))
    gate.workers = repeat(gate.reviewer)
    pull = gate.open(NEEDS_PART | {"workloads/app.yaml": RELEASE.format(url=url, version=version)})
    web.intercept = lambda handler: handler.answer(503)
    author.push_to("main", tagged(2))
    gate.run_due()
    assert (gate.conclusions(pull), len(gate.queue.job_keys())) == ([verdict], 1)

    if end == "it is back":
        web.intercept = lambda _: None
        gate.run()
        assert gate.conclusions(pull) == [verdict]
    elif end == "it lasts":
        monkeypatch.setattr("bot.github.tasks.outage._LONGEST_OUTAGE_SECONDS", 0)
        gate.run()
        assert (len(gate.conclusions(pull)), "HTTP 503" in gate.summary(pull)) == (2, True)
    else:
        author.push_to("main", NO_PART)
        gate.run_due()
        assert gate.conclusions(pull) == [verdict, "failure"]


@pytest.mark.parametrize("files", [adding("a"), FAULT])
@pytest.mark.parametrize("is_of_former_release", [False, True])
def test_a_check_with_no_record_is_compared_with_what_github_shows(gate, author, files, is_of_former_release):
    pull = gate.open(files)
    gate.lose_records()
    if is_of_former_release:
        output = author.latest_run(pull)["output"]
        output.update(title="Other words", summary=output["summary"].replace("(build ", "("))
    gate.forget_activity()
    gate.push(tagged(2))
    assert not [each for each in gate.requests if "/pulls/" in each and "GET" not in each]
    gate.forget_activity()
    gate.push(tagged(3))
    assert (len(gate.conclusions(pull)), len(gate.requests)) == (1, 7)


def test_a_push_during_a_review_is_followed_up(gate, bench, author):
    pull = author.open_pull(NEEDS_PART)

    def push_and_look(_):
        tip = author.commit_to_main(NO_PART)
        moved = Job(
            INSTALLATION_ID, author.repository.id, author.repository.full_name, tip, kind="moved", branch="main"
        )
        gate.queue.add(moved)
        work_on(gate.queue.entry(moved.key), gate.reviewer)

    bench.before_analysis.append(push_and_look)
    gate.run()
    assert gate.conclusions(pull) == ["success", "failure"]


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_worker_may_die_at_any_write(gate, author, monkeypatch, is_stored):
    """Each write, to GitHub or to the records, kills the first worker that makes it."""
    pull, made = gate.open(NEEDS_PART), set()

    def deadly(write, describe):
        def wrapper(*arguments, **options):
            if (what := describe(*arguments)) in made:
                return write(*arguments, **options)
            made.add(what)
            if is_stored:
                write(*arguments, **options)
            raise SystemExit

        return wrapper

    monkeypatch.setattr("bot.server.workers.retries.MOST_INTERRUPTIONS", 100)
    monkeypatch.setattr(Api, "send", deadly(Api.send, lambda _, method, path, *__: (method, path)))
    monkeypatch.setattr(LeasedJob, "add_job", deadly(LeasedJob.add_job, lambda _, job, *__: job.key))
    monkeypatch.setattr(LeasedJob, "keep", deadly(LeasedJob.keep, lambda _, name, text, __: (name, 'final":t' in text)))
    cause = author.push_to("main", NO_PART)
    while gate.queue.job_keys():
        with suppress(SystemExit):
            gate.step()
    assert (gate.conclusions(pull), len(pull.reviews), len(pull.comments)) == (["success", "failure"], 1, 1)
    assert (f"until commit {cause}" in gate.summary(pull), len(made) > 8) == (True, True)


def test_a_revert_during_a_recheck_is_followed_up(gate, bench, author):
    pull = gate.open(NEEDS_PART)
    author.push_to("main", NO_PART)
    gate.step(), gate.step()
    bench.before_analysis.append(lambda _: author.push_to("main", PART))
    gate.run()
    assert gate.conclusions(pull) == ["success", "failure", "success"]


def test_steady_pushes_starve_none_and_the_likeliest_goes_early(gate, author, monkeypatch):
    monkeypatch.setattr("bot.github.tasks.moved._TIP_SECONDS", 0)
    near = {"workloads/near.yaml": config_map("near", "default")}
    heads = [gate.open(files).head for files in (adding("a"), adding("b"), adding("c"), near)]
    gate.forget_activity()
    for tag in range(2, 5):
        author.push_to("main", tagged(tag))
        gate.step(), gate.step(), gate.step()
    assert [heads.index(each) for each in gate.analysed if each in heads] == [0, 3, 1, 3, 2, 3]


def test_a_stacked_pull_request_answers_only_for_its_own_commit_once_the_lower_one_is_merged(gate, author):
    git, lower = author.repository.git, gate.open(FAULT)
    git.commit("upper", adding("a"), lower.head)
    upper = author.propose("upper", "main")
    gate.run()
    author.close(lower)
    gate.push({"README.md": "New\n"}, parent=lower.head)
    assert (gate.conclusions(upper), upper.comments) == (["failure", "success"], [])


def test_a_new_conflict_is_said(gate):
    pull = gate.open({"README.md": "Ours\n"})
    gate.push({"README.md": "Theirs\n"})
    assert "conflicts with the base branch" in gate.summary(pull)


def test_a_broken_base_is_not_blamed_on_the_change(gate):
    pull = gate.open(adding("a"))
    gate.push(FAULT)
    assert (gate.conclusions(pull), pull.reviews) == (["success"], [])


def test_the_emergency_pass_never_lapses(world, gate, bench, author):
    pull = gate.open(NEEDS_PART)
    bench.let_time_pass()
    author.set_label(pull, LABEL)
    gate.run()
    author.push_to("main", NO_PART)
    gate.step()
    world.fail("PATCH .*/check-runs/", "", 502)
    while gate.queue.job_keys():
        gate.step()
        assert author.latest_run(pull)["conclusion"] in ("success", "neutral")
    assert author.latest_run(pull)["output"]["title"].startswith("Emergency pass by author · 1 error")


def test_advisory_counts_from_the_push_that_sets_or_ends_it(gate):
    pull = gate.open(FAULT)
    gate.push({".preflux.yaml": "advisory: true\n"})
    ended = gate.push({".preflux.yaml": None})
    assert (gate.conclusions(pull), len(pull.reviews)) == (["failure", "neutral", "failure"], 1)
    assert f"until commit {ended}" in gate.summary(pull)


def test_two_pull_requests_with_one_head_both_recover(gate, author):
    first = gate.open(NEEDS_PART)
    second = author.propose(first.branch, "main")
    gate.run()
    for files, conclusion in ((NO_PART, "failure"), (PART, "success")):
        gate.push(files)
        newest = {run["external_id"].split(":")[2]: run["conclusion"] for run in author.runs_on(second.head)}
        assert newest == {"1": conclusion, "2": conclusion}


@pytest.mark.parametrize(("how", "comments"), [("swept", 0), ("not swept yet", 0), ("record lost", 0), ("touched", 1)])
def test_a_pull_request_that_nobody_has_touched_gets_no_comments(gate, author, how, comments):
    pull = author.open_pull(NEEDS_PART)
    job = gate.queue.entry(*gate.queue.job_keys())
    job.end()
    pull.updated_at -= 3600
    if how != "not swept yet":
        gate.queue.add(Job(INSTALLATION_ID, job.job.repository_id, job.job.repository, pull.number, quiet=True))
        gate.run()
    if how == "record lost":
        gate.lose_records()
    if how == "touched":
        pull.updated_at = time.time() + 5
    gate.push(NO_PART)
    assert (gate.conclusions(pull)[-1], len(pull.comments), len(pull.reviews)) == ("failure", comments, comments)


@pytest.mark.parametrize(("settings", "wanted"), [("", ["success"]), ("branches: [other]\n", ["success", "failure"])])
def test_only_a_followed_branch_has_its_pull_requests_rechecked(gate, author, settings, wanted):
    author.repository.git.commit("other", {}, author.commit_to_main({".preflux.yaml": settings}))
    pull, into_main = gate.open(NEEDS_PART, base="other"), gate.open(NEEDS_PART | adding("a"))
    tip = author.repository.git.commit("other", NO_PART, "other")
    gate.queue.add(Job(INSTALLATION_ID, author.repository.id, "example/renamed", tip, kind="moved", branch="other"))
    gate.run()
    assert (gate.conclusions(pull), gate.conclusions(into_main)) == (wanted, ["success"])


def test_a_recheck_that_cannot_finish_fails_the_check_once_and_a_later_push_repairs_it(gate, bench, monkeypatch):
    pull, analyse = gate.open(adding("a")), analyses.analyse_commits

    def fail(*_, **__):
        raise PrefluxError("past a limit")

    monkeypatch.setattr(analyses, "analyse_commits", fail)
    gate.push(tagged(2))  # its own check is given up too
    gate.push(tagged(3))
    assert (gate.conclusions(pull), "past a limit" in gate.summary(pull)) == (["success", "failure"], True)
    monkeypatch.setattr(analyses, "analyse_commits", analyse)
    gate.push({"README.md": "New\n"})
    assert gate.conclusions(pull) == ["success", "failure", "success"]


@pytest.mark.parametrize(("failures", "wanted"), [(MOST_FAILURES + 2, ["success"]), (100, ["success", "failure"])])
def test_an_outage_fails_no_check_unless_it_lasts(world, gate, author, failures, wanted):
    pull = gate.open(adding("a"))
    author.push_to("main", tagged(2))
    gate.step()
    author.commit_to_main(tagged(3))  # so that there is something to fetch
    for _ in range(failures):
        world.fail("info/refs", "", 502)
    gate.run()
    assert gate.conclusions(pull) == wanted


def test_more_pull_requests_than_a_page_holds(gate, author, monkeypatch):
    monkeypatch.setattr("bot.github.client.api._PAGE", 2)
    pulls = [gate.open(files) for files in (NEEDS_PART, {"A.md": ""}, {"B.md": ""})]
    gate.push(NO_PART)
    assert [gate.conclusions(each)[-1] for each in pulls] == ["failure", "success", "success"]


@pytest.mark.parametrize(
    ("push", "advice"),
    [
        (NO_PART, "has since deleted `parts/till.yaml`"),
        (
            NO_PART | {"shop/till.yaml": PART["parts/till.yaml"]},
            "has since moved `parts/till.yaml` to `shop/till.yaml`",
        ),
    ],
)
def test_a_file_that_the_base_took_away_is_not_called_uncommitted(gate, push, advice):
    pull = gate.open(NEEDS_PART | {"workloads/door/kustomization.yaml": listing("forgotten.yaml")})
    gate.push(push)
    assert advice in gate.summary(pull)
    assert "`../../parts/till.yaml` but does not bring it" not in gate.summary(pull)
    assert "`forgotten.yaml` but does not bring it" in gate.summary(pull)
