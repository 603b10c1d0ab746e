"""What a cluster knows of each kind: its scope, and the schema of each of its versions."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from enum import Enum
from functools import cache, cached_property

from msgspec import Struct
from msgspec.structs import replace

from bot.core.kube.schemas import stock
from bot.core.kube.schemas.shape import Shape
from bot.core.memo import grouped
from bot.core.message import Message, msg
from bot.core.source.values import Data, Unknown, list_at, text_at, value_at


class Scope(Enum):
    NAMESPACED = "Namespaced"
    CLUSTER = "Cluster"


class Schema(Struct, frozen=True):
    api_version: str
    kind: str
    shape: Shape
    from_repository: bool = False
    """It is not a shipped one of Kubernetes or Flux, so the cluster's releases say nothing of it."""
    doubt: Message | None = None
    """Why the cluster's CRD may differ. Such a schema proves no error."""
    has_webhook: bool = False
    """Something may fill fields in before they are checked."""
    release_doubt: Message | None = None
    """Why the cluster's CRD may be of another release. Such a schema proves only a clear slip."""
    is_public: bool = False
    """It is from the public catalog, where some schemas are years old."""

    @property
    def builtin(self) -> bool:
        """Part of Kubernetes itself. The Flux kinds are not."""
        return self.shape.builtin


class _Definition(Struct, frozen=True):
    scope: Scope | None
    versions: Mapping[str, Shape]
    served: tuple[str, ...] | None
    """The stored version first. None if they cannot be told."""
    doubt: Message | None = None
    has_webhook: bool = False


class Catalog:
    def __init__(
        self,
        definitions: Mapping[tuple[str, str], _Definition],
        located: Iterable[Data] = (),
        published: Iterable[Data] = (),
        public: Iterable[Data] = (),
        scopes_from: Catalog | None = None,
    ) -> None:
        self._scopes_from, self._public = scopes_from, _shapes_in(public)
        self._definitions, self._located, self.published = definitions, _shapes_in(located), _shapes_in(published)

    @staticmethod
    @cache
    def stock() -> Catalog:
        """With no CRD in view."""
        return Catalog({})

    def with_definitions(self, crds: Iterable[Data]) -> Catalog:
        """With a cluster's own CustomResourceDefinitions, which replace what was known of their kinds."""
        return Catalog({**self._definitions, **_definitions_in(crds)})

    def with_chart_definitions(self, kept: Iterable[Data], created: Iterable[Data], mutated: Container[str]) -> Catalog:
        """For the kinds that are still unknown. Of CRDs that a chart only creates, the cluster may hold any version.

        `mutated` are the groups that have a mutating webhook.
        """
        doubt = msg("its schema is from a chart that may not have replaced the cluster's CRD")
        found = {key: replace(each, served=None, doubt=doubt) for key, each in _definitions_in(created).items()}
        found |= _definitions_in(kept)
        new = {
            (group, kind): replace(each, has_webhook=group in mutated or "*" in mutated)
            for (group, kind), each in found.items()
            if not stock.is_shipped(group, kind)
        }
        return Catalog({**new, **self._definitions})

    def with_located(
        self, crds: Iterable[Data], published: Iterable[Data] = (), public: Iterable[Data] = ()
    ) -> Catalog:
        """Last of all. They give only schemas: no scope, and no word on which kinds and versions are served.

        `published` are the CRDs of the newest Flux that the cluster may run. They replace the shipped schemas.
        `public` are those of the public catalog, which serve where nothing else does.
        """
        return Catalog(self._definitions, crds, published, public)

    def for_another_cluster(self, crds: Iterable[Data]) -> Catalog:
        """It has only the CRDs that are sent there. A kind has the same scope everywhere, so scopes are still known."""
        return Catalog(_definitions_in(crds), scopes_from=self)

    def scope(self, api_version: str, kind: str) -> Scope | None:
        """The same for every version of the kind, served or not."""
        group = api_version.rpartition("/")[0]
        if own := self._definitions.get((group, kind)):
            return own.scope
        if self._scopes_from:
            return self._scopes_from.scope(api_version, kind)
        return _scope_named(stock.scopes().get(group, {}).get(kind))

    @cached_property
    def own_kinds(self) -> dict[tuple[str, str], tuple[str, ...] | None]:
        """By group and kind, the versions that the cluster's CRDs serve. None where they cannot be told."""
        return {key: definition.served for key, definition in self._definitions.items()}

    def facts(self, api_version: str, kind: str) -> tuple[object, ...]:
        """All that it adds to the shipped data and that can decide whether an object of this kind is valid."""
        group, _, version = api_version.rpartition("/")
        own, key = self._definitions.get((group, kind)), (api_version, kind)
        fetched = (each.get(key) for each in (self.published, self._located, self._public))
        digests = [shape and shape.digest for shape in (own.versions.get(version) if own else None, *fetched)]
        if own:
            return digests, own.served, bool(own.doubt), own.has_webhook
        # A kind that nothing defines may be a typo of one of these.
        return digests, sorted(each for each in self._definitions if each[0] == group or each[1] == kind)

    def schema(self, api_version: str, kind: str) -> Schema | None:
        group, _, version = api_version.rpartition("/")
        own = self._definitions.get((group, kind))
        if not own and (published := self.published.get((api_version, kind))):
            return Schema(api_version, kind, published, True)
        shape = own.versions.get(version) if own else stock.kind_shape(api_version, kind)
        if not shape and (located := self._located.get((api_version, kind))):
            doubt = msg("its schema is from a location that the settings name, and the cluster's CRD may differ")
            return Schema(api_version, kind, located, True, doubt)
        if shape and own:
            return Schema(api_version, kind, shape, True, own.doubt, own.has_webhook)
        if shape or own:
            return Schema(api_version, kind, shape) if shape else None
        if shape := stock.add_on_shape(api_version, kind):
            doubt = msg(
                "its schema is that of {}, and the cluster may run another release", msg(stock.ADD_ONS[group][1])
            )
            return Schema(api_version, kind, shape, True, release_doubt=doubt)
        if shape := self._public.get((api_version, kind)):
            doubt = msg("its schema is from a public list of CRDs, and the cluster may run another version")
            return Schema(api_version, kind, shape, True, release_doubt=doubt, is_public=True)
        return None


