"""The cluster does not serve an object's `apiVersion` and `kind`.

The version was removed, is too new for the cluster, or is not one that the repository's CRD serves; or the kind or
group is misspelt, or they do not go together. It is an error only if no release that the cluster may run serves it.
So a removal that the cluster may not have reached is a warning, and so is what a release newer than preflux may have
added. A group or kind that a chart could define is left alone, unless it is one keystroke from a known one.

Bad:

    # apps/budget.yaml
    apiVersion: policy/v1beta1
    kind: PodDisruptionBudget
    metadata:
      name: web
      namespace: default
    spec:
      minAvailable: 1

Good:

    # apps/budget.yaml
    apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata:
      name: web
      namespace: default
    spec:
      minAvailable: 1
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.violation import Write
from bot.core.message import msg
from bot.core.rules.finding import Consequence, Finding, Fix, fix_of, span_of
from bot.core.rules.rule import Rule
from bot.core.rules.schema.support.target import apis_for
from bot.core.source.scalars import as_text
from bot.core.source.yaml_edits import replace_within

_NAMES = ("apiVersion", "kind")


def check(rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    written = {
        name: as_text(value) for name in _NAMES if isinstance(value := rendered.data.get(name), str | int | float)
    }
    api_version, kind = (written.get(name, "") for name in _NAMES)
    unserved = api_version and kind and apis_for(rendered, cluster).unserved(api_version, kind)
    if not unserved:
        return
    place, old = fleet.locate.field(rendered, unserved.field), written[str(unserved.field[0])]
    fixes: list[Fix] = []
    meant = [str(each.value) for each in unserved.remedies if isinstance(each, Write)]
    for new in meant:
        edit = replace_within(place.file, place.scalar, old, new) if place and place.scalar else None
        # Another version may read the same fields differently. A source or Kustomization may bring objects with it.
        is_safe = new.lower() == old.lower()
        fixes += fix_of(msg("write {}", new), edit, safe=is_safe, changes=[rendered], adds_objects=True)
    yield Finding(
        Consequence.FAILURE if unserved.certain else Consequence.MISTAKE,
        unserved.detail,
        span_of(place, rendered),
        rendered.owner,
        rendered.id,
        str(unserved.field[0]),
        flux_says=f'{rendered.reference} dry-run failed: no matches for kind "{kind}" in version "{api_version}"',
        notes=(unserved.remark,) if unserved.remark else (),
        help=msg("write {}", meant[0]) if meant else unserved.advice,
        fixes=tuple(fixes),
    )


RULE = Rule(
    "unserved-api",
    msg("Flux applies nothing of a Kustomization that holds one kind unknown to the cluster."),
    object=check,
)
