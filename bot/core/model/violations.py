"""The one way from a cluster's object to its violations: it picks the API server and the sender, and validates once."""

from __future__ import annotations

from collections.abc import Iterable

from bot.core.flux.fleet import Cluster
from bot.core.flux.helm.release import ChartObject, is_for_this_cluster
from bot.core.flux.objects import Object
from bot.core.kube.schemas.catalog import Catalog
from bot.core.kube.schemas.releases import Releases
from bot.core.kube.schemas.serving import Apis
from bot.core.kube.schemas.structure import ANY_KUSTOMIZATION, HELM, Sender
from bot.core.kube.validate import inputs_digest, validate
from bot.core.kube.violation import Violation
from bot.core.memo import once_for_each

_UNKNOWN_CLUSTER = Apis(Catalog.stock(), Releases())


class Validator:
    """For the objects of one cluster."""

    def __init__(self, cluster: Cluster) -> None:
        self._local, self._objects = Apis(cluster.catalog, cluster.installation.releases), cluster.objects
        self._remote: dict[str, Apis] = {}
        self._digests: dict[tuple[str, str, int, Sender], str] = {}
        self._found: dict[Object, tuple[Violation, ...]] = {}

    def violations(self, rendered: Object) -> tuple[Violation, ...]:
        if rendered not in self._found:
            self._found[rendered] = tuple(validate(rendered.data, self.apis(rendered), _sender(rendered)))
        return self._found[rendered]

    def digest(self, rendered: Object) -> str:
        """Of all that decides whether the object has a violation, besides its data."""
        apis, sender = self.apis(rendered), _sender(rendered)
        if (key := (rendered.api_version, rendered.kind, id(apis), sender)) not in self._digests:
            self._digests[key] = inputs_digest(rendered.api_version, rendered.kind, apis, sender)
        return self._digests[key]

    def mark_valid(self, objects: Iterable[Object]) -> None:
        """For the cache: objects with the same data and digest had no violation."""
        self._found.update(dict.fromkeys(objects, ()))

    def apis(self, rendered: Object) -> Apis:
        """Of the API server that gets the object. A `kubeConfig` sends it to another cluster's."""
        if isinstance(rendered, ChartObject):
            return self._local if is_for_this_cluster(rendered.maker) else _UNKNOWN_CLUSTER
        if not (target := rendered.owner.spec.get("kubeConfig")):
            return self._local
        if repr(target) not in self._remote:
            # It has its own releases, and only the CRDs that are sent there.
            crds = (each for each in self._objects if each.kind == "CustomResourceDefinition" and not each.in_doubt)
            sent = (each.data for each in crds if each.owner.spec.get("kubeConfig") == target)
            catalog = self._local.catalog.for_another_cluster(sent)
            self._remote[repr(target)] = Apis(catalog, Releases(newest_flux=self._local.releases.newest_flux))
        return self._remote[repr(target)]


validator_of = once_for_each(Validator)


def violations_of(rendered: Object, cluster: Cluster) -> tuple[Violation, ...]:
    return validator_of(cluster).violations(rendered)


def _sender(rendered: Object) -> Sender:
    owner = rendered.owner
    if isinstance(rendered, ChartObject):
        return HELM
    if owner.is_assumed or owner.is_tentative:
        return ANY_KUSTOMIZATION
    return Sender(bool(owner.spec.get("decryption")), bool(owner.spec.get("commonMetadata")))
