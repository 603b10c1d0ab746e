"""Unpacks a .tgz in memory. Nothing of it touches the disk, and no link is followed."""

from __future__ import annotations

import gzip
import io
import tarfile
import zlib

from bot.core.message import msg
from bot.core.remote import limits
from bot.core.remote.results import FetchError, Unavailable
from bot.core.source.tree import ROOT, Tree, join, parent

_LONGEST_NAME = 1024


def unpack_chart(data: bytes) -> Tree | Unavailable:
    """For callers outside this folder, which see no FetchError."""
    try:
        return read_chart(data)
    except FetchError as error:
        return Unavailable(error.reason)


def read_archive(data: bytes) -> Tree:
    """Links are left out, as source-controller leaves them out."""
    contents, directories = _members(data)
    return Tree(checked_tree(contents).files, kept_directories=frozenset(directories - contents.keys()))


def read_chart(data: bytes) -> Tree:
    """Without the directory that a packaged chart lies in."""
    contents = {name.partition("/")[2]: content for name, content in _members(data)[0].items() if "/" in name}
    if "Chart.yaml" not in contents:
        raise FetchError(msg("the archive is not a packaged chart"))
    return checked_tree(contents)


def checked_tree(contents: dict[str, bytes]) -> Tree:
    """One that could be written to a disk."""
    for name in contents:
        if join(ROOT, name) != name or not _is_possible(name):
            raise FetchError(msg("it holds the unsafe path {}", name[:100]))
    tree = Tree.of(contents)
    if both := next(filter(tree.is_directory, contents), None):
        raise FetchError(msg("it holds {} both as a file and as a directory", both))
    return tree


def _members(data: bytes) -> tuple[dict[str, bytes], set[str]]:
    contents, directories, size, plain = {}, set(), 0, io.BytesIO()
    try:
        with gzip.open(io.BytesIO(data)) as packed:  # before tarfile sees it, which would read a header of any size
            while plain.write(packed.read(1 << 20)):
                limits.check_unpacked(0, plain.tell())
        plain.seek(0)
        with tarfile.open(fileobj=plain, mode="r:") as archive:
            for count, member in enumerate(archive, start=1):
                size += max(member.size, 0)  # a sparse file is larger than its bytes
                limits.check_unpacked(count, size)
                if (name := join(ROOT, member.name)) is None or not _is_possible(name) or member.size < 0:
                    raise FetchError(msg("it holds the unsafe path {}", member.name[:100]))
                if member.isdir():
                    directories.add(name)
                elif not member.isfile():
                    directories.add(parent(name))
                elif file := archive.extractfile(member):
                    contents[name] = file.read()
    except (tarfile.TarError, OSError, EOFError, zlib.error, ValueError, RecursionError):
        raise FetchError(msg("it is not a whole gzipped tar archive")) from None
    return contents, directories


def _is_possible(name: str) -> bool:
    steps = name.encode(errors="replace").split(b"/")
    return len(name) <= _LONGEST_NAME and "\0" not in name and max(map(len, steps)) <= 255
