"""The namespace that an object without one most likely belongs in."""

from __future__ import annotations

from collections import Counter, defaultdict

from bot.core.flux.fleet import Cluster
from bot.core.flux.gaps import home_of
from bot.core.flux.objects import FLUX_SOURCES, Kustomization, Object
from bot.core.kube.schemas.catalog import Scope
from bot.core.memo import once_for_each
from bot.core.message import Message, msg
from bot.core.rules.shared.mentions import mentions_by, mentions_of
from bot.core.source.tree import parent
from bot.core.source.values import mapping_at, text_at

_POD_LABELS = ("spec", "template", "metadata", "labels")


class _Neighbours:
    """The namespaces of a cluster's objects, indexed once, since a file may hold thousands of objects without one."""

    def __init__(self, cluster: Cluster) -> None:
        self.named: dict[tuple[str, str], list[tuple[Object, str]]] = defaultdict(list)
        self.with_pod_label: dict[tuple[Kustomization, str, str], list[tuple[Object, str]]] = defaultdict(list)
        self.counts: dict[tuple[Kustomization, str, str], Counter[str]] = defaultdict(Counter)
        """By Kustomization, and then by "file" or "directory" and its path, or by "all"."""
        placed = [(each, namespace) for each in cluster.objects if (namespace := _namespace_of(each, cluster))]
        # Sources are often kept in flux-system, apart from what uses them. They count only where there is nothing else.
        with_others = {each.owner for each, _ in placed if each.group != FLUX_SOURCES}
        for each, namespace in placed:
            self.named[each.kind, each.name].append((each, namespace))
            for key, value in mapping_at(each.data, *_POD_LABELS).items():
                self.with_pod_label[each.owner, key, str(value)].append((each, namespace))
            if each.group != FLUX_SOURCES or each.owner not in with_others:
                for scope in (("file", home_of(each)), ("directory", parent(home_of(each))), ("all", "")):
                    self.counts[each.owner, *scope][namespace] += 1

    def selected_by(self, rendered: Object) -> Counter[str]:
        selector = mapping_at(rendered.data, "spec", "selector")
        selector = mapping_at(selector, "matchLabels") or selector
        lists = (self.with_pod_label[rendered.owner, key, str(value)] for key, value in selector.items())
        found = min(lists, key=len, default=[])
        return Counter(it for each, it in found if selector.items() <= mapping_at(each.data, *_POD_LABELS).items())

    def used_by(self, rendered: Object) -> Counter[str]:
        wanted = {(it.kind, it.name) for it in mentions_by(rendered) if not it.namespace and it.kind != "Namespace"}
        used = [each for key in sorted(wanted) for each in self.named[key]]
        return Counter(it for _, it in [each for each in used if each[0].owner is rendered.owner] or used)


_neighbours_in = once_for_each(_Neighbours)


def _namespace_of(rendered: Object, cluster: Cluster) -> str:
    if (rendered.api_version, rendered.kind) == ("v1", "Namespace"):
        return text_at(rendered.data, "metadata", "name")
    is_global = cluster.catalog.scope(rendered.api_version, rendered.kind) is Scope.CLUSTER
    return "" if is_global else text_at(rendered.data, "metadata", "namespace")


def likely_namespace(rendered: Object, cluster: Cluster) -> tuple[str, Message]:
    """With the reason."""
    neighbours, owner, file = _neighbours_in(cluster), rendered.owner, home_of(rendered)
    taken = {"", *(namespace for _, namespace in neighbours.named[rendered.kind, rendered.name])}
    users = [it for it in mentions_of(rendered, cluster) if it.namespace not in taken and "$" not in it.namespace]
    if users := [each for each in users if each.by.owner is owner] or users:
        namespace = Counter(each.namespace for each in users).most_common(1)[0][0]
        user = next(each.by for each in users if each.namespace == namespace)
        return namespace, msg("{} expects it in {}", user.title, namespace)
    siblings = neighbours.counts[owner, "all", ""]
    hints = [
        (neighbours.selected_by(rendered), msg("the pods that it selects")),
        (neighbours.used_by(rendered), msg("the objects that it refers to")),
        (neighbours.counts[owner, "file", file], msg("the other objects in its file")),
        (neighbours.counts[owner, "directory", parent(file)], msg("the objects beside it")),
        (siblings if len(siblings) == 1 else Counter(), msg("the other objects of its Kustomization")),
    ]
    for namespaces, who in hints:
        ranked = namespaces.most_common(2)
        if ranked and (len(ranked) == 1 or ranked[0][1] > ranked[1][1]):
            return ranked[0][0], msg("{} are in {}", who, ranked[0][0])
    accounts = [each for each in mentions_by(rendered) if each.kind == "ServiceAccount" and each.field[0] == "subjects"]
    if len(subjects := {each.namespace for each in accounts} - {""}) == 1:
        return min(subjects), msg("its subjects are in {}", min(subjects))
    return "default", msg("nothing shows where it belongs; kubectl would put it in {}", "default")
