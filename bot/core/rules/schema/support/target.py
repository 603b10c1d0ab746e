"""What is known of how an object is applied, and to which API server."""

from __future__ import annotations

from bot.core.flux.fleet import Cluster
from bot.core.flux.objects import Kustomization, Object
from bot.core.kube.schemas.catalog import Catalog
from bot.core.kube.schemas.fit import Rewrites
from bot.core.kube.schemas.releases import Releases
from bot.core.kube.schemas.serving import Apis
from bot.core.memo import once_for_each


def apis_for(rendered: Object, cluster: Cluster) -> Apis:
    owner = rendered.owner
    if not owner.spec.get("kubeConfig"):
        return Apis(cluster.catalog, cluster.installation.releases)
    # Another cluster has its own releases, and only the CRDs that are sent there.
    return Apis(_remote_catalog(owner, cluster), Releases(newest_flux=cluster.installation.releases.newest_flux))


@once_for_each
def _remote_catalog(owner: Kustomization, cluster: Cluster) -> Catalog:
    crds = [each for each in cluster.objects if each.kind == "CustomResourceDefinition" and not each.in_doubt]
    sent = [each.data for each in crds if each.owner.spec.get("kubeConfig") == owner.spec["kubeConfig"]]
    return Catalog.stock().with_definitions(sent)


def rewrites_by(owner: Kustomization) -> Rewrites:
    if owner.is_assumed or owner.is_tentative:
        return Rewrites()
    return Rewrites(bool(owner.spec.get("decryption")), bool(owner.spec.get("commonMetadata")))
