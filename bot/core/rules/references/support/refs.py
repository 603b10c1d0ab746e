"""The references that a cluster's objects hold, and which of them lead nowhere."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache, cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from bot.core.flux.entry.point import FLUX_SYSTEM
from bot.core.flux.fleet import Cluster
from bot.core.flux.helm.merged_values import Values
from bot.core.flux.helm.release import FLUX_HELM, ChartObject, is_helm_release
from bot.core.flux.objects import Object
from bot.core.kube.schemas.catalog import Scope
from bot.core.memo import grouped, once_for_each
from bot.core.message import Message, msg
from bot.core.model.flux_objects import controller_of, creates_namespace, is_flux_group
from bot.core.model.inventory import NAMESPACE_NAME, inventory_of, is_applied_here
from bot.core.model.key import LOCAL, ObjectKey, namespace_key, release_namespace, release_target
from bot.core.rules.finding import Consequence, Finding, Place
from bot.core.rules.references.support.values import refs_in_values
from bot.core.rules.references.support.written import WrittenRef, is_settled, may_hold_refs, written_refs
from bot.core.rules.references.table.flux import OWN_NAMESPACE, RELEASE_NAMESPACES
from bot.core.rules.references.table.row import RefField
from bot.core.source.values import Field, leaves, steps_of, text_at, value_at, values_at
from bot.core.suggest import Speller

_KEY = re.compile(r"[-.\w]+")

LOCKDOWN_FLAG = "no-cross-namespace-refs"
_LOCKED_DOWN_KINDS = ("Kustomization", "HelmRelease", "ImagePolicy", "Alert", "Receiver")


class ObjectRef(Struct, frozen=True):
    user: Object
    field: Field
    """The field that holds the target's name."""
    row: RefField
    target: ObjectKey

    def beside(self, key: str) -> Field:
        return (*self.field[:-1], key)

    @property
    def is_dependency(self) -> bool:
        return "dependsOn" in self.field or "healthChecks" in self.field

    @property
    def is_in_values(self) -> bool:
        """Whether it is in the values of a chart that was not rendered, where its meaning is guessed from its key."""
        return self.field[:2] == ("spec", "values")

    @property
    def is_chosen_by_author(self) -> bool:
        """False for a name that a third-party chart makes up: the chart's pods often create that object at run time."""
        user = self.user
        if not isinstance(user, ChartObject) or (user.files and not user.files[0].is_external):
            return True
        return self.target.name in _strings_in(user.values)

    @property
    def keys(self) -> list[tuple[Field, str]]:
        """The keys that it reads from its target, each with the field that names the key, or that could."""
        row, around = self.row, self.field[:-1]
        written = values_at(value_at(self.user.data, *around), row.key) if row.key else []
        found = [((*around, *field), key) for field, key in written]
        if row.default_key and not any(key for _, key in found):
            found = [(self.beside(row.key) if row.key else self.field, row.default_key)]
        return [(field, key) for field, key in found if isinstance(key, str) and _KEY.fullmatch(key)]

    @property
    def flux_says(self) -> str:
        return self.row.flux_says.format(**self.target._asdict())

    def finding(self, message: Message, place: Place, **details: Any) -> Finding:
        """A finding with the row's consequence and outcome, unless `details` override them."""
        row, user = self.row, self.user
        consequence, outcome = row.consequence, msg(row.outcome, user.title) if row.outcome else None
        # Helm applies the object, so the release fails.
        if isinstance(user, ChartObject) and consequence is Consequence.FAILURE:
            consequence, outcome = Consequence.NOT_READY, msg("{} will fail", user.maker.title)
        details.setdefault("flux_says", self.flux_says)
        usual = Finding(consequence, message, place, user.owner, user.id, str(self.target), outcome=outcome)
        return replace(usual, **details).doubted(self._doubt)

    @property
    def user_title(self) -> Message:
        user = self.user
        return msg("{} of {}", user.title, user.maker.title) if isinstance(user, ChartObject) else user.title

    @property
    def _doubt(self) -> Message | None:
        """Why its user may not need the target."""
        user = self.user
        if self.is_in_values:
            return msg("preflux could not render the chart, which may make it or do without it")
        if isinstance(user, ChartObject) and user.asks_cluster:
            return msg("its template looks at the live cluster, and may give something else there")
        if isinstance(user, ChartObject) and user.is_hook:
            return msg("it is a hook, which Helm does not apply every time")
        if self.row.consequence is not Consequence.NOT_READY:
            return None
        if isinstance(user, ChartObject) and user.may_test_unknowns:
            return msg("its template may choose by a value that preflux cannot see")
        if user.kind in ("CronJob", "Job") and value_at(user.data, "spec", "suspend") is True:
            return msg("it is suspended for now")
        is_idle = user.group == "apps" and value_at(user.data, "spec", "replicas") == 0
        return msg("it has no replicas for now") if is_idle else None


