"""Commits: comparing them, and fetching them with git."""

from __future__ import annotations

import subprocess

from flask import Blueprint, Response, request

from standin import shapes
from standin.protocol import REPOSITORY, found, repository_for, state, valid_token
from standin.state import Json

routes = Blueprint("contents", __name__)


@routes.get(f"{REPOSITORY}/compare/<path:base>...<head>")
def compare(owner: str, name: str, base: str, head: str) -> Json:
    """Without `files`, which GitHub cuts off at 300 and need not send."""
    git = repository_for(owner, name, "contents").git
    merge_base = git.describe(found(git.merge_base(base, head)))
    ahead, behind = git.log(f"{base}..{head}"), git.log(f"{head}..{base}")
    size, page = min(request.args.get("per_page", 250, type=int), 250), request.args.get("page", 1, type=int)
    return shapes.COMPARISON | {
        "merge_base_commit": shapes.commit(merge_base),
        "base_commit": shapes.commit(behind[-1] if behind else merge_base),
        "status": "diverged" if ahead and behind else "ahead" if ahead else "behind" if behind else "identical",
        "ahead_by": len(ahead),
        "behind_by": len(behind),
        "total_commits": len(ahead),
        "commits": [shapes.commit(each) for each in ahead[(page - 1) * size : page * size]],
    }


@routes.get("/<owner>/<name>.git/info/refs", defaults={"resource": "info/refs"})
@routes.post("/<owner>/<name>.git/git-upload-pack", defaults={"resource": "git-upload-pack"})
def serve_git(owner: str, name: str, resource: str) -> Response:
    sent, repository = request.authorization, state().repositories.get(f"{owner}/{name}")
    if sent and sent.type == "basic" and valid_token(sent.password):
        git = repository_for(owner, name, "contents").git
    elif not sent and repository and not repository.private:
        git = repository.git
    else:
        return Response(status=401, headers={"WWW-Authenticate": 'Basic realm="GitHub"'})
    cgi = {
        "GIT_HTTP_EXPORT_ALL": "1",
        "PATH_TRANSLATED": str(git.path / resource),
        "REQUEST_METHOD": request.method,
        "QUERY_STRING": request.query_string.decode(),
        "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        "HTTP_GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
    }
    command, environment = ["git", "http-backend"], git.environment | cgi
    output = subprocess.run(command, env=environment, input=request.get_data(), capture_output=True, check=False).stdout
    head, _, content = output.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
    return Response(content, headers.pop("Status", "200 OK"), headers)
