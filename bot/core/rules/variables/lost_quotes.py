"""A variable's value turns a string into a number, a boolean or a list.

kustomize drops the quotes of `"${PORT}"` before Flux substitutes, and Flux then reads the result as YAML. The fix
writes quotes that survive.

Bad:

    # clusters/prod/apps.yaml
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: apps, namespace: flux-system}
    spec:
      interval: 10m
      path: ./apps
      prune: true
      sourceRef: {kind: GitRepository, name: flux-system}
      postBuild: {substitute: {PORT: "8080"}}

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: default}
    data:
      port: "${PORT}"  # <- error, fixable

Good:

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: default}
    data:
      port: '${quote:="}${PORT}${quote:="}'
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.schemas.catalog import Schema
from bot.core.kube.schemas.fit import misfits
from bot.core.kube.schemas.misfit import Fault, Misfit
from bot.core.message import msg
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.rules.rule import Rule
from bot.core.rules.shared.identity import stable_field
from bot.core.rules.variables.support.templates import followers, keep_quotes
from bot.core.source.values import Data, Field, dotted, value_at, with_value

_NOT_TEXT = (int, float, list, dict)


def check(rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    fields = [field for field, _ in rendered.templates() if isinstance(value_at(rendered.data, *field), _NOT_TEXT)]
    schema = cluster.catalog.schema(rendered.api_version, rendered.kind) if fields else None
    if not (schema and rendered.is_substituted):
        return
    mistyped = _mistyped(schema, rendered.data)
    for field in fields:
        if field not in mistyped or field in _mistyped(schema, with_value(rendered.data, field, "text")):
            continue
        place = fleet.locate.written(rendered, field)
        yield Finding(
            Consequence.FAILURE if mistyped[field].certain else Consequence.MISTAKE,
            msg("{} of {} is no longer a string once its variable is put in", dotted(field), rendered.title),
            span_of(place, rendered),
            rendered.owner,
            rendered.id,
            stable_field(rendered.data, field),
            label=msg("quotes here are gone by the time Flux substitutes"),
            flux_says=mistyped[field].flux_says,
            fixes=keep_quotes(rendered, place, followers(rendered, cluster)),
            explains=(span_of(place, rendered), span_of(fleet.locate.field(rendered, field), rendered)),
        )


def _mistyped(schema: Schema, data: Data) -> dict[Field, Misfit]:
    return {each.field: each for each in reversed(misfits(schema, data)) if each.fault is Fault.WRONG_TYPE}


RULE = Rule(
    "lost-quotes",
    msg("Flux substitutes in the text that kustomize prints, and then reads it as YAML again."),
    object=check,
)
