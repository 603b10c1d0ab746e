import base64
import subprocess

import pytest

from bot.github.errors import UnauthorizedError, UnavailableError
from bot.github.fetch import fetch
from bot.github.locks import locked
from standin.state import INSTALLATION_ID


@pytest.fixture
def get(world, tmp_path):
    def get(commit, token=None):
        with world.app.access(INSTALLATION_ID, world.repository.id) as access:
            url = world.repository.as_json()["clone_url"]
            return fetch(tmp_path / "kept/1.git", url, token or access.token, {"1/head": commit})

    return get


def test_the_bytes_are_exact_and_history_stays_behind(world, get):
    earlier = world.author.commit_to_main({".gitattributes": "*.yaml export-ignore eol=crlf\n"})
    head = world.author.commit_to_main({"a.yaml": b"a: \xff\n"})
    repository = get(head)
    assert repository.tree(head).files["a.yaml"].blob.data == b"a: \xff\n"
    with pytest.raises(Exception, match="not a commit"):
        repository.commit(earlier)


def test_the_token_is_in_no_command_line_and_no_file(world, get, tmp_path, monkeypatch):
    head, commands, run = world.repository.git.resolve("main"), [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda command, **more: commands.append(command) or run(command, **more))
    get(head)
    [token] = world.state.tokens
    seen = str(commands).encode() + b"".join(p.read_bytes() for p in (tmp_path / "kept").rglob("*") if p.is_file())
    assert b"'fetch'" in seen
    assert token.encode() not in seen
    assert base64.b64encode(f"x-access-token:{token}".encode()) not in seen


def test_what_a_killed_git_left_does_not_stop_the_next(world, get, tmp_path):
    get(world.repository.git.resolve("main"))
    for name in ("shallow.lock", "refs/preflux/1/head.lock"):
        (tmp_path / "kept/1.git" / name).touch()
    head = world.author.commit_to_main({"a": "a"})
    assert get(head).commit("refs/preflux/1/head") == head


def test_a_bad_token_and_a_missing_commit_are_worth_another_try(world, get):
    with pytest.raises(UnauthorizedError):
        get(world.repository.git.resolve("main"), token="expired")
    with pytest.raises(UnavailableError, match="git fetch failed"):
        get("1" * 40)


def test_a_lock_keeps_others_out_and_leaves_no_file(tmp_path):
    with locked(tmp_path / "lock"), pytest.raises(BlockingIOError), locked(tmp_path / "lock", wait=False):
        pass
    assert list(tmp_path.iterdir()) == []
