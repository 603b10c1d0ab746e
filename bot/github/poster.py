"""Sends a planned write, once. It decides nothing."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, assert_never

from bot.github.api import Api
from bot.github.pulls import Pull
from bot.github.writes import DeleteComment, EditComment, EditReview, NewComment, PostReview, UpdateCheck, Write


def post(api: Api, pull: Pull, write: Write) -> None:
    repository = f"/repos/{pull.repository}"
    match write:
        case PostReview(commit, body, comments):
            # COMMENT, because REQUEST_CHANGES would outlive the fix.
            review = {"commit_id": commit, "event": "COMMENT", "body": body, "comments": list(map(_comment, comments))}
            api.send("POST", f"{pull.path}/reviews", review)
        case EditReview():
            api.send("PUT", f"{pull.path}/reviews/{write.id}", {"body": write.body})
        case EditComment():
            api.send("PATCH", f"{repository}/pulls/comments/{write.id}", {"body": write.body})
        case DeleteComment():
            api.send("DELETE", f"{repository}/pulls/comments/{write.id}")
        case UpdateCheck():
            output = {"title": write.title, "summary": write.summary, "annotations": [*map(asdict, write.annotations)]}
            ending = {"status": "completed", "conclusion": write.conclusion} if write.conclusion else {}
            api.send("PATCH", f"{repository}/check-runs/{write.id}", {"output": output, **ending})
        case _:
            assert_never(write)


def _comment(comment: NewComment) -> dict[str, Any]:
    lines = comment.lines
    start = {"start_line": lines.first, "start_side": "RIGHT"} if lines.first < lines.last else {}
    return {"path": lines.path, "body": comment.body, "line": lines.last, "side": "RIGHT", **start}
