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
      port: "${PORT}"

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
from bot.core.prose import say
from bot.core.rules.rule import Finding, ObjectRule, span_of
from bot.core.rules.shared.identity import stable_field
from bot.core.rules.variables.templates import followers, keep_quotes
from bot.core.schemas.fit import Fault, misfits
from bot.core.source.values import dotted, value_at, with_value


def check(rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    schema = cluster.catalog.schema(rendered.api_version, rendered.kind)
    for field, _ in rendered.templates() if schema and rendered.is_substituted else ():
        assert schema
        if not isinstance(value_at(rendered.data, *field), int | float | list | dict):
            continue
        mistyped = [
            each for each in misfits(schema, rendered.data) if (each.field, each.fault) == (field, Fault.WRONG_TYPE)
        ]
        as_text = misfits(schema, with_value(rendered.data, field, "text")) if mistyped else []
        if not mistyped or any((each.field, each.fault) == (field, Fault.WRONG_TYPE) for each in as_text):
            continue
        place = fleet.locate.written(rendered, field)
        yield Finding(
            "error" if mistyped[0].certain else "warning",
            say("{} of {} is no longer a string once its variable is put in", dotted(field), rendered.title),
            span_of(place, rendered),
            rendered.owner,
            rendered.id,
            stable_field(rendered.data, field),
            label=say("quotes here are gone by the time Flux substitutes"),
            flux_says=mistyped[0].flux_says,
            fixes=keep_quotes(rendered, place, followers(rendered, cluster)),
            explains=(span_of(place, rendered), span_of(fleet.locate.field(rendered, field), rendered)),
        )


RULE = ObjectRule(
    "lost-quotes", say("Flux substitutes in the text that kustomize prints, and then reads it as YAML again."), check
)
