from dataclasses import replace

import pytest

from bot.core.errors import PrefluxError
from bot.core.remote.access import Access, Login
from bot.github.analysis.runner import Policy, read_policy
from bot.github.client.api import PostponedError, UnavailableError
from bot.github.job import Commits
from standin.author import Author
from tests.app.fleet import FAULT, MAIN, config_map, listing

NOTES = {"NOTES.md": "Notes\n"}
ADVISORY = {".preflux.yaml": "advisory: true\n"}


def conclusions(author):
    return [run["conclusion"] for run in author.repository.check_runs]


def test_the_merge_is_judged(bench, author):
    merge_base = author.commit_to_main({"parts/a.yaml": config_map("a")})
    pull = author.open_pull({"workloads/a/kustomization.yaml": listing("../../parts/a.yaml")})
    assert bench.verdict(pull)["conclusion"] == "success"
    tip = author.commit_to_main({"parts/a.yaml": None})
    author.rerun(author.latest_run(pull))
    run = bench.verdict(pull)
    assert [call.args[1] for call in bench.calls if not call.keywords][-1] == Commits(pull.head, tip, merge_base)
    assert (run["conclusion"], [note["start_line"] for note in run["annotations"]]) == ("failure", [5])


@pytest.mark.parametrize("kind", ["from_fork", "from_deleted_fork", "draft"])
def test_forks_and_drafts_are_reviewed(world, bench, author, kind):
    pull = author.open_pull(FAULT, **{kind: True})
    assert (bench.verdict(pull)["conclusion"], len(pull.comments), world.state.refusals) == ("failure", 1, [])


def test_a_quiet_job_gets_a_check_and_no_comments(bench, author):
    pull = author.open_pull(FAULT)
    [request] = bench.waiting.values()
    bench.add(replace(request.job, quiet=True))
    assert (len(bench.verdict(pull)["annotations"]), pull.reviews) == (1, [])


def test_a_changed_base_gets_a_new_verdict(bench, author):
    author.repository.git.commit("stack", FAULT, "main")
    pull = author.open_pull(NOTES, base="stack")
    assert bench.verdict(pull)["conclusion"] == "success"
    author.change_base(pull, "main")
    assert bench.verdict(pull)["conclusion"] == "failure"


def test_a_force_push_takes_the_comment_away(bench, author):
    bench.verdict(pull := author.open_pull(FAULT))
    author.force_push(pull, author.repository.git.commit("other", NOTES, "main"))
    assert (bench.verdict(pull)["conclusion"], pull.comments) == ("success", [])


def test_a_comment_on_a_renamed_file_has_its_new_path(world, bench, author):
    good = config_map("flags", "default") + "".join(f"  key{n}: value\n" for n in range(9))
    author.commit_to_main({"workloads/old.yaml": good})
    pull = author.open_pull(
        {"workloads/old.yaml": None, "workloads/new.yaml": good.replace("  namespace: default\n", "")}
    )
    bench.run()
    assert [file["status"] for file in author.repository.changed_files(pull, pull.head)] == ["renamed"]
    assert ([comment["path"] for comment in pull.comments], world.state.refusals) == (["workloads/new.yaml"], [])


def test_a_file_too_large_to_show_has_its_finding_in_the_body(world, bench, author):
    pull = author.open_pull({"workloads/flags.yaml": config_map("flags") + "#\n" * 20_001})
    assert (len(bench.verdict(pull)["annotations"]), pull.comments, world.state.refusals) == (1, [], [])
    assert "`workloads/flags.yaml:" in pull.reviews[0]["body"]


def test_a_diff_that_github_will_not_make_costs_only_the_inline_comments(world, bench, author):
    world.fail("GET .*/files", {"message": "Sorry, this diff is taking too long to generate."}, 422)
    pull = author.open_pull(FAULT)
    assert (len(bench.verdict(pull)["annotations"]), len(pull.reviews), pull.comments) == (1, 1, [])


