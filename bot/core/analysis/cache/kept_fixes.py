"""Remembers proved fixes, so that a standing warning does not keep its clusters awake in a check with no base."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress

import msgspec
from msgspec import Struct

from bot.core.analysis.cache.keepsakes import Keepsake
from bot.core.analysis.cache.memory import Memory, Record
from bot.core.analysis.report import ProvedFix
from bot.core.analysis.tree_result import FindingGroup
from bot.core.rules.finding import Finding


class KeptFix(Struct, frozen=True):
    fix: ProvedFix | None
    """None if no candidate holds."""


class KeptFixes:
    def __init__(self, memory: Memory, records: Mapping[str, Record], unrecorded: Set[str]) -> None:
        """`records` are of the clusters as they are now, by key. `unrecorded` are the files that the others read."""
        self._memory, self._records, self._unrecorded = memory, records, unrecorded
        self._recalled: dict[FindingGroup, ProvedFix | None] = {}

    def recall(self, causes: Iterable[FindingGroup], resting: Mapping[Finding, Keepsake]) -> set[str]:
        """Looks up the fixes of resting clusters' findings. Returns the clusters that must wake for a proof."""
        wanted: set[str] = set()
        for cause in causes:
            if any(each in resting and resting[each].edits for each in cause):
                if (key := self._key(cause)) and (data := self._memory.get(key)):
                    self._recalled[cause] = msgspec.msgpack.decode(data, type=KeptFix).fix
                else:
                    wanted.update(each.cluster for each in cause if each in resting)
        return wanted

    def settle(self, cause: FindingGroup, proved: ProvedFix | None, *, all_were_tried: bool) -> ProvedFix | None:
        """The fix that was recalled, or else the one just proved, which is then kept."""
        if cause in self._recalled:
            return self._recalled[cause]
        if cause[0].candidates and (proved or all_were_tried) and (key := self._key(cause)):
            with suppress(UnicodeEncodeError):  # a file's name that is not text
                self._memory.put(key, msgspec.msgpack.encode(KeptFix(proved)))
        return proved

    def _key(self, cause: FindingGroup) -> str | None:
        """A proof turns on the clusters that have the fault, and on those that read what a candidate edits."""
        clusters, first = {each.cluster for each in cause}, cause[0]
        own = [record for record in self._records.values() if record.summary.name in clusters]
        kept = [
            each for record in own for each in record.findings if (each.span, each.field) == (first.span, first.field)
        ]
        paths = {path for each in kept for path in each.edits}
        if len(own) < len(clusters) or any(each.may_reach_further for each in kept) or paths & self._unrecorded:
            return None
        involved = sorted(
            (key, record.answers, sorted(record.remote_answers.items()))
            for key, record in self._records.items()
            if record.summary.name in clusters or not paths.isdisjoint(record.footprint.read)
        )
        given = sorted(each.identity for each in cause), first.span, involved
        return f"fix/{hashlib.sha256(ascii(given).encode()).hexdigest()}"
