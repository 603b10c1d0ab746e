"""Pull requests, their events, their reviews and their comments."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping

from flask import Blueprint, Response, request
from flask.typing import ResponseReturnValue

from standin import shapes
from standin.protocol import REPOSITORY, body, checked, found, paged, pull_for, refuse, repository_for, require, state
from standin.state import Json

routes = Blueprint("pulls", __name__, url_prefix=REPOSITORY)

_LONGEST_BODY = 65_536


@routes.get("/pulls/<int:number>")
def read_pull(owner: str, name: str, number: int) -> Json:
    repository, pull = pull_for(owner, name, number)
    return repository.pull_as_json(pull) | shapes.PULL_DETAILS


@routes.get("/pulls/<int:number>/files")
def list_files(owner: str, name: str, number: int) -> Response:
    repository, pull = pull_for(owner, name, number)
    return paged(repository.changed_files(pull, pull.head), shape=lambda file: shapes.FILE | file)


@routes.get("/pulls/<int:number>/reviews")
def list_reviews(owner: str, name: str, number: int) -> Response:
    return paged(pull_for(owner, name, number)[1].reviews, shape=shapes.review)


@routes.get("/pulls/<int:number>/comments")
def list_comments(owner: str, name: str, number: int) -> Response:
    return paged(pull_for(owner, name, number)[1].comments, shape=shapes.comment)


@routes.get("/issues/<int:number>/events")
def list_events(owner: str, name: str, number: int) -> Response:
    return paged(pull_for(owner, name, number)[1].events, shape=shapes.issue_event)


@routes.post("/pulls/<int:number>/reviews")
def create_review(owner: str, name: str, number: int) -> Json:
    """Nothing is stored unless every comment is valid. An old commit is accepted."""
    repository, pull = pull_for(owner, name, number)
    sent = body({}, {"commit_id": str, "event": str, "body": str, "comments": list})
    commit, text, comments = sent.get("commit_id", pull.head), sent.get("body", ""), sent.get("comments", [])
    require(repository.git.resolve(commit) == commit, "The commitOID is not part of the pull request")
    require(sent.get("event", "COMMENT") in ("COMMENT", "APPROVE", "REQUEST_CHANGES"), "Unknown event")
    require(all(review["state"] != "PENDING" for review in pull.reviews), "User can only have one pending review")
    require(text.strip() or comments, "The review is empty")
    _check_length(text)
    patches = {file["filename"]: file.get("patch", "") for file in repository.changed_files(pull, commit)}
    for comment in comments:
        _check_comment(comment, patches)
    common = {"user": found(state().app).user, "commit_id": commit}
    review = {"id": next(state().ids), "body": text, "state": "COMMENTED" if "event" in sent else "PENDING", **common}
    pull.reviews.append(review)
    pull.updated_at = time.time()
    for comment in comments:
        pull.comments.append({"id": next(state().ids), "start_line": None, **common, **comment})
    return shapes.review(review)


@routes.route("/pulls/<int:number>/reviews/<int:review_id>", methods=["PUT", "DELETE"])
def change_review(owner: str, name: str, number: int, review_id: int) -> Json:
    review = _own(pull_for(owner, name, number)[1].reviews, review_id)
    require(request.method == "PUT", "Can not delete a non-pending pull request review")
    return shapes.review(_edit(review))


@routes.route("/pulls/comments/<int:comment_id>", methods=["PATCH", "DELETE"])
def change_comment(owner: str, name: str, comment_id: int) -> ResponseReturnValue:
    pulls = list(repository_for(owner, name, "pull_requests").pulls.values())
    pull = found(next((pull for pull in pulls if any(item["id"] == comment_id for item in pull.comments)), None))
    comment = _own(pull.comments, comment_id)
    if request.method == "PATCH":
        return shapes.comment(_edit(comment))
    pull.comments.remove(comment)
    return "", 204


def _own(items: list[Json], wanted: int) -> Json:
    item = found(next((item for item in items if item["id"] == wanted), None))
    return item if item["user"] == found(state().app).user else refuse(403, "Resource not accessible by integration")


def _edit(item: Json) -> Json:
    text = body({"body": str})["body"]
    require(text.strip(), "Body can't be blank")
    _check_length(text)
    item["body"] = text
    return item


def _check_length(text: str) -> None:
    require(len(text) <= _LONGEST_BODY, f"Body is too long (maximum is {_LONGEST_BODY} characters)")


def _check_comment(comment: Json, patches: Mapping[str, str]) -> None:
    checked(comment, {"path": str, "body": str, "line": int}, {"side": str, "start_line": int, "start_side": str})
    require(comment["body"].strip(), "Body can't be blank")
    _check_length(comment["body"])
    require(comment["path"] in patches, "Path could not be resolved")
    first, last = comment.get("start_line") or comment["line"], comment["line"]
    if "start_line" in comment:
        require(first < last and "start_side" in comment, "Start position could not be resolved")
    side = "-" if comment.get("side") == "LEFT" else r"-\S+ \+"
    hunks = re.findall(rf"^@@ {side}(\d+)(?:,(\d+))? ", patches[comment["path"]], re.MULTILINE)
    in_one_hunk = any(int(start) <= first and last < int(start) + int(length or 1) for start, length in hunks)
    require(in_one_hunk, "Line could not be resolved")
