import pytest

from bot.github.client.api import UnavailableError
from standin.git import Executable
from tests.app.fleet import FAULT, config_map, listing

BUTTON = "Apply fixes"
NOTES = {"NOTES.md": "Notes\n"}


@pytest.fixture(autouse=True)
def opted_in(world):
    world.github.app.permissions["contents"] = "write"


def answer(run):
    return run["output"]["summary"].split("\n")[1]


def test_all_fixes_come_in_one_commit_that_changes_nothing_else(world, bench, author):
    git, crlf = author.repository.git, config_map("crlf").replace("\n", "\r\n")
    author.commit_to_main({"workloads/blog/theme.yaml": Executable(config_map("theme"))})
    files = {
        "workloads/blog/kustomization.yaml": listing("theme.yaml", namespace=""),  # its fault is outside the diff
        "workloads/crlf.yaml": crlf,
        "workloads/wide.yaml": config_map("wide").encode("utf-16"),
    }
    run = bench.verdict(pull := author.open_pull(files))
    author.commit_to_main(NOTES)
    author.press(run, BUTTON)
    bench.run()
    assert bench.verdict(pull)["conclusion"] == "success"
    assert git.resolve(f"{pull.head}^") == run["head_sha"]
    rows = [row.split() for row in git.run("diff", "--raw", run["head_sha"], pull.head).decode().splitlines()]
    assert [(row[1], row[-1]) for row in rows] == [
        ("100755", "workloads/blog/theme.yaml"),
        ("100644", "workloads/crlf.yaml"),
        ("100644", "workloads/wide.yaml"),
    ]
    assert git.read(pull.head, "workloads/crlf.yaml") == config_map("crlf", "default").replace("\n", "\r\n").encode()
    assert git.read(pull.head, "workloads/wide.yaml").decode("utf-16") == config_map("wide", "default")
    assert (answer(run), run["actions"], world.state.refusals) == (f"**Fixes applied** in {pull.head}.", [], [])
    assert (run["conclusion"], len(run["annotations"])) == ("failure", 3)


@pytest.mark.parametrize("case", ["read only", "from_fork", "from_deleted_fork", "no fix"])
def test_when_there_is_no_button(world, bench, author, case):
    if case == "read only":
        world.github.app.permissions["contents"] = "read"
    pull = author.open_pull(NOTES if case == "no fix" else FAULT, **{case: True} if "fork" in case else {})
    assert bench.verdict(pull)["actions"] == []


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("pattern", ["PATCH .*/git/refs", "PATCH .*/check-runs"])
def test_a_write_in_doubt_and_a_second_click_make_one_commit(world, bench, author, pattern, after):
    run = bench.verdict(pull := author.open_pull(FAULT))
    page = dict(run)
    author.press(page, BUTTON)
    world.fail(pattern, "", 502, after=after)
    with pytest.raises(UnavailableError):
        bench.run()
    bench.run()
    author.press(page, BUTTON)
    bench.run()
    assert author.repository.git.resolve(f"{pull.head}^") == run["head_sha"]
    assert (answer(run), run["output"]["summary"].count("Fixes applied")) == (f"**Fixes applied** in {pull.head}.", 1)


def test_a_reader_is_refused_and_leaves_the_button_for_a_writer(bench, author):
    author.repository.roles["reader"] = "triage"
    run = bench.verdict(pull := author.open_pull(FAULT))
    author.press(run, BUTTON, by="reader")
    bench.run()
    assert (pull.head, "`reader` has no write access" in answer(run)) == (run["head_sha"], True)
    author.press(run, BUTTON)
    assert (bench.verdict(pull)["conclusion"], "reader" in run["output"]["summary"]) == ("success", False)


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("pushed", "has moved"),
        ("rewound meanwhile", "has moved"),
        ("closed", "is closed"),
        ("protected", "GitHub refused the commit"),
        ("permission withdrawn", "lacks the permission"),
        ("failure", "past a limit"),
    ],
)
def test_a_refusal_is_explained_and_commits_nothing(world, bench, author, case, said):
    git, run = author.repository.git, bench.verdict(pull := author.open_pull(FAULT))
    author.press(run, BUTTON)
    match case:
        case "pushed":
            author.push(pull, NOTES)
        case "rewound meanwhile":
            bench.before_analysis = [lambda _: author.force_push(pull, git.resolve("main"))]
        case "closed":
            author.close(pull)
        case "protected":
            author.repository.protected_branches.add(pull.branch)
        case "permission withdrawn":
            world.github.app.permissions["contents"] = "read"
            world.app._tokens.clear()
        case "failure":
            bench.break_analysis()
    bench.run()
    assert (answer(run).startswith("**No fixes were applied:**"), said in answer(run)) == (True, True)
    assert b"fixes" not in git.run("log", "--all", "--format=%s")
