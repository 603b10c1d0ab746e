"""What a cluster holds, or will hold once its controllers have run."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property

from bot.core.flux.entry.point import DEFAULT_SOURCE
from bot.core.flux.fleet import Cluster
from bot.core.flux.objects import MadeObject, Object, Reference
from bot.core.kube.schemas.catalog import Catalog, Scope
from bot.core.memo import once_for_each
from bot.core.model.flux_objects import is_release
from bot.core.rules.references.support.links import DATA_KINDS, Link, links_from, namespace_links_from
from bot.core.rules.references.support.makers import ANY, STOCK_NAMESPACES, as_pattern, made_at_bootstrap, made_by
from bot.core.rules.references.support.spelling import Speller, is_typo
from bot.core.source.values import leaves

_COPIED = re.compile(r"reflector\.v1\.k8s|replicator\.v1\.mittwald|kubed\.appscode|propagate\.hnc")
_INVALID = re.compile(r"[^-.a-z0-9]")
_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


def is_judged(rendered: Object) -> bool:
    """It is applied as we see it, and to this cluster."""
    return not rendered.in_doubt and not rendered.owner.spec.get("kubeConfig") and rendered.is_applied


class Census:
    def __init__(self, cluster: Cluster) -> None:
        self._objects, self._catalog = cluster.objects, cluster.catalog
        self.present: dict[Reference, Object | None] = {
            Reference("Namespace", "", each): None for each in STOCK_NAMESPACES
        }
        """With the object in Git that is it, or makes it. None if the cluster starts with it."""
        self._patterns: dict[str, set[Reference]] = defaultdict(set)
        for owner in cluster.kustomizations:
            self.present |= dict.fromkeys(made_at_bootstrap(owner, cluster.root))
        if any(owner.is_root and not owner.source.name for owner in cluster.kustomizations):
            self._patterns[DEFAULT_SOURCE.kind].add(DEFAULT_SOURCE)  # likely, but too unsure to be evidence
        expanded = {each.maker for each in cluster.objects if isinstance(each, MadeObject)}
        for maker in (each for each in cluster.objects if each not in expanded):
            for made in made_by(maker):
                self._add(made, maker)
        # Only as patterns: they exist, but are no evidence that a reference was meant for them.
        for from_chart in (each for release in cluster.releases for each in release.objects or ()):
            for made in (from_chart.reference, *made_by(from_chart)):
                self._patterns[made.kind].add(as_pattern(made))
        for rendered in cluster.objects:
            self._add(rendered.reference, rendered)
        self._named: dict[str, list[Reference]] = defaultdict(list)
        self._placed: dict[tuple[str, str], list[str]] = defaultdict(list)
        for each in self.present:
            self._named[each.name].append(each)
            self._placed[each.kind, each.namespace].append(each.name)
        self._spellers: dict[tuple[str, str], Speller] = {}

    def _add(self, reference: Reference, source: Object) -> None:
        if reference.kind == "Namespace":
            reference = reference._replace(namespace="")
        pattern = as_pattern(reference)
        # Its namespace is in doubt, or is another rule's finding. Either way it may end up anywhere.
        if source.in_doubt or (reference.kind != "Namespace" and not _LABEL.fullmatch(reference.namespace)):
            pattern = pattern._replace(namespace=ANY)
        if source.in_doubt and source.printed.generated_in:
            pattern = pattern._replace(name=source.stable_name + ANY)
        if ANY in str(pattern):
            self._patterns[pattern.kind].add(pattern)
        else:
            self.present[reference] = source

    def rendered(self, reference: Reference) -> Object | None:
        """The object itself, if it is in Git."""
        found = self.present.get(reference)
        return found if found and (found.kind, found.name) == (reference.kind, reference.name) else None

    def named(self, name: str) -> list[Reference]:
        return self._named.get(name, [])

    def beside(self, target: Reference) -> list[str]:
        """The names of the objects of its kind in its namespace."""
        return self._placed.get((target.kind, target.namespace), [])

    def speller(self, target: Reference) -> Speller:
        if (place := (target.kind, target.namespace)) not in self._spellers:
            self._spellers[place] = Speller(self.beside(target))
        return self._spellers[place]

    def may_have(self, target: Reference) -> bool:
        if target in self.present:
            return True
        for pattern in (*self._patterns.get(target.kind, ()), *self._patterns.get(ANY, ())):
            if fnmatchcase(target.name, pattern.name) and fnmatchcase(target.namespace, pattern.namespace):
                return True
        for other in self.named(target.name):
            holder = self.present[other]
            if is_typo(other.kind, target.kind):  # the misspelt kind is the one cause
                return True
            if other.kind == target.kind and holder and _COPIED.search(holder.printed.text):
                return True
        # An invalid name is the one cause too, and its fix may well give the name that is wanted.
        return any(map(_INVALID.search, self.speller(target).mistyped_as(target.name)))

    def may_be_asked_for(self, target: Reference) -> bool:
        """Whether a chart's values or an operator's resource speak of it, and so may have it made."""
        places = self._spoken.get(target.name, set()) if target.kind in (*DATA_KINDS, "Namespace") else set()
        return bool(places) and (target.kind == "Namespace" or not places.isdisjoint({target.namespace, ANY}))

    @cached_property
    def _spoken(self) -> dict[str, set[str]]:
        spoken = defaultdict(set)
        for each in self._objects:
            is_namespaced = each.namespace and not each.kind.startswith("Cluster")
            for word in _words_of(each):
                spoken[word].add(each.namespace if is_namespaced else ANY)
        return spoken

    @cached_property
    def links(self) -> list[Link]:
        return [link for each in self._objects if is_judged(each) for link in links_from(each)]

    @cached_property
    def namespace_links(self) -> list[Link]:
        inside = [
            each for each in self._objects if self._catalog.scope(each.api_version, each.kind) is Scope.NAMESPACED
        ]
        links = [link for each in inside if is_judged(each) for link in namespace_links_from(each)]
        return [link for link in links if _LABEL.fullmatch(link.target.name)]

    @cached_property
    def users(self) -> dict[Reference, set[Object]]:
        users = defaultdict(set)
        for link in self.links:
            users[link.target].add(link.by)
        return users

    @cached_property
    def below(self) -> dict[Object, list[Object]]:
        """For each Flux Kustomization, what it and its descendants apply."""
        below = defaultdict(list)
        for each in self._objects:
            for owner in each.owner.lineage():
                if isinstance(owner.declaration, Object):
                    below[owner.declaration].append(each)
        return below


def _words_of(rendered: Object) -> Iterator[str]:
    is_custom = Catalog.stock().scope(rendered.api_version, rendered.kind) is None
    if not is_release(rendered) and (not is_custom or any(made_by(rendered))):
        return
    if is_custom:
        yield rendered.name
    for field, value in leaves(rendered.data.get("spec")):
        if is_custom or field[:1] == ("values",):
            yield from (word for word in (*field[-2:], value) if isinstance(word, str))


census_of = once_for_each(Census)
