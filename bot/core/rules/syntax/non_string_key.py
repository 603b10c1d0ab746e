"""A key is a number, a boolean, a date or a collection, such as the port in `9000: default/app:80`.

Objects pass through JSON, whose keys are strings. Old kustomize releases converted them. The fix adds quotes.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from bot.core.flux.build.result import BrokenDocument
from bot.core.flux.fleet import Failure, Fleet
from bot.core.prose import listing, say
from bot.core.rules.rule import FailureRule, Finding, fix_of
from bot.core.rules.shared.identity import document_name, stable_field
from bot.core.source.edits import Edit
from bot.core.source.keys import Pair, non_string_keys
from bot.core.source.nodes import Scalar, to_data
from bot.core.source.round_trip import quoted
from bot.core.source.text import Span
from bot.core.source.tree import File

_MOST_LINES_MARKED = 12


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    if not isinstance(broken := failure.fault, BrokenDocument):
        return
    file, line_of = broken.file, broken.file.text.line_of
    odd = [pair for pair in non_string_keys(broken.document.root) if pair.field != ("metadata", "annotations")]
    for _, grouped in groupby(sorted(odd, key=lambda pair: pair.mapping.start), key=lambda pair: pair.mapping):
        pairs = list(grouped)
        first = pairs[0].key
        end = max(pair.key.end for pair in pairs if line_of(pair.key.start) - line_of(first.start) < _MOST_LINES_MARKED)
        names = [pair.name for pair in pairs if pair.name is not None]
        message = say(
            "the key {} is not a string" if len(names) == 1 else "the keys {} are not strings", listing(names)
        )
        yield Finding(
            "error",
            message if names else say("YAML reads this as a key that is itself a collection"),
            Span(file.path, first.start, end),
            failure.owner,
            field=f"{document_name(broken)}/{stable_field(to_data(broken.document.root), pairs[0].field)}",
            flux_says=broken.message,
            help=say("put the key in quotes") if names else say("put a value that starts with {} in quotes", "{{"),
            fixes=fix_of(
                say("put it in quotes" if len(pairs) == 1 else "put them in quotes"),
                *(_quote(file, pair) for pair in pairs),
                safe=True,
            ),
        )


def _quote(file: File, pair: Pair) -> Edit | None:
    key = pair.key
    if not isinstance(key, Scalar) or key.tag or not key.text:
        return None
    return Edit(file.path, key.end - len(key.text), key.end, quoted(key.text))


RULE = FailureRule(
    "non-string-key", say("kustomize turns every object into JSON, where a key must be a string."), check
)
