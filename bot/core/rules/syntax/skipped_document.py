"""kustomize never reads this document, and says nothing.

It cuts a file into documents at the bytes of a `---` line that follows a line feed. So of a file in UTF-16, which is
what `>` writes in Windows PowerShell, or one whose lines end in a carriage return alone, only the first document
counts. So it is with a kustomization file, however it is saved.

Bad:

    # apps/kustomization.yaml
    resources: []
    ---
    namespace: shop  # <- warning

Good:

    # apps/kustomization.yaml
    resources: []
    namespace: shop
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from bot.core.flux.build.layout import PATCH_FIELDS, RESOURCE_FIELDS, Layout
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.message import Message, msg
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.rule import Rule
from bot.core.source.text import Span
from bot.core.source.tree import File

_NEXT_DOCUMENT = re.compile(r"[\r\n]---(?:\s|#[^\r\n]*|---|\.\.\.)++([^\r\n]+)")


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    seen = set()
    for owner in cluster.kustomizations:
        for file, is_uncut, cause, advice in _suspects(owner.built.layout) if owner.built else ():
            if file.path not in seen and not file.derived and (span := _first_skipped(file, is_uncut=is_uncut)):
                seen.add(file.path)
                message = msg("Flux skips this document and all after it, since {}", cause)
                yield Finding(Consequence.MISTAKE, message, span, owner, help=advice)


def _suspects(layout: Layout) -> Iterator[tuple[File, bool, Message, Message]]:
    for layer in layout.layers.values():
        if layer.file:
            cause = msg("only the first of a kustomization file counts")
            yield layer.file, True, cause, msg("join the two, or move it")
    for step in layout.steps:
        for name in step.reads if step.field in RESOURCE_FIELDS + PATCH_FIELDS else ():
            file = layout.artifact.files[name]
            if file.text.encoding.startswith("utf-16"):
                yield file, True, msg("the file is in UTF-16"), msg("save the file as UTF-8")
            elif "\r---" in file.text.chars:
                cause = msg("the line before its {} ends in a carriage return alone", "---")
                yield file, False, cause, msg("save the file with LF or CRLF line endings")


def _first_skipped(file: File, *, is_uncut: bool) -> Span | None:
    """`is_uncut`: not even a proper `---` line starts a document that is read."""
    chars = file.text.chars
    for document in file.blob.documents:
        end = len(chars) if is_uncut else document.end
        # A block scalar ends after its line break.
        if document.root and (found := _NEXT_DOCUMENT.search(chars, document.root.end - 1, end)):
            return Span(file.path, *found.span(1))
    return None


RULE = Rule("skipped-document", msg("What it holds is never applied, and is pruned if it was."), cluster=check)
