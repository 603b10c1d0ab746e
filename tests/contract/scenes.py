"""Takes the App through every request that it makes, and the stand-in through every route and webhook."""

import time

from flask import Flask

from bot.github.job import Job
from bot.github.reviewer import Reviewer
from bot.github.state.pulls import EMERGENCY_LABEL
from bot.github.sweep.sweeper import Sweeper
from bot.server.doctor import check_app
from bot.server.jobs.queue import Queue
from bot.server.settings import CredentialStore, read_server_settings
from bot.server.web.setup import setup_pages
from standin.author import Author
from standin.github import GitHub, loopback_session
from standin.state import INSTALLATION_ID, Token
from tests.app.fleet import FAULT, config_map
from tests.github.bench import Request
from tests.server.browser import registration_form

NOTES = {"NOTES.md": "Notes\n"}
SLIPPED = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: slipped
  namespace: default
data:
one: a
two: b
"""


def review(world, bench):
    """Comments of one line and of several, which are then edited or deleted."""
    author = world.author
    pull = author.open_pull(FAULT | {"workloads/slipped.yaml": SLIPPED, "README.md": None})
    author.rerun(run := bench.verdict(pull))
    author.rerun(run, "check_suite")
    author.reply(pull, pull.comments[0], "Why?")
    pull.comments[-1]["user"] = None  # the account has been deleted
    bench.run()
    author.push(pull, dict.fromkeys([*FAULT, "workloads/slipped.yaml"]))
    bench.run()
    author.push_to("release", NOTES)
    author.change_base(pull, "release")
    author.close(pull)
    bench.run()


def fixes(world, bench):
    world.github.app.permissions["contents"] = "write"
    world.app._tokens.clear()
    run = bench.verdict(world.author.open_pull(FAULT | {"workloads/wide.yaml": config_map("wide").encode("utf-16")}))
    for page in (run, dict(run)):  # the second still shows the button
        world.author.press(page, "Apply fixes")
        bench.run()


def emergency(world, bench):
    author = world.author
    pull = author.open_pull(FAULT, from_fork=True)
    author.force_push(pull, world.repository.git.commit("other", FAULT | NOTES, "main"))
    pull.from_deleted_fork = True
    author.set_label(pull, EMERGENCY_LABEL)
    bench.run()
    group = author.enqueue(pull)
    bench.run()
    author.dequeue(group)
    author.set_label(pull, EMERGENCY_LABEL, on=False)
    bench.run()


def waiting(world, bench):
    """A queued run, which a change of base renames, and which a worker then takes."""
    pull = world.author.open_pull(NOTES)
    reviewer = Reviewer(world.app, bench.directory / "repositories", bench.policy)
    reviewer.show_run(*bench.waiting.values())
    world.author.change_base(pull, "release")
    reviewer.show_run(*bench.waiting.values())
    bench.run()


def pushes(world, bench):
    """One breaks a pull request that the label passes, and one follows a commit that GitHub no longer has."""
    author, repository = world.author, world.repository
    author.set_label(author.open_pull({"workloads/other.yaml": config_map("twice", "default")}), EMERGENCY_LABEL)
    bench.run()
    tip = author.push_to("main", {"workloads/twice.yaml": config_map("twice", "default")})
    moved = Job(INSTALLATION_ID, repository.id, repository.full_name, tip, kind="moved", branch="main")
    bench.waiting[moved.key] = Request(moved, add_job=bench.add)
    bench.run()
    author.announce_push("refs/heads/main", "1" * 40, tip)
    bench.run()


def renamed(world, bench):
    world.author.open_pull(NOTES)
    old_name = world.repository.full_name
    world.github.rename(world.repository, "example/renamed")
    world.github.rename(world.github.create_repository(), old_name)
    bench.run()


def sweep(world, bench):
    """The second is answered from ETags, and checks a tip that had no webhook."""
    Author(world.github, world.github.create_repository()).commit_to_main(NOTES)
    world.github.install().suspended_at = time.time()
    sweeper = Sweeper(world.github.api_url, world.credentials, Queue(bench.directory))
    for _ in range(2):
        sweeper.sweep()


def doctor(world, bench):
    github = world.github
    github.rename(home := github.create_repository(), "example/.github")
    Author(github, home).commit_to_main(NOTES)
    github.deliver_to = f"{github.url}/no-webhook"
    GitHub.send(github, "ping", b"{}", "")
    list(check_app(github.api_url, world.credentials))


def refusals(world, bench):
    """Of requests that are well formed, one for each status."""
    state, empty = world.state, world.github.create_repository()
    world.github.rename(empty, "example/empty")
    state.tokens["all"], state.tokens["none"] = Token(None, world.github.app.permissions), Token(None, {})
    pull = f"{world.repository.full_name}/pulls/1"
    for token, method, path in [
        ("all", "GET", f"{empty.former_names[0]}/pulls"),
        ("unknown", "GET", pull),
        ("none", "GET", pull),
        ("all", "GET", f"{pull}00"),
        ("all", "GET", f"{empty.full_name}/git/ref/heads/main"),
        ("all", "DELETE", f"{pull}/reviews/{world.repository.pulls[1].reviews[0]['id']}"),
    ]:
        with loopback_session() as session:
            session.request(
                method, f"{world.github.api_url}/repos/{path}", headers={"Authorization": f"Bearer {token}"}
            )


def registration(world, bench):
    """Of an App that comes with no webhook secret."""
    settings = read_server_settings({"PREFLUX_DATA_DIR": str(bench.directory), "GITHUB_API_URL": world.github.api_url})
    site = Flask("bot.server.web")
    site.register_blueprint(setup_pages(CredentialStore(settings), settings.api_url, "token"))
    client = site.test_client()
    page = client.post("/setup", data={"token": "token", "public_url": "https://preflux.example.com"})
    with loopback_session() as session:
        callback = session.post(*registration_form(page.text), allow_redirects=False).headers["Location"]
    [(app, _)] = world.state.codes.values()
    app.webhook_secret = None
    client.get(callback)


SCENES = (review, fixes, emergency, waiting, pushes, renamed, sweep, doctor, refusals, registration)
"""They share one repository, in this order."""
