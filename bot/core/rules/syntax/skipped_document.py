"""Flux skips a part of a YAML file, and reports no error.

kustomize splits a file only at the bytes of a line feed followed by `---`. So it reads only the first document of a
file in UTF-16, which is what `>` writes in Windows PowerShell, or of one whose lines end in a carriage return alone.
Of a kustomization file it always reads only the first.

Bad:

    # apps/kustomization.yaml
    resources: []
    ---
    namespace: shop  # <- warning

Good:

    @@ apps/kustomization.yaml
    ----
"""

from __future__ import annotations

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from typing import NamedTuple

from bot.core.flux.build.layout import PATCH_FIELDS, RESOURCE_FIELDS, Layout
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.memo import once_for_each
from bot.core.message import Message, msg
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.rule import Rule
from bot.core.source.text import Span
from bot.core.source.tree import Blob, File

_NEXT_DOCUMENT = re.compile(r"[\r\n]---(?:\s|#[^\r\n]*|---|\.\.\.)++([^\r\n]+)")
_CONTENT = re.compile(r"(?:^|[\r\n])[ \t]*(?!---)[^\s#]|--- +[^\s#]")


class _Cause(NamedTuple):
    reason: Message
    advice: Message
    is_uncut: bool
    """Not even a proper `---` line starts a document that is read."""


_KUSTOMIZATION = _Cause(
    msg("only the first of a kustomization file counts"),
    msg("merge it into the first, or move it to a file of its own"),
    True,
)
_UTF_16 = _Cause(msg("the file is in UTF-16"), msg("save the file as UTF-8"), True)
_LONE_RETURN = _Cause(
    msg("the line before its {} ends in a carriage return alone", "---"),
    msg("save the file with LF or CRLF line endings"),
    False,
)


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    seen = set()
    for owner in cluster.kustomizations:
        for file, cause in _suspects(owner.built.layout) if owner.built else ():
            if file.path not in seen and not file.derived and (span := _first_skipped(file, cause)):
                seen.add(file.path)
                message = msg("Flux skips this document and all after it, since {}", cause.reason)
                yield Finding(
                    Consequence.MISTAKE,
                    message,
                    span,
                    owner,
                    outcome=msg("what they hold will not be deployed"),
                    help=cause.advice,
                )


def _suspects(layout: Layout) -> Iterator[tuple[File, _Cause]]:
    """It parses no file."""
    for layer in layout.layers.values():
        if layer.file and _may_have_second_document(layer.file.blob):
            yield layer.file, _KUSTOMIZATION
    for step in layout.steps:
        for name in step.reads if step.field in RESOURCE_FIELDS + PATCH_FIELDS else ():
            if cause := _odd_encoding((file := layout.artifact.files[name]).blob):
                yield file, cause


@once_for_each
def _may_have_second_document(blob: Blob) -> bool:
    first = _CONTENT.search(blob.text.chars)
    return first is not None and _NEXT_DOCUMENT.search(blob.text.chars, first.end()) is not None


@once_for_each
def _odd_encoding(blob: Blob) -> _Cause | None:
    if blob.data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return _UTF_16
    return _LONE_RETURN if b"\r---" in blob.data else None


def _first_skipped(file: File, cause: _Cause) -> Span | None:
    chars = file.text.chars
    for document in file.blob.documents:
        end = len(chars) if cause.is_uncut else document.end
        # A block scalar ends after its line break.
        if document.root and (found := _NEXT_DOCUMENT.search(chars, document.root.end - 1, end)):
            return Span(file.path, *found.span(1))
    return None


RULE = Rule(
    "skipped-document",
    msg("Flux never deploys what the document holds, and deletes it if it ran before."),
    cluster=check,
)
