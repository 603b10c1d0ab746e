import os

import pytest

from bot.core.disk_cache import DiskCache, trim, trim_now_and_then


def test_trimming_keeps_what_was_used_last_and_what_is_not_ours(tmp_path):
    store = DiskCache(tmp_path / "one")
    for key in "abc":
        store.put(key, key.encode() * 100)
    (tmp_path / "notes.txt").write_text("x" * 1000)
    for path in tmp_path.rglob("*"):
        os.utime(path, (0, 0))
    store.get("b")
    trim(tmp_path, most_bytes=200)
    assert [store.get(key) for key in "abc"] == [None, b"b" * 100, None]
    assert (tmp_path / "notes.txt").exists()


def test_a_command_trims_once_in_a_while(tmp_path, monkeypatch):
    trimmed = []
    monkeypatch.setattr("bot.core.disk_cache.trim", trimmed.append)
    trim_now_and_then(tmp_path)
    trim_now_and_then(tmp_path)
    os.utime(tmp_path / "trimmed", (0, 0))
    trim_now_and_then(tmp_path)
    assert trimmed == [tmp_path, tmp_path]


def test_an_entry_under_another_key_is_not_trusted(tmp_path):
    store = DiskCache(tmp_path)
    store.put("a", b"first")
    (first,) = tmp_path.iterdir()
    store.put("b", b"second")
    first.replace(next(path for path in tmp_path.iterdir() if path != first))
    assert store.get("b") is None


@pytest.mark.parametrize("value", ["\udc80", float("nan"), float("inf"), 10**30, -(2**63) - 1, 1.0, -0.0, "\0é"])
def test_computed_data_is_read_back_exactly(tmp_path, value):
    store = DiskCache(tmp_path)
    store.get_or_compute("key", lambda: {"a": [value]})
    assert repr(store.get_or_compute("key", dict)) == repr({"a": [value]})
