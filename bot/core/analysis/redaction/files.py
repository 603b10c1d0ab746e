"""What may be shown of the files that some fleets read, and what they hold that may not."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from operator import attrgetter

from bot.core.analysis.redaction.lines import MaskedValue, hidden_entries, masked_lines
from bot.core.flux.fleet import Fleet
from bot.core.memo import once_for_each
from bot.core.source.text import Text
from bot.core.source.tree import Blob, File

_SIGN_OF_A_SECRET = re.compile(rb"kind\W{1,4}s[ecrt]{4,5}s?\b")
_OTHER_SIGNS = (b"stringdata", b"secretgenerator", b"type: opaque")
# Definitions are long and only speak of Secrets, and encrypted values need no mask.
_SIGNS_OF_NONE = (b"openapiv3schema", b"mac: enc[")


class Files:
    def __init__(self, fleets: Sequence[Fleet]) -> None:
        self._fleets = fleets
        self.shown: Callable[[File], str] = cache(lambda file: "\n".join(self.lines(file.path, file.text)))
        """A file's masked lines as one text."""
        self.is_public = cache(self._is_public)
        """Whether a file has this text outside its Secrets."""

    def lines(self, path: str, text: Text) -> Sequence[str]:
        """Without their endings, and with the values of their own Secrets masked."""
        return masked_lines(text, is_wholly_secret=path in self._wholly_secret)

    def entries(self, file: File) -> tuple[MaskedValue, ...]:
        return hidden_entries(file.text, is_wholly_secret=file.path in self._wholly_secret)

    def entries_at(self, file: File, first: int, last: int) -> tuple[MaskedValue, ...]:
        entries, line = self.entries(file), attrgetter("line")
        return entries[bisect_left(entries, first, key=line) : bisect_right(entries, last, key=line)]

    def may_hold_secret(self, file: File) -> bool:
        return file.path in self._wholly_secret or _has_sign(file.blob)

    def all_entries(self) -> Iterator[MaskedValue]:
        """Also of Secrets that do not build, and of clusters that the change does not affect."""
        files = set(self._read)
        for fleet in self._fleets:
            paths = frozenset().union(*(each.files for each in fleet.unaffected))
            files.update(filter(None, map(fleet.tree.files.get, paths)))
        return (entry for file in files if self.may_hold_secret(file) for entry in self.entries(file))

    def _is_public(self, text: str) -> bool:
        encoded = text.encode(errors="replace")
        return "\n" not in text and any(encoded in file.blob.data and text in self.shown(file) for file in self._read)

    @cached_property
    def _read(self) -> set[File]:
        return {file for fleet in self._fleets for cluster in fleet.affected for file in cluster.files.values()}

    @cached_property
    def _wholly_secret(self) -> set[str]:
        return {path for fleet in self._fleets for cluster in fleet.summaries for path in cluster.secret_files}


@once_for_each
def _has_sign(blob: Blob) -> bool:
    documents = blob.data.lower().split(b"\n---")
    suspects = (it for it in documents if _SIGN_OF_A_SECRET.search(it) or any(map(it.__contains__, _OTHER_SIGNS)))
    return any(not any(sign in each for sign in _SIGNS_OF_NONE) for each in suspects)
