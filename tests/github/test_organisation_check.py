import pytest

from bot.github.client.api import UnavailableError
from bot.server.doctor import check_app
from standin.author import Author
from standin.state import INSTALLATION_ID
from tests.settings.houses import organisation_files, policy, web

LATEST = {"workloads/web.yaml": web()["apps/web.yaml"]}
FILES = organisation_files("locked: [house-rule]\n", policy("canary"))


def home(world, bench, files=FILES, installation=INSTALLATION_ID, *, private=True):
    repository = world.github.create_repository(installation, private=private)
    world.github.rename(repository, "example/.github")
    author = Author(world.github, repository)
    if files:
        author.commit_to_main(files)
    bench.waiting.pop(next((key for key, it in bench.waiting.items() if it.job.repository_id == repository.id), 0), 0)
    return author


@pytest.mark.parametrize(("private", "home_is_private"), [(True, True), (False, True), (False, False)])
def test_it_holds_everywhere_and_a_public_review_shows_nothing_private(world, bench, author, private, home_is_private):
    home(world, bench, private=home_is_private)
    world.repository.private = private
    author.commit_to_main({".preflux.yaml": "advisory: true\nrules: {house-rule: 'off'}\n"})

    run = bench.verdict(author.open_pull(LATEST))

    is_shown = any(b"canary" in body for _, body in world.state.requests)
    assert (run["conclusion"], is_shown, world.state.refusals) == ("failure", private or not home_is_private, [])
    assert all(each.repository_ids and len(each.repository_ids) == 1 for each in world.state.tokens.values())


@pytest.mark.parametrize("how", ["empty", "without the file", "not installed"])
def test_without_settings_there_the_repositorys_own_count(world, bench, author, how):
    files = {"empty": {}, "without the file": {"README.md": "Hello\n"}, "not installed": FILES}[how]
    home(world, bench, files, world.github.install().id if how == "not installed" else INSTALLATION_ID)

    assert bench.verdict(author.open_pull(LATEST))["conclusion"] == "success"


@pytest.mark.parametrize("is_installed", [True, False])
def test_doctor_says_whether_the_app_can_read_them(world, bench, is_installed):
    home(world, bench, FILES, INSTALLATION_ID if is_installed else world.github.install().id)

    first = next(it for it in check_app(world.github.api_url, world.credentials) if "covers" in str(it.fact))

    assert ("no `.github`" in str(first.fact), "from `.github`" in str(first.fact)) == (not is_installed, is_installed)


def test_each_review_sees_the_newest_settings_also_of_a_repository_that_was_replaced(world, bench, author):
    first = home(world, bench, {"README.md": "Hello\n"})
    assert bench.verdict(author.open_pull(LATEST))["conclusion"] == "success"

    world.github.rename(first.repository, "example/old")
    second = home(world, bench, {name.replace("preflux.yaml", "preflux.yml"): text for name, text in FILES.items()})
    assert bench.verdict(author.open_pull(LATEST | {"a": "a"}))["conclusion"] == "failure"

    second.commit_to_main({".github/preflux.yml": "rules: {}\n"})
    assert bench.verdict(author.open_pull(LATEST | {"b": "b"}))["conclusion"] == "success"


@pytest.mark.parametrize(
    ("pattern", "status"), [("/installation/repositories", 502), (".github.git/info", 404), (".github.git/info", 500)]
)
def test_a_failure_to_read_them_is_tried_again(world, bench, author, pattern, status):
    home(world, bench)
    bench.waiting.clear()
    pull = author.open_pull(LATEST)
    for _ in range(3 if status == 502 else 1):
        world.fail(pattern, {"message": "No"}, status)

    with pytest.raises(UnavailableError):
        bench.run()

    assert (author.latest_run(pull)["conclusion"], bench.verdict(pull)["conclusion"]) == (None, "failure")


def test_broken_settings_fail_every_check_but_that_of_their_repair(world, bench, author):
    owner = home(world, bench, organisation_files("locked: [house-rul]\n"))

    run = bench.verdict(author.open_pull({"NOTES.md": "Notes\n"}))
    repair = owner.open_pull(FILES)
    bench.run()

    assert (run["conclusion"], "preflux.yaml:2" in run["output"]["summary"]) == ("failure", True)
    assert owner.latest_run(repair)["conclusion"] == "success"
