"""Each check says what it was based on, and its command gives the same findings in a clone."""

import os
import re
import shlex
import subprocess

import pytest
from msgspec.structs import replace

from bot.core.analysis.report import Ignored, Unchecked
from bot.core.message import msg
from bot.github.plan.check import CheckPolicy, plan_verdict
from bot.github.plan.review import EditReview, plan_review
from bot.github.state.check_runs import CheckRun
from bot.github.state.conversation import Conversation, Review, fingerprints_in
from bot.github.state.diff import Diff
from bot.report.markdown.basis import BaseMove, Basis, command
from bot.report.version import version
from tests.app.fleet import FAULT, MAIN, config_map
from tests.cli.running import COMMAND, git, write
from tests.github.reports import finding, fix, report
from tests.github.test_organisation_check import LATEST, home
from tests.report.commands import commands_named
from tests.settings.houses import organisation_files

NOTES = {"NOTES.md": "Notes\n"}
OLD_FAULT = {"workloads/old.yaml": config_map("old")}


@pytest.fixture
def paste(world, bench, author, tmp_path):
    """Runs a check's command in a clone that is older than the change, and has an uncommitted fault of its own."""
    clone = tmp_path / "clone"
    git(tmp_path, "clone", author.repository.git.path.as_uri(), clone)
    write(clone, {"workloads/draft.yaml": "a: [\n"})

    def paste(run, *others):
        text, _, basis = run["output"]["summary"].partition("### What this check is based on")
        assert (commands_named(text), version() in basis) == ([], True)
        [script] = re.findall(r"```sh\n(.*?)\n```", basis, re.DOTALL)
        for each in others:  # in place of a login to the stand-in
            script = script.replace(each.repository.as_json()["clone_url"], each.repository.git.path.as_uri())
        script = f'preflux() {{ {shlex.join(COMMAND)} "$@" --format markdown; }}\n{script}'
        environment = os.environ | {
            "PREFLUX_OFFLINE": "0",
            "PREFLUX_ALLOWED_HOSTS": "127.0.0.1",
            "TMPDIR": str(tmp_path),
        }
        done = subprocess.run(["sh", "-c", script], cwd=clone, env=environment, capture_output=True, text=True)
        assert git(clone, "status", "--short") == "?? workloads/draft.yaml"
        if done.returncode != 2:
            assert done.stdout.startswith(f"## preflux: {run['output']['title']}\n")
        return done.returncode

    return paste


def newest(bench, author, commit):
    bench.run()
    return author.runs_on(commit)[-1]


def test_a_forks_pull_request_is_repeated_on_the_base_that_it_had(bench, author, paste):
    pull = author.open_pull(FAULT, from_fork=True)
    base = author.commit_to_main(OLD_FAULT | {".preflux.yaml": "rules: {deprecated-field: error}\n"})
    run = bench.verdict(pull)
    author.commit_to_main({".preflux.yaml": "rules: {missing-namespace: 'off'}\n"})

    assert f"as merged into `main` at {base}" in run["output"]["summary"]
    assert f"**Settings:** `.preflux.yaml` at {base}." in run["output"]["summary"]
    assert "--offline" in run["output"]["summary"]
    assert (run["output"]["title"].startswith("1 error"), paste(run)) == (True, 1)


def test_a_force_push_is_repeated_without_a_merge(bench, author, paste):
    root = author.repository.git.resolve("main")
    author.commit_to_main(FAULT | OLD_FAULT)
    run = newest(bench, author, author.push_to("main", FAULT | NOTES, parent=root))

    assert "**Settings:** the defaults" in run["output"]["summary"]
    assert (run["conclusion"], paste(run)) == ("success", 0)


@pytest.mark.parametrize("before", [None, "1" * 40], ids=["new branch", "gone"])
def test_a_push_with_no_base_is_repeated_as_a_whole(bench, author, paste, before):
    author.announce_push("refs/heads/main", before, head := author.commit_to_main(FAULT))
    assert paste(newest(bench, author, head)) == 1


def test_a_merge_group_is_repeated(bench, author, paste):
    author.commit_to_main(OLD_FAULT)
    assert paste(newest(bench, author, author.enqueue(author.open_pull(NOTES))["head_sha"])) == 0


