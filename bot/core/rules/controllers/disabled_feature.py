"""An object uses a feature that is turned off in the cluster's Flux.

| Field | Gate |
|---|---|
| A `sourceRef` or `chartRef` to an ExternalArtifact | `ExternalArtifact` |
| `decryption.serviceAccountName` of a Kustomization | `ObjectLevelWorkloadIdentity`, up to Flux 2.9 |
| `serviceAccountName` of a Provider, or of a source with a cloud `provider` | The same |

The gates are read from the FluxInstance, or from the controllers' Deployments if Flux applies those. Where neither is
in the repository, nothing is reported. Which field needs which gate is known from the controllers' source.

Bad:

    # apps/flux.yaml
    apiVersion: fluxcd.controlplane.io/v1
    kind: FluxInstance
    metadata: {name: flux, namespace: flux-system}
    spec:
      distribution: {version: 2.9.x, registry: ghcr.io/fluxcd}

    # apps/bucket.yaml
    apiVersion: source.toolkit.fluxcd.io/v1
    kind: Bucket
    metadata: {name: web, namespace: flux-system}
    spec:
      interval: 1h
      endpoint: s3.example.com
      bucketName: web
      provider: aws
      serviceAccountName: source-controller  # <- error

Good:

    @@ apps/flux.yaml
       distribution: {version: 2.9.x, registry: ghcr.io/fluxcd}
    +  cluster: {objectLevelWorkloadIdentity: true}
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.schemas.releases import FLUX
from bot.core.message import Message, listing, msg
from bot.core.model.flux_objects import controller_of
from bot.core.model.inventory import inventory_of, is_applied_here
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.rule import Rule
from bot.core.rules.shared.installed import doubt_about_flux, installers, shard_of
from bot.core.source.values import Data, Field, dotted, mapping_at, text_at, value_at

_ARTIFACT, _IDENTITY = "ExternalArtifact", "ObjectLevelWorkloadIdentity"
_FIRST_UNKNOWN = (2, 10)
"""From this Flux on, workload identity has no gate, and the default of the `ExternalArtifact` gate is not known."""


class _GatedField(NamedTuple):
    kind: str
    field: Field
    gate: str
    applies: Callable[[Data], object] = bool
    """Takes the object's spec, and says whether the field needs the gate there."""


def _uses_cloud(spec: Data) -> bool:
    return text_at(spec, "provider") in ("aws", "azure", "gcp") and not spec.get("secretRef")


_FIELDS = (
    _GatedField("Kustomization", ("sourceRef", "kind"), _ARTIFACT),
    _GatedField("HelmRelease", ("chartRef", "kind"), _ARTIFACT),
    _GatedField("Kustomization", ("decryption", "serviceAccountName"), _IDENTITY),
    _GatedField("Provider", ("serviceAccountName",), _IDENTITY),
    _GatedField("GitRepository", ("serviceAccountName",), _IDENTITY, _uses_cloud),
    _GatedField("Bucket", ("serviceAccountName",), _IDENTITY, _uses_cloud),
    _GatedField("OCIRepository", ("serviceAccountName",), _IDENTITY, _uses_cloud),
)


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    installation = cluster.installation
    for row in _FIELDS if installation.flags else ():
        if row.gate == _IDENTITY and installation.releases.latest(FLUX) >= _FIRST_UNKNOWN:
            continue
        users = [each for each in inventory_of(cluster).by_kind.get(row.kind, ()) if _needs(each, row, cluster)]
        if users and installation.lacks_gate(controller_of(users[0]), row.gate):
            yield _finding(users, row, cluster, fleet)


def _needs(rendered: Object, row: _GatedField, cluster: Cluster) -> bool:
    value = value_at(rendered.data, "spec", *row.field)
    if not (value == _ARTIFACT if row.gate == _ARTIFACT else text_at(value)) or not controller_of(rendered):
        return False
    if row.kind == "OCIRepository":  # an account's pull secrets take the place of its cloud identity
        inventory = inventory_of(cluster)
        account = inventory.get(inventory.key_for("", "ServiceAccount", rendered.namespace, value))
        if not account or account.data.get("imagePullSecrets"):
            return False
    # A shard's controller has flags of its own.
    is_ours = is_applied_here(rendered) and shard_of(rendered, cluster) is None
    return is_ours and bool(row.applies(mapping_at(rendered.data, "spec")))


def _finding(users: list[Object], row: _GatedField, cluster: Cluster, fleet: Fleet) -> Finding:
    first = min(users, key=lambda each: each.owner.is_suspended or bool(value_at(each.data, "spec", "suspend")))
    controller, runs = controller_of(first), cluster.installation.releases.flux
    others = [each.title for each in users if each is not first]
    used = msg("an ExternalArtifact") if row.gate == _ARTIFACT else msg("{}", dotted(row.field))
    return Finding(
        Consequence.MISTAKE if row.kind == "Provider" else Consequence.NOT_READY,
        msg("{} uses {}, and {} runs without the feature gate {}", first.title, used, controller, row.gate),
        at_field(first, ("spec", *row.field), fleet),
        first.owner,
        controller,
        f"{row.kind} {row.gate}",
        outcome=msg("{} will send nothing" if row.kind == "Provider" else "{} will never become ready", first.title),
        flux_says=f"{row.gate} feature gate is disabled"
        if row.gate == _ARTIFACT
        else f"please enable the {row.gate} feature gate in the controller",
        notes=(msg("also needed by {}", listing(others)),) if others else (),
        help=_advice(row.gate, controller, cluster),
        suspended_by=(first, *installers(cluster)),
    ).doubted(doubt_about_flux(cluster), None if runs.is_before(_FIRST_UNKNOWN) else runs.remark)


def _advice(gate: str, controller: str, cluster: Cluster) -> Message:
    if not cluster.installation.instance:
        return msg("add {} to the arguments of Deployment {}", f"--feature-gates={gate}=true", controller)
    if gate == _ARTIFACT:
        return msg("add {} to the FluxInstance's {}, which turns it on", "source-watcher", "components")
    return msg("set {} in the FluxInstance", "cluster.objectLevelWorkloadIdentity: true")


RULE = Rule(
    "disabled-feature", msg("The API server accepts a field that the controller then refuses to use."), cluster=check
)
