"""A field has a type or value that the Kubernetes API server refuses, or a required field is missing.

The schema is that of the cluster's own CRD where the repository holds it, else that of the cluster's Flux or
Kubernetes. It covers types, enums, patterns, formats, bounds, repeated list keys, empty keys in custom resources and,
once defaults are filled in, CEL rules and `oneOf` and its kin. It is a warning where Flux drops the value silently, or
where the cluster may know more than preflux's schemas.

A schema from the public CRD catalog may not be the cluster's, so under it only a clear slip is an error, such as a lost
dash or `"80"` for a number. [Other schemas](coverage.md#schemas) give only warnings if the cluster's may differ. A
missing field is a warning too in a manifest that may only add to a live object, as under `ssa: merge`.

`status` is not checked, nor is an encrypted value, and formats are checked more leniently than by the API server. A
webhook that fills in a required field is known only if a chart renders it. The API server lets a live object keep a
value that its CRD came to refuse later; preflux judges it as new.

Bad:

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: settings
      namespace: default
    data:
      WORKERS: 4  # <- error, fixable

Good:

    @@ apps/settings.yaml
    -  WORKERS: 4
    +  WORKERS: "4"
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.kube.violation import ErrorType
from bot.core.message import msg
from bot.core.rules.finding import Finding
from bot.core.rules.objects.support.causes import Diagnosis, diagnosed
from bot.core.rules.rule import Rule


def check(diagnosis: Diagnosis) -> Iterator[Finding]:
    return (each.finding for each in diagnosis.causes if each.violations[0].type is not ErrorType.UNKNOWN_FIELD)


RULE = Rule(
    "invalid-field",
    msg("One object that the API server refuses stops everything that Flux applies together with it."),
    invalid=diagnosed(check),
)
