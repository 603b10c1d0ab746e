"""One cluster before and after a change, with its objects as the API server tells them apart."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.helm.chart.inline import inline_source
from bot.core.flux.helm.release import ChartObject, Release
from bot.core.flux.objects import Kustomization, MadeObject, Object, shown
from bot.core.kube.schemas.catalog import Catalog, Scope
from bot.core.memo import once_for_each
from bot.core.message import Message, msg
from bot.core.model.counterparts import counterparts
from bot.core.model.flux_objects import is_release
from bot.core.source.location import roots_of
from bot.core.source.nodes import to_data
from bot.core.source.values import mapping_at, text_at


class Key(NamedTuple):
    server: str
    """Empty for the cluster in which Flux runs."""
    group: str
    kind: str
    namespace: str
    name: str


class Side(Struct, frozen=True, eq=False, dict=True):
    cluster: Cluster
    fleet: Fleet

    def key(self, rendered: Object) -> Key:
        return _key_of(rendered, self.cluster.catalog)

    @cached_property
    def copies(self) -> dict[Key, list[Object]]:
        """More than one if several Kustomizations apply it. What charts render is not among them."""
        found = defaultdict(list)
        for each in self.cluster.objects:
            found[self.key(each)].append(each)
        return dict(found)

    @cached_property
    def owners(self) -> dict[str, Kustomization]:
        return {each.id: each for each in self.cluster.kustomizations}

    @cached_property
    def releases(self) -> dict[Key, Release]:
        return {self.key(each.declaration): each for each in self.cluster.releases}

    def held_by(self, holder: str) -> list[Object]:
        return self._inventories.get(holder, [])

    def charted(self, declaration: Object) -> dict[Key, ChartObject] | None:
        """What Helm upgrades and uninstalls, which hooks are not. None if it was not rendered."""
        release = self.releases.get(self.key(declaration))
        if release is None or release.objects is None:
            return None
        return {self.key(each): each for each in release.objects if not each.is_hook}

    def chart_name(self, declaration: Object) -> str:
        """Empty if it cannot be told. Only in a HelmRepository is a chart asked for by its name."""
        release = self.releases.get(self.key(declaration))
        wanted = mapping_at(declaration.data, "spec", "chart", "spec")
        for root in roots_of(release.files["Chart.yaml"]) if release and "Chart.yaml" in release.files else ():
            return text_at(to_data(root.node), "name")
        is_named = text_at(wanted, "sourceRef", "kind") == "HelmRepository"
        return shown(wanted, "chart").rpartition("/")[2] if is_named else ""

    @cached_property
    def _inventories(self) -> dict[str, list[Object]]:
        found = defaultdict(list)
        for each in self.cluster.objects:
            found[holder_of(each)].append(each)
        return dict(found)


class ClusterChange(Struct, frozen=True, eq=False):
    before: Side
    after: Side

    @property
    def doubt(self) -> Message | None:
        """A renamed directory may as well stand for a new cluster, in which nothing exists yet."""
        was, now = self.before.cluster.name, self.after.cluster.name
        return None if was == now else msg("that is if {} is the cluster that was {}, and not a new one", now, was)

    def releases(self) -> Iterator[tuple[Object, Object]]:
        """The HelmReleases that both sides have, and that Flux keeps up to date."""
        return (pair for pair in self._applied() if is_release(pair[1]))

    def updates(self) -> Iterator[tuple[Object, Object]]:
        """The objects that are edited in place, each as it was and as it is. Those of charts too."""
        for old, new in self._applied():
            if old.data != new.data:
                yield old, new
            if is_release(new) and not self.reinstalled_by(old, new):
                earlier = self.before.charted(old) or {}
                for key, now in (self.after.charted(new) or {}).items():
                    if (was := earlier.get(key)) and was.data != now.data and not (was.in_doubt or now.in_doubt):
                        yield was, now

    def reinstalled_by(self, old: Object, new: Object) -> tuple[str, ...] | None:
        """The field of a HelmRelease whose change makes helm-controller uninstall it, and install it anew."""
        was, now = _target(old), _target(new)
        if text_at(new.data, "spec", "upgrade", "chartNameChangeStrategy") != "InPlaceUpdate":
            names = self.before.chart_name(old), self.after.chart_name(new)
            field = ("chartRef",) if "chartRef" in mapping_at(new.data, "spec") else ("chart", "spec", "chart")
            field = ("chart", "spec", "url") if inline_source(new) else field
            was[field], now[field] = names
        known = (field for field in now if was[field] and now[field] and "${" not in was[field] + now[field])
        return next((("spec", *field) for field in known if was[field] != now[field]), None)

    def _applied(self) -> Iterator[tuple[Object, Object]]:
        for key, copies in self.after.copies.items():
            earlier = self.before.copies.get(key, [])
            for new in copies:
                same = [each for each in earlier if holder_of(each) == holder_of(new)]
                # Where a second owner joins the first, the two-owners rule speaks.
                for old in same or (earlier if len(earlier) == len(copies) == 1 else ()):
                    is_written = old.is_applied and new.is_applied and "ifnotpresent" not in new.switch("ssa")
                    if is_written and not old.in_doubt and not new.in_doubt:
                        yield old, new


def changes(head: Fleet, base: Fleet) -> Iterator[ClusterChange]:
    """Nothing is said of a cluster that comes or goes: Flux deletes nothing when its own path is gone."""
    for old, new in counterparts(head, base):
        if old and new:
            yield ClusterChange(Side(old, base), Side(new, head))


def holder_of(rendered: Object) -> str:
    """The id of what has it in its inventory: a Kustomization, or the object that makes it."""
    return rendered.maker.id if isinstance(rendered, MadeObject) else rendered.owner.id


def holder_title(rendered: Object) -> Message:
    return rendered.maker.title if isinstance(rendered, MadeObject) else msg("Kustomization {}", rendered.owner.id)


@once_for_each
def _key_of(rendered: Object, catalog: Catalog) -> Key:
    server, namespace = rendered.owner.spec.get("kubeConfig"), rendered.namespace
    if isinstance(rendered, ChartObject):
        spec = mapping_at(rendered.maker.data, "spec")
        server = spec.get("kubeConfig") or server
        namespace = namespace or shown(spec, "targetNamespace") or rendered.maker.namespace
    is_global = catalog.scope(rendered.api_version, rendered.kind) is Scope.CLUSTER
    return Key(str(server or ""), rendered.group, rendered.kind, "" if is_global else namespace, rendered.name)


def _target(release: Object) -> dict[tuple[str, ...], str]:
    spec = mapping_at(release.data, "spec")
    namespace = shown(spec, "targetNamespace")
    default_name = f"{namespace}-{release.name}" if namespace else release.name
    return {
        ("storageNamespace",): shown(spec, "storageNamespace") or release.namespace,
        ("targetNamespace",): namespace or release.namespace,
        ("releaseName",): shown(spec, "releaseName") or default_name,
    }
