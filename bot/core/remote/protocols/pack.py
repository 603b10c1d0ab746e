"""Reads the files of a commit out of a stranger's pack, with a git that has no network and no configuration."""

from __future__ import annotations

import io
import os
import tempfile
import threading
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

from bot.core.message import msg
from bot.core.remote import limits
from bot.core.remote.archive import checked_tree
from bot.core.remote.results import FetchError
from bot.core.source.tree import Tree

_LINK, _SUBMODULE = "120000", "160000"
_BYTES_PER_ROW = 400


def read_pack(pack: bytes, commit: str) -> Tree:
    """git names each object by its hash, so the files are the commit's whatever the host sent."""
    try:
        with tempfile.TemporaryDirectory(prefix="preflux-") as scratch:
            return _read(Path(scratch), pack, commit)
    except OSError as error:
        raise FetchError(msg("git could not be run ({})", error.strerror or "")) from None


def _read(directory: Path, pack: bytes, commit: str) -> Tree:
    _git(directory, ["init", "--quiet", "--bare", "--template="])
    _git(directory, ["index-pack", "--stdin"], pack)
    regular, others, size = {}, {}, 0
    for count, row in enumerate(_git(directory, ["ls-tree", "-rlz", commit]).split(b"\0")[:-1], start=1):
        header, _, name = os.fsdecode(row).partition("\t")
        mode, _, digest, length = header.split()
        if mode in (_LINK, _SUBMODULE):
            others[name] = mode
        elif length.isdigit():
            regular[name], size = digest, size + int(length)
        else:
            raise FetchError(msg("commit {} came without its file {}", commit, name))
        limits.check_unpacked(count, size)
    wanted = "".join(f"{digest}\n" for digest in regular.values()).encode()
    stream = io.BytesIO(_git(directory, ["cat-file", "--batch=%(objectsize)"], wanted, size))
    contents = {name: stream.read(int(stream.readline()) + 1)[:-1] for name in regular}
    checked_tree(dict.fromkeys(others, b""))
    return Tree(
        checked_tree(contents).files,
        links=frozenset(name for name, mode in others.items() if mode == _LINK),
        unseen=frozenset(name for name, mode in others.items() if mode == _SUBMODULE),
    )


def _git(directory: Path, arguments: list[str], given: bytes = b"", content_bytes: int = 0) -> bytes:
    """Its output is bounded, since a few trees that name each other can list files without end."""
    environment = {
        "PATH": os.environ.get("PATH", os.defpath),
        "GIT_DIR": ".",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_ALLOW_PROTOCOL": "none",
        "GIT_ALLOC_LIMIT": str(max(limits.UNPACKED_BYTES, 16 << 20)),
    }
    most = content_bytes + limits.FILES * _BYTES_PER_ROW
    (directory / "input").write_bytes(given)
    with (directory / "input").open("rb") as stdin:
        process = Popen(["git", *arguments], cwd=directory, env=environment, stdin=stdin, stdout=PIPE, stderr=DEVNULL)
    with process:
        assert process.stdout
        timer = threading.Timer(limits.REQUEST_SECONDS, process.kill)
        timer.start()
        try:
            output = process.stdout.read(most)
            if len(output) == most:
                raise FetchError(msg("it holds more than {} files", limits.FILES))
            process.wait()
        finally:
            timer.cancel()
            process.kill()
    if process.returncode:
        raise FetchError(msg("git cannot read what the host sent, within its limits of time and memory"))
    return output
