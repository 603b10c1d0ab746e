"""The soak's checks can fail."""

from types import SimpleNamespace

import pytest

from benchmarks.soak.checks import checks
from benchmarks.soak.stories import Story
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
        (lambda seen: seen.running.append("run 1"), "left running"),
        (lambda seen: seen.memory.append(120), "memory"),
        (lambda seen: seen.idle_webhooks.extend([0.2] * 3), "when idle"),
        (lambda seen: seen.loaded_webhooks.append(10), "under load"),
    ],
)
def test_each_shortfall_fails_its_check_alone(spoil, complaint):
    spoil(seen := observed())
    assert [complaint in check.text for check in checks(seen, 1) if not check.holds] == [True]
