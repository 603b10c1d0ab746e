"""A field has a type or value that its kind's schema refuses, or a required one is missing.

The schema is that of the cluster's own CRD where the repository holds it, else that of the cluster's Flux or
Kubernetes. It covers types, enums, patterns, formats, bounds, repeated list keys, empty keys in custom resources and,
once defaults are filled in, CEL rules and `oneOf` and its kin. It is a warning where Flux drops the value silently, or
where the cluster may know more than preflux's schemas.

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
    msg("Flux applies nothing of a Kustomization until the API server accepts all of it."),
    invalid=diagnosed(check),
)