def test_a_repository_with_no_cluster_passes_there_too(bench, author, paste):
    author.commit_to_main(dict.fromkeys(MAIN) | {"README.md": "Hello\n"})
    assert paste(bench.verdict(author.open_pull(NOTES))) == 0


@pytest.mark.parametrize(("settings", "status"), [(None, 1), ("locked: [house-rul]\n", 2)], ids=["sound", "broken"])
def test_the_organisations_settings_are_fetched_as_they_were(world, bench, author, paste, settings, status):
    owner = home(world, bench, organisation_files(settings)) if settings else home(world, bench)
    commit, run = owner.repository.git.resolve("main"), bench.verdict(author.open_pull(LATEST))
    owner.commit_to_main({".github/preflux.yaml": "rules: {}\n"})

    assert f"`.github/preflux.yaml` of `example/.github` at `{commit}`" in run["output"]["summary"]
    assert paste(run, owner) == status


def test_a_public_check_does_not_say_where_private_settings_are(world, bench, author):
    commit = home(world, bench).repository.git.resolve("main")
    world.repository.private = False
    summary = bench.verdict(author.open_pull(LATEST))["output"]["summary"]
    assert (commit in summary, ".github" in summary, "lacks the organisation's" in summary) == (False, False, True)


@pytest.mark.parametrize("kind", ["pull", "push", "group"])
def test_a_failure_of_preflux_says_what_it_tried(bench, author, kind):
    base = author.repository.git.resolve("main")
    head = author.push_to("main", NOTES) if kind == "push" else (pull := author.open_pull(NOTES)).head
    if kind == "group":
        bench.run()
        head = author.enqueue(pull)["head_sha"]
    bench.break_analysis()
    output = newest(bench, author, head)["output"]

    assert output["title"] == "preflux could not finish"
    assert f"preflux check --base {base} --head {head}" in output["summary"]
    assert ("preflux-emergency" in output["summary"]) == (kind == "pull")


def test_with_no_known_base_the_command_takes_the_branch_whatever_its_name(author, tmp_path):
    branch = "a'$(id>x);`b`"
    head = author.push_to(branch, NOTES)
    git(tmp_path, "init")
    git(tmp_path, "remote", "add", "origin", author.repository.git.path.as_uri())
    script = 'preflux() { git rev-parse "$3"; }\n' + command(Basis("a/b", head, merged_into=branch), None)

    assert subprocess.check_output(["sh", "-c", script], cwd=tmp_path, text=True) == f"{head}\n"
    assert not (tmp_path / "x").exists()


def test_the_cause_and_the_basis_survive_a_summary_that_is_cut_short():
    many = tuple(finding(f"語{number}" * 30, fix=fix()) for number in range(900))
    crowded = report(
        *many,
        existing=many,
        ignored=tuple(Ignored(each, "a reason", is_new) for each in many for is_new in (True, False)),
        unchecked=tuple(Unchecked("gap", msg("{}", "語" * 50), number % 2 == 0) for number in range(900)),
        assumptions=(msg("{}", "語" * 50),) * 900,
        settings_changes=(msg("{}", "語" * 50),) * 900,
    )
    basis = Basis("a/b", "1" * 40, "2" * 40, "語" * 255)
    policy = CheckPolicy(basis=basis, broken_by=BaseMove("語" * 255, "2" * 40))
    summary = plan_verdict(crowded, CheckRun(1), policy)[-1].summary

    assert len(summary.encode()) < 65_000
    assert "2" * 40 in summary.partition("\n")[0]
    assert command(basis, crowded) in summary


def test_a_review_keeps_naming_the_commit_when_it_is_edited():
    both = report(finding("a"), finding("b"))
    [posted] = plan_review(both, "1" * 40, Diff(), Conversation(), broken_by=BaseMove("main", "2" * 40))
    shown = Conversation((Review(1, fingerprints_in(posted.body), posted.body, posted.commit),))
    assert plan_review(both, "1" * 40, Diff(), shown) == []

    [edit] = plan_review(replace(both, findings=both.findings[:1]), "1" * 40, Diff(), shown)
    assert (type(edit), "2" * 40 in edit.body.splitlines()[1]) == (EditReview, True)
