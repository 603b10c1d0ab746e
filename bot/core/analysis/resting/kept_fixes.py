"""Remembers proved fixes, so that a standing warning does not keep its clusters awake in a check with no base."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Set
from contextlib import suppress

import msgspec
from msgspec import Struct

from bot.core.analysis.judging.verdict import Cause
from bot.core.analysis.report import ProvedFix
from bot.core.analysis.resting.memory import Memory, Record


class KeptFix(Struct, frozen=True):
    fix: ProvedFix | None
    """None if no candidate holds."""


class KeptFixes(Struct, frozen=True):
    memory: Memory
    records: Mapping[str, Record]
    """Of the clusters as they are now, by key."""
    unrecorded: Set[str]
    """The files that the other clusters read."""

    def recall(self, cause: Cause) -> KeptFix | None:
        if (key := self._key(cause)) and (data := self.memory.get(key)):
            return msgspec.msgpack.decode(data, type=KeptFix)
        return None

    def remember(self, cause: Cause, fix: ProvedFix | None) -> None:
        with suppress(UnicodeEncodeError):  # a file's name that is not text
            if key := self._key(cause):
                self.memory.put(key, msgspec.msgpack.encode(KeptFix(fix)))

    def _key(self, cause: Cause) -> str | None:
        """A proof turns on the clusters that have the fault, and on those that read what a candidate edits."""
        clusters, first = {each.cluster for each in cause}, cause[0].finding
        own = [record for record in self.records.values() if record.outline.name in clusters]
        kept = [
            each for record in own for each in record.findings if (each.span, each.field) == (first.span, first.field)
        ]
        paths = {path for each in kept for path in each.edits}
        if len(own) < len(clusters) or any(each.may_reach_further for each in kept) or paths & self.unrecorded:
            return None
        involved = sorted(
            (key, record.answers, sorted(record.remote_answers.items()))
            for key, record in self.records.items()
            if record.outline.name in clusters or not paths.isdisjoint(record.footprint.read)
        )
        given = sorted(each.identity for each in cause), first.span, involved
        return f"fix/{hashlib.sha256(ascii(given).encode()).hexdigest()}"
