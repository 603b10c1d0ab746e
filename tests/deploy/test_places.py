"""A home below a file cannot be written, even by root."""

import os
import tempfile

import pytest

from bot.core import dirs
from bot.core.errors import PrefluxError


@pytest.fixture
def spare(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HOME", str(tmp_path / "file/home"))
    for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / f"preflux-{os.getuid()}"


def defaults():
    return [dirs.default_data(), dirs.default_cache(), dirs.program_file("helm")]


def test_a_writable_home_is_used(spare, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert all(each.is_relative_to(tmp_path / "home") and not dirs.is_temporary(each) for each in defaults())
    assert not spare.exists()


def test_else_a_private_temporary_directory(spare):
    assert defaults() == [spare / "data", spare / "cache", spare / "programs/helm"]
    assert (dirs.is_temporary(spare / "data"), spare.stat().st_mode & 0o777) == (True, 0o700)


@pytest.mark.parametrize("is_link", [False, True])
def test_one_that_others_could_write_is_refused(spare, tmp_path, is_link):
    if is_link:
        (tmp_path / "theirs").mkdir(mode=0o700)
        spare.symlink_to(tmp_path / "theirs")
    else:
        spare.mkdir()
        spare.chmod(0o777)
    with pytest.raises(PrefluxError, match="not a directory of this user's alone"):
        dirs.program_file("helm")
