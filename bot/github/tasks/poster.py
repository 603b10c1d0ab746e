"""Sends a planned write, once. It decides nothing."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, assert_never

from bot.github.client.api import Api
from bot.github.plan.writes import DeleteComment, EditComment, EditReview, NewComment, PostReview, UpdateCheck, Write
from bot.github.state.pulls import Pull
from bot.github.state.repo import Repo


def post(api: Api, pull: Pull, write: Write) -> None:
    match write:
        case PostReview(commit, body, comments):
            # COMMENT, because REQUEST_CHANGES would outlive the fix.
            review = {"commit_id": commit, "event": "COMMENT", "body": body, "comments": list(map(_comment, comments))}
            api.send("POST", f"{pull.path}/reviews", review)
        case EditReview():
            api.send("PUT", f"{pull.path}/reviews/{write.id}", {"body": write.body})
        case EditComment():
            api.send("PATCH", f"{pull.repo.path}/pulls/comments/{write.id}", {"body": write.body})
        case DeleteComment():
            api.send("DELETE", f"{pull.repo.path}/pulls/comments/{write.id}")
        case _:
            assert_never(write)


def update_check(api: Api, repo: Repo, update: UpdateCheck) -> None:
    output = {"title": update.title, "summary": update.summary, "annotations": [*map(asdict, update.annotations)]}
    ending = {"status": "completed", "conclusion": update.conclusion} if update.conclusion else {}
    buttons = {} if update.buttons is None else {"actions": [*map(asdict, update.buttons)]}
    api.send("PATCH", f"{repo.path}/check-runs/{update.id}", {"output": output, **ending, **buttons})


def _comment(comment: NewComment) -> dict[str, Any]:
    lines = comment.lines
    start = {"start_line": lines.first, "start_side": "RIGHT"} if lines.first < lines.last else {}
    return {"path": lines.path, "body": comment.body, "line": lines.last, "side": "RIGHT", **start}
