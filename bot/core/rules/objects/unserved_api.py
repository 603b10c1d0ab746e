"""The cluster does not know an object's `apiVersion` and `kind`, so it refuses the object.

The version was removed, is too new for the cluster, or is not one that the repository's CRD serves; or the kind or
group is misspelt, or they do not go together. It is an error only if no release that the cluster may run serves it.
So a removal that the cluster may not have reached is a warning, and so is what a release newer than preflux may have
added. A group or kind that a chart could define is left alone, unless it is one keystroke from a known one.

Alpha and beta APIs count as served, although most clusters leave them off.

Bad:

    # apps/budget.yaml
    apiVersion: policy/v1beta1  # <- warning
    kind: PodDisruptionBudget
    metadata:
      name: web
      namespace: default
    spec:
      minAvailable: 1

Good:

    @@ apps/budget.yaml
    -apiVersion: policy/v1beta1
    +apiVersion: policy/v1
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.shared_edits import rewrite
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.violation import Check, Violation, Write
from bot.core.message import msg
from bot.core.model.violations import violations_of
from bot.core.rules.finding import Finding, at_field
from bot.core.rules.objects.support.invalid_object import finding_for
from bot.core.rules.rule import Rule
from bot.core.source.scalars import as_text
from bot.core.source.values import value_at

_ADVICE = msg("use an {} and {} that the cluster has, or install their CRD first", "apiVersion", "kind")


def check(rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    return (_finding(each, rendered, fleet) for each in violations_of(rendered, cluster) if each.source is Check.API)


def _finding(violation: Violation, rendered: Object, fleet: Fleet) -> Finding:
    field, old = violation.field, as_text(value_at(rendered.data, *violation.field))
    meant = [str(each.value) for each in violation.remedies if isinstance(each, Write)]

    def fixes(new: str) -> tuple[Fix, ...]:
        edit = rewrite(fleet.locate.field(rendered, field), old, new)
        # Another version may read the same fields differently. A source or Kustomization may bring objects with it.
        safe = new.lower() == old.lower()
        return fix_of(msg("write {}", new), edit, safe=safe, changes=[rendered], adds_objects=True)

    return replace(
        finding_for(violation, rendered, violation.detail, at_field(rendered, field, fleet)),
        flux_says=f"{rendered.reference} dry-run failed: {violation.flux_says}",
        help=msg("write {}", meant[0]) if meant else violation.advice or _ADVICE,
        fixes=(lambda: tuple(fix for new in meant for fix in fixes(new))) if meant else (),
    )


RULE = Rule(
    "unserved-api",
    msg("One object of an unknown kind stops everything that Flux applies together with it."),
    invalid=check,
    beyond_example=("error", "fix"),
)
