"""An object has a field that its kind does not know: it is misspelt, indented wrongly, or too new for the cluster.

In a custom resource, Flux's own kinds included, the API server refuses it, and so it does in a Role, a ClusterRole and
an APIService. From any other built-in kind Flux drops it silently, so the setting has no effect. That is a
warning, unless the object is refused without it. The fix corrects the spelling or the indentation, moves the field to
where it belongs, or else removes it.

Where the CRD is not in Git, preflux's schema may be for another version of the operator. Then only a clear slip is an
error: one wrong letter, the wrong case, or a field at the wrong level. Anything else is a warning, or not checked.

Bad:

    # apps/check.yaml
    apiVersion: v1
    kind: Pod
    metadata:
      name: check
      namespace: default
    spec:
      containers:
        - name: main
          image: example.com/check:1
          resources:
            limits:
              memory: 64Mi
            cpu: 100m  # <- warning, fixable

Good:

    @@ apps/check.yaml
    -        cpu: 100m
    +          cpu: 100m
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.kube.validation.names import NAME, NAMESPACE
from bot.core.kube.violation import ErrorType
from bot.core.message import msg
from bot.core.rules.finding import Effect, Finding, span_of
from bot.core.rules.objects.support.causes import Diagnosis, diagnosed
from bot.core.rules.rule import Rule
from bot.core.source.values import value_at


def check(diagnosis: Diagnosis) -> Iterator[Finding]:
    rendered, editor = diagnosis.invalid.rendered, diagnosis.invalid
    missing_namespace = Effect(rendered.id, lambda: span_of(editor.written(NAME), rendered))
    for cause in diagnosis.causes:
        if cause.violations[0].type is not ErrorType.UNKNOWN_FIELD:
            continue
        # What fails in a HelmRelease's chart may well follow from the field that it does not get.
        finding = replace(cause.finding, effects=(Effect(rendered.id),))
        # A misspelt or misplaced `namespace` is why the object has none.
        written, meant = (value_at(each, *NAMESPACE) for each in cause.change or ({}, {}))
        if meant and not written and not rendered.namespace:
            effects = (*finding.effects, missing_namespace)
            finding = replace(finding, effects=effects, depends_on_kustomization_spec=not finding.fails)
        yield finding


RULE = Rule(
    "unknown-field",
    msg("A field that the cluster does not know is either refused, which stops the deployment, or silently dropped."),
    invalid=diagnosed(check),
    beyond_example=("error",),
)
