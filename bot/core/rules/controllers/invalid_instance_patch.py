"""A patch of the FluxInstance does not apply, so the Flux Operator stops updating Flux.

preflux runs the patches on the root Kustomization, on its source, and on stubs of each controller's Deployment and
ServiceAccount, all modelled on the operator's source. The stubs leave out what differs between releases, such as the
items of `env` and `volumes`. A patch that fails only on those, or on the operator's other objects, is not found.

Bad:

    # apps/flux.yaml
    apiVersion: fluxcd.controlplane.io/v1
    kind: FluxInstance
    metadata: {name: flux, namespace: flux-system}
    spec:
      distribution: {version: 2.x, registry: ghcr.io/fluxcd}
      kustomize:
        patches:
          - target: {kind: Deployment}
            patch: |
              - op: add
                path: /spec/template/spec/tolerations/-  # <- error
                value: {operator: Exists}

Good:

    @@ apps/flux.yaml
    -            path: /spec/template/spec/tolerations/-
    -            value: {operator: Exists}
    +            path: /spec/template/spec/tolerations
    +            value: [{operator: Exists}]
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.instance import FailedPatch
from bot.core.message import Message, msg
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.rules.rule import Rule
from bot.core.rules.shared.installed import doubt_about_flux
from bot.core.source.location import EMBEDDED, Location
from bot.core.source.text import Span


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    installation, root = cluster.installation, cluster.root.kustomization
    if not installation.operated or not (failed := installation.operated.failed_patch):
        return
    holder = installation.declared.holder if installation.declared else None
    yield Finding(
        Consequence.NOT_READY,
        msg("this patch of the FluxInstance does not apply"),
        lambda: _place(failed, cluster, fleet),
        holder.owner if holder else root,
        holder.id if holder else "FluxInstance",
        failed.message,
        outcome=msg("the Flux Operator will stop installing and updating Flux"),
        flux_says=f"build failed: {failed.message}",
        help=_advice(failed.message),
    ).doubted(doubt_about_flux(cluster))


def _place(failed: FailedPatch, cluster: Cluster, fleet: Fleet) -> Span:
    field, declared = ("kustomize", "patches", failed.position, "patch"), cluster.installation.declared
    text: Location | None
    if declared:
        text = fleet.locate.written(declared.holder, (*declared.field, *field))
    else:
        path = cluster.root.entry.location  # `sync.path`
        text = path and path.parent and path.parent.parent and path.parent.parent.nearest(field)
    if text and failed.within:
        text = text.nearest((EMBEDDED, *failed.within, "path" if failed.within[1:] else "metadata"))
    return span_of(text, declared.holder if declared else cluster.root.kustomization)


def _advice(complaint: str) -> Message:
    if "missing path" in complaint:
        return msg("add the path's parent as a whole, or narrow {} to the objects that have it", "target")
    if "no matches for Id" in complaint:
        return msg("choose the object with a {}; the controllers have no namespace until after the patches", "target")
    return msg("correct the patch, or remove it")


RULE = Rule(
    "invalid-instance-patch",
    msg("One patch that does not apply keeps the Flux Operator from building any of Flux."),
    cluster=check,
)
