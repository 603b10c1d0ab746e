"""A variable's value turns a string into a number, a boolean or a list.

kustomize drops the quotes of `"${PORT}"` before Flux substitutes, and Flux then reads the result as YAML. The fix
writes quotes that survive.

Bad:

    @@ clusters/prod/apps.yaml
     spec:
    +  postBuild: {substitute: {PORT: "8080"}}

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: default}
    data:
      port: "${PORT}"  # <- error, fixable

Good:

    @@ apps/settings.yaml
    -  port: "${PORT}"
    +  port: '${quote:="}${PORT}${quote:="}'
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.schemas.structure import structural_violations
from bot.core.kube.violation import ErrorType, Violation
from bot.core.message import msg
from bot.core.model.violations import violations_of
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.rule import Rule
from bot.core.rules.variables.templates import finding_at_use, followers, keep_quotes
from bot.core.source.values import Field, dotted, value_at, with_value

_NOT_TEXT = (int, float, list, dict)


def check(rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    fields = [field for field, _ in rendered.templates() if isinstance(value_at(rendered.data, *field), _NOT_TEXT)]
    schema = cluster.catalog.schema(rendered.api_version, rendered.kind) if fields else None
    if not (schema and rendered.is_substituted):
        return
    mistyped = _mistyped(violations_of(rendered, cluster))
    for field in filter(mistyped.__contains__, fields):
        if field not in _mistyped(structural_violations(schema, with_value(rendered.data, field, "text"))):
            yield _finding(rendered, mistyped[field], cluster, fleet)


def _finding(rendered: Object, violation: Violation, cluster: Cluster, fleet: Fleet) -> Finding:
    field = violation.field
    message = msg("{} of {} is no longer a string once its variable is put in", dotted(field), rendered.title)
    return replace(
        finding_at_use(Consequence.FAILURE, message, rendered, field, fleet).doubted(violation.doubt),
        label=msg("kustomize drops any quotes here before Flux puts the value in"),
        help=msg("put the quotes in the variable's value, as in {}", "'\"80\"'"),
        flux_says=violation.flux_says,
        fixes=lambda: keep_quotes(rendered, fleet.locate.written(rendered, field), followers(rendered, cluster)),
    )


def _mistyped(violations: Sequence[Violation]) -> dict[Field, Violation]:
    return {each.field: each for each in reversed(violations) if each.type is ErrorType.WRONG_TYPE}


RULE = Rule(
    "lost-quotes",
    msg("Flux puts the value in as plain text and reads the YAML again, so a string of digits becomes a number."),
    invalid=check,
)
