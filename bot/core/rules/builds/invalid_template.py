"""The Flux Operator cannot expand a ResourceSet: a template does not parse, fails to run, or gives no object.

The operator fails on an input that is absent, also before `| default`. Read one that may be absent with
`get inputs "name"`. It applies nothing of the ResourceSet then.

preflux expands a ResourceSet from its `inputs` and from `Static` providers in Git, also offline, and judges what it
makes like any other object. A fault there stands at the template's line, or at the input if the template only copies
that. An object from `resourcesTemplate` gets no fix, and the data of a `copyFrom` object is not checked.

A ResourceSet is listed as not checked if a template computes with a value that only the cluster knows, such as a
provider's `id`, or uses `define`, `template`, `block`, a bare `$`, a function of time or chance, or `slugify` beyond
ASCII. With a dynamic provider its templates are only parsed.

Bad:

    # apps/tenants.yaml
    apiVersion: fluxcd.controlplane.io/v1
    kind: ResourceSet
    metadata: {name: tenants, namespace: flux-system}
    spec:
      inputs: [{tenant: billing}]
      resources:
        - apiVersion: v1
          kind: Namespace
          metadata:
            name: << inputs.tennant >>  # <- error, fixable

Good:

    @@ apps/tenants.yaml
    -        name: << inputs.tennant >>
    +        name: << inputs.tenant >>
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from bot.core.fixes.fix import Fix, fix_of
from bot.core.flux.fleet import Failure, Fleet
from bot.core.flux.resource_sets.dialect import FUNCTIONS
from bot.core.flux.resource_sets.inputs import BadTemplate
from bot.core.message import Message, msg
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.rules.rule import Rule
from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.values import dotted, leaves
from bot.core.suggest import nearest


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    bad = failure.fault
    if not isinstance(bad, BadTemplate):
        return
    place, title = fleet.locate.written(bad.object, bad.field), bad.object.title
    message, word, choices = msg("the Flux Operator cannot expand this template of {}", title), "", set[str]()
    if bad.unknown_function:
        word, choices = bad.unknown_function, set(FUNCTIONS)
        message = msg("the templates of a ResourceSet have no function {}", word)
    elif bad.absent_key and bad.inputs:
        word = bad.absent_key
        choices = {step for field, _ in leaves(bad.inputs.values) for step in field if isinstance(step, str)}
        message = msg("{} has no input {}", title, word)
    yield Finding(
        Consequence.NOT_READY,
        message,
        span_of(place, bad.object),
        failure.owner,
        bad.object.id,
        word or dotted(tuple(step for step in bad.field if isinstance(step, str) and step.isprintable())),
        outcome=msg("{} will never become ready", title),
        flux_says=bad.message,
        notes=(*_inputs_note(bad, fleet),),
        help=msg("set that input, or make it optional with {}", f'get inputs "{word}"')
        if bad.absent_key
        else msg("correct the template"),
        fixes=_respelt(place, word, choices - {word}, bad) if place and word else (),
    )


def _inputs_note(bad: BadTemplate, fleet: Fleet) -> Iterator[Message]:
    written = bad.inputs and bad.inputs.written.get(())
    if written and (place := fleet.locate.written(*written)):
        yield msg("it fails with the inputs at {}", f"{place.file.path}:{place.line}")


def _respelt(place: Location, word: str, choices: set[str], bad: BadTemplate) -> tuple[Fix, ...]:
    use = re.compile(rf"<<(?:(?!>>).)*?\b({re.escape(word)})\b")
    found, meant = use.search(place.file.text.chars, place.node.start, place.node.end), nearest(word, choices)
    if not (found and meant) or place.file.derived:
        return ()
    edit = Edit(place.file.path, *found.span(1), meant[0])
    return fix_of(msg("write {}", meant[0]), edit, changes=[bad.object], adds_objects=True)


RULE = Rule(
    "invalid-template", msg("The operator applies nothing of a ResourceSet that it cannot expand."), failure=check
)
