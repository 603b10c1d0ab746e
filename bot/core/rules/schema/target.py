"""What is known of the API server that an object is applied to."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from bot.core.flux.fleet import Cluster
from bot.core.flux.objects import Kustomization, Object
from bot.core.schemas.catalog import Catalog
from bot.core.schemas.releases import Releases
from bot.core.schemas.serving import Apis

_REMOTE_CATALOGS: WeakKeyDictionary[Kustomization, Catalog] = WeakKeyDictionary()


def apis_for(rendered: Object, cluster: Cluster) -> Apis:
    owner = rendered.owner
    if not (remote := owner.spec.get("kubeConfig")):
        return Apis(cluster.catalog, Releases(cluster.installation.version, cluster.installation.kubernetes))
    # Another cluster has its own releases, and only the CRDs that are sent there.
    if owner not in _REMOTE_CATALOGS:
        crds = [each for each in cluster.objects if each.kind == "CustomResourceDefinition" and not each.in_doubt]
        sent = [each.data for each in crds if each.owner.spec.get("kubeConfig") == remote]
        _REMOTE_CATALOGS[owner] = Catalog.stock().with_definitions(sent)
    return Apis(_REMOTE_CATALOGS[owner], Releases())
