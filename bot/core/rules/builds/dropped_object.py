"""An object's name is a number, a boolean or empty, so Flux leaves the object out without a word.

A variable can do this too. The fix puts the name in quotes.

Bad:

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: 2048, namespace: default}  # <- warning, fixable

Good:

    @@ apps/settings.yaml
    -metadata: {name: 2048, namespace: default}
    +metadata: {name: "2048", namespace: default}
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.fixes.fix import fix_of
from bot.core.flux.fleet import Failure, Fleet, RefusedObject, Stage
from bot.core.message import msg
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.rules.rule import Rule
from bot.core.source.yaml_edits import quote


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    refused = failure.fault
    if isinstance(refused, RefusedObject) and refused.stage is Stage.READ_BACK:
        place = fleet.locate.written(refused.object, refused.field)
        yield Finding(
            Consequence.MISTAKE,
            msg("Flux skips this {}, since its name is not a string or is empty", refused.object.kind),
            span_of(place, refused.object),
            failure.owner,
            field=refused.object.kind,
            outcome=msg("Flux will not deploy it"),
            help=msg("give it a name, in quotes"),
            fixes=fix_of(msg("put the name in quotes"), quote(place.file, place.node) if place else None),
        )


RULE = Rule(
    "dropped-object",
    msg("Flux reports no error, never deploys the object, and deletes it if it ran before."),
    failure=check,
)
