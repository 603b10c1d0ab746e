"""Remembers what came of examining a cluster, with the questions that this put to the tree and to other hosts."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bot.core.analysis.cache.keepsakes import Keepsake
from bot.core.analysis.context import Context
from bot.core.disk_cache import DiskCache, code_fingerprint
from bot.core.flux.artifact.archiver import filters_of
from bot.core.flux.entry.point import Entry
from bot.core.flux.fleet import Fleet
from bot.core.flux.summary import ClusterSummary
from bot.core.flux.toolchain import Toolchain
from bot.core.settings.model import Settings
from bot.core.source.read_tracker import Dependencies
from bot.core.source.tree import Tree
from bot.core.tools.programs import KUSTOMIZE, executable

_STATES_KEPT = 3
"""Of each cluster, since pull requests stand on different commits."""


class Record(Struct, frozen=True):
    footprint: Dependencies
    answers: str
    remote_answers: dict[str, str]
    summary: ClusterSummary
    findings: tuple[Keepsake, ...]


class Memory:
    def __init__(self, context: Context, toolchain: Toolchain) -> None:
        self._store, self._context = DiskCache(context.cache), context
        self._remote, self._runner = toolchain.remote, toolchain.runner
        self._filters: dict[Tree, str] = {}

    def get(self, key: str) -> bytes | None:
        return self._store.get(key)

    def put(self, key: str, data: bytes) -> None:
        """Not once a program has timed out, or one busy moment would hide a chart or a fix for good."""
        if not self._runner.was_cut_short:
            self._store.put(key, data)

    def key(self, entry: Entry, settings: Settings) -> str:
        """Of everything that an examination takes, but for the tree and other hosts."""
        given = (
            (replace(entry, location=None), entry.location and entry.location.file.path),
            (settings.stated_for(entry.directory), settings.rules, settings.schemas),
            (self._context.repository_urls, self._context.access, executable(KUSTOMIZE), code_fingerprint()),
        )
        return f"cluster/{hashlib.sha256(ascii(given).encode()).hexdigest()}"

    def recall(self, key: str, tree: Tree) -> Record | None:
        for _, data in self._states(key):
            with suppress(msgspec.DecodeError):
                record = msgspec.msgpack.decode(data, type=Record) if data else None
                if record and self.holds(record, tree) and self._remote.still_gives(record.remote_answers):
                    return record
        return None

    def holds(self, record: Record, tree: Tree) -> bool:
        return record.answers == self._answers(record.footprint, tree)

    def unaffected(self, fleet: Fleet, edited: Tree) -> Iterator[ClusterSummary]:
        """Of the clusters that are awake."""
        for cluster in fleet.affected:
            footprint = None if cluster.failures else cluster.watch.footprint()
            if footprint and self._answers(footprint, fleet.tree) == self._answers(footprint, edited):
                yield cluster.summary

    def remember(
        self, key: str, tree: Tree, footprint: Dependencies, summary: ClusterSummary, findings: tuple[Keepsake, ...]
    ) -> Record:
        record = Record(footprint, self._answers(footprint, tree), self._remote.answers(), summary, findings)
        with suppress(UnicodeEncodeError):  # a file's name that is not text
            earlier = dict(self._states(key))
            states = dict.fromkeys(filter(None, [msgspec.msgpack.encode(record), *earlier.values()]))
            for slot, data in zip(earlier, states, strict=False):
                self.put(slot, data)
        return record

    def _states(self, key: str) -> Iterator[tuple[str, bytes | None]]:
        """The newest first."""
        return ((slot := f"{key}/{age}", self.get(slot)) for age in range(_STATES_KEPT))

    def _answers(self, footprint: Dependencies, tree: Tree) -> str:
        if tree not in self._filters:
            self._filters[tree] = hashlib.sha256(ascii(filters_of(tree)).encode()).hexdigest()
        return footprint.answers_in(tree) + self._filters[tree]
