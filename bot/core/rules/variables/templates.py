"""Where an object's text uses variables, and the edits that change such a use."""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.objects import Object
from bot.core.flux.variables.envsubst import Use, uses_in
from bot.core.prose import say
from bot.core.rules.rule import Fix, fix_of
from bot.core.source import round_trip
from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.nodes import Scalar
from bot.core.source.text import Span
from bot.core.source.values import Field, leaves

# A variable's default puts back the quotes that kustomize drops.
_QUOTE = '${quote:="}'


def templates_of(rendered: Object) -> Iterator[tuple[Field, str]]:
    """Each string that had a `${` before substitution."""
    for field, value in leaves(rendered.printed.data) if "${" in rendered.printed.text else ():
        if isinstance(value, str) and "${" in value:
            yield field, value


def written_uses(place: Location | None) -> list[tuple[Use, Span]]:
    """The uses in the scalar at `place`, each with the span of its `${` and name."""
    if place is None or place.scalar is None or place.file.derived:
        return []
    start = place.scalar.start
    uses = uses_in(place.file.text.chars[start : place.scalar.end])
    ends = [start + use.start + 2 + len(use.name) + (use.operator == "#") for use in uses]
    return [(use, Span(place.file.path, start + use.start, end)) for use, end in zip(uses, ends, strict=True)]


def escape(rendered: Object, spans: list[Span], users: list[Object]) -> tuple[Fix, ...]:
    edits = [Edit(span.path, span.start, span.start, "$") for span in spans]
    return fix_of(say("write {} to keep it from Flux", "$${"), *edits, changes=[rendered, *users])


def keep_quotes(rendered: Object, place: Location | None) -> tuple[Fix, ...]:
    node = place and place.node
    if place is None or not isinstance(node, Scalar) or "\n" in node.text or "${" not in node.text:
        return ()
    edit = Edit(place.file.path, node.start, node.end, round_trip.quoted(_QUOTE + node.text + _QUOTE))
    return fix_of(say("add quotes that survive the build"), edit, changes=[rendered])