@pytest.mark.parametrize(("refusals", "reviews"), [(1, 1), (2, 0)])
def test_a_refused_review_is_sent_once_more_with_everything_in_its_body(world, bench, author, refusals, reviews):
    for _ in range(refusals):
        world.fail("POST .*/reviews", {"message": "Line could not be resolved"}, 422)
    pull = author.open_pull(FAULT)
    assert (len(bench.verdict(pull)["annotations"]), pull.comments) == (1, [])
    assert ["```diff" in review["body"] for review in pull.reviews] == [True] * reviews


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("pattern", ["POST .*/check-runs", "POST .*/reviews", "PATCH .*/check-runs"])
def test_a_write_in_doubt_is_looked_for(world, bench, author, pattern, after):
    world.fail(pattern, "<html>", 502, after=after)
    pull = author.open_pull(FAULT)
    with pytest.raises(UnavailableError):
        bench.run()
    assert (len(bench.verdict(pull)["annotations"]), conclusions(author), len(pull.comments)) == (1, ["failure"], 1)


@pytest.mark.parametrize(("deed", "ends"), [("push", ["cancelled", "failure"]), ("close", ["cancelled"])])
def test_a_push_or_a_closing_ends_the_analysis_in_hand(bench, author, deed, ends):
    def interfere(is_wanted):
        wanted.append(is_wanted())
        author.push(pull, NOTES) if deed == "push" else author.close(pull)
        wanted.append(is_wanted())

    pull, wanted, bench.before_analysis = author.open_pull(FAULT), [], [interfere]
    with pytest.raises(PostponedError):
        bench.run()
    bench.run()
    assert (wanted, conclusions(author)) == ([True, False], ends)
    assert [review["commit_id"] for review in pull.reviews] == [pull.head] * (deed == "push")


def test_webhooks_that_come_late_twice_and_backwards_do_no_harm(world, bench, author):
    with world.github.disordered():
        author.push(pull := author.open_pull(NOTES), FAULT)
    assert (bench.verdict(pull)["conclusion"], conclusions(author), len(pull.comments)) == ("failure", ["failure"], 1)


def test_unrelated_histories_fail_the_check(bench, author):
    pull = author.open_pull(NOTES)
    pull.head = author.repository.git.commit("orphan", {"a": "a"}, parent=None)
    assert "no history" in bench.verdict(pull)["output"]["summary"]


@pytest.mark.parametrize("is_name_taken", [False, True])
def test_a_job_follows_its_repository_to_a_new_name(world, bench, author, is_name_taken):
    pull, old_name = author.open_pull(FAULT), author.repository.full_name
    world.github.rename(author.repository, "example/renamed")
    if is_name_taken:
        world.github.rename(world.github.create_repository(), old_name)
    assert (bench.verdict(pull)["conclusion"], len(pull.comments)) == ("failure", 1)


def test_a_pass_does_not_reach_another_pull_request_with_the_same_head(bench, author):
    author.repository.git.commit("stack", FAULT, "main")
    author.repository.git.commit("topic", NOTES, "stack")
    failing, twin = author.propose("topic", "main"), author.propose("topic", "stack")
    run = bench.verdict(failing)
    assert (run["conclusion"], run["output"]["title"][:27]) == ("failure", "The same commit fails in #1")
    author.change_base(failing, "stack")  # a borrowed failure must not be lent back
    assert bench.verdict(twin)["conclusion"] == "success"


@pytest.mark.parametrize("failing_is_newer", [False, True])
def test_closing_the_one_that_fails_frees_the_other(bench, author, failing_is_newer):
    author.repository.git.commit("stack", FAULT, "main")
    author.repository.git.commit("topic", NOTES, "stack")
    pulls = {base: author.propose("topic", base) for base in sorted(["main", "stack"], reverse=failing_is_newer)}
    assert bench.verdict(pulls["stack"])["conclusion"] == "failure"
    author.close(pulls["main"])
    assert bench.verdict(pulls["stack"])["conclusion"] == "success"
    author.close(pulls["stack"])
    assert len(bench.checks(pulls["stack"].head)) == 3


def test_closing_one_does_not_disturb_another_that_has_the_newer_verdict(bench, author):
    author.repository.git.commit("topic", NOTES, "main")
    first, _ = author.propose("topic", "main"), author.propose("topic", "main")
    bench.run()
    author.close(first)
    assert len(bench.checks(first.head)) == 2


