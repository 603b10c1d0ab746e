"""A merge conflict was committed with its markers.

kustomize reports it as `could not find expected ':'`. Only a person knows which side is right, so there is no fix.

Bad:

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: default}
    data:
    <<<<<<< HEAD  # <- error
      mode: quiet
    =======
      mode: loud
    >>>>>>> feature

Good:

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: default}
    data:
      mode: loud
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from bot.core.flux.build.result import BrokenDocument
from bot.core.flux.fleet import Failure, Fleet
from bot.core.message import msg
from bot.core.rules.finding import MOST_LINES_MARKED, Consequence, Finding
from bot.core.rules.rule import Rule
from bot.core.source.text import Span

_CONFLICT = r"^<{7}(?: [^\n]*)?\r?\n(?:(?!<{7}).)*?^>{7}[^\r\n]*|^(?:<{7}|={7}|>{7}|\|{7})(?: [^\r\n]*)?(?=\r?$)"


def conflicts_in(broken: BrokenDocument) -> list[Span]:
    """A conflict may span several documents, so the whole file is searched."""
    document, file = broken.document, broken.file
    found = re.finditer(_CONFLICT, file.text.chars, re.MULTILINE | re.DOTALL) if document.problem else ()
    return [
        Span(file.path, *each.span()) for each in found if each.start() < document.end and document.start < each.end()
    ]


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    if not isinstance(broken := failure.fault, BrokenDocument):
        return
    text = broken.file.text
    for span in conflicts_in(broken):
        first, last = text.lines_of(span)
        yield Finding(
            Consequence.FAILURE,
            msg("a merge conflict was left unresolved"),
            span if last - first <= MOST_LINES_MARKED else Span(span.path, span.start, text.end_of(first)),
            failure.owner,
            field=text.content_of(first).rstrip(),
            flux_says=broken.message,
            help=msg("keep the lines that you want, and delete the others and the markers"),
        )


RULE = Rule(
    "conflict-marker", msg("Git's conflict markers are not YAML, so nothing in the build is applied."), failure=check
)
