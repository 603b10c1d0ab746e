"""Fetches a kustomization's remote entries, and puts them where kustomize finds them as local files."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from bot.core.flux.artifact.addresses import looks_fixed, same_repository, segments_of, without_credentials
from bot.core.flux.build.layout import Blocker, Fetch, Obstacle
from bot.core.flux.build.remote_entry import Form, parse_remote
from bot.core.message import msg
from bot.core.remote.remote import Remote
from bot.core.remote.results import Absent, Fetched, Unavailable
from bot.core.source.tree import Blob, File, Tree, is_within, join
from bot.core.source.values import Field

MAX_REMOTE_ENTRIES = 100

_MANIFEST = re.compile(r"""^[-{ \t"']*kind["']? *:""", re.MULTILINE)
_WEB_PAGE = re.compile(r"\s*<(!doctype html|html)", re.IGNORECASE)
_OURS = Unavailable(msg("it is this repository, at a ref that the change may move"))


class Fetcher(Struct, frozen=True):
    remote: Remote
    our_urls: Sequence[str]


class Mounts:
    """One build's artifact, which grows by a directory for each repository or file that is fetched."""

    def __init__(self, artifact: Tree, fetcher: Fetcher | None) -> None:
        self.artifact, self._fetcher = artifact, fetcher
        self.fetched: Tree | None = None
        self._top = ".remote"
        while artifact.is_directory(self._top) or self._top in artifact.files:
            self._top += "_"
        self._directories: set[str] = set()

    def clone_of(self, name: str) -> str | None:
        """The fetched repository that holds `name`. None outside `.remote/`, and empty in no repository there."""
        if not is_within(name, self._top):
            return None
        return next((directory for directory in self._directories if is_within(name, directory)), "")

    def fetch(self, entry: str, field: Field, *, may_be_directory: bool) -> Fetch | Obstacle:
        remote, refused = parse_remote(entry), Obstacle(Blocker.REMOTE, entry, field)
        is_base = remote is not None and remote.form is Form.GIT and may_be_directory
        is_file = remote is not None and (remote.form is Form.FILE or not may_be_directory)
        if not (remote and self._fetcher and (is_base or (is_file and entry.lower().startswith("http")))):
            return refused
        source = f"{remote.url}?{remote.ref}" if is_base else entry
        directory = f"{self._top}/{hashlib.sha256(ascii(source).encode()).hexdigest()[:12]}"
        if len(self._directories | {directory}) > MAX_REMOTE_ENTRIES:
            return replace(refused, reason=msg("the build has more than {} remote entries", MAX_REMOTE_ENTRIES))
        if is_base:
            found, name = _fetch_base(self._fetcher, remote.url, remote.ref), join(directory, remote.path)
        else:
            found = _fetch_file(self._fetcher, entry, is_manifest=may_be_directory)
            name = f"{directory}/{_file_name(entry)}"
        if not isinstance(found, Fetched):
            return replace(refused, reason=found.reason, is_absent=isinstance(found, Absent))
        if name is None or not is_within(name, directory):
            return Obstacle(Blocker.OUTSIDE, entry, field)
        if directory not in self._directories:
            self._mount(found.tree.at_address(without_credentials(remote.url)) if is_base else found.tree, directory)
        return Fetch(entry, field, name, directory, found.needed_credentials)

    def _mount(self, tree: Tree, directory: str) -> None:
        self._directories.add(directory)
        files = {f"{directory}/{name}": file for name, file in tree.files.items()}
        # kustomize clones submodules too, and follows the links of a clone.
        unseen = {f"{directory}/{name}" for name in tree.unseen | tree.links}
        self.artifact = self.artifact.with_more(files, unseen)
        self.fetched = (self.fetched or Tree()).with_more(files, unseen)


def _fetch_base(fetcher: Fetcher, url: str, ref: str) -> Fetched | Unavailable | Absent:
    is_ours = any(same_repository(url, ours) for ours in fetcher.our_urls)
    if is_ours and not looks_fixed(ref):
        return _OURS
    found = fetcher.remote.git(url, {"commit": ref} if re.fullmatch("[0-9a-f]{40}", ref) else {"name": ref or "HEAD"})
    # A release of this repository may be tagged once the change is merged.
    return Unavailable(found.reason) if is_ours and isinstance(found, Absent) else found


def _fetch_file(fetcher: Fetcher, url: str, *, is_manifest: bool) -> Fetched | Unavailable | Absent:
    segments = segments_of(url)
    is_ours = any(segments[: len(ours)] == ours for ours in map(segments_of, filter(None, fetcher.our_urls)))
    if is_ours and not any(map(looks_fixed, segments)):
        return _OURS
    data = fetcher.remote.file(url)
    if not isinstance(data, bytes):
        return data
    file = File(without_credentials(url).partition("?")[0], Blob.of(data))
    if _WEB_PAGE.match(file.text.chars):
        return Unavailable(msg("it gives a web page, which may ask for a login"))
    if is_manifest and not _MANIFEST.search(file.text.chars):
        return Unavailable(msg("it gives no manifest, and may be a repository"))
    return Fetched(Tree({_file_name(url): file}), "", fetcher.remote.file_needed_credentials(url))


def _file_name(url: str) -> str:
    """A configMapGenerator uses it as the key."""
    name = re.sub(r"[^\w.-]", "_", url.partition("?")[0].rpartition("/")[2], flags=re.ASCII)[-200:]
    return name if name.strip(".") else "file"
