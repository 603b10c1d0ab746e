"""released_posts.json has what the build at 526a00c posted for `FAULT`. Never regenerate it."""

import json
from pathlib import Path

import pytest

from bot.github.state.pulls import EMERGENCY_LABEL
from standin.state import Pull
from tests.app.fleet import FAULT, config_map


@pytest.fixture
def posted():
    return json.loads(Path(__file__).with_name("released_posts.json").read_bytes())


def as_released(world, run, posted):
    """The pull request that the run is for, with that run, review and comment, and no job."""
    repository, number = world.repository, int(run["external_id"].split(":")[2])
    head = repository.git.commit("change", FAULT, "main")
    pull = repository.pulls[number] = Pull(number, "change", head, repository.git.resolve("main"))
    pull.reviews, pull.comments = ([posted[each] | {"commit_id": head}] for each in ("review", "comment"))
    run |= {"head_sha": head, "app": {"id": world.github.app.id}, "id": next(world.state.ids)}
    repository.check_runs.append(run)
    return pull


@pytest.mark.parametrize("event", ["check_run", "check_suite"])
def test_a_rerun_repeats_no_comment_and_a_repair_withdraws_it(world, bench, author, posted, event):
    pull = as_released(world, posted["run"], posted)
    author.rerun(posted["run"], event)
    assert bench.checks(pull.head) == [("preflux", "failure")] * 2
    assert [each["id"] for each in pull.reviews + pull.comments] == [posted["review"]["id"], posted["comment"]["id"]]
    author.push(pull, {"workloads/flags.yaml": config_map("flags", "default")})
    assert (bench.verdict(pull)["conclusion"], len(pull.reviews), pull.comments) == ("success", 1, [])


def test_the_button_still_applies_the_fixes(world, bench, author, posted):
    world.github.app.permissions["contents"] = "write"
    pull = as_released(world, posted["run"], posted)
    author.press(posted["run"], "Apply fixes")
    bench.run()
    assert author.repository.git.read(pull.head, "workloads/flags.yaml").decode() == config_map("flags", "default")
    assert (bench.verdict(pull)["conclusion"], world.state.refusals) == ("success", [])


def test_an_emergency_pass_lasts_until_its_label_is_removed(world, bench, author, posted):
    pull = as_released(world, posted["passed"], posted)
    author.set_label(pull, EMERGENCY_LABEL)
    bench.waiting.clear()
    # Only the run's id shows that the label was set on this head.
    pull.events[-1] |= {
        "id": int(posted["passed"]["external_id"].rpartition("-")[2]),
        "created_at": "2020-01-01T00:00:00Z",
    }
    author.rerun(posted["passed"])
    assert bench.checks(pull.head) == [("preflux", "neutral")] * 2
    author.set_label(pull, EMERGENCY_LABEL, on=False)
    assert (bench.verdict(pull)["conclusion"], len(pull.comments)) == ("failure", 1)
