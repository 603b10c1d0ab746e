"""Makes the commit of a pull request's fixes. It is built from a tree, since GraphQL's shorter way takes no modes."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from urllib.parse import quote

from bot.github.analysis.analyses import FixedFile
from bot.github.client.api import Api
from bot.github.state.repo import Repo

_SUBJECT = "Apply preflux's fixes"


def commit_files(api: Api, home: Repo, parent: str, files: Sequence[FixedFile], sender: str) -> str:
    """The commit's SHA. Nobody sees it until a branch is moved there, so this is safe to repeat."""
    entries = [{"path": file.path, "mode": file.mode, "type": "blob", **_contents(api, home, file)} for file in files]
    base_tree = api.get(f"{home.path}/git/commits/{parent}")["tree"]["sha"]
    tree = api.send("POST", f"{home.path}/git/trees", {"base_tree": base_tree, "tree": entries}, harmless=True)["sha"]
    commit = {"message": f"{_SUBJECT}\n\nRequested-by: {sender}", "tree": tree, "parents": [parent]}
    return str(api.send("POST", f"{home.path}/git/commits", commit, harmless=True)["sha"])


def move_branch(api: Api, home: Repo, branch: str, commit: str) -> None:
    api.send("PATCH", f"{home.path}/git/refs/heads/{quote(branch)}", {"sha": commit, "force": False})


def is_commit_of_fixes(api: Api, home: Repo, commit: str, parent: str) -> bool:
    data = api.get(f"{home.path}/git/commits/{commit}")
    return [each["sha"] for each in data["parents"]] == [parent] and data["message"].startswith(f"{_SUBJECT}\n")


def _contents(api: Api, home: Repo, file: FixedFile) -> dict[str, str]:
    """Text goes with the tree, since a request for each of many files would meet the limit on creating content."""
    try:
        return {"content": file.content.decode()}
    except UnicodeDecodeError:
        blob = {"content": base64.b64encode(file.content).decode(), "encoding": "base64"}
        return {"sha": api.send("POST", f"{home.path}/git/blobs", blob, harmless=True)["sha"]}
