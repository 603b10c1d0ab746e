import socket

import pytest

from standin.git import Link
from tests.app.fleet import FAULT, config_map, listing

CRON_JOB = """\
apiVersion: batch/v1
kind: CronJob
metadata: {name: backup, namespace: default}
spec:
  schedule: "@daily"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: backup
              image: registry.example.com/backup:2
              resources:
                requests:
                {0}cpu: 50m
                {0}memory: 64Mi
                limits:
                {0}cpu: 1
                {0}memory: 1Gi
"""


def places(run):
    return [(annotation["path"], annotation["start_line"]) for annotation in run["annotations"]]


@pytest.mark.parametrize(
    ("broken", "repaired"),
    [
        (config_map("flags"), config_map("flags", "default")),
        (config_map("flags").replace("\n", "\r\n"), config_map("flags", "default").replace("\n", "\r\n")),
        (CRON_JOB.replace("{0}", ""), CRON_JOB.replace("{0}", "  ")),
    ],
    ids=["namespace", "crlf", "indentation"],
)
def test_committing_the_suggestion_turns_the_check_green(server, author, broken, repaired):
    pull = author.open_pull({"workloads/new.yaml": broken})
    run = server.verdict(author, pull)
    assert (run["conclusion"], [path for path, _ in places(run)]) == ("failure", ["workloads/new.yaml"])
    assert author.commit_suggestions(pull) == {"workloads/new.yaml": repaired.encode()}
    assert server.verdict(author, pull)["conclusion"] == "success"
    assert (pull.comments, ["repaired" in review["body"] for review in pull.reviews]) == ([], [True])


def test_lines_that_slipped_in_an_old_file_can_be_committed_too(server, author):
    author.commit_to_main({"workloads/job.yaml": (good := CRON_JOB.replace("{0}", "  "))})
    server.verdict(author, pull := author.open_pull({"workloads/job.yaml": CRON_JOB.replace("{0}", "")}))
    assert author.commit_suggestions(pull) == {"workloads/job.yaml": good.encode()}
    assert (server.verdict(author, pull)["conclusion"], pull.comments) == ("success", [])


@pytest.mark.parametrize(
    ("files", "coverage"),
    [
        ({"NOTES.md": "Notes\n"}, "no object changed"),
        ({"workloads/flags.yaml": config_map("flags", "default")}, "1 of 1 changed object checked"),
    ],
)
def test_a_clean_change_is_green_and_silent(server, author, files, coverage):
    pull = author.open_pull(files)
    run = server.verdict(author, pull)
    assert (run["conclusion"], run["output"]["title"], pull.reviews) == ("success", f"No new faults · {coverage}", [])


def test_an_old_fault_is_listed_and_not_blamed(server, author):
    author.commit_to_main(FAULT)
    pull = author.open_pull({"workloads/flags.yaml": "# Feature flags\n" + config_map("flags")})
    run = server.verdict(author, pull)
    assert (run["conclusion"], run["annotations"], pull.reviews) == ("success", [], [])
    assert "`flags` has no namespace" in run["output"]["summary"].partition("Already on the base branch")[2]


def test_a_fault_outside_the_diff_goes_in_the_reviews_body(server, author):
    pull = author.open_pull({"workloads/blog/theme.yaml": None})
    assert places(server.verdict(author, pull)) == [("workloads/blog/kustomization.yaml", 5)]
    assert pull.comments == []
    assert "`workloads/blog/kustomization.yaml:5`" in pull.reviews[0]["body"]


def test_a_finding_is_posted_once_while_it_lasts_and_again_if_it_returns(server, author):
    pull = author.open_pull(FAULT)
    author.announce(pull, "opened")
    server.verdict(author, pull)
    author.push(pull, {"workloads/flags.yaml": "# Moved down\n" + config_map("flags")})
    server.verdict(author, pull)
    assert (len(pull.reviews), [comment["line"] for comment in author.suggestions(pull)]) == (1, [5])

    author.reply(pull, pull.comments[0], "Thanks.")
    author.commit_suggestions(pull)
    server.verdict(author, pull)
    assert ["repaired" in comment["body"] for comment in pull.comments] == [True, False]

    author.push(pull, FAULT)
    server.verdict(author, pull)
    assert (len(pull.reviews), len(author.suggestions(pull))) == (2, 1)


@pytest.mark.parametrize("event", ["check_run", "check_suite"])
def test_a_rerun_makes_a_new_check_even_for_a_deleted_fork(server, author, event):
    pull = author.open_pull(FAULT, from_deleted_fork=True)
    author.rerun(first := server.verdict(author, pull), event)
    server.wait_for(lambda: author.latest_run(pull) is not first, "a new run")
    assert (places(server.verdict(author, pull)), len(pull.reviews)) == (places(first), 1)


def test_many_findings_are_all_annotated_and_thirty_get_comments(server, author):
    pull = author.open_pull({f"workloads/many/{n}.yaml": config_map(f"map-{n}") for n in range(55)})
    assert (len(set(places(server.verdict(author, pull)))), len(pull.comments)) == (55, 30)
    assert pull.reviews[0]["body"].count("has no namespace") == 25


def test_pull_requests_that_come_at_once_each_get_their_own_verdict(server, author):
    pulls = [author.open_pull({f"workloads/{n}.yaml": config_map("a", "default" * (n % 2))}) for n in range(4)]
    assert [server.verdict(author, pull)["conclusion"] for pull in pulls] == ["failure", "success"] * 2


def test_a_change_reads_no_file_of_the_server(github, server, author, tmp_path):
    (canary := tmp_path / "canary.yaml").write_text(config_map("Canary_Text"))
    changes = [
        {"workloads/blog/kustomization.yaml": listing(entry)} for entry in (canary, "../" * 20 + str(canary)[1:])
    ]
    for files in [*changes, {"workloads/blog/theme.yaml": Link(str(canary))}]:
        assert places(server.verdict(author, author.open_pull(files))) == [("workloads/blog/kustomization.yaml", 5)]
    assert not [asked for asked, body in github.state.requests if b"Canary_Text" in body]


def test_a_change_makes_the_server_fetch_nothing(server, author):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/theme.yaml"
        server.verdict(author, author.open_pull({"workloads/blog/kustomization.yaml": listing(url)}))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
