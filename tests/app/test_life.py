"""The longest way through the App, with a real server: tests/github has the variations."""

from standin.author import Author
from tests.app.fleet import FAULT, MAIN


def test_from_a_fault_by_the_label_and_the_button_through_the_queue_to_main(github, server, author):
    def conclusion_on(commit):
        return server.wait_for(lambda: (runs := author.runs_on(commit)) and runs[-1]["conclusion"], "the check")

    installation = github.install()
    installation.permissions = github.app.permissions | {"contents": "write"}
    author = Author(github, github.create_repository(installation.id, private=False))
    author.commit_to_main(MAIN)
    failed = server.verdict(author, pull := author.open_pull(FAULT))

    author.set_label(pull, "preflux-emergency")
    server.wait_for(lambda: author.latest_run(pull) is not failed, "a new run")
    waived = server.verdict(author, pull)
    assert (failed["conclusion"], waived["conclusion"]) == ("failure", "neutral")

    server.wait_for(lambda: waived["actions"], "the findings")
    author.press(waived, "Apply fixes")
    server.wait_for(lambda: "Fixes applied" in waived["output"]["summary"], "the fixes")
    assert (server.verdict(author, pull)["conclusion"], pull.comments) == ("success", [])

    assert conclusion_on(author.enqueue(pull)["head_sha"]) == "success"
    assert conclusion_on(author.push_to("main", FAULT)) == "failure"