def _shapes_in(crds: Iterable[Data]) -> dict[tuple[str, str], Shape]:
    """By API version and kind."""
    return {
        (f"{text_at(crd, 'spec', 'group')}/{version}", text_at(crd, "spec", "names", "kind")): shape
        for crd in crds
        for version, shape in _served_shapes(crd).items()
    }


def _definitions_in(crds: Iterable[Data]) -> dict[tuple[str, str], _Definition]:
    rivals = grouped(crds, lambda crd: (text_at(crd, "spec", "group"), text_at(crd, "spec", "names", "kind")))
    # The API server refuses a group with no dot, so such a CRD cannot redefine `apps`.
    return {
        (group, kind): _agreed_definition(found) for (group, kind), found in rivals.items() if "." in group and kind
    }


def _agreed_definition(crds: list[Data]) -> _Definition:
    """Where two CRDs of one kind differ, either may be the one in force."""
    first, *others = crds

    def agreed(name: str) -> bool:
        return all(value_at(other, "spec", name) == value_at(first, "spec", name) for other in others)

    scope = _scope_named(text_at(first, "spec", "scope")) if agreed("scope") else None
    # With these switches, Flux leaves the live CRD as it is.
    is_skipped = any(is_marked(crd, "ssa", "ignore", "ifnotpresent") for crd in crds)
    if is_skipped or any(is_marked(crd, "reconcile", "disabled") for crd in crds) or not agreed("versions"):
        return _Definition(scope, {}, None)
    return _Definition(scope, _served_shapes(first), _served_names(first))


def is_marked(data: Data, switch: str, *marks: str) -> bool:
    """Whether a switch of kustomize-controller has one of these values, or may have."""
    key = f"kustomize.toolkit.fluxcd.io/{switch}"
    values = (value_at(data, "metadata", place, key) for place in ("labels", "annotations"))
    return any(isinstance(value, Unknown) or text_at(value).lower() in marks for value in values)


def _served_names(crd: Data) -> tuple[str, ...] | None:
    versions = list_at(crd, "spec", "versions")
    if not versions or not all(text_at(each, "name") and isinstance(each.get("served"), bool) for each in versions):
        return None
    served = [each for each in reversed(versions) if each["served"]]
    return tuple(each["name"] for each in sorted(served, key=lambda each: each.get("storage") is not True))


def _served_shapes(crd: Data) -> dict[str, Shape]:
    if value_at(crd, "spec", "preserveUnknownFields"):  # a relic of v1beta1, whose schemas need not be structural
        return {}
    return {
        text_at(version, "name"): Shape(version["schema"]["openAPIV3Schema"])
        for version in list_at(crd, "spec", "versions")
        if value_at(version, "served") is True and text_at(version, "schema", "openAPIV3Schema", "type") == "object"
    }


def _scope_named(name: str | None) -> Scope | None:
    return next((scope for scope in Scope if scope.value == name), None)
