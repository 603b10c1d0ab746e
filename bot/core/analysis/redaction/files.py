"""What may be shown of the files that some fleets read, and what they hold that may not."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, lru_cache

from bot.core.analysis.redaction.lines import Entry, hidden_entries, masked_lines
from bot.core.flux.fleet import Fleet
from bot.core.source.text import Text
from bot.core.source.tree import Blob, File

_SIGN_OF_A_SECRET = re.compile(rb"kind\W{1,4}s[ecrt]{4,5}s?\b")
_OTHER_SIGNS = (b"stringdata", b"secretgenerator", b"type: opaque")
# Encrypted values need no mask, and definitions are long and only speak of Secrets.
_SIGNS_OF_NONE = (b"mac: enc[", b"openapiv3schema")


class Files:
    def __init__(self, fleets: Sequence[Fleet]) -> None:
        self._fleets = fleets
        self.is_public = cache(self._is_public)
        """Whether a file has this text outside its Secrets."""

    def lines(self, path: str, text: Text) -> tuple[str, ...]:
        """Without their endings, and with the values of their own Secrets masked."""
        return _masked(text, is_wholly_secret=path in self._wholly_secret)

    def entries(self, file: File) -> tuple[Entry, ...]:
        return _entries(file.text, is_wholly_secret=file.path in self._wholly_secret)

    def may_hold_secret(self, file: File) -> bool:
        return file.path in self._wholly_secret or _has_sign(file.blob)

    def all_entries(self) -> Iterator[Entry]:
        """Also of Secrets that do not build, and of clusters that were not examined."""
        for fleet in self._fleets:
            resting = {path for each in fleet.unaffected for path in each.files}
            for file in (*_read_by(fleet), *filter(None, map(fleet.tree.files.get, resting))):
                yield from self.entries(file) if self.may_hold_secret(file) else ()

    def _is_public(self, text: str) -> bool:
        sought = text.encode(errors="replace")
        files = (file for file in self._read if sought in file.blob.data)
        return any(text in line for file in files for line in self.lines(file.path, file.text))

    @cached_property
    def _read(self) -> list[File]:
        return [file for fleet in self._fleets for file in _read_by(fleet)]

    @cached_property
    def _wholly_secret(self) -> set[str]:
        return {path for fleet in self._fleets for cluster in fleet.summaries for path in cluster.secret_files}


def _read_by(fleet: Fleet) -> list[File]:
    return list({path: file for cluster in fleet.affected for path, file in cluster.files.items()}.values())


@lru_cache(maxsize=4096)
def _has_sign(blob: Blob) -> bool:
    return any(
        (any(each in document for each in _OTHER_SIGNS) or _SIGN_OF_A_SECRET.search(document))
        and not any(each in document for each in _SIGNS_OF_NONE)
        for document in blob.data.lower().split(b"\n---")
    )


@lru_cache(maxsize=256)
def _masked(text: Text, *, is_wholly_secret: bool) -> tuple[str, ...]:
    return tuple(masked_lines(text, is_wholly_secret=is_wholly_secret))


@lru_cache(maxsize=256)
def _entries(text: Text, *, is_wholly_secret: bool) -> tuple[Entry, ...]:
    return tuple(hidden_entries(text, _masked(text, is_wholly_secret=is_wholly_secret)))
