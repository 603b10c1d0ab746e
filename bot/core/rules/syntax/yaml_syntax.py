"""A file that Flux reads is not valid YAML.

Parsers report where they gave up, which is often not where the mistake is. If moving a few lines repairs the
document, the finding stands on those lines, and the fix moves them. A parent key whose line was lost is put back. A
value that needs quotes gets them, and a key its colon or the space after it.

Bad:

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: default}
    data:
      mode: quiet
       level: low  # <- error, fixable

Good:

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: default}
    data:
      mode: quiet
      level: low
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.flux.build.result import BrokenDocument
from bot.core.flux.fleet import Failure, Fleet
from bot.core.message import Message, msg
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.rule import Rule
from bot.core.rules.shared.identity import document_name
from bot.core.rules.shared.slips import slip_in_broken
from bot.core.rules.syntax.conflict_marker import conflicts_in
from bot.core.rules.syntax.support.typos import typos_in
from bot.core.source.text import Span

# With these the parser has run on past something that was left open.
_LEFT_OPEN = (
    "could not find expected ':'",
    "unexpected end of stream",
    "unexpected document indicator",
    "expected ','",
)


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    broken = failure.fault
    if not isinstance(broken, BrokenDocument) or not (problem := broken.document.problem) or conflicts_in(broken):
        return
    text = broken.file.text
    start = problem.context_offset if any(phrase in problem.message for phrase in _LEFT_OPEN) else problem.offset
    finding = Finding(
        Consequence.FAILURE,
        Message((f"this is not valid YAML: {problem.message}",)),
        Span(broken.file.path, start, max(start, text.end_of(text.line_of(start)))),
        failure.owner,
        field=document_name(broken),
        flux_says=broken.message,
        help=msg("save the file as UTF-8") if "UTF-8" in problem.message else None,
    )
    near, cluster = [problem.offset, problem.context_offset], fleet.cluster_of(failure.owner)
    typos = typos_in(broken.file, broken.document)
    found = [replace(finding, place=typo.span, label=typo.label, fixes=(typo.fix,)) for typo in typos]
    found[1:] = [replace(each, message=msg("this is not valid YAML"), flux_says="") for each in found[1:]]
    if not found and (slip := slip_in_broken(broken, near, cluster, fleet)):
        message = msg("{}, so the file is not valid YAML", slip.what)
        has_tab = re.match(r" *\t", text.content_of(text.line_of(slip.span.start)))
        label = msg("YAML allows no tab here, not even on an empty line") if has_tab else None
        found = [replace(finding, message=message, place=slip.span, label=label, fixes=slip.fixes)]
    for each in found or [finding]:
        # The line's text tells one fault of a document from another, wherever it moves.
        words = text.content_of(text.line_of(each.span.start)).split()
        yield replace(each, field=f"{each.field}/{' '.join(words)}")


RULE = Rule("yaml-syntax", msg("One file that cannot be read stops the whole Kustomization."), failure=check)
