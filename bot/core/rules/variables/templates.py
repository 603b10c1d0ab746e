"""Where an object's text uses variables, and the edits that change such a use."""

from __future__ import annotations

import re
from functools import cache

from bot.core.fixes.fix import Fix, fix_of
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.flux.variables.envsubst import Use, uses_in
from bot.core.message import Message, msg
from bot.core.model.mentions import mentions_of
from bot.core.rules.finding import Consequence, Effect, Finding, at_field, span_of
from bot.core.rules.shared.identity import stable_field
from bot.core.source import round_trip
from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.nodes import Scalar
from bot.core.source.text import Span
from bot.core.source.tree import YAML_SUFFIXES
from bot.core.source.values import Field

# A variable's default puts back the quotes that kustomize drops.
_QUOTE = '${quote:="}'


def finding_at_use(consequence: Consequence, message: Message, rendered: Object, field: Field, fleet: Fleet) -> Finding:
    """It stands at the `${...}`, and explains what other rules find there or at the variable's value."""
    span = cache(lambda: span_of(fleet.locate.written(rendered, field), rendered))
    effects = Effect(rendered.id, span), Effect(rendered.id, at_field(rendered, field, fleet))
    name = stable_field(rendered.data, field)
    return Finding(consequence, message, span, rendered.owner, rendered.id, name, effects=effects)


def written_uses(place: Location | None) -> list[tuple[Use, Span]]:
    """The uses in the scalar at `place`, each with the span of its `${` and name."""
    if place is None or place.scalar is None or place.file.derived:
        return []
    start = place.key.start if place.key and "${" in place.key.text else place.scalar.start
    uses = uses_in(place.file.text.chars[start : place.scalar.end])
    ends = [start + use.start + 2 + len(use.name) + (use.operator == "#") for use in uses]
    return [(use, Span(place.file.path, start + use.start, end)) for use, end in zip(uses, ends, strict=True)]


def escape(rendered: Object, spans: list[Span], users: list[Object]) -> tuple[Fix, ...]:
    edits = [Edit(span.path, span.start, span.start, "$") for span in spans]
    return fix_of(msg("write {}, which Flux leaves alone", "$${"), *edits, changes=[rendered, *users])


def keep_quotes(rendered: Object, place: Location | None, users: list[Object]) -> tuple[Fix, ...]:
    node = place.node if place else None
    if place is None or not isinstance(node, Scalar) or "\n" in node.text or "${" not in node.text:
        return ()
    if place.file.path.endswith(YAML_SUFFIXES):
        key, mark, value = node.text.partition("=") if rendered.printed.generated_in else ("", "", node.text)
        text = round_trip.quoted(key + mark + _QUOTE + value + _QUOTE)
    else:  # a line of an env file
        text = _QUOTE + node.text + _QUOTE
    edit = Edit(place.file.path, node.start, node.end, text)
    return fix_of(msg("add quotes that survive the build"), edit, changes=[rendered, *users])


def followers(rendered: Object, cluster: Cluster) -> list[Object]:
    """A generated object's name follows its contents, and so do the references to it."""
    return [each.by for each in mentions_of(rendered, cluster)] if rendered.printed.generated_in else []


def proper_name(name: str) -> str:
    return re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
