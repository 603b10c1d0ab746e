"""A field is not known where it stands: it is misspelt, at the wrong level, or too new for the cluster.

In a custom resource, Flux's own kinds included, the API server refuses it, and so it does in a Role, a ClusterRole and
an APIService. From any other built-in kind Flux drops it without a word, so the setting has no effect. That is a
warning, unless the object is refused without it. The fix corrects the spelling or the indentation, moves the field to
where it belongs, or else removes it.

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
            cpu: 100m

Good:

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
              cpu: 100m
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile

from msgspec.structs import replace

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.violation import ErrorType, Violation
from bot.core.message import msg
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.rule import Rule
from bot.core.rules.schema.support.case import Case, Cause
from bot.core.rules.schema.support.causes import causes
from bot.core.rules.server.support.refusals import refusals
from bot.core.source.values import Data, value_at


def check(rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    case = Case.of(rendered, cluster, fleet)
    if case and any(each.type is ErrorType.UNKNOWN_FIELD for each in case.misfits):
        strays = takewhile(lambda cause: cause.misfits[0].type is ErrorType.UNKNOWN_FIELD, causes(case))
        yield from (_with_lost_namespace(_with_outcome(cause, rendered.data), cause, case) for cause in strays)


def _with_outcome(cause: Cause, data: Data) -> Finding:
    finding, stray = cause.finding, cause.misfits[0]
    if not stray.is_dropped:
        return finding
    finding = replace(finding, notes=(*finding.notes, msg("{} is dropped without a word", str(stray.field[-1]))))
    if finding.fails or (refusal := _refusal_for_lack_of_it(cause, data)) is None:
        return finding
    return replace(finding, consequence=Consequence.FAILURE, flux_says=refusal.flux_says)


def _with_lost_namespace(finding: Finding, cause: Cause, case: Case) -> Finding:
    """A stray `namespace` is why the object has none, which is otherwise reported at its name."""
    written, meant = (value_at(each, "metadata", "namespace") for each in cause.change or ({}, {}))
    name = case.entry(("metadata", "name")) if meant and not written and not case.rendered.namespace else None
    return replace(finding, explains=(name.span,), depends_on_kustomization_spec=not finding.fails) if name else finding


def _refusal_for_lack_of_it(cause: Cause, data: Data) -> Violation | None:
    if cause.change is None:
        return None
    written, meant = cause.change
    # A document may be only a part of the object, so the object itself must be refused too.
    cured = {each.field for each in refusals(written)} - {each.field for each in refusals(meant)}
    return next((each for each in refusals(data) if each.field in cured), None)


RULE = Rule(
    "unknown-field",
    msg("A field that the cluster does not know either stops the whole Kustomization or silently does nothing."),
    object=check,
)
