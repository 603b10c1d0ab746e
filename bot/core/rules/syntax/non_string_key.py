"""A key is a number, a boolean, a date or a collection, such as the port in `9000: default/app:80`.

Objects pass through JSON, whose keys are strings. Old kustomize releases converted them. The fix adds quotes.

Bad:

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: default}
    data:
      9000: default/app:80  # <- error, fixable

Good:

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: default}
    data:
      "9000": default/app:80
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from bot.core.flux.build.result import BrokenDocument
from bot.core.flux.fleet import Failure, Fleet
from bot.core.message import listing, msg
from bot.core.rules.finding import MOST_LINES_MARKED, Consequence, Finding, fix_of
from bot.core.rules.rule import Rule
from bot.core.rules.shared.identity import document_name, stable_field
from bot.core.rules.syntax.support.typos import in_quotes
from bot.core.source.keys import non_string_keys
from bot.core.source.nodes import to_data
from bot.core.source.text import Span
from bot.core.source.yaml_edits import quote


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    if not isinstance(broken := failure.fault, BrokenDocument):
        return
    file, line_of = broken.file, broken.file.text.line_of
    odd = non_string_keys(broken.document.root)
    for pair in (pair for pair in odd if pair.name is None):
        line = line_of(pair.mapping.start)
        yield Finding(
            Consequence.FAILURE,
            msg("YAML reads this as a key that is itself a collection"),
            Span(file.path, pair.mapping.start, min(pair.mapping.end, file.text.end_of(line))),
            failure.owner,
            field=f"{document_name(broken)}/{stable_field(to_data(broken.document.root), pair.field)}",
            flux_says=broken.message,
            help=msg("Flux expands no templates; a value that starts with {} needs quotes", "{{"),
            fixes=fix_of(msg("put the value in quotes"), in_quotes(file, line) if pair.mapping.flow else None),
        )
    odd = [pair for pair in odd if pair.name is not None]
    for _, grouped in groupby(sorted(odd, key=lambda pair: pair.mapping.start), key=lambda pair: pair.mapping):
        pairs = list(grouped)
        first = pairs[0].key
        end = max(pair.key.end for pair in pairs if line_of(pair.key.start) - line_of(first.start) < MOST_LINES_MARKED)
        names = [str(pair.name) for pair in pairs]
        message = msg(
            "the key {} is not a string" if len(names) == 1 else "the keys {} are not strings", listing(names)
        )
        yield Finding(
            Consequence.FAILURE,
            message,
            Span(file.path, first.start, end),
            failure.owner,
            field=f"{document_name(broken)}/{stable_field(to_data(broken.document.root), pairs[0].field)}",
            flux_says=broken.message,
            help=msg("put the key in quotes"),
            fixes=fix_of(
                msg("put it in quotes" if len(pairs) == 1 else "put them in quotes"),
                *(quote(file, pair.key) for pair in pairs),
                safe=True,
            ),
        )


RULE = Rule(
    "non-string-key", msg("kustomize turns every object into JSON, where a key must be a string."), failure=check
)
