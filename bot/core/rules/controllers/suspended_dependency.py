"""A Flux Kustomization is suspended, which also stops the deployments of all that depend on it.

Where two Kustomizations have one source, Flux waits until the dependency has applied the same revision. A suspended one
never does, so from the next commit on its dependents apply nothing. That is known from kustomize-controller's source.

Bad:

    @@ clusters/prod/apps.yaml
       prune: true
    +  dependsOn: [{name: database}]

    # clusters/prod/database.yaml
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: database, namespace: flux-system}
    spec:
      interval: 10m
      suspend: true  # <- warning
      path: ./database
      prune: true
      sourceRef: {kind: GitRepository, name: flux-system}

    # database/kustomization.yaml
    resources: []

Good:

    @@ clusters/prod/apps.yaml
    -  dependsOn: [{name: database}]
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import FLUX_KUSTOMIZE, Object, Reference
from bot.core.message import listing, msg
from bot.core.model.flux_objects import is_suspended
from bot.core.model.inventory import inventory_of, is_applied_here
from bot.core.rules.controllers.dependencies import awaited_by
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.rule import Rule
from bot.core.source.values import value_at


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    kustomizations = list(filter(is_applied_here, inventory_of(cluster).of_kind(FLUX_KUSTOMIZE, "Kustomization")))
    suspended = {each.reference: each for each in kustomizations if is_suspended(each)}
    dependents: dict[Object, list[Object]] = {}
    for each in kustomizations if suspended else ():
        for named, _ in awaited_by(each, cluster) if value_at(each.data, "spec", "suspend") in (None, False) else ():
            if named in suspended and _source_of(each) == _source_of(suspended[named]):
                dependents.setdefault(suspended[named], []).append(each)
    for dependency, stopped in dependents.items():
        names = listing(sorted({each.name for each in stopped}))
        # Each dependent gets a finding, so that a newly added dependent is reported. `group_key` shows them as one.
        for dependent in stopped:
            yield Finding(
                Consequence.MISTAKE,
                msg("{} is suspended, and that also stops {}", dependency.title, names),
                at_field(dependency, ("spec", "suspend"), fleet),
                dependency.owner,
                dependency.id,
                dependent.id,
                outcome=msg("no later commit will be deployed by {}", names),
                flux_says=f"dependency '{dependency.namespace}/{dependency.name}' revision is not up to date",
                help=msg("remove {}, or take {} out of the {} of {}", "suspend", dependency.name, "dependsOn", names),
                group_key=dependency.id,
            )


def _source_of(kustomization: Object) -> Reference:
    return Reference.read(value_at(kustomization.data, "spec", "sourceRef"), kustomization.namespace)


RULE = Rule("suspended-dependency", msg("Suspending one Kustomization also stops all that wait for it."), cluster=check)
