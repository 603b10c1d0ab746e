"""Commits: comparing them, and fetching them with git."""

from __future__ import annotations

import subprocess

from flask import Blueprint, Response, request

from standin.protocol import REPOSITORY, found, repository_for, state, valid_token
from standin.state import Json

routes = Blueprint("contents", __name__)


@routes.get(f"{REPOSITORY}/compare/<path:base>...<head>")
def compare(owner: str, name: str, base: str, head: str) -> Json:
    git = repository_for(owner, name, "contents").git
    return {"merge_base_commit": {"sha": found(git.merge_base(base, head))}, "base_commit": {"sha": git.resolve(base)}}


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
