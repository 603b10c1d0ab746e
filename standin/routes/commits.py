"""Git's objects and branches, as the API reads and writes them."""

from __future__ import annotations

import base64

from flask import Blueprint
from flask.typing import ResponseReturnValue

from standin import shapes
from standin.protocol import (
    REPOSITORY,
    allows,
    authenticated_token,
    body,
    checked,
    found,
    refuse,
    repository_for,
    require,
    state,
)
from standin.state import Json

routes = Blueprint("commits", __name__, url_prefix=f"{REPOSITORY}/git")


@routes.get("/ref/heads/<path:branch>")
def read_branch(owner: str, name: str, branch: str) -> Json:
    git = repository_for(owner, name, "contents").git
    if not (tip := git.resolve(f"refs/heads/{branch}")) and not git.run("for-each-ref"):
        refuse(409, "Git Repository is empty.")
    return shapes.ref(f"refs/heads/{branch}", found(tip))


@routes.get("/commits/<sha>")
def read_commit(owner: str, name: str, sha: str) -> Json:
    git = repository_for(owner, name, "contents").git
    return shapes.git_commit(git.describe(found(git.resolve(sha))))


@routes.post("/blobs")
def create_blob(owner: str, name: str) -> ResponseReturnValue:
    git, sent = repository_for(owner, name, "contents").git, body({"content": str, "encoding": str})
    require(sent["encoding"] == "base64", "Unknown encoding")
    return shapes.git_object(git.store(base64.b64decode(sent["content"]))), 201


@routes.post("/trees")
def create_tree(owner: str, name: str) -> ResponseReturnValue:
    """Without `base_tree`, the tree holds nothing else."""
    git, sent = repository_for(owner, name, "contents").git, body({"tree": list}, {"base_tree": str})
    require("base_tree" not in sent or git.kind_of(sent["base_tree"]) == "tree", "base_tree is not a valid tree oid")
    entries = []
    for entry in sent["tree"]:
        checked(entry, {"path": str, "mode": str, "type": str}, {"sha": str, "content": str})
        require(entry["mode"] in ("100644", "100755", "120000") and entry["type"] == "blob", "Invalid mode or type")
        require(("sha" in entry) != ("content" in entry), "Must supply either tree.sha or tree.content")
        is_workflow = entry["path"].startswith(".github/workflows/")
        if is_workflow and not allows(authenticated_token().permissions, "workflows", "write"):
            refuse(403, "refusing to allow a GitHub App to create or update workflow")
        blob = entry.get("sha") or git.store(entry["content"].encode())
        require(git.kind_of(blob) == "blob", "tree.sha is not a valid blob")
        entries.append((entry["mode"], blob, entry["path"]))
    listed = [{"mode": mode, "type": "blob", "sha": blob, "path": path} for mode, blob, path in entries]
    return shapes.git_object(git.make_tree(sent.get("base_tree"), entries)) | {"tree": listed, "truncated": False}, 201


@routes.post("/commits")
def create_commit(owner: str, name: str) -> ResponseReturnValue:
    git, sent = repository_for(owner, name, "contents").git, body({"message": str, "tree": str}, {"parents": list})
    require(git.kind_of(sent["tree"]) == "tree", "Tree SHA does not exist")
    require(all(git.resolve(parent) == parent for parent in sent.get("parents", [])), "Parent SHA does not exist")
    return shapes.git_commit(git.describe(git.make_commit(sent["tree"], sent.get("parents", []), sent["message"]))), 201


@routes.patch("/refs/heads/<path:branch>")
def update_branch(owner: str, name: str, branch: str) -> Json:
    """A fork's branch is not among the base repository's."""
    repository, sent = repository_for(owner, name, "contents"), body({"sha": str}, {"force": bool})
    git, after = repository.git, sent["sha"]
    before = git.resolve(f"refs/heads/{branch}") or refuse(422, "Reference does not exist")
    require(git.resolve(after) == after, "Object does not exist")
    require(branch not in repository.protected_branches, "Changes must be made through a pull request.")
    require(sent.get("force") or git.merge_base(before, after) == before, "Update is not a fast forward")
    git.run("update-ref", f"refs/heads/{branch}", after, before)
    for pull in list(repository.pulls.values()):
        if (pull.branch, pull.head) == (branch, before):
            repository.move_head(pull, after)
            state().echo("pull_request", repository, repository.pull_event(pull, "synchronize"))
    state().echo("push", repository, shapes.push(f"refs/heads/{branch}", before, after))
    return shapes.ref(f"refs/heads/{branch}", after)
