"""The soak's checks can fail."""

from types import SimpleNamespace

import pytest

from benchmarks.soak.bases import NEEDS, Base
from benchmarks.soak.checks import checks, turns
from benchmarks.soak.gate import cost_of_push, slowdown
from benchmarks.soak.stories import DependentStory, Story
from benchmarks.soak.trial import Observed


def observed():
    story = Story(SimpleNamespace(repository=SimpleNamespace(check_runs=[])), "job", (False, True), False)
    story.heads, story.pull = ["first", "last"], SimpleNamespace(comments=[{}], reviews=[{}])
    for head, conclusion, paths in (("first", "success", []), ("last", "failure", [story.path])):
        run = {"head_sha": head, "conclusion": conclusion, "output": {"title": ""}}
        story.author.repository.check_runs.append(run | {"annotations": [{"path": path} for path in paths]})
    return Observed([story], memory=[100, 105], loaded_webhooks=[9], idle_webhooks=[0.09] * 100)


def runs(seen):
    return seen.stories[0].author.repository.check_runs


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda seen: setattr(seen, "jobs_left", 1), "1 jobs left"),
        (lambda seen: runs(seen).pop(), "has no verdict"),
        (lambda seen: runs(seen)[0].update(conclusion="failure"), "wrong or missing verdicts"),
        (lambda seen: runs(seen)[1].update(annotations=[]), "wrong or missing verdicts"),
        (lambda seen: seen.stories[0].pull.comments.append({}), "comments repeated"),
        (lambda seen: seen.stories[0].pull.reviews.append({}), "comments repeated"),
        (lambda seen: runs(seen).append(runs(seen)[1] | {"id": 3}), "needless runs"),
        (lambda seen: seen.running.append("run 1"), "left running"),
        (lambda seen: seen.memory.append(120), "memory"),
        (lambda seen: seen.idle_webhooks.extend([0.2] * 3), "when idle"),
        (lambda seen: seen.loaded_webhooks.append(10), "under load"),
    ],
)
def test_each_shortfall_fails_its_check_alone(spoil, complaint):
    spoil(seen := observed())
    assert [complaint in check.text for check in checks(seen, 1) if not check.holds] == [True]


def after_a_removal():
    """A push has turned a pull request red."""
    seen, need = observed(), NEEDS[0]
    author = seen.stories[0].author
    author.repository.full_name = "example/fleet"
    author.runs_on = lambda commit: [run for run in runs(seen) if run["head_sha"] == commit]
    seen.bases = [Base(author, [need], [(need, "removal")], [("removal", True)])]
    story = DependentStory(author, "job", (False,), False, base=seen.bases[0], need=need)
    story.heads, story.pull, seen.stories = ["last"], seen.stories[0].pull, [story]
    green, red = runs(seen)
    runs(seen)[:] = [green | {"head_sha": "removal"}, green | {"head_sha": "last"}, red]
    red["annotations"] = [{"path": story.path}]
    return seen


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda seen: runs(seen).pop(), "wrong or missing verdicts"),
        (lambda seen: runs(seen)[2].update(annotations=[]), "wrong or missing verdicts"),
        (lambda seen: (seen.bases[0].gone.clear(), seen.stories[0].pull.comments.clear()), "wrong or missing verdicts"),
        (lambda seen: runs(seen).append(runs(seen)[2] | {"id": 4}), "needless runs"),
        (lambda seen: seen.stories[0].pull.comments.clear(), "comments repeated"),
        (lambda seen: seen.stories[0].pull.reviews.append({}), "comments repeated"),
        (lambda seen: runs(seen).pop(0), "pushes with"),
        (lambda seen: runs(seen).append(runs(seen)[0]), "pushes with"),
    ],
)
def test_so_does_each_shortfall_after_a_base_has_moved(spoil, complaint):
    seen = after_a_removal()
    assert "turned 1 checks red and 0 green" in turns(seen)
    spoil(seen)
    assert [complaint in check.text for check in checks(seen, 1) if not check.holds] == [True]


@pytest.mark.parametrize(
    ("requests", "heads", "holds"),
    [(10, ["push"], True), (11, ["push"], False), (5, ["push", "pull"], False), (0, [], False)],
)
def test_a_push_may_make_ten_requests_and_its_own_check(requests, heads, holds):
    new_runs = [{"head_sha": head, "conclusion": "success"} for head in heads]
    assert cost_of_push("a push", ["GET /"] * requests, new_runs, "push").holds == holds


def test_a_verdict_may_take_three_times_its_idle_time():
    assert [slowdown([1, 2, 9], [1, loaded, 20], 100).holds for loaded in (6, 6.1)] == [True, False]
