"""`fix --base`, and how files are written."""

import errno
import os
from pathlib import Path

import pytest

from bot.core.errors import PrefluxError
from bot.core.source.directory import read_directory
from bot.core.source.edits import Edit
from bot.core.source.writing import write_changes
from tests.cli.running import ACCOUNT, commit, git, preflux, write

PLACED = "  namespace: default\n"
OTHER = ACCOUNT.replace("job", "other")
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


def prepend(root, *names):
    before = read_directory(root)
    write_changes(root, before, before.with_edits(Edit(name, 0, 0, "# fixed\n") for name in names))


def contents(root):
    return {each.name: each.read_text() for each in root.iterdir()}


def test_with_a_base_only_what_the_change_brings_is_fixed_and_once(repo):
    commit(repo)
    commit(repo, {"apps/other.yaml": OTHER})
    assert "(`preflux fix --base 'HEAD~1' --unsafe`)" in preflux("check", "--base=HEAD~1", cwd=repo).stdout
    assert preflux("fix", repo, "--base=HEAD~1").returncode == 1
    patch = preflux("fix", repo, "--base=HEAD~1", "--unsafe", "--diff")
    assert (patch.returncode, patch.stdout.count("+++ "), git(repo, "diff")) == (0, 1, "")
    runs = [preflux("fix", repo, "--base=HEAD~1", "--unsafe") for _ in range(2)]
    assert [(run.returncode, run.stdout.splitlines()[-1][:7]) for run in runs] == [(0, "Fixed 1"), (0, "Nothing")]
    assert [(repo / f"apps/{name}.yaml").read_text() for name in ("job", "other")] == [ACCOUNT, OTHER + PLACED]


@pytest.mark.parametrize("conflicts", [False, True])
def test_the_base_may_have_moved(repo, conflicts):
    first = "# one\n# two\n# three\n"
    commit(repo, {"apps/job.yaml": first + ACCOUNT + PLACED})
    git(repo, "branch", "change")
    commit(repo, {"apps/job.yaml": "# zero\n" + first + ACCOUNT + PLACED, "README.md": "theirs\n"})
    git(repo, "checkout", "change")
    commit(repo, {"apps/job.yaml": first + ACCOUNT} | ({"README.md": "ours\n"} if conflicts else {}))
    run = preflux("fix", repo, "--base=main", "--unsafe")
    assert (run.returncode, "conflicts with the base" in run.stdout) == (0, conflicts)
    assert (repo / "apps/job.yaml").read_text() == first + ACCOUNT + PLACED


def test_with_a_base_it_gives_no_verdict_where_check_gives_none(tmp_path):
    commit(tmp_path, {"README.md": ""})
    for flags, status in ((["--base=HEAD"], 2), (["--base=HEAD", "--allow-empty"], 0), (["--base=absent"], 2)):
        assert preflux("fix", tmp_path, *flags).returncode == status


@as_root
def test_a_file_keeps_its_owner_and_a_new_one_gets_that_of_its_directory(tmp_path):
    write(tmp_path, {"a": "a\n"})
    os.chown(tmp_path, 1000, 1001)
    os.chown(tmp_path / "a", 1002, 1003)
    (tmp_path / "a").chmod(0o2750)
    os.utime(tmp_path / "a", (0, 0))
    prepend(tmp_path, "a", "b")
    a, b = ((tmp_path / name).stat() for name in "ab")
    assert (a.st_uid, a.st_gid, a.st_mode & 0o7777, a.st_mtime > 0) == (1002, 1003, 0o2750, True)
    assert (b.st_uid, b.st_gid, b.st_mode & 0o700) == (1000, 1001, 0o600)


@as_root
def test_a_user_who_cannot_give_a_file_away_writes_it_in_place(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    os.chown(write(tmp_path, {"a": "a\n"}) / "a", 1002, 1003)
    monkeypatch.setattr(os, "fchown", refuse)
    prepend(tmp_path, "a")
    assert (contents(tmp_path), (tmp_path / "a").stat().st_uid) == ({"a": "# fixed\na\n"}, 1002)


def test_nothing_is_written_through_a_link(tmp_path):
    root, outside = write(tmp_path / "root", {"a": "a\n"}), write(tmp_path / "outside", {"b": "b\n"})
    (outside / "a").hardlink_to(root / "a")
    (root / "b").symlink_to(outside / "b")
    (root / "linked").symlink_to(outside)
    prepend(root, "a")
    for name in ("b", "linked/c"):
        with pytest.raises(PrefluxError, match="symbolic link"):
            prepend(root, name)
    assert contents(outside) == {"a": "a\n", "b": "b\n"}


@pytest.mark.parametrize(("holder", "step", "failing_call"), [(os, "fsync", 4), (Path, "replace", 3)])
def test_a_write_that_fails_changes_no_file(tmp_path, monkeypatch, holder, step, failing_call):
    real, calls = getattr(holder, step), []

    def failing(*arguments):
        calls.append(arguments)
        if len(calls) == failing_call:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(*arguments)

    write(tmp_path, {"a": "a\n", "c": "c\n"})
    monkeypatch.setattr(holder, step, failing)
    with pytest.raises(PrefluxError, match="No space left on device"):
        prepend(tmp_path, "a", "b", "c")
    assert contents(tmp_path) == {"a": "a\n", "c": "c\n"}
