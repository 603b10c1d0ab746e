import base64
import random
import shutil
import subprocess
from functools import partial

import pytest

from bot.core.errors import PrefluxError
from bot.github.client.api import PostponedError, UnauthorizedError, UnavailableError
from bot.github.clones import fetch as fetching
from bot.github.clones import kept
from bot.github.clones.fetch import fetch
from bot.github.clones.kept import locked
from standin.state import INSTALLATION_ID


@pytest.fixture
def get(world, tmp_path):
    def get(commit, token=None, number=1, name="1/head"):
        with world.app.access(INSTALLATION_ID, world.repository.id) as access:
            url = world.repository.as_json()["clone_url"]
            return fetch(tmp_path / f"kept/7/{number}.git", url, token or access.token, {name: commit})

    return get


def test_the_bytes_are_exact_and_history_stays_behind(world, get):
    earlier = world.author.commit_to_main({".gitattributes": "*.yaml export-ignore eol=crlf\n"})
    head = world.author.commit_to_main({"a.yaml": b"a: \xff\n"})
    repository = get(head)
    assert repository.tree(head).files["a.yaml"].blob.data == b"a: \xff\n"
    with pytest.raises(PrefluxError, match="not a commit"):
        repository.commit(earlier)


def test_the_token_is_in_no_command_line_and_no_file(world, get, tmp_path, monkeypatch):
    head, commands, run = world.repository.git.resolve("main"), [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda command, **more: commands.append(command) or run(command, **more))
    get(head)
    [token] = world.state.tokens
    seen = str(commands).encode() + b"".join(p.read_bytes() for p in (tmp_path / "kept").rglob("*") if p.is_file())
    assert b"'fetch'" in seen
    assert token.encode() not in seen
    assert base64.b64encode(f"x-access-token:{token}".encode()) not in seen


def test_what_a_killed_git_left_does_not_stop_the_next(world, get, tmp_path):
    get(world.repository.git.resolve("main"))
    for name in ("shallow.lock", "refs/preflux/1/head.lock"):
        (tmp_path / "kept/7/1.git" / name).touch()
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


def noise(size):
    return random.Random(size).randbytes(size)


def test_a_fetch_stops_at_its_limit_and_leaves_nothing(world, get, tmp_path, monkeypatch):
    monkeypatch.setattr(fetching, "MOST_BYTES", 1 << 20)
    small = world.author.commit_to_main({"video.mp4": noise(900_000)})
    repository = get(small)
    with pytest.raises(PrefluxError, match="larger than the limit of 1 MB"):
        get(world.author.commit_to_main({"video.mp4": noise(3 << 20)}))
    assert sum(path.stat().st_size for path in (tmp_path / "kept").rglob("*") if path.is_file()) < 1 << 20
    assert repository.tree(small).files["video.mp4"].blob.data == noise(900_000)


def test_the_repository_used_longest_ago_goes_unless_it_is_being_read(world, get, tmp_path, monkeypatch):
    def after_using(*numbers):
        for number in numbers:
            get(head, number=number)
        return sorted(path.stem for path in (tmp_path / "kept/7").iterdir())

    monkeypatch.setattr(kept, "MOST_BYTES", 250_000)
    head = world.author.commit_to_main({"video.mp4": noise(100_000)})
    assert after_using(1, 2, 1, 3) == ["1", "3"]
    tree = get(head, number=1).tree(head)
    assert after_using(3, 4) == ["1", "4"]
    assert tree.files["video.mp4"].blob.data == noise(100_000)
    del tree
    assert after_using(5) == ["4", "5"]


def test_refs_and_packs_do_not_pile_up(world, get, tmp_path, monkeypatch):
    def count(pattern):
        return len(list((tmp_path / "kept/7/1.git").glob(pattern)))

    monkeypatch.setattr(kept, "MOST_REFS", 1)
    monkeypatch.setattr(kept, "MOST_PACKS", 2)
    first = world.author.commit_to_main({"a.txt": "first"})
    tree = get(first).tree(first)
    for number in range(2, 6):
        head = world.author.commit_to_main({"a.txt": str(number)})
        get(head, name=f"{number}/head")
    assert (count("refs/preflux/*"), count("objects/pack/*.pack")) == (2, 5)
    assert tree.files["a.txt"].blob.data == b"first"
    del tree
    get(head)
    assert count("objects/pack/*.pack") == 1


def spoil_a_file(directory):
    [pack] = directory.glob("objects/pack/*.pack")
    data = pack.read_bytes()
    pack.chmod(0o644)
    pack.write_bytes(data[:5000] + bytes(50) + data[5050:])


@pytest.mark.parametrize(
    "damage",
    [
        spoil_a_file,
        lambda directory: shutil.rmtree(directory / "objects"),
        lambda directory: (directory / "config").write_text("[["),
        lambda directory: (directory / "shallow").write_text("nonsense"),
        lambda directory: (directory / "refs/preflux/1/head").write_text(""),
    ],
)
def test_a_damaged_repository_is_fetched_anew(world, get, tmp_path, damage):
    get(world.author.commit_to_main({"a.yaml": noise(10_000)}))
    damage(tmp_path / "kept/7/1.git")
    head = world.author.commit_to_main({"b.yaml": "b"})
    assert get(head).tree(head).files["a.yaml"].blob.data == noise(10_000)


def test_a_damaged_repository_is_not_replaced_under_a_review_that_reads_it(world, get, tmp_path):
    first = world.author.commit_to_main({"a.txt": "first"})
    tree = get(first).tree(first)
    (tmp_path / "kept/7/1.git/refs/preflux/1/head").write_text("")
    head = world.author.commit_to_main({"a.txt": "second"})
    with pytest.raises(PostponedError, match="damaged"):
        get(head)
    assert tree.files["a.txt"].blob.data == b"first"
    del tree
    assert get(head).commit(head) == head


def test_a_failed_fetch_keeps_what_is_sound(world, get):
    head = world.repository.git.resolve("main")
    repository = get(head)
    with pytest.raises(UnavailableError):
        get("1" * 40)
    assert repository.commit(head) == head


def test_commits_that_are_here_cost_no_request(world, get):
    get(head := world.repository.git.resolve("main"))
    world.state.requests.clear()
    assert (get(head, name="2/head").commit(head), world.state.requests) == (head, [])


def test_a_first_parent_is_read_through_git(world):
    root = world.repository.git.resolve("main")
    second, third = (world.author.commit_to_main({"a": text}) for text in "12")
    with world.app.access(INSTALLATION_ID, world.repository.id) as access:
        parent_of = partial(fetching.first_parent, world.repository.as_json()["clone_url"], access.token)
        assert [parent_of(each) for each in (root, second, third)] == ["", root, second]
        with pytest.raises(UnavailableError, match="git fetch failed"):
            parent_of("1" * 40)