def test_a_pass_waits_for_an_older_run_of_another_pull_request(world, bench, author):
    author.repository.git.commit("topic", NOTES, "main")
    first, _ = author.propose("topic", "main"), author.propose("topic", "main")
    world.fail("PATCH .*/check-runs", "", 502)
    for key, reason in zip(list(bench.waiting), ["502", "no verdict yet"], strict=True):
        with pytest.raises(UnavailableError, match=reason):
            bench.run_one(key)
    assert bench.checks(first.head) == [("preflux", "success")] * 2


def test_advisory_counts_from_the_base_only(bench, author):
    assert bench.verdict(author.open_pull(FAULT | ADVISORY))["conclusion"] == "failure"
    author.commit_to_main(ADVISORY)
    run = bench.verdict(pull := author.open_pull(FAULT))
    assert (run["conclusion"], run["output"]["title"][:18], len(pull.comments)) == ("neutral", "Advisory · 1 error", 1)
    assert "errors do not block" in run["output"]["summary"]
    bench.break_analysis()
    assert bench.verdict(author.open_pull(NOTES))["conclusion"] == "failure"


def test_a_warm_review_takes_at_most_twelve_requests(world, bench, author):
    def cost():
        world.state.requests.clear()
        bench.run()
        return sum(" /api/" in asked for asked, _ in world.state.requests)

    bench.verdict(author.open_pull(NOTES))
    author.open_pull({"OTHER.md": "Other\n"})
    clean, pull = cost(), author.open_pull(FAULT)
    faulty = cost()
    author.push(pull, NOTES)
    bench.run()
    author.commit_suggestions(pull)
    assert (clean, faulty, cost()) == (9, 10, 12)


def test_a_renamed_app_still_knows_its_comments(world, bench, author):
    bench.verdict(pull := author.open_pull(FAULT))
    author.rerun(author.latest_run(pull))
    bench.run()
    world.github.app.slug = "renamed"
    for item in pull.reviews + pull.comments:
        item["user"] = world.github.app.user
    author.rerun(author.latest_run(pull))
    assert (bench.verdict(pull)["conclusion"], len(pull.reviews), len(pull.comments)) == ("failure", 1, 1)


def context_for(world, bench, repository):
    author = Author(world.github, repository)
    author.commit_to_main(MAIN)
    bench.break_analysis()
    author.open_pull(NOTES)
    bench.run()
    return bench.calls[-1].args[2]


def test_no_two_repositories_share_a_cache_nor_one_before_and_after_it_is_made_public(world, bench, tmp_path):
    bench.policy = Policy(cache=tmp_path / "cache")
    repositories = [world.repository, world.github.create_repository(world.github.install().id)]
    caches = [context_for(world, bench, repository).cache for repository in repositories]
    world.repository.private = False
    caches.append(context_for(world, bench, world.repository).cache)
    assert (len(set(caches)), all(cache.is_relative_to(tmp_path / "cache") for cache in caches)) == (3, True)


@pytest.mark.parametrize(
    ("private", "reads_siblings", "online", "users"),
    [
        (True, True, True, ["operator", "x-access-token"]),
        (True, False, True, ["operator"]),
        (False, True, True, []),
        (True, True, False, []),
    ],
)
def test_which_logins_an_analysis_gets(world, bench, private, reads_siblings, online, users):
    access = Access().with_login("http://127.0.0.1:1/", Login("operator", "secret")) if online else Access()
    bench.policy, world.repository.private = Policy(None, access, reads_siblings), private
    logins = context_for(world, bench, world.repository).access.logins
    assert [login.user for login in logins.values()] == users
    for place, login in logins.items():
        if login.user == "x-access-token":
            assert (place.rstrip("/").endswith("/example"), world.state.tokens[login.password].permissions) == (
                True,
                {"contents": "read"},
            )


def test_reading_siblings_is_an_opt_in():
    values = ["", "0", " True ", "1"]
    assert [read_policy({"PREFLUX_READ_SIBLINGS": value}).reads_siblings for value in values] == [0, 0, 1, 1]
    with pytest.raises(PrefluxError, match="PREFLUX_READ_SIBLINGS"):
        read_policy({"PREFLUX_READ_SIBLINGS": "perhaps"})
