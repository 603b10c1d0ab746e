"""The namespace that an object without one most likely belongs in."""

from __future__ import annotations

from collections import Counter

from bot.core.flux.fleet import Cluster
from bot.core.flux.gaps import home_of
from bot.core.flux.objects import FLUX_SOURCES, Object
from bot.core.kube.schemas.catalog import Scope
from bot.core.message import Message, msg
from bot.core.rules.shared.mentions import mentions_by, mentions_of
from bot.core.source.tree import parent
from bot.core.source.values import mapping_at, text_at


def likely_namespace(rendered: Object, cluster: Cluster) -> tuple[str, Message]:
    def namespace_of(each: Object) -> str:
        if (each.api_version, each.kind) == ("v1", "Namespace"):
            return text_at(each.data, "metadata", "name")
        is_global = cluster.catalog.scope(each.api_version, each.kind) is Scope.CLUSTER
        return "" if is_global else text_at(each.data, "metadata", "namespace")

    home = home_of(rendered)
    taken = {each.namespace for each in cluster.objects if (each.kind, each.name) == (rendered.kind, rendered.name)}
    users = [
        each for each in mentions_of(rendered, cluster) if each.namespace not in taken and "$" not in each.namespace
    ]
    if users := [each for each in users if each.by.owner is rendered.owner] or users:
        namespace = Counter(each.namespace for each in users).most_common(1)[0][0]
        user = next(each.by for each in users if each.namespace == namespace)
        return namespace, msg("{} expects it in {}", user.title, namespace)
    siblings = [each for each in cluster.objects if each.owner is rendered.owner and namespace_of(each)]
    wanted = {(each.kind, each.name) for each in mentions_by(rendered) if not each.namespace}
    used = [
        each
        for each in cluster.objects
        if (each.kind, each.name) in wanted and each.kind != "Namespace" and namespace_of(each)
    ]
    selector = mapping_at(rendered.data, "spec", "selector")
    selector = mapping_at(selector, "matchLabels") or selector
    selected = [
        each
        for each in siblings
        if selector and selector.items() <= mapping_at(each.data, "spec", "template", "metadata", "labels").items()
    ]
    # Sources are often kept in flux-system, apart from what uses them.
    siblings = [each for each in siblings if each.group != FLUX_SOURCES] or siblings
    circles = [
        (selected, msg("the pods that it selects")),
        ([each for each in used if each.owner is rendered.owner] or used, msg("the objects that it refers to")),
        ([each for each in siblings if home_of(each) == home], msg("the other objects in its file")),
        ([each for each in siblings if parent(home_of(each)) == parent(home)], msg("the objects beside it")),
        (siblings if len(set(map(namespace_of, siblings))) == 1 else [], msg("the other objects of its Kustomization")),
    ]
    for circle, who in circles:
        ranked = Counter(map(namespace_of, circle)).most_common(2)
        if ranked and (len(ranked) == 1 or ranked[0][1] > ranked[1][1]):
            return ranked[0][0], msg("{} are in {}", who, ranked[0][0])
    accounts = [each for each in mentions_by(rendered) if each.kind == "ServiceAccount" and each.field[0] == "subjects"]
    if len(subjects := {each.namespace for each in accounts} - {""}) == 1:
        return min(subjects), msg("its subjects are in {}", min(subjects))
    return "default", msg("nothing shows where it belongs; kubectl would put it in {}", "default")