class ClusterRefs:
    """A cluster's references, in the fields that the table lists."""

    def __init__(self, cluster: Cluster) -> None:
        self._inventory, self._installation = inventory_of(cluster), cluster.installation
        self._catalog, self._releases = cluster.catalog, cluster.releases
        self._spellers: dict[ObjectKey, Speller] = {}
        self._has = cache(self._inventory.has)

    def of(self, user: Object) -> list[ObjectRef]:
        """The object's references that are not optional, and whose target is known for sure."""
        found = written_refs(user) if is_applied_here(user) else ()
        return [ObjectRef(user, it.field, it.row, key) for it in found if (key := self._target(user, it))]

    def in_values(self, user: Object) -> list[ObjectRef]:
        """What a release seems to name, if its chart was not rendered."""
        found = refs_in_values(user) if user in self._unrendered else ()
        return [ObjectRef(user, *each) for each in found]

    @cached_property
    def required(self) -> list[ObjectRef]:
        may_hold = cache(may_hold_refs)
        return [ref for user in self._inventory.objects if may_hold(user.group, user.kind) for ref in self.of(user)]

    @cached_property
    def dangling(self) -> list[ObjectRef]:
        return list(filter(self.is_dangling, self.required))

    def is_dangling(self, ref: ObjectRef) -> bool:
        """A reference that the cluster forbids does not count, since `forbidden-reference` reports it."""
        return not self._has(ref.target) and not self.is_locked_out(ref)

    def dangling_in_values(self, namespaces: Iterable[str]) -> list[ObjectRef]:
        users = (user for each in namespaces for user in self._unrendered_by_namespace.get(each, ()))
        return [ref for user in users for ref in self.in_values(user) if self.is_dangling(ref)]

    @cached_property
    def in_git(self) -> Counter[str]:
        """By kind, how many of the targets the repository brings."""
        return Counter(key.kind for key in self.targets if self._inventory.source_of(key))

    @cached_property
    def targets(self) -> set[ObjectKey]:
        return {ref.target for ref in self.required}

    def speller(self, key: ObjectKey) -> Speller:
        """A speller for the names of the present objects that have the key's kind and namespace."""
        if (place := key._replace(name="")) not in self._spellers:
            self._spellers[place] = Speller(each.name for each in self._inventory.beside(key))
        return self._spellers[place]

    def is_locked_out(self, ref: ObjectRef) -> bool:
        """Whether the controller refuses the reference because it crosses namespaces."""
        user = ref.user
        if ref.target.namespace in ("", user.namespace) or ref.is_dependency or not is_flux_group(user.group):
            return False
        # A shard's controller has flags of its own.
        is_sharded = value_at(user.data, "metadata", "labels", "sharding.fluxcd.io/key")
        is_on = user.kind in _LOCKED_DOWN_KINDS and self._installation.is_on(controller_of(user), LOCKDOWN_FLAG)
        return is_on and not is_sharded and not ref.is_in_values

    @cached_property
    def _unrendered(self) -> dict[Object, None]:
        rendered = {each.declaration for each in self._releases if each.objects is not None}
        found = (each for each in self._inventory.of_kind(FLUX_HELM, "HelmRelease") if each not in rendered)
        return dict.fromkeys(each for each in found if is_applied_here(each) and release_target(each) == LOCAL)

    @cached_property
    def _unrendered_by_namespace(self) -> dict[str, list[Object]]:
        return grouped(self._unrendered, release_namespace)

    def _target(self, user: Object, ref: WrittenRef) -> ObjectKey | None:
        """None if a namespace that matters is missing or unknown."""
        written = ref.target
        if ref.row.operator_namespace:
            namespace = ref.row.operator_namespace(self._inventory)
            return written._replace(namespace=namespace) if is_settled(namespace) else None
        if not self._inventory.is_namespaced(written.group, written.kind):
            return written._replace(namespace="")
        is_placed = is_settled(user.namespace) or not self._inventory.is_namespaced(user.group, user.kind)
        return written if is_placed and written.namespace else None


class NamespaceRefs(ClusterRefs):
    """The namespaces that objects are in, and those that releases install into."""

    def of(self, user: Object) -> list[ObjectRef]:
        found = []
        # If the release's namespace is missing, that is reported at the HelmRelease and not at each of its objects.
        is_own = isinstance(user, ChartObject) and user.namespace == release_namespace(user.maker)
        if not is_own and self._catalog.scope(user.api_version, user.kind) is Scope.NAMESPACED:
            found.append(ObjectRef(user, ("metadata", "namespace"), OWN_NAMESPACE, namespace_key(user.namespace)))
        if is_helm_release(user) and release_target(user) == LOCAL:
            for field in map(steps_of, RELEASE_NAMESPACES.paths):
                if field[-1] != "targetNamespace" or not creates_namespace(user):
                    found.append(ObjectRef(user, field, RELEASE_NAMESPACES, namespace_key(text_at(user.data, *field))))
        return [ref for ref in found if NAMESPACE_NAME.fullmatch(ref.target.name) and is_applied_here(user)]

    @cached_property
    def required(self) -> list[ObjectRef]:
        """For speed, this leaves out most references to namespaces that exist."""
        is_lacking = cache(lambda name: bool(name) and not self._has(namespace_key(name)))
        users = (each for each in self._inventory.objects if is_lacking(each.namespace) or each.kind == "HelmRelease")
        return [ref for user in users for ref in self.of(user)]

    @cached_property
    def in_git(self) -> Counter[str]:
        keys = self._inventory.beside(namespace_key(""))
        return Counter(key.kind for key in keys if self._inventory.source_of(key) and key.name != FLUX_SYSTEM)

    @cached_property
    def _unrendered(self) -> dict[Object, None]:
        return {}


@once_for_each
def refs_of(cluster: Cluster) -> ClusterRefs:
    return ClusterRefs(cluster)


@once_for_each
def namespace_refs_of(cluster: Cluster) -> ClusterRefs:
    return NamespaceRefs(cluster)


@once_for_each
def _strings_in(values: Values) -> set[str]:
    return {value for _, value in leaves(values.data) if isinstance(value, str)}
